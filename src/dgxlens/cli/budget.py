"""`dgxlens budget`: show what is spent, check a file, or compile one to Prometheus's rules.

The budget is one YAML file that says what each agent or job may never do, and
what is tolerated at what rate. The actions are:

- `show` prints what is spent. It exits 1 if a rule is exceeded or its detector
  is silent.
- `check` lists a file's rules as they were understood, or the line at fault.
- `compile` prints a file's alerts, for a Prometheus of your own.
- `default` prints the shipped budget, to start a file from.

An agent gets the entry under its own name, else under the first pattern that
fits, else under `"*"`. A `"*"` under `agents` replaces all shipped rules.

    window: 30d
    agents:
      billing:
        never:
          - what: It writes an invoice that does not read back
            detector: report:read-back
      "research-*":
        tolerate:
          - {detector: truncated, rate: 10%}
          - {detector: "first-token:5s", rate: 1 in 20}
    jobs:
      audit: {cron: 0 3 * * *, zone: Europe/Berlin, longest: 1h}
      inbox: {every: 30m, agent: mail}
    pause:
      "*": {stuck: until-resumed, dollars_a_day: 20}
      "research-*": {stuck: 1h, tokens_a_day: 5M}
      oncall: {}

A rule's `detector` is a kind of finding, `outcome:` with `failed`, `wrong`,
`interrupted` or `abandoned`, `first-token:` with a time, `report:CHECK` or
`job:NAME`. Its `severity` is `critical`, `warning` or `ignore`. `when_silent`
is the severity when the detector does not run, and `silent_after` is how long
there may be traffic without a report.

A job has `every` or `cron`, which is read in `zone` or else in UTC. `grace` is
how late it may be, and `longest` how long a run may take. With `agent`, that
agent's traffic stands for its pings. With `hosts: each`, every sidecar must
hear from it. `when_silent` is the severity of a missed run, and `never` and
`tolerate` take rules on `run:failed` and `run:overrun`.

Nothing is paused by default. Under `pause`, `stuck` pauses a conversation that
circles, and the two amounts pause the agent until midnight UTC. An exchange of
unknown cost counts no dollars, and `show` then says so and exits 1.
"""

import argparse
from collections.abc import Sequence
from datetime import tzinfo
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from dgxlens.cli import flags, sources
from dgxlens.client import SidecarClient
from dgxlens.errors import UserError
from dgxlens.monitor.budget import read_budget
from dgxlens.monitor.budget.compiling import rule_file
from dgxlens.monitor.budget.fields import spelt
from dgxlens.monitor.budget.pausing import GIVE_PRICES, in_words
from dgxlens.monitor.budget.reading import left_out_of, rules_of, shipped_text
from dgxlens.monitor.budget.spending import heard_anywhere, spending
from dgxlens.monitor.heartbeats import described
from dgxlens.operations.budget import get_spending
from dgxlens.operations.dispatch import Nothing
from dgxlens.records.budget import EVERY_AGENT, Budget, Item, Spending, Unwatched
from dgxlens.text.terminal import (
    BOLD,
    RED,
    YELLOW,
    as_json,
    counted,
    line,
    note,
    paint,
    print_columns,
    say,
    span,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("show", "check", "compile", "default"), default="show")
    add("file", nargs="?", type=Path, metavar="FILE", help="default: the sidecar's, or the shipped")
    add("--all", action="store_true", help="also list the rules that nothing has spent")
    add("--strict", action="store_true", help='exit 1 too if a "never" has no detector')
    add("--format", choices=("text", "json"), default="text")
    flags.add_zone_argument(parser)
    sources.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.action == "show":
        return _show(args, flags.zone_of(args))
    if args.action == "default":
        if args.file:
            raise UserError(f"it only prints. To keep that: dgxlens budget default > {args.file}")
        say(shipped_text().rstrip())
        return 0
    budget = read_budget(args.file)
    if args.action == "compile":
        say(rule_file(budget).rstrip())
    elif args.format == "json":
        say(as_json({**asdict(budget), "unwatched": budget.unwatched}))
    else:
        print_rules(budget)
        for rule in budget.pauses:
            say(line(f"{rule.agent} is {in_words(rule)}"))
    if dropped := left_out_of(budget):
        note(f'warning: "*" replaces the shipped rules, and has none for: {", ".join(dropped)}')
    return int(args.strict and bool(budget.unwatched))


def _show(args: argparse.Namespace, zone: tzinfo | None) -> int:
    amiss = False
    with sources.opened(args) as fleet:
        answers = {
            sidecar.name: spent for sidecar, spent in fleet.each(partial(_spending, args.file))
        }
    for name, spent in heard_anywhere(answers).items():
        if args.format == "json":
            say(as_json({"log": name, **asdict(spent)}))
        else:
            if len(answers) > 1:
                say(paint(line(f"== {name}"), BOLD))
            print_spending(spent, zone, every_rule=args.all)
        amiss |= any(item.is_exceeded or item.silent for item in spent.items)
        amiss |= bool(spent.unpriced)
        amiss |= args.strict and bool(spent.unwatched)
    return fleet.exit_status or int(amiss)


