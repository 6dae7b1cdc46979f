"""What the readers cannot take, or take only one way, is said."""

import pytest

from dgxlens_lint import LintError, lint

IMAGE = "vllm/vllm-openai:v0.22.0"
CLEAN = f"docker run {IMAGE} meta-llama/Llama-3.1-8B-Instruct\n"
TOOLS = "google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4"
INCIDENT = f"{TOOLS} --reasoning-parser gemma4"
GATED = "tool-calls-gated-on-reasoning"
OPEN = "open-port-without-key"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("Makefile", "serve:\n\tvllm serve a/b\n", 2),
        ("justfile", f"up:\n  docker run {IMAGE} a/b\n", 2),
        ("up.mk", "# dgxlens-lint: nonsense\nup:\n\tvllm serve a/b\n", 3),
        ("llm.conf", "[program:vllm]\ncommand=vllm serve a/b\n", 2),
        ("llm.ini", "[program:vllm]\ncommand=vllm serve a/b\n", 2),
        ("go.py", 'subprocess.run(["vllm", "serve", "a/b"])\n', 1),
        ("names.py", 'EXAMPLE = "vllm serve a/b"\n', None),
        ("sky.yaml", "run: |\n  vllm serve a/b\n", 2),
        ("README.md", "vllm serve a/b\n", None),
        ("README", "vllm serve a/b\n", None),
        ("Makefile", "# vllm serve a/b\nstop:\n\tpkill -f 'vllm serve'\n", None),
        ("ask.py", '"""First run vllm serve."""\n', None),
        ("kustomization.yaml", "images:\n- name: vllm/vllm-openai\n", None),
    ],
)
def test_a_file_that_starts_vllm_and_has_no_reader_is_unchecked(name, text, line, folder):
    unchecked = folder.lint({"serve.sh": CLEAN, name: text}).unchecked
    assert [(one.path, one.line) for one in unchecked] == ([(name, line)] if line else [])


@pytest.mark.parametrize("others", [[], ["serve.sh"]])
def test_a_named_makefile_is_refused_for_what_it_is(others, folder):
    folder.write({"serve.sh": CLEAN, "Makefile": "serve:\n\tvllm serve a/b\n"})
    with pytest.raises(LintError, match="Makefile:2: this seems to start vLLM, in a form"):
        lint("Makefile", *others)


@pytest.mark.parametrize(
    ("lines", "rules"),
    [
        (f"Exec={INCIDENT}", [GATED]),
        ("Exec=a/b\nPublishPort=8000:8000", [OPEN]),
        ("Exec=a/b\nPublishPort=8000:8000\nEnvironment=VLLM_API_KEY=k", []),
        ("Exec=a/b\nPublishPort=8000:8000\nSecret=k,type=env,target=VLLM_API_KEY", []),
        ("Exec=vllm serve a/b", ["serve-command-doubled"]),
        ("Entrypoint=vllm\nPodmanArgs=--ipc host\nExec=serve a/b \\\n --port 80", []),
    ],
)
def test_a_quadlet_is_read(lines, rules, folder):
    report = folder.lint({"llm.container": f"[Container]\nImage=docker.io/{IMAGE}\n{lines}\n"})
    assert (report.servers, [one.rule for one in report.findings]) == (1, rules)


@pytest.mark.parametrize(
    ("command", "dotenv", "found"),
    [
        (f"{INCIDENT} ${{MORE}}", "", [(GATED, "warning")]),
        (f"{INCIDENT} ${{MORE}}", "MORE=--enforce-eager", [(GATED, "error")]),
        (f"{INCIDENT} ${{MORE:?}}", "", []),
        ("meta-llama/Llama-3.1-8B-Instruct ${MORE}", "", []),
    ],
)
def test_what_holds_if_compose_finds_a_variable_unset_is_a_warning(command, dotenv, found, folder):
    text = f"services:\n  v:\n    image: {IMAGE}\n    command: {command}\n"
    report = folder.lint({"compose.yaml": text, ".env": dotenv})
    assert [(one.rule, one.severity) for one in report.findings] == found
    assert any("may hold flags" in one.reason for one in report.unchecked) is not bool(dotenv)


@pytest.mark.parametrize(
    ("before", "is_open"),
    [
        ("VLLM_API_KEY=$(cat key)\n", True),
        ("set -euo pipefail\nexport A=$(id)\nVLLM_API_KEY=k\n", True),
        ("export VLLM_API_KEY=$(cat key)\n", False),
        ("VLLM_API_KEY=k\nexport A VLLM_API_KEY\n", False),
        ("set -a; . ./key.env; set +a\n", False),
        ("VLLM_API_KEY=${VLLM_API_KEY:?}\n", False),
        ("VLLM_API_KEY=k ", False),
    ],
)
def test_only_an_exported_key_closes_the_port(before, is_open, folder):
    report = folder.lint({"serve.sh": f"{before}vllm serve a/b", "key.env": "VLLM_API_KEY=k"})
    assert [one.rule for one in report.findings] == [OPEN] * is_open


@pytest.mark.parametrize(
    ("script", "models"),
    [
        ('case "${1:-a}" in a) vllm serve a;; b|c) vllm serve b;; esac', ["a", "b"]),
        ("P=${P:-a}; case $P in a) M=x;; b) M=y;; *) exit 1;; esac; vllm serve $M", ["x", "y"]),
        ("M=${1:-a}; case $M in a) vllm serve $M;; b) vllm serve $M;; esac", ["a", "b"]),
        ("case ${1:-a} in a) M=x;; help) exit;; same) M=x;; esac; vllm serve $M", ["x"]),
        ("P=a; case $P in a) vllm serve a;; b) vllm serve b;; esac", ["a"]),
    ],
)
def test_each_choice_of_a_script_is_followed(script, models, folder):
    assert [server.words[0] for server in folder.servers(script)] == models


def test_a_choice_that_is_a_glob_is_unchecked(folder):
    report = folder.lint("case ${1:-a} in a) vllm serve a;; glm*) vllm serve $1;; esac")
    assert "the branch for glm* was not followed" in [one.reason for one in report.unchecked]
