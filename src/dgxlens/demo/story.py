"""The demo's chapters. Each one checks that what it tells really happened."""

import shlex
import shutil
import sysconfig
from dataclasses import replace

import msgspec

from dgxlens.demo import alerting, expect
from dgxlens.demo.agents import AGENTS, CIRCLER, DAWDLER, SPENDER, command_of
from dgxlens.demo.configs import DOLLARS_A_DAY, FIXED, INCIDENT, MODEL, UPGRADE, WRONG_FIX
from dgxlens.demo.rig import DATA, SCRIPT, Rig
from dgxlens.demo.screen import Screen
from dgxlens.demo.shell import Shell
from dgxlens.demo.stage import Stage
from dgxlens.records import Choice, Entry
from dgxlens.records.phrases import cost, took
from dgxlens.sim.flags import CONTEXT_TOKENS

RULE = "tool-calls-gated-on-reasoning"
LEAK = "tool-call-leaked"
ALERT = "LeakOnTheWire"

_LINT = ("dgxlens", "lint", "--strict", SCRIPT)
_VERIFY = ("dgxlens", "verify", *DATA)
_REHEARSE = ("dgxlens", "rehearse", *DATA)
# The lines of each command that tell the story.
_OF_VERIFY = ("as deployed", "(tool-call|call-after-tool), ", "pin/", "FAIL", "PASS")
_OF_OPEN = ("inc-", r"\d query", "replayed")
_OF_REPLAY = (r"\S+ against", "cut from", "to ", "pinned as")
_OF_SHOW = ("Time", "spent", "cache ", "first change", "before", "after", "fix")
_OF_REHEARSE = (r".*\| ", "WORSE")
_OF_NOTE, _OF_CLOSE = ("inc-",), ("inc-", r"[57] \w+", "odds")


