# ruff: noqa: E501  (A file reads better on one line than cut into pieces.)
import json
import subprocess
import sys
from pathlib import Path

import pytest

LOCK = '[[package]]\nname = "vllm"\nversion = "0.24.0"\n'
# Each is also run by a real Bash, with a `vllm` that only prints its arguments.
SCRIPTS = [
    "vllm serve m --a 'b c' \"d\\\"e\" f\\ g $'h\\ti' ''",
    'A=x B=y; vllm serve $A$B/c "${A}_$B" ${C:-"d e"} ${A:+--on} ${C:+--off}',
    'K=${K:-\'{"a": 1}\'}; vllm serve m --k "$K" --split $K',
    'K="${K:-{\\"a\\":true\\}}"; vllm serve m --k "$K"',
    "vllm serve m \\\n  --a 1 `# why` \\\n  --b\\\n2 >/dev/stdout --c",
    'a=(m "b c"); a+=(d); e=(); vllm serve "${a[@]}" "${e[@]}" "${a[1]}" ${#a[@]} "${a[*]}"',
    'M=org/Model-8B; vllm serve "${M##*/}" "${M%-*}" "${M,,}"',
    'T=1; if [ "$T" = 1 ]; then A=--on; elif true; then A=--x; else A=--off; fi; vllm serve m $A',
    'T=0; A=(m); [[ $T -gt 0 && -n "$T" ]] && A+=(--a); [ "$T" != 0 ] || A+=(--b); vllm serve "${A[@]}"',
    'if [ -z "$M" ]; then M=fallback; fi; vllm serve $M',
    'P=${P:-qwen}; case $P in gem*) M=g;; qwen|q) M=q;; *) M=other;; esac; vllm serve "$M"',
    'M=a; while [[ $# -gt 0 ]]; do case $1 in -m) M=$2; shift 2;; esac; done; vllm serve $M "$@"',
    'start() { local m=$1; shift; vllm serve "$m" "$@"; }; start m --a "b c"',
    "go() { while [ $# -gt 0 ]; do case $1 in -m) M=$2; shift;; esac; shift; done; vllm serve $M; }; go -x -m q",
    'C="vllm serve m --k \'{\\"a\\": 1}\'"; C+=\' --b\'; eval "$C"',
    "export M=m; bash -c 'exec vllm serve $M \"$@\"' name --a",
    'set -- m --a; env X=1 nice -n 5 vllm serve "$@"',
    "bash <<EOF\nvllm serve m \\\\\n --a \\$'b'\nEOF",
    "bash -c 'exec vllm serve \"$@\"' -- m --a",
    "bash -c -- 'exec vllm serve \"$@\"' name m",
    'e=(); f=(x); vllm serve m "${e[@]+"${e[@]}"}" ${e[@]+"${e[@]}"} "${f[@]+"${f[@]}"}"',
    'D="${D:-$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)}"; vllm serve m',
    "case $X in *[!$' \\t']*) ;; *) :;; esac; [[ a =~ ^(a|b\\))$ ]] && (( 1 << 2 )); vllm serve m",
    "cat <<EOF 2>&1 | grep -c x >/dev/null\nit's x\nEOF\nvllm serve m",
    "A=$(cat <<'EOF'\nit's )\nEOF\n); B=$(case a in a) : ;; esac # it's\n); vllm serve m",
    "cat <<-EOF | bash\n\tvllm serve m\n\tEOF",
    "for ((i = 0; i < 1; i++)); do { if true; then vllm serve m; fi }; done",
    'M=m; f() { local M=x; N=$M; }; log() { local t=$1; : "$t"; }; f; log a; vllm serve $M $N',
    'P="vllm serve"; read -r -a A <<< "$P m"; "${A[@]}" --a',
    'retry() { local n=1; "$@"; }; retry vllm serve m',
    "# é ü\nM='modèle'; true && vllm serve \"$M\" | cat # --not",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_arguments_are_those_that_bash_gives(script, folder, tmp_path_factory):
    tools = tmp_path_factory.mktemp("bin")
    (tools / "vllm").write_text(
        f"#!{sys.executable} -S\nimport json, sys\nprint(json.dumps(sys.argv[2:]))"
    )
    (tools / "vllm").chmod(0o755)
    environment = {"PATH": f"{tools}:/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    by_bash = subprocess.run(
        ["bash", "-c", script], env=environment, stdout=subprocess.PIPE, check=True
    )
    assert folder.words(script) == json.loads(by_bash.stdout)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("vllm serve $(cat model) --port $((8000 + 1)) $MORE", ["?", "--port", "?", "?"]),
        ("P=a; if nvidia-smi; then P=b; fi; vllm serve m $P", ["m", "?"]),
        ("A=(m --a); [ -f x ] && A+=(--chat-template x); vllm serve ${A[@]}", ["m", "--a", "?"]),
        ('A=m; [ -n "$K" ] && A="$A --api-key $K"; vllm serve $A', ["m", "--api-key", "?"]),
        ("M=m; if [ -f x ]; then M=x; exit 1; fi; vllm serve $M", ["m"]),
        ('M=""; [ -z "$M" ] && exit 1; vllm serve --model "$M"', ["--model", "?"]),
        ("M=m; read -r M; vllm serve $M", ["?"]),
        ("for P in {1..3}; do vllm serve m --port 800$P; done", ["m", "--port", "800?"]),
        ("vllm serve <MODEL> --port {{PORT}}", ["?", "--port", "?"]),
    ],
)
def test_what_only_a_run_could_tell_is_unknown(script, words, folder):
    assert folder.words(script) == words


