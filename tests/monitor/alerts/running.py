"""A real Prometheus or Alertmanager on a free loopback port, and receivers for their messages."""

import contextlib
import email
import email.policy
import json
import socket
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from dgxlens.deploy.monitoring.receivers import INSIDE, receivers_in
from dgxlens.monitor.alerts import routing
from dgxlens.monitor.alerts.ruleset import as_yaml
from tests.programs import UNPACKED, program
from tests.sidecar.running import wait_until

# Debian's Alertmanager reads its own templates from /usr/share, and was unpacked elsewhere.
_WITH_DEBIANS_SHARE = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount --bind "$0/usr/share" /usr/share && exec "$@"',
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def started(name, folder, *flags, port=None, ready_at="/-/ready", **client_options):
    """A client for it. What it prints goes to NAME.log in the folder."""
    address, log = f"127.0.0.1:{port or free_port()}", folder / f"{name}.log"
    argv = [program(name), f"--web.listen-address={address}", *flags]
    if argv[0].endswith("/prometheus-alertmanager"):
        argv = [*_WITH_DEBIANS_SHARE, UNPACKED, *argv]
    client = httpx.Client(
        base_url=f"http://{address}", trust_env=False, timeout=60, **client_options
    )

    def is_ready():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return client.get(ready_at).is_success

    with log.open("w") as output, client:
        process = subprocess.Popen(argv, cwd=folder, stdout=output, stderr=output)
        try:
            wait_until(is_ready, name)
            yield client
        finally:
            process.kill()
            process.wait()


def alertmanager(folder, settings, make_config=routing.config, *, counts_by_receiver=True):
    """With the role's config, in which no message waits."""
    receivers = receivers_in(settings)
    for receiver in receivers:
        for name, secret in receiver.secrets.items():
            (folder / name).write_text(f"{secret}\n")
    config = make_config(receivers)
    _hurry(config["route"])
    (folder / routing.TEMPLATE_FILE).write_text(routing.template())
    (folder / "alertmanager.yml").write_text(as_yaml(config).replace(INSIDE, str(folder)))
    flags = ["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]
    flags += ["--enable-feature=receiver-name-in-metrics"] * counts_by_receiver
    return started("alertmanager", folder, *flags)


def _hurry(route):
    route.update(group_wait="300ms", group_interval="1s")
    for child in route.get("routes", ()):
        _hurry(child)


@contextlib.contextmanager
def _serving(server):
    server.daemon_threads, server.received = True, []
    server.address = f"127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, body))
        wanted = self.path.rpartition("/")[2]
        self.send_response(int(wanted) if wanted.isdigit() else 200)
        self.end_headers()
        self.wfile.write(b"ok")  # as Slack does

    def log_message(self, *_):
        pass


def webhooks():
    """`received` has each path and body. A path that ends in a status is answered with it."""
    return _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Webhook))


class _Mail(socketserver.StreamRequestHandler):
    ANSWERS = (("EHLO", "250-mail\r\n250 AUTH PLAIN"), ("AUTH", "235 ok"), ("QUIT", "221 bye"))

    def handle(self):
        commands = []
        self._say("220 mail")
        for line in self.rfile:
            commands.append(line.decode().strip())
            if commands[-1] == "DATA":
                self._say("354 go on")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                mail = email.message_from_bytes(text, policy=email.policy.default)
                self.server.received.append((commands, mail))
            self._say(dict(self.ANSWERS).get(commands[-1][:4], "250 ok"))

    def _say(self, text):
        self.wfile.write(f"{text}\r\n".encode())


def mail_server():
    """`received` has each session's commands and its message."""
    return _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Mail))
