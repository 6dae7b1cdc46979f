"""The incident's config and two fixes. Linter, simulator and sidecar all get the same words."""

import shlex
from dataclasses import dataclass

from dgxlens.records import Deployment

MODEL = "google/gemma-4-31B-it"


@dataclass(frozen=True)
class Config:
    release: str
    lines: tuple[str, ...]  # what follows `vllm serve`

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(shlex.split(" ".join(self.lines)))

    def script(self) -> str:
        return f"pip install vllm=={self.release}\nvllm serve " + " \\\n  ".join(self.lines) + "\n"

    def deployment(self) -> Deployment:
        return Deployment(release=self.release, model=MODEL, arguments=self.arguments)


_SERVER = f"{MODEL} --host 127.0.0.1"
_PARSERS = ("--reasoning-parser gemma4", "--tool-call-parser gemma4 --enable-auto-tool-choice")
_THINKING = """--default-chat-template-kwargs '{"enable_thinking": true}'"""

INCIDENT = Config("0.19.0", (_SERVER, *_PARSERS))
WRONG_FIX = Config("0.23.0", (_SERVER, *_PARSERS))  # 0.19.1 mended it, and 0.22.0 brought it back
FIXED = Config("0.31.0", (_SERVER, _THINKING, *_PARSERS, "--enable-prompt-tokens-details"))
UPGRADE = Config("0.35.0", (_SERVER, "--max-model-len 4096", *FIXED.lines[1:]))

# A second simulator stands in for a provider. Its model and its prices are made up.
CLOUD, CLOUD_MODEL = "cloud", "big-model"
PROVIDER = Config(FIXED.release, (_SERVER, f"--served-model-name {CLOUD_MODEL}", *FIXED.lines[1:]))
PRICES = f"{CLOUD}: {{models: {{{CLOUD_MODEL}: {{input: 15, cache_read: 7.5, output: 75}}}}}}\n"
DOLLARS_A_DAY = 0.15  # which the research agent passes with its last turn

# It adds to the shipped budget. Nothing runs this job, so the page has a missed heartbeat to show.
BUDGET = f"""\
jobs:
  sync-inventory:
    every: 5s
    grace: 1s
pause:
  research: {{dollars_a_day: {DOLLARS_A_DAY}}}
"""
