"""What was serving upstream when an exchange took place."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Deployment(Struct, frozen=True, kw_only=True):
    """The contents of the sidecar's `--deployment` file. None means "not known"."""

    release: str | None = None
    image: str | None = None
    model: str | None = None
    served_name: str | None = None
    arguments: tuple[str, ...] | None = None  # what follows `vllm serve`
    managed: bool | None = None
    request: dict[str, Any] | None = None  # the fields that clients are meant to send
    deployed_at: datetime | None = None  # if the file does not say, when it was written
