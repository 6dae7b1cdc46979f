"""The sidecar in front of a server: where it listens, and the verdict of `verify` inside it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dgxlens.deploy.rollout.config import VerifyState
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths, read

_SECONDS = 3600
_MAX_SHOWN = 10
_STANDINGS: dict[str, VerifyState] = {
    "pass": "passed",
    "fail": "failed",
    "inconclusive": "inconclusive",
}


def has_sidecar(machine: Machine, paths: HostPaths) -> bool:
    return machine.is_active(paths.name("wirelog"))


def in_the_sidecar(paths: HostPaths, *words: str) -> list[str]:
    return ["docker", "exec", paths.name("wirelog"), "python3", "-m", "dgxlens", *words]


def upstream_status(machine: Machine, paths: HostPaths, path: str) -> int | None:
    """What the server answers at the sidecar's address for it, and to the sidecar's key."""
    key = (read(_settings(paths) / "upstream-key") or "").strip()
    upstream = _argument(paths, "upstream")
    return machine.status_of(upstream + path, key) if upstream else None


def address(paths: HostPaths) -> dict[str, Any] | None:
    """As it was deployed, for a play that writes client settings without the inventory."""
    unit = read(paths.units / f"{paths.name('wirelog')}.service") or ""
    relay, admin = (re.search(rf"--{flag}=\S+:(\d+)", unit) for flag in ("listen", "admin"))
    if not (relay and admin and (name := _argument(paths, "admin-name"))):
        return None
    return {
        "name": paths.server,
        "suffix": paths.suffix,
        "address": (_argument(paths, "upstream") or "").removeprefix("http://"),
        "wirelog_port": int(relay[1]),
        "wirelog_admin_port": int(admin[1]),
        "public_name": name,
        "scheme": "https" if _argument(paths, "tls-cert") else "http",
    }


def _argument(paths: HostPaths, flag: str) -> str | None:
    found = re.search(rf"^--{flag}=(.+)", read(_settings(paths) / "arguments") or "", re.M)
    return found[1] if found else None


def _settings(paths: HostPaths) -> Path:
    return paths.root / f"etc/dgxlens/wirelog{paths.suffix}"


class VerifyResult(NamedTuple):
    standing: VerifyState
    summary: str
    verdict: str | None = None
    evidence: Sequence[str] = ()


def probe(
    machine: Machine, paths: HostPaths, reason: str, say: Callable[[str], None]
) -> VerifyResult:
    if not has_sidecar(machine, paths):
        return VerifyResult("unprobed", "No sidecar runs on this host to send the probes through.")
    command = in_the_sidecar(paths, "verify", "--format", "json", "--reason", reason)
    done = machine.run(*command, seconds=_SECONDS, progress=lambda _: say("the probes are running"))
    try:
        verdict = json.loads(done.output)
        result = verdict["result"]
        deciding = [one for one in verdict["probes"] if not one.get("advisory")]
        unhappy = [one for one in deciding if one["result"] == result != "pass"]
        return VerifyResult(
            _STANDINGS[result], verdict["summary"], result, list(_evidence(unhappy))
        )
    except (ValueError, TypeError, KeyError):
        # No probe is sent to a server that refuses the key, and no client gets through either.
        if upstream_status(machine, paths, "/v1/models") in (401, 403):
            fix = "fix: put vLLM's API key in wirelog_upstream_key, or give vLLM none"
            return VerifyResult("failed", "vLLM refuses the sidecar's requests.", "fail", [fix])
        return VerifyResult("unprobed", f"The probes could not run: {done.complaint}")


def _evidence(probes: list[dict[str, Any]]) -> Iterator[str]:
    for one in probes[:_MAX_SHOWN]:
        where = f" (dgxlens show {one['exchange']})" if one.get("exchange") else ""
        yield f"{one['name']}: {one['message']}{where}"
        if text := (one.get("evidence") or {}).get("text"):
            yield f"  saw: {json.dumps(text)}"
    if len(probes) > _MAX_SHOWN:
        yield f"and {len(probes) - _MAX_SHOWN} more"
    causes = {one["cause"]["summary"]: one["cause"] for one in probes if one.get("cause")}
    for summary, cause in causes.items():
        yield f"cause: {summary}" + (f" [{cause['rule']}]" if cause.get("rule") else "")
        if cause.get("fix"):
            yield f"  fix: {cause['fix']}"
