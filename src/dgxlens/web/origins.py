"""Which site a request comes from, and what it calls this sidecar."""

import re
from collections.abc import Collection
from ipaddress import ip_address

from starlette.requests import Request

from dgxlens.web.problems import Refusal

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,4000}")  # `//` would lead to another site
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]*?)\.?)(?::[0-9]{0,5})?")


def check_host(request: Request, names: Collection[str], *, rebinding_matters: bool) -> None:
    """A stranger's site can point its own name at this address, and read what its visitor can.

    It cannot do that with an address or a name without dots, and it has no token. So until there
    are `names`, only what a browser would get unasked is held to them.
    """
    if not names and not rebinding_matters:
        return
    if match := _HOST.fullmatch(request.headers.get("host", "").lower()):
        host = match["v6"] or match["name"]
        if host in ("localhost", *names) or _is_address(host) or not (names or "." in host):
            return
    message = "this sidecar does not go by that name. Use its address, or add it as --admin-name."
    raise Refusal(400, "unknown-host", message)


def check_same_origin(request: Request) -> None:
    """SameSite counts every port of a host as one site, so the browser's own word is needed."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        same = site in ("same-origin", "none")
    else:  # browsers send that only over HTTPS and to loopback
        host = request.headers.get("host", "")
        same = origin is None or origin.partition("://")[2].lower() == host.lower()
    if not same:
        raise Refusal(403, "cross-site", "this came from another site's page, so nothing was done.")


def own_path(given: str | None) -> str:
    """Where it is safe to send a browser that asked for `given`."""
    return given if given and _OWN_PATH.fullmatch(given) else "/"


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
