"""`dgxlens lint`: check vLLM and client configs."""

import argparse
import atexit
import gc
import importlib
import sys

from dgxlens.errors import UserError
from dgxlens_lint import LintError, accept, lint, plan_fixes
from dgxlens_lint.findings import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a file, a folder, - for standard input, or docker:NAME for a container",
    )
    parser.add_argument("--vllm-version", metavar="V", help="the release, whatever the files say")
    parser.add_argument("--model", metavar="M", help="the model, where the files do not tell it")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")
    parser.add_argument(
        "--config", metavar="FILE", help="in place of the nearest .dgxlens-lint.toml"
    )
    parser.add_argument(
        "--verbose", action="store_true", help="list every finding and unchecked place by itself"
    )
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--fix", action="store_true", help="make the edits that have one right answer")
    job.add_argument("--diff", action="store_true", help="print those edits, and change nothing")
    job.add_argument(
        "--accept", action="store_true", help="record today's findings, and fail only on new ones"
    )
    job.add_argument(
        "--explain", nargs="?", const="", metavar="RULE", help="describe a rule, or list all"
    )


def run(args: argparse.Namespace) -> int:
    if args.explain is not None:
        print(_explanation(args.explain), end="")
        return 0
    # A run makes many small objects and frees few, so looking for cycles is time lost.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        return _lint(args)
    except LintError as error:
        raise UserError("\n".join(map(printable, str(error).split("\n")))) from None
    finally:
        gc.enable()


def _lint(args: argparse.Namespace) -> int:
    options = {"vllm_version": args.vllm_version, "model": args.model, "config": args.config}
    if args.accept:
        path, report = accept(*args.paths, **options)
        print(f"Accepted {len(report.accepted)} in {printable(str(path))}.", file=sys.stderr)
    elif not (args.fix or args.diff):
        report = lint(*args.paths, **options)
    elif "-" in args.paths:
        raise UserError("standard input cannot be edited. Name the file.")
    else:
        fixes = plan_fixes(*args.paths, **options)
        report = fixes.report
        if args.diff:
            print(fixes.diff(), end="")
            left = len(report.findings)
            print(f"{fixes.edits} can be fixed, and {left} would remain.", file=sys.stderr)
            return 0 if report.passes(strict=args.strict) and not fixes.edits else 1
        fixes.write()
        print(f"Fixed {fixes.edits}.", file=sys.stderr)
    view = importlib.import_module(f"dgxlens_lint.report.{args.format}")
    is_whole = args.verbose and args.format == "text"
    print(view.render(report, whole=True) if is_whole else view.render(report), end="")
    return 0 if report.passes(strict=args.strict) else 1


def _explanation(rule_id: str) -> str:
    from dgxlens_lint.report import rule_page
    from dgxlens_lint.rules import rule_named, rules

    if not rule_id:
        return "".join(f"{rule.id:34} {rule.summary}\n" for rule in rules().values())
    try:
        return rule_page.render(rule_named(rule_id))
    except LintError as error:
        raise UserError(str(error)) from None
