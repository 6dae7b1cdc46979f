"""Memory and open files, from /proc."""

import os
import re
from pathlib import Path
from statistics import median, quantiles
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


def thirds(samples):
    """Memory is each one's 90th percentile, as a query's room is given back only at times."""
    for part in range(3):
        sizes, files, cpu_seconds = zip(
            *samples[len(samples) * part // 3 : len(samples) * (part + 1) // 3], strict=True
        )
        yield Sample(quantiles(sizes, n=10, method="inclusive")[-1], median(files), cpu_seconds[-1])


def growth(samples):
    """In words, what is not flat."""
    _, before, after = thirds(samples)
    if after.megabytes - before.megabytes > max(MOST_GROWTH * before.megabytes, MOST_GROWTH_MB):
        yield f"memory grew from {before.megabytes:.0f} to {after.megabytes:.0f} MB"
    if after.files - before.files > MOST_MORE_FILES:
        yield f"open files grew from {before.files:.0f} to {after.files:.0f}"
