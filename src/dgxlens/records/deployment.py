"""What was serving upstream when an exchange took place."""

from msgspec import Struct


class Deployment(Struct, frozen=True, kw_only=True):
    """The contents of the sidecar's `--deployment` file. None means "not known"."""

    release: str | None = None
    image: str | None = None
    model: str | None = None
    served_name: str | None = None
    arguments: tuple[str, ...] | None = None  # what follows `vllm serve`
    managed: bool | None = None
