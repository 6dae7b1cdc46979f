"""The flags that several commands share: which exchanges, and what to change in a request."""

import argparse
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo

from msgspec.structs import replace

from dgxlens.errors import UserError
from dgxlens.records import Outcome, Query
from dgxlens.records.phrases import kind_named as kind_named
from dgxlens.records.replay import Change
from dgxlens.records.times import EXAMPLES, moment_of, zone_named
from dgxlens.replay.changes import setting_from


def add_arguments(
    parser: argparse.ArgumentParser, *, grep: bool = True, hide_own: bool = False
) -> None:
    group = parser.add_argument_group("which exchanges")
    group.add_argument("--since", metavar="T", help=f"from this time on: {EXAMPLES}")
    group.add_argument("--until", metavar="T", help="up to this time; a day means its start")
    group.add_argument("--agent", type=given_text, metavar="A", help="the agent's whole name")
    group.add_argument("--client", type=given_text, help="a key's name, or an address")
    group.add_argument("--conversation", type=given_text, metavar="ID", help="a conversation's id")
    group.add_argument(
        "--upstream",
        type=given_text,
        metavar="NAME",
        help="a further upstream, or `default` for vLLM",
    )
    group.add_argument("--model", type=given_text, metavar="M", help="the model's whole name")
    group.add_argument(
        "--outcome", type=str.lower, choices=[each.value for each in Outcome], help="how it ended"
    )
    group.add_argument(
        "--finding", type=given_text, metavar="KIND", help="a kind of finding, or any"
    )
    group.add_argument(
        "--pattern", type=given_text, metavar="NAME", help="as `dgxlens patterns` names it"
    )
    if grep:
        group.add_argument(
            "--grep",
            type=given_text,
            metavar="TEXT",
            help="in the request or the reply, in any case",
        )
    if hide_own:
        group.add_argument(
            "--hide-own", action="store_true", help="leave out dgxlens's own probes and replays"
        )
    add_zone_argument(parser)


def add_zone_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tz", metavar="ZONE", help="read and print times in this time zone")


def zone_of(args: argparse.Namespace) -> tzinfo | None:
    return zone_named(args.tz) if args.tz else None


def window_of(args: argparse.Namespace) -> Query:
    now, zone = datetime.now(UTC), zone_of(args)
    since, until = (
        None if typed is None else moment_of(typed, now, zone) for typed in (args.since, args.until)
    )
    if since and until and since > until:
        raise UserError(f"--since {args.since} is later than --until {args.until}. Swap them.")
    return Query(since=since, until=until)


def query_of(args: argparse.Namespace) -> Query:
    return replace(
        window_of(args),
        agent=args.agent,
        client=args.client,
        conversation=args.conversation,
        upstream=args.upstream,
        model=args.model,
        outcome=args.outcome and Outcome(args.outcome),
        finding=args.finding and kind_named(args.finding),
        pattern=args.pattern and args.pattern.lower(),
        grep=getattr(args, "grep", None),
        hide_own=getattr(args, "hide_own", False),
    )


def given_text(typed: str) -> str:
    """An empty value is mostly a shell variable that was never set."""
    try:
        if typed.encode():
            return typed
    except UnicodeError:
        raise argparse.ArgumentTypeError("is not valid UTF-8") from None
    raise argparse.ArgumentTypeError("is empty")


def add_change_arguments(parser: argparse.ArgumentParser, purpose: str) -> None:
    group = parser.add_argument_group(purpose)
    group.add_argument(
        "--set",
        dest="changes",
        action="append",
        default=[],
        type=_setting,
        metavar="FIELD=VALUE",
        help="as chat_template_kwargs.enable_thinking=true; the value is JSON, or else a string",
    )
    group.add_argument(
        "--unset",
        dest="changes",
        action="append",
        type=lambda typed: Change(field=given_text(typed).strip(), remove=True),
        metavar="FIELD",
        help="leave this field out",
    )


def number_from(least: int, most: int) -> Callable[[str], int]:
    def number(typed: str) -> int:
        if not least <= int(typed) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most:,}")
        return int(typed)

    return number


def _setting(typed: str) -> Change:
    try:
        return setting_from(given_text(typed))
    except UserError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
