"""The simulated server behind the real sidecar, and the agents' traffic through them."""

import difflib
from collections.abc import Sequence

import httpx
import msgspec
from msgspec.structs import replace

from dgxlens.datadir import DataDir
from dgxlens.demo.agents import Agent
from dgxlens.demo.configs import BUDGET, CLOUD, CLOUD_MODEL, MODEL, PRICES, PROVIDER, Config
from dgxlens.demo.screen import Screen
from dgxlens.demo.shell import Shell
from dgxlens.demo.stage import Stage
from dgxlens.records import Choice, Entry, Query
from dgxlens.store import Log, Order

HOST = "demo"
SCRIPT, BUDGET_FILE, FOLDER = "serve.sh", "budget.yml", "wirelog"
DATA = ("--data", FOLDER)

_DEPLOYMENT, _PRICES_FILE = "deployment.json", "prices.yml"
_ANY_PORT = "127.0.0.1:0"
_SERVER_IS_UP = r"Simulated .* on (\S+)\n"


class Rig:
    def __init__(self, stage: Stage, screen: Screen, config: Config) -> None:
        self._stage, self._screen, self._shell = stage, screen, Shell(stage, screen)
        self._exchanges: dict[str, int] = {}  # by agent
        self._write(config)

    def start(self) -> None:
        (self._stage.folder / BUDGET_FILE).write_text(BUDGET)
        (self._stage.folder / _PRICES_FILE).write_text(PRICES)
        provider = self._stage.start(_simulator(PROVIDER))
        self._server, (self.upstream,) = self._shell.start(
            *_simulator(self._config), greeting=_SERVER_IS_UP
        )
        (cloud,) = self._shell.greeted(provider, _SERVER_IS_UP)
        _, (self.relay, self.admin) = self._shell.start(
            *("dgxlens", "proxy", "--upstream", self.upstream, *DATA, "--host-name", HOST),
            *("--deployment", _DEPLOYMENT, "--budget", BUDGET_FILE),
            *("--upstream", f"{CLOUD}={cloud}", "--prices", _PRICES_FILE),
            *("--listen", _ANY_PORT, "--admin", _ANY_PORT),
            greeting=r"relay (\S+)\nadmin (\S+)\n",
        )
        self._stage.wait_for("the sidecar to record", lambda: answers(f"{self.admin}/healthz"))

    def restart_with(self, config: Config) -> None:
        """Shows the change to the script."""
        rows = difflib.Differ().compare(*(c.script().splitlines() for c in (self._config, config)))
        self._screen.output("\n".join(row for row in rows if row[0] in "+-"), apart=True)
        self._stage.stop(self._server)
        self._write(config)
        self._server = self._stage.start(_simulator(config, httpx.URL(self.upstream).port or 0))
        self._shell.greeted(self._server, _SERVER_IS_UP)

    def work(self, agent: Agent) -> list[tuple[Choice, Entry]]:
        """Each reply that the agent got, with what the log made of it."""
        with httpx.Client(base_url=self.relay, timeout=60, trust_env=False) as client:
            replies = list(agent.work(client, CLOUD_MODEL if agent.upstream == CLOUD else MODEL))
        count = self._exchanges[agent.name] = self._exchanges.get(agent.name, 0) + len(replies)

        def logged() -> Sequence[Entry]:
            with Log(self._stage.folder / FOLDER) as log:
                entries = log.page(Query(agent=agent.name), Order.OLDEST, count).exchanges
            return entries if len(entries) == count else ()

        entries = self._stage.wait_for("the log to catch up", logged)
        return list(zip(replies, entries[-len(replies) :], strict=True))

    def refusal_of(self, agent: Agent) -> str:
        """What the agent is told, once the sidecar turns it away."""

        def told() -> str | None:
            url = f"{self.relay}/agent/{agent.name}/upstream/{agent.upstream}/v1/models"
            answer = httpx.get(url, timeout=60, trust_env=False)
            return answer.json()["error"]["message"] if answer.is_error else None

        pauses = DataDir(self._stage.folder / FOLDER).pauses
        self._stage.wait_for("the budget to pause it", pauses.in_force)
        return self._stage.wait_for("the sidecar to refuse it", told)

    def _write(self, config: Config) -> None:
        self._config = config
        (self._stage.folder / SCRIPT).write_text(config.script())
        deployment = replace(config.deployment(), request={})  # the agents add no fields
        (self._stage.folder / _DEPLOYMENT).write_bytes(msgspec.json.encode(deployment))


def _simulator(config: Config, port: int = 0) -> list[str]:
    simulator = ["python", "-m", "dgxlens.sim", "--release", config.release]
    return [*simulator, *config.arguments, "--port", str(port)]


def answers(url: str) -> bool:
    try:
        return httpx.get(url, timeout=1, trust_env=False).is_success
    except httpx.TransportError:
        return False
