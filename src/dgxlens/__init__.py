"""Lint, deploy and watch a vLLM server that AI agents depend on.

`docs/architecture.md` has the map of the packages.
"""

__version__ = "0.1.0"
