"""The budget that the sidecar of a data folder was given. An edit counts from the next question."""

from functools import lru_cache
from pathlib import Path

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.monitor.budget.reading import read_budget
from dgxlens.records.budget import Budget


def budget_file(data: DataDir) -> Path | None:
    """None for the shipped budget."""
    if not data.address.path.exists():  # a backup, or an older sidecar's folder
        return None
    given = data.address.read().budget_file
    return Path(given) if given else None


def live_budget(data: DataDir) -> Budget:
    path = budget_file(data)
    if path and not path.exists():
        raise UserError(
            f"cannot read the budget {path}, which the sidecar was given: it is not there."
            " Put it back, or name a copy, as in `dgxlens budget show FILE`."
        )
    if path is None or not path.is_file():
        return read_budget(path)
    status = path.stat()
    return _as_it_was(path, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=1)
def _as_it_was(path: Path, _version: object) -> Budget:
    return read_budget(path)
