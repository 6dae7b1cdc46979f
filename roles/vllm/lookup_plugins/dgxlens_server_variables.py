"""The host's values of the variables that a `ServerSpec` is made of, and its `vllm_instances`."""

from typing import Any

from ansible.plugins.lookup import LookupBase

from dgxlens_lint.deployment import INSTANCES, SETTINGS


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[dict[str, Any]]:
        names = [name for name in (*SETTINGS, INSTANCES) if name in variables]
        return [{name: self._templar.resolve_variable_expression(name) for name in names}]
