"""`DIR/verdicts.json`: the latest verdicts on the server behind a sidecar."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from dgxlens.datadir.json_files import decode_up_to, sole_writer_of, write_whole
from dgxlens.errors import UserError
from dgxlens.records.verdict import Result, Verdict

FILE_NAME = "verdicts.json"
FORMAT = 1
KEPT = 50


class History(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    verdicts: tuple[Verdict, ...] = ()  # newest first
    last_pass: datetime | None = None  # it outlasts the verdict itself

    @property
    def standing(self) -> Verdict | None:
        """The latest that did not give way."""
        return next((each for each in self.verdicts if each.result is not Result.DEFERRED), None)


class _Damaged(UserError):
    pass


def history(data: Path) -> History:
    path = data / FILE_NAME
    try:
        text = path.read_bytes()
        return decode_up_to(FORMAT, text, History, path)
    except FileNotFoundError:
        return History()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise _Damaged(f"cannot read {path}: {error}. The next run sets it aside.") from None


def verdicts(data: Path, limit: int = KEPT) -> list[Verdict]:
    """Newest first."""
    return list(history(data).verdicts[:limit])


def record(data: Path, verdict: Verdict) -> None:
    path = data / FILE_NAME
    try:
        with sole_writer_of(path):
            try:
                before = history(data)
            except _Damaged:
                path.replace(path.with_suffix(".damaged"))
                before = History()
            last_pass = verdict.started_at if verdict.result is Result.PASS else before.last_pass
            kept = (verdict, *before.verdicts[: KEPT - 1])
            write_whole(path, History(verdicts=kept, last_pass=last_pass))
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}.") from None
