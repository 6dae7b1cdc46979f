"""A shell's conditions, loops and calls.

Where a condition cannot be decided, both ways are followed. A variable on which they disagree is
unknown from there on.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dgxlens_lint.readers import launches, shell_conditions
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.syntax import words
from dgxlens_lint.syntax.bash import Script, Statement
from dgxlens_lint.text import Text

Way = Callable[[], object]

_MOST_DEPTH = 12
_MOST_TURNS = 50
_LOCAL = r"\blocal +(?:-\w+ +)*(\w+(?: +\w+\b)*)"
_SETS = r"(?<![\w$-])(\w+)(?:\[.{0,99}\])?(?:\+|:)?=(?![=~])|\b(?:for|unset|printf -v) +(\w+)"
_REACHES_OUT = (
    r"(?m)\b(source|eval|read|mapfile|readarray|pip3?|uv|run|serve)\s|\.sh\b|<<"
    r"|^\s*\. |\[@\]|^\s*(exec |nohup )?\"?\$"
)
_GIVES_UP = r"\b(exit|return [1-9]|die|usage|fail|fatal)\b"
_BEFORE_A_DEFAULT = r"""\$\{(\w+):?[-=]["']?$"""


class Choice(NamedTuple):
    """Giving a variable or an argument this value takes a branch that its default does not."""

    name: str
    value: Text


class Flow(ABC):
    def __init__(self, variables: dict[str, words.Value], reading: Reading) -> None:
        self.variables = variables
        self.reading = reading
        self._functions: dict[str, tuple[Script, Statement]] = {}
        self._called: set[str] = set()
        self._idle: dict[str, bool] = {}
        self._has_left = False
        """Whether this way through the script has met `exit` or `return`."""
        self._not_taken: list[tuple[dict[str, words.Value], Way]] = []
        """Ways that may start vLLM and were decided against, with the variables of the time."""
        self._passed_by: set[Statement] = set()
        self.choices: dict[Choice, None] = {}
        """In the order in which they were met."""

    @abstractmethod
    def _statement(self, script: Script, node: Statement) -> bool | None:
        """Follow one statement, and say whether it succeeds, if that can be told."""

    def _compound(self, script: Script, node: Statement) -> bool | None:
        match node.type:
            case "test_command":
                return shell_conditions.test(script[node], self.variables)
            case "negated_command":
                outcome = self._statement(script, node.named_children[0])
                return None if outcome is None else not outcome
            case "list":
                return self._and_or(script, node)
            case "if_statement":
                self._if(script, node.children)
            case "case_statement":
                self._case(script, node)
            case "for_statement":
                self._for(script, node)
            case "while_statement":
                self._while(script, node)
            case _:
                self._block(script, node.named_children)
        return None

    def _block(self, script: Script, nodes: Sequence[Statement]) -> bool | None:
        outcome = None
        for node in nodes:
            if node.is_named and node.type != "comment":
                outcome = self._statement(script, node)
        return outcome

    def _words(self, text: Text) -> list[Text]:
        return words.expand_words(text, self.variables)

    def _enter(self, script: Script, node: Statement) -> None:
        if (key := str(script[node])) in self.reading.calls:
            return  # It calls itself, and would start nothing new.
        if len(self.reading.calls) >= _MOST_DEPTH:
            self.reading.note(script[node], f"calls nest deeper than {_MOST_DEPTH} levels")
            return
        self.reading.calls.append(key)
        try:
            self._statement(script, node)
        finally:
            self.reading.calls.pop()
            self._has_left = False

    def _call(self, name: str, arguments: list[Text]) -> None:
        self._called.add(name)
        if self._is_idle(name) and not any(
            re.search(r"\b(serve|run|api_server)( |$)|--", one) for one in arguments
        ):
            return
        script, body = self._functions[name]
        callers = {one: self.variables.get(one) for one in ("@", *_locals(script[body]))}
        self.variables["@"] = arguments
        self._enter(script, body)
        for one, value in callers.items():
            self._forget([one]) if value is None else self.variables.update({one: value})

    def _is_idle(self, name: str) -> bool:
        """Whether a function only logs or checks. Following those would take most of the time."""
        if name not in self._idle:
            script, node = self._functions[name]
            body = str(script[node])
            self._idle[name] = True  # For one that calls itself.
            self._idle[name] = (
                not (re.search(_REACHES_OUT, body) or launches.COMMAND.search(body))
                and {one or other for one, other in re.findall(_SETS, body)} <= _locals(body)
                and all(map(self._is_idle, self._functions.keys() & re.findall(r"[\w:-]+", body)))
            )
        return self._idle[name]

    def _forget(self, names: Sequence[str], at: Text | None = None) -> None:
        for name in names:
            self.variables.pop(name, None)
            if at is not None:
                self.variables[name] = at.unknown(f"${name} is set when the script runs")

    def _and_or(self, script: Script, node: Statement) -> bool | None:
        left, right = node.named_children[0], node.named_children[-1]
        goes_on_if = any(child.type == "&&" for child in node.children)
        outcome = self._statement(script, left)
        way = partial(self._statement, script, right)
        if outcome is goes_on_if:
            outcome = way()
            self._require(script, [right], script[left])
            return outcome
        if outcome is not None:
            self._pass_by(script, [right], way, script[left])
            return outcome
        if goes_on_if and "test_command" not in (left.type, *(one.type for one in left.children)):
            return way()  # Commands are taken to succeed.
        self._either(script[left], way, lambda: None)
        return None

    def _if(self, script: Script, nodes: Sequence[Statement]) -> None:
        """`nodes` are those of an if or an elif, and then the clauses that follow it."""
        then = next((index for index, node in enumerate(nodes) if node.type == "then"), None)
        if then is None:
            self._block(script, nodes)
            return
        clauses = [node for node in nodes if node.type in ("elif_clause", "else_clause")]
        body = [node for node in nodes[then:] if node not in clauses]
        otherwise = [*clauses[0].children, *clauses[1:]] if clauses else []
        ways = partial(self._block, script, body), partial(self._if, script, otherwise)
        outcome = self._block(script, nodes[:then])
        condition = script.between(nodes[0], nodes[then])
        if outcome is None:
            self._either(condition, *ways)
        else:
            self._pass_by(script, otherwise if outcome else body, ways[outcome], condition)
            ways[not outcome]()
            self._require(script, body if outcome else otherwise, condition)

    def _case(self, script: Script, node: Statement) -> None:
        at = script[node.named_children[0]]
        subject = words.expand_word(at, self.variables)
        ways: list[Way] = []
        is_settled = False
        for item in (child for child in node.named_children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            body = [child for child in item.named_children if child not in patterns]
            ways.append(partial(self._block, script, body))
            globs = [words.expand_word(script[one], self.variables) for one in patterns]
            if subject.is_known and not is_settled and shell_conditions.matches(subject, globs):
                is_settled = True
                ways[-1]()
            elif subject.is_known:
                self._pass_by(script, body, ways[-1], at)
                self.choices |= dict.fromkeys(_choices(subject, globs, script[item]))
        if not subject.is_known:
            self._either(at, *ways, lambda: None)

    def _for(self, script: Script, node: Statement) -> None:
        name, items = script[node.named_children[0]], node.children_by_field_name("value")
        given = self._words(script.between(items[0], items[-1])) if items else None
        values = words.arguments_in(self.variables) if given is None else given
        if len(values) > _MOST_TURNS:
            self.reading.note(name, f"a loop is followed only for its first {_MOST_TURNS} turns")
        for value in values[:_MOST_TURNS]:
            is_pattern = re.search(r"[*?]|\{.*(\.\.|,).*\}", value)
            self.variables[name] = value.unknown("it is a pattern") if is_pattern else value
            self._statement(script, node.named_children[-1])

    def _while(self, script: Script, node: Statement) -> None:
        """A loop over known arguments is followed to its end, and any other is seen once."""
        *condition, body = node.named_children
        for _ in range(len(self.variables["@"]) + 1):
            outcome = self._block(script, condition)
            if outcome is None:
                self._either(
                    script[condition[0]], partial(self._statement, script, body), lambda: None
                )
            if outcome is None or outcome is (node.children[0].type == "until"):
                return
            self._statement(script, body)

    def _either(self, condition: Text, *ways: Way) -> None:
        before, ends = self.variables, []
        for way in ways:
            self.variables, self._has_left = dict(before), False
            way()
            ends += [] if self._has_left else [self.variables]
        self._has_left = False
        self.variables = shell_conditions.merged(ends or [before], condition)

    def _pass_by(self, script: Script, nodes: Sequence[Statement], way: Way, test: Text) -> None:
        """For that way to be taken, what the test looked at would have to be something else."""
        if not nodes or nodes[0] in self._passed_by:
            return
        self._passed_by.add(nodes[0])
        if launches.may_start(script.between(nodes[0], nodes[-1])):
            self._not_taken.append((self.variables | _unknown_in(test), way))

    def _require(self, script: Script, taken: Sequence[Statement], test: Text) -> None:
        """A script that gives up over an empty variable goes on only once that is set."""
        if taken and re.search(_GIVES_UP, script.between(taken[0], taken[-1])):
            for name, value in _unknown_in(test).items():
                if self.variables.get(name) == "":
                    self.variables[name] = value


def _locals(body: str) -> set[str]:
    return {name for names in re.findall(_LOCAL, body) for name in names.split()}


def _unknown_in(test: Text) -> dict[str, words.Value]:
    names = re.findall(r"\$\{?([A-Za-z_]\w*)", test)
    return {name: test.unknown(f"${name} depends on this") for name in names}


def _choices(subject: Text, patterns: Sequence[Text], body: str) -> Iterator[Choice]:
    """The choice of a branch that was passed by, if the subject is only a default."""
    if not (span := subject.span) or not patterns or patterns[0] == "*":
        return
    source, start, _ = span
    default = re.search(_BEFORE_A_DEFAULT, source.content[max(0, start - 100) : start])
    only_leaves = re.search(r"\b(exit|return)\b", body) and not launches.may_start(body)
    if default and not only_leaves:
        yield Choice(default[1], patterns[0])
