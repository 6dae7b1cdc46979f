"""Claude Code's settings.json, where its `env` points it at another server."""

from collections.abc import Iterator

from dgxlens_lint.readers.clients._config import assigned, context, field
from dgxlens_lint.readers.project import Reading
from dgxlens_lint.records import Client
from dgxlens_lint.syntax import json_tree
from dgxlens_lint.syntax.tree import ABSENT, Node

_TIERS = ("haiku", "sonnet", "opus")


def read(config: Node, reading: Reading) -> Iterator[Client]:
    variables = config["env"]
    if not (url := variables["ANTHROPIC_BASE_URL"].text):
        return
    tiers = {tier: variables[f"ANTHROPIC_DEFAULT_{tier.upper()}_MODEL"].text for tier in _TIERS}
    chosen = (variables["ANTHROPIC_MODEL"] or config["model"]).text
    models = [tiers.get(chosen or "", chosen), *tiers.values()]
    extra = variables["CLAUDE_CODE_EXTRA_BODY"].text
    # It asks for an effort even with thinking off, and vLLM takes that as asking for thinking.
    effort = variables["CLAUDE_CODE_EFFORT_LEVEL"] or config["effortLevel"] or Node.of("high", url)
    own = field("output_config", field("effort", effort))
    for model in dict.fromkeys(filter(None, models)) or [None]:
        yield Client(
            at=model or url,
            body=assigned(own, json_tree.document(extra) if extra else ABSENT),
            model=model,
            url=url,
            api="messages",
            route="/v1/messages",
            sends_tools=True,
            context=context(variables, "CLAUDE_CODE_MAX_CONTEXT_TOKENS"),
        )
