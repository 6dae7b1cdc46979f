"""What the readers cannot take, or take only one way, is said."""

import pytest

from dgxlens_lint import LintError, lint
from dgxlens_lint.text import UNKNOWN

IMAGE = "vllm/vllm-openai:v0.22.0"
CLEAN = f"docker run {IMAGE} meta-llama/Llama-3.1-8B-Instruct\n"
TOOLS = "google/gemma-4-31B-it --enable-auto-tool-choice --tool-call-parser gemma4"
INCIDENT = f"{TOOLS} --reasoning-parser gemma4"
GATED = "tool-calls-gated-on-reasoning"
OPEN = "open-port-without-key"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("justfile", f"up:\n  docker run {IMAGE} a/b\n", 2),
        ("up.nix", "# dgxlens-lint: nonsense\n{\n  script = ''vllm serve a/b'';\n}", 3),
        ("llm.ini", "[watcher:vllm]\ncmd=vllm serve a/b\n", 2),
        ("main.go", 'exec.Command(\n\t"vllm",\n\t"serve", model)\n', 2),
        ("llm.service.j2", "{% for m in models %}\nExecStart=vllm serve {{ m }}\n{% endfor %}", 2),
        ("values.yaml", "image:\n  repository: vllm/vllm-openai\n", 2),
        ("wrap.sh", "./engine.py --gpu-memory-utilization 0.9\n", 1),
        ("go.py", "def (:\nos.system('vllm serve a/b')\n", 2),
        ("tests/data/serve.sh", "vllm serve deepseek-ai/DeepSeek-R1\n", 1),
        ("README.md", "vllm serve a/b\n", None),
        ("README", "vllm serve a/b\n", None),
        (".env_example", "SESSION=vllm-serve\n", None),
        ("Makefile", "# vllm serve a/b\nstop:\n\tpkill -f 'vllm serve'\n", None),
        ("ask.py", '"""A client for vllm serve."""\nif "vllm serve" in line: pass\n', None),
        ("ask.py", '# A client.\n"""First:\n\nvllm serve a/b\n"""\n', None),
        ("ask.py", 'parser.add_argument("--max-model-len")\n', None),
        ("kustomization.yaml", "images:\n- name: vllm/vllm-openai\n", None),
    ],
)
def test_a_launch_that_no_reader_takes_is_unchecked(name, text, line, folder):
    report = folder.lint({"serve.sh": CLEAN, name: text})
    assert not report.findings
    assert [(one.path, one.line) for one in report.unchecked] == ([(name, line)] if line else [])


def test_a_launch_that_is_missed_is_listed_beside_one_that_is_read(folder):
    report = folder.lint(f"{CLEAN}\n\n\nremote 'cd /srv; vllm serve a/b'\n")
    assert (report.servers, [one.line for one in report.unchecked]) == (1, [5])


@pytest.mark.parametrize("others", [[], ["serve.sh"]])
def test_a_named_file_that_has_no_reader_is_refused_for_what_it_is(others, folder):
    folder.write({"serve.sh": CLEAN, "llm.tf": 'locals {\n  command = ["vllm", "serve"]\n}\n'})
    with pytest.raises(LintError, match=r"llm\.tf:2: this seems to start vLLM, in a form"):
        lint("llm.tf", *others)


@pytest.mark.parametrize(
    ("place", "named", "is_linted"),
    [
        ("tests/up.sh", ".", False),
        ("ops/archive/up.sh", ".", False),
        ("tests/up.sh", "tests", True),
        ("tests/up.sh", "tests/up.sh", True),
        ("sites/test/up.sh", ".", True),
        ("latest/up.sh", ".", True),
    ],
)
def test_fixtures_and_archives_are_linted_only_when_named(place, named, is_linted, folder):
    folder.write({"sites/prod/up.sh": CLEAN, place: "vllm serve deepseek-ai/DeepSeek-R1"})
    assert lint(named).passes() is not is_linted


def test_a_branch_that_a_dockerfile_does_not_pick_runs_in_its_image(folder):
    entry = 'case "${1:-a}" in a) M=x;; b) M=y;; esac\nexec vllm serve $M\n'
    dockerfile = f'FROM {IMAGE}\nCOPY entry.sh /\nENTRYPOINT ["/entry.sh"]\nCMD ["a"]\n'
    servers = folder.servers({"entry.sh": entry, "Dockerfile": dockerfile})
    assert [(one.words, one.image, one.network) for one in servers] == [
        (["x"], IMAGE, "private"),
        (["y"], IMAGE, "private"),
    ]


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
        ("P=a; case $P in a) vllm serve a;; b) vllm serve b;; esac", ["a", "b"]),
        ('M=; if [ -n "$M" ]; then vllm serve "$M"; else vllm serve a; fi', ["a", UNKNOWN]),
    ],
)
def test_each_choice_of_a_script_is_followed(script, models, folder):
    assert [server.words[0] for server in folder.servers(script)] == models


def test_a_choice_that_is_a_glob_is_unchecked(folder):
    report = folder.lint("case ${1:-a} in a) vllm serve a;; glm*) vllm serve $1;; esac")
    assert "the branch for glm* was not followed" in [one.reason for one in report.unchecked]


def test_a_clients_config_that_is_not_yaml_is_unchecked(folder):
    broken = "model:\n  provider: custom\n  base_url: http://spark:8000/v1\n default: [a\n"
    report = folder.lint({"serve.sh": "vllm serve Qwen/Qwen3-8B", "hermes/config.yaml": broken})
    assert "config.yaml" in str(report.unchecked)
