# ruff: noqa: E501  (A file reads better on one line than cut into pieces.)
"""Compose, Dockerfiles, systemd and Kubernetes."""

import pytest

IMAGE = "vllm/vllm-openai:v0.31.0"


def compose(service, name="compose.yaml", **others):
    lines = "".join(f"    {line}\n" for line in service.splitlines())
    return {name: f"services:\n  llm:\n{lines}"} | others


def pod(container, rest=""):
    lines = "".join(f"    {line}\n" for line in container.splitlines())
    return f"apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - image: {IMAGE}\n{lines}{rest}"


def unit(*lines):
    return "\n".join(["[Service]", *lines, ""])


MAIN = compose(f"image: {IMAGE}\ncommand: m --a")
SCRIPT = 'exec vllm serve "${MODEL:-default}" "$@"\n'

READINGS = {
    "compose override": (MAIN | compose("command: m --b", "compose.override.yaml"), "m --b"),
    "compose stops at an operator": (
        compose(f"image: {IMAGE}\ncommand: m 'a;b' 2>&1 | tee log"),
        "m a;b",
    ),
    "compose defaults nest": (compose(f"image: {IMAGE}\ncommand: ${{A:-${{B:-m}}}} ${{C}}"), "m ?"),
    "compose .env quotes": (
        compose(f"image: {IMAGE}\ncommand: $M $A") | {".env": "export M='m' # why\nA=--a # why\n"},
        "m --a",
    ),
    "compose extends": (
        compose("extends: {file: base.yaml, service: llm}")
        | compose(f"image: {IMAGE}\ncommand: m", "base.yaml"),
        "m",
    ),
    "compose empty entrypoint": (
        compose(f"image: {IMAGE}\nentrypoint: []\ncommand: vllm serve m"),
        "m",
    ),
    "compose mounted script": (
        compose(
            f"image: {IMAGE}\nentrypoint: /go.sh\ncommand: --a\nenv_file: site.env\nvolumes: [./bin/start.sh:/go.sh]"
        )
        | {"bin/start.sh": SCRIPT, "site.env": "MODEL=m\n"},
        "m --a",
    ),
    "compose build": (
        compose("build: {context: image, args: {NAME: m}}")
        | {
            "image/Dockerfile": f'FROM {IMAGE}\nARG NAME\nENV MODEL=$NAME\nCOPY go.sh /\nENTRYPOINT ["/go.sh"]\n',
            "image/go.sh": SCRIPT,
        },
        "m",
    ),
    "dockerfile stages and comments": (
        {
            "Dockerfile": f'ARG I={IMAGE}\nFROM $I AS base\nCMD ["x"]\nfrom base\ncmd ["m", \\\n # why\n\n "--a"]\n'
        },
        "m --a",
    ),
    "dockerfile shell form": (
        {"Dockerfile": 'FROM python:3.12\nENV M m\nENV A="--a 1"\nCMD vllm serve $M \\\n  $A\n'},
        "m --a 1",
    ),
    "systemd splits only $NAME": (
        {
            "a.service": unit(
                'Environment="A=--a 1" B=x\\ y', "ExecStart=-/bin/vllm serve m $A ${B} %i"
            )
        },
        "m --a 1 x_y ?",
    ),
    "systemd escapes and comments": (
        {"a.service": unit("ExecStart=/bin/vllm serve m \\", "# why", r"""  --k '{\"a\":1}'""")},
        'm --k {"a":1}',
    ),
    "systemd drop-in": (
        {
            "a.service": unit("ExecStart=/bin/vllm serve old"),
            "a.service.d/site.conf": unit("ExecStart=", "ExecStart=/bin/vllm serve new"),
        },
        "new",
    ),
    "systemd file beats Environment": (
        {
            "a.service": unit(
                "EnvironmentFile=-/etc/default/llm",
                "Environment=M=a",
                "ExecStart=/bin/vllm serve $M",
            ),
            "llm": "M=b\n",
        },
        "b",
    ),
    "kubernetes ConfigMap in another file": (
        {
            "pod.yaml": pod(
                "args: ['$(M)', '${FOR_ENVSUBST}']\nenvFrom: [{configMapRef: {name: site}}]"
            ),
            "site.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}\ndata: {M: m}\n",
        },
        "m ?",
    ),
    "kubernetes shell": (
        {"pod.yaml": pod("command: [sh, -c]\nargs: ['vllm serve $M']\nenv: [{name: M, value: m}]")},
        "m",
    ),
    "kserve with its own runtime unseen": (
        {
            "service.yaml": "apiVersion: v1\nkind: InferenceService\nspec:\n  predictor:\n    model:\n"
            "      modelFormat: {name: huggingface}\n      args: [--model_name=x, --a]\n"
        },
        "--a",
    ),
    "lone .env keeps bare JSON": (
        {".env": 'VLLM_MODEL=m\nVLLM_EXTRA_ARGS=--k {"a":1}\n'},
        'm --k {"a":1}',
    ),
}