def _spending(file: Path | None, sidecar: SidecarClient) -> Spending:
    if file is None:
        return sidecar.call(get_spending, Nothing())
    if sidecar.folder is None:
        raise UserError(
            "a sidecar answers for its own budget. To try a file, take a `dgxlens backup`"
            " and give that as --data."
        )
    return spending(sidecar.folder, file)


def print_spending(spent: Spending, zone: tzinfo | None, *, every_rule: bool) -> None:
    listed = [item for item in spent.items if every_rule or item.bad or item.silent]
    listed.sort(key=lambda it: (not it.is_exceeded, not it.silent, -(it.spent or 1e9 * it.bad)))
    window = spelt(spent.until - spent.since)
    say(
        paint(line(f"{spent.file or 'The shipped budget'}, over {window}: {_verdict(spent)}"), BOLD)
    )
    if listed:
        print_columns(
            ["FOR", "DETECTOR", "ALLOWED", "SEEN", "SPENT", "BURN 1H", "WHAT"],
            list(map(_row, listed)),
            [RED if item.is_exceeded else YELLOW if item.silent else None for item in listed],
        )
    for agent, count in spent.unpriced.items():
        left_out = f"dollars_a_day leaves out {counted(count, 'exchange')} of unknown cost today"
        say(paint(line(f"For {agent}, {left_out}. {GIVE_PRICES}"), YELLOW))
    _print_unwatched(spent.unwatched)
    if hidden := len(spent.items) - len(listed):
        rules = counted(hidden, "other rule" if listed else "rule")
        note(f"nothing is spent of {rules}, which --all lists")
    if spent.idle:
        note(f"named in the budget, and sent nothing: {', '.join(spent.idle)}")
    for step, count in spent.faults.items():
        note(f"warning: {step} has failed on {counted(count, 'exchange')}, which went unjudged")
    _note_coverage(spent, zone)


def print_rules(budget: Budget) -> None:
    owned = [(rule.agent, rule) for rule in budget.rules]
    owned += [(f"job {job.name}", rule) for job in budget.jobs for rule in rules_of(job)]
    rows = [
        [whose, str(rule.detector), _allowed(rule.rate), rule.severity, rule.when_silent, rule.what]
        for whose, rule in owned
        if rule.detector
    ]
    say(paint(f"{counted(len(rows), 'rule')}, over {spelt(budget.window)}", BOLD))
    titles = ["FOR", "DETECTOR", "ALLOWED", "SEVERITY", "WHEN SILENT", "WHAT"]
    print_columns(titles, rows)
    if budget.jobs:
        say("")
        rows = [
            [
                job.name,
                described(job),
                spelt(job.grace),
                spelt(job.longest) if job.longest else "-",
                job.agent or "-",
            ]
            for job in budget.jobs
        ]
        print_columns(["JOB", "SCHEDULE", "GRACE", "LONGEST", "AGENT"], rows)
    _print_unwatched(budget.unwatched)


def _verdict(spent: Spending) -> str:
    if not spent.items:
        return "no agent has sent anything, so nothing is known"
    exceeded = sum(item.is_exceeded for item in spent.items)
    silent = sum(item.silent for item in spent.items)
    verdict = f"{counted(exceeded, 'rule')} exceeded" if exceeded else "no rule is exceeded"
    verdict += ", and dollars_a_day cannot be checked" * bool(spent.unpriced)
    return f"{verdict}, and {silent:,} with a silent detector" if silent else verdict


def _row(item: Item) -> list[str]:
    spent = ("broken" if item.bad else "kept") if item.spent is None else f"{item.spent:,.0%}"
    if item.silent:
        spent = f"{spent}, silent" if item.bad else "silent"
    burn = item.burn_rates.get("1h")
    return [
        item.agent or f"job {item.job}",
        item.detector,
        _allowed(item.rate),
        f"{item.bad:,} of {item.total:,}",
        spent,
        "-" if burn is None else f"{burn:,.1f}x",
        item.what,
    ]


def _allowed(rate: float | None) -> str:
    return "never" if rate is None else f"{rate * 100:.3g}%"


def _print_unwatched(rules: Sequence[Unwatched]) -> None:
    if rules:
        say("")
        say(paint("Never allowed, and no detector would notice:", YELLOW))
    for rule in rules:
        whose = "every agent" if rule.agent == EVERY_AGENT else rule.agent or f"job {rule.job}"
        say(line(f"  {whose}: {rule.what}"))


def _note_coverage(spent: Spending, zone: tzinfo | None) -> None:
    coverage = spent.coverage
    if coverage.since and coverage.until:
        share = f"{spent.covered:.0%}" if spent.covered >= 0.01 else "under 1%"
        gaps = f", with {counted(len(coverage.gaps), 'gap')}" if coverage.gaps else ""
        window = span(coverage.since, coverage.until, zone)
        note(f"the log covers {share} of the window: {window}{gaps}")
    else:
        note("the log covers none of the window")
    for warning in coverage.warnings:
        note(f"warning: {warning}")
