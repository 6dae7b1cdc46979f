"""Replays and pins. No call sends to a URL of the caller's, so no token can have a prompt sent out.

They are imported late: the detectors are slow to load.
"""

from dgxlens.records.replay import Notice, PinEntry, PinList, PinRequest, Replay, ReplayRequest
from dgxlens.web.endpoints import Call, Endpoint, Right


def replay(call: Call) -> Replay:
    from dgxlens.replay.replaying import replay_here

    return replay_here(call.data, call.body)


def take_notice(call: Call) -> Notice:
    """The endpoint checks the right and logs the action, and that is the whole job."""
    notice: Notice = call.body
    return notice


def list_pins(call: Call) -> PinList:
    from dgxlens.replay import pins

    return pins.pin_list(call.data)


def add_pin(call: Call) -> PinEntry:
    from dgxlens.replay import pins

    return pins.add_pin(call.data, call.body, call.token_name)


def remove_pin(call: Call) -> PinList:
    from dgxlens.replay import pins

    return pins.remove_pin(call.data, call.path["name"])


ENDPOINTS = [
    Endpoint(
        "POST",
        "/replays",
        replay,
        needs=Right.OPERATE,
        summary="Send a stored request to this sidecar's server again, and minimize it if asked",
        body=ReplayRequest,
        answers=Replay,
    ),
    Endpoint(
        "POST",
        "/replays/elsewhere",
        take_notice,
        needs=Right.OPERATE,
        summary="Put in the action log a replay that the caller sends itself. Nothing is sent",
        body=Notice,
        answers=Notice,
    ),
    Endpoint(
        "GET",
        "/pins",
        list_pins,
        needs=Right.READ,
        summary="The replays that verify runs",
        answers=PinList,
    ),
    Endpoint(
        "POST",
        "/pins",
        add_pin,
        needs=Right.OPERATE,
        summary="Have verify run a replay at every deploy",
        body=PinRequest,
        answers=PinEntry,
    ),
    Endpoint(
        "DELETE",
        "/pins/{name}",
        remove_pin,
        needs=Right.OPERATE,
        summary="Remove a pin, and list those that are left",
        answers=PinList,
    ),
]
