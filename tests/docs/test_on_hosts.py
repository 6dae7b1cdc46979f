"""The pages' commands that install and deploy, on real hosts. Each test goes on from the last."""

import contextlib
import os
import re
import sys
from types import SimpleNamespace

import pytest

from tests.clients import json_server, network
from tests.docs.reader import PAGES, README, ROOT, Command, Reader, commands, files
from tests.fleet.conftest import boot  # noqa: F401
from tests.fleet.site import CONTROLLER, WORK, eventually

FOLLOWED = ("get-started", "agents", "upgrade", "alerts", "security", "backup", "hosts")
THESE_TESTS = "make test"


def page(name):
    return ROOT / f"docs/{name}.md"


def steps(page):
    return [one for one in commands(page) if one.needs_hosts and one.text != THESE_TESTS]


def test_every_command_that_needs_hosts_is_in_a_page_that_is_followed_here():
    followed = {one.text for each in (README, *map(page, FOLLOWED)) for one in steps(each)}
    assert {one.text for each in PAGES for one in steps(each)} <= followed


@pytest.fixture(scope="module")
def user(boot, tmp_path_factory):  # noqa: F811
    first, second = boot(10), boot(11)
    home = tmp_path_factory.mktemp("home")
    configs = (WORK / f"state-{box.number}/ssh_config" for box in (first, second))
    (home / "ssh_config").write_text("".join(f"Include {config}\n" for config in configs))
    (ssh := home / "bin/ssh").parent.mkdir()  # in place of entries in ~/.ssh/config
    ssh.write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {home}/ssh_config "$@"\n')
    ssh.chmod(0o755)
    environment = {name: text for name, text in os.environ.items() if "ANSIBLE_" not in name} | {
        "PATH": f"{ssh.parent}:{os.defpath}:/usr/sbin",
        "DGXLENS_STATE": str(home / ".local/state/dgxlens"),
        "HF_TOKEN": "",
    }
    meaning = {
        "~/": f"{home}/",
        r"spark2\b": second.address,
        r"spark1?\b": first.address,
        "^python3": sys.executable,
        "path/to/clone": ROOT,
        "^sh ": "ip netns exec dgxlens-controller sh ",
    }
    with contextlib.ExitStack() as stack:
        messages = []
        with network.inside("dgxlens-controller"):
            webhook = stack.enter_context(json_server.serve(messages.append, CONTROLLER))
        reader = Reader(home, environment, stack, meaning)

        def types(command):
            """A test host is short of disk and memory, so `status` may rightly find that wrong."""
            strict = command if command.text == "dgxlens status" else command._replace(statuses=[0])
            output = reader.types(strict)
            if command.text.startswith("dgxlens init"):  # the controller's own requests go there
                python = f"ansible_python_interpreter: {WORK}/state-{first.number}/python"
                (variables := home / "site/inventory/host_vars").mkdir(exist_ok=True)
                (variables / "localhost.yml").write_text(python)
            return output

        yield SimpleNamespace(**locals())


def run(user, text):
    return user.types(Command(text, ()))


@pytest.mark.slow
def test_get_started_ends_with_an_alert(user):
    name, receivers = files(page("get-started"))[0]
    for command in steps(page("get-started")):
        if command.text.startswith("dgxlens teardown"):
            break
        user.types(command)
        if command.text.endswith("curl.sh"):
            eventually(lambda: " 200 ok" in run(user, "dgxlens log --hide-own"))
            (user.home / "site" / name).write_text(
                receivers.replace("https://hooks.example.com/dgxlens", user.webhook)
            )
    assert any("test" in str(message["commonLabels"]).lower() for message in user.messages)


@pytest.mark.slow
def test_an_upgrade_is_deployed_and_rolled_back(user):
    run(
        user,
        "echo 'vllm_extra_args: [--max-num-seqs, \"7\"]' >> inventory/group_vars/gpu_hosts.yml",
    )
    seen = []
    for command in steps(page("upgrade")):
        user.types(command)
        seen.append("--max-num-seqs" in user.first.run("docker inspect dgxlens-vllm"))
    assert re.fullmatch("0+1+0+", "".join(str(int(one)) for one in seen))


@pytest.mark.slow
def test_a_host_is_silenced_and_its_secrets_are_rotated(user):
    kept = user.home / f".local/state/dgxlens/hosts/{user.first.address}"
    before = [(kept / name).read_text() for name in ("api-key", "grafana-password")]
    for name in ("agents", "alerts", "security"):
        for command in steps(page(name)):
            user.types(command)
    assert "maintenance" in user.first.run("curl -s 127.0.0.1:9093/api/v2/silences")
    assert {(kept / name).read_text() for name in ("api-key", "grafana-password")}.isdisjoint(
        before
    )


@pytest.mark.slow
def test_a_nightly_backup_is_fetched(user):
    for command in steps(page("backup")):
        user.meaning["FILE"] = user.types(command).strip()
    assert " 200 ok" in run(user, "dgxlens log --data nightly.sqlite")


@pytest.mark.slow
def test_teardown_leaves_nothing(user):
    user.first.run("cp -a /home/ops/.cache /home/ops/weights")
    for command in steps(page("get-started"))[-2:]:
        user.types(command)
    assert user.first.run("ls -d /{etc,opt,var/lib}/dgxlens 2>/dev/null", check=False) == ""
    user.first.run("diff -r /home/ops/.cache /home/ops/weights")


@pytest.mark.slow
def test_the_readme_goes_from_a_clone_to_a_server(user):
    run(user, f"rm -r ~/site && cd {ROOT}")
    for command in steps(README):
        output = user.types(command)
    assert "probes passed" in output


@pytest.mark.slow
def test_two_hosts_serve_apart_and_then_as_a_cluster(user):
    for command in steps(page("hosts")):
        if "--cluster" in command.text:
            assert "--nnodes" not in user.second.run("docker inspect dgxlens-vllm")
            run(user, f"dgxlens teardown {user.second.address}")
            assert user.first.control("link", str(user.second.number)).returncode == 0
        if command.text.startswith("dgxlens init"):
            run(user, "rm -r inventory")
        output = user.types(command)
    assert f"{user.second.address}: running" in output
