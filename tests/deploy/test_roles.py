"""The roles' data holds together."""

import importlib.util
import re
from pathlib import Path

import pytest
import yaml

from dgxlens.deploy import bundle
from dgxlens.deploy.filters import FILTERS
from dgxlens_lint.deployment import ServerSpec
from tools import dashboard, role_files
from tools.reference import variables

ROOT = Path(__file__).parents[2]
ROLES = ROOT / "roles"
NAMES = sorted(path.name for path in ROLES.iterdir())
VARIABLE = re.compile(rf"(?<![\w/-])_?({'|'.join(name.strip('_') for name in NAMES)})_\w+")


def read(path):
    return yaml.safe_load((ROLES / path).read_text())


def module(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, ROLES / path)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def text_of(folder):
    """Its tasks, variables and templates, without their comments."""
    paths = [path for kind in ("yml", "j2") for path in folder.rglob(f"*.{kind}")]
    text = "\n".join(path.read_text() for path in paths if path.parent.name != "meta")
    return re.sub(r"^ *#.*", "", text, flags=re.M)


def named_in(text):
    """Each variable with the role whose prefix it has."""
    return {(found[0], found[1].replace("common", "_common")) for found in VARIABLE.finditer(text)}


def entry_points(role):
    return read(f"{role}/meta/argument_specs.yml")["argument_specs"].values()


def inputs_of(role):
    return {name for entry in entry_points(role) for name in entry.get("options", ())}


def results_of(role):
    described = " ".join(entry.get("description", "") for entry in entry_points(role))
    return set(re.findall(r"`(_\w+)`", described))


def facts_of(role):
    text = text_of(ROLES / role)
    found = re.finditer(r"^( *)ansible.builtin.set_fact:\n(\1 .*\n)+", text, re.M)
    blocks = "".join(block[0] for block in found)
    return {*re.findall(r"^ *(_\w+):", blocks, re.M), *re.findall(r"register: (\w+)", text)}


@pytest.mark.parametrize("role", [name for name in NAMES if name != "_common"])
def test_each_variable_is_described_and_begins_with_its_roles_name(role):
    own = {name for name in inputs_of(role) if name.startswith(f"{role}_")}
    assert own == set(read(f"{role}/defaults/main.yml"))
    assert role in variables.ROLES


@pytest.mark.parametrize("role", NAMES)
def test_a_role_reads_only_what_is_declared_and_no_other_roles_fact_but_the_inspection(role):
    text = text_of(ROLES / role)
    for name, owner in named_in(text):
        if owner == role:
            continue
        if not name.startswith("_"):
            assert name not in inputs_of(owner) - inputs_of(role), f"declare {name} in {role}"
        else:
            assert name in inputs_of(owner) | results_of(owner), f"{owner} does not declare {name}"
            assert re.search(rf"name: {owner}\b", text), f"{role} does not import {owner}"
            assert name not in facts_of(owner) - {"_common_host"}, f"{name} is a fact"


def test_the_playbooks_use_only_what_the_roles_declare():
    used = named_in(text_of(ROOT / "playbooks"))
    assert ("_vllm_servers", "vllm") in used
    assert [name for name, role in used if name not in inputs_of(role) | results_of(role)] == []


def test_each_filter_is_used_and_they_stay_few():
    text = text_of(ROLES) + text_of(ROOT / "playbooks")
    assert [name for name in FILTERS if not re.search(rf"\b{name}\b", text)] == []
    assert len(FILTERS) <= 22


def test_a_server_has_the_wirelog_roles_defaults_also_where_that_role_is_absent():
    ours = {name: one for name, one in ServerSpec()._asdict().items() if "wirelog_" in name}
    assert ours
    assert ours.items() <= read("wirelog/defaults/main.yml").items()


def test_the_wheels_are_for_the_images_python():
    assert read("wirelog/defaults/main.yml")["wirelog_image"].startswith(f"python:{bundle.PYTHON}.")


def test_generated_files_are_current():
    wanted = role_files.files() | {dashboard.TARGET: dashboard.text()}
    stale = [path.name for path, text in wanted.items() if path.read_text() != text]
    assert stale == [], "run `make generated`"
