"""A real spool, recorder and store in this process, with the test in the relay's place."""

import json
import time

import pytest

from dgxlens import spool
from dgxlens.datadir import DataDir
from dgxlens.datadir.recorder_lock import RecorderLock
from dgxlens.recorder.loop import Recorder
from dgxlens.recorder.retention import Retention
from dgxlens.records import Query
from dgxlens.store import Log, Order
from tests.wire import traffic

HELLO = traffic.request(traffic.user("Hello"))
ANSWER = traffic.whole("Hello to you.")
FOR_EVER = Retention(days=0, max_size=0)


class Wirelog:
    def __init__(self, data, retention=FOR_EVER, host="spark"):
        self.data, self._host = data, host
        self.lock = RecorderLock(data)
        assert self.lock.acquire()
        self.relay = spool.Writer(data)
        self.recorder = Recorder(data, retention, self.lock)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        if self.lock:
            self.relay.close()
            self.record()
            self.recorder.close()
            self.lock.close()
            self.lock = None

    def restart_recorder(self, retention=FOR_EVER):
        self.recorder.close()
        self.recorder = Recorder(self.data, retention, self.lock)

    def send(
        self,
        request=HELLO,
        response=ANSWER,
        *,
        agent=None,
        headers=(),
        status=200,
        reply_headers=(),
        ending=spool.Ending.COMPLETE,
        bodies=True,
        deployment=None,
        **start,
    ):
        """Spool one exchange, and return its id. A response may be a list of chunks."""
        fields = {
            "started_at": time.time(),
            "address": "10.0.0.7",
            "method": "POST",
            "target": traffic.CHAT,
            "headers": [*dict(headers).items(), *([("X-Dgxlens-Agent", agent)] if agent else [])],
            "host": self._host,
            "upstream": "http://127.0.0.1:8000",
            "deployment": json.dumps(deployment).encode() if deployment else None,
        }
        tap = self.relay.begin(spool.Start(**fields | start), bodies=bodies)
        tap.request_piece(request)
        if status:
            tap.reply(status, list(dict(reply_headers).items()))
        for piece in [response] if isinstance(response, bytes) else response:
            tap.response_piece(piece)
        tap.end(ending)
        return f"{self.relay.status.run}-{self.relay.status.numbered}"

    def record(self):
        while not self.recorder.round():
            pass

    def recorded(self, *arguments, **options):
        """Send one exchange, and return it as the log has it."""
        name = self.send(*arguments, **options)
        with self.log() as log:
            return log.exchange(name)

    def log(self):
        if self.lock:
            self.record()
        return Log(self.data)

    def entries(self, **filters):
        with self.log() as log:
            return list(log.page(Query(**filters), Order.OLDEST, 10**6).exchanges)

    def ids(self, **filters):
        return [entry.id for entry in self.entries(**filters)]

    def coverage(self, since=None, until=None):
        with self.log(), DataDir(self.data) as data:
            return data.coverage(since, until)

    def converse(self, opening, turns, *, prompt=(), **options):
        """Send a conversation as an agent would. Returns each turn's id, request and response."""
        history, sent = [*prompt, traffic.user(opening)], []
        for turn in range(turns):
            reply = f"Reply {turn} to {opening}"
            bodies = traffic.request(*history), traffic.whole(reply)
            sent.append((self.send(*bodies, **options), *bodies))
            history += [traffic.assistant(reply), traffic.user(f"Go on, {turn}")]
        return sent


@pytest.fixture
def wirelog(tmp_path):
    with Wirelog(tmp_path / "data") as running:
        yield running
