"""A link to a port that a test can cut, and a command that runs until the test ends."""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading

from tests.sidecar.running import wait_until


class Link(socketserver.ThreadingTCPServer):
    """Passes bytes on to `url`. It drops a connection that carries any of `cut_at`."""

    daemon_threads = True

    def __init__(self, url, cut_at=()):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._far, self._cut_at = ("127.0.0.1", int(url.rpartition(":")[2])), cut_at
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def cut(self):
        self._cut_at = (b"",)

    def mend(self):
        self._cut_at = ()

    def finish_request(self, near, _):
        with contextlib.suppress(OSError), socket.create_connection(self._far) as far:
            while True:
                ready = select.select([near, far], [], [])[0][0]
                piece = ready.recv(1 << 16)
                if not piece or any(mark in piece for mark in self._cut_at):
                    return
                (far if ready is near else near).sendall(piece)


class Running:
    def __init__(self, command, folder):
        self._out, self._err = folder / "out", folder / "err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(command, stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        print(self.err)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def wait_for_complaint(self, text):
        wait_until(lambda: text in self.err, repr(text))
