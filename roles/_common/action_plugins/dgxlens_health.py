"""Wait for a unit in short rounds, so that a model's long start shows its progress."""

import time
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

ROUND_SECONDS = 15


class ActionModule(ActionBase):  # type: ignore[misc]
    _supports_check_mode = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        unit, limit = self._task.args["unit"], int(self._task.args["timeout"])
        arguments = {**self._task.args, "timeout": min(limit, ROUND_SECONDS)}
        began = time.monotonic()
        while True:
            seen = self._execute_module(module_args=arguments, task_vars=task_vars)
            if seen.get("failed") or seen["state"] == "healthy":
                return dict(seen)
            waited = int(time.monotonic() - began)
            lines = seen["lines"] or ["(it has printed nothing)"]
            if seen["state"] == "exited" or waited >= limit:
                what = "exited" if seen["state"] == "exited" else f"is not up after {waited} s"
                report = [f"{unit} {what}. Its last lines:", *lines, f"More: journalctl -u {unit}"]
                return {"failed": True, "msg": "\n".join(report)}
            arguments["invocation"] = seen["invocation"]
            host, clock = task_vars["inventory_hostname"], f"{waited // 60}:{waited % 60:02}"
            Display().display(f"starting: [{host}] {clock} {lines[-1][:160]}")
