"""Replays and pins. None sends to a URL of the caller's, so no token can have a prompt sent out."""

from dataclasses import replace

from msgspec import Struct

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Caller, Nothing, Right, operation
from dgxlens.records.replay import Notice, PinEntry, PinList, PinRequest, Replay, ReplayRequest


class UnpinRequest(Struct):
    name: str


@operation("POST /replays", Right.OPERATE, on_backup=True)
def replay_exchange(data: DataDir, caller: Caller, request: ReplayRequest) -> Replay:
    """Send a stored request to this sidecar's server again, and minimize it if asked.

    It goes through the relay, so that each try is in the log.
    """
    from dgxlens.replay.replaying import Sender, replay

    if data.is_backup:
        raise UserError(f"{data.path} is a backup, which has no server. Add --against URL.")
    sender = replace(Sender.through(data, request.key), is_awaited=caller.is_waiting)
    return data.log.masker().record(replay(data.log, sender, request))


@operation("POST /replays/elsewhere", Right.OPERATE, on_backup=True)
def announce_replay(data: DataDir, caller: Caller, request: Notice) -> Notice:
    """Put in the action log a replay that the caller sends itself. Nothing is sent."""
    return request


@operation("GET /pins", Right.READ, on_backup=False)
def list_pins(data: DataDir, caller: Caller, request: Nothing) -> PinList:
    """The replays that verify runs."""
    from dgxlens.replay import pins

    return pins.pin_list(data)


@operation("POST /pins", Right.OPERATE)
def add_pin(data: DataDir, caller: Caller, request: PinRequest) -> PinEntry:
    """Have verify run a replay at every deploy."""
    from dgxlens.replay import pins

    return pins.add_pin(data, request, caller.name)


@operation("DELETE /pins/{name}", Right.OPERATE)
def remove_pin(data: DataDir, caller: Caller, request: UnpinRequest) -> PinList:
    """Remove a pin, and list those that are left."""
    from dgxlens.replay import pins

    return pins.remove_pin(data, request.name)
