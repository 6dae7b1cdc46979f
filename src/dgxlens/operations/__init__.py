"""All that can be asked of a sidecar, each thing declared once.

An **operation** is a function of a `DataDir`, a `Caller` and a request, under `@operation`. The
API's routes, its description and the clients all follow from that. `dispatch` is the only way to
run one: it checks the caller's right and the request, and writes the action log.

Every other module here is one subject, and is found by being here. What needs the detectors imports
them when it runs, as they are slow to load. No request names a server, or a path on the host.
"""

import importlib
import pkgutil
from functools import cache
from typing import Any

from dgxlens.operations.dispatch import Operation


@cache
def every_operation() -> list[Operation[Any, Any]]:
    names = sorted(found.name for found in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    declared = (each for module in modules for each in vars(module).values())
    return list(dict.fromkeys(each for each in declared if isinstance(each, Operation)))
