"""All that the supervisor needs to start its children."""

from dataclasses import dataclass
from pathlib import Path

from dgxlens.relay.settings import Settings


@dataclass(frozen=True)
class Config:
    relay: Settings
    listen: list[str]  # HOST:PORT
    admin: list[str]
    admin_token_file: Path
    recorder_flags: list[str]

    @property
    def data(self) -> Path:
        return Path(self.relay.data)
