"""From what is on a host to what `dgxlens status` says of it."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from dgxlens.deploy.rollout.machine import Done
from dgxlens.deploy.status import merge
from dgxlens.text.status import of_hosts
from tests.deploy.rollout.host import EXITS, LEAKS, ROLLOUT, SIDECAR, VLLM, WORSE, order


def status(host, **others):
    surveys = {"spark": host.ask({"do": "survey"}), **others}
    merged = merge.merged((name, json.dumps(survey).encode()) for name, survey in surveys.items())
    return merge.exit_status(merged), "\n".join(of_hosts(merged))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def restart_with_another_flag_and_hide_it(host):
    edit(host.paths.unit, "8000", "8000 --theirs")
    host.run("systemctl", "restart", VLLM)
    edit(host.paths.unit, " --theirs", "")


def verdict(result, age=timedelta(0)):
    when = (datetime.now(UTC) - age).isoformat()
    return Done(
        0, json.dumps({"verdict": {"result": result, "summary": "So.", "started_at": when}})
    )


def test_a_host_as_it_was_deployed_has_no_drift(host):
    host.deploy("--second")
    exit_status, text = status(host)
    assert exit_status == 0
    for words in ("org/model at commit1", "image vllm:1 (111)", "Drift      none", "+ --second"):
        assert words in text


@pytest.mark.parametrize(
    ("meddling", "words"),
    [
        (lambda host: edit(host.paths.unit, "8000", "8000 --x 1"), "was edited: + --x 1"),
        (lambda host: edit(host.paths.unit, "always", "no"), "dgxlens-vllm.service was edited."),
        (lambda host: host.paths.environment.write_text("A=secret"), "+ environment.A ********"),
        (lambda host: host.paths.environment.unlink(), "environment was removed"),
        (lambda host: edit(host.paths.deployment, "false", "true"), "deployment.json was edited"),
        (restart_with_another_flag_and_hide_it, "not the one deployed: + --theirs"),
        (lambda host: host.run("systemctl", "stop", VLLM), "dgxlens-vllm is stopped"),
        (lambda host: host.enabled.remove(VLLM), "will not start at boot"),
        (lambda host: host.active.remove("dgxlens-verify.timer"), "verify.timer is stopped"),
        (lambda host: host.images.update({"vllm:1": "sha256:9"}), "~ image id 111 -> 9"),
    ],
)
def test_drift_is_named_and_the_next_deploy_ends_it(host, meddling, words):
    meddling(host)
    exit_status, text = status(host)
    assert (exit_status, words in text, "secret" in text) == (1, True, False)
    assert host.deploy()["changed"]
    assert status(host)[0] == 0


def test_a_users_drop_in_is_drift_and_our_own_is_not(host):
    host.drop_ins = "/etc/systemd/system/dgxlens-.service.d/count.conf"
    host.drop_ins += " /usr/lib/systemd/system/service.d/10-timeout-abort.conf"
    assert status(host)[0] == 0
    host.drop_ins += " /etc/systemd/system/dgxlens-vllm.service.d/override.conf"
    exit_status, text = status(host)
    assert (exit_status, "override.conf" in text, "count.conf" in text) == (1, True, False)


def test_a_restart_serves_the_commit_that_was_verified_though_the_branch_has_moved(host):
    host.cache("org/model", "commit2")
    host.run("systemctl", "restart", VLLM)
    assert host.serving.words[-2:] == ["--revision", "commit1"]
    assert status(host)[0] == 0


def test_the_pins_of_a_rollback_are_no_drift(host):
    host.cache("org/model", "commit2")
    assert host.deploy(LEAKS)["result"] == "rolled-back"
    assert status(host)[0] == 0


def test_a_rollout_under_way_is_no_fault_and_a_dead_one_is(host):
    host.ask(order("--second"))
    host.run("systemctl", "stop", VLLM)
    assert (status(host)[0], "under way: fetching" in status(host)[1]) == (0, True)
    host.active.remove(ROLLOUT)
    assert (status(host)[0], "was cut off" in status(host)[1]) == (1, True)


@pytest.mark.parametrize(
    ("said", "expected", "words"),
    [
        (verdict("fail", -timedelta(days=1)), 1, "The last verdict is a failure: So."),
        (verdict("fail", timedelta(days=1)), 0, "That was before the last restart."),
        (verdict("inconclusive", -timedelta(days=1)), 0, "inconclusive"),
        (Done(2, "", "no such command"), 0, "were not read. The sidecar said: no such"),
    ],
)
def test_only_a_failure_of_what_now_runs_counts(host, said, expected, words):
    host.traffic = said
    exit_status, text = status(host)
    assert (exit_status, words in text) == (expected, True)


@pytest.mark.parametrize(
    ("health", "others", "headline"),
    [
        ({"state": "fine"}, {}, "Nothing is wrong."),
        ({"state": "unsure", "doubts": [{"topic": "log", "title": "a gap"}]}, {}, "No fault seen"),
        (None, {}, "No fault seen"),
        ({"state": "fine"}, {"silent": {"unanswered": "refused"}}, "No fault seen"),
        ({"state": "fine"}, {"other": {"problems": ["It is stopped."]}}, "Something is wrong."),
    ],
)
def test_it_opens_with_one_answer_for_all_hosts(host, health, others, headline):
    host.traffic = Done(0, json.dumps({"health": health}))
    assert status(host, **others)[1].startswith(headline)


@pytest.mark.parametrize("flag", [LEAKS, EXITS])
def test_a_first_deploy_that_failed_is_wrong(bare, flag):
    bare.deploy(flag)
    assert "Its deploy failed" in status(bare)[1]


def test_a_deploy_names_the_command_that_shows_its_rehearsal(host):
    assert "rehearse --show" not in status(host)[1]
    host.longest_prompt = 5000
    host.deploy(WORSE)
    report = host.history.deploys[0].rehearsal.id
    assert f"rehearsal worse: dgxlens rehearse --show {report}" in status(host)[1]


def test_a_backup_that_waits_for_its_timer_is_not_a_stopped_service(host):
    host.write("etc/systemd/system/dgxlens-backup.service", "")
    assert status(host)[0] == 0


def test_a_stopped_service_is_wrong(host):
    for name in (SIDECAR, "dgxlens-prometheus"):
        host.write(f"etc/systemd/system/{name}.service", "")
    host.active.remove(SIDECAR)
    exit_status, text = status(host)
    assert (exit_status, "dgxlens-prometheus is stopped" in text) == (1, True)
    assert "no client gets through" in text


def test_without_a_journal_it_says_that_drift_was_not_checked(host):
    shutil.rmtree(host.paths.state)
    assert "Drift was not checked, as this server has no deploy on record" in status(host)[1]
    assert "Drift      none" not in status(host)[1]


def test_it_says_where_alerts_go_or_that_it_cannot_tell(host):
    assert "Whether alerts reach anyone is not known" in status(host)[1]
    host.write("etc/systemd/system/dgxlens-alertmanager.service", "")
    host.write("var/lib/dgxlens/alerting.json", '{"notes": ["Set a receiver."]}')
    assert "go to no one. A dead man's URL is not set.\n  Set a receiver." in status(host)[1]
    host.write("var/lib/dgxlens/alerting.json", '{"receivers":["slack"],"dead_mans_switch":true}')
    assert status(host)[1].endswith("go to slack. A dead man's URL is set.")


def test_hosts_that_are_silent_or_not_understood_are_named_beside_the_others(host):
    silent, newer = {"unanswered": "refused \x1b[2J"}, {"servers": 3}
    exit_status, text = status(host, silent=silent, newer=newer)
    assert (exit_status, "org/model" in text, "\x1b" in text) == (2, True, False)
    assert text.endswith("Did not answer: silent, newer.")


def test_a_port_whose_rule_was_flushed_is_a_problem(host):
    host.deploy(firewall=True)
    assert "dgxlens-vllm runs without its firewall rule" in status(host)[1]
    host.rules = "-A OUTPUT -m comment --comment dgxlens-vllm -j REJECT"
    assert "firewall" not in status(host)[1]


def test_so_is_one_that_lost_only_its_rule_for_ipv6(host):
    host.deploy()
    unit = "ExecStartPre=iptables -w -I INPUT\nExecStartPre=sh -c 'ip6tables -w -I INPUT'\n"
    host.write("etc/systemd/system/dgxlens-grafana.service", unit)
    host.active.add("dgxlens-grafana")
    host.rules = "-A OUTPUT --comment dgxlens-vllm -j REJECT\n-A INPUT --comment dgxlens-grafana -j"
    assert "firewall" not in status(host)[1]
    host.write("proc/net/if_inet6", "")
    assert "dgxlens-grafana runs without its firewall rule" in status(host)[1]
    host.ipv6_rules = host.rules
    assert "firewall" not in status(host)[1]
