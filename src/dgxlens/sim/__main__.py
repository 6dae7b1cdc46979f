import contextlib
import socket
import sys

import uvicorn

from dgxlens.errors import UserError
from dgxlens.sim.app import app_for
from dgxlens.sim.flags import server_from


def main() -> int:
    try:
        server = server_from(sys.argv[1:])
        listener = socket.create_server(("127.0.0.1", server.port))
    except (UserError, OSError, OverflowError) as error:
        print(f"dgxlens.sim: {error}", file=sys.stderr)
        return 2
    port = listener.getsockname()[1]
    print(f"Simulated vLLM {server.release} on http://127.0.0.1:{port}", flush=True)
    config = uvicorn.Config(app_for(server), log_level="warning", lifespan="off", ws="none")
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    return 0


raise SystemExit(main())
