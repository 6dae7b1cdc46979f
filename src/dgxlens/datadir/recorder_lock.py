"""`DIR/recorder.lock`: held by the one recorder, and rewritten in place to say how it is.

It is not in the store, because it must speak when the store is locked and when the disk is full.
"""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dgxlens import spool

FILE_NAME = "recorder.lock"
SILENT_SECONDS = 5
BEHIND_SECONDS = 30
_SIZE = 512

PROBLEMS = {
    "no-relay": "the sidecar is not running",
    "no-recorder": "the recorder is not running",
    "recorder-stalled": "the recorder does not respond",
    "recorder-behind": "the recorder is behind the traffic",
    "disk-full": "the disk is full",
    "disk-read-only": "the disk is read-only, so nothing is recorded",
    "disk-stalled": "the disk does not respond",
    "spool-full": "the spool is full",
    "spool-unusable": "the spool cannot be read",
    "write-failed": "the relay cannot write the spool",
    "store-locked": "another program has locked the store",
    "store-damaged": "the store was damaged, and has been set aside",
    "store-missing": "the store is missing",
    "store-too-new": "the store was written by a newer dgxlens",
    "store-unusable": "the store cannot be used",
}


class State(Struct):
    problem: str | None = None
    started_at: float = 0
    caught_up_at: float = 0  # all that had ended by then is in the store
    stored: tuple[float, float] | None = None  # since and until: what the store should cover
    decoding: str | None = None  # a large exchange, so that a successor knows what it died of
    deaths: int = 0  # of recorders, while decoding that one


class RecorderLock:
    def __init__(self, data: Path) -> None:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = os.open(data / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o600)
        self.state = State()

    def acquire(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        last = _read(self._file)
        deaths = last.deaths + 1 if last.decoding else 0
        self.state = State(
            started_at=time.time(), stored=last.stored, decoding=last.decoding, deaths=deaths
        )
        self.beat()
        return True

    def beat(self) -> None:
        try:
            os.pwrite(self._file, msgspec.json.encode(self.state).ljust(_SIZE), 0)
        except OSError:  # it was created on a full disk
            with suppress(OSError):
                os.utime(self._file)

    def close(self) -> None:
        os.close(self._file)


class Health(Struct):
    relay_alive: bool
    recorder_alive: bool
    problems: list[str]  # keys of PROBLEMS
    caught_up_at: float | None
    spool: spool.Health
    lag_seconds: float | None = None  # None if no recorder has ever run

    def explained(self) -> list[str]:
        """The problems in words. Of a sidecar that has stopped, only that it has."""
        has_stopped = not self.relay_alive and not self.recorder_alive
        return [PROBLEMS.get(name, name) for name in self.problems[: 1 if has_stopped else None]]


def health(data: Path) -> Health:
    """How recording stands, as any process may see it."""
    relay, (alive, problem, state) = spool.health(data), _look(data / FILE_NAME)
    problems = list(dict.fromkeys(filter(None, (relay.problem, problem))))
    if problems and is_read_only(data):  # on which not even a living relay can leave word
        problems = ["disk-read-only"]
    caught_up_at = state.caught_up_at if alive and not problems else None
    read_until = state.caught_up_at or (state.stored[1] if state.stored else state.started_at)
    lag = max(0, time.time() - read_until) if read_until else None
    return Health(relay.relay_alive, alive, problems, caught_up_at, relay, lag)


def is_read_only(data: Path) -> bool:
    with suppress(OSError):
        return bool(os.statvfs(data).f_flag & os.ST_RDONLY)
    return False


def _look(path: Path) -> tuple[bool, str | None, State]:
    try:
        with path.open("rb", buffering=0) as file:
            state, written_at = _read(file.fileno()), os.fstat(file.fileno()).st_mtime
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return False, "no-recorder", state
    except FileNotFoundError:
        return False, "no-recorder", State()
    if time.time() - written_at > SILENT_SECONDS:
        return True, "recorder-stalled", state
    behind = time.time() - max(state.started_at, state.caught_up_at) > BEHIND_SECONDS
    return True, state.problem or ("recorder-behind" if behind else None), state


def _read(file: int) -> State:
    for _ in range(3):  # a read may overlap a write
        with suppress(ValueError):
            return msgspec.json.decode(os.pread(file, _SIZE, 0), type=State)
    return State(problem="disk-full")
