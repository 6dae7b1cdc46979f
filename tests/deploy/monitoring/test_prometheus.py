"""The `prometheus` role's files, by what they say and in a real Prometheus."""

import contextlib
import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from ansible.template import Templar, trust_as_template

from dgxlens.deploy import hosts
from dgxlens.deploy.monitoring import prometheus, targets
from dgxlens.deploy.servers import servers_on
from dgxlens.errors import UserError
from dgxlens.monitor.alerts.ruleset import alerts_in
from tests.deploy import machines
from tests.deploy.test_roles import ROLES
from tests.monitor.alerts import running
from tests.programs import program
from tests.sidecar.running import Sidecar, wait_until

PORTS = ("vllm_port", "wirelog_port", "wirelog_admin_port")
PASSWORD = "correct horse"
HASHED = "$2b$04$abcdefghijklmnopqrstuujydOTSfIH/d5oUHpsygqV5X9xJLQc6e"  # by bcrypt


def settings(**changes):
    return {
        "managed": True,
        "host": "monitor",
        "budgets": {},
        "alertmanager": "127.0.0.1:9093",
        "remote_write": [],
        "external_labels": {},
        "alertmanager_config": [],
        **changes,
    }


def deployed(name, *, address="192.0.2.1", listeners=(), **admin_ports):
    """Its targets, with a token for each server kept as a deploy would."""
    instances = [
        {
            "name": server,
            "vllm_managed": False,
            **dict(zip(PORTS, range(port - 2, port + 1), strict=True)),
        }
        for server, port in (admin_ports or {"default": 8002}).items()
    ]
    servers = servers_on({"vllm_instances": instances}, machines.host(listeners=list(listeners)))
    for server in servers:
        hosts.keep(name, server["name"], {"scrape-token": token_of(name, server["name"])})
    exporters = {"node": "127.0.0.1:9100", "gpu": ""}
    return targets.describe(name, servers, address=address, exporters=exporters)


def token_of(host, server="default"):
    return f"the-scrape-token-of-{host}-{server}"


def config(given, port):
    """The role's template, as Ansible renders it."""
    template = (ROLES / "prometheus/templates/prometheus.yml.j2").read_text()
    variables = {
        "inventory_hostname": given["host"],
        "prometheus_port": port,
        "_prometheus_alertmanager": given["alertmanager"],
        "_prometheus_values": prometheus.checked(given, {}),
    }
    return Templar(variables=variables).template(trust_as_template(template))


def files(given, fleet, port=9090):
    text = config(given, port)
    return prometheus.files(given, fleet, config=text, uid=7, promtool=program("promtool"))


def notes(given, fleet):
    return prometheus.checked(given, fleet)["notes"]


def texts(made, kind="files"):
    return {one["path"].removeprefix(f"{prometheus.FOLDER}/"): one["content"] for one in made[kind]}


def scrapes(text):
    return {
        (target["labels"]["job"], target["labels"].get("server")): (
            target["targets"][0] + job.get("metrics_path", "")
        )
        for job in yaml.safe_load(text)["scrape_configs"]
        for target in job["static_configs"]
    }


def write(folder, path, text):
    """Scrapes come sooner than the role has them."""
    (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text.replace("interval: 10s", "interval: 2s").replace("out: 9s", "out: 2s"))
    return file


def install(folder, made):
    """As the role does: in order, and each through its check."""
    for one in [*made["secrets"], *made["files"]]:
        file = write(folder, Path(one["path"]).relative_to(prometheus.FOLDER), one["content"])
        if one["validate"]:
            subprocess.run(shlex.split(one["validate"] % file), check=True)


def run_in(folder, *flags, **options):
    own = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    return running.started("prometheus", folder, *own, *flags, **options)


def answer(client, query, *labels):
    result = client.get("/api/v1/query", params={"query": query}).json()["data"]["result"]
    return {tuple(one["metric"].get(label) for label in labels) for one in result}


def test_on_loopback_only_the_sidecar_is_shown_a_token():
    own = files(settings(host="dgx"), {"dgx": deployed("dgx")})
    jobs = yaml.safe_load(texts(own)["scrape/dgx.yml"])["scrape_configs"]
    [job] = [job for job in jobs if "authorization" in job]
    assert job["job_name"] == "dgxlens/dgx/default/wirelog"
    [token] = own["secrets"]
    assert token["path"].endswith(f"/scrape/{job['authorization']['credentials_file']}")
    assert token["content"] == token_of("dgx")


