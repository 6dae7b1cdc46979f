"""Real Ansible runs the real roles, and no module reaches a host.

Each module's call is recorded and answered here. The rollout program runs for real, on the model
of a host in `rollout/host.py`. The molecule scenario does the same on a real one.
"""

import base64
import contextlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

from dgxlens.deploy import bundle
from dgxlens.deploy.sidecar import GENERATED
from tests.deploy import machines
from tests.deploy.rollout.host import SIDECAR, Host

ROOT = Path(__file__).parents[2]
MODEL = "google/gemma-4-E4B-it"


class Site:
    """A controller's folder, and what its plays have done to the hosts."""

    def __init__(self, folder, inventory="[gpu_hosts]\nspark\n", **facts):
        self.folder = folder
        described = machines.host(bundle=bundle.name("x86_64"))
        (folder / "facts.json").write_text(json.dumps(described | facts))
        (folder / "inventory").write_text(inventory)
        (folder / "calls.jsonl").touch()

    def play(self, playbook, *arguments, expect=0, **variables):
        settings = {"CONFIG": ROOT / "ansible.cfg", "ROLES_PATH": ROOT / "roles"}
        environment = {f"ANSIBLE_{name}": str(path) for name, path in settings.items()}
        environment |= {"DGXLENS_STATE": str(self.folder / "state"), "HF_TOKEN": ""}
        words = [playbook, "-i", self.folder / "inventory", "-e", json.dumps(variables), *arguments]
        done = subprocess.run(
            [sys.executable, "-m", __name__, self.folder, *words],
            cwd=ROOT,
            env=os.environ | environment,
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode == expect, done.stdout[-5000:] + done.stderr[-2000:]
        return done.stdout

    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls.jsonl").read_text().splitlines()]

    def files(self, host="spark"):
        """What the roles last wrote there, by path."""
        found = {}
        for call in self.calls():
            given = call["arguments"] if call["host"] == host else {}
            for entry in [*given.get("secrets", ()), *given.get("files", ())]:
                found[entry["path"]] = entry["content"]
            if "text" in given:
                found[f"/etc/systemd/system/{given['unit']}"] = given["text"]
        return found

    def host(self, name="spark"):
        return _host(self.folder, name)


def _host(folder, name):
    if (kept := folder / f"{name}.pickle").exists():
        return pickle.loads(kept.read_bytes())
    host = Host(folder / name)
    host.active.remove(SIDECAR)
    host.registry["vllm/vllm-openai:v0.31.0"] = "sha256:310"
    host.hub[MODEL] = "commit1"
    host.cache_folder = machines.OWN_CACHE.lstrip("/")
    return host


def save(host):
    Path(f"{host.root}.pickle").write_bytes(pickle.dumps(host))


def _answer(folder, name, module, given):
    host = _host(folder, name)
    answer = {}
    if module == "dgxlens_host":
        answer["host"] = json.loads((folder / "facts.json").read_text())
    elif module == "dgxlens_rollout":
        with contextlib.redirect_stdout(None):
            answer["answer"] = host.ask(json.loads(base64.b64decode(given["order"])))
    elif module == "dgxlens_service":
        host.active.add(given["unit"].removesuffix(".service"))
        host.write(f"etc/systemd/system/{given['unit']}", given["text"])
        answer["healthy"] = True
    elif module == "dgxlens_files":
        for entry in given.get("folders", ()):
            (host.root / entry["path"].lstrip("/")).mkdir(parents=True, exist_ok=True)
        for entry in given.get("files", ()):
            host.write(entry["path"].lstrip("/"), entry["content"])
        answer["generated"] = {one: f"the-{one}" for one in (*GENERATED, "admin-password")}
        answer["notes"] = []
    elif module == "dgxlens_served":
        live = json.loads(host.paths.deployment.read_text())
        client = {"key": "the-api-key", "model": "default", "title": live["model"], "images": False}
        client |= {"request": live["request"], "context": 131072, "output": 16384, "seconds": 3600}
        answer = {"problem": None, "live": live, "client": client}
    elif module == "dgxlens_running_vllm":
        answer["running"] = json.loads((folder / "facts.json").read_text())["running"]
    elif module == "dgxlens_model_size":
        answer["size_gb"] = json.loads((folder / "facts.json").read_text()).get("model_size_gb")
    elif module == "file" and given["state"] == "touch":
        Path(given["path"]).touch()
    elif module == "stat":
        answer["stat"] = {"exists": (host.root / given["path"].lstrip("/")).exists()}
    elif module == "find":
        answer["files"] = [{"path": str(path)} for path in host.paths.units.iterdir()]
    elif module == "uri":
        answer["status"] = 200
    elif module == "setup":
        answer["ansible_facts"] = {}
    save(host)
    return answer


def _main(folder):
    from ansible.cli.playbook import main
    from ansible.plugins.action import ActionBase

    def execute(action, module_name=None, module_args=None, task_vars=None, **_):
        module = (module_name or action._task.action).rpartition(".")[2]
        given = action._task.args if module_args is None else module_args
        call = {"host": task_vars["inventory_hostname"], "module": module, "arguments": given}
        line = json.dumps(call)
        with (folder / "calls.jsonl").open("a") as calls:
            print(line, file=calls)
        return _answer(folder, call["host"], module, json.loads(line)["arguments"])

    def refuse(*arguments, **_):
        raise AssertionError(f"A task tried to reach a host: {arguments[1:]}")

    ActionBase._execute_module = execute
    ActionBase._early_needs_tmp_path = lambda _: False
    ActionBase._low_level_execute_command = refuse
    main(["ansible-playbook", *sys.argv[2:]])


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
