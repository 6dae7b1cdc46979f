"""Move this thread, and so all that it starts, into a network namespace with no way out."""

import contextlib
import ctypes
import os
import subprocess

import pytest

CLONE_NEWNET = 0x40000000
_HERE = "/proc/thread-self/ns/net"
_OUTSIDE = os.open(_HERE, os.O_RDONLY)
_libc = ctypes.CDLL(None, use_errno=True)  # os.setns and os.unshare need Python 3.12


@contextlib.contextmanager
def loopback_alone():
    with _coming_back():
        _check(_libc.unshare(CLONE_NEWNET))
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield


@contextlib.contextmanager
def inside(name):
    """A namespace that `ip netns add` made."""
    with _coming_back(), open(f"/run/netns/{name}") as namespace:
        _check(_libc.setns(namespace.fileno(), CLONE_NEWNET))
        yield


@contextlib.contextmanager
def outside():
    with _coming_back():
        _check(_libc.setns(_OUTSIDE, CLONE_NEWNET))
        yield


def is_outside():
    return os.path.samestat(os.stat(_HERE), os.fstat(_OUTSIDE))


@contextlib.contextmanager
def _coming_back():
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    with open(_HERE) as before:
        try:
            yield
        finally:
            _check(_libc.setns(before.fileno(), CLONE_NEWNET))


def _check(status):
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
