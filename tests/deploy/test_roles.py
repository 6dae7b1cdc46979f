"""The roles' data holds together."""

import importlib.util
from pathlib import Path

import pytest
import yaml

from dgxlens.deploy import bundle
from dgxlens_lint.deployment import DEFAULTS
from tools import dashboard, variables_page

ROLES = Path(__file__).parents[2] / "roles"


def read(path):
    return yaml.safe_load((ROLES / path).read_text())


def module(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, ROLES / path)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


@pytest.mark.parametrize("role", sorted(path.name for path in ROLES.glob("[!_]*")))
def test_each_variable_is_described_and_begins_with_its_roles_name(role):
    options = read(f"{role}/meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    assert set(options) == set(read(f"{role}/defaults/main.yml"))
    assert [name for name in options if not name.startswith(f"{role}_")] == []
    assert role in variables_page.ROLES


def test_the_linter_assumes_the_roles_defaults_and_is_given_each_variable():
    defaults = read("vllm/defaults/main.yml")
    assert {name: defaults[name] for name in DEFAULTS} == DEFAULTS
    assert set(DEFAULTS) <= set(read("vllm/vars/main.yml")["_vllm_settings"])


def test_the_wheels_are_for_the_images_python():
    assert read("wirelog/defaults/main.yml")["wirelog_image"].startswith(f"python:{bundle.PYTHON}.")


@pytest.mark.parametrize("generator", [dashboard, variables_page])
def test_generated_files_are_current(generator):
    assert generator.TARGET.read_text() == generator.text(), "run `make generated`"
