"""Two sidecars start from one log. One is called through its folder, and the other over HTTP."""

import hashlib
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from dgxlens.client import LocalClient
from dgxlens.client.http import HttpClient
from dgxlens.datadir import DataDir
from dgxlens.errors import Forbidden, UserError
from dgxlens.operations import every_operation
from dgxlens.operations.dispatch import Caller, Right
from dgxlens.records import Query
from dgxlens.store import Log, Order
from dgxlens.web.credentials import RIGHTS_OF_ROLE
from tests.cli.stage import LEAKED, Upstream, after_a_tool
from tests.monitor.alerts.running import alertmanager
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import Sidecar, wait_until
from tests.wire.traffic import LEAK, events

RIGHTS = {**RIGHTS_OF_ROLE, "key": frozenset({Right.REPORT}), "admin": frozenset(Right)}
# Who may do what the first of them needs, as the manual has it.
ALLOWED = {
    "watch": {"watch", "read", "operate", "admin"},
    "read": {"read", "operate", "admin"},
    "key": {"key", "operate", "admin"},
    "operate": {"operate", "admin"},
    "admin": {"admin"},
}
NOW = datetime.now(UTC)
BACKUP = (Path(__file__).parents[1] / "store/samples/v2.sqlite").read_bytes()
MUTE = {"kind": "stalled", "agent": "ops"}
# Times, and the ids and ports that each sidecar makes up for itself.
VARYING = re.compile(
    r"\d{4}-\d\d-\d\d[T ][\d:.]+|inc-\w{6}|\d{8}-\d{6}-\w{4}"
    r"|127\.0\.0\.1:\d+|\d+\.\d+(e-\d+)?|\d+ m?s(econds?)?\b"
    r'|(?<="id":")\w{16}(?=")|(?<="exchange":)(null|"(?!SEEDED)[\w-]+")|(?<=_ms":)[\d.]+'
)


def steps(exchange):
    """In order: the operation, the least token for it, and its request. Ids are filled in."""
    window = {"since": NOW - timedelta(hours=1), "until": NOW + timedelta(hours=1)}
    this, incident = {"id": exchange.id}, {"id": "INCIDENT"}
    return [
        ("list_exchanges", "watch", {"agent": "ops", "limit": 1}),
        ("get_rights", "watch", {}),
        ("lint_text", "watch", {"text": "vllm serve gemma --host 127.0.0.1"}),
        ("get_exchange", "read", this),
        ("get_request_body", "read", this),
        ("get_response_body", "read", this),
        ("get_exact_body", "operate", this | {"side": "response"}),
        ("get_coverage", "watch", window),
        ("get_histogram", "watch", window | {"buckets": 2}),
        ("list_agents", "watch", window | {"buckets": 2}),
        ("list_stuck", "watch", {}),
        ("list_loads", "watch", window),
        ("get_circumstances", "read", this),
        ("list_turns", "read", {"id": exchange.conversation}),
        ("get_outline", "read", {"id": exchange.conversation}),
        ("list_patterns", "watch", {"finding": LEAKED}),
        ("check_store", "admin", {}),
        ("back_up", "admin", {}),
        ("rescan_exchanges", "admin", {"agent": "ops", "dry_run": True}),
        ("add_mute", "operate", MUTE | {"reason": "slow & known", "until": NOW + timedelta(1)}),
        ("list_mutes", "read", {}),
        ("remove_mute", "operate", MUTE),
        ("add_pause", "operate", {"agent": "ops", "reason": "a & b", "until": NOW + timedelta(1)}),
        ("list_pauses", "watch", {}),
        ("remove_pause", "operate", {"agent": "ops"}),
        ("add_report", "key", {"exchange": exchange.id, "check": "read-back", "result": "fail"}),
        ("list_reports", "read", {"check": "read-back"}),
        ("start_run", "key", {"name": "night.job", "run": "1"}),
        ("end_run", "key", {"name": "night.job", "run": "1", "exit_status": 0}),
        ("fail_run", "key", {"name": "night.job", "exit_status": 3}),
        ("list_heartbeats", "watch", {}),
        ("get_spending", "watch", {}),
        ("get_health", "watch", {}),
        ("get_status", "read", {}),
        ("list_deploys", "read", {}),
        ("replay_exchange", "operate", {"exchange": exchange.id, "tries": 1}),
        ("announce_replay", "operate", {"exchange": exchange.id, "sent_to": "http://other"}),
        ("sample_traffic", "read", {"agent": "ops", "since": window["since"]}),
        ("forecast_refusals", "read", {"context": 1}),
        ("rehearse_server", "operate", {"agent": "nobody"}),
        ("list_rehearsals", "read", {}),
        ("get_rehearsal", "read", {"id": "REHEARSAL"}),
        ("add_pin", "operate", {"name": "leak", "exchange": exchange.id}),
        ("list_pins", "read", {}),
        ("remove_pin", "operate", {"name": "leak"}),
        ("open_incident", "operate", {"subject": exchange.id, "tries": 1}),
        ("add_note", "operate", incident | {"text": "a private matter"}),
        ("close_incident", "operate", incident | {"state": "dismissed", "reason": "private too"}),
        ("get_incident", "read", incident),
        ("get_postmortem", "read", incident),
        ("list_incidents", "read", {}),
        ("enter_incident", "operate", {"title": "t", "began_at": NOW, "caught_by": "a user"}),
        ("get_registry", "read", {}),
        ("verify_server", "operate", {"reason": "timer"}),
        ("list_verdicts", "read", {"limit": 1}),
        ("send_test_message", "operate", {"timeout": 1}),
        ("erase_exchanges", "admin", {"agent": "other"}),
        ("list_actions", "read", {"by": "admin"}),
        ("add_piece", "admin", {"offset": 0, "content": BACKUP}),
        ("restore_backup", "admin", {"sha256": hashlib.sha256(BACKUP).hexdigest()}),
    ]


