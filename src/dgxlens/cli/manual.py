"""`dgxlens manual`: print a page of the manual, or what it says of an alert, finding or rule.

A topic is a page, such as `security`, or the name of an alert, a finding or a
lint rule, such as `LeakOnTheWire`. The admin port has the same under /manual.
"""

import argparse

from dgxlens import manual
from dgxlens.errors import NotFound
from dgxlens.text.terminal import columns, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topic", nargs="?", metavar="TOPIC", help="without one, list the pages")


def run(args: argparse.Namespace) -> int:
    try:
        say(manual.find(args.topic).text.rstrip() if args.topic else _contents())
    except NotFound as error:
        raise NotFound(f"{error}\n\n{_contents()}") from None
    return 0


def _contents() -> str:
    rows = [(name, topic.title) for name, topic in manual.contents().items()]
    also = "The name of an alert, a finding or a lint rule is a topic too."
    return "\n".join([*columns(("TOPIC", "TITLE"), rows), "", also])
