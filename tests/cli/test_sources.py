"""The same answers from a folder, an admin port and the deployed hosts."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dgxlens.client.http import HttpClient
from dgxlens.deploy.hosts import folder_of, former_hosts
from dgxlens.deploy.removal import records_to_remove
from dgxlens.errors import UserError
from tests.cli.links import Link, Running
from tests.recorder.upstream import serving
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import DGXLENS, wait_until
from tests.web.admin import TOKEN, admin_port
from tests.wire.traffic import EXEC, LEAK, events, request, user


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Two stopped sidecars whose exchanges took turns. By name: folder, URL and ids."""
    found = {}
    with ExitStack() as stack:
        for offset, name in enumerate(["north", "south"]):
            data = tmp_path_factory.mktemp(name) / "data"
            with Wirelog(data, host=name) as wirelog:
                body = request(user("Größe & more?"), tools=[EXEC])
                ids = [wirelog.send(body, events(LEAK), started_at=at + offset) for at in (10, 20)]
            found[name] = data, stack.enter_context(admin_port(data)), ids
        yield found


def deploy(name, url, server="default"):
    folder = folder_of(name, server)
    folder.mkdir(parents=True)
    name += "" if server == "default" else f"/{server}"
    (folder / "admin-token").write_text(TOKEN)
    port = int(url.rpartition(":")[2])
    record = {"name": name, "admin_port": port, "connection": "local", "address": "", "user": ""}
    (folder / "host.json").write_text(json.dumps(record | {"server": server}))


@pytest.mark.parametrize(
    "words",
    [
        "log",
        "log --format=json --limit=1 --grep=größe --since=1970-01-01T05:30:15+05:30",
        "log --outcome=ok",
        "show {id} --full",
        "show {id} --format=json",
        "show {id} --raw=response",
        "export --format=har",
    ],
)
def test_an_admin_port_answers_as_its_folder_does(dgxlens, hosts, monkeypatch, words):
    data, url, ids = hosts["north"]
    monkeypatch.setenv("DGXLENS_TOKEN", TOKEN)
    words = words.format(id=ids[0]).split()
    from_folder = dgxlens(*words, "--data", data)
    assert from_folder.status == 0
    assert dgxlens(*words, "--url", url) == from_folder


def test_check_backup_and_erase_work_through_the_admin_port(dgxlens, wirelog, tmp_path):
    name, backup = wirelog.send(agent="a"), tmp_path / "backup.sqlite"
    wirelog.stop()
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    with admin_port(wirelog.data) as url:
        remote = "--url", url.removeprefix("http://"), "--token-file", tmp_path / "token"
        assert "1 exchange checked" in dgxlens("log", "--check", *remote).out
        assert dgxlens("backup", backup, *remote).status == 0
        assert (
            dgxlens("erase", "-y", "--agent=a", "--format=json", *remote).records[0]["erased"] == 1
        )
    assert wirelog.ids() == []
    assert dgxlens("log", "--format=json", "--data", backup).ids == [name]
    assert not list(wirelog.data.glob(".*"))


def test_what_is_wrong_with_a_url_is_named(dgxlens, hosts, monkeypatch, closed_url):
    _, url, _ = hosts["north"]
    assert "admin port, and needs a token" in dgxlens("log", "--url", url).err
    monkeypatch.setenv("DGXLENS_TOKEN", "wrong")
    assert "does not know this token" in dgxlens("log", "--url", url).err
    assert "use http://" in dgxlens("log", "--url", url.replace("http", "https")).err
    assert "cannot reach" in dgxlens("log", "--url", closed_url).err
    assert "must be a URL" in dgxlens("log", "--url", "ftp://127.0.0.1").err
    assert "secret" not in dgxlens("log", "--url", "http://me:secret@127.0.0.1:1").err
    with serving(lambda _: b"") as other_server:
        assert "not answer as an admin port" in dgxlens("log", "--url", other_server).err


@pytest.mark.parametrize("ending", ["/", "/api/v1", "/api/v1/"])
def test_a_url_may_end_as_the_apis_does(dgxlens, hosts, monkeypatch, ending):
    _, url, ids = hosts["north"]
    monkeypatch.setenv("DGXLENS_TOKEN", TOKEN)
    assert dgxlens("log", "--format=json", "--url", url + ending).ids == ids


