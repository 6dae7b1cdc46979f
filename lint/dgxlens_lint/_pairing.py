"""Which server each client talks to: as the settings declare, else by address and model name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from dgxlens_lint._settings import Pair, Settings
from dgxlens_lint.address import address_of
from dgxlens_lint.knowledge import Family, family_of
from dgxlens_lint.records import Client
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.text import Place

_ANY = "*"
_UNNAMED = "?"
_GATEWAY_PORT = "4000"  # LiteLLM, which has names and settings of its own.
_STAGES = {"prod": "production", "prd": "production", "stage": "staging", "stg": "staging"}
_STAGE = re.compile(r"(?<![a-z])(production|prod|prd|staging|stage|stg|dev|test|qa)(?![a-z])")


class _Key(NamedTuple):
    host: str
    port: str
    model: str


class Servers:
    """An index of servers by how a client may ask for them, and by the folders that they are in."""

    def __init__(self, setups: Sequence[Setup], settings: Settings) -> None:
        self._setups = setups
        self._settings = settings
        self._index: dict[tuple[_Key, str], list[Setup]] = defaultdict(list)
        self._stages = {setup: _stages_of(setup) for setup in setups}
        for setup in setups:
            for entry in product(_keys_of(setup), _folders(_path(setup.server.at.place))):
                self._index[entry].append(setup)

    def for_client(self, client: Client) -> list[Setup] | None:
        """None if several that differ fit it equally well."""
        path = _path(client.at.place)
        if pairs := [
            one for one in self._settings.pairs if self._settings.matches(path, one.client)
        ]:
            return self._declared(client, pairs)
        stages = _stages(f"{path} {client.url or ''}")
        for entry in product(_keys_for(client), _folders(path)):
            if found := self._of_stage(self._index.get(entry, []), stages):
                return found if _are_alike(found) else None
        return []

    def idle_pairs(self, clients: Sequence[Client]) -> Iterator[str]:
        """What is amiss with each declared pair that joins nothing."""
        paths = {_path(client.at.place) for client in clients}
        for pair in self._settings.pairs:
            if not any(self._settings.matches(path, pair.client) for path in paths):
                yield f"a [[pair]] joins nothing: no client was found in {pair.client}"
            elif not self._servers_of([pair]):
                server = f"server named {pair.name}" if pair.name else "server"
                yield f"a [[pair]] joins nothing: no {server} was found in {pair.server}"

    def _of_stage(self, setups: list[Setup], stages: set[str]) -> list[Setup]:
        """A staging client is never production's, though it may be of a server with no stage."""
        same = [one for one in setups if stages & self._stages[one]]
        return same or [one for one in setups if not (stages and self._stages[one])]

    def _declared(self, client: Client, pairs: Sequence[Pair]) -> list[Setup]:
        found = self._servers_of(pairs)
        named = [setup for setup in found if client.model and setup.answers_to(client.model)]
        return named or found

    def _servers_of(self, pairs: Sequence[Pair]) -> list[Setup]:
        return [
            setup
            for setup in self._setups
            for pair in pairs
            if self._settings.matches(_path(setup.server.at.place), pair.server)
            and pair.name in ("", *setup.server.hosts)
        ]


def is_for_another(client: Client) -> bool:
    """Whether it talks to a hosted service, or to a program other than vLLM."""
    address = address_of(client.url)
    return bool(address and (address.is_hosted or (address.is_others and not client.is_for_vllm)))


def _keys_of(setup: Setup) -> set[_Key]:
    server = setup.server
    hosts = {_ANY, *(host.lower() for host in server.hosts)}
    ports = {_ANY, *setup.ports}
    is_named = setup.served_names and all(name.is_known for name in setup.served_names)
    models = {_ANY, *setup.served_names, *([] if is_named else [_UNNAMED])}
    models |= {_of_family(setup.family)} if setup.family else set()
    return {_Key(host, port, model) for host in hosts for port in ports for model in models}


def _keys_for(client: Client) -> Iterator[_Key]:
    """From the surest sign to the weakest."""
    host, port, _ = address_of(client.url) or (_ANY, _ANY, "")
    model = client.model if client.model and client.model.is_known else _ANY
    hosts = dict.fromkeys((host, host.partition(".")[0]))  # vllm.team.svc is the Service vllm.
    ports = [port] if port == _GATEWAY_PORT else [port, _ANY]
    for name in (model, _UNNAMED):
        yield from (_Key(one, number, name) for number in ports for one in hosts if one != _ANY)
    yield from (_Key(_ANY, number, model) for number in ports)
    if host != _ANY:
        yield from (_Key(one, port, _ANY) for one in hosts)
    yield _Key(_ANY, port, _UNNAMED)
    if family := family_of(model):
        yield _Key(_ANY, port, _of_family(family))


def _of_family(family: Family) -> str:
    return f"any of {family.name}"


def _stages_of(setup: Setup) -> set[str]:
    return _stages(" ".join([_path(setup.server.at.place), *setup.server.hosts]))


def _stages(text: str) -> set[str]:
    return {_STAGES.get(word, word) for word in _STAGE.findall(text.lower())}


def _are_alike(setups: Sequence[Setup]) -> bool:
    """Replicas, or the hosts of one inventory: any of them may get the request."""
    setups = [one for one in setups if not one.server.is_alternative] or setups
    first = setups[0]
    return all(
        (one.server.words, one.release) == (first.server.words, first.release)
        and (one.server.words or one is first)
        for one in setups
    )


def _path(place: Place | None) -> str:
    return place.path if place else ""


def _folders(path: str) -> list[str]:
    return [*map(str, PurePath(path).parents), _ANY]
