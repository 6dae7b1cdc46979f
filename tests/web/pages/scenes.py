"""Traffic for the page to show. Each scene returns the id of the exchange that matters in it."""

import json

from dgxlens.demo.configs import INCIDENT, MODEL
from tests.wire import traffic
from tests.wire.traffic import EXEC, LEAK, assistant, system, user

LIVE = {"release": INCIDENT.release, "model": MODEL, "arguments": INCIDENT.arguments}
TURNS = 500
NEEDLE = "the needle in the haystack"


def calling(number, command, **more):
    function = {"name": "exec", "arguments": json.dumps({"command": command})}
    call = {"id": f"call-{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call], **more}


def result(number, text):
    return {"role": "tool", "tool_call_id": f"call-{number}", "content": text}


def counting(message, prompt_tokens):
    reply = json.loads(traffic.whole(message))
    reply["usage"]["prompt_tokens"] = prompt_tokens
    return json.dumps(reply).encode()


def recalled(*memories):
    listed = "".join(f"- {memory}\n" for memory in memories)
    return f"<relevant-memories>\n{listed}</relevant-memories>\n"


def leak(wirelog, **options):
    """The second turn of two, in which a call comes as text."""
    history = [system("You look after a server."), user("Look at the disk, then at what fills it.")]
    options = {"agent": "ops", "deployment": LIVE} | options
    first = calling(1, "df -h /data")
    fields = {"tools": [EXEC], "stream": True}
    wirelog.send(traffic.request(*history, **fields), traffic.events(first), **options)
    history += [first, result(1, "Filesystem  Size  Used\n/dev/nvme0  3.5T  1.7T")]
    return wirelog.send(
        traffic.request(*history, **fields, temperature=0.2), traffic.events(LEAK), **options
    )


def leaks(body):
    """What the server behind the sidecar says to any request."""
    return traffic.events(LEAK) if json.loads(body).get("stream") else traffic.whole(LEAK)


def circling(wirelog):
    """Three turns that get somewhere, and then the same question with the same answer."""
    history = [user(recalled("The invoices are in /srv/billing") + "Find the March invoice.")]
    steps = [
        ("List the billing folder first.", "ls /srv/billing", "2024 2025 archive readme"),
        (
            "Its readme may explain the layout.",
            "cd /srv/billing\ncat readme",
            "Scans move to cold storage yearly",
        ),
        ("See which mounts exist.", "mount", "nfs01 on /mnt/cold type nfs4 stale handle"),
        *[("Search again for the March invoice.", "find / -name 'invoice*march*'", "no match")] * 7,
    ]
    for number, (thought, command, output) in enumerate(steps):
        said = calling(number, command, reasoning=thought)
        asked = traffic.request(*history, tools=[EXEC])
        last = wirelog.send(asked, counting(said, len(asked) // 4), agent="billing")
        history += [said, result(number, output)]
    return last


def long_conversation(wirelog):
    history = [user("Count.")]
    for number in range(1, TURNS + 1):
        reply = counting(f"Reply {number}", 20 * number)
        last = wirelog.send(traffic.request(*history), reply, agent="counter")
        history += [assistant(f"Reply {number}"), user(f"Next {number}")]
    return last


def large_request(wirelog):
    """Five megabytes, most of them in one result."""
    lines = [f"{number:07} GET /index.html 200 and nothing else of note" for number in range(99000)]
    lines[60_000] = NEEDLE
    history = [user("Read the log."), calling(1, "cat access.log"), result(1, "\n".join(lines))]
    asked = traffic.request(*history, tools=[EXEC])
    assert len(asked) > 5_000_000
    return wirelog.send(asked, traffic.whole("The log shows nothing of note."), agent="reader")


def failure(wirelog):
    error = json.dumps({"error": {"message": "The engine is dead."}}).encode()
    return wirelog.send(response=error, status=500, agent="chat")