class Story:
    def __init__(self, stage: Stage, screen: Screen) -> None:
        self._stage, self._screen = stage, screen
        self._show = Shell(stage, screen).show
        self._rig = Rig(stage, screen, INCIDENT)
        self._prometheus: alerting.Prometheus | None = None

    def tell(self) -> str:
        """Run every chapter, and return the URL of the sidecar, which is still up."""
        self._introduce()
        self._lint_refuses()
        self._run_it_anyway()
        self._agents_are_let_down()
        self._it_is_caught()
        self._open_an_incident()
        self._a_wrong_fix_is_refused()
        self._the_right_fix_is_proven()
        self._a_slow_agent_is_sped_up()
        self._a_bill_is_stopped()
        self._an_upgrade_is_refused()
        return self._rig.relay

    def _introduce(self) -> None:
        self._screen.heading("dgxlens demo")
        self._screen.say(
            "A team served Gemma 4 with a reasoning parser while thinking was off. For 16 days "
            "tool calls leaked into chat as text, and every status was 200."
        )
        self._screen.say(
            "The vLLM server here is simulated, so you need no GPU. It does what real vLLM was "
            "measured to do. All the rest is real, with its longer output cut short."
        )

    def _lint_refuses(self) -> None:
        self._screen.heading("1. The linter refuses their config")
        self._screen.command(["cat", SCRIPT])
        self._screen.output(INCIDENT.script())
        expect(RULE in self._show(*_LINT, status=1), f"the linter names {RULE}")

    def _run_it_anyway(self) -> None:
        self._screen.heading("2. Run it anyway, behind the sidecar")
        self._rig.start()
        if not shutil.which(alerting.PROGRAM):
            self._screen.say("With Prometheus on the PATH, you would also see the alert fire.")
            return
        prometheus = alerting.Prometheus(self._stage, self._rig)
        self._screen.command(prometheus.command, in_background=True)
        if last_words := prometheus.start():
            self._screen.say(f"It needs 2.42 or later, and the story goes on without: {last_words}")
        else:
            self._prometheus = prometheus

    def _agents_are_let_down(self) -> None:
        self._screen.heading("3. Three agents go to work")
        leaks = [entry for reply, entry in self._work() if "<|tool_call>" in reply.content]
        expect(len(leaks) == 1, "one agent gets a tool call as text")
        self._leak = leaks[0]
        self._screen.say(
            "Every status was 200, yet the ops agent's second command never ran. Only a streamed "
            "call that follows a tool result leaks, so a quick test would have passed."
        )

    def _it_is_caught(self) -> None:
        self._screen.heading("4. The log flags it, and verify fails")
        found = [(each.kind, each.cause and each.cause.rule) for each in self._leak.findings]
        expect((LEAK, RULE) in found, f"the log puts a {LEAK} down to {RULE}")
        self._show("dgxlens", "log", "--agent", "ops", *DATA, only=("TIME", r"\d\d:"))
        expect(LEAK in self._show(*_VERIFY, status=1, only=_OF_VERIFY), f"verify finds a {LEAK}")
        if self._prometheus:
            self._screen.say("Nobody had to be looking. Prometheus has an alert for a phone:")
            notes = self._prometheus.wait_for(alertname=ALERT, kind=LEAK).annotations
            expect(self._leak.id in notes["description"], "the alert names the exchange")
            told = f"FIRING {ALERT}: {notes['summary']}\n{notes['description']}"
            told = told.replace(" Latest", "\nLatest")
            self._screen.output(told.replace("\n", "\n  "), apart=True)

    def _open_an_incident(self) -> None:
        self._screen.heading("5. Open an incident, and make the leak repeat")
        opened = self._show("dgxlens", "incident", "open", self._leak.id, *DATA, only=_OF_OPEN)
        self._incident = opened.split()[0]
        replayed = self._show(
            *("dgxlens", "replay", self._leak.id, "--minimize", "--output", "bug.sh"),
            *("--pin", "ops-leak", *DATA),
            status=1,
            only=_OF_REPLAY,
        )
        expect("present in 5 of 5" in replayed, "a replay leaks 5 times of 5")
        expect("3 messages" in replayed, "three messages are enough")

    def _a_wrong_fix_is_refused(self) -> None:
        self._screen.heading("6. A wrong fix is refused")
        self._note("Any newer vLLM mends it.", "It leaks on 0.23.0.")
        self._rig.restart_with(WRONG_FIX)
        expect("present in 5 of 5" in self._close(status=1), "the rerun still leaks")
        self._screen.say(
            "The log has been quiet since the restart, but that proves nothing. An incident "
            "closes only when the requests that leaked are sent again, and do not."
        )

    def _the_right_fix_is_proven(self) -> None:
        self._screen.heading("7. The right fix is proven")
        self._note("The tool parser waits for a thought.", "It leaks with thinking on.")
        self._rig.restart_with(FIXED)
        self._show(*_LINT)
        self._show(*_VERIFY, only=_OF_VERIFY)
        expect("absent in 5 of 5" in self._close(status=0), "the rerun is clean")
        turns = self._work()
        asked = [command for agent in AGENTS for command in agent.outputs]
        made = [command_of(call) for reply, _ in turns for call in reply.calls]
        expect(made == asked, "every call arrives as a call")
        expect(not any(entry.findings for _, entry in turns), "nothing new is flagged")
        self._screen.say(
            "The leak is gone: from 5 of 5 to 0 of 5, and its pin now runs at every verify. On a "
            "real host, `dgxlens deploy` would have stopped at step 1."
        )

    def _a_slow_agent_is_sped_up(self) -> None:
        self._screen.heading("8. A slow agent is made fast")
        *_, (_, slow) = self._rig.work(DAWDLER)
        self._show("dgxlens", "top", "--agent", DAWDLER.name, *DATA, only=("AGENT", DAWDLER.name))
        shown = self._show("dgxlens", "show", slow.id, *DATA, only=_OF_SHOW)
        expect("cache-missed" in shown and "The time is 09:03." in shown, "the clock is blamed")
        expect(slow.timing is not None and not slow.timing.queue_ms, "no queue is blamed")
        *_, (_, fast) = self._rig.work(replace(DAWDLER, has_a_clock=False))
        expect(fast.cache is not None and fast.cache.cause == "hit", "the cache is hit")
        self._screen.say(
            "One changing line had the server read the whole prompt on every turn. Without it, the "
            f"first token takes {took(fast.first_token_ms or 0)} in place of "
            f"{took(slow.first_token_ms or 0)}."
        )

    def _a_bill_is_stopped(self) -> None:
        self._screen.heading("9. A cloud bill stops at its budget")
        self._screen.say(
            "The research agent calls a cloud model through the same sidecar, and may spend "
            f"${DOLLARS_A_DAY} a day. The provider is simulated too, and its prices are made up."
        )
        turns = self._rig.work(SPENDER)
        expect(all(entry.cost_usd for _, entry in turns), "each turn has its price")
        rows = (f"{entry.agent} {_gist(reply):<20} {cost(entry)}" for reply, entry in turns)
        self._screen.output("\n".join(rows), apart=True)
        refusal = self._rig.refusal_of(SPENDER)
        expect("dollars" in refusal, "the budget has paused it")
        self._screen.output(f"{SPENDER.name} reads  {refusal}")
        self._show("dgxlens", "pause", *DATA)

    def _an_upgrade_is_refused(self) -> None:
        self._screen.heading("10. An upgrade passes verify, and fails its rehearsal")
        self._rig.restart_with(UPGRADE)
        self._show(*_VERIFY, only=("PASS",))
        rehearsed = self._show(*_REHEARSE, status=1, only=_OF_REHEARSE)
        refused = f"For {DAWDLER.name}, a request that was served is now refused"
        expect(refused in rehearsed, "the rehearsal names the agent whose prompt is too long")
        self._screen.say(
            "No probe has a prompt as long as that agent's. `dgxlens deploy` rehearses every "
            "change on the recorded traffic, and takes this one back:"
        )
        self._rig.restart_with(FIXED)

    def invite(self, sidecar: str) -> None:
        found = [each.kind for _, entry in self._rig.work(CIRCLER) for each in entry.findings]
        expect("stuck" in found, f"the {CIRCLER.name} agent is seen to be stuck")
        question = {"messages": [{"role": "user", "content": "How full is the disk?"}]}
        self._screen.heading("Your turn")
        if self._prometheus:
            self._screen.say(f"Prometheus has its alerts at {self._prometheus.url}/alerts")
        self._screen.say(
            "It is all still up, and two more things have gone wrong: an agent is going in "
            "circles, and a job has not run. Find them on the page:"
        )
        opened = self._stage.run(["dgxlens", "open", "--no-browser", *DATA])
        self._screen.to_copy(*(word for word in opened.split() if word.startswith(self._rig.admin)))
        self._screen.say(
            "Your own agent can join them, if it speaks OpenAI's chat completions. Tell it "
            '"Run `uptime`", and the scripted model calls its shell tool. It needs:'
        )
        self._screen.to_copy(
            f"base URL  {sidecar}/v1",
            f"model     {MODEL}",
            "API key   any",
            f"context   {CONTEXT_TOKENS}",
        )
        self._screen.say("The page's link logs you in once. For a new one, in another terminal:")
        self._screen.to_copy(
            f"cd {shlex.quote(str(self._stage.folder))}",
            f'PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"',
            shlex.join(["dgxlens", "open", *DATA]),
            f"curl {sidecar}/agent/me/v1/chat/completions \\",
            f"  -d {shlex.quote(msgspec.json.encode(question).decode())}",
            shlex.join(["dgxlens", "show", self._leak.id, *DATA]),
            shlex.join(["dgxlens", "incident", "export", self._incident, *DATA]),
            shlex.join(["dgxlens", "budget", *DATA]),
        )
        self._screen.say("Ctrl-C stops it all and removes that folder.")

    def _note(self, hypothesis: str, falsified_by: str) -> None:
        self._show(
            *("dgxlens", "incident", "note", self._incident, *DATA),
            *("--hypothesis", hypothesis, "--falsified-by", falsified_by),
            only=_OF_NOTE,
        )

    def _close(self, *, status: int) -> str:
        command = ("dgxlens", "incident", "close", self._incident, *DATA)
        return self._show(*command, status=status, only=_OF_CLOSE)

    def _work(self) -> list[tuple[Choice, Entry]]:
        turns = [turn for agent in AGENTS for turn in self._rig.work(agent)]
        rows = (f"{entry.agent:<8} {_gist(reply)}" for reply, entry in turns)
        self._screen.output("\n".join(rows), apart=True)
        return turns


def _gist(reply: Choice) -> str:
    return f"runs   {command_of(reply.calls[0])}" if reply.calls else f"reads  {reply.content}"
