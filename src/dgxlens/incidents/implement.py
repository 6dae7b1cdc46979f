"""Step 4: the diff of the fix, from the deploy history, the deployment file and the server."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from dgxlens.datadir import DataDir
from dgxlens.records import Deployment
from dgxlens.records.incident import Implementation
from dgxlens.records.replay import Change
from dgxlens.replay.changes import described
from dgxlens.replay.redaction import public_arguments, public_text, without_credentials

_NOTED = "A change was noted."


def given(*told: Implementation | str | None) -> Implementation | None:
    """The changes that people have told of, as one."""
    diffs = [each if isinstance(each, str) else each.noted for each in told if each]
    whole = public_text("\n".join(diff.strip("\n") for diff in diffs if diff))
    return Implementation(at=datetime.now(UTC), summary=_NOTED, noted=whole) if whole else None


def implement(
    data: DataDir,
    since: datetime,
    failing: Deployment,
    release: str | None,
    changes: Sequence[Change],
    told: Implementation | None,
) -> Implementation:
    """`failing` is what showed the signal at `since`, and `release` is what runs now."""
    history = data.deploys()
    deploys = [each for each in reversed(history.deploys) if each.finished_at > since]
    lines = [
        line
        for deploy in deploys
        if deploy.changes
        for line in (f"deploy {deploy.id}: {deploy.result}", *map(str, deploy.changes))
    ]
    if not lines and history.live and failing.arguments:
        lines = deployment_diff(failing, history.live)
    if not lines and release and failing.release:
        lines = deployment_diff(Deployment(release=failing.release), Deployment(release=release))
    said = ["The server's settings changed."] * bool(lines)
    said += ["The clients' requests changed."] * bool(changes)
    said += [told.summary] if told else []
    lines += [public_text(f"request: {described(change)}") for change in changes]
    blind = "" if history.live else " With no --deployment, the sidecar cannot see vLLM's flags."
    return Implementation(
        at=datetime.now(UTC),
        summary=" ".join(said) or f"No change was seen.{blind}",
        diff="\n".join(lines),
        noted=told.noted if told else "",
    )


def deployment_diff(before: Deployment, after: Deployment) -> list[str]:
    old, new = list(_settings(before)), list(_settings(after))
    removed = (f"- {line}" for line in old if line not in new)
    return [*removed, *(f"+ {line}" for line in new if line not in old)]


def _settings(deployment: Deployment) -> Iterator[str]:
    for name in ("release", "image", "model", "served_name"):
        if value := getattr(deployment, name):
            yield f"{name} {value}"
    flags: list[str] = []
    for word in public_arguments(deployment.arguments or ()):
        if word.startswith("--"):
            flags.append(word.replace("=", " ", 1))
        elif flags:
            flags[-1] += f" {word}"
        elif word != deployment.model:
            yield f"model {word}"
    yield from flags
    for name, value in without_credentials(deployment.request or {}).items():
        yield f"request.{name} {json.dumps(value, sort_keys=True)}"
