"""A unit's command, written and read back.

The real systemd gets one such line in molecule/default/stories/test_incident.py.
"""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens.deploy.rollout.unit_file import (
    Command,
    command_line,
    command_of,
    value_of,
    with_command,
)

UNIT = "[Service]\nExecStartPre=true\nExecStart=docker run old serve model\nRestart=always\n"
WORDS = st.lists(st.text("-ax0 '\"\\%$;#\n\té\x7f", max_size=8) | st.just("serve"), max_size=5)


@settings(max_examples=150)
@given(WORDS)
def test_any_arguments_come_back_as_they_were_put_in(arguments):
    command = Command(("docker", "run", '--gpus="device=0,1"'), "image:1", tuple(arguments))
    unit = with_command(UNIT, command)
    assert command_of(unit) == command
    assert with_command(unit, command_of(UNIT)) == UNIT


@pytest.mark.parametrize("unit", ["", "ExecStart=", "ExecStart=sleep 'for ever"])
def test_a_unit_that_was_edited_out_of_shape_has_no_image(unit):
    assert command_of(unit).image == ""


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("m --chat-template a --seed -1", "a"),
        ("m --chat-template a --chat_template=b", "b"),
        ("m --chat-template-content-format string", None),
    ],
)
def test_a_flag_is_read_as_vllm_reads_it(words, value):
    assert value_of("--chat-template", words.split()) == value


def as_systemd_reads(line):
    """After systemd.service(5), "Command lines"."""
    joined = line.replace("\\\n", " ")
    assert not re.search(r"[\n\r]|(^| );( |$)", re.sub(r"'[^'\n\r]*'", "", joined))
    assert not re.search("[%$]", joined.replace("%%", "").replace("$$", ""))
    words = shlex.split(joined.replace("%%", "%").replace("$$", "$"))
    return [re.sub(r"\\x(..)", lambda found: chr(int(found[1], 16)), word) for word in words]


@given(st.lists(st.text(st.sampled_from("a- ;%$'\"\\\n\r\t#{é")), min_size=1))
def test_any_words_come_back_as_they_were(words):
    assert as_systemd_reads(command_line(words)) == words


def test_each_flag_has_a_line_of_its_own():
    line = command_line(["serve", "--port", 8000, "--x", '{"a":1}'])
    assert line == """serve \\\n    --port 8000 \\\n    --x '{"a":1}'"""
