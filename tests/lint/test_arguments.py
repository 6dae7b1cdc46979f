"""Our reading of flags, held against vLLM's own argument parser."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dgxlens_lint import gate
from dgxlens_lint.arguments import Arguments
from dgxlens_lint.knowledge.releases import Release, flags_of
from dgxlens_lint.syntax import yaml_tree
from dgxlens_lint.text import Text
from tests.real_vllm import python_command

KWARGS = "--default-chat-template-kwargs"
WILL_NOT_PARSE = {"unknown-flag", "malformed-argument", "broken-json", "invalid-value"}
VALUES = {
    "--reasoning-parser": ["qwen3", "gemma4"],
    "--tool-call-parser": ["hermes", "None", "a.b"],
    "--served-model-name": ["chat", "a_b"],
    "--max-model-len": ["4096", "-1", "auto", "32K", "1.5k", "1.5K", "many"],
    "--tensor-parallel-size": ["2", "2.0"],
    "--dtype": ["half", "fp16"],
    "--model": ["other/model"],
    KWARGS: ['{"a": true}', '{"b": "false"}', "{a: 1}", "{'a': 1}"],
    "--enable-auto-tool-choice": [],
    "--no-enable-auto-tool-choice": [],
    "--enforce-eager": [],
    "--enable-reasoning": [],
}


@st.composite
def flag_and_value(draw):
    name = draw(st.sampled_from(list(VALUES)))
    value = draw(st.sampled_from(VALUES[name] * 9 or [None] * 9 + ["true"]))
    if name != "--model" and draw(st.integers(0, 3)) == 0:
        name = name[: len(name) - draw(st.integers(1, 4))]
    if draw(st.booleans()):
        name = "--" + name[2:].replace("-", "_")
    return [name] if value is None else draw(st.sampled_from([[name, value], [f"{name}={value}"]]))


@st.composite
def dotted(draw):
    name = draw(st.sampled_from([KWARGS, "--default_chat_template_kwargs"]))
    key = draw(st.sampled_from(["a", "a.b", "enable_thinking"]))
    value = draw(st.sampled_from(["true", "False", '"false"', "1", "null", "a=b", '{"c": 1}']))
    return draw(st.sampled_from([[f"{name}.{key}", value], [f"{name}.{key}={value}"]]))


OTHERS = st.sampled_from(
    [["-tp", "4"], ["-tp=4"], ["-tp4"], ["-O2"], ["-qawq"], ["word"], ["--dtype"]]
)
ARGUMENTS = st.lists(st.one_of(flag_and_value(), flag_and_value(), dotted(), OTHERS), max_size=4)
CONFIGS = st.fixed_dictionaries(
    {},
    optional={
        "tool_call_parser": st.sampled_from(["openai", None]),
        "enable-auto-tool-choice": st.sampled_from([True, False, True, "true"]),
        "served-model-name": st.sampled_from(["one", ["one", "two"], []]),
        "default-chat-template-kwargs": st.sampled_from([{"a": False}, '{"z": 1}']),
    },
)


SLOW = [pytest.param(release, marks=pytest.mark.slow) for release in ("0.19.0", "0.35.0")]


@pytest.fixture(scope="module", params=["0.31.0", *SLOW])
def vllm(request):
    python, environment = python_command(request.param)
    command = [*python, Path(__file__).with_name("real_parser.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:

        def parse(argv):
            print(json.dumps(argv), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield request.param, parse


@settings(max_examples=600)
@given(groups=ARGUMENTS, config=st.none() | CONFIGS)
@example(groups=[[f"{KWARGS}.a=1"], [KWARGS, '{"b": 2}']], config=None)
def test_we_refuse_what_vllm_refuses_and_read_the_rest_as_it_does(
    vllm, tmp_path_factory, groups, config
):
    release, parse = vllm
    argv = [word for group in groups for word in group]
    argv = argv if any(word.split("=")[0] == "--model" for word in argv) else ["some/model", *argv]
    config_text = None if config is None else yaml.safe_dump(config)
    if config_text:
        path = tmp_path_factory.getbasetemp() / "config.yaml"
        path.write_text(config_text)
        argv += ["--config", str(path)]

    theirs = parse(argv)

    report = gate.check_running(argv, release=release, config_text=config_text)
    refusals = [one for one in report.findings if one.rule in WILL_NOT_PARSE]
    assert bool(refusals) == (theirs is None), refusals
    if theirs is not None:
        tree = yaml_tree.document(Text(config_text or ""))
        ours = Arguments([Text(word) for word in argv], flags_of(Release(release)), tree)
        names = ours["--served-model-name"]
        assert ours.model == theirs["model_tag"]
        assert (ours.value("--reasoning-parser") or "") == theirs["reasoning_parser"]
        assert ours.value("--tool-call-parser") == theirs["tool_call_parser"]
        assert ours.is_on("--enable-auto-tool-choice") == theirs["enable_auto_tool_choice"]
        assert int(ours.value("--tensor-parallel-size") or 1) == theirs["tensor_parallel_size"]
        assert (names and list(names.values)) == theirs["served_model_name"]
        assert ours.tree(KWARGS).plain() == theirs["default_chat_template_kwargs"]
