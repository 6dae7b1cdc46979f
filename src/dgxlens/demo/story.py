"""The demo's chapters. Each one checks that what it tells really happened."""

import difflib
import re
import shlex
import sysconfig
from collections.abc import Sequence

import httpx
import msgspec

from dgxlens.demo import StoryBroke
from dgxlens.demo.agents import AGENTS, command_of
from dgxlens.demo.configs import FIXED, INCIDENT, MODEL, Config
from dgxlens.demo.screen import Screen
from dgxlens.demo.stage import Service, Stage
from dgxlens.records import Choice, Entry

RULE = "tool-calls-gated-on-reasoning"
LEAK = "tool-call-leaked"

_SCRIPT, _DEPLOYMENT = "serve.sh", "deployment.json"
_LINT = ("dgxlens", "lint", "--strict", _SCRIPT)
_DATA = ("--data", "wirelog")
_ANY_PORT = "127.0.0.1:0"


class Story:
    def __init__(self, stage: Stage, screen: Screen) -> None:
        self._stage = stage
        self._screen = screen
        self._exchanges = 0

    def tell(self) -> str:
        """Run every chapter, and return the URL of the sidecar, which is still up."""
        self._introduce()
        self._lint_refuses()
        server, upstream, sidecar = self._run_it_anyway()
        self._agents_are_let_down(sidecar)
        self._log_names_the_cause()
        self._apply_the_fix(server, upstream)
        self._leak_is_gone(sidecar)
        return sidecar

    def _introduce(self) -> None:
        self._screen.heading("dgxlens demo")
        self._screen.say(
            "A team served Gemma 4 with a reasoning parser while thinking was off. For 16 days "
            "tool calls leaked into chat as text, and every status was 200."
        )
        self._screen.say(
            "The vLLM server here is simulated, so you need no GPU. It does what real vLLM was "
            "measured to do. The linter, the sidecar and the log are real."
        )

    def _lint_refuses(self) -> None:
        self._screen.heading("1. The linter refuses their config")
        self._write(INCIDENT)
        self._screen.command(["cat", _SCRIPT])
        self._screen.output(INCIDENT.script())
        _expect(RULE in self._show(_LINT, status=1), f"the linter names {RULE}")

    def _run_it_anyway(self) -> tuple[Service, str, str]:
        self._screen.heading("2. Run it anyway, behind the sidecar")
        server, upstream = self._start_server(INCIDENT, port=0)
        proxy = ["dgxlens", "proxy", "--upstream", upstream, *_DATA, "--deployment", _DEPLOYMENT]
        proxy += ["--listen", _ANY_PORT, "--admin", _ANY_PORT]
        _, (sidecar, admin) = self._start(proxy, r"relay (\S+)\nadmin (\S+)\n")
        self._stage.wait_for("the sidecar to record", lambda: _is_healthy(admin))
        return server, upstream, sidecar

    def _agents_are_let_down(self, sidecar: str) -> None:
        self._screen.heading("3. Three agents go to work")
        leaks = [reply for reply in self._work(sidecar) if "<|tool_call>" in reply.content]
        _expect(len(leaks) == 1, "one agent gets a tool call as text")
        self._screen.say(
            "Every status was 200, yet the ops agent's second command never ran. Only a streamed "
            "call that follows a tool result leaks, so a quick test would have passed."
        )

    def _log_names_the_cause(self) -> None:
        self._screen.heading("4. The log has flagged it, and names the cause")
        flagged = [entry for entry in self._entries() if entry.findings]
        found = [(f.kind, f.cause and f.cause.rule) for entry in flagged for f in entry.findings]
        _expect(
            found.count((LEAK, RULE)) == len(flagged) == 1,
            f"the log puts one {LEAK} down to {RULE}",
        )
        self._show(["dgxlens", "log", *_DATA])
        self._show(["dgxlens", "show", flagged[0].id, *_DATA], paragraph=f"Finding {LEAK}")

    def _apply_the_fix(self, server: Service, upstream: str) -> None:
        self._screen.heading("5. Apply the fix: a sound release, and thinking on")
        self._stage.stop(server)
        self._write(FIXED)
        changes = difflib.Differ().compare(*(c.script().splitlines() for c in (INCIDENT, FIXED)))
        self._screen.output("\n".join(row for row in changes if row[0] in "+- "), apart=True)
        self._show(_LINT)
        self._start_server(FIXED, port=httpx.URL(upstream).port or 0)

    def _leak_is_gone(self, sidecar: str) -> None:
        self._screen.heading("6. The same work again")
        replies = self._work(sidecar)
        asked = [command for agent in AGENTS for command in agent.outputs]
        made = [command_of(call) for reply in replies for call in reply.calls]
        _expect(made == asked, "every call arrives as a call")
        _expect(all(reply.reasoning for reply in replies), "every reply has its reasoning apart")
        since_the_fix = self._entries()[-len(replies) :]
        _expect(not any(entry.findings for entry in since_the_fix), "nothing new is flagged")
        self._show(["dgxlens", "log", "--agent", "ops", *_DATA])
        self._screen.say(
            f"The leak is gone: {len(replies)} exchanges since the fix, and no finding. On a real "
            "host, `dgxlens deploy` would have stopped at step 1."
        )

    def invite(self, sidecar: str) -> None:
        question = {"messages": [{"role": "user", "content": "How full is the disk?"}]}
        leak = next(entry for entry in self._entries() if entry.findings)
        self._screen.heading("Your turn")
        self._screen.say("The sidecar and the simulated server are still up. In another terminal:")
        self._screen.to_copy(
            f"cd {shlex.quote(str(self._stage.folder))}",
            f'PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"',
            f"curl {sidecar}/agent/me/v1/chat/completions \\",
            f"  -d {shlex.quote(msgspec.json.encode(question).decode())}",
            shlex.join(["dgxlens", "log", *_DATA]),
            shlex.join(["dgxlens", "show", leak.id, *_DATA]),
            shlex.join(["dgxlens", "show", leak.id, "--raw", "response", *_DATA]),
        )
        self._screen.say("Ctrl-C stops them and removes that folder.")

    def _write(self, config: Config) -> None:
        (self._stage.folder / _SCRIPT).write_text(config.script())
        (self._stage.folder / _DEPLOYMENT).write_bytes(msgspec.json.encode(config.deployment()))

    def _start_server(self, config: Config, *, port: int) -> tuple[Service, str]:
        simulator = ["python", "-m", "dgxlens.sim", "--release", config.release]
        simulator += [*config.arguments, "--port", str(port)]
        server, (url,) = self._start(simulator, r"Simulated .* on (\S+)\n")
        return server, url

    def _start(self, command: Sequence[str], greeting: str) -> tuple[Service, tuple[str, ...]]:
        """Start a service, and return it with the URLs that the groups of `greeting` match."""
        self._screen.command(command, in_background=True)
        service = self._stage.start(command)
        greeted = self._stage.wait_for(
            f"{service.name} to listen", lambda: re.search(greeting, service.printed())
        )
        self._screen.output(greeted[0])
        return service, greeted.groups()

    def _show(self, command: Sequence[str], *, status: int = 0, paragraph: str = "") -> str:
        """Run a command in sight. With `paragraph`, print only the one that begins so."""
        self._screen.command(command)
        printed = self._stage.run(command, status=status)
        if paragraph:
            chosen = [part for part in printed.split("\n\n") if part.startswith(paragraph)]
            _expect(bool(chosen), f"`{shlex.join(command)}` prints {paragraph}")
            printed = f"[...]\n{chosen[0]}\n[...]"
        self._screen.output(printed)
        return printed

    def _work(self, sidecar: str) -> list[Choice]:
        with httpx.Client(base_url=sidecar, timeout=60, trust_env=False) as client:
            turns = [(agent, reply) for agent in AGENTS for reply in agent.work(client, MODEL)]
        rows = (f"{agent.name:<8} {_gist(reply)}" for agent, reply in turns)
        self._screen.output("\n".join(rows), apart=True)
        self._exchanges += len(turns)
        return [reply for _, reply in turns]

    def _entries(self) -> list[Entry]:
        """The log, once it holds every exchange so far."""

        def whole_log() -> list[Entry]:
            printed = self._stage.run(["dgxlens", "log", "--format", "json", *_DATA])
            lines = [line for line in printed.splitlines() if line.startswith("{")]
            entries = [msgspec.json.decode(line, type=Entry) for line in lines]
            return entries if len(entries) >= self._exchanges else []

        return self._stage.wait_for("the log to catch up", whole_log)


def _is_healthy(admin: str) -> bool:
    try:
        return httpx.get(f"{admin}/healthz", timeout=1, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _gist(reply: Choice) -> str:
    return f"runs   {command_of(reply.calls[0])}" if reply.calls else f"reads  {reply.content}"


def _expect(holds: bool, claim: str) -> None:
    if not holds:
        raise StoryBroke(f"the story does not hold. Expected that {claim}.")
