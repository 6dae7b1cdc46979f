"""A host whose files are real and whose Docker and systemd are a model, on a clock of its own.

molecule/default/stories/test_rollout.py tells the main stories again on the real ones.
"""

import json
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime
from unittest import mock

from dgxlens.datadir.deploys import history_beside
from dgxlens.deploy import rollout_play
from dgxlens.deploy.rollout.__main__ import answer
from dgxlens.deploy.rollout.machine import Done, Machine
from dgxlens.deploy.rollout.paths import HostPaths
from dgxlens.deploy.rollout.stages import carry_out
from dgxlens.deploy.rollout.unit_file import command_line, command_of, value_of
from dgxlens.operations.rehearsals import forecast_refusals
from dgxlens.records.rehearsal import AgentResult, Forecast, Regression, Rehearsal, Said
from dgxlens.text.terminal import as_json as encoded

VLLM, SIDECAR, ROLLOUT = "dgxlens-vllm", "dgxlens-wirelog", "dgxlens-rollout"
TOKEN = "hf_theTokenOfTheTests"
# A server with one of these flags behaves as it says.
LEAKS, EXITS, HANGS, SHY, CRASHES = "--leaks", "--exits", "--hangs", "--shy", "--crashes"
WORSE, SLOW = "--worse", "--slow"


class PowerCut(BaseException):
    pass


def order(*flags, image="vllm:1", model="org/model", port=8000, environment="", **more):
    """What the role sends for these settings."""
    arguments = [model, "--port", str(port), *flags]
    paths = [word for word in arguments if word.startswith("/")]
    options = ["--rm", "--volume=/cache:/root/.cache/huggingface", *more.pop("options", ())]
    options += [f"--mount=type=bind,ro,src={path},dst={path}" for path in paths]
    command = {"options": ["docker", "run", *options], "image": image, "arguments": arguments}
    line = command_line([*command["options"], image, "serve", *arguments])
    request = more.pop("request", {"skip_special_tokens": False})
    rule = f"ExecStartPre=iptables --dport {port} \n" if more.pop("firewall", False) else ""
    comment = more.pop("comment", "")
    terms = {"port": port, "drain_seconds": 60, "only_reports": more.pop("only_reports", False)}
    terms["rehearse"] = more.pop("rehearse", "enforce")
    return {
        "do": "deploy",
        "server": "default",
        "config": {
            "command": command,
            "unit": f"# {comment}\n[Service]\n{rule}ExecStart={line}\nRestart=always\n",
            "environment": f"PYTHONUNBUFFERED=1\n{environment}\n",
            "deployment": {
                "model": model,
                "image": image,
                "arguments": arguments,
                "request": request,
                **({"release": more.pop("release")} if "release" in more else {}),
            },
        },
        "terms": terms,
        "token": TOKEN,
        "verify_interval": 3600,
        "take_over": None,
        **more,
    }


@dataclass
class Container:
    image: str
    image_id: str
    words: list
    variables: list = field(default_factory=list)
    running: bool = True
    policy: str = "no"
    removed_on_exit: bool = False


