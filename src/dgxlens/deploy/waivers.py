"""Waivers: a rule that the operator accepts, with the reason."""

import difflib
from collections.abc import Mapping

from dgxlens.errors import UserError
from dgxlens_lint.gate import RULE_IDS

_EXAMPLE = 'vllm_lint_waivers: [{rule: RULE, reason: "why this is safe here"}]'


def read_waivers(entries: object) -> dict[str, str]:
    """Rule -> reason."""
    if not isinstance(entries, list) or not all(isinstance(one, Mapping) for one in entries):
        raise UserError(f"vllm_lint_waivers must be a list such as this. {_EXAMPLE}")
    waivers = {}
    for entry in entries:
        rule, reason = str(entry.get("rule") or "").strip(), entry.get("reason")
        if rule not in RULE_IDS:
            nearest = difflib.get_close_matches(rule, RULE_IDS, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else _EXAMPLE
            raise UserError(f"vllm_lint_waivers names {rule!r}, which is no rule. {advice}")
        if not isinstance(reason, str) or not reason.strip():
            raise UserError(f"The waiver of {rule} gives no reason. {_EXAMPLE}")
        waivers[rule] = reason.strip()
    return waivers


def how_to_waive(rules: list[str]) -> str:
    entries = [f"    - {{rule: {rule}, reason: WHY}}" for rule in rules]
    return "\n".join(["To deploy it all the same, set:", "  vllm_lint_waivers:", *entries])
