"""Run Ansible so that it ends when this command does.

Its workers have sessions of their own. It ends them at SIGTERM, but not at SIGHUP or SIGKILL.
"""

import signal
import subprocess
import sys
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NoReturn


def run(command: Sequence[str], environment: Mapping[str, str], output: IO[str] | None) -> int:
    with _terminal_restored(), ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
                undo.callback(signal.signal, number, signal.signal(number, _leave))
        child = subprocess.Popen(command, env=environment, stdout=output, preexec_fn=_ignore_hangup)
        undo.callback(child.wait)
        undo.callback(child.terminate)
        return child.wait()


def _ignore_hangup() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _leave(number: int, _: object) -> NoReturn:
    sys.exit(128 + number)


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """A prompt that is cut off leaves it raw."""
    before = None
    with suppress(termios.error):
        before = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):
            if before and termios.tcgetattr(0) != before:
                termios.tcsetattr(0, termios.TCSANOW, before)
