"""The parser reads another model's format.

Each family marks thoughts and tool calls in its own way. The wrong parser finds none of them and
passes them on as text, or stops the server because the tokenizer lacks its tokens. It is only a
warning where the parser may work after all: it may read the same markers, or a custom template may
ask the model for another format.
"""

from collections.abc import Iterator

from dgxlens_lint.knowledge import Family, families
from dgxlens_lint.knowledge.releases import ParserKind, parsers_of
from dgxlens_lint.knowledge.reported import eager_parsers
from dgxlens_lint.rules._advice import to_remove, to_set
from dgxlens_lint.rules._fault import Fault, error_if, replace
from dgxlens_lint.rules._setup import PARSER_FLAGS, Setup

_SCRIPT = """\
vllm serve Qwen/Qwen3-Coder-30B-A3B-Instruct \\
  --enable-auto-tool-choice --tool-call-parser %s
"""
FAILS = _SCRIPT % "hermes"
PASSES = _SCRIPT % "qwen3_coder"

_NO_PARSER = "vLLM has no parser for its calls: use a parser plugin made for it, or another model"
_READS_ANY_MODEL = "hf"
_COMMON_MARKERS = ("<think>", "<tool_call>", "<|python_tag|>")


def check(setup: Setup) -> Iterator[Fault]:
    family = setup.family
    for kind, flag in PARSER_FLAGS.items():
        name, classes = setup.parser(kind), parsers_of(setup.release, kind)
        suited = family and family.parsers(kind)
        if not (family and name in classes and name and suited is not None):
            continue
        if name == _READS_ANY_MODEL or classes[name] in map(classes.get, suited):
            continue
        if kind == "reasoning" and not suited and name in eager_parsers():
            continue  # What that does is another rule's to say.
        is_certain = _cannot_work(setup, family, kind, name)
        what = "tool calls" if kind == "tool" else "thinking"
        if suited or kind == "tool":
            harm = f"Its {what} {'will' if is_certain else 'may'} reach the client as text."
        else:
            harm = "The model does not think, and vLLM may not start without the parser's tokens."
        without = to_remove(setup, flag) if kind == "reasoning" else _NO_PARSER
        yield Fault(
            error_if(is_certain),
            name,
            f"{flag} {name} is not made for {family.title}. {harm}",
            to_set(setup, flag, suited[0]) if suited else without,
            replace(name, suited[0]) if suited and is_certain else None,
        )


def _cannot_work(setup: Setup, family: Family, kind: ParserKind, name: str) -> bool:
    owners = [one for one in families() if name in (one.parsers(kind) or ())]
    markers = _markers(family, kind)
    if not owners:
        # Many parsers that no family here lists read the common markers.
        return bool(markers) and markers[0] not in _COMMON_MARKERS and not setup.has_custom_template
    if family.others_may_work or all(one.others_may_work for one in owners):
        each = [markers, *(_markers(one, kind) for one in owners)]
        if not all(each) or markers in each[1:]:
            return False
    if kind == "reasoning":
        return all(one.markers.reasoning != family.markers.reasoning for one in owners)
    if not setup.has_custom_template:
        return True
    theirs = {marker for one in owners for marker in one.markers.tool_call}
    ours = set(family.markers.tool_call) - theirs
    return setup.template is not None and any(marker in setup.template.text for marker in ours)


def _markers(family: Family, kind: ParserKind) -> tuple[str, ...]:
    return family.markers.reasoning if kind == "reasoning" else family.markers.tool_call
