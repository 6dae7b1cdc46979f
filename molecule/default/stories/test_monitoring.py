"""The same host with a Prometheus of the user's own, and then with ours again."""

import re

import pytest
from stage import (
    ADDRESS,
    KEPT,
    deploy,
    dgxlens,
    eventually,
    jobs_up,
    kept,
    on_host,
    prometheus,
    running_services,
)

pytestmark = pytest.mark.slow

TAGS = "--tags=prometheus,alertmanager"
# Nothing listens on this port of the host.
SECRETS = {
    "alertmanager_slack_url": "http://127.0.0.1:18302/hush-1",
    "alertmanager_webhook_urls": {"pager": "http://127.0.0.1:18302/hush-2"},
    "alertmanager_dead_mans_url": "http://127.0.0.1:18302/hush-3",
    "alertmanager_email_to": "ops@example.org",
    "alertmanager_email_from": "dgx@example.org",
    "alertmanager_email_server": "127.0.0.1:18302",
    "alertmanager_email_username": "dgx",
    "alertmanager_email_password": "hush-4",
    "prometheus_remote_write": [
        {"url": "http://127.0.0.1:18302/a", "basic_auth": {"username": "a", "password": "hush-5"}},
        {"url": "http://127.0.0.1:18302/b", "headers": {"X-Api-Key": "hush-6"}},
    ],
}


def starts():
    return on_host("systemctl show -p InvocationID dgxlens-prometheus dgxlens-alertmanager")


def files_with_secrets():
    return on_host("grep -rl hush- /etc/dgxlens /var/lib/dgxlens/*.json", check=False).split()


def test_a_bad_receiver_is_refused_before_anything_changes():
    output = deploy(TAGS, expect=1, alertmanager_slack_url="hooks.example.org/hush-1")
    assert "alertmanager_slack_url must be a URL with http" in " ".join(output.split())
    assert "hush-" not in output
    assert re.search(r"testhost\d* +: ok=\d+ +changed=0 ", output)


def test_secrets_go_live_by_a_reload_show_nowhere_and_leave_when_unset():
    before = starts()
    output = deploy(TAGS, "-vvv", "--diff", **SECRETS)
    eventually(lambda: len(prometheus("prometheus_remote_storage_shards")) == 2)
    tried = dgxlens("alert", "test")
    assert (tried.returncode, tried.stdout.count(" failed: ")) == (1, 4), tried.stdout
    assert "hush-" not in output + tried.stdout + on_host("journalctl --no-pager")
    assert len(files_with_secrets()) == 6

    assert re.search(r"testhost\d* +: ok=\d+ +changed=0 ", deploy(TAGS, **SECRETS))
    deploy(TAGS)
    assert files_with_secrets() == []
    assert starts() == before
    assert prometheus("up")  # an error, if the reload still waits for the dead targets


def test_for_your_own_prometheus_ours_goes_and_its_metrics_wait_for_its_return():
    [sample] = prometheus("up{job='node'}")
    output = deploy(TAGS, prometheus_managed=False, grafana_prometheus_url="http://127.0.0.1:18302")
    assert not running_services() & {"prometheus", "alertmanager"}
    assert str(KEPT / "prometheus") in output
    assert f"{ADDRESS}:8002" in kept("prometheus/scrape.yml")
    assert "BudgetBurningFast" in kept("prometheus/rules/budgets.yml")
    assert "inhibit_rules" in kept("alertmanager/alertmanager.yml")
    assert "no Alertmanager is deployed" in dgxlens("alert", "test").stdout

    deploy(TAGS)
    eventually(lambda: len(jobs_up()) == 6)
    assert prometheus(f"up{{job='node'}} @ {sample['value'][0]}")
