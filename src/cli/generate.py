"""Write a pytest suite for each Python module, by search, and verify it before it is kept."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from ..campaign.options import RunOptions, with_budget
from ..common.errors import BAD_USAGE, INTERRUPTED, MISSED, UNLOADABLE, ModelSetupError, UsageError
from ..common.output import as_json, write_atomically
from ..generation.report import RunResult, report_data
from ..generation.run import generate
from ..subject.locate import LoadError
from .arguments import add_search_arguments, existing_path, search_options, source_text
from .outputs import STANDARD_OUTPUT, add_output_arguments, check_outputs, write_outputs
from .terminal import terminal
from .text import say


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that `strategies` has too."""
    parser.usage = "%(prog)s TARGET... [options]"
    parser.set_defaults(usual_targets=[])
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="a module, file, package or module:name")
    add_search_arguments(parser)
    add(
        "--seeds",
        type=source_text,
        action="append",
        default=[],
        metavar="FILE",
        help="start from the tests in this file, such as Pynguin's",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.set_defaults(budget=None)  # it depends on whether a model is asked
    add = parser.add_argument

    def add_many(flag: str, metavar: str, summary: str, is_path: bool = False) -> None:
        kind = existing_path if is_path else str
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=summary)

    add_many("--existing", "PATH", "your own tests: find and write what they miss", is_path=True)
    add("--diff", metavar="REVISION", help="aim only at lines changed since this git revision")
    add("--update", action="store_true", help="accept what generated tests now fail on")
    add_output_arguments(parser)
    add("--fail-under", type=_percent, metavar="N", help="exit 1 if coverage is below N percent")
    summary = "exit 1 if the tests that were there kill under N percent of the mutants"
    add("--fail-under-mutation", type=_percent, metavar="N", help=summary)
    add_many("--exclude", "PATTERN", "leave out modules, files or folders that match")
    add_many("--samples", "PATH", "real data (logs, CSV, JSON) to use in tests", is_path=True)
    add("--no-mutation", action="store_true", help="skip mutation analysis")
    add("--explain", action="store_true", help="have the model name and comment the tests")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="take the Ith of N parts")
    add("--scheduler", metavar="ADDRESS", help="send modules to this Dask scheduler's workers")


def target_options(namespace: argparse.Namespace) -> RunOptions:
    everything = ["."] if getattr(namespace, "diff", None) else []
    targets = namespace.targets or namespace.usual_targets or everything
    if not targets:
        raise UsageError("No target is given.\nName a module, a file or a package, or try --help.")
    return search_options(namespace, targets)


def run(namespace: argparse.Namespace, began: float) -> int:
    if namespace.report != STANDARD_OUTPUT:
        return _run(namespace, began)[0]
    with redirect_stdout(sys.stderr):  # standard output holds the report alone
        try:
            status, result, error = *_run(namespace, began), None
        except (UsageError, LoadError, ModelSetupError) as refusal:
            say(f"covsearch: {refusal}")
            status, result, error = BAD_USAGE, RunResult(namespace.seed), str(refusal)
    sys.stdout.buffer.write(as_json({**report_data(result), "status": status, "error": error}))
    return status


def _run(namespace: argparse.Namespace, began: float) -> tuple[int, RunResult]:
    options = _run_options(namespace)
    check_outputs(namespace)
    if options.model.prompts:
        write_atomically(options.model.prompts, b"")
    with terminal() as (display, interrupt):
        result = generate(options, display, interrupt, began)
        display.total(result)
        write_outputs(namespace, result)
        status = _status(result)
        shortfalls = [] if status or not result.modules else list(_shortfalls(namespace, result))
        for reason in shortfalls:
            display.failed("", reason)
    return MISSED if shortfalls else status, result


def _shortfalls(namespace: argparse.Namespace, result: RunResult) -> Iterator[str]:
    covered, basis = result.diff_coverage, "the changed statements"
    if covered is None:
        covered, basis = result.total_coverage, result.basis
    if covered < (namespace.fail_under or 0):
        yield f"Coverage is {covered:.2f}%, below {namespace.fail_under:g}%. That is of {basis}."
    least, score = namespace.fail_under_mutation, result.score_before
    if least and score is None:
        unscored = [m.module for m in result.counted if not m.score_before]
        unscored += [each.module for each in result.untested]
        yield (
            f"There is no mutation score for {unscored[0]}.\n"
            "Name its tests with --existing, or if time ran out, raise --budget."
        )
    elif least and score and score.percent < least:
        yield f"The tests that were there kill {score.percent:.2f}% of mutants, below {least:g}%."


def _run_options(namespace: argparse.Namespace) -> RunOptions:
    options = replace(
        with_budget(target_options(namespace), namespace.budget),
        existing=tuple(namespace.existing),
        samples=tuple(map(Path, namespace.samples)),
        update=namespace.update,
        mutation=not namespace.no_mutation,
        explain=namespace.explain,
        exclude=tuple(namespace.exclude),
        diff=namespace.diff,
        shard=namespace.shard,
        scheduler=namespace.scheduler,
        detailed=namespace.html is not None,
    )
    if namespace.fail_under_mutation and not options.mutation:
        raise UsageError("--fail-under-mutation needs what --no-mutation skips.\nDrop one.")
    if options.explain and not options.model.model:
        raise UsageError("--explain needs --model NAME or --model-command CMD.")
    if options.scheduler and (
        options.model.record or options.model.replay or options.model.prompts
    ):
        raise UsageError(
            "--record, --replay and --prompts use a file of this machine, so not with --scheduler."
        )
    return options


def _status(result: RunResult) -> int:
    if result.interrupted:
        return INTERRUPTED
    worst = max((failure.status for failure in result.failures), default=0)
    return worst or (UNLOADABLE if result.failures and not result.modules else 0)


def _percent(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text) or float(text) > 100:
        raise argparse.ArgumentTypeError("must be a percentage, from 0 to 100")
    return float(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("must be I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])
