"""One server and one of its clients, with what follows from their settings."""

import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from dgxlens_lint.arguments import Arguments, config_path
from dgxlens_lint.findings import Unchecked
from dgxlens_lint.knowledge import (
    Family,
    architectures_of,
    family_inferred,
    family_of,
    family_with,
    sources,
)
from dgxlens_lint.knowledge.releases import (
    ParserKind,
    Release,
    flags_of,
    measured,
    numbers_of,
    release_named,
    releases_with_flag,
    releases_with_parser,
)
from dgxlens_lint.knowledge.reported import Breakage, breakages, image_named
from dgxlens_lint.records import Client, ServerConfig
from dgxlens_lint.syntax.tree import ABSENT, Node, Unreadable
from dgxlens_lint.text import UNKNOWN, Text

if TYPE_CHECKING:
    from dgxlens_lint.rules._template import ChatTemplate

PARSER_FLAGS: Mapping[ParserKind, str] = {
    "reasoning": "--reasoning-parser",
    "tool": "--tool-call-parser",
}
PLUGIN_FLAGS = {"reasoning": "--reasoning-parser-plugin", "tool": "--tool-parser-plugin"}
DEFAULT_KWARGS = "--default-chat-template-kwargs"
GENERATION_CONFIG = "--override-generation-config"

_UNSET = re.compile(r"(\$[A-Za-z_]\w*) is set outside these files")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "K": 2**10, "M": 2**20}
_NONE_SINCE = "0.33.0"  # Before it, `--reasoning-parser none` names a parser.


class Assumptions(NamedTuple):
    """What the user tells the linter that their files do not."""

    release: Release | None = None
    model: str | None = None
    images: Mapping[str, Release] = MappingProxyType({})
    models: Mapping[str, str] = MappingProxyType({})


class Thinking(NamedTuple):
    is_on: bool | None
    """None if that cannot be told."""
    set_at: Text | None = None
    """None where the model is left to its default."""
    by_client: bool = False