def test_a_token_that_limits_nothing_is_warned_of(dgxlens, hosts, tmp_path):
    data, url, _ = hosts["north"]
    deploy("north", url)
    (tmp_path / "token").write_text(TOKEN)
    for place, is_unused in (([], True), (["--data", data], True), (["--url", url], False)):
        ran = dgxlens("log", *place, "--token-file", tmp_path / "token")
        assert (ran.status, "--token-file is not used" in ran.err) == (0, is_unused)


@pytest.mark.parametrize("server", ["default", "coder"])
def test_after_a_teardown_it_says_where_the_log_remains(dgxlens, closed_url, server):
    deploy("north", closed_url, server)
    assert former_hosts() == []
    for record in records_to_remove("north", ""):
        Path(record).unlink()
    ran = dgxlens("log")
    assert (ran.status, "The log of north remains there" in ran.err) == (2, True)


def test_deployed_hosts_are_merged_and_one_that_is_down_is_named(dgxlens, hosts, closed_url):
    assert "no host has been deployed" in dgxlens("log").err
    (*_, north), (*_, south) = hosts.values()
    for name, (_, url, _) in hosts.items():
        deploy(name, url)
    assert dgxlens("log", "--format=json").ids == [north[0], south[0], north[1], south[1]]
    assert dgxlens("log", "--format=json", "--limit=2").ids == [north[1], south[1]]
    assert dgxlens("log", "--format=json", "--host=south").ids == south
    assert dgxlens("show", south[0], "--format=json").records[0]["host"] == "south"

    deploy("west", closed_url)
    ran = dgxlens("log", "--format=json")
    assert (ran.status, len(ran.ids)) == (2, 4)
    assert "west is missing from this answer" in ran.err


def test_the_environment_may_name_the_folder(dgxlens, hosts, monkeypatch):
    data, _, ids = hosts["south"]
    monkeypatch.setenv("DGXLENS_DATA", str(data))
    assert dgxlens("log", "--format=json").ids == ids


def test_a_host_is_all_of_its_servers_and_each_can_be_chosen(dgxlens, hosts, tmp_path):
    (_, first_url, first), (_, second_url, second) = hosts.values()
    deploy("dgx", first_url)
    deploy("dgx", second_url, server="coder")
    assert len(dgxlens("log", "--format=json", "--host=dgx").ids) == 4
    assert dgxlens("log", "--format=json", "--host=dgx/coder").ids == second
    assert dgxlens("log", "--format=json", "--host=dgx/default").ids == first
    assert f"{second[0]}  dgx/coder" in dgxlens("log").out
    assert "--host: dgx/coder, dgx/default." in dgxlens("backup", tmp_path / "copy").err
    assert "deployed hosts: dgx, dgx/coder" in dgxlens("log", "--host=dgx/chat").err


def test_patterns_are_joined_with_their_hosts_and_name_one_that_is_down(dgxlens, hosts, closed_url):
    for name, (_, url, _) in hosts.items():
        deploy(name, url)
    deploy("west", closed_url)
    ran = dgxlens("patterns", "--format=json", "--finding=tool-call-leaked")
    assert [(each["count"], each["hosts"]) for each in ran.records] == [(4, ["north", "south"])]
    assert ran.status == 2
    assert "west is missing from this answer" in ran.err
    assert "hosts         north, south" in dgxlens("patterns").out


def test_an_id_is_found_past_a_host_that_is_down(dgxlens, hosts, closed_url):
    deploy("east", closed_url)
    for name, (_, url, _) in hosts.items():
        deploy(name, url)
    assert dgxlens("show", hosts["south"][2][0]).status == 0
    unknown = dgxlens("show", "abc-1")
    assert unknown.status == 2
    assert "east is missing" in unknown.err
    assert "'abc-1' on north, south" in unknown.err


