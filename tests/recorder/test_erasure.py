import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

from dgxlens.client import LocalClient
from dgxlens.operations.storage import erase_exchanges
from dgxlens.recorder import erasure
from dgxlens.records import Query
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
    order = erasure.place_order(wirelog.data, query)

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
    later = wirelog.send(agent="a", started_at=time.time() + 60)
    assert carry_out(wirelog, Query(agent="a")).erased == 0
    assert wirelog.ids() == [later]


def test_an_unreadable_order_does_not_stop_the_recorder(wirelog):
    (wirelog.data / "erasures").mkdir()
    (wirelog.data / "erasures" / "1.order").write_text("{")
    assert wirelog.recorded().reply
