"""Addresses as URLs and flags need them."""

import ipaddress

from dgxlens.errors import UserError

LOOPBACK = "127.0.0.1"


def authority(name: str, port: int | str) -> str:
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def dial(bound: str, port: int | str) -> str:
    """Where the host itself reaches what is bound to this address."""
    return authority({"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}.get(bound, bound), port)


def networks(entries: str | list[str]) -> list[str]:
    """`wirelog_allowed_networks`, which after `-e` is one string."""
    listed = entries.replace(",", " ").split() if isinstance(entries, str) else entries
    for entry in listed:
        try:
            ipaddress.ip_network(str(entry), strict=False)
        except ValueError:
            raise UserError(
                f"wirelog_allowed_networks holds {entry!r}. Use networks such as 100.64.0.0/10."
            ) from None
    return listed


def listen(address: str, port: int | str) -> list[str]:
    """What the sidecar binds. Loopback is always among it, for Prometheus and SSH tunnels."""
    try:
        ipaddress.ip_address(address)
    except ValueError:
        raise UserError(
            f"wirelog_listen_address is {address!r}. Set it to one of the host's IP addresses,"
            " or to 0.0.0.0 for all. A name belongs in wirelog_public_name."
        ) from None
    addresses = [address] if address in ("0.0.0.0", LOOPBACK) else [address, LOOPBACK]
    return [authority(one, port) for one in addresses]