@pytest.mark.parametrize(("files", "expected"), READINGS.values(), ids=READINGS)
def test_the_arguments_are_read_as_the_tool_reads_them(files, expected, folder):
    assert " ".join(word.replace(" ", "_") for word in folder.words(files)) == expected


MISTAKES = {
    "backslashes in a compose string": (
        compose(f"image: {IMAGE}\ncommand: |\n  a/b \\\n  --enforce-eager"),
        "malformed-argument",
    ),
    "an indented line in a folded script": (
        compose(
            f"image: {IMAGE}\nentrypoint: [sh, -c]\ncommand:\n- >\n  vllm serve a/b\n    --enforce-eager"
        ),
        "flags-cut-off",
    ),
    "flags after an operator in a compose string": (
        compose(f"image: {IMAGE}\ncommand: a/b ; --enforce-eager"),
        "flags-cut-off",
    ),
    "compose takes the quotes off JSON": (
        compose(f'image: {IMAGE}\ncommand: >\n  a/b --hf-overrides {{"a":1}}'),
        "broken-json",
    ),
    "a shell under the entrypoint": (
        {"Dockerfile": f"FROM {IMAGE}\nCMD vllm serve a/b\n"},
        "serve-command-doubled",
    ),
    "a script under the entrypoint": (
        {"Dockerfile": f'FROM {IMAGE}\nCMD ["/opt/start.sh"]\n'},
        "serve-command-doubled",
    ),
    "a variable in the exec form": (
        {"Dockerfile": f'FROM {IMAGE}\nENV M=a/b\nCMD ["--model", "$M"]\n'},
        "malformed-argument",
    ),
    "flags for a kubernetes command": (
        {"pod.yaml": pod("command: [--model, a/b]")},
        "serve-command-missing",
    ),
    "a whole command in one item": (
        {"pod.yaml": pod("args: ['a/b --port 80']")},
        "malformed-argument",
    ),
    "only `serve` for NVIDIA's image": (
        compose("image: nvcr.io/nvidia/vllm:26.10-py3\ncommand: serve /data/Llama-3.1-8B"),
        "serve-command-missing",
    ),
    "flags after sh -c": (
        {"pod.yaml": pod("command: [sh, -c]\nargs: [vllm serve a/b, --enforce-eager]")},
        "flags-cut-off",
    ),
    "a unit's line without its backslash": (
        {"a.service": unit("ExecStart=/bin/vllm serve a/b", "  --enforce-eager")},
        "flags-cut-off",
    ),
    "a recipe's undoubled braces": (
        {
            "a.yaml": "recipe_version: '1'\ncommand: >\n  vllm serve a/b --hf-overrides '{\"a\": 1}'\n"
        },
        "broken-json",
    ),
    "a model known by its mount": (
        compose(f"image: {IMAGE}\ncommand: /m\nvolumes: [/srv/DeepSeek-R1:/m]"),
        "reasoning-parser-missing",
    ),
    "another stage's image": (
        compose(f"image: {IMAGE}\ncommand: google/gemma-4-31B-it")
        | compose("image: vllm/vllm-openai:v0.27.0", "compose.prod.yaml"),
        "release-breaks-model",
    ),
}


@pytest.mark.parametrize(("files", "rule"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_of_the_format_is_the_one_error(files, rule, folder):
    assert folder.errors(files) == [rule]


def test_an_image_with_another_transformers_is_given_the_benefit_of_the_doubt(folder):
    lines = [
        "FROM vllm/vllm-openai:v0.27.0",
        "RUN pip install transformers==5.5.0",
        'CMD ["google/gemma-4-31B-it"]',
    ]
    assert folder.errors({"Dockerfile": "\n".join(lines)}) == []


def test_a_config_file_out_of_sight_is_said_and_nothing_is_taken_to_be_missing(folder):
    report = folder.lint(
        compose(f"image: {IMAGE}\ncommand: deepseek-ai/DeepSeek-R1 --config /etc/r1.yaml")
    )
    assert not report.findings
    assert [one.reason for one in report.unchecked] == [
        "the config file /etc/r1.yaml is not in sight"
    ]


def test_a_common_file_name_in_another_stage_is_not_taken_for_the_one_meant(folder):
    files = compose(f"image: {IMAGE}\ncommand: a/b --config /etc/config.yaml", "prod/compose.yaml")
    [server] = folder.servers(files | {"staging/config.yaml": "colour: red\n"})
    assert server.config is None
