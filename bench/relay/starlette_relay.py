"""The usual Python relay, Starlette with httpx. Arguments: its port and the upstream's.

It keeps the last few exchanges in memory, and neither decodes nor stores them.
"""

import collections
import sys
import time

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

OWN_HEADERS = {"host", "connection", "transfer-encoding", "content-length"}

port, upstream_port = map(int, sys.argv[1:])
client = httpx.AsyncClient(
    base_url=f"http://127.0.0.1:{upstream_port}",
    timeout=120,
    trust_env=False,
    limits=httpx.Limits(max_connections=None, max_keepalive_connections=100),
)
recent = collections.deque(maxlen=16)


def passed_on(headers):
    return {name: value for name, value in headers.items() if name not in OWN_HEADERS}


async def relay(request):
    body = await request.body()
    headers = passed_on(request.headers)
    forwarded = client.build_request("POST", request.url.path, content=body, headers=headers)
    reply = await client.send(forwarded, stream=True)

    async def pieces():
        seen = [(time.time(), body)]
        try:
            async for piece in reply.aiter_raw():
                yield piece
                seen.append((time.time(), piece))
        finally:
            await reply.aclose()
            recent.append(seen)

    return StreamingResponse(pieces(), reply.status_code, passed_on(reply.headers))


app = Starlette(routes=[Route("/{path:path}", relay, methods=["POST"])])
uvicorn.run(app, port=port, loop="uvloop", http="httptools", log_level="error", backlog=4096)
