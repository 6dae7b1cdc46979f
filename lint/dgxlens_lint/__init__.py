"""The vLLM config linter.

*Readers* turn files into *servers* and *clients*, *rules* turn those into *findings*, and a
*report* holds the findings with what was left *unchecked*. All of them draw on the *knowledge*.

The names below, `knowledge`, `gate`, `deployment` and `report` are the public interface.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from dgxlens_lint.findings import Finding, LintError, Report, Unchecked

if TYPE_CHECKING:
    from dgxlens_lint._fixes import Fixes

__all__ = ["Finding", "LintError", "Report", "Unchecked", "accept", "lint", "plan_fixes"]


def lint(
    *paths: str | Path,
    vllm_version: str | None = None,
    model: str | None = None,
    config: str | Path | None = None,
) -> Report:
    """Lint files and folders together, as `dgxlens lint` does. Raises LintError."""
    from dgxlens_lint._run import Run  # Those who only want the knowledge do not pay for this.

    return Run(paths, vllm_version, model, config).report()


def accept(
    *paths: str | Path,
    vllm_version: str | None = None,
    model: str | None = None,
    config: str | Path | None = None,
) -> tuple[Path, Report]:
    """Record today's findings, so that later runs fail only on new ones. Gives the file too."""
    from dgxlens_lint._run import Run

    run = Run(paths, vllm_version, model, config)
    report = run.report()
    run.accepted.write(report)
    return run.accepted.path, report._replace(
        findings=(), accepted=report.findings + report.accepted
    )


def plan_fixes(
    *paths: str | Path,
    vllm_version: str | None = None,
    model: str | None = None,
    config: str | Path | None = None,
) -> "Fixes":
    """The edits that have one right answer. Nothing changes until their `write()` is called."""
    from dgxlens_lint import _fixes, _run

    return _fixes.plan(_run.Run(paths, vllm_version, model, config))
