"""The append-only files between relay and recorder, in `DIR/spool`.

A **run** is the life of one relay process. It numbers its exchanges from 1, recorded or not, and
appends their **records** to short-lived **segments**. Its **run file** is rewritten in place, so
it says how far the numbers have got even when the disk is full.

The relay has a `Writer`, which gives it a `Tap` for each exchange. The recorder has a `Reader`,
which gives back a `Capture` for each exchange that has ended, and a `Gap` for each stretch of
numbers that never arrived. Anyone may ask for the `health` of the spool.
"""

from dgxlens.spool.capture import Capture, Ending, Gap, Headers, Loss, Reply, Start
from dgxlens.spool.pending import OpenExchange
from dgxlens.spool.reader import Reader
from dgxlens.spool.runs import Health, Status, health
from dgxlens.spool.tap import Tap
from dgxlens.spool.writer import Writer

__all__ = [
    "Capture",
    "Ending",
    "Gap",
    "Headers",
    "Health",
    "Loss",
    "OpenExchange",
    "Reader",
    "Reply",
    "Start",
    "Status",
    "Tap",
    "Writer",
    "health",
]
