"""Where one server's things are, and how they are written."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from dgxlens.errors import UserError

NOTHING_DEPLOYED = "Nothing is deployed here."


@dataclass(frozen=True)
class HostPaths:
    server: str = "default"
    root: Path = Path("/")

    @classmethod
    def of_every_server(cls, root: Path) -> list["HostPaths"]:
        """Those that have a unit, which after a teardown none has."""
        units = root / "etc/systemd/system"
        names = {
            unit.stem.removeprefix(f"dgxlens-{part}").removeprefix("-") or "default"
            for part in ("vllm", "wirelog")
            for unit in units.glob(f"dgxlens-{part}*.service")
        }
        return [cls(name, root) for name in sorted(names)]

    @classmethod
    def of_one_server(cls, root: Path, name: str) -> "HostPaths":
        """With no name, the host's only one."""
        every = cls.of_every_server(root)
        meant = [paths for paths in every if name in ("", paths.server)]
        if len(meant) != 1:
            names = ", ".join(paths.server for paths in every)
            advice = f"Name one of its servers, as in HOST/SERVER: {names}."
            raise UserError(advice if every else NOTHING_DEPLOYED)
        return meant[0]

    def name(self, part: str) -> str:
        """Of the unit and the container: `part` is vllm, wirelog, rollout, fetch and so on."""
        return f"dgxlens-{part}{self.suffix}"

    @property
    def units(self) -> Path:
        return self.root / "etc/systemd/system"

    @property
    def unit(self) -> Path:
        return self.units / f"{self.name('vllm')}.service"

    @property
    def settings(self) -> Path:
        return self.root / f"etc/dgxlens/vllm{self.suffix}"

    @property
    def environment(self) -> Path:
        return self.settings / "environment"

    @property
    def token(self) -> Path:
        return self.settings / "hf-token"

    @property
    def template_copy(self) -> Path:
        """Stands in after a rollback for a chat template that has been edited since."""
        return self.settings / "restored-chat-template.jinja"

    @property
    def kernels(self) -> Path:
        return self._data("vllm")

    @property
    def log(self) -> Path:
        return self._data("wirelog")

    @property
    def state(self) -> Path:
        """Root's alone: the journal holds each config's environment."""
        return self._data("rollout")

    @property
    def live(self) -> Path:
        """The sidecar reads this folder, so nothing in it is secret."""
        return self._data("live")

    @property
    def deployment(self) -> Path:
        return self.live / "deployment.json"

    def make_folders(self) -> None:
        for folder in (self.settings, self.kernels, self.state):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
        self.live.mkdir(exist_ok=True)
        self.live.chmod(0o755)

    @property
    def suffix(self) -> str:
        return "" if self.server == "default" else f"-{self.server}"

    def _data(self, part: str) -> Path:
        return self.root / f"var/lib/dgxlens/{part}{self.suffix}"


def as_json(record: object) -> str:
    return json.dumps(record, indent=4, sort_keys=True) + "\n"


def read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Whole or not at all, also across a power cut. The same text again leaves the time alone."""
    if read(path) != text:
        draft = path.with_name(f".{path.name}.new")
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(path)
    path.chmod(mode)
