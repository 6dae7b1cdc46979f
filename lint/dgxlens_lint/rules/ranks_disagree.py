"""The nodes of one model are started with settings that do not agree.

Without Ray, each node reads its own command line, and vLLM does not compare them. Ranks that
differ in their sizes or in where they meet wait for each other until they time out. Ranks that
differ in the engine's settings may start, and then hang or fail under load. A `--headless` node is
compared with the nearest head in sight, and among several with the one most like it.

Two nodes may not have the same rank. Where every rank has its node, one more is taken to be another
way to start one of them.
"""

from collections.abc import Iterator
from pathlib import PurePath

from dgxlens_lint.findings import Unchecked
from dgxlens_lint.rules._fault import Fault, error_if
from dgxlens_lint.rules._ranks import differences, has_a_fixed_rank, own_address, place_of
from dgxlens_lint.rules._setup import Setup

_NODE = """\
vllm serve meta-llama/Llama-3.1-8B-Instruct --tensor-parallel-size 2 --nnodes 2 \\
  --master-addr 192.168.100.1 --master-port %d --node-rank %s
"""
FAILS = {"head.sh": _NODE % (29501, "0"), "worker.sh": _NODE % (29500, "1 --headless")}
PASSES = {**FAILS, "worker.sh": _NODE % (29501, "1 --headless")}


def check(setup: Setup) -> Iterator[Fault | Unchecked]:
    if not setup.earlier_ranks:
        if setup.is_worker and setup.server.at.place and not setup.server.variables:
            yield setup.unchecked(setup.server.at, "this node's head is not in sight")
        return
    head, *workers = setup.earlier_ranks
    found = list(differences(setup, head))
    # With another model, it may be the worker of a head that is out of sight.
    is_its_head = all(one.what != "The model" for one in found)
    for what, at, here, there, keeps_them_apart in found:
        effect = "The ranks never meet." if keeps_them_apart else "They may fail or hang."
        yield Fault(
            error_if(keeps_them_apart and is_its_head),
            at,
            f"{what} is {here} here, and {there} on the head ({head.server.at.place}). {effect}",
            f"give every node the same {what.removeprefix('The ')}",
            basis=f"{here} against {there}",
        )
    yield from _taken(setup, head, workers)


def _taken(setup: Setup, head: Setup, workers: list[Setup]) -> Iterator[Fault]:
    """A worker beyond the count is another way to start one of them."""
    if len(workers) + 2 > (setup.number("--nnodes") or 0):
        return
    rank, address = setup.number("--node-rank", 0), own_address(setup)
    is_told_already = setup.is_worker and not rank and setup.number("--data-parallel-size") == 1
    for other in (head, *workers):
        where = other.server.at.place
        if rank is not None and rank == other.number("--node-rank", 0) and not is_told_already:
            yield Fault(
                error_if(_are_two_nodes(setup, other)),
                place_of(setup, "--node-rank"),
                f"Another node has the rank {rank} too ({where}), so one rank never joins.",
                "number them from 0 on, and add --headless to all but rank 0",
            )
        if address and address == own_address(other):
            message = f"Another node has VLLM_HOST_IP={address} too ({where})."
            at = setup.server.environment["VLLM_HOST_IP"]
            yield Fault("warning", at, message, "give each node its own address on the link")


def _are_two_nodes(*both: Setup) -> bool:
    """A script and a Compose file, say, may be two ways to start the same one."""
    kinds = {PurePath(place.path).suffix for one in both if (place := one.server.at.place)}
    return len(kinds) == 1 and all(map(has_a_fixed_rank, both))
