"""A real sidecar whose log holds every scene, in front of a server that leaks its calls."""

import contextlib
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import msgspec
from starlette.testclient import TestClient

from dgxlens.datadir import DataDir
from dgxlens.records.rollout import Change, Deploy, DeployResult
from dgxlens.records.verdict import ProbeResult, Reason, Result, Verdict
from dgxlens.verify.here import record
from dgxlens.web.app import admin_app
from tests.recorder.upstream import serving
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import PATIENCE, Sidecar, wait_until
from tests.web.admin import TOKEN
from tests.web.pages import hostile, scenes
from tests.web.pages.hostile import markup

BUDGET = "jobs:\n  nightly-backup: {every: 1d}\n  read-back: {every: 1h}\n"


class Site:
    def __init__(self, sidecar, ids):
        self.sidecar, self.ids, self.url = sidecar, ids, sidecar.admin_url
        self.operator_token = (sidecar.data / "operator-token").read_text().strip()
        self.read_token = (sidecar.data / "read-token").read_text().strip()
        self.client = client_of(self.url, self.operator_token)

    def post(self, path, **body):
        return self.client.post(f"/api/v1{path}", json=body).raise_for_status().json()


def client_of(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    options = {"timeout": PATIENCE, "trust_env": False, "follow_redirects": True}
    return httpx.Client(base_url=url, headers=headers, **options)


def in_process(data):
    """A client of the admin port's own app, with no process to wait for."""
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return TestClient(
        admin_app(data, TOKEN), "http://localhost", headers=headers, client=("127.0.0.1", 1)
    )


@contextlib.contextmanager
def furnished(folder):
    with Wirelog(folder / "data") as wirelog:
        ids = SimpleNamespace(
            long=scenes.long_conversation(wirelog),
            large=scenes.large_request(wirelog),
            hostile=hostile.send(wirelog),
            stuck=scenes.circling(wirelog),
            failure=scenes.failure(wirelog),
            leak=scenes.leak(wirelog),
        )
    _deploy(folder, ids.leak)
    (folder / "budget.yml").write_text(BUDGET)
    flags = ["--deployment", folder / "deployment.json", "--budget", folder / "budget.yml"]
    with serving(scenes.leaks) as upstream, Sidecar(upstream, wirelog.data, *flags) as sidecar:
        wait_until(sidecar.healthy, "the sidecar")
        site = Site(sidecar, ids)
        with site.client:
            site.post("/heartbeats/nightly-backup/fail")
            claim = {"check": "read-back", "result": "fail", "detail": markup("report")}
            site.post("/reports", exchange=ids.hostile, **claim)
            _open_incidents(site)
            yield site


def _deploy(folder, probe):
    now = datetime.now(UTC)
    deploy = Deploy(
        id="1",
        started_at=now - timedelta(minutes=9),
        finished_at=now - timedelta(minutes=5),
        by="ada",
        result=DeployResult.FAILED,
        summary="Verify failed, and a first deploy has nothing to go back to.",
        changes=(Change("--reasoning-parser", None, "gemma4"), Change("image", "0.18.1", "0.19.0")),
        evidence=(markup("evidence"),),
    )
    (folder / "deployment.json").write_text(json.dumps(scenes.LIVE))
    (folder / "deploys.jsonl").write_bytes(msgspec.json.encode(deploy))
    failed = ProbeResult(
        name="after-a-tool/off/stream", result=Result.FAIL, kind="tool-call-leaked", exchange=probe
    )
    verdict = Verdict(
        result=Result.FAIL,
        summary=f"1 of 24 probes failed: {markup('verdict')}",
        started_at=now - timedelta(minutes=6),
        reason=Reason.DEPLOY,
        probes=(failed,),
    )
    record(DataDir(folder / "data"), verdict)


def _open_incidents(site):
    """One that is fixed, one whose proof was refused, and one entered by hand."""
    opening = {"subject": site.ids.hostile, "finding": "unknown-tool", "title": markup("title")}
    site.ids.incident = site.post("/incidents", **opening, suspect="model", tries=1)["id"]
    note = {name: markup(name) for name in ("hypothesis", "falsified_by", "diff")}
    site.post(f"/incidents/{site.ids.incident}/notes", **note, text=markup("remark"))
    assert site.post(f"/incidents/{site.ids.incident}/close", tries=1)["state"] == "fixed"
    site.ids.refused = site.post("/incidents", subject=site.ids.leak, tries=1)["id"]
    assert site.post(f"/incidents/{site.ids.refused}/close", tries=1)["state"] == "open"
    now = datetime.now(UTC)
    site.ids.outside = site.post(
        "/registry",
        title="The mail token had expired",
        began_at=(now - timedelta(days=9)).isoformat(),
        detected_at=(now - timedelta(days=2)).isoformat(),
        ended_at=(now - timedelta(days=1)).isoformat(),
        caught_by="a user",
        layer="data",
        first_suspect="model",
    )["id"]


def views(ids):
    """One address for each kind of view."""
    return {
        "home": "/",
        "log": "/log",
        "log-searched": "/log?grep=disk&agent=ops&since=1h",
        "log-empty": "/log?agent=nobody",
        "log-refused": "/log?since=soon",
        "exchange": f"/exchanges/{ids.leak}",
        "changes": f"/exchanges/{ids.leak}/changes",
        "stream": f"/exchanges/{ids.leak}/stream",
        "wire": f"/exchanges/{ids.leak}/wire",
        "failure": f"/exchanges/{ids.failure}",
        "hostile": f"/exchanges/{ids.hostile}",
        "large": f"/exchanges/{ids.large}?find=needle",
        "text": f"/exchanges/{ids.leak}/text/response",
        "stuck": f"/conversations/{ids.stuck}",
        "long": f"/conversations/{ids.long}",
        "incidents": "/incidents",
        "incident": f"/incidents/{ids.incident}",
        "refused": f"/incidents/{ids.refused}",
        "outside": f"/incidents/{ids.outside}",
        "pauses": "/pauses?agent=ops",
        "manual": "/manual",
        "missing": "/exchanges/0-0",
    }
