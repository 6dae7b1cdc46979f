"""The error budget as it is declared, and what has been spent of it."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from dgxlens.records.pause import PauseRule
from dgxlens.records.window import Coverage

EVERY_AGENT = "*"


def escaped(text: str) -> str:
    """For a regular expression that Python and Prometheus read alike."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    IGNORE = "ignore"


class Source(StrEnum):
    """Where a detector's evidence comes from."""

    FINDING = "finding"  # a kind of finding on the wire
    OUTCOME = "outcome"  # how an exchange ended
    REPORT = "report"  # a check that clients report
    JOB = "job"  # a scheduled check, which fails when it finds the fault
    FIRST_TOKEN = "first-token"  # it came later than this many seconds
    RUN = "run"  # how a job's own run ended


class Detector(Struct, frozen=True):
    source: Source
    name: str

    def __str__(self) -> str:
        return self.name if self.source is Source.FINDING else f"{self.source}:{self.name}"

    @property
    def seconds(self) -> float:
        return float(self.name.removesuffix("s"))


class Rule(Struct, frozen=True, kw_only=True):
    """One thing that is tolerated at a `rate` or, with none, is never allowed."""

    what: str
    agent: str = ""  # a name, in which * stands for anything; empty in a job's rule
    detector: Detector | None = None
    rate: float | None = None
    severity: Severity = Severity.CRITICAL
    when_silent: Severity = Severity.WARNING
    silent_after: timedelta = timedelta(hours=1)  # of traffic without a report

    @property
    def agent_pattern(self) -> str:
        return "(?s:.*)".join(map(escaped, self.agent.split("*")))

    def is_for(self, agent: str) -> bool:
        return re.fullmatch(self.agent_pattern, agent) is not None


def pause_rule_for(agent: str, rules: Iterable[PauseRule]) -> PauseRule | None:
    """The first that fits."""
    return next((rule for rule in rules if Rule(what="", agent=rule.agent).is_for(agent)), None)


def checks_in(rules: Collection[Rule]) -> frozenset[str]:
    detectors = (rule.detector for rule in rules)
    return frozenset(each.name for each in detectors if each and each.source is Source.REPORT)


class Job(Struct, frozen=True, kw_only=True):
    """It has an interval or a cron line."""

    name: str
    every: timedelta | None = None
    cron: str | None = None
    zone: str = "UTC"
    grace: timedelta = timedelta(minutes=5)
    longest: timedelta | None = None  # None: until the next run is overdue
    agent: str | None = None  # whose traffic counts as a beat
    on_each_host: bool = False
    when_silent: Severity = Severity.CRITICAL
    rules: tuple[Rule, ...] = ()


class Budget(Struct, frozen=True, kw_only=True):
    window: timedelta = timedelta(days=30)
    rules: tuple[Rule, ...] = ()  # the agents'; of those with one detector, the first that fits
    jobs: tuple[Job, ...] = ()
    pauses: tuple[PauseRule, ...] = ()  # the first that fits an agent counts

    def rules_for(self, agent: str) -> list[Rule]:
        """Those that have a detector."""
        chosen: dict[Detector, Rule] = {}
        for rule in self.rules:
            if rule.detector and rule.is_for(agent):
                chosen.setdefault(rule.detector, rule)
        return list(chosen.values())

    @property
    def named_agents(self) -> frozenset[str]:
        return frozenset(rule.agent for rule in self.rules if "*" not in rule.agent)

    @property
    def unwatched(self) -> list["Unwatched"]:
        owned = [("", self.rules), *((job.name, job.rules) for job in self.jobs)]
        return [
            Unwatched(agent=rule.agent, job=job, what=rule.what)
            for job, rules in owned
            for rule in rules
            if rule.detector is None
        ]


class Unwatched(Struct, frozen=True, kw_only=True):
    """A "never" that has no detector."""

    agent: str
    job: str
    what: str


class Item(Struct, frozen=True, kw_only=True):
    """One rule, for one agent or job, over the budget's window."""

    agent: str = ""
    job: str = ""
    what: str
    detector: str
    rate: float | None  # None for a "never"
    bad: int
    total: int  # the agent's exchanges, or the job's runs
    spent: float | None = None  # of what the rate allows: 1 is all of it
    burn_rates: dict[str, float] = {}  # the same share, over shorter windows that had traffic
    silent: bool = False  # its detector should have run, and has not
    on_each_host: bool = True  # else it is a job's, which one sidecar hearing from is enough

    @property
    def is_exceeded(self) -> bool:
        return self.bad > 0 if self.spent is None else self.spent > 1


class Spending(Struct, frozen=True, kw_only=True):
    file: str | None  # None for the shipped budget
    since: datetime
    until: datetime
    coverage: Coverage
    covered: float  # the share of the window that the log speaks for
    items: tuple[Item, ...]
    unwatched: tuple[Unwatched, ...]
    idle: tuple[str, ...]  # agents that the budget names, and that sent nothing
    faults: dict[str, int]  # exchanges on which a detector raised, ever, by its name
    unpriced: dict[str, int] = {}  # by agent: today's exchanges that `dollars_a_day` cannot count
