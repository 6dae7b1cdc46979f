"""Findings: in groups, muted, and judged again."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import asdict

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Caller, Nothing, Right, operation
from dgxlens.records import Mute, Pattern, Query, Rescanned
from dgxlens.store.selection import ANY_FINDING

MOST_MUTES = 1000


class UnmuteRequest(Struct):
    kind: str
    agent: str


class RescanRequest(Query, frozen=True, kw_only=True):
    dry_run: bool = False


class Patterns(Struct):
    patterns: list[Pattern]


class MutesInForce(Struct):
    mutes: list[Mute]


@operation("GET /patterns", Right.WATCH)
def list_patterns(data: DataDir, caller: Caller, request: Query) -> Patterns:
    """Findings in groups, the new ones first."""
    return Patterns(data.log.patterns(request))


@operation("GET /mutes", Right.READ)
def list_mutes(data: DataDir, caller: Caller, request: Nothing) -> MutesInForce:
    """The mutes in force."""
    return MutesInForce(_in_force(data.mutes.read()))


@operation("PUT /mutes", Right.OPERATE)
def add_mute(data: DataDir, caller: Caller, request: Mute) -> MutesInForce:
    """Keep a kind of finding from alerting for an agent."""
    from dgxlens.detect import require_a_kind

    require_a_kind(request.kind)
    if not _in_force([request]):
        raise UserError("a mute must end in the future.")

    def added(mutes: list[Mute]) -> list[Mute]:
        if len(others := _others(mutes, request)) >= MOST_MUTES:
            raise UserError(f"there are {MOST_MUTES:,} mutes already. Remove some.")
        return [*others, request]

    return MutesInForce(data.mutes.update(added))


@operation("DELETE /mutes", Right.OPERATE)
def remove_mute(data: DataDir, caller: Caller, request: UnmuteRequest) -> MutesInForce:
    """End a mute."""
    return MutesInForce(data.mutes.update(lambda mutes: _others(mutes, request)))


@operation("POST /rescan", Right.ADMIN, in_query=True, on_backup=True)
def rescan_exchanges(data: DataDir, caller: Caller, request: RescanRequest) -> Rescanned:
    """Judge again what the filters match."""
    from dgxlens.recorder.rescan import rescan

    filters = asdict(request)
    if not filters.pop("dry_run") and data.is_backup:
        raise UserError(
            f"{data.path} is a backup, which is never changed."
            " Add --dry-run to see what would be found."
        )
    return rescan(data.log, Query(**filters), None if request.dry_run else data.path)


def _in_force(mutes: list[Mute]) -> list[Mute]:
    return [mute for mute in mutes if mute.holds_at(datetime.now(UTC))]


def _others(mutes: list[Mute], this: Mute | UnmuteRequest) -> list[Mute]:
    return [mute for mute in _in_force(mutes) if (mute.kind, mute.agent) != (this.kind, this.agent)]


def refuse_an_unknown_kind(query: Query) -> None:
    if query.finding and query.finding != ANY_FINDING:
        from dgxlens.detect import require_a_kind  # slow to import

        require_a_kind(query.finding)
