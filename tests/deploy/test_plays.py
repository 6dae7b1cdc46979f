"""A host that a user's own play deployed, with the roles in the order that the manual shows."""

import re

import pytest

from tests.deploy.plays import ROOT, Site, save


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    manual = (ROOT / "docs/install.md").read_text()
    [play] = re.findall(r"```yaml\n(- name: Serve a model.*?)```", manual, re.S)
    (site.folder / "play.yml").write_text(play.replace("dgxlens.dgxlens.", ""))
    site.play(site.folder / "play.yml")
    return site


def test_a_first_deploy_is_verified_once_the_sidecar_is_up(site):
    host = site.host()
    assert host.history.deploys[0].result == "passed"
    assert host.events.count("start") == 1


def test_the_sidecar_has_a_route_to_each_exporter_and_to_alertmanager(site):
    arguments = site.files()["/etc/dgxlens/wirelog/arguments"].split()
    assert "--scrape=node=http://127.0.0.1:9100/metrics" in arguments
    assert "--scrape=gpu=http://127.0.0.1:9401/metrics" in arguments
    assert "--alertmanager=http://127.0.0.1:9093" in arguments


def test_a_rollback_writes_the_client_settings_though_it_runs_no_role_whole(site):
    host = site.host()
    host.deploy("--second")
    save(host)
    (settings := site.folder / "state/hosts/spark/clients/curl.sh").unlink()
    site.play("playbooks/rollback.yml")
    assert "http://spark:8001/v1" in settings.read_text()
    assert site.host().serving.image == "vllm/vllm-openai:v0.31.0"


def test_a_backup_without_bodies_is_scheduled_and_no_whole_one_without_a_place(site):
    unit = site.files()["/etc/systemd/system/dgxlens-backup.service"]
    assert unit.count("ExecStart=") == 1
    assert "backup /var/lib/dgxlens/backups --keep=7 --no-bodies" in re.sub(r"\\\s+", "", unit)
    [timer] = (
        call["arguments"]
        for call in site.calls()
        if call["arguments"].get("name") == "dgxlens-backup.timer"
    )
    assert (timer["enabled"], timer["state"]) == (True, "started")
