"""Build the sidecar's bundle on the controller, and return its `path`."""

from typing import Any

from ansible.plugins.action import ActionBase

from dgxlens.deploy import bundle
from dgxlens.errors import UserError


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False
    _supports_check_mode = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return {"changed": False, "path": str(bundle.build(self._task.args["architecture"]))}
        except UserError as error:
            return {"failed": True, "msg": str(error)}
