"""The log's URL ▶ a query. The parameters are the flags of `dgxlens log`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from dgxlens.errors import UserError
from dgxlens.records import Outcome, Query
from dgxlens.records.own import is_own
from dgxlens.records.phrases import kind_named
from dgxlens.records.times import is_relative, moment_of, zone_named
from dgxlens.store.selection import ANY_FINDING
from dgxlens.web.pages.links import url
from dgxlens.web.pages.visit import Visit

EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_YEAR = 9000

_NAMES = (*Query.__struct_fields__, "tz")
_NOT_FILTERS = ("cursor", "live", "count", "open")
_MILLISECONDS = re.compile(r"[0-9]{11,14}")  # as Grafana gives them; 20261224 is a day
_OFFSET_THAT_LOST_ITS_PLUS = re.compile(r"(?<=T)([0-9:.]+) ([0-9]{2}:?[0-9]{2})$")


class Filters:
    def __init__(self, parameters: Mapping[str, str], visit: Visit) -> None:
        self._visit = visit
        self._unknown = [name for name in parameters if name not in (*_NAMES, *_NOT_FILTERS)]
        self.counts_all = parameters.get("count") == "all"
        self.is_live = bool(parameters.get("live"))
        self.typed = {name: parameters[name] for name in _NAMES if parameters.get(name, "").strip()}

    @cached_property
    def query(self) -> Query:
        """Raises `UserError`. A filter that was passed over would widen the answer unseen."""
        if self._unknown:
            raise UserError(f"there is no filter `{self._unknown[0]}`. Try {', '.join(_NAMES)}.")
        given = self.typed.get
        if "tz" in self.typed:
            zone_named(self.typed["tz"].strip())
        since, until = self._moment("since"), self._moment("until")
        if since and until and since > until:
            raise UserError("the window ends before it begins. Swap Since and Until.")
        return Query(
            since=since,
            until=until,
            agent=given("agent"),
            client=given("client"),
            conversation=self._lower("conversation"),
            model=given("model"),
            outcome=Outcome(named) if (named := self._one_of("outcome", tuple(Outcome))) else None,
            finding=self._one_of("finding", kinds()),
            pattern=self._lower("pattern"),
            grep=given("grep"),
            hide_own=self._hides_own(),
        )

    @property
    def narrows(self) -> bool:
        return self.query != Query(hide_own=self.query.hide_own)

    def link(self, **changes: object) -> str:
        """The live tail goes on, unless the link leads into the past."""
        given = self.typed | changes
        goes_on = self.is_live and not (given.get("until") or given.get("cursor"))
        return url("log", **{**given, "live": given.get("live", 1 if goes_on else "")})

    def fixed_times(self) -> dict[str, str]:
        """For those that another reader, or another day, would take for other moments."""
        typed = {name: self.typed[name] for name in ("since", "until") if name in self.typed}
        return {
            name: _stamp(moment)
            for name, text in typed.items()
            if not (
                is_relative(text)
                or _MILLISECONDS.fullmatch(text)
                or (text.endswith("Z") and "T" in text)
            )
            if (moment := self._moment(name))
        }

    def window(self, since: datetime, until: datetime | None) -> str:
        return self.link(since=_stamp(since), until=until and _stamp(until))

    def shown(self, name: str) -> str:
        """What its field holds: as typed, but for a moment, which is in the zone of the rows."""
        typed = self.typed.get(name, "")
        if name in ("finding", "outcome", "hide_own"):
            return kind_named(typed.strip())
        with suppress(UserError):
            if name in ("since", "until") and (moment := self._moment(name)):
                return typed if is_relative(typed) else _on_the_clock(moment, self._visit.zone)
        return typed

    def _hides_own(self) -> bool:
        """Unless told otherwise, or asked for one of our agents or for one conversation."""
        if told := self._one_of("hide_own", ("true", "false")):
            return told == "true"
        return not is_own(self.typed.get("agent", "")) and "conversation" not in self.typed

    def _lower(self, name: str) -> str | None:
        return self.typed.get(name, "").strip().lower() or None

    def _one_of(self, name: str, choices: tuple[str, ...]) -> str | None:
        chosen = self.shown(name)
        if chosen and chosen not in choices:
            raise UserError(f"no {name} is called `{chosen}`. Try {', '.join(choices)}.")
        return chosen or None

    def _moment(self, name: str) -> datetime | None:
        if not (typed := self.typed.get(name, "").strip()):
            return None
        if _MILLISECONDS.fullmatch(typed):
            return EPOCH + timedelta(milliseconds=int(typed))
        typed = _OFFSET_THAT_LOST_ITS_PLUS.sub(r"\1+\2", typed)
        moment = moment_of(typed, self._visit.now, self._visit.zone)
        if not EPOCH.year <= moment.year <= _LAST_YEAR:
            raise UserError(f"`{typed}` is not between the years {EPOCH.year} and {_LAST_YEAR}.")
        return moment


def kinds() -> tuple[str, ...]:
    from dgxlens.detect import KINDS  # slow to import

    return (ANY_FINDING, *sorted(KINDS))


def _on_the_clock(moment: datetime, zone: tzinfo) -> str:
    """With its offset only in the hour that comes twice."""
    there = moment.astimezone(zone)
    if there.replace(fold=0).utcoffset() != there.replace(fold=1).utcoffset():
        return there.isoformat(" ")
    return there.replace(tzinfo=None).isoformat(" ").removesuffix(":00")


def _stamp(moment: datetime) -> str:
    precision = "auto" if moment.microsecond % 1000 or not moment.microsecond else "milliseconds"
    return max(moment, EPOCH).isoformat(timespec=precision).replace("+00:00", "Z")
