"""One broken file must not take a whole view down, nor pass for an empty one."""

import logging
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from dgxlens.errors import UserError

_T = TypeVar("_T")


class Loaded(NamedTuple, Generic[_T]):
    value: _T | None = None
    problem: str | None = None


def load(read: Callable[[], _T]) -> Loaded[_T]:
    try:
        return Loaded(read())
    except (UserError, OSError) as error:
        return Loaded(problem=str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("a part of the page failed")
        fault = type(error).__name__
        return Loaded(problem=f"a fault in dgxlens ({fault}). The sidecar's output has its trace.")
