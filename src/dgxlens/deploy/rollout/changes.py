"""Two configs -> the settings in which they differ."""

import hashlib
import json
from collections.abc import Iterator
from typing import TypedDict

from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.paths import HostPaths, as_json
from dgxlens.deploy.rollout.secrets import MASK, masked
from dgxlens.deploy.rollout.unit_file import flags_of

_SECRET = ("environment.", "--api-key", "--api_key", "--hf-token", "--hf_token")


class Change(TypedDict):
    setting: str
    before: str | None
    after: str | None


def changes(before: Config | None, after: Config) -> list[Change]:
    old, new = _settings(before) if before else {}, _settings(after)
    # Against no unit at all, every option of Docker's would be listed, and none is news.
    comparable = before and before.unit and after.unit
    return [
        Change(setting=name, before=_shown(name, old.get(name)), after=_shown(name, new.get(name)))
        for name in {**new, **old}
        if old.get(name) != new.get(name)
        and (comparable or not name.startswith(("docker ", "environment.")))
    ]


def spelt(change: Change) -> str:
    setting, before, after = change["setting"], change["before"], change["after"]
    if before is None:
        return f"+ {setting} {after}".rstrip()
    if after is None:
        return f"- {setting} {before}".rstrip()
    return f"~ {setting} {before} -> {after}"


def file_diffs(paths: HostPaths, before: Config, after: Config) -> list[dict[str, str]]:
    """In the shape of Ansible's --diff. Of the environment it shows only the names."""

    def names(config: Config, mark: str) -> str:
        return "".join(
            f"{name}={MASK}{mark if before.variables.get(name, value) != value else ''}\n"
            for name, value in config.variables.items()
        )

    def told(config: Config) -> str:
        return as_json(config.deployment) if config.deployment else ""

    texts = {
        paths.unit: (masked(before.unit), masked(after.unit)),
        paths.environment: (names(before, ""), names(after, " (changed)")),
        paths.deployment: (told(before), told(after)),
    }
    return [
        {"before_header": str(path), "after_header": str(path), "before": old, "after": new}
        for path, (old, new) in texts.items()
        if old != new
    ]


def _settings(config: Config) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in _each_setting(config):
        if value is not None:
            found[name] = f"{found[name]} {value}" if name in found else value
    return found


def _each_setting(config: Config) -> Iterator[tuple[str, str | None]]:
    options, image, arguments = config.command
    told = config.deployment
    yield "container", config.container
    yield "release", told.get("release")
    yield "image", image or told.get("image")
    yield "image id", config.image_id and config.image_id.removeprefix("sha256:")[:12]
    (_, model), *flags = flags_of(arguments or told.get("arguments") or ())
    yield "model", model or told.get("model")
    yield "revision", config.revision
    yield from flags
    if config.template is not None:
        digest = hashlib.sha256(config.template.encode(errors="surrogateescape")).hexdigest()
        yield "chat template", f"sha256:{digest[:12]}"
    for name, value in (told.get("request") or {}).items():
        yield f"request.{name}", json.dumps(value)
    for name, value in config.variables.items():
        yield f"environment.{name}", value
    for name, value in flags_of(options)[1:]:
        yield f"docker {name}", value


def _shown(name: str, value: str | None) -> str | None:
    if value is None:
        return None
    return (
        MASK if name.startswith(_SECRET) or name in ("docker -e", "docker --env") else masked(value)
    )
