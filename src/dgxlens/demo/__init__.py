"""`dgxlens demo`: the incident, from the lint to the proof of its fix. Only vLLM is simulated.

story     the chapters, and the checks that each of them came true
configs   the incident's config, a wrong fix and the right one
agents    small clients that do their work through the sidecar
rig       the simulated servers behind the real sidecar
alerting  Prometheus with the real rules, where there is one
shell     runs a command in sight
stage     the temporary folder and the processes, all gone at the end
screen    how it is printed
"""

from dgxlens.errors import UserError


class StoryBroke(UserError):
    """A step of the demo did not do what the demo says that it does."""


def expect(holds: object, claim: str) -> None:
    if not holds:
        raise StoryBroke(f"the story does not hold. Expected that {claim}.")
