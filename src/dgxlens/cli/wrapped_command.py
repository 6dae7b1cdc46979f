"""Runs a command so that its caller cannot tell that we stand between them.

It gets our descriptors and our signals, and we end as it ended. An **exit code** is negative for a
signal, as in `subprocess`.
"""

import errno
import os
import resource
import shutil
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from signal import SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

_AWAITED = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_NOT_RUNNABLE, _NOT_FOUND = 126, 127  # as a shell has them


def run_in_our_place(command: Sequence[str], meanwhile: Callable[[], None]) -> int:
    """Returns its exit code. `meanwhile` is called once, and must not block."""
    signal.signal(SIGCHLD, lambda *_: None)  # were it ignored, the exit code would be lost
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        meanwhile()
        return _wait_for(_spawn(command, before))
    except OSError as error:
        print(f"dgxlens heartbeat: cannot run {command[0]!r}: {error.strerror}.", file=sys.stderr)
        return _NOT_FOUND if error.errno == errno.ENOENT else _NOT_RUNNABLE
    finally:
        # What is sent to a whole process group may reach us after it has ended the command.
        while signal.sigpending() & _AWAITED:
            signal.sigwait(_AWAITED)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def shell_status(code: int) -> int:
    return code if code >= 0 else 128 - code


def end_as(code: int) -> int:
    """Dies of the same signal, or returns the status to exit with."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the command's
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    return shell_status(code)


def _spawn(command: Sequence[str], mask: Collection[int]) -> int:
    if not command[0]:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    try:
        return os.posix_spawnp(
            command[0], list(command), os.environ, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A script with no #! line, which cron's shell would have run too.
    return _spawn(["/bin/sh", shutil.which(command[0]) or command[0], *command[1:]], mask)


def _wait_for(child: int) -> int:
    while True:
        number, from_a_key = _next_signal()
        if number != SIGCHLD and not from_a_key:
            with suppress(PermissionError):  # it has become another user's, as under sudo
                os.kill(child, number)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)


def _next_signal() -> tuple[int, bool]:
    """And whether a terminal's key sent it, and so to the command too. macOS cannot tell."""
    if sys.platform == "darwin":
        return signal.sigwait(_AWAITED), False
    info = signal.sigwaitinfo(_AWAITED)
    return info.si_signo, info.si_signo in (SIGINT, SIGQUIT) and info.si_code > 0
