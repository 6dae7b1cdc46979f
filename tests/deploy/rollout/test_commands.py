"""What a play finds on a host, and what it makes of that."""

import itertools
import shutil
import time
from pathlib import Path

import pytest

from dgxlens.deploy.rollout.journal import Journal
from dgxlens.errors import UserError
from tests.deploy.rollout.host import (
    EXITS,
    LEAKS,
    ROLLOUT,
    SHY,
    SIDECAR,
    VLLM,
    Container,
    Host,
    PowerCut,
    order,
)

THEIRS = {"name": "mine", "deployment": {"model": "their/model", "managed": False}}


def files_of(host):
    return {path: path.read_bytes() for path in host.root.rglob("*") if path.is_file()}


@pytest.fixture
def by_hand(bare):
    bare.write("etc/systemd/system/dgxlens-wirelog.service", "")
    bare.containers["mine"] = Container("vllm:0", "sha256:0", ["--port", "8000"], policy="always")
    return bare


@pytest.mark.parametrize("flags", [(), (SHY,)])
def test_with_nothing_to_change_nothing_is_started_probed_or_written(bare, flags):
    assert not bare.deploy(*flags, only_reports=bool(flags))["lacks_proof"]
    bare.events.clear()
    before = files_of(bare)
    outcome = bare.deploy(*flags, token="", only_reports=bool(flags))
    assert (outcome["changed"], bare.events, files_of(bare)) == (False, [], before)
    assert ("is unverified" in outcome["report"]) == bool(flags)


def test_an_unverified_server_is_probed_again_by_each_deploy_until_it_has_passed(bare):
    assert [bare.deploy(SHY)["lacks_proof"] for _ in range(2)] == [True, True]
    bare.last_pass = time.time() + 1
    assert not bare.deploy(SHY)["in_doubt"]
    assert (bare.events.count("start"), bare.events.count("verify")) == (1, 2)


def test_a_change_that_the_process_does_not_see_restarts_nothing(host):
    assert host.deploy(comment="reworded", token="hf_anotherOne", verify_interval=60)["changed"]
    assert host.events == []
    assert "reworded" in host.paths.unit.read_text()
    assert host.history.verify_interval_seconds == 60
    assert not host.deploy(comment="reworded", token="", verify_interval=60)["changed"]


@pytest.mark.parametrize("option", ["--device=/dev/nvidia0", "--volume=/kernels:/root/.triton"])
@pytest.mark.parametrize("request_too", [{}, {"request": {"x": 1}}])
def test_an_option_that_can_wait_for_the_next_start_restarts_nothing(host, option, request_too):
    assert host.deploy(options=[option], **request_too)["changed"]
    assert "start" not in host.events
    assert option in host.paths.unit.read_text()
    assert host.ask({"do": "survey"})["servers"][0]["drift"] == []
    assert not host.deploy(options=[option], **request_too)["changed"]
    host.deploy(options=[option, "--gpus=1"], **request_too)
    assert "start" in host.events


def test_an_interval_of_zero_removes_the_timer(host):
    assert "dgxlens-verify.timer" in host.active
    host.deploy(verify_interval=0)
    assert "dgxlens-verify.timer" not in host.active
    assert list(host.paths.units.glob("dgxlens-verify*")) == []
    assert host.history.verify_interval_seconds is None


def test_a_server_is_verified_once_its_sidecar_has_come(bare):
    bare.active.remove(SIDECAR)
    bare.deploy()
    assert not bare.deploy()["changed"]
    bare.active.add(SIDECAR)
    assert bare.deploy()["result"] == "passed"
    assert bare.events.count("start") == 1


def test_a_server_that_came_before_its_sidecar_is_verified_when_asked_and_only_then(bare):
    pending = order() | {"do": "verify-pending"}
    bare.active.remove(SIDECAR)
    bare.deploy()
    bare.active.add(SIDECAR)
    assert bare.play(pending)["result"] == "passed"
    assert not bare.play(pending)["changed"]
    assert (bare.events.count("start"), bare.events.count("verify")) == (1, 1)


def test_a_takeover_that_fails_once_the_sidecar_has_come_gives_the_container_back(by_hand):
    by_hand.active.remove(SIDECAR)
    by_hand.deploy(LEAKS, take_over=THEIRS)
    by_hand.active.add(SIDECAR)
    assert by_hand.play(order() | {"do": "verify-pending"})["result"] == "rolled-back"
    assert by_hand.serving.image == "vllm:0"


def test_a_journal_of_format_1_shows_no_drift_restarts_nothing_and_rolls_back(host):
    """The sample was written by dgxlens 0.1.0, on this model of a host and by these same steps."""
    host.deploy("--second", '--json={"a": "50%"}')
    host.deploy(LEAKS)
    shutil.copy(
        Path(__file__).with_name("journal-format-1.json"), host.paths.state / "journal.json"
    )
    host.events.clear()
    assert host.ask({"do": "survey"})["servers"][0]["drift"] == []
    assert not host.deploy("--second", '--json={"a": "50%"}', check=True)["changed"]
    assert host.roll_back()["changes"] == ["- --second", '- --json {"a": "50%"}']
    assert host.serving.words == ["serve", "org/model", "--port", "8000", "--revision", "commit1"]


