"""Which addresses are a site's own. Clear text is taken from these alone."""

from ipaddress import IPv4Address, IPv6Address, ip_network

Address = IPv4Address | IPv6Address

# Tailscale has its own IPv6 range, and shares this IPv4 one with carriers' NAT.
SHARED, TAILSCALE_V6 = ip_network("100.64.0.0/10"), ip_network("fd7a:115c:a1e0::/48")

# Not `is_private`, which differs between Pythons and takes in ranges such as Teredo's.
_PRIVATE = (
    SHARED,
    *map(ip_network, ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")),
    *map(ip_network, ("169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10")),
)


def is_private(address: Address) -> bool:
    return any(address in network for network in _PRIVATE)