class Side:
    def __init__(self, sidecar, client_for, seeded):
        self.data, self._client_for, self._seeded = sidecar.data, client_for, seeded
        self._made = {}

    def call(self, op, role, fields):
        """What came of it, as text that the other side can match."""
        if fields.get("id") in self._made:
            fields = fields | {"id": self._made[fields["id"]]}
        output = self.data.with_suffix(".sqlite") if op.response is Path else None
        with self._client_for(role) as client:
            answer = client.call(op, op.validated(fields), output=output)
        if made := {"open_incident": "INCIDENT", "rehearse_server": "REHEARSAL"}.get(op.name):
            self._made[made] = answer.id
        if output:
            with Log(answer) as copy:
                answer = copy.page(Query(), Order.OLDEST, 100)
        assert isinstance(answer, op.response) or output
        return self.steady(answer)

    def steady(self, answer):
        return VARYING.sub(
            "_", msgspec.json.encode(answer).decode().replace(self._seeded, "SEEDED")
        )

    def audited(self):
        return {action.id: action for action in DataDir(self.data).audit.latest(1000)}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations")
    with Wirelog(folder / "local") as wirelog:
        body = msgspec.json.encode(after_a_tool())
        exchange = wirelog.recorded(body, events(LEAK), agent="ops", key_name="key")
        wirelog.send(agent="other")
    shutil.copytree(folder / "local", folder / "http")
    files = {
        "budget": "jobs: {night.job: {every: 1d}}",
        "keys": "key secret-key",
        "admin-token-file": "secret-admin",
        "tokens": "\n".join(f"{role} {role} secret-{role}" for role in RIGHTS_OF_ROLE),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    flags = [f"--{name}={folder / name}" for name in files]
    with ExitStack() as stack:
        upstream = stack.enter_context(Upstream())
        manager = stack.enter_context(alertmanager(folder, {}))
        flags.append(f"--alertmanager={manager.base_url}")
        local, http = (
            stack.enter_context(Sidecar(upstream.url, folder / name, *flags))
            for name in ("local", "http")
        )
        wait_until(lambda: local.healthy() and http.healthy(), "the recorders")
        run = exchange.id.partition("-")[0]
        sides = [
            Side(
                local, lambda role: LocalClient(local.data, Caller(role, RIGHTS[role], role)), run
            ),
            Side(http, lambda role: HttpClient("http", http.admin_url, f"secret-{role}"), run),
        ]
        yield SimpleNamespace(sides=sides, steps=steps(exchange))


def test_each_gives_the_same_result_rights_and_audit_entry_both_ways(stage):
    operations = {op.name: op for op in every_operation()}
    assert sorted(name for name, _, _ in stage.steps) == sorted(op.name for op in every_operation())
    for name, least, fields in stage.steps:
        op, answers, entries = operations[name], [], []
        assert {role for role in RIGHTS if op.needs in RIGHTS[role]} == ALLOWED[least], name
        for side in stage.sides:
            before = side.audited()
            for role in sorted(RIGHTS.keys() - ALLOWED[least]):
                with pytest.raises(Forbidden):
                    side.call(op, role, fields)
            answers.append(side.call(op, least, fields))
            new = [each for id, each in side.audited().items() if id not in before]
            entries.append([side.steady(each) for each in new if each.result != "refused"])
        assert answers[0].split(",") == answers[1].split(","), name
        assert least != "watch" or "exec{" not in answers[0], name  # as the leak's evidence has
        assert entries[0] == entries[1], name
        is_action = least in ("operate", "admin") and name not in ("check_store", "add_piece")
        assert len(entries[0]) == is_action, name
        assert all(f'"by":"{least}"' in each and '"done"' in each for each in entries[0]), name
        assert "private" not in "".join(entries[0])
    # Only the first refusals of a minute are logged, and the minute may end between the sides.
    first = [
        [side.steady(each) for each in side.audited().values() if each.result == "refused"][-10:]
        for side in stage.sides
    ]
    assert (first[0], len(first[0])) == (first[1], 10)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("get_exchange", {"id": "../mutes"}),
        ("get_exchange", {"id": ".."}),
        ("get_incident", {"id": "inc-000000"}),
        ("remove_pin", {"name": "absent"}),
        ("erase_exchanges", {"grep": " "}),
        ("add_mute", MUTE | {"reason": "late", "until": NOW}),
    ],
)
def test_a_request_that_cannot_be_met_fails_alike(stage, name, fields):
    [op] = (op for op in every_operation() if op.name == name)
    kinds = []
    for side in stage.sides:
        with pytest.raises(UserError) as failure:
            side.call(op, "admin", fields)
        kinds.append(failure.type)
        latest = DataDir(side.data).audit.latest(1)
        assert not op.audited or (latest[0].result, "private" in latest[0].detail) == (
            "failed",
            False,
        )
    assert kinds[0] is kinds[1]


def test_listing_the_operations_loads_no_detector():
    code = (
        "import sys; from dgxlens.operations import every_operation; every_operation();"
        "sys.exit('dgxlens.detect' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
