"""The server listens on every interface and asks for no key.

Whoever can reach the host can use the model. Docker's published ports also bypass most host
firewalls. A key is no whole cure: on every measured release `/invocations` answers chat requests
without it. Bind to loopback and put a proxy that checks keys in front, as the dgxlens role does.
"""

from collections.abc import Iterator

from dgxlens_lint.rules._fault import Fault
from dgxlens_lint.rules._setup import Setup

FAILS = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 0.0.0.0\n"
PASSES = "vllm serve meta-llama/Llama-3.1-8B-Instruct --host 127.0.0.1\n"

_EVERY_INTERFACE = ("", "0.0.0.0", "::", "[::]")


def check(setup: Setup) -> Iterator[Fault]:
    server, arguments = setup.server, setup.arguments
    has_key = arguments["--api-key"] or server.environment.get("VLLM_API_KEY")
    if has_key or arguments["--uds"] or not (setup.sees_every_flag and server.environment_is_whole):
        return
    host = arguments.value("--host")
    published = [port for port in server.ports if port.inside == setup.port]
    is_published = any(port.address in _EVERY_INTERFACE for port in published)
    if (host or "") in _EVERY_INTERFACE and (server.network == "host" or is_published):
        bind = "publish the port on 127.0.0.1 only" if published else "use --host 127.0.0.1"
        how = " (a script must export it)" if server.image is None else ""
        yield Fault(
            "warning",
            host or server.at,
            "The server is open on every interface, and asks for no key.",
            f"{bind}, or set VLLM_API_KEY in its environment{how}",
        )
