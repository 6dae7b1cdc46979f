"""The spool's reader, on whatever a damaged disk could hold.

The input is a list of records, so that the fuzzer gets past the checksums: kind, exchange number,
position and size, a byte each, then the payload. Kind 0 is raw bytes, 8 begins a new segment, and
9 is the run file's status. The reader must not raise, give no exchange twice, and empty the folder.
"""

import os
import tempfile
from itertools import islice
from pathlib import Path

from msgspec.msgpack import encode

from dgxlens import spool
from dgxlens.spool import runs
from dgxlens.spool.capture import End
from dgxlens.spool.segments import MAGIC, Kind, header_for, pack_response, segment_path

RAW, NEW_SEGMENT, STATUS = 0, 8, 9
RUN = "abc"


def _item(kind, number=0, payload=b"", position=0):
    return bytes([kind, number, position, len(payload)]) + payload


_START = encode(
    spool.Start(
        started_at=9, address="a", method="GET", target="/", headers=[("Content-Length", "2")]
    )
)
_END = encode(End(ending=spool.Ending.COMPLETE, seconds=1, request_size=2, response_size=4))
_STATUS = encode(runs.Status(run=RUN, started_at=1, seen_at=10, numbered=5, outage=(2, 3, "x")))
SEEDS = [
    _item(Kind.START, 1, _START)
    + _item(Kind.REQUEST, 1, b"{}")
    + _item(Kind.START, 3, _START)
    + _item(Kind.REPLY, 1, encode(spool.Reply(200, [("a", "b")], 0.5)))
    + _item(Kind.RESPONSE, 1, pack_response([0.6], [2], b"ab"))
    + _item(NEW_SEGMENT)
    + _item(Kind.RESPONSE, 1, pack_response([0.7, 0.8], [3, 4], b"cd"), position=2)
    + _item(Kind.END, 1, _END)
    + _item(Kind.RELEASED, 4, _START)
    + _item(RAW, 0, b"\1\2\3")
    + _item(STATUS, 0, _STATUS)
]


def write_spool(folder, data):
    folder.mkdir()
    segments = [MAGIC]
    while len(data) >= 4:
        (kind, number, position, size), data = data[:4], data[4:]
        payload, data = data[:size], data[size:]
        if kind == RAW:
            segments[-1] += payload
        elif kind == NEW_SEGMENT:
            segments.append(MAGIC)
        elif kind == STATUS:
            (folder / f"{RUN}{runs.SUFFIX}").write_bytes(runs.fill_slot(payload))
        else:
            summed_as = Kind.START if kind == Kind.RELEASED else kind
            header = header_for(summed_as, number, position, payload)
            segments[-1] += bytes([kind]) + header[1:] + payload
    for index, content in enumerate(segments[:4], 1):
        segment_path(folder, RUN, index).write_bytes(content)


def check(data):
    with tempfile.TemporaryDirectory(prefix="fuzz-") as name:
        folder = runs.spool_folder(Path(name))
        write_spool(folder, data)
        spool.health(folder.parent)
        reader, numbers = spool.Reader(folder.parent), []
        while items := list(islice(reader.read(), 2)):
            for item in items:
                if isinstance(item, spool.Capture):
                    numbers.append(item.number)
                    assert len(item.chunk_ends) == len(item.chunk_times)
                    assert len(item.request) >= item.request_size or item.request_loss
                    assert len(item.response) >= item.response_size or item.response_loss
            reader.release(purge=True)
        assert len(numbers) == len(set(numbers))
        assert reader.release()
        assert os.listdir(folder) == []