def test_a_host_is_scraped_on_loopback_by_itself_and_through_its_sidecars_by_another():
    bound = [machines.listener(8010, address="192.0.2.9")]
    fleet = {"dgx": deployed("dgx", address="2001:db8::1", listeners=bound, chat=8002, code=8012)}
    own, other = files(settings(host="dgx"), fleet), files(settings(), fleet)
    assert scrapes(texts(own)["scrape/dgx.yml"]) == {
        ("vllm", "chat"): "127.0.0.1:8000",
        ("wirelog", "chat"): "127.0.0.1:8002",
        ("vllm", "code"): "192.0.2.9:8010",
        ("wirelog", "code"): "127.0.0.1:8012",
        ("node", None): "127.0.0.1:9100",
    }
    assert scrapes(texts(other)["scrape/dgx.yml"]) == {
        ("vllm", "chat"): "[2001:db8::1]:8002/scrape/vllm",
        ("wirelog", "chat"): "[2001:db8::1]:8002/metrics",
        ("vllm", "code"): "[2001:db8::1]:8012/scrape/vllm",
        ("wirelog", "code"): "[2001:db8::1]:8012/metrics",
        ("node", None): "[2001:db8::1]:8002/scrape/node",
    }
    assert own["secrets"] == other["secrets"]
    assert texts(other, "secrets")["scrape/dgx@code.token"] == token_of("dgx", "code")
    assert "the-scrape-token" not in json.dumps(other["files"])


def test_a_host_that_a_run_leaves_out_is_still_watched():
    fleet = {"a": deployed("a"), "b": deployed("b")}
    hosts.keep("b", "default", {targets.RECORD: json.dumps(fleet["b"])})
    assert files(settings(), {**fleet, "b": None}) == files(settings(), fleet)
    assert f"{prometheus.FOLDER}/scrape/*" in files(settings(), fleet)["prune"]


def test_a_host_that_only_a_colleague_has_deployed_keeps_its_files_and_is_named():
    fleet = {"a": deployed("a"), "theirs": None}
    assert f"{prometheus.FOLDER}/scrape/*" not in files(settings(), fleet)["prune"]
    [note] = notes(settings(), fleet)
    assert "never deployed from this machine: theirs." in note


@pytest.mark.parametrize(
    ("record", "advice"), [("{", "Delete it"), ("[]", "Delete it"), ('{"format": 2}', "Upgrade")]
)
def test_a_record_that_cannot_be_used_stops_the_deploy(record, advice):
    hosts.keep("a", "default", {targets.RECORD: record})
    with pytest.raises(UserError, match=advice):
        files(settings(), {"a": None})


def test_hosts_that_share_a_budget_share_its_rules_and_others_do_not_get_them(tmp_path):
    (budget := tmp_path / "budget.yml").write_text("jobs:\n  backup: {every: 1d}\n")
    made = files(settings(budgets={"a": str(budget), "b": "", "c": str(budget)}), {})
    install(tmp_path, made)
    alerts = alerts_in(yaml.safe_load(texts(made)["rules/budgets.yml"])["groups"])
    [missed] = (one["expr"] for one in alerts if one["alert"] == "HeartbeatMissed")
    assert 'host=~"a|c"' in missed
    assert any('host="b"' in one["expr"] for one in alerts)


@pytest.mark.parametrize("ours", ["127.0.0.1:9093", ""])
@pytest.mark.parametrize("theirs", [[], [{"static_configs": [{"targets": ["192.0.2.7:9093"]}]}]])
def test_the_config_passes_promtool_and_holds_the_users_values_as_given(tmp_path, ours, theirs):
    labels = {"on": 'lab: "1" # \N{ROCKET}', "rack": "010"}
    made = files(
        settings(alertmanager=ours, alertmanager_config=theirs, external_labels=labels), {}
    )
    install(tmp_path, made)
    written = yaml.safe_load(texts(made)["prometheus.yml"])
    assert written["global"]["external_labels"] == {"monitor": "monitor", **labels}
    own = [{"static_configs": [{"targets": [ours]}]}] if ours else []
    assert (written["alerting"]["alertmanagers"] or []) == own + theirs


def test_with_no_alertmanager_at_all_it_says_that_alerts_reach_no_one():
    alone = settings(alertmanager="")
    [note] = notes(alone, {})
    assert "Alerts reach no one" in note
    theirs = [{"static_configs": [{"targets": ["192.0.2.7:9093"]}]}]
    assert notes({**alone, "alertmanager_config": theirs}, {}) == []


@pytest.mark.parametrize(
    "entry",
    [
        {"basic_auth": {"username": "dgx", "password": "hunter2"}},
        {"authorization": {"credentials": "hunter2"}},
        {"bearer_token": "hunter2"},
        {"headers": {"X-Api-Key": "hunter2"}},
        {"url": "https://example.org/push?key=hunter2"},
    ],
)
def test_no_secret_of_remote_write_is_in_a_file_that_a_diff_shows(entry):
    made = files(settings(remote_write=[{"url": "https://example.org/push", **entry}]), {})
    assert "hunter2" not in json.dumps(made["files"])
    assert "hunter2" in json.dumps(made["secrets"])


