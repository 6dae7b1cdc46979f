"""A shell's quotes and `$` expansions, which Compose, Dockerfiles and .env files borrow in part."""

import fnmatch
import re
from collections.abc import Iterator, MutableMapping

from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Text, joined

Value = Text | list[Text]
Variables = MutableMapping[str, Value]

_MOST_CHARACTERS = 1_000_000
_BREAK = Text(" ")  # Told by its identity: the end of a word.
_OPENER = r"""\$[{(]|`"""
_NAME = r"\$(?:[A-Za-z_]\w*|[\d@*#?$!])"
_UNQUOTED = re.compile(rf"""\\.|\$?'|"|{_OPENER}|{_NAME}|\s+|[^\\'"$`\s]+|.""", re.DOTALL)
_QUOTED = re.compile(rf"""\\[$`"\\\n}}]|"|{_OPENER}|{_NAME}|[^\\"$`]+|.""", re.DOTALL)
_CLOSERS = {"${": "}", "$(": ")", "(": ")", '"': '"', "`": "`", "'": "'", "$'": "'"}
_MARKS = r"""\\.|\$[{(]|[(){}"'`]"""
_IN_A_WORD = re.compile(_MARKS, re.DOTALL)
# A quote or a parenthesis in a comment, a here-document or a pattern of `case` closes nothing.
_IN_COMMANDS = re.compile(
    rf"""{_MARKS}|\$'|(?<=\s)#[^\n]*|\bcase \S+ in\s.{{0,9999}}?\besac\b"""
    r"""|(?<!<)<<-? *['"\\]?(\w+).{0,99999}?\n\t*\1(?=[\n)])""",
    re.DOTALL,
)
_EXPANSION = re.compile(r"(#(?=.))?(\w+|[@*#])(?:\[([^]]*)\])?(:?[-=+?]|##?|%%?|,,|\^\^|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def split(text: Text) -> list[Text]:
    """Words, with quotes taken off and nothing expanded."""
    return _words(_Expander(None).unquoted(text))


def expand_words(text: Text, variables: Variables) -> list[Text]:
    """Words, as a shell makes them of a command line."""
    return _words(_Expander(variables).unquoted(text))


def expand_operands(text: Text, variables: Variables) -> list[Text]:
    """Words, as a shell makes them within `[[ ]]`: what a variable gives is not split."""
    return _words(_Expander(variables, splits_values=False).unquoted(text))


def expand_word(text: Text, variables: Variables) -> Text:
    """One word, as a shell makes it of the right side of an assignment."""
    return bounded(joined(_Expander(variables, splits=False).unquoted(text)), text)


def interpolate(text: Text, variables: Variables, dollar: str = "\\$") -> Text:
    """Variables put in, with quotes left alone. `dollar` is how a plain $ is written."""
    expander = _Expander(variables, splits=False, plain_dollar=dollar)
    return bounded(joined(expander.in_plain_text(text)), text)


def arguments_in(variables: Variables) -> list[Text]:
    """A script's or a function's own arguments."""
    given = variables.get("@", [])
    return given if isinstance(given, list) else [given]


def unescaped(text: Text) -> Text:
    """With C's backslash escapes undone."""
    return text.decoded(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text, flags=re.DOTALL))


