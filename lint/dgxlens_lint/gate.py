"""The linter for those who hold a plan or a command line: the playbook and the sidecar."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dgxlens_lint.findings import Finding, LintError, Report, Unchecked
from dgxlens_lint.readers.launches import vllm_arguments
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.rules import judge, rules
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.syntax.tree import Node, Unreadable
from dgxlens_lint.text import Label, Source, Text

if TYPE_CHECKING:
    from dgxlens_lint.deployment import Plan

__all__ = ["RULE_IDS", "check_plan", "check_running", "rejects", "thinks"]

RULE_IDS = frozenset(rules())

# These are harmless on some releases only, and the fault has come back before.
_INCONSISTENT = ("reasoning-parser-without-thinking", "special-tokens-stripped")


def rejects(finding: Finding) -> bool:
    """Whether a finding stops a deploy."""
    return finding.severity == "error" or finding.rule in _INCONSISTENT


def check_plan(plan: "Plan", client_paths: Sequence[str | Path] = ()) -> Report:
    """Lint what the role is about to install, with the user's own client configs if given.

    Raises LintError if one of those cannot be read.
    """
    from dgxlens_lint.readers.plan import server_of

    server = server_of(plan)
    setups = [Setup(server, client) for client in server.own_clients]
    if not client_paths:
        return judge(setups)
    from dgxlens_lint._run import clients_for

    clients, unchecked = clients_for(server, client_paths)
    return judge([*setups, *(Setup(server, client) for client in clients)], unchecked)


def check_running(
    argv: Sequence[str],
    *,
    image: str | None = None,
    release: str | None = None,
    config_text: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> Report:
    """Lint a server from its whole command line, or from what follows `vllm serve`.

    `config_text` is the file that --config names. `request` is what a client adds to a request.
    """
    try:
        return judge([_running(argv, image, release, config_text, request)])
    except LintError as error:
        return Report(unchecked=(Unchecked(str(error), "command line"),))


def thinks(
    argv: Sequence[str],
    *,
    image: str | None = None,
    release: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> bool | None:
    """Whether the model thinks about such a request; None if that cannot be told."""
    return _running(argv, image, release, None, request).thinking.is_on


def _running(
    argv: Sequence[str],
    image: str | None,
    release: str | None,
    config_text: str | None,
    request: Mapping[str, Any] | None,
) -> Setup:
    at, asked = Label("command line").text, Label("request").text
    words = [at.derive(word) for word in argv]
    server = ServerConfig(
        at=at,
        words=words[vllm_arguments(words) or 0 :],
        config=None if config_text is None else _config(Source("config file", config_text).text),
        image=at.derive(image) if image else None,
        release=at.derive(release) if release else None,
    )
    client = None if request is None else Client(asked, Node.of(request, asked), is_for_vllm=True)
    return Setup(server, client)


def _config(text: Text) -> Node:
    from dgxlens_lint.syntax import yaml_tree

    try:
        return yaml_tree.document(text)
    except Unreadable as error:
        raise LintError(f"the config file cannot be read: {error}") from None