def test_what_report_left_in_place_is_taken_back_under_enforce(host):
    host.deploy(LEAKS, only_reports=True)
    assert "failed the probes" in host.deploy(LEAKS, only_reports=True)["report"]
    assert host.deploy(LEAKS)["result"] == "rolled-back"


def test_a_dry_run_shows_the_diff_and_touches_nothing(host):
    before = files_of(host)
    outcome = host.deploy("--new", environment="A=secret", token="hf_newToken", check=True)
    unit, environment, _ = outcome["diff"]
    assert (outcome["changed"], "--new" in unit["after"]) == (True, True)
    assert environment["after"].endswith("A=********\n")
    assert (files_of(host), host.events) == (before, [])


def test_a_dry_run_of_a_bare_host_makes_no_folder(bare):
    assert bare.deploy(check=True)["changed"]
    assert not (bare.root / "var").exists()


@pytest.mark.parametrize(
    "cut_off",
    [(LEAKS,), *(pytest.param((flag,), marks=pytest.mark.slow) for flag in ("--new", EXITS))],
)
@pytest.mark.parametrize("then", ["the same", "the old", "a rollback"])
def test_wherever_a_deploy_is_cut_off_the_next_play_puts_it_right(bare, cut_off, then):
    for commands in itertools.count():
        host = Host(bare.root / str(commands))
        host.deploy()
        host.commands_until_cut = commands
        try:
            host.deploy(*cut_off)
            break
        except PowerCut:
            host.active.discard(ROLLOUT)
        was_done = len(host.history.deploys) == 2 and "--new" in cut_off
        is_half_done = bool(host.ask({"do": "survey"})["servers"][0]["drift"])
        if then != "a rollback":
            host.deploy(*(cut_off if then == "the same" else ()))
        elif is_half_done or was_done:
            assert host.roll_back()["ok"]
        [server] = host.ask({"do": "survey"})["servers"]
        undid_a_deploy = then == "a rollback" and was_done and not is_half_done
        drift = ["The inventory differs" in one for one in server["drift"]]
        assert (server["standing"], drift) == ("passed", [True] * undid_a_deploy), commands
        assert ("--new" in host.serving.words) == ((then, cut_off) == ("the same", ("--new",)))
        assert LEAKS not in host.serving.words
        assert host.history.under_way is None
    assert commands > 15


@pytest.mark.parametrize("flag", [LEAKS, EXITS, "--new"])
def test_wherever_the_power_is_cut_only_proven_settings_serve_after_the_boot(bare, flag):
    for commands in itertools.count():
        host = Host(bare.root / str(commands))
        host.deploy()
        host.commands_until_cut = commands
        try:
            host.deploy(flag)
            break
        except PowerCut:
            host.boot()
        [server] = host.ask({"do": "survey"})["servers"]
        has_passed = flag == "--new" and len(Journal.load(host.paths).kept) == 2
        assert (server["standing"], flag in host.serving.words) == ("passed", has_passed), commands
    assert commands > 15


def test_a_boot_leaves_alone_a_server_that_no_deploy_had_touched(host):
    host.deploy(SHY)
    host.ask(order(image="vllm:2"))
    host.boot()
    assert (SHY in host.serving.words, len(host.history.deploys)) == (True, 2)


def test_a_boot_in_a_first_deploy_has_nothing_to_go_back_to(bare):
    bare.ask(order())
    bare.boot()
    assert (bare.history.deploys, bare.deploy()["result"]) == ((), "passed")


def test_a_second_play_with_the_same_settings_joins_the_first(host):
    first = host.ask(order(image="vllm:2"))["follow"]
    host.run("docker", "pull", "vllm:2")
    assert host.deploy(image="vllm:2")["result"] == "passed"
    assert [deploy.id for deploy in host.history.deploys[:-1]] == [first]


def test_a_second_play_with_other_settings_takes_its_place(host):
    first = host.ask(order("--one"))["follow"]
    host.deploy("--two")
    followed = host.ask({"do": "follow", "server": "default", "id": first, "seen": 0})
    assert followed["entry"]["result"] == "interrupted"
    assert "--two" in host.serving.words


def test_a_play_learns_that_its_rollout_died(host):
    first = host.ask(order("--one"))["follow"]
    host.active.remove(ROLLOUT)
    with pytest.raises(UserError, match="Run this again"):
        host.ask({"do": "follow", "server": "default", "id": first, "seen": 0})


@pytest.mark.parametrize("flags", [(), (LEAKS,)])
def test_a_server_from_before_there_were_journals_is_kept_as_the_rollback_target(host, flags):
    shutil.rmtree(host.paths.state)
    (host.paths.live / "deploys.jsonl").unlink()
    host.deploy(*flags)
    assert host.history.deploys[-1].kind == "adoption"
    assert host.events.count("start") == (2 if flags else 0)
    assert LEAKS not in host.serving.words