class Host(Machine):
    def __init__(self, root):
        self.root, self.paths = root, HostPaths(root=root)
        self.paths.units.mkdir(parents=True)
        self.write("etc/dgxlens/wirelog/arguments", "--upstream=http://127.0.0.1:8000\n")
        self.write("etc/dgxlens/wirelog/scrape-token", "the-scrape-token\n")
        self.registry = {"vllm:1": "sha256:111", "vllm:2": "sha256:222"}
        self.hub = {"org/model": "commit1", "org/other": "commit9"}
        self.cache_folder = "cache"
        self.images, self.containers = {}, {}
        self.active, self.enabled = {SIDECAR}, set()
        self.events, self.shown = [], []
        self.now, self.busy_until, self.last_pass, self.starts = 0.0, 0.0, 0.0, 0
        self.drop_ins, self.rules, self.ipv6_rules, self.release = "", "", "", "0.31.0"
        self.sidecar_says, self.traffic = None, Done(0, "{}")
        self.longest_prompt = 0  # with none, no agent has sent anything
        self.commands_until_cut = None
        self.seconds_to_load, self.loaded_at = 0, 0.0

    def play(self, given):
        return rollout_play.see_through(given, self.ask, self.shown.append)

    def deploy(self, *flags, **settings):
        return self.play(order(*flags, **settings))

    def roll_back(self, **more):
        return self.play({"do": "roll-back", "server": "", **more})

    def boot(self):
        """After a power cut, with no play to follow what it does."""
        self.active.discard(ROLLOUT)
        self._systemctl("restart" if VLLM in self.enabled else "stop", VLLM)
        if "dgxlens-recover" in self.enabled:
            order = {"do": "recover", "server": "default"}
            if rollout := self.ask(order)["follow"]:
                self.ask(order | {"do": "follow", "id": rollout, "seen": 0})

    def ask(self, question):
        """A rollout is carried out when it is first followed, so a test can leave one waiting."""
        if question["do"] == "follow" and ROLLOUT in self.active:
            try:
                carry_out(self, self.paths)
            finally:
                self.active.discard(ROLLOUT)
        with mock.patch("sys.argv", [__file__]):  # the file that is copied as the program
            return json.loads(json.dumps(answer(json.loads(json.dumps(question)), self, self.root)))

    @property
    def serving(self):
        [container] = [one for one in self.containers.values() if one.running]
        return container

    @property
    def history(self):
        history = history_beside(self.paths.deployment)
        assert not history.unread
        return history

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def cache(self, model, commit):
        repository = f"{self.cache_folder}/hub/models--{model.replace('/', '--')}"
        self.write(f"{repository}/snapshots/{commit}/model.safetensors", "")
        self.write(f"{repository}/refs/main", commit)

    def clock(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 5)

    def get(self, port, path, key=""):
        if port == 8002 and key == "the-scrape-token":
            passed = f"dgxlens_verify_last_pass_timestamp_seconds {self.last_pass}"
            return f"dgxlens_open_exchanges {int(self.now < self.busy_until)}\n{passed}\n"
        for one in self.containers.values():
            if one.running and value_of("--port", one.words) == str(port):
                if HANGS in one.words or self.now < self.loaded_at:
                    return None
                return json.dumps({"version": self.release}) if path == "/version" else ""
        return None

    def status_of(self, url, key=""):
        if self.get(8000, "/health") is None:
            return None
        wanted = value_of("--api-key", self.serving.words)
        return 401 if "/v1/" in url and wanted not in (None, key) else 200

    def run(self, *words, seconds=0, progress=None):
        if self.commands_until_cut is not None:
            self.commands_until_cut -= 1
            if self.commands_until_cut < 0:
                self.commands_until_cut = None
                raise PowerCut
        program = {"docker": self._docker, "systemctl": self._systemctl}.get(words[0])
        if words[0] == "systemd-run":
            assert sys.executable in words
            self.active.add(ROLLOUT)
        elif words[0] in ("iptables", "ip6tables"):
            return Done(0, self.rules if words[0] == "iptables" else self.ipv6_rules)
        elif words[0] == "journalctl":
            said = f"non-default args: {{'api_key': ['sk-theirs']}} {TOKEN} {self._variables()}"
            return Done(0, f"{said}\nloading 1%\rloading 99%\n\x1b[31mValueError: no\x1b[0m\n")
        return (program and program(*words[1:])) or Done(0, "")

    def _variables(self):
        return self.paths.environment.read_text().split()

    def _systemctl(self, verb, *words):
        unit = words[-1] if words else ""
        if verb == "show":
            state = "active" if unit in self.active else "inactive"
            file = "enabled" if unit in self.enabled else "disabled"
            shown = f"ActiveState={state}\nInvocationID={self.starts}\nUnitFileState={file}"
            return Done(0, f"{shown}\nDropInPaths={self.drop_ins}")
        if verb in ("enable", "disable"):
            (self.enabled.add if verb == "enable" else self.enabled.discard)(unit)
        if verb in ("stop", "restart") or (verb, "--now" in words) == ("disable", True):
            self.active.discard(unit)
            if self.containers.pop(unit, None):
                self.events.append("cut" if self.now < self.busy_until else "stop")
        if verb == "restart":
            self._start()
        elif (verb, "--now" in words) == ("enable", True):
            self.active.add(unit)
        return None

    def _start(self):
        self.starts += 1
        self.loaded_at = self.now + self.seconds_to_load
        self.events.append("start")
        _, image, arguments = command_of(self.paths.unit.read_text())
        if EXITS not in arguments:
            words = ["serve", *arguments]
            self.containers[VLLM] = Container(image, self.images[image], words, self._variables())
            self.active.add(VLLM)

    def _docker(self, verb, *words):
        name = words[-1]
        if verb == "image":
            found = self.images.get(name)
            described = [{"Id": found, "RepoDigests": [f"vllm@{found}"]}]
            return Done(0, json.dumps(described)) if found else Done(1, "")
        if verb == "container":
            return self._inspect(self.containers.get(name))
        if verb == "pull":
            self.events.append("pull")
            if not (found := self.registry.get(name) or name.partition("@")[2]):
                return Done(1, "", "manifest unknown")
            self.images |= {name: found, found: found}
        elif verb == "run":
            self.events.append("download")
            if words[-2] not in self.hub:
                return Done(1, "", "RepositoryNotFoundError: 404")
            self.cache(words[-2], self.hub[words[-2]] if name == "main" else name)
        elif verb in ("start", "stop"):
            self.containers[name].running = verb == "start"
        elif verb == "update":
            self.containers[name].policy = words[0].removeprefix("--restart=")
        elif verb == "exec" and "rehearse" in words:
            return (
                self._forecast(json.loads(words[-1])) if "--planned" in words else self._rehearse()
            )
        elif verb == "exec":
            return self._verify() if "verify" in words else self.traffic
        return None

    def _inspect(self, one):
        if one is None:
            return Done(1, "")
        described = {
            "State": {"Running": one.running, "StartedAt": "then"},
            "Image": one.image_id,
            "Config": {"Image": one.image, "Cmd": one.words, "Env": one.variables},
            "HostConfig": {
                "RestartPolicy": {"Name": one.policy},
                "AutoRemove": one.removed_on_exit,
            },
        }
        return Done(0, json.dumps([described]))

    def _forecast(self, planned):
        planned = forecast_refusals.validated(planned)
        is_refused = (planned.context or self.longest_prompt) < self.longest_prompt
        return Done(0, encoded(Forecast(problems=("ops sent a long prompt",) * is_refused)))

    def _rehearse(self):
        words, now = self.serving.words, datetime.now(UTC)
        result = "worse" if WORSE in words else "inconclusive" if SLOW in words else "same"
        lost = Regression(
            agent="ops",
            measure="calls",
            message="No call.",
            exchange="a-1",
            after=Said(content="hi"),
        )
        agents = (AgentResult(agent="ops", result=result, summary=""),) * bool(self.longest_prompt)
        self.events += ["rehearse"] * len(agents)
        report = Rehearsal(
            id="r1",
            against="sidecar",
            started_at=now,
            since=now,
            result=result,
            summary="So it seems.",
            agents=agents,
            regressions=(lost,) * (WORSE in words),
        )
        return Done(0, encoded(report))

    def _verify(self):
        self.events.append("verify")
        if self.sidecar_says:
            return self.sidecar_says
        words, request = self.serving.words, self.history.live.request or {}
        leaks = LEAKS in words or request.get("skip_special_tokens")
        result = "fail" if leaks else "inconclusive" if SHY in words or CRASHES in words else "pass"
        if CRASHES in words:
            self._systemctl("stop", VLLM)
        probes = [
            {"name": "call", "result": result, "message": "seen", "evidence": {"text": "<|tool"}},
            {"name": "aside", "result": "fail", "message": "no say", "advisory": True},
        ]
        verdict = {"result": result, "summary": f"The probes say {result}.", "probes": probes}
        return Done(int(result == "fail"), json.dumps(verdict))
