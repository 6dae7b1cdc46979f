import re
import tarfile
import tomllib
from pathlib import Path

import pytest

from dgxlens.deploy import bundle
from dgxlens.errors import UserError

ROOT = Path(__file__).parents[2]


def test_a_spark_gets_our_code_with_wheels_for_arm(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with tarfile.open(bundle.build("aarch64")) as archive:
        names = archive.getnames()
    assert {"dgxlens/__main__.py", "dgxlens_lint/knowledge/families.toml"} <= set(names)
    assert names.count("dgxlens/docs/reference/alerts.md") == 1
    for path in (ROOT / "src/dgxlens/web/pages").glob("[st]*/**/*.*"):  # static and templates
        assert str(path.relative_to(ROOT / "src")) in names
    compiled = [name for name in names if ".cpython-" in name]
    assert any(name.startswith("uvloop/") for name in compiled)
    assert all(name.endswith(".cpython-313-aarch64-linux-gnu.so") for name in compiled)


def test_wheels_that_cannot_be_had_give_a_message_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(UserError, match="reach a Python package index"):
        bundle.build("x86_64")
    assert list((tmp_path / "dgxlens").iterdir()) == []


def test_the_pins_cover_the_dependencies_and_agree_with_the_controllers():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {re.match(r"[\w-]+", line)[0] for line in wanted}
    names -= {"ansible-core", "docker", "pip", "shtab", "tree-sitter", "tree-sitter-bash"}
    pins = bundle.REQUIREMENTS.read_text().split()
    assert names <= {pin.partition("==")[0] for pin in pins}, "run `make lock`"
    assert set(pins) <= set((ROOT / "constraints.txt").read_text().split()), "run `make lock`"
