"""`dgxlens lint`: check vLLM and client configs.

It finds vLLM's flags in whatever starts it, finds the clients' settings, joins
the two, and reports what will misbehave. It never runs what it reads. What is
unchecked never fails a run. The exit status is 1 for a failure, and 2 if a path
holds no vLLM config that can be read or a waiver or setting is malformed.
`dgxlens manual lint` shows waivers, `.dgxlens-lint.toml` and the use from
Python.

For servers it reads shell scripts, Python launchers, Makefiles, Compose files,
Dockerfiles, systemd and Quadlet units, Kubernetes and KServe manifests, Helm
charts, Ansible plays and inventories, Spark recipes, llama-swap, supervisord,
other YAML with a command, `.env` files, vLLM's `--config` file, chat templates
and a local model's `config.json`.

A variable with no default, a command's output and a vault's secret are unknown.
Where an unknown word might hold flags, no rule concludes anything from a flag's
absence.

For clients it works out what each config really sends. It does not see a
client's command line, and does not merge a project's config with one in a home
folder. Each client takes `chat_template_kwargs` and `skip_special_tokens` from
one place:

- OpenClaw: `params.extra_body` under `agents`. An agent's own replaces the
  default one whole, and `params` under `models.providers` are never sent.
- opencode: a model's `options`, merged with those of a variant or an agent.
- Hermes Agent: `extra_body` in the entry of `providers` or `custom_providers`.
- Claude Code: `CLAUDE_CODE_EXTRA_BODY` in the `env` of `settings.json`. vLLM's
  Messages API ignores `skip_special_tokens`.
- Continue: `requestOptions.extraBodyProperties`.
- LiteLLM: `litellm_params`, or its `extra_body`.
- Codex: nowhere. Set thinking on the server, or with `model_reasoning_effort`.

A client goes with the server that matches most of its host, port and model
name, and among equals with the nearest. If two still fit, the report says so,
and a `[[pair]]` decides.

The release comes from `--vllm-version`, else `[images]`, else a pip pin, else
the image's tag. One between two measured releases is judged as both, and a
newer one as the newest. An unknown one is judged as any release that fits the
flags, so a thinking fault on any of those is an error until you name it.

An accepted finding may move within its file, and is new again when its line or
the settings behind it change. `--fix` keeps comments, layout and encoding, and
does not edit the role's variables. `--diff` stars out keys, and exits 1 if
there is an edit to make.

The JSON has `findings`, each with `rule`, `severity`, `message`, `fix`, `path`,
`line` and `column`; `unchecked`, each with `reason`, `path` and `line`; and
`waived` and `accepted` if there are any.
"""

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
