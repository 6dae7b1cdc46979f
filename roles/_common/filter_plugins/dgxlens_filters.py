"""Give the roles the filters of `dgxlens.deploy`."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# A checkout also works with an Ansible that was installed apart from dgxlens.
if not find_spec("dgxlens"):
    sys.path += [str(Path(__file__).resolve().parents[3] / folder) for folder in ("src", "lint")]

from dgxlens.deploy.filters import FILTERS


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return FILTERS