def test_one_damaged_record_costs_only_its_host(dgxlens, hosts):
    for name, (_, url, _) in hosts.items():
        deploy(name, url)
    (folder_of("north") / "host.json").write_text("{")
    ran = dgxlens("log", "--format=json")
    assert (ran.status, ran.ids) == (2, hosts["south"][2])
    assert "north/host.json cannot be read" in ran.err
    assert dgxlens("log", "--host=south").status == 0


@pytest.mark.parametrize("words", ["log --format=json", "export", "patterns --format=json"])
def test_a_host_that_fails_after_its_first_answer_is_named_and_the_rest_printed(
    dgxlens, hosts, words
):
    deploy("south", hosts["south"][1])
    with Link(hosts["north"][1], cut_at=(b"/exchanges", b"/patterns")) as link:
        deploy("north", link.url)
        ran = dgxlens(*words.split())
    assert ran.status == 2
    assert ran.err.count("north is missing from this answer") == 1
    assert ran.records
    assert b"north" not in ran.raw


def test_following_outlasts_a_host_and_misses_nothing_of_it(hosts, wirelog, tmp_path):
    deploy("south", hosts["south"][1])
    wirelog.recorded()
    command = [*DGXLENS, "log", "--follow", "--format=json", "--since=1h"]
    with admin_port(wirelog.data) as url, Link(url) as link:
        deploy("north", link.url)
        link.cut()
        with Running(command, tmp_path) as follower:
            follower.wait_for_complaint("south: the log covers")
            sent = [wirelog.recorded().id]
            link.mend()
            follower.wait_for_complaint("north answers again")
            link.cut()
            follower.wait_for_complaint("north is missing until it answers again")
            sent.append(wirelog.recorded().id)
            link.mend()
            wait_until(lambda: sent[-1] in follower.out, "what was recorded during the outage")
    assert [json.loads(line)["id"] for line in follower.out.splitlines()] == sent


def test_a_sidecar_that_has_stopped_has_no_clean_status(dgxlens, wirelog, monkeypatch):
    wirelog.recorded()
    monkeypatch.setenv("DGXLENS_DATA", str(wirelog.data))
    monkeypatch.setenv("DGXLENS_TOKEN", TOKEN)
    assert dgxlens("status").status == 0
    wirelog.stop()
    stopped = dgxlens("status")
    assert (stopped.status, "The sidecar is not running." in stopped.out) == (1, True)
    with admin_port(wirelog.data) as url:
        assert dgxlens("status", "--format=json", "--url", url) == dgxlens(
            "status", "--format=json"
        )


@pytest.mark.parametrize(
    ("words", "failing", "said"),
    [
        ("rescan --dry-run", "rescan_exchanges", "south: 2 exchanges rescanned"),
        ("mute stalled --agent=a --reason=slow --until=1d", "add_mute", "south: stalled is muted"),
        ("mute", "list_mutes", "south: stalled is muted"),
        ("mute stalled --agent=a --remove", "remove_mute", "nothing is muted"),
    ],
)
def test_a_host_that_fails_half_way_is_named_and_the_rest_are_served(
    dgxlens, hosts, monkeypatch, request, words, failing, said
):
    real = HttpClient.call

    def fail_on_north(log, op, *given, **named):
        if (log.name, op.name) == ("north", failing):
            raise UserError("the line went dead")
        return real(log, op, *given, **named)

    for name, (data, url, _) in hosts.items():
        deploy(name, url)
        request.addfinalizer(partial((data / "mutes.json").unlink, missing_ok=True))
    if failing != "add_mute":
        dgxlens("mute", "stalled", "--agent=a", "--reason=slow", "--until=1d")
    monkeypatch.setattr(HttpClient, "call", fail_on_north)
    ran = dgxlens(*words.split())
    assert (ran.status, said in ran.out + ran.err) == (2, True)
    assert ran.err.count("north is missing from this answer: the line went dead") == 1


def test_junit_has_an_error_for_each_host_without_a_verdict(dgxlens, hosts, closed_url):
    deploy("north", hosts["north"][1])  # its admin port answers, and it has no relay
    deploy("west", closed_url)
    ran = dgxlens("verify", "--format=junit")
    suites = ElementTree.fromstring(ran.out).findall("testsuite/testcase/error/../..")
    assert (ran.status, {suite.get("name") for suite in suites}) == (2, {"north", "west"})
