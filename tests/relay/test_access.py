from ipaddress import ip_address

import pytest

from dgxlens.relay.access import Access, Arrival
from dgxlens.relay.errors import RelayError
from dgxlens.relay.settings import Key, Settings

KEY, OWN = "4f1c0e9a7b27d66c", "b103e55a90c2d8f7"


def refused(secret):
    """Whose key the log will say was meant, and all that the caller is told."""
    keys = {"keys": [Key("laptop", KEY)], "own_key": OWN, "fingerprint_key": ""}
    access = Access(Settings(data="", upstream=None, **keys))
    head = f"GET /v1/models HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {secret}\r\n\r\n"
    arrival = Arrival(ip_address("127.0.0.1"), head.encode())
    with pytest.raises(RelayError) as refusal:
        access.admit(arrival)
    return arrival.key and arrival.key.name, refusal.value.reply("GET")


@pytest.mark.parametrize(
    "typed", [KEY[1:], KEY[:-1], f"{KEY},", f'"{KEY}"', KEY.replace("0", "O"), f"f4{KEY[2:]}"]
)
def test_a_mistyped_key_is_refused_as_any_other_and_logged_as_its_owners(typed):
    assert refused(typed) == ("laptop", refused("EMPTY")[1])


@pytest.mark.parametrize("typed", ["EMPTY", KEY[:-2], KEY.replace("6", "5"), OWN[1:], "a" * 9000])
def test_any_other_key_is_a_strangers(typed):
    assert refused(typed)[0] is None