class Setup:
    def __init__(
        self, server: ServerConfig, client: Client | None = None, assumed: Assumptions | None = None
    ) -> None:
        self.server = server
        self.client = client
        self.assumed = assumed or Assumptions()
        self.image = image_named(server.image) if server.image else None
        self.request = client.body if client else ABSENT
        self._read_as(self._release())
        self.earlier_ranks: list[Setup] = []
        """Of a worker or a second head: the head, if in sight, and then the workers before it."""
        self.evidence: list[str] = []
        """What narrows a release that has no name."""
        if self.release.name is None:
            self._narrow()

    def _narrow(self) -> None:
        """To the releases that have its model, its flags and its parsers, and that pip may pick."""
        needs = [one.until for one in self.breakages if not one.since]
        firsts = {"its model": max(needs, key=numbers_of)} if needs else {}
        if (required := self.server.release or "").startswith(">="):
            firsts[f"vllm{required}"] = required[2:].strip()
        holders = {use.flag.name: releases_with_flag(use.flag.name) for use in self.arguments.uses}
        for kind, flag in PARSER_FLAGS.items():
            if (name := self.parser(kind)) and not self.arguments[PLUGIN_FLAGS[kind]]:
                holders[f"{flag} {name}"] = releases_with_parser(kind, name)
        first, *_, last = measured("flags")
        firsts |= {why: one[0] for why, one in holders.items() if one and one[0] != first}
        lasts = {why: one[-1] for why, one in holders.items() if one and one[-1] != last}
        oldest = max(firsts.values(), key=numbers_of, default="")
        newest = min(lasts.values(), key=numbers_of, default="")
        if numbers_of(newest) < numbers_of(oldest):
            newest = ""  # No release has it all, and the rules will say what is too old.
        for bounds, bound in ((firsts, oldest), (lasts, newest)):
            self.evidence += [why for why, one in bounds.items() if one == bound][:1]
        self._read_as(Release(oldest=oldest, newest=newest))

    def _read_as(self, release: Release) -> None:
        self.release = release
        self.arguments = Arguments(
            self.server.words, flags_of(release), self.server.config or ABSENT
        )

    def with_client(self, client: Client) -> "Setup":
        setup = Setup(self.server, client, self.assumed)
        setup.earlier_ranks = self.earlier_ranks
        return setup

    def with_unset_left_out(self) -> "tuple[Setup, list[str]] | None":
        """As it starts if variables that may hold flags are not set; and their names."""
        reasons = {
            id(word): _UNSET.fullmatch(word.why_unknown)
            for word in self.arguments.unresolved
            if word == UNKNOWN
        }
        unset = {word: found[1] for word, found in reasons.items() if found}
        if not (unset and self.server.unset_is_empty):
            return None
        words = [word for word in self.server.words if id(word) not in unset]
        setup = Setup(self.server._replace(words=words), self.client, self.assumed)
        return setup, sorted(set(unset.values()))

    @property
    def sees_every_flag(self) -> bool:
        """Only then may a rule conclude anything from a flag's absence."""
        is_open = self.server.is_partial or self.arguments.unresolved or self.unseen_config
        return not (is_open or self.lacks_model)

    @property
    def lacks_model(self) -> bool:
        """Then the rest of the command comes from whoever runs it."""
        return not (self.arguments.model or self.server.config or self.served_names[1:])

    @cached_property
    def model_names(self) -> list[str]:
        """What may tell the model's family, the most telling first."""
        served = self.arguments["--served-model-name"]
        model = self.arguments.model
        names = [*([model] if model else []), *self.server.model_hints]
        declared = [self.assumed.models[name] for name in names if name in self.assumed.models]
        is_hub_id = model and re.fullmatch(r"\w[\w.-]*/[\w.-]+", model)
        aliases = served.values if served and not is_hub_id else []
        return [*declared, *names, *filter(None, [self.assumed.model]), *aliases]

    @cached_property
    def family(self) -> Family | None:
        if self.is_pooling:
            return None
        family = next(filter(None, map(family_of, self.model_names)), None)
        stated = self._stated_architecture
        if stated and not (family and (not family.architectures or stated in self._by_name)):
            family = family_with(stated) or family
        # The gemma4 reasoning parser starts with no other model's tokenizer.
        if not family and self.parser("reasoning") == "gemma4":
            return family_of("gemma-4")
        return family or family_inferred(self.model_names, stated)

    @cached_property
    def model_config(self) -> dict[str, Any]:
        """The config.json of a model that is a folder in sight; else empty."""
        model, find = self.arguments.model, self.server.find_file
        try:
            text = model and find and find(model + "/config.json")
            config = json.loads(text) if text and _is_in_folder_of(text, self.model_names) else {}
        except (Unreadable, ValueError, RecursionError):
            return {}
        return config if isinstance(config, dict) and "architectures" in config else {}

    @property
    def architectures(self) -> tuple[str, ...]:
        """Those that its model may have; none if that is not known."""
        return (self._stated_architecture,) if self._stated_architecture else self._by_name

    @property
    def _stated_architecture(self) -> str | None:
        listed = self.model_config.get("architectures")
        return str(listed[0]) if listed and isinstance(listed, list) else None

    @cached_property
    def _by_name(self) -> tuple[str, ...]:
        return next(filter(None, map(architectures_of, self.model_names)), ())

    @property
    def breakages(self) -> list[Breakage]:
        """The spans of releases that cannot serve its model."""
        found = [one for one in breakages() if self.family and one.family == self.family.name]
        if first := sources.first_with(self.architectures):
            what = f"This model needs vLLM {first} or later, which has {self.architectures[0]}."
            found.insert(0, Breakage(what, "vllm:model_executor/models/registry.py", first))
        return found

    def parser(self, kind: ParserKind) -> Text | None:
        if kind == "tool":
            return self.arguments.value(PARSER_FLAGS[kind])
        given = self.arguments[PARSER_FLAGS[kind]]
        if given is None:
            return self.arguments.tree("--structured-outputs-config")["reasoning_parser"].text
        name = given.values[-1]
        return (
            None if name.lower() == "none" and self.release.is_from(_NONE_SINCE) else name or None
        )

    def at_parser(self, kind: ParserKind) -> Text:
        given = self.arguments[PARSER_FLAGS[kind]]
        return given.word if given else self.server.at

    @property
    def at_template(self) -> Text:
        return self.arguments.value("--chat-template") or self.server.at

    @property
    def is_modern(self) -> bool:
        """False where the release may be from before the measured ones, which took other flags."""
        first = self.release.name or self.release.oldest
        return bool(first and Release(first).stand_ins("flags"))

    @property
    def secrets(self) -> list[Text]:
        uses = filter(None, (self.arguments["--api-key"], self.arguments["--hf-token"]))
        return [value for use in uses for value in use.values]

    @property
    def max_model_len(self) -> int | None:
        given = self.arguments.value("--max-model-len") or ""
        size = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([kmKM]?)", given)
        return int(float(size[1]) * _UNITS[size[2]]) if size else None

    def number(self, flag: str, default: int = 1) -> int | None:
        """None if it cannot be told."""
        if (given := self.arguments.value(flag)) is None:
            return default if self.sees_every_flag else None
        return int(given) if re.fullmatch(r"-?\d{1,9}", given) else None

    @property
    def is_worker(self) -> bool:
        """A node that computes for a head, and answers no request itself."""
        return self.arguments.is_on("--headless")

    @property
    def port(self) -> str:
        return self.arguments.value("--port") or "8000"

    @property
    def ports(self) -> set[str]:
        """Those at which a client may reach it with nothing in between."""
        return {self.port, *(one.outside for one in self.server.ports if one.inside == self.port)}

    @property
    def served_names(self) -> list[Text]:
        given, model = self.arguments["--served-model-name"], self.arguments.model
        return list(given.values) if given else [model] if model else []

    def answers_to(self, model: Text) -> bool | None:
        names = self.served_names
        if model.is_known and model in names:
            return True
        may_have_more = self.arguments["--enable-lora"] or not (names and self.sees_every_flag)
        return None if may_have_more or not all(one.is_known for one in (model, *names)) else False

    def template_kwargs(self) -> list[Node]:
        """The request's, which win, and then the server's."""
        return [
            ABSENT if self._drops("messages", "kwargs") else self.request["chat_template_kwargs"],
            ABSENT if self.ignores_default_kwargs else self.arguments.tree(DEFAULT_KWARGS),
        ]

    @property
    def ignores_default_kwargs(self) -> bool:
        """Whether its release leaves --default-chat-template-kwargs out of its client's API."""
        return self._drops("responses", "defaults")

    def _drops(self, api: str, what: str) -> bool:
        if not (self.client and self.client.api == api):
            return False
        return sources.has(self.release, "behaviours", f"{api}-take-{what}") is False

    @cached_property
    def thinking(self) -> Thinking:
        family = self.family
        if family is None or (self.client and self.client.sets_thinking_itself):
            return Thinking(None)
        requested, by_default = self.template_kwargs()
        asked = self._switch_in(requested, family) or self._effort(family)
        if asked:
            return asked._replace(by_client=True)
        if asked := self._switch_in(by_default, family):
            return asked
        may_be_set = not self.sees_every_flag or (self.arguments[DEFAULT_KWARGS] and not by_default)
        if family.switch and may_be_set and not self.ignores_default_kwargs:
            return Thinking(None)
        if self.template and self.template.closes_the_thought():
            return Thinking(False, self.at_template)
        if family.switch and self.template and self.template.heeds(family):
            return Thinking(self.template.thinks_by_default(family))
        return Thinking(family.thinks_by_default)

    @property
    def skip_special_tokens(self) -> Node:
        """The setting that vLLM will use; absent if it is left at its default, true."""
        on_server = self.arguments.tree(GENERATION_CONFIG)["skip_special_tokens"]
        is_heeded = self.release.does("server-sets-skip") is not False
        is_messages = self.client and self.client.api == "messages"  # It has no such field.
        requested = ABSENT if is_messages else self.request["skip_special_tokens"]
        return requested or (on_server if is_heeded else ABSENT)

    @cached_property
    def template(self) -> "ChatTemplate | None":
        """The template that --chat-template gives, if it is in sight."""
        given = self.arguments.value("--chat-template")
        if given is None:
            return None
        is_inline = "{%" in given or "{{" in given
        text = given if is_inline else self.server.find_file and self.server.find_file(given)
        if text is None:
            return None
        from dgxlens_lint.rules._template import ChatTemplate  # Jinja is slow to import.

        return ChatTemplate(text)

    @property
    def has_custom_template(self) -> bool:
        """Whether it passes a template that is not vLLM's own for the family."""
        given = self.arguments.value("--chat-template")
        name = re.search(r"tool_chat_template_([\w.]+)\.jinja$", given or "")
        usual = self.family and self.family.chat_template
        return bool(given) and not (
            name and ((usual or "").endswith(name[0]) or family_of(name[1]) == self.family)
        )

    def unchecked(self, at: Text, reason: str) -> Unchecked:
        return Unchecked.at(at if at.source else self.server.at, reason)

    def _release(self) -> Release:
        globs = self.assumed.images.items()
        declared = (one for glob, one in globs if fnmatchcase(self.server.image or "", glob))
        named, of_image = self.server.release, self.image and self.image.release
        if named and named.startswith(">=") and numbers_of(of_image or "") >= numbers_of(named):
            named = None  # pip leaves what is there.
        return (
            self.assumed.release
            or next(declared, None)
            or release_named(named or of_image or "")
            or Release()
        )

    @property
    def unseen_config(self) -> Text | None:
        return config_path(self.server.words) if self.server.config is None else None

    @property
    def is_pooling(self) -> bool:
        jobs = {self.arguments.value(flag) for flag in ("--runner", "--convert", "--task")}
        return bool(jobs & {"pooling", "embed", "embedding", "classify", "reward", "score"})

    def _switch_in(self, kwargs: Node, family: Family) -> Thinking | None:
        switch = next((kwargs[key] for key in family.switches if kwargs[key]), None)
        if switch is None:
            return None
        if not switch.at.is_known:
            return Thinking(None, switch.at)
        # A template only asks whether the value is true, as any string but "" is.
        return Thinking(bool(switch.value) and switch.value not in family.switch_off, switch.at)

    def _effort(self, family: Family) -> Thinking | None:
        api = self.client.api if self.client else "chat"
        effort = {
            "chat": self.request["reasoning_effort"],
            "responses": self.request["reasoning"]["effort"],
            "messages": self.request["output_config"]["effort"],
        }[api].text
        if effort is None or (api != "chat" and self._drops(api, "effort")):
            return None
        counts = "enable_thinking" in family.switches and self.release.does("effort-sets-thinking")
        if family.effort_is_the_switch or counts:
            return Thinking(effort != "none", effort)
        return Thinking(None, effort) if counts is None else None


def _is_in_folder_of(text: Text, models: list[str]) -> bool:
    """A config.json that only lies near the launcher is not the model's."""
    folder = PurePath(text.source.path).parent.name if text.source else ""
    return any(PurePath(model).name == folder for model in models)
