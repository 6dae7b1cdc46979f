"""Send `dashboards` from the controller to the Grafana at `url`, with `token`."""

from typing import Any

from ansible.plugins.action import ActionBase

from dgxlens.deploy.monitoring.grafana import Grafana
from dgxlens.errors import UserError


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        given = self._task.args
        try:
            grafana = Grafana(given["url"], given["token"])
            sent = grafana.supply(given["dashboards"], dry_run=self._task.check_mode)
        except UserError as error:
            return {"failed": True, "msg": str(error)}
        return {"changed": bool(sent), "sent": sent}
