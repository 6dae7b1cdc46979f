"""Where vLLM is started: in a command line, behind whatever starts it, or in a file's mere text.

The second is the check on the readers. A launch that none of them made a server of is listed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dgxlens_lint.records import ServerConfig
from dgxlens_lint.text import UNKNOWN, Text

# SGLang shares many of vLLM's flags, but none of these.
ONLY_VLLM_HAS = re.compile(r"--(enable.auto.tool|gpu.memory.util|max.model.len|default.chat.templ)")
COMMAND = re.compile(
    r"""(?:vllm(?:\.entrypoints\.cli\.main)?|(?:vllm_|VLLM)\w{0,40}[})]?)"""
    r"""["',\s\\]+(?:- "?)?serve(?![\w-])"""
    r"|vllm[./]entrypoints[./](?:openai[./])?api_server(?!\w|\.(?!py)| import (?!.*run_server))"
)

_HINT = re.compile(rf"vllm|\b(docker|podman) run\b|{ONLY_VLLM_HAS.pattern}", re.IGNORECASE)
_SIGN = rf"vllm/vllm-openai|nvcr\.io/nvidia/vllm|{ONLY_VLLM_HAS.pattern}"
_ONLY_MENTION = (
    r"(^|\s)(#|//)|^\s*(;|\*|FROM |ARG )|^\s*- name: |`$"
    r"|\b(the|a|to|of|for|with|is|in|by|contains) [\"']?$"
    r"|\b(echo|printf?|p?grep|pkill|pull|add_argument|log\w*|info|warn\w*|die|re\.\w+|match)\b[^;&]*$"
)
_DOCSTRING = r'(?s)(?:\A(?:\s*#[^\n]*\n)*+|:\n)\s*r?""".*?"""'
_NEARBY = (-2, -1, 0, 1, 2)
_MODULE = "vllm.entrypoints.openai.api_server"
_COMMANDS = ("vllm", "vllm.entrypoints.cli.main")


def may_start(text: str) -> bool:
    return bool(_HINT.search(text))


def sign_in(text: Text) -> Text | None:
    """An image or a flag of vLLM's, which may be part of a launch that is made elsewhere."""
    found = next((one for one in re.finditer(_SIGN, text) if not _is_mention(text, one)), None)
    return text[found.start() : found.end()] if found else None


def missed(
    texts: Iterable[Text], servers: Iterable[ServerConfig], parts: Iterable[Path]
) -> Iterator[Text]:
    """The launches in these files that no server came of. `parts` are files that others use."""
    lines = {
        (place.path, place.line)
        for one in servers
        for word in (one.at, one.image, *one.words, *one.doubled_command, *one.declared_at)
        if word is not None and (place := word.place)
    }
    paths = {path for path, _ in lines} | set(map(str, parts))
    for text in (one for one in texts if may_start(one) and "\0" not in one):
        if text.source and text.source.path.endswith(".py"):
            text = text.without(re.compile(_DOCSTRING))
        is_listed = False
        for found in COMMAND.finditer(text):
            command = text[found.start() : found.end()]
            path, line = (command.place or ("", 0))[:2]
            is_read = any((path, line + step) in lines for step in _NEARBY)
            if not (is_read or _is_mention(text, found)):
                is_listed = True
                yield command
        if not is_listed and text.source and text.source.path not in paths:
            yield from filter(None, [sign_in(text)])


def _is_mention(text: Text, found: re.Match[str]) -> bool:
    before = _around(text, found, 200, 0).removesuffix(found[0]).rpartition("\n")[2]
    is_a_name = re.fullmatch(r"""[^=(]["']vllm serve["']""", _around(text, found, 2, 1))
    return bool(is_a_name or re.search(_ONLY_MENTION, before))


def _around(text: Text, found: re.Match[str], before: int, after: int) -> str:
    return str(text[max(0, found.start() - before) : found.end() + after])


def vllm_arguments(words: Sequence[Text]) -> int | None:
    """The index at which vLLM's own arguments begin, if the command starts a server."""
    for index, word in enumerate(words):
        if word == _MODULE or word.endswith(_MODULE.replace(".", "/") + ".py"):
            return index + 1
        if index and word == "serve" and _is_vllm(words[index - 1]):
            return index + 1
    return None


def _is_vllm(word: Text) -> bool:
    """Also a program that is not known, but goes by a name such as $VLLM_BIN."""
    return program(word) in _COMMANDS or (
        word.endswith(UNKNOWN) and "vllm" in word.why_unknown.lower()
    )


def program(word: str) -> str:
    return word.rpartition("/")[2]
