"""The admin port's real process, on a loopback port."""

import contextlib
import socket
import subprocess
import sys

TOKEN = "open-sesame"


@contextlib.contextmanager
def admin_port(data):
    """Yields its URL. Connections wait in the socket's queue until it is up."""
    token_file = data.with_name(f"{data.name}.token")
    token_file.write_text(f"{TOKEN}\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flags = ["--data", data, "--token-file", token_file, "--fd", str(listener.fileno())]
        command = [sys.executable, "-m", "dgxlens.web", *flags]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()
