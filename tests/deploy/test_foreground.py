import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest

# As Ansible at a prompt.
PROMPT = "import os, tty; tty.setraw(0); print(os.getpid(), flush=True); os.read(0, 1)"
COMMAND = f"""
import os, sys
from dgxlens.deploy import foreground
sys.exit(foreground.run([sys.executable, "-c", {PROMPT!r}], os.environ, None))
"""


@contextmanager
def at_a_prompt(on_hangup="--default-signal=HUP"):
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    words = ["env", "--default-signal=INT", on_hangup, sys.executable, "-c", COMMAND]
    with subprocess.Popen(words, stdin=terminal, stdout=subprocess.PIPE) as command:
        child = int(command.stdout.readline())
        try:
            yield command, keyboard
            assert not os.path.exists(f"/proc/{child}")
            assert termios.tcgetattr(terminal) == before
        finally:
            os.close(keyboard)
            os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_ends_the_child_too_and_leaves_the_terminal_usable(number):
    with at_a_prompt() as (command, _):
        command.send_signal(number)
        assert command.wait(30) in (128 + number, -number)


def test_under_nohup_it_outlasts_a_hangup():
    with at_a_prompt("--ignore-signal=HUP") as (command, keyboard):
        command.send_signal(signal.SIGHUP)
        os.write(keyboard, b"y")
        assert command.wait(30) == 0
