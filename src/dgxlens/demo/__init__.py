"""`dgxlens demo`: the incident from lint to fix. Only the vLLM server is simulated.

story    the chapters, and the checks that each of them came true
configs  the incident's config and the fixed one
agents   three small clients that do their work through the sidecar
stage    the temporary folder and the processes, all gone at the end
screen   how it is printed
"""

from dgxlens.errors import UserError


class StoryBroke(UserError):
    """A step of the demo did not do what the demo says that it does."""
