from pathlib import Path

import pytest

from dgxlens.errors import UserError
from dgxlens.inputs import parse_url, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_with_a_byte_order_mark_reads_as_one_without(tmp_path, encoding):
    (tmp_path / "file").write_bytes("\ufeffclé\r\n".encode(encoding))
    assert read_text(tmp_path / "file") == "clé\r\n"


def test_a_legacy_byte_is_carried_through(tmp_path):
    (tmp_path / "file").write_bytes(b"# cl\xe9")
    assert read_text(tmp_path / "file").encode(errors="surrogateescape") == b"# cl\xe9"


def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path):
    (tmp_path / "cut").write_bytes("key".encode("utf-16")[:-1])
    for path, cause in [
        (tmp_path / "absent", "No such file"),
        (tmp_path, "Is a directory"),
        (Path("/dev/zero"), "too large"),
        (tmp_path / "cut", "not text"),
    ]:
        with pytest.raises(UserError, match=cause):
            read_text(path)


@pytest.mark.parametrize(
    "url",
    [
        *("", "spark:80", "ftp://a", "http://", "http://a:0", "http://a:70000", "http://[::1"),
        *("http://a b", "http://a/\nb", "http://\udce9", "http://ann:secret@a"),
    ],
)
def test_an_unusable_url_is_refused_and_not_quoted(url):
    with pytest.raises(UserError, match=r"^--url m") as refusal:
        parse_url(url, "--url")
    assert "secret" not in str(refusal.value)


def test_a_url_may_be_bare_or_hold_a_login_where_that_is_allowed():
    assert parse_url(" [::1]:8002 ", "--url", bare=True).geturl() == "http://[::1]:8002"
    assert parse_url("https://ann:x@bücher.example/a?b", "--url", login=True).username == "ann"
