"""Memory and open files, from /proc."""

import os
import re
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

# Over the last third of the run, against the third before it. The first fills the caches.
MOST_GROWTH, MOST_GROWTH_MB = 0.05, 2
MOST_MORE_FILES = 2


class Sample(NamedTuple):
    megabytes: float  # resident
    files: int
    cpu_seconds: float


def sample(pid):
    folder = Path("/proc", str(pid))
    resident = int(re.search(r"VmRSS:\s+(\d+)", (folder / "status").read_text())[1])
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    cpu_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Sample(resident * 1024 / 1e6, len(os.listdir(folder / "fd")), cpu_seconds)


def thirds(values):
    """The 90th percentile of each. A median flips where a query's room is given back at times."""
    parts = (values[len(values) * part // 3 : len(values) * (part + 1) // 3] for part in range(3))
    return [quantiles(part, n=10, method="inclusive")[-1] for part in parts]


def growth(samples):
    """In words, what is not flat."""
    _, before, after = thirds([each.megabytes for each in samples])
    if after - before > max(MOST_GROWTH * before, MOST_GROWTH_MB):
        yield f"memory grew from {before:.0f} to {after:.0f} MB"
    _, before, after = thirds([each.files for each in samples])
    if after - before > MOST_MORE_FILES:
        yield f"open files grew from {before:.0f} to {after:.0f}"
