"""A server that a test deploys anew as a process of its own, behind a sidecar of its own."""

import contextlib
import json
import socket
import subprocess
import sys

from tests import real_vllm
from tests.cli.stage import LEAKY, MODEL, Agent, forty_messages
from tests.sidecar.running import Sidecar, wait_until
from tests.sim.replies import REASONING, TOOL

INCIDENT = [*REASONING, *TOOL]
WRONG_FIX = [*INCIDENT, "--default-chat-template-kwargs", '{"enable_thinking": false}']
RIGHT_FIX = TOOL
KEY = {"Authorization": "Bearer the-agents-own-key"}


@contextlib.contextmanager
def simulator(release, *flags, port):
    command = [sys.executable, "-m", "dgxlens.sim", "--release", release, MODEL, *flags]
    command += ["--served-model-name", real_vllm.SERVED_NAME, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            yield
        finally:
            server.kill()


class Host:
    """A sidecar as the roles set it up: with keys, and a file that says what is deployed."""

    def __init__(self, serve, folder, stack, *flags):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._serve, self._file = serve, folder / "deployment.json"
        self._server = stack.enter_context(contextlib.ExitStack())
        self.deploy(INCIDENT)
        (folder / "keys").write_text("agents the-agents-own-key\n")
        flags += ("--deployment", self._file, "--keys", folder / "keys")
        self.server_url = f"http://127.0.0.1:{self._port}"
        self.sidecar = stack.enter_context(Sidecar(self.server_url, folder / "data", *flags))
        wait_until(self.sidecar.healthy, "the recorder")

    def leak(self):
        """Returns the id of the agent's exchange."""
        request = forty_messages(model=real_vllm.SERVED_NAME)
        return Agent("ops", self.sidecar).send(request, headers=KEY)

    def deploy(self, flags):
        self._server.close()
        self._server.enter_context(self._serve(LEAKY, *flags, port=self._port))
        deployment = {"release": LEAKY, "model": MODEL, "arguments": [MODEL, *flags]}
        self._file.write_text(json.dumps(deployment))
