"""Write a pytest suite for each Python module, by search, and verify it before it is kept."""

from __future__ import annotations

import argparse
import re
from dataclasses import replace
from pathlib import Path

from ..campaign.options import RunOptions, with_budget
from ..common.errors import INTERRUPTED, MISSED, UNLOADABLE, UsageError
from ..common.output import write_atomically
from ..generation.report import RunResult
from ..generation.run import generate
from .arguments import add_search_arguments, existing_path, search_options, source_text
from .outputs import add_output_arguments, check_outputs, write_outputs
from .terminal import terminal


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

    add_many("--existing", "PATH", "your own tests: write only what they miss", is_path=True)
    add("--diff", metavar="REVISION", help="aim only at lines changed since this git revision")
    add("--update", action="store_true", help="accept what generated tests now fail on")
    add_output_arguments(parser)
    add("--fail-under", type=_percent, metavar="N", help="exit 1 if coverage is below N percent")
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
    options = _run_options(namespace)
    check_outputs(namespace)
    if options.model.prompts:
        write_atomically(options.model.prompts, b"")
    with terminal() as (display, interrupt):
        result = generate(options, display, interrupt, began)
        display.total(result)
        write_outputs(namespace, result)
        status = _status(result)
        covered, basis = result.diff_coverage, "the changed statements"
        if covered is None:
            covered, basis = result.total_coverage, result.basis
        if not status and result.modules and covered < (namespace.fail_under or 0):
            limit = f"{namespace.fail_under:g}%"
            display.failed("", f"Coverage is {covered:.2f}%, below {limit}. That is of {basis}.")
            return MISSED
    return status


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
