"""A vLLM that someone else started: lint it, say what is live, and whether it can be taken over."""

import ipaddress
from collections.abc import Mapping
from typing import Any, TypedDict

from dgxlens.deploy.gate import judge
from dgxlens.deploy.host import Host, Listener, listener_on
from dgxlens.deploy.servers import spec_of, takes_over
from dgxlens_lint.deployment import ServerSpec
from dgxlens_lint.gate import check_running

# Where the sidecar finds both the container and what replaces it.
_ON_LOOPBACK = ("", "0.0.0.0", "::", "127.0.0.1")


class Running(TypedDict):
    status: int | None
    """Of GET /v1/models; None if nothing answered."""
    release: str | None
    served_name: str | None
    model: str | None
    argv: list[str] | None
    config_text: str | None


def examine(running: Running, server: Mapping[str, Any], host: Host) -> dict[str, Any]:
    """For the play: what stops the deploy, what the operator should know, and what is live."""
    spec = spec_of(server)
    listener = listener_on(host, spec.port)
    is_replaced = takes_over(spec, host)
    # A server that is not ours keeps its own thinking switch.
    request = {"request": {"skip_special_tokens": spec.skip_special_tokens}}
    return {
        "problem": takeover_problem(running, listener, spec)
        if is_replaced
        else problem(running, spec.port),
        "notes": notes(running, listener, spec) if listener and not is_replaced else [],
        "deployment": listener and deployment(running, listener) | request,
    }


def problem(running: Running, port: int) -> str | None:
    """Why the sidecar cannot stand in front of it."""
    if running["status"] in (401, 403):
        return (
            f"vLLM on port {port} asks for its API key.\n  fix: Put that key in"
            " wirelog_upstream_key. To let clients keep it, add it to wirelog_api_keys too."
        )
    if running["status"] != 200:
        return (
            f"vllm_managed is false, and no vLLM answers on port {port}.\n"
            "  fix: Start it, or set vllm_port to the port that it listens on."
        )
    return None


def notes(running: Running, listener: Listener, spec: ServerSpec) -> list[str]:
    found = []
    if running["argv"] is None:
        found.append("vLLM's flags were not linted: no `vllm serve` was found behind its port.")
    else:
        report = check_running(
            running["argv"],
            image=listener["image"],
            release=running["release"],
            config_text=running["config_text"],
        )
        if text := judge(report, spec).report:
            found.append(f"The flags that vLLM runs with:\n{text}")
    if not ipaddress.ip_address(listener["address"] or "0.0.0.0").is_loopback:
        found.append(
            f"vLLM itself listens on {listener['address']}. What is sent straight to port"
            f" {listener['port']} is not logged, so move your clients, then bind it to 127.0.0.1."
        )
    return found


def deployment(running: Running, listener: Listener) -> dict[str, Any]:
    return {
        "release": running["release"],
        "image": listener["image"],
        "model": running["model"],
        "served_name": running["served_name"],
        "arguments": _after_serve(running["argv"] or []),
        "managed": False,
    }


def _after_serve(argv: list[str]) -> list[str] | None:
    for index, word in enumerate(argv, 1):
        if word == "serve" or word.startswith("vllm.entrypoints."):
            return argv[index:]
    return None


def takeover_problem(running: Running, listener: Listener | None, spec: ServerSpec) -> str | None:
    port, name = spec.port, spec.take_over
    if not listener or listener["container"] != name:
        why, fix = f"does not listen on port {port}", "Set vllm_port to the port that it has"
    elif listener["address"] not in _ON_LOOPBACK:
        why, fix = f"listens on {listener['address']} alone", "Have it listen on 127.0.0.1"
    elif running["status"] in (200, 401, 403):
        return problem(running, port)
    else:
        why, fix = f"does not answer on port {port}", "Wait until it has started"
    return (
        f"The container {name} {why}, so it cannot be the rollback target.\n"
        f"  fix: {fix}, or stop it and deploy without vllm_take_over."
    )
