"""This release has no such flag, so the server does not start.

The flags of each release are taken from its own argument parser. A flag that vLLM has retired, from
0.6.6 on, is an error on `latest` too. On a release that has not been measured a flag that may be
new is never an error: it is a warning if it looks like a slip for a known one, and otherwise it is
listed as unchecked. `--fix` mends only a slip of spelling, which leaves each word of the flag, and
so its sense, as it was.
"""

import re
from collections.abc import Iterator

from dgxlens_lint.arguments import Mistake
from dgxlens_lint.findings import Unchecked
from dgxlens_lint.knowledge import sources
from dgxlens_lint.knowledge.releases import in_spans, releases_with_flag
from dgxlens_lint.knowledge.reported import mistaken_flags, retired_flags
from dgxlens_lint.rules._fault import Fault, error_if, remove, replace
from dgxlens_lint.rules._setup import Setup
from dgxlens_lint.rules._slips import as_negation, is_slip, nearest_flag

_SCRIPT = """\
pip install vllm==0.31.0
vllm serve Qwen/Qwen3-32B --reasoning-parser qwen3 %s 32768
"""
FAILS = _SCRIPT % "--max-model-length"
PASSES = _SCRIPT % "--max-model-len"

_OF_DOCKER = re.compile(
    r"--(gpus|ipc|shm-size|rm|name|net|network|env|env-file|volume|mount|publish|runtime|restart"
    r"|privileged|ulimit|entrypoint|detach|cap-add)"
)


def check(setup: Setup) -> Iterator[Fault | Unchecked]:
    for mistake in setup.arguments.mistakes:
        word = mistake.word
        if mistake.kind == "ambiguous" and setup.release.is_measured:
            names = ", ".join(name for name in setup.arguments.flags if name.startswith(word))
            message = f"{word} is short for several flags, so {setup.release} will not start."
            yield Fault("error", word, message, f"write one of {names}")
        elif mistake.kind == "unknown":
            is_retired = word in retired_flags() or sources.releases_with("old_flags", word)
            is_known_elsewhere = is_retired or releases_with_flag(word)
            yield (_of_other_releases if is_known_elsewhere else _never_seen)(setup, mistake)


def _of_other_releases(setup: Setup, mistake: Mistake) -> Fault | Unchecked:
    word, release = mistake.word, setup.release
    if not release.stand_ins("flags"):
        return setup.unchecked(word, f"whether {release} has {word} is not known")
    others = releases_with_flag(word)
    history = f"It is in vLLM {in_spans('flags', others)}." if others else "It was removed."
    instead = retired_flags().get(word) or as_negation(word, setup.arguments.flags)
    is_needless = word in retired_flags() and not instead
    is_certain = setup.is_modern
    harm = f"{release} will not start" if is_certain else "only an old vLLM will start"
    return Fault(
        error_if(is_certain),
        word,
        f"With {word}, {harm}. {history}",
        f"use {instead}" if instead else f"remove {word}",
        remove(setup.server.words, word)
        if is_needless and is_certain and not mistake.values
        else None,
    )


def _never_seen(setup: Setup, mistake: Mistake) -> Fault | Unchecked:
    word, names = mistake.word, setup.arguments.flags
    if "--omni" in setup.server.words and not (setup.image and setup.image.starts_vllm):
        return setup.unchecked(
            word, f"{word} may be a flag of vLLM-Omni, whose flags are not known"
        )
    if instead := mistaken_flags().get(word):
        is_certain = setup.release.is_measured or setup.release.name == "latest"
        message = f"No measured vLLM has {word}. With it, they do not start."
        return Fault(error_if(is_certain), word, message, f"use {instead}")
    if setup.server.image and _OF_DOCKER.fullmatch(word):
        message = f"{word} is Docker's, but what follows the image goes to vLLM."
        fix = "give it to Docker: in docker run, before the image"
        return Fault(error_if(setup.release.is_measured), word, message, fix)
    slips = [name for name in names if name.startswith("--") and is_slip(word, name)]
    nearest = slips[0] if len(slips) == 1 else nearest_flag(word, slips or names)
    if not setup.release.is_measured:
        if not (nearest and (slips or as_negation(word, names))):
            return setup.unchecked(word, f"no measured vLLM has the flag {word}")
        return Fault("warning", word, f"No measured vLLM has {word}.", f"did you mean {nearest}?")
    return Fault(
        "error",
        word,
        f"{setup.release} has no flag {word}, so it will not start.",
        f"did you mean {nearest}?" if nearest else f"remove {word}",
        replace(word, slips[0]) if len(slips) == 1 else None,
    )
