"""Write `files`, which maps names to texts, into the controller's folder for a host.

All count as secrets. `host` names another host than the task's, and `server` one of its servers.
"""

from typing import Any

from ansible.plugins.action import ActionBase

from dgxlens.deploy import hosts
from dgxlens.errors import UserError


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False
    _supports_check_mode = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        given = self._task.args
        host = given.get("host", task_vars["inventory_hostname"])
        try:
            server = given.get("server", hosts.DEFAULT_SERVER)
            return {"changed": hosts.keep(host, server, given["files"])}
        except UserError as error:
            return {"failed": True, "msg": str(error)}
