"""The server that our `vllm` role installs, and the client settings that it writes."""

from collections.abc import Mapping

from dgxlens_lint.deployment import Plan
from dgxlens_lint.knowledge.reported import image_named
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax.tree import Node
from dgxlens_lint.text import Place, Source, Text


class _Variable(Source):
    """The origin of all that one role variable gives, wherever that variable is set."""

    def __init__(self, name: str, place: Place) -> None:
        super().__init__(place.path, "")
        self.variable = name
        self._place = place

    def place(self, offset: int) -> Place:
        return self._place


def server_of(
    plan: Plan, places: Mapping[str, Place] | None = None, fallback: Place | None = None
) -> ServerConfig:
    """`places` says where variables are set, and `fallback` stands for those that are not."""

    def origin(name: str) -> Text:
        variable = plan.origins.get(name, "vllm_model")
        return _Variable(variable, (places or {}).get(variable, fallback or Place(variable))).text

    words, current = [], origin("model")
    for word in plan.arguments:
        if word.startswith("--"):
            name = word.partition("=")[0].partition(".")[0].replace("_", "-")
            current = origin(name)
        words.append(current.derive(word))
    fields = {Text(name): Node.of(value, origin(name)) for name, value in plan.request.items()}
    unswitched = {name: node for name, node in fields.items() if name != "chat_template_kwargs"}
    at = origin("--reasoning-parser")  # Findings about the server as a whole are mostly of this.
    return ServerConfig(
        at=at,
        words=words,
        image=origin("image").derive(plan.image),
        release=None if image_named(plan.image).release else origin("release").derive(plan.release),
        is_on_spark=plan.profile == "spark",
        variables=plan.origins,
        own_clients=[Client(at, Node(one, at), is_for_vllm=True) for one in (fields, unswitched)],
    )
