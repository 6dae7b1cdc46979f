"""A host that a user's own play deployed, with the roles in the order that the manual shows."""

import configparser
import json
import os
import re

import pytest
from jinja2 import ChainableUndefined, Environment

from dgxlens.deploy.rollout.machine import Done
from dgxlens.deploy.rollout.unit_file import command_of
from tests.deploy.plays import ROOT, Site, save
from tests.monitor.alerts.running import started


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    manual = (ROOT / "docs/monitoring.md").read_text()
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


def test_the_node_exporter_gives_all_that_we_query_where_reading_a_cpus_clock_blocks(
    site, tmp_path
):
    """As it does on a GB10. Here the file is a pipe that no one writes to."""
    cpus = tmp_path / "sys/devices/system/cpu"
    (cpus / "cpu0/cpufreq").mkdir(parents=True)
    (cpus / "offline").write_text("\n")
    os.mkfifo(cpus / "cpu0/cpufreq/cpuinfo_cur_freq")
    words = command_of(site.files()["/etc/systemd/system/dgxlens-node-exporter.service"]).options
    flags = [word for word in words if word.startswith(("--collector.", "--no-collector."))]
    with started("node_exporter", tmp_path, *flags, "--path.sysfs=sys", ready_at="/") as exporter:
        served = exporter.get("/metrics").text
    readers = [*ROOT.glob("roles/grafana/files/*"), *ROOT.glob("src/dgxlens/monitor/**/*.yml")]
    queried = {name for path in readers for name in re.findall(r"\bnode_\w+", path.read_text())}
    assert "node_memory_MemAvailable_bytes" in queried
    assert [name for name in queried if f"\n{name}" not in served] == []


def test_grafana_fetches_no_plugin(site):
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(site.files()["/etc/dgxlens/grafana/grafana.ini"])
    assert settings.getboolean("plugins", "preinstall_disabled")


def test_each_container_with_a_gpu_names_its_devices_so_that_a_reload_leaves_them(site):
    units = [site.host().paths.unit.read_text(), *site.files().values()]
    with_a_gpu = [unit for unit in units if "--gpus" in unit]
    assert len(with_a_gpu) == 2
    for unit in with_a_gpu:
        assert {"--device=/dev/nvidiactl", "--device=/dev/nvidia0"} <= set(command_of(unit).options)
        assert "--load-kmods" in unit


def test_the_playbook_refuses_a_model_by_its_measured_size_before_it_changes_anything(tmp_path):
    site = Site(tmp_path, model_size_gb=470.2)
    output = site.play("playbooks/site.yml", expect=2, vllm_model="Qwen/Qwen3-235B-A22B")
    assert "takes about 470 GB" in output
    assert [call["module"] for call in site.calls()] == [
        "setup",
        "dgxlens_host",
        "dgxlens_model_size",
    ]


def test_vllm_starts_only_behind_its_firewall_rule_and_the_sidecar_keeps_its_metrics(site):
    unit = site.host().paths.unit.read_text()
    assert "ExecStartPre=iptables -w -I OUTPUT -o lo -p tcp --syn --dport 8000" in unit
    assert re.findall(r"! --[ug]id-owner (\w+)", unit) == ["root", "docker", "60801"]
    assert "ExecStopPost" in unit
    assert re.findall(r".Exec[A-Za-z]+=", unit) == []
    assert "--private-metrics" in site.files()["/etc/dgxlens/wirelog/arguments"].split()


def test_a_server_that_runs_without_the_rule_is_given_the_same_one(site):
    scripts = [call["arguments"].get("_raw_params", "") for call in site.calls()]
    [script] = [script for script in scripts if "iptables -w -I" in script]
    rule = script[script.index("iptables -w -I") : script.index(" && echo")]
    assert f"ExecStartPre={rule}\n" in site.host().paths.unit.read_text()


def test_a_rollback_writes_the_client_settings_though_it_runs_no_role_whole(site):
    host = site.host()
    host.deploy("--second")
    save(host)
    (settings := site.folder / "state/hosts/spark/clients/curl.sh").unlink()
    site.play("playbooks/rollback.yml")
    assert "http://spark:8001/v1" in settings.read_text()
    assert site.host().serving.image == "vllm/vllm-openai:v0.31.0"


def test_the_settings_for_an_agent_on_call_hold_the_token_that_reads_no_prompt(site):
    settings = json.loads((site.folder / "state/hosts/spark/clients/mcp.json").read_text())
    assert settings["mcpServers"]["dgxlens"] == {
        "type": "http",
        "url": "http://spark:8002/mcp",
        "headers": {"Authorization": "Bearer the-watch-token"},
    }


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verdict", "words"), [("fail", "The server failed"), ("inconclusive", "proved nothing")]
)
def test_a_first_host_that_does_not_pass_gets_its_monitoring_and_is_the_last(
    tmp_path, monkeypatch, verdict, words
):
    monkeypatch.setenv("DGXLENS_UNVERIFIED_FILE", str(unverified := tmp_path / "unverified"))
    site = Site(tmp_path, "[gpu_hosts]\nspark\nsecond\n")
    host = site.host()
    host.sidecar_says = Done(1, f'{{"result": "{verdict}", "summary": "So.", "probes": []}}')
    save(host)
    assert words in site.play("playbooks/site.yml", expect=2).rpartition("PLAY [")[2]
    assert {"dgxlens-vllm", "dgxlens-prometheus", "dgxlens-grafana"} <= site.host().active
    assert (site.files("second"), site.host("second").events) == ({}, [])
    assert unverified.exists() == (verdict == "inconclusive")


@pytest.mark.slow
def test_a_first_deploy_ends_with_a_summary_of_a_dozen_lines(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", "dgxlens_steps")
    output = Site(tmp_path).play("playbooks/site.yml", alertmanager_webhook_url="http://a.test/")
    summary = output[output.index("spark serves") :].splitlines()
    assert summary[1].startswith("  Verdict   Passed. The probes say pass.")
    for words in ("http://spark:8001/v1", "hosts/spark/clients", "Alerts    go to webhook"):
        assert words in "".join(summary)
    assert len(summary) <= 12
    assert "TASK [" not in output


@pytest.mark.parametrize(
    "host", [{}, {"cluster": {"names": ["a", "b", "c"], "interface": "link0"}}]
)
def test_the_summary_names_a_clusters_workers(host):
    jinja = Environment(undefined=ChainableUndefined, trim_blocks=True)
    jinja.filters |= dict.fromkeys(["dgxlens_host_folder", "difference", "flatten"], lambda *_: "")
    jinja.filters["bool"] = bool
    template = jinja.from_string((ROOT / "playbooks/templates/summary.txt.j2").read_text())
    summary = template.render(_wirelog_summaries=[{"name": "default"}], _common_host=host)
    assert ("\n  Workers   b, c, on the link link0\n" in summary) == bool(host)
