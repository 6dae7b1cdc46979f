"""The host's values of the variables that a `ServerSpec` is made of, and its `vllm_instances`."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from ansible.plugins.lookup import LookupBase

from dgxlens_lint.deployment import INSTANCES, SETTINGS


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[dict[str, Any]]:
        names = [name for name in (*SETTINGS, INSTANCES) if name in variables]
        found = {name: self._templar.resolve_variable_expression(name) for name in names}
        if isinstance(entries := found.get(INSTANCES), list):
            found[INSTANCES] = [self._completed(entry, variables) for entry in entries]
        return [found]

    def _completed(self, entry: Any, variables: Any) -> Any:
        """So that the host's `vllm_image: x:v{{ vllm_version }}` follows an entry's own release."""
        if not isinstance(entry, Mapping):
            return entry  # the gate says what is wrong with it
        own = {name: value for name, value in entry.items() if name in SETTINGS}
        templar = self._templar.copy_with_new_env(available_variables=ChainMap(own, variables))
        inherited = [name for name in SETTINGS if name in variables and name not in own]
        return {**{name: templar.resolve_variable_expression(name) for name in inherited}, **entry}
