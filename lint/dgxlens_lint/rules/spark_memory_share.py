"""On a DGX Spark, vLLM's share of memory is unset or above 0.85.

A Spark's CPU and GPU share one memory, and vLLM's default share leaves the system too little: the
host can freeze. The share is no hard limit while weights load, so use quantised ones as well.

A server counts as on a Spark under the role's `spark` profile, in a launcher recipe, or where its
file names a Spark and no other card. A comment that only mentions the GB10 does not count.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge.reported import most_memory_share_on_spark
from dgxlens_lint.rules._advice import to_set
from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

_SCRIPT = "vllm serve meta-llama/Llama-3.1-8B-Instruct --gpu-memory-utilization %s\n"
FAILS = {"spark.sh": _SCRIPT % "0.95"}
PASSES = {"spark.sh": _SCRIPT % "0.6"}

_FLAG = "--gpu-memory-utilization"
_COMMONLY_SHIPPED = 0.85  # Many recipes that work go this high.


def check(setup: Setup) -> Iterator[Fault]:
    if not setup.server.is_on_spark or setup.arguments["--kv-cache-memory-bytes"]:
        return
    share, most = setup.arguments.value(_FLAG), most_memory_share_on_spark()
    harm = "A Spark's GPU shares the system's memory, and the host can freeze when it runs out."
    fix = f"{to_set(setup, _FLAG, str(most))} or less"
    if share is None and setup.sees_every_flag:
        yield Fault("warning", setup.server.at, f"{_FLAG} is not set. {harm}", fix)
    elif share and share.replace(".", "", 1).isdecimal() and float(share) > _COMMONLY_SHIPPED:
        yield Fault("warning", share, f"{_FLAG} is {share}. {harm}", fix)