@pytest.mark.parametrize(
    "script",
    [
        "sudo -E /opt/venv/bin/vllm serve m --a",
        '"$VENV/bin/python" -m vllm.entrypoints.openai.api_server m --a',
        "tmux new -d -s llm 'vllm serve m --a'",
        'ssh gpu "cd /srv && vllm serve m --a"',
        "case ${1:-help} in start) vllm serve m --a;; *) echo usage;; esac",
        "docker exec -d node vllm serve m --a",
        "podman run -itd -p8000:8000 --gpus all docker.io/vllm/vllm-openai:v0.31.0 m --a",
        "docker run $OPTIONS vllm/vllm-openai:v0.31.0 m --a",
        "docker run --entrypoint vllm vllm/vllm-openai:v0.31.0 serve m --a",
        "ID=$(docker run -d vllm/vllm-openai:v0.31.0 m --a)",
        '"$VLLM_BIN" serve m --a',
        'line() { local c=(vllm serve m); c+=(--a); echo "${c[@]}"; }; tmux new "$(line)"',
        "echo '#!/bin/sh\\nvllm serve m --a' > /start.sh",
        "kubectl apply -f - <<EOF\napiVersion: v1\nkind: Pod\nspec:\n containers:\n - {image: vllm/vllm-openai, args: [m, --a]}\nEOF",
        'up() { vllm serve m --a; }\n"$@"',
        "cat > /etc/systemd/system/llm.service <<EOF\n[Service]\nExecStart=/bin/vllm serve m \\\\\n --a\nEOF",
    ],
)
def test_a_server_is_found_behind_whatever_starts_it(script, folder):
    assert folder.words(script) == ["m", "--a"]


@pytest.mark.parametrize(
    "script",
    [
        "echo vllm serve m",
        "pkill -f 'vllm serve'",
        "vllm serve --help",
        "vllm bench serve --model m",
        "cat <<EOF\nvllm serve m\nEOF",
        "docker run lmsysorg/sglang python -m sglang.launch_server --tool-call-parser qwen",
        "docker run vllm/vllm-router:v1 --policy round_robin",
    ],
)
def test_a_mention_is_no_server(script, folder):
    assert folder.servers(script) == []


def test_nothing_that_is_read_is_run(folder):
    folder.lint("touch one; M=$(touch two); vllm serve `touch three` ${X:=$(touch four)}")
    assert [path.name for path in Path().iterdir()] == ["serve.sh"]


def test_a_finding_points_into_the_file_that_is_sourced(folder):
    script = 'source "$(dirname "$0")/site.env"\nvllm serve Qwen/Qwen3-Coder-Next $TOOLS\n'
    settings = "# Ours\nTOOLS='--enable-auto-tool-choice --tool-call-parser hermes'\n"
    report = folder.lint({"serve.sh": script, "site.env": settings})
    assert [str(one.place) for one in report.findings if one.severity == "error"] == [
        "site.env:2:53"
    ]


def test_a_config_file_that_the_script_writes_is_read(folder):
    script = "cat > /tmp/c.yaml <<EOF\nmodel: deepseek-ai/DeepSeek-R1\nEOF\nvllm serve --config /tmp/c.yaml"
    assert folder.errors(script) == ["reasoning-parser-missing"]


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ("pip install 'vllm[audio]==0.24.0'\nvllm serve m", "0.24.0"),
        ("uvx --from vllm==0.24.0 vllm serve m", "0.24.0"),
        (
            {"bin/serve.sh": "vllm serve m", "requirements.txt": "# vllm==1\nvllm==0.24.0\n"},
            "0.24.0",
        ),
        ({"serve.sh": "vllm serve m", "pyproject.toml": '["vllm>=0.24.0,<1"]'}, ">=0.24.0"),
        (
            {"serve.sh": "vllm serve m", "pyproject.toml": '["vllm>=0.2"]', "poetry.lock": LOCK},
            "0.24.0",
        ),
        ({"Dockerfile": "FROM python\nRUN uv sync\nCMD vllm serve m", "uv.lock": LOCK}, "0.24.0"),
        ({"serve.sh": "docker run my/vllm --model m", "requirements.txt": "vllm==0.24.0\n"}, None),
    ],
)
def test_a_pip_pin_names_the_release(files, release, folder):
    assert folder.servers(files)[0].release == release


def test_a_script_that_only_passes_its_arguments_on_is_unchecked(folder):
    assert "given outside" in folder.lint('exec vllm serve "$@"').unchecked[0].reason


def test_a_script_that_calls_itself_ends(folder):
    files = {"a.sh": "f() { f; }; f; source a.sh; vllm serve m"}
    assert folder.words(files) == ["m"]


def test_calls_that_nest_too_deeply_are_said(folder):
    script = "".join(f"f{n}() {{ A={n}; f{n + 1}; }}\n" for n in range(20)) + "f0; vllm serve m"
    assert any("nest deeper" in one.reason for one in folder.lint(script).unchecked)


@pytest.mark.parametrize(("turns", "is_said"), [(50, False), (51, True)])
def test_a_loop_that_is_cut_short_is_said(folder, turns, is_said):
    script = f"for m in {' '.join(map(str, range(turns)))}; do vllm serve a/$m; done"
    assert any("50 turns" in one.reason for one in folder.lint(script).unchecked) == is_said


def test_launches_that_share_a_program_in_a_variable_have_their_own_places(folder):
    servers = folder.servers("V=/bin/vllm\n\n$V serve a\n$V serve b")
    assert [one.at.place.line for one in servers] == [3, 4]
