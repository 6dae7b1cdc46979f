"""Python launchers: a command that is built of literals, as a list of words or as a script.

Statements are followed in order and nothing is run. What is not a literal is unknown, and so is a
variable on which two branches disagree. `os.getenv` gives its default.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence

from dgxlens_lint.knowledge.reported import image_named
from dgxlens_lint.readers import launches, process
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.readers.shell_conditions import merged
from dgxlens_lint.records import ServerConfig
from dgxlens_lint.syntax import words
from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.syntax.words import Value
from dgxlens_lint.text import Place, Text, joined, legible

_RUNS = re.compile(
    r"Popen|run|(check_)?call|check_output|system|popen|exec[lv]p?e?|create_subprocess_\w+"
)
_CHANGE_NOTHING = ("str", "int", "float", "list", "Path", "dedent", "strip", "resolve")
_ONLY_LOOK = re.compile(r"print|len|map|log\w*|debug|info|warning|error")
_MOST_ITEMS = 2000

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def read(text: Text, reading: Reading) -> Iterator[ServerConfig]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(legible(text))
    except (SyntaxError, ValueError, MemoryError):
        return  # Such as a newer Python's. Its launch is listed as not read.
    program = _Program(text)
    program.follow(module.body)
    outer = program.surroundings(module, process.on_host(text[:0], reading))
    found: dict[Place | None, list[ServerConfig]] = {}
    for command, is_run in sorted(program.commands, key=lambda one: one[1]):
        # One that is handed on, and not run here, may be given more flags.
        for server in _started_by(command, outer._replace(is_partial=not is_run), reading):
            same = [one for one in found.get(server.at.place, ()) if not one.is_partial]
            found[server.at.place] = [*(one for one in same if one.words != server.words), server]
    yield from (server for servers in found.values() for server in servers)


def _started_by(command: Value, outer: ServerConfig, reading: Reading) -> list[ServerConfig]:
    try:
        if isinstance(command, list):
            return list(process.servers_of(command, outer, reading))
        return process.servers_in_script(command, (), outer, reading)
    except Unreadable:
        return []


class _Program:
    def __init__(self, text: Text) -> None:
        self.commands: list[tuple[Value, bool]] = []
        """Each with whether it is plainly run."""
        self._text = text
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", text)), len(text)]
        self._variables: dict[str, Value] = {}
        self._functions: list[_Function] = []
        self._globals = set(re.findall(r"\w+", " ".join(re.findall(r"\bglobal (.*)", text))))

    def surroundings(self, module: ast.Module, outer: ServerConfig) -> ServerConfig:
        """A Modal app and its like name their image and their packages in the same file."""
        for node in ast.walk(module):
            if isinstance(node, ast.Call) and "install" in _name_of(node):
                packages = [word for one in node.args for word in self._words(one)]
                outer = process.with_installs([Text("install"), *packages], outer)
            elif isinstance(node, ast.Call) and _name_of(node) == "from_registry" and node.args:
                image = self._word(node.args[0])
                outer = outer._replace(image=image) if image_named(image).release else outer
        return outer._replace(environment_is_whole=False)

    def follow(self, body: Sequence[ast.stmt]) -> None:
        """A module, a class or a function; and then those that it defines."""
        self._functions = []
        self._block(body)
        variables = self._variables
        for function in list(self._functions):
            self._variables = {
                name: one for name, one in variables.items() if name not in self._globals
            }
            for node in ast.walk(function.args) if hasattr(function, "args") else ():
                if isinstance(node, ast.arg):
                    self._variables.pop(node.arg, None)
            self.follow(function.body)
        self._variables = variables

    def _block(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._functions.append(node)
            case ast.Assign(targets=[ast.Name() | ast.Attribute() as target], value=value) | (
                ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._set(target, self._value(value))
            case ast.AugAssign(target=target, op=ast.Add(), value=value):
                self._set(target, _sum(self._value(target), self._value(value)))
            case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend" as how), [value])):
                added = [self._word(value)] if how == "append" else self._words(value)
                self._set(target, [*self._words(target), *added])
            case ast.If() if (holds := self._holds(node.test)) is not None and not any(
                launches.COMMAND.search(self._at(one))
                for one in (node.orelse if holds else node.body)
            ):
                self._block(node.body if holds else node.orelse)
            case ast.If():
                self._either(node.test, node.body, node.orelse)
            case ast.For() | ast.AsyncFor():
                self._forget(node.target)
                self._either(node.iter, node.body, node.orelse)
            case ast.While():
                self._either(node.test, node.body, node.orelse)
            case ast.Match():
                self._either(node.subject, *(case.body for case in node.cases), [])
            case ast.Try():
                self._block([*node.body, *node.orelse, *node.finalbody])
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    self._value(item.context_expr)
                    self._forget(item)
                self._block(node.body)
            case ast.Return(ast.expr() as value) | ast.Expr(ast.Call() | ast.Await() as value):
                self._note(self._value(value), is_run=False)
            case _:
                self._forget(node)

    def _holds(self, test: ast.expr) -> bool | None:
        """None if that cannot be told. Values are known only as they would be printed."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (holds := self._holds(operand)) is None else not holds
            case ast.Compare(
                left, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() as sign], [right]
            ):
                one, other = self._word(left), self._word(right)
                is_same = isinstance(sign, ast.Eq | ast.Is)
                return (one == other) is is_same if one.is_known and other.is_known else None
        value = self._word(test)
        return value not in ("", "None", "False") if value.is_known and value != "0" else None

    def _either(self, condition: ast.expr, *ways: Sequence[ast.stmt]) -> None:
        before, ends = self._variables, []
        for way in ways:
            self._variables = dict(before)
            self._block(way)
            if not (way and isinstance(way[-1], ast.Return | ast.Raise)):
                ends.append(self._variables)
        self._variables = merged(ends or [before], self._at(condition), "")

    def _set(self, target: ast.expr, value: Value) -> None:
        self._variables[ast.unparse(target)] = value
        self._note(value, is_run=False)

    def _forget(self, node: ast.AST) -> None:
        for one in ast.walk(node):
            if isinstance(getattr(one, "ctx", None), ast.Store | ast.Del):
                changed = one.value if isinstance(one, ast.Subscript) else one
                self._variables.pop(ast.unparse(changed), None)

    def _note(self, value: Value, is_run: bool) -> None:
        whole = " ".join(value) if isinstance(value, list) else value
        # A string that is never run may be any message, unless it is a script to be saved.
        is_list = isinstance(value, list) and " " not in "".join(value[:1])
        is_command = is_run or is_list or whole.lstrip().startswith("#!")
        if is_command and launches.may_start(whole):
            if self.commands and not self.commands[-1][1] and self.commands[-1][0][0] is value[0]:
                self.commands.pop()  # The same list, before it grew.
            self.commands.append((value, is_run))

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return self._at(node).decoded(str(value))
            case ast.UnaryOp(ast.USub(), ast.Constant()):
                return self._at(node)
            case ast.Name() | ast.Attribute() if ast.unparse(node) in self._variables:
                return self._variables[ast.unparse(node)]
            case ast.List(items) | ast.Tuple(items):
                return self._items(items)
            case ast.JoinedStr():
                return self._formatted(node)
            case ast.BinOp(left, ast.Add(), right):
                return _sum(self._value(left), self._value(right))
            case ast.IfExp(test, one, other) if (holds := self._holds(test)) is not None:
                return self._value(one if holds else other)
            case ast.Await(value):
                return self._value(value)
            case ast.Call() if (result := self._call(node)) is not None:
                return result
        return self._unknown(node)

    def _call(self, node: ast.Call) -> Value | None:
        name, given = _name_of(node), node.args
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        if _RUNS.fullmatch(name) and given:
            is_spread = name.startswith("execl") or name.endswith("_exec")
            command = self._items(given) if is_spread else self._value(given[-("execv" in name)])
            self._note(command, is_run=True)
        elif name in _CHANGE_NOTHING and len(given) == (name not in ("strip", "resolve")):
            return self._value(given[0] if given else owner or node.func)
        elif ast.unparse(node.func).endswith(("getenv", "environ.get")) and len(given) == 2:
            return self._value(given[1])
        elif name == "dumps" and given:
            return self._json(given[0])
        elif owner and ast.unparse(owner) == "shlex" and given:
            if name == "split":
                return words.split(self._word(given[0]))
            return joined(map(_quoted, self._words(given[0])), " ")
        elif name == "split" and owner and not given:
            return self._word(owner).fields()
        elif name == "join" and isinstance(owner, ast.Constant) and given:
            return joined(self._words(given[0]), str(owner.value))
        else:
            for argument in (*given, *(keyword.value for keyword in node.keywords)):
                self._note(value := self._value(argument), is_run=False)
                is_lent = isinstance(argument, ast.Name) and not _ONLY_LOOK.fullmatch(name)
                if is_lent and isinstance(value, list):  # The function may add to it.
                    self._variables[ast.unparse(argument)] = [*value, self._unknown(node)]
            if owner and name in ("insert", "remove", "pop", "clear"):
                self._variables.pop(ast.unparse(owner), None)
            elif isinstance(owner, ast.Call):
                self._value(owner)  # As in Popen(...).wait().
        return None

    def _json(self, node: ast.expr) -> Text | None:
        try:
            return self._at(node).decoded(json.dumps(ast.literal_eval(node)))
        except (ValueError, TypeError):
            return None

    def _formatted(self, node: ast.JoinedStr) -> Text:
        """Before Python 3.12 the parts of an f-string have no places of their own."""
        rest, parts = self._at(node), []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                is_plain = part.conversion == -1 and not part.format_spec
                value = self._word(part.value) if is_plain else self._unknown(part.value)
                parts.append(value)
            elif isinstance(part, ast.Constant):
                parts.append(rest.decoded(str(part.value)))
                rest = rest[parts[-1].pieces[-1].offset - rest.pieces[0].offset :]
        return words.bounded(joined(parts), rest)

    def _items(self, nodes: Sequence[ast.expr]) -> list[Text]:
        items: list[Text] = []
        for node in nodes:
            items += (
                self._words(node.value) if isinstance(node, ast.Starred) else [self._word(node)]
            )
        return _bounded(items)

    def _word(self, node: ast.expr) -> Text:
        value = self._value(node)
        return value if isinstance(value, Text) else self._unknown(node)

    def _words(self, node: ast.expr) -> list[Text]:
        value = self._value(node)
        return value if isinstance(value, list) else [value]

    def _unknown(self, node: ast.expr) -> Text:
        return self._at(node).unknown(f"{ast.unparse(node)[:40]} is worked out when it runs")

    def _at(self, node: ast.expr | ast.stmt) -> Text:
        start = self._offset(node.lineno, node.col_offset)
        return self._text[start : self._offset(node.end_lineno or 1, node.end_col_offset or 0)]

    def _offset(self, line: int, byte: int) -> int:
        start, end = self._line_starts[line - 1 : line + 1]
        if self._text.isascii():
            return start + byte
        before = legible(self._text[start : min(end, start + byte)]).encode()[:byte]
        return start + len(before.decode(errors="ignore"))


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _sum(left: Value, right: Value) -> Value:
    if isinstance(left, Text) and isinstance(right, Text):
        return words.bounded(left + right, left)
    return _bounded(
        [word for one in (left, right) for word in (one if isinstance(one, list) else [one])]
    )


def _bounded(items: list[Text]) -> list[Text]:
    if len(items) > _MOST_ITEMS:
        raise Unreadable(items[0], f"a list expands to over {_MOST_ITEMS:,} items")
    return items


def _quoted(word: Text) -> Text:
    return word.derive("'") + word.without(re.compile("'"), "'\\''") + "'"
