"""The budget's `pause` key ▶ the rules by which the recorder pauses."""

import re
from datetime import timedelta

from msgspec.structs import replace

from dgxlens.monitor.budget.fields import Field, spelt
from dgxlens.records.pause import PauseRule

UNTIL_RESUMED = "until-resumed"
GIVE_PRICES = "Give the prices of their models in wirelog_prices or --prices."


def read_pause_rule(agent: str, field: Field) -> PauseRule:
    given, rule = field.fields("stuck", "tokens_a_day", "dollars_a_day"), PauseRule(agent=agent)
    if stuck := given.get("stuck"):
        if stuck.text().lower() == UNTIL_RESUMED:
            rule = replace(rule, when_stuck=True)
        elif stuck.text()[0].isdigit():
            length = stuck.length(timedelta(seconds=1), timedelta(days=366))
            rule = replace(rule, when_stuck=True, stuck_for=length)
        else:
            stuck.refuse(f"`stuck` says for how long: a time such as 1h, or {UNTIL_RESUMED}.")
    if tokens := given.get("tokens_a_day"):
        rule = replace(rule, tokens_a_day=max(1, int(_amount(tokens, "500k or 20M"))))
    if dollars := given.get("dollars_a_day"):
        rule = replace(rule, dollars_a_day=_amount(dollars, "20 or 2.50"))
    return rule


def in_words(rule: PauseRule) -> str:
    length = f"for {spelt(rule.stuck_for)}" if rule.stuck_for else "until it is resumed"
    cases = [
        f"in a stuck conversation {length}" if rule.when_stuck else "",
        f"at {rule.tokens_a_day:,} tokens a day" if rule.tokens_a_day else "",
        f"at ${rule.dollars_a_day:,.2f} a day" if rule.dollars_a_day else "",
    ]
    return f"paused {', and '.join(filter(None, cases))}" if any(cases) else "never paused"


def _amount(field: Field, example: str) -> float:
    """A comma is refused: it groups thousands for some, and is a decimal point for others."""
    text = field.text().lower().replace("_", "").removeprefix("$")
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?([km]?)", text)
    if not found or not float(found[1]):
        field.refuse(f"{field.name} must be a number above 0, such as {example}.")
    return float(found[1]) * {"": 1, "k": 1e3, "m": 1e6}[found[2]]