class _Expander:
    def __init__(
        self,
        variables: Variables | None,
        splits: bool = True,
        splits_values: bool = True,
        plain_dollar: str | None = None,
    ) -> None:
        self.variables = variables
        self.splits = splits
        self.splits_values = splits and splits_values
        self.plain_dollar = plain_dollar

    def unquoted(self, text: Text) -> Iterator[Text]:
        starts_word, comment_end = True, 0
        position = 0
        while position < len(text):
            token, position = self._token(text, max(position, comment_end), _UNQUOTED)
            if token.isspace():
                yield _BREAK if self.splits else token
            elif (
                token.startswith("#") and starts_word and self.splits and self.variables is not None
            ):
                position = comment_end = _line_end(text, position)
            elif token.startswith("\\"):
                continues_line = token == "\\\n" and self.variables is not None
                yield from [] if continues_line else [token[1:]]
            elif token.startswith("'"):
                yield token[1:-1]
            elif token.startswith('"'):
                yield from self.quoted(token[1:-1]) if token != '""' else [token[1:1]]
            elif self._expands(token):
                yield from self._expansion(token, is_quoted=False)
            else:
                yield token
            starts_word = token.isspace() or (starts_word and token == "\\\n")

    def quoted(self, text: Text) -> Iterator[Text]:
        position = 0
        while position < len(text):
            token, position = self._token(text, position, _QUOTED)
            if token.startswith("\\") and len(token) == 2:
                yield from [] if token == "\\\n" else [token[1:]]
            elif token.startswith('"'):  # Only within a ${name:-default}.
                yield from self.quoted(token[1:-1])
            elif self._expands(token):
                yield from self._expansion(token, is_quoted=True)
            else:
                yield token

    def in_plain_text(self, text: Text) -> Iterator[Text]:
        in_heredoc = r"|\$\(|\\[\n\\`]" if self.plain_dollar == "\\$" else ""
        special = re.compile(
            rf"{re.escape(self.plain_dollar or '')}|\$\{{|\$[A-Za-z_]\w*{in_heredoc}"
        )
        position = 0
        while found := special.search(text, position):
            yield text[position : found.start()]
            position = found.end()
            if found[0] in _CLOSERS:
                position = end_of(text, position, found[0], heeds_quotes=found[0] == "$(")
            token = text[found.start() : position]
            if token in (self.plain_dollar, "\\\\", "\\`"):
                yield token[1:]
            elif token != "\\\n":
                yield from self._expansion(token, is_quoted=True)
        yield text[position:]

    def _token(self, text: Text, start: int, pattern: re.Pattern[str]) -> tuple[Text, int]:
        found = pattern.match(text, start)
        end = found.end() if found else len(text)
        opener = found[0] if found else ""
        if self.variables is None and opener.startswith(("$", "`")):
            end = start + 1
        elif opener in _CLOSERS and opener != "(" and (opener != "'" or pattern is _UNQUOTED):
            end = end_of(text, end, opener, expands=self.variables is not None)
        return text[start:end], end

    def _expands(self, token: Text) -> bool:
        return len(token) > 1 and token.startswith(("$", "`"))

    def _expansion(self, token: Text, is_quoted: bool) -> Iterator[Text]:
        if token.startswith("$'"):
            yield unescaped(token[2:-1])
        elif re.match(r"(`|\$\()\s*(#|: )", token):
            return  # A comment in the midst of a command.
        elif token.startswith(("`", "$(")):
            yield token.unknown(f"it is the output of {token[:40]}")
        else:
            yield from self._parameter(
                token, token[2:-1] if token[1] == "{" else token[1:], is_quoted
            )

    def _parameter(self, token: Text, body: Text, is_quoted: bool) -> Iterator[Text]:
        found = _EXPANSION.match(body)
        if not found or self.variables is None:
            yield token.unknown(f"{token[:40]} is not a form that the linter evaluates")
            return
        counts, name, index, operator = (str(part or "") for part in found.groups())
        operand, items = body[found.end() :], _items(self.variables, name, index, token)
        is_set = any(items or ()) if operator.startswith(":") else bool(items)
        if operator.endswith("=") and not is_set:
            items = [joined(self._operand(operand, is_quoted))]
            self.variables[name] = items[0]
        elif operator.endswith(("-", "+")) and is_set == operator.endswith("+"):
            yield from self._operand(operand, is_quoted)
            yield from [token[:0]] if is_quoted else []
            return
        if operator.endswith("+"):
            return
        if items is None:
            verb = "must be" if operator.endswith("?") else "is"
            yield token.unknown(f"${name} {verb} set outside these files")
        elif counts:
            whole = joined(items)
            size = len(items) if index in ("@", "*") else len(whole)
            yield token.derive(str(size)) if whole.is_known else whole
        else:
            pattern = joined(self._operand(operand, True)) if operator[:1] in ("#", "%") else Text()
            items = [_transformed(item, operator, pattern) for item in items]
            yield from self._fields(items, is_quoted, keeps_apart="@" in (name, index))

    def _operand(self, text: Text, is_quoted: bool) -> Iterator[Text]:
        if self.plain_dollar:
            return self.in_plain_text(text)
        return self.quoted(text) if is_quoted else self.unquoted(text)

    def _fields(self, items: list[Text], is_quoted: bool, keeps_apart: bool) -> Iterator[Text]:
        if not self.splits_values or (is_quoted and not keeps_apart):
            yield joined(items, " ")
            return
        for number, item in enumerate(items):
            yield from [_BREAK] if number else []
            if is_quoted:
                yield item
            else:
                for run in re.finditer(r"(\s+)|\S+", item):
                    yield _BREAK if run[1] else item[run.start() : run.end()]


