"""The real systemd gets one such line in molecule/default/stories/test_incident.py."""

import re
import shlex

from hypothesis import given
from hypothesis import strategies as st

from dgxlens.deploy.units import command_line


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