def test_a_takeover_that_fails_gives_the_container_back_as_it_was(by_hand):
    outcome = by_hand.deploy(LEAKS, take_over=THEIRS)
    assert "rolled back to the container mine" in outcome["report"]
    assert (by_hand.serving.image, by_hand.serving.policy) == ("vllm:0", "always")
    assert by_hand.history.live.model == "their/model"
    assert not by_hand.paths.unit.exists()


def test_a_container_that_was_taken_over_stays_down_at_boot_and_is_the_rollback_target(by_hand):
    assert "mine is stopped, and kept" in by_hand.deploy(take_over=THEIRS)["report"]
    assert (by_hand.serving.image, by_hand.containers["mine"].policy) == ("vllm:1", "no")
    assert by_hand.roll_back()["ok"]
    assert by_hand.serving.image == "vllm:0"


def test_a_container_that_would_vanish_is_not_taken_over(by_hand):
    by_hand.containers["mine"].removed_on_exit = True
    with pytest.raises(UserError, match="--rm"):
        by_hand.deploy(take_over=THEIRS)
    assert by_hand.serving.image == "vllm:0"


def test_a_server_that_is_only_watched_is_never_rolled_back(host):
    host.deploy("--second")
    host.play(order() | {"do": "watch", "deployment": THEIRS["deployment"]})
    assert host.history.live.model == "their/model"
    with pytest.raises(UserError, match="not managed"):
        host.roll_back()


def test_a_rollback_does_not_guess_which_of_several_servers_is_meant(host):
    host.deploy("--second")
    host.write("etc/systemd/system/dgxlens-wirelog-small.service", "")
    for name in ("", "smal"):
        with pytest.raises(UserError, match="default, small"):
            host.roll_back(server=name)
    assert host.roll_back(server="default")["changes"] == ["- --second"]


def test_a_rollback_tells_the_play_where_the_sidecar_listens(host):
    host.deploy("--second")
    unit = "ExecStart=x '--listen=[::1]:9001' \\\n --admin=0.0.0.0:9002"
    host.write("etc/systemd/system/dgxlens-wirelog.service", unit)
    arguments = "--upstream=http://[::1]:80\n--admin-name=a.b\n--admin-name=c\n--tls-cert=/x\n"
    host.write("etc/dgxlens/wirelog/arguments", arguments)
    told = host.roll_back()["sidecar"]
    assert (told["scheme"], told["public_name"], told["wirelog_port"]) == ("https", "a.b", 9001)
    assert told["address"] == "[::1]:80"


def test_what_was_rolled_back_by_hand_shows_in_status_and_comes_back_only_when_asked_for(host):
    def drift():
        return " ".join(host.ask({"do": "survey"})["servers"][0]["drift"])

    host.deploy("--second")
    host.deploy("--third")
    host.roll_back()
    host.roll_back()
    host.cache("org/model", "commit2")
    host.events.clear()
    outcome = host.deploy("--third")
    assert (outcome["changed"], host.events) == (False, [])
    assert "vllm_redeploy" in outcome["report"]
    assert "The inventory differs" in drift()
    assert "+ --third" in drift()
    assert host.deploy("--third", redeploy=True)["result"] == "passed"
    assert drift() == ""


def test_an_inventory_that_is_changed_to_match_the_rollback_ends_that(host):
    host.deploy("--second")
    host.roll_back()
    host.events.clear()
    host.deploy()
    assert (host.events, host.ask({"do": "survey"})["servers"][0]["drift"]) == ([], [])
    assert host.deploy("--second")["result"] == "passed"


def test_a_deploy_that_rotates_a_secret_does_not_try_failed_settings_again(host):
    host.deploy(LEAKS)
    host.events.clear()
    outcome = host.deploy(LEAKS, rotating=True)
    assert (outcome["ok"], host.events) == (True, [])
    assert f"+ {LEAKS}" in outcome["report"]


def test_each_rollback_by_hand_goes_one_further_back(host):
    host.deploy("--second")
    host.deploy("--third")
    assert host.roll_back(check=True)["changes"] == ["+ --second", "- --third"]
    assert "--third" in host.serving.words
    host.roll_back()
    assert "--second" in host.serving.words
    assert host.roll_back()["changes"] == ["- --second"]
    with pytest.raises(UserError, match="nothing to roll back to"):
        host.roll_back()


def test_a_rollback_by_hand_first_undoes_drift(host):
    host.deploy("--second")
    host.paths.unit.write_text(host.paths.unit.read_text().replace("--second", LEAKS))
    host.run("systemctl", "restart", VLLM)
    assert host.roll_back()["changes"] == ["+ --second", f"- {LEAKS}"]


@pytest.mark.parametrize(
    ("text", "words"),
    [('{"format": 3}', "newer dgxlens"), ('{"format": 1', "Delete it"), ("[]", "Delete it")],
)
def test_a_journal_that_cannot_be_trusted_stops_the_play(host, text, words):
    (host.paths.state / "journal.json").write_text(text)
    with pytest.raises(UserError, match=words):
        host.deploy("--new")
    assert host.events == []
