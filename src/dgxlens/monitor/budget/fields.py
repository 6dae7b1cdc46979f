"""YAML ▶ values, with the line of each mistake.

Every scalar is read as text, so an agent called `no` or `007` keeps its name. Unlike the linter's
reader, which must see a file as other programs do, this refuses a key that is given twice.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from enum import StrEnum
from typing import NoReturn, TypeVar

import yaml

from dgxlens.errors import UserError
from dgxlens.records.times import moment_of

LONGEST_TEXT = 200

_Choice = TypeVar("_Choice", bound=StrEnum)
_EPOCH = datetime.fromtimestamp(0, UTC)
_LENGTH = re.compile(r"(?:[0-9]+(?:\.[0-9]+)? ?[A-Za-z]+ ?){1,5}")
_PERCENT = re.compile(r"([0-9]{0,3}\.?[0-9]{1,9}) ?%")
_ONE_IN = re.compile(r"([0-9]{1,9}) ?(?:in|/) ?([1-9][0-9]{0,8})")
_MERGE = "<<"
_JOINERS = dict.fromkeys([0x200C, 0x200D])  # in emoji, and in Persian
_NULLS = ("", "~", "null")
_SLIPS = {
    r"\s*\*": ' A name or a cron line that begins with * needs quotes: "*".',
    r".*[:-]\s+\*": ' A name or a cron line that begins with * needs quotes: "*/5 * * * *".',
    r" *\t": " Indent with spaces, not tabs.",
    r"```": " Remove the lines of backticks.",
}


@dataclass(frozen=True)
class Field:
    file: str
    name: str  # how a message refers to it
    node: yaml.Node

    def refuse(self, problem: str) -> NoReturn:
        raise UserError(f"{self.file}:{self.node.start_mark.line + 1}: {problem}")

    def named(self) -> list[tuple["Field", "Field"]]:
        """A mapping whose keys the user chooses: each key and its value."""
        if self._is_null:
            return []
        if not isinstance(self.node, yaml.MappingNode):
            self.refuse(f"{self.name} must be a mapping, with a `key: value` on each line.")
        keys = [Field(self.file, f"a key of {self.name}", key) for key, _ in self.node.value]
        values = (value for _, value in self.node.value)
        return [
            (key, Field(self.file, f"`{key.text()}`", value))
            for key, value in zip(keys, values, strict=True)
        ]

    def fields(self, *allowed: str) -> dict[str, "Field"]:
        """With those that `<<: *anchor` brings in, where this has none of its own."""
        found, seen = self._own_fields(allowed), [self.node]
        while merged := found.pop(_MERGE, None):
            if merged.node in seen:
                merged.refuse("`<<` leads back to its own mapping.")
            seen.append(merged.node)
            found = merged._own_fields(allowed) | found
        return found

    def _own_fields(self, allowed: Collection[str]) -> dict[str, "Field"]:
        found: dict[str, Field] = {}
        for key, value in self.named():
            name = key.text().lower().replace("-", "_")
            if name not in (*allowed, _MERGE):
                key.refuse(f"{self.name} has no key `{key.text()}`. {advice(name, allowed)}")
            if name in found:
                key.refuse(f"`{name}` is given twice. Join the two, or remove one.")
            found[name] = value
        return found

    def items(self) -> list["Field"]:
        if self._is_null:
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            self.refuse(f"{self.name} must be a list. Begin each rule with `- `.")
        return [Field(self.file, f"a rule under {self.name}", node) for node in self.node.value]

    def text(self, longest: int = LONGEST_TEXT) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            self.refuse(f"{self.name} must be one value, not a list or a mapping.")
        text: str = re.sub(r"\s*\n\s*|[\t\xa0\u202f]", " ", self.node.value).strip()
        if not text:
            self.refuse(f"{self.name} has no value. Give one, or remove the line.")
        if len(text) > longest or not text.translate(_JOINERS).isprintable():
            self.refuse(f"{self.name} must be at most {longest} printable characters.")
        return text

    def choice(self, choices: type[_Choice]) -> _Choice:
        word = self.text().lower()
        if word not in list(choices):
            self.refuse(f"{self.name} cannot be `{word}`. {advice(word, list(choices))}")
        return choices(word)

    def length(self, least: timedelta, most: timedelta) -> timedelta:
        text = "0s" if self.text() == "0" else self.text()
        try:
            length = _LENGTH.fullmatch(text) and moment_of(text, _EPOCH, UTC, ahead=True) - _EPOCH
        except UserError:
            length = None
        if length is None:
            self.refuse(f"{self.name} must be a length of time, such as 90s, 10m, 1h30m or 7d.")
        if not least <= length <= most:
            self.refuse(f"{self.name} must be from {spelt(least)} to {spelt(most)}.")
        return length

    def rate(self) -> float:
        """A bare number is refused: 0.5 could be meant as a half, or as half a percent."""
        text = self.text().lower()
        if percent := _PERCENT.fullmatch(text):
            rate = float(percent[1]) / 100
        elif share := _ONE_IN.fullmatch(text):
            rate = int(share[1]) / int(share[2])
        else:
            self.refuse(f"{self.name} must be like 0.5% or 1 in 200.")
        if not 0 < rate <= 1:
            self.refuse(f"{self.name} must be over 0% and at most 100%. For none, use `never`.")
        return rate

    @property
    def _is_null(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and self.node.value.lower() in _NULLS


def document(content: bytes, file: str) -> Field | None:
    """None if it holds nothing."""
    try:
        node = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.line if error.problem_mark else 0
        line = "".join(content.decode(errors="replace").splitlines()[at : at + 1])
        slip = next((hint for sign, hint in _SLIPS.items() if re.match(sign, line)), "")
        if not slip and b":\xc2\xa0" in content:
            at = content.partition(b":\xc2\xa0")[0].count(b"\n")
            slip = " A no-break space (U+00A0) follows the colon. Type a plain one."
        raise UserError(
            f"{file}:{at + 1}: this is not valid YAML: {error.problem}.{slip}"
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise UserError(f"{file} is not text in UTF-8, or holds control characters.") from None
    except RecursionError:
        raise UserError(f"{file} nests too deeply to be a budget.") from None
    return Field(file, "the budget", node) if node else None


def advice(typed: str, known: Collection[str]) -> str:
    close = get_close_matches(typed, known, 1, 0.7)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."


def spelt(length: timedelta) -> str:
    """As the file and PromQL both write it: 1h30m."""
    seconds, parts = round(length.total_seconds()), []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, seconds = divmod(seconds, size)
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"
