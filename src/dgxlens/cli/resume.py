"""`dgxlens resume`: end a pause, on each sidecar that has it.

It ends the pause on every sidecar that has it, and lists those that remain. An
agent that the budget paused for its tokens or dollars gets that amount again.
"""

import argparse

from dgxlens.cli import pause, sources
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import Nothing
from dgxlens.operations.pauses import list_pauses, remove_pause
from dgxlens.text.terminal import line, note, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pause.add_choice(parser, required=True)


def run(args: argparse.Namespace) -> int:
    target = pause.chosen(args)
    with sources.opened(args) as fleet:
        having = [
            sidecar
            for sidecar, answer in fleet.call(list_pauses, Nothing())
            if any(each.names == target.names for each in answer.pauses)
        ]
        if not having:
            raise UserError(f"{target.subject} is not paused. `dgxlens pause` lists what is.")
        for sidecar in having:
            with fleet.excusing(sidecar):
                sidecar.call(remove_pause, target)
                whose = f"{sidecar.name}: " if fleet.several else ""
                (say if args.format == "text" else note)(line(f"{whose}resumed {target.subject}"))
        return pause.show(fleet, args)
