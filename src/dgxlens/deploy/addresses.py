"""Addresses as URLs and flags need them."""

LOOPBACK = "127.0.0.1"


def authority(name: str, port: int | str) -> str:
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def dial(bound: str, port: int | str) -> str:
    """Where the host itself reaches what is bound to this address."""
    return authority({"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}.get(bound, bound), port)
