"""`dgxlens demo`: the incident from the lint to the proof of its fix, on a simulated server.

It needs no GPU, root or Docker. Only vLLM is simulated, and every dgxlens
command in the story really runs. If `prometheus` is on the PATH, the demo
starts it too and shows the alert firing. The exit status is 2 if a step does
not go as told. Everything listens on free loopback ports, and the files and
processes go when the demo ends.
"""

import argparse

from dgxlens.demo.screen import Screen
from dgxlens.demo.stage import Stage, Stopped
from dgxlens.demo.story import Story


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--once", action="store_true", help="exit at the end, instead of leaving the page up"
    )


def run(args: argparse.Namespace) -> int:
    screen = Screen()
    try:
        with Stage(screen.columns) as stage:
            story = Story(stage, screen)
            sidecar = story.tell()
            if args.once:
                screen.say(
                    "That is the end. In a terminal, `dgxlens demo` then leaves its page up."
                )
            else:
                story.invite(sidecar)
                stage.wait_for_a_signal()
    except Stopped as stopped:
        return 128 + stopped.number
    return 0