@pytest.mark.parametrize(
    ("variable", "wrong"),
    [
        ("remote_write", "https://example.org/hunter2"),
        ("remote_write", [{"name": "no url"}]),
        ("remote_write", [{"url": "https://ops:hunter2@example.org"}]),
        ("remote_write", [{"url": "https://example.org", "bearer_token": ""}]),
        ("remote_write", [{"url": "https://example.org", "tls_config": {"ca_file": "/ca.pem"}}]),
        ("external_labels", ["site"]),
        ("external_labels", {"host": "all"}),
        ("external_labels", {"data-centre": "a"}),
        ("alertmanager_config", ["192.0.2.7:9093"]),
    ],
)
def test_a_bad_setting_is_refused_by_name_and_no_secret_is_repeated(variable, wrong):
    with pytest.raises(UserError, match=f"prometheus_{variable}") as refusal:
        notes(settings(**{variable: wrong}), {})
    assert "hunter2" not in str(refusal.value)


@contextlib.contextmanager
def gpu_host(name, folder, exporter):
    """A real sidecar. Its vLLM and its node exporter are one real source of metrics."""
    tokens = write(folder, f"{name}.tokens", f"prometheus scrape {token_of(name)}\n")
    routes = [f"--scrape={job}={exporter}/metrics" for job in ("vllm", "node")]
    with Sidecar(exporter, folder / name, f"--tokens={tokens}", *routes) as sidecar:
        port = int(sidecar.admin_url.rpartition(":")[2])
        yield deployed(name, address="127.0.0.1", default=port)


@pytest.mark.slow
def test_a_second_prometheus_receives_all_that_the_monitoring_host_scrapes(tmp_path):
    far, near, port = tmp_path / "far", tmp_path / "near", running.free_port()
    write(far, "prometheus.yml", "")
    write(far, "web.yml", f"basic_auth_users: {{dgx: '{HASHED}'}}")
    receiving = ["--web.enable-remote-write-receiver", "--web.config.file=web.yml"]
    with (
        run_in(far, *receiving, auth=("dgx", PASSWORD)) as receiver,
        gpu_host("spark", tmp_path, f"http://127.0.0.1:{port}") as spark,
    ):
        remote_write = {
            "url": str(receiver.base_url.join("/api/v1/write")),
            "basic_auth": {"username": "dgx", "password": PASSWORD},
            "queue_config": {"batch_send_deadline": "1s"},
        }
        given = settings(
            alertmanager="",
            budgets={"spark": ""},
            remote_write=[remote_write],
            external_labels={"site": "lab"},
        )
        install(near, files(given, {"spark": spark}, port))
        with run_in(near, port=port) as sender:
            expected = {("spark", job) for job in ("vllm", "wirelog", "node")}
            expected.add(("monitor", "prometheus"))
            query = 'up{site="lab", monitor="monitor"} == 1'
            wait_until(lambda: answer(receiver, query, "host", "job") == expected, seconds=180)
            wait_until(lambda: answer(receiver, "dgxlens_recording_healthy", "server"))
            wait_until(lambda: answer(receiver, 'ALERTS{alertname="DeadMansSwitch"}'))
            groups = sender.get("/api/v1/rules").json()["data"]["groups"]
    assert {"dgxlens-replies", "dgxlens-budget"} <= {group["name"] for group in groups}
    assert [rule for group in groups for rule in group["rules"] if rule["health"] == "err"] == []


@pytest.mark.slow
def test_a_prometheus_of_ones_own_watches_two_hosts_with_the_lines_from_the_manual(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/monitoring.md").read_text()
    [lines] = (one for one in manual.split("```") if "scrape_config_files" in one)
    write(tmp_path, "prometheus.yml", lines.removeprefix("yaml"))
    own = f"http://127.0.0.1:{(port := running.free_port())}"
    with gpu_host("a", tmp_path, own) as a, gpu_host("b", tmp_path, own) as b:
        given = settings(managed=False, budgets={"a": "", "b": ""})
        for path, text in files(given, {"a": a, "b": b})["to_hand_over"].items():
            write(tmp_path, path.replace("prometheus/", "dgxlens/"), text)
        with run_in(tmp_path, port=port) as client:
            expected = {(host, job) for host in "ab" for job in ("vllm", "wirelog", "node")}
            wait_until(lambda: answer(client, "up == 1", "host", "job") == expected, seconds=180)
            wait_until(lambda: answer(client, 'ALERTS{alertname="DeadMansSwitch"}'))
