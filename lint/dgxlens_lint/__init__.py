"""The vLLM config linter.

*Readers* turn files into *servers* and *clients*, *rules* turn those into *findings*, and a
*report* holds the findings with what was left *unchecked*. All of them draw on the *knowledge*.

The names below, `knowledge`, `gate`, `deployment` and `report` are the public interface.
"""

from dgxlens_lint.findings import Finding, LintError, Report, Unchecked

__all__ = ["Finding", "LintError", "Report", "Unchecked"]
