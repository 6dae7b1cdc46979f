"""The words after `vllm serve`, read as vLLM reads them.

That is argparse (abbreviations, the last repeat wins) after vLLM's own rewriting: underscores,
`--model`, `--config FILE` and dotted JSON keys. Where vLLM would stop at the first mistake, this
notes it and reads on.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from dgxlens_lint.knowledge.releases import Flag
from dgxlens_lint.syntax import json_tree
from dgxlens_lint.syntax.tree import ABSENT, Node, Unreadable
from dgxlens_lint.text import UNKNOWN, Text


class Given(NamedTuple):
    """One use of a flag."""

    flag: Flag
    word: Text
    """The flag as it is written, without its value."""
    values: Sequence[Text] = ()
    is_on: bool = True
    """False for a negation such as --no-enforce-eager."""
    assembled: Node | None = None
    """The JSON value, where it was not written as JSON: in dotted keys or a config file."""

    @property
    def tree(self) -> Node:
        """The value as JSON; absent if it is not."""
        if self.assembled is not None:
            return self.assembled
        return strict_json(self.values[-1]) if self.values else ABSENT


class Mistake(NamedTuple):
    kind: Literal["unknown", "ambiguous", "glued", "stray", "no value", "needless value"]
    word: Text
    values: Sequence[Text] = ()
    """The words that were meant for an unknown flag."""


class Arguments:
    def __init__(
        self, words: Sequence[Text], flags: Mapping[str, Flag], config: Node = ABSENT
    ) -> None:
        self.flags = flags
        self.uses: list[Given] = []
        self.mistakes: list[Mistake] = []
        self.unresolved: list[Text] = []
        """Words that are not known, and might be any flags."""
        self._positional: Text | None = None
        self._trees: dict[int, Node] = {}
        """The JSON behind the words that were made here, by their id."""
        words = _model_first(list(words))
        first_flag = 1 if words and not words[0].startswith("-") else 0
        words[first_flag:first_flag] = self._from_config(config)
        self._words = self._with_dotted_keys_gathered(list(self._respelled(words)))
        self._next = 0
        while self._next < len(self._words):
            self._read_one()
        self._last = {name: use for use in self.uses for name in use.flag.names}

    def __getitem__(self, name: str) -> Given | None:
        """The use that counts."""
        return self._last.get(name)

    def value(self, name: str) -> Text | None:
        """None also for the words that mean "no value"."""
        given = self[name]
        value = given.values[-1] if given and given.values else None
        return None if value in ("", "None") else value

    def tree(self, name: str) -> Node:
        return given.tree if (given := self[name]) else ABSENT

    def is_on(self, name: str) -> bool:
        return (given := self[name]) is not None and given.is_on

    @property
    def model(self) -> Text | None:
        return self._positional or self.value("--model")

    def _from_config(self, config: Node) -> Iterator[Text]:
        for key, node in config.items():
            if node.value is False:
                if f"--no-{key}" in self.flags:
                    yield key.derive("--no-") + key
            elif node.value != []:
                yield key.derive("--") + key
                if node.value is not True:
                    yield from map(self._word_for, node if node.is_list else [node])

    def _word_for(self, node: Node) -> Text:
        if node.is_mapping:
            word = node.at.derive(json.dumps(node.plain(), ensure_ascii=False))
            self._trees[id(word)] = node
            return word
        value = str(node.plain())
        return node.at if node.at == value else node.at.derive(value)

    def _respelled(self, words: list[Text]) -> Iterator[Text]:
        for word in words:
            name = re.match(r"--[^.=]*", word)
            if _is_glued(word) and (flag := re.split(r"\s", word)[0]):
                self.mistakes.append(Mistake("glued", word))
                yield from self._respelled([word[: len(flag)], word[len(flag) :].trimmed()])
            elif name and "_" in name[0]:
                yield Text(name[0].replace("_", "-") + str(word)[name.end() :], word.pieces)
            elif word.startswith("-O"):
                yield word.derive("--optimization-level")
                yield from [word[3:] if word[2] == "=" else word[2:]] if word != "-O" else []
            else:
                yield word

    def _with_dotted_keys_gathered(self, words: list[Text]) -> list[Text]:
        """Dotted keys become one JSON value, at the end: it replaces a whole one given before."""
        kept: list[Text] = []
        gathered: dict[Text, Node] = {}
        rest = iter(words)
        for word in rest:
            path, value = word.cut("=")
            if not (path.startswith("-") and "." in path):
                kept.append(word)
            elif value is None and (value := next(rest, None)) is None:
                self.mistakes.append(Mistake("no value", word))
            else:
                flag, node = _dotted(path, value)
                gathered[flag] = gathered.get(flag, ABSENT).overlaid(node)
        for flag, node in gathered.items():
            kept += [flag, self._word_for(node)]
        return kept

    def _read_one(self) -> None:
        word = self._words[self._next]
        self._next += 1
        if not self._is_flag(word):
            self._read_free_word(word)
            return
        name, attached, matches = self._matches(word)
        if len(matches) == 1:
            self._read_flag(name, matches[0], attached)
        elif not name.is_known:
            self.unresolved.append(word)
            self._take_values(len(self._words))
        else:
            values = [attached] if attached is not None else self._take_values(len(self._words))
            self.mistakes.append(Mistake("ambiguous" if matches else "unknown", name, values))

    def _read_free_word(self, word: Text) -> None:
        if not word.is_known and (self._next > 1 or self._positional is not None):
            self.unresolved.append(word)
        elif self._positional is None:
            self._positional = word
        elif self._positional == UNKNOWN:  # It may have been nothing, or the program.
            self.unresolved.append(self._positional)
            self._positional = word
        elif not self.unresolved:
            self.mistakes.append(Mistake("stray", word))

    def _read_flag(self, word: Text, spelling: str, attached: Text | None) -> None:
        flag = self.flags[spelling]
        if flag.takes == "nothing":
            if attached is not None:
                self.mistakes.append(Mistake("needless value", word, [attached]))
            self.uses.append(Given(flag, word, is_on=spelling not in flag.negations))
            return
        most = len(self._words) if flag.values == "+" else 1
        values = [attached] if attached is not None else self._take_values(most)
        self.unresolved += (value for value in values[1:] if value == UNKNOWN)
        if values or flag.values == "?":
            tree = self._trees.get(id(values[-1])) if values else None
            self.uses.append(Given(flag, word, values, assembled=tree))
        else:
            self.mistakes.append(Mistake("no value", word))

    def _take_values(self, most: int) -> list[Text]:
        start = self._next
        end = min(start + most, len(self._words))
        while self._next < end and not self._is_flag(self._words[self._next]):
            self._next += 1
        return self._words[start : self._next]

    def _is_flag(self, word: Text) -> bool:
        if not word.startswith("-") or word == "-":
            return False
        if self._matches(word)[2]:
            return True
        return not (" " in word or re.fullmatch(r"-\d+|-\d*\.\d+", word))

    def _matches(self, word: Text) -> tuple[Text, Text | None, list[str]]:
        """The flag as written, a value attached to it, and the spellings that it may stand for."""
        name, attached = word.cut("=")
        if name in self.flags:
            return name, attached, [name]
        if word.startswith("--"):
            return name, attached, [one for one in self.flags if one.startswith(name)]
        matches = [one for one in self.flags if one.startswith(word)]
        if (letter := word[:2]) in self.flags:
            return letter, word[2:], [letter, *matches]
        return name, attached, matches


def strict_json(text: Text) -> Node:
    """What vLLM makes of a JSON value; absent if it is not valid."""
    try:
        json.loads(text)
        return json_tree.document(text)
    except (ValueError, RecursionError, Unreadable):
        return ABSENT


def config_path(words: Sequence[Text]) -> Text | None:
    """The file that vLLM loads. Only the two-word form counts."""
    return words[words.index("--config") + 1] if "--config" in words[:-1] else None


def _model_first(words: list[Text]) -> list[Text]:
    for index, word in enumerate(words):
        if word.startswith("--model="):
            return [word[len("--model=") :], *words[:index], *words[index + 1 :]]
        if word == "--model" and index + 1 < len(words):
            return [words[index + 1], *words[:index], *words[index + 2 :]]
    return words


def _is_glued(word: Text) -> bool:
    return bool(re.match(r"--?[a-zA-Z][\w.-]*\s+\S", word))


def _dotted(path: Text, value: Text) -> tuple[Text, Node]:
    """`--flag.a.b value` as the flag and {"a": {"b": value}}."""
    content: Any = value
    if path.endswith("+"):
        path, content = path[:-1], value.split(",")
    elif (parsed := strict_json(value)) is not ABSENT:
        content = parsed
    node = Node.of(content, value)
    while (dot := path.rfind(".")) >= 0:
        node = Node({path[dot + 1 :]: node}, path[dot + 1 :])
        path = path[:dot]
    return path, node
