import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dgxlens_lint.knowledge import families, reported
from dgxlens_lint.knowledge.releases import releases_with_flag, releases_with_parser

ROOT = Path(__file__).parents[3]
WRITTEN = ["lint/dgxlens_lint/knowledge/measured", "tests/lint/matrix.csv.gz"]


def test_every_parser_and_flag_that_a_family_names_is_in_some_release():
    for family in families():
        assert family.reported
        assert all(releases_with_flag(word) for word in family.flags if word.startswith("--"))
        for kind in ("reasoning", "tool"):
            assert all(releases_with_parser(kind, name) for name in family.parsers(kind) or ())


def test_no_measured_release_has_a_flag_that_is_said_to_be_mistaken():
    assert not any(map(releases_with_flag, reported.mistaken_flags()))


@pytest.mark.parametrize(
    ("image", "release", "starts_vllm"),
    [
        ("vllm/vllm-openai:v0.19.0-cu130", "0.19.0", True),
        ("mirror:5000/vllm/vllm-openai", "latest", True),
        ("vllm/vllm-openai:gemma4-0505-cu130", None, True),
        ("vllm/vllm-openai@sha256:0a", None, True),
        ("nvcr.io/nvidia/vllm:26.05.post1-py3", "0.20.1", False),
        ("nvcr.io/nvidia/vllm:29.01-py3", None, False),
        ("lmcache/vllm-openai:v0.3.9", None, None),
    ],
)
def test_an_images_name_tells_its_release_and_entrypoint(image, release, starts_vllm):
    known = reported.image_named(image)
    assert (known.release, known.starts_vllm) == (release, starts_vllm)


def test_storing_a_release_between_two_others_splits_the_spans_that_it_breaks(tmp_path):
    spec = importlib.util.spec_from_file_location("tables", ROOT / "tools/knowledge/tables.py")
    tables = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tables)
    path = tmp_path / "table.json"
    for release, names in (("0.9.0", "ab"), ("0.11.0", "ab"), ("0.10.0", "a")):
        tables.store(path, release, [{"name": name} for name in names])
    assert json.loads(path.read_text())["rows"] == [
        {"name": "a", "releases": "0.9.0-0.11.0"},
        {"name": "b", "releases": "0.9.0 0.11.0"},
    ]


@pytest.mark.slow
def test_measuring_a_release_again_gives_the_same_tables(tmp_path):
    for folder in ("tools/knowledge", "tools/vllm", WRITTEN[0]):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / WRITTEN[1]).parent.mkdir(parents=True)
    subprocess.run(
        [sys.executable, tmp_path / "tools/knowledge/measure_release.py", "0.19.0"], check=True
    )
    assert (tmp_path / WRITTEN[1]).exists()
    for table in (ROOT / WRITTEN[0]).iterdir():
        assert (tmp_path / WRITTEN[0] / table.name).read_text() == table.read_text()
