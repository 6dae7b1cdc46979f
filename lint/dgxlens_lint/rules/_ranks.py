"""Which servers are ranks of one model, and where a worker departs from its head."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Text

_MEETING = {
    "--nnodes": 1,
    "--master-port": 29501,
    "--tensor-parallel-size": 1,
    "--pipeline-parallel-size": 1,
    "--data-parallel-size": 1,
}
# Each node builds its part of the engine from its own command line.
_ENGINE = (
    "--revision",
    "--dtype",
    "--quantization",
    "--kv-cache-dtype",
    "--block-size",
    "--max-model-len",
    "--max-num-seqs",
    "--max-num-batched-tokens",
    "--enable-expert-parallel",
    "--enforce-eager",
    "--speculative-config",
)
_OUTWARD_ADDRESS = re.compile(r"(?!127\.|0\.)\d+(\.\d+){3}")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_IS_A_DEFAULT = re.compile(r"\$\{\w+:?[-=]|\?=|environ|getenv|default", re.IGNORECASE)
_MOST_HEADS = 50  # of those nearest to a worker, how many are compared with it


class Difference(NamedTuple):
    what: str
    at: Text
    here: object
    there: object
    keeps_them_apart: bool


def find_heads(setups: Sequence[Setup]) -> None:
    """A folder may hold the scripts of several models, so a worker gets the head most like it."""
    heads = [one for one in setups if one.arguments["--nnodes"] and not one.is_worker]
    heads = [
        one for one in heads if one.number("--node-rank", 0) == 0 and one.number("--nnodes") != 1
    ]
    workers: dict[Setup, list[Setup]] = defaultdict(list)
    for worker in (one for one in setups if one.is_worker and one.arguments["--node-rank"]):
        nearness = {head: len(_shared_folder(worker, head)) for head in heads}
        most = max(nearness.values(), default=0)
        if nearest := [head for head in heads if nearness[head] == most][:_MOST_HEADS]:
            head = min(nearest, key=lambda one: _unlikeness(worker, one))
            worker.earlier_ranks = [head, *workers[head]]
            workers[head].append(worker)
    _find_second_heads(heads, workers)


def _find_second_heads(heads: Sequence[Setup], workers: Mapping[Setup, list[Setup]]) -> None:
    """Where a worker is missing, a copy of the head's command was meant to be that worker."""
    meetings: dict[tuple[object, ...], dict[object, Setup]] = defaultdict(dict)
    for head in filter(has_a_fixed_rank, heads):
        address = head.arguments.value("--master-addr")
        where = outward(address) or (address, _shared_folder(head))
        sizes = (head.number(flag, default) for flag, default in _MEETING.items())
        written_at = place_of(head, "--nnodes").place
        meetings[head.arguments.model, where, *sizes].setdefault(written_at, head)
    for first, *others in (meeting.values() for meeting in meetings.values()):
        joined = [worker for head in (first, *others) for worker in workers.get(head, ())]
        if len(joined) + 2 <= (first.number("--nnodes") or 0):
            for other in others:
                addresses = {own_address(first), own_address(other)} - {None}
                if len(addresses) == 2 or not any(differences(other, first)):
                    other.earlier_ranks = [first]


def has_a_fixed_rank(setup: Setup) -> bool:
    """Not so a script that any node may run, and that is told its rank from outside."""
    if setup.server.is_alternative or setup.server.is_guess or setup.server.variables:
        return False
    if (rank := setup.arguments.value("--node-rank")) is None:
        return setup.sees_every_flag
    here, started = rank.place, setup.server.at.place
    is_in_its_file = here and started and here.path == started.path
    return bool(here and is_in_its_file and not _IS_A_DEFAULT.search(here.source_line))


def own_address(setup: Setup) -> str | None:
    return outward(setup.server.environment.get("VLLM_HOST_IP"))


def differences(worker: Setup, head: Setup) -> Iterator[Difference]:
    """Of what is known on both sides."""
    return (
        one
        for one in _compared(worker, head)
        if None not in (one.here, one.there) and one.here != one.there
    )


def outward(address: Text | None) -> Text | None:
    """A name, loopback or 0.0.0.0 may well stand for the same host as another address."""
    return address if address and _OUTWARD_ADDRESS.fullmatch(address) else None


def place_of(setup: Setup, flag: str) -> Text:
    given = setup.arguments[flag]
    return given.word if given else setup.server.at


def _compared(worker: Setup, head: Setup) -> Iterator[Difference]:
    both, at = (worker, head), worker.server.at
    for flag, default in _MEETING.items():
        here, there = (one.number(flag, default) for one in both)
        yield Difference(flag, place_of(worker, flag), here, there, True)
    ours, theirs = (outward(one.arguments.value("--master-addr")) for one in both)
    yield Difference("--master-addr", ours or at, ours, theirs, True)
    ours, theirs = (_hub_id(one.arguments.model) for one in both)
    yield Difference("The model", ours or at, ours, theirs, False)
    yield Difference(
        "vLLM", worker.server.image or at, worker.release.name, head.release.name, False
    )
    for flag in _ENGINE:
        yield Difference(
            flag, place_of(worker, flag), _said(worker, flag), _said(head, flag), False
        )
    ours, theirs = (one.server.environment.get("NCCL_IB_DISABLE") for one in both)
    if ours and theirs and ours.is_known and theirs.is_known:
        yield Difference("NCCL_IB_DISABLE", ours, ours, theirs, False)


def _said(setup: Setup, flag: str) -> object:
    if not (given := setup.arguments[flag]) or not given.is_on:
        return "not set" if setup.sees_every_flag else None
    if not all(value.is_known for value in given.values):
        return None
    if flag == "--max-model-len" and setup.max_model_len:
        return setup.max_model_len
    if given.tree.is_mapping:
        return given.tree.plain()
    return "not set" if list(given.values) == ["auto"] else " ".join(given.values) or "set"


def _hub_id(model: Text | None) -> Text | None:
    """Each node may keep its weights in a folder of another name."""
    return model if model and _HUB_ID.fullmatch(model) else None


def _unlikeness(worker: Setup, head: Setup) -> tuple[bool, int]:
    return worker.arguments.model != head.arguments.model, len([*differences(worker, head)])


def _shared_folder(*setups: Setup) -> str:
    paths = [one.server.at.source.path if one.server.at.source else "" for one in setups]
    return os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