def _items(variables: Variables, name: str, index: str, at: Text) -> list[Text] | None:
    """The values that a name stands for; None if it is not set."""
    if name in ("@", "*", "#") or name.isdecimal():
        given = variables.get("@")
        if not isinstance(given, list):
            return None
        if name == "#":
            return [at.derive(str(len(given)))] if joined(given).is_known else None
        return given if name in "@*" else given[int(name) - 1 : int(name)] or None
    value = variables.get(name)
    if not isinstance(value, list):
        return None if value is None else [value]
    if index in ("@", "*"):
        return value
    if not (index or "0").isdecimal():
        return [at.unknown(f"the index of {name} is computed")]
    return value[int(index or 0) :][:1] or None


def _transformed(value: Text, operator: str, pattern: Text) -> Text:
    if operator in (",,", "^^"):
        return value.derive(value.lower() if operator == ",," else value.upper())
    if not operator.startswith(("#", "%")):
        return value
    if not (value.is_known and pattern.is_known) or len(value) > 1000:
        return value.unknown(value.why_unknown or "it is cut by a pattern that is not known")
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        removed, kept = value[:cut], value[cut:]
        if operator.startswith("%"):
            removed, kept = kept, removed
        if fnmatch.fnmatchcase(removed, pattern):
            return kept
    return value


def end_of(
    text: Text, position: int, opener: str, heeds_quotes: bool = True, expands: bool = True
) -> int:
    """The index past what closes `opener`, which ends at `position`."""
    start, closer = position - len(opener), _CLOSERS[opener]
    if opener == "'" and (quote := text.find("'", position)) >= 0:
        return quote + 1
    nested = {'"': ("${", "$(", "`") if expands else (), "${": ("${", "$(", '"', "'")}.get(
        opener, ("$(", "(", "${", '"', "'", "$'") if closer == ")" else ()
    )
    marks = _IN_COMMANDS if closer == ")" else _IN_A_WORD
    while opener != "'" and (found := marks.search(text, position)):
        position = found.end()
        if found[0] == closer:
            return position
        if found[0] in nested and (heeds_quotes or found[0] == "${"):
            position = end_of(text, position, str(found[0]), heeds_quotes)
    raise Unreadable(text[start:], f"this {opener} is never closed")


def _line_end(text: Text, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _words(parts: Iterator[Text]) -> list[Text]:
    words: list[list[Text]] = [[]]
    for part in parts:
        if part is not _BREAK:
            words[-1].append(part)
        elif words[-1]:
            words.append([])
    return [bounded(joined(word), word[0]) for word in words if word]


def bounded(value: Text, at: Text) -> Text:
    if len(value) > _MOST_CHARACTERS or len(value.pieces) > _MOST_CHARACTERS // 100:
        raise Unreadable(at, f"a value expands to over {_MOST_CHARACTERS:,} characters")
    return value
