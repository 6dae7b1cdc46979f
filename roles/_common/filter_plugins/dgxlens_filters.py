"""Give the roles the filters of `dgxlens.deploy`."""

from collections.abc import Callable
from typing import Any

from dgxlens.deploy.filters import FILTERS


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return FILTERS
