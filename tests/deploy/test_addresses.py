import pytest

from dgxlens.deploy import addresses
from dgxlens.errors import UserError


@pytest.mark.parametrize(
    ("address", "bound"),
    [
        ("0.0.0.0", ["0.0.0.0:8002"]),
        ("127.0.0.1", ["127.0.0.1:8002"]),
        ("100.64.0.7", ["100.64.0.7:8002", "127.0.0.1:8002"]),
        ("fd7a::7", ["[fd7a::7]:8002", "127.0.0.1:8002"]),
    ],
)
def test_loopback_is_always_bound_and_never_twice(address, bound):
    assert addresses.listen(address, 8002) == bound


def test_a_name_is_no_listen_address():
    with pytest.raises(UserError, match="wirelog_public_name"):
        addresses.listen("spark.local", 8001)


def test_networks_may_be_one_string_and_a_bad_one_is_named():
    assert addresses.networks("10.0.0.0/8, fd7a::/48") == ["10.0.0.0/8", "fd7a::/48"]
    with pytest.raises(UserError, match="/33"):
        addresses.networks(["10.0.0.0/33"])
