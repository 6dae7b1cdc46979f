import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

from msgspec.structs import replace

from dgxlens.cli import main
from dgxlens.client import LocalClient
from dgxlens.datadir import DataDir
from dgxlens.operations.exchanges import AgentsRequest, HistogramRequest, get_histogram, list_agents
from dgxlens.operations.findings import RescanRequest, rescan_exchanges
from dgxlens.operations.storage import erase_exchanges
from dgxlens.recorder import erasure
from dgxlens.records import Query
from dgxlens.records.incident import Incident, Signal
from dgxlens.records.own import REPLAY_HEADER
from dgxlens.store import erasing
from tests.sidecar.running import wait_until
from tests.wire.traffic import EXEC, LEAK, events, request, system, user

SECRET = "Rumpelstiltskin"


def on_disk(data):
    return b"".join(file.read_bytes() for file in data.rglob("*") if file.is_file())


def deltas(data, agent):
    with closing(sqlite3.connect(data / "log.sqlite")) as db:
        sql = "SELECT delta FROM payloads JOIN exchanges ON id = exchange WHERE agent = ?"
        return [delta for (delta,) in db.execute(sql, (agent,))]


def carry_out(wirelog, query):
    return receipt_for(wirelog, erasure.place_order(wirelog.data, query))


def receipt_for(wirelog, order):
    def receipt():
        wirelog.relay.tick()
        wirelog.record()
        return erasure.collect_receipt(wirelog.data, order)

    return wait_until(receipt, "the receipt")


def test_an_agent_leaves_the_store_its_indexes_the_metrics_and_the_spool(wirelog):
    kept = wirelog.converse("Hi", 2, agent="other")
    wirelog.converse(SECRET, 3, agent=SECRET)
    wirelog.recorded(request(tools=[EXEC]), events(LEAK.replace("df", SECRET)), agent=SECRET)
    stored = deltas(wirelog.data, SECRET)
    wirelog.send(request(user(SECRET)), agent=SECRET)
    before = on_disk(wirelog.data)
    assert all(trace in before for trace in (SECRET.encode(), *stored))

    receipt = carry_out(wirelog, Query(agent=SECRET))

    assert receipt == erasure.Receipt(erased=5, rewritten=True)
    after = on_disk(wirelog.data)
    assert not any(trace in after for trace in (SECRET.encode(), *stored))
    assert wirelog.ids() == [name for name, _, _ in kept]
    assert [(gap.reason, gap.lost) for gap in wirelog.coverage().gaps] == [("erased", 5)]
    assert wirelog.recorded(agent=SECRET).reply


def test_a_window_is_cut_out_of_a_chain_with_no_recorder_running(wirelog):
    prompts = {100: "public", 200: SECRET, 300: "public again"}
    sent = {
        at: (wirelog.send(body := request(system("You are Ada."), user(text)), started_at=at), body)
        for at, text in prompts.items()
    }
    wirelog.stop()
    since, until = (datetime.fromtimestamp(at, UTC) for at in (150, 250))
    with LocalClient(wirelog.data) as client:
        assert client.call(erase_exchanges, Query(since=since, until=until)).erased == 1
    with wirelog.log() as log:
        assert [(name, log.body(name, "request")) for name in wirelog.ids()] == [
            sent[100],
            sent[300],
        ]
        assert not log.check().damage


def test_an_order_does_not_reach_what_begins_after_it(wirelog):
    order = erasure.place_order(wirelog.data, Query(agent="a"))
    later = wirelog.send(agent="a")
    assert receipt_for(wirelog, order).erased == 0
    assert wirelog.ids() == [later]


def test_what_a_wrong_clock_dated_in_the_future_is_counted_rescanned_and_erased(wirelog):
    for agent in "ab":
        wirelog.recorded(agent=agent, started_at=time.time() + 7200)
    with LocalClient(wirelog.data) as client:
        assert len(client.call(list_agents, AgentsRequest()).agents) == 2
        assert sum(b.total for b in client.call(get_histogram, HistogramRequest()).buckets) == 2
        assert client.call(rescan_exchanges, RescanRequest()).exchanges == 2
    wirelog.send(agent="a", started_at=time.time() + 7200)
    assert carry_out(wirelog, Query(agent="a")).erased == 2
    wirelog.stop()
    assert main(["erase", "--until", "now", "--yes", "--data", str(wirelog.data)]) == 0
    assert wirelog.ids() == []


def test_a_text_goes_with_the_turns_that_repeat_it_and_their_replays(wirelog, monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 2)
    kept = [name for name, _, _ in wirelog.converse("Hi", 2, agent="a")]
    (first, _, _), *_ = wirelog.converse(f"My name is\n{SECRET}", 5, agent="a")
    wirelog.send(response=events(f"Is it {SECRET}?"), agent="b")
    wirelog.send(agent="dgxlens-replay", headers={REPLAY_HEADER: first})
    kept.append(wirelog.send(agent="dgxlens-replay", headers={REPLAY_HEADER: kept[0]}))
    assert carry_out(wirelog, Query(grep=SECRET.upper())).erased == 6
    assert wirelog.ids() == kept
    assert SECRET.encode() not in on_disk(wirelog.data)


def test_every_file_that_is_left_with_the_name_is_named(wirelog, capsys):
    name, data = "ada@example.org", ["--data", str(wirelog.data)]
    leak = wirelog.recorded(request(tools=[EXEC], user=name), events(LEAK)).id
    wirelog.stop()
    signal = Signal(kind="tool-call-leaked", agent=name)
    now, folder = datetime.now(UTC), DataDir(wirelog.data)
    incident = Incident(id="i", title="t", caught_by="c", began_at=now, detected_at=now)
    folder.incidents["with"].write(replace(incident, signal=signal))
    folder.incidents["without"].write(replace(incident, title=f"nev{name}"))
    assert main(["backup", str(wirelog.data / "copy.sqlite"), *data]) == 0
    assert main(["erase", "--finding", "any", "--yes", "--format", "json", *data]) == 0
    receipt = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert leak not in wirelog.ids()
    assert receipt["still_named_in"] == ["incidents/with.json"]
    assert receipt["not_reached"] == ["copy.sqlite"]
    assert receipt["last_backup"]


def test_an_unreadable_order_does_not_stop_the_recorder(wirelog):
    (wirelog.data / "erasures").mkdir()
    (wirelog.data / "erasures" / "1.order").write_text("{")
    assert wirelog.recorded().reply
