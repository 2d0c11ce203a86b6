"""Write a pytest suite for a Python module, by search, and verify it before it is kept."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..options import RunOptions, UsageError
from ..run import UNLOADABLE, generate
from ..suite.output import why_unwritable
from .arguments import add_search_arguments, existing_path, search_options, source_text
from .main import INTERRUPTED
from .session import session

if TYPE_CHECKING:
    from ..report import RunResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TARGET... [options]"
    add = parser.add_argument
    add("targets", nargs="+", metavar="TARGET", help="a module, file, package or module:name")
    add_search_arguments(parser)
    add("--report", type=Path, metavar="FILE", help="also write the results as JSON")
    add(
        "--seeds",
        type=source_text,
        action="append",
        default=[],
        metavar="FILE",
        help="start from the tests in this file, such as Pynguin's; may be repeated",
    )
    add(
        "--existing",
        type=existing_path,
        action="append",
        default=[],
        metavar="PATH",
        help="the project's own tests: write only what they miss; may be repeated",
    )
    add(
        "--samples",
        type=existing_path,
        action="append",
        default=[],
        metavar="PATH",
        help="real data (logs, CSV, JSON) to use in tests; may be repeated",
    )
    add("--update", action="store_true", help="replace generated tests, even if they now fail")
    add("--no-mutation", action="store_true", help="skip mutation analysis")
    add("--explain", action="store_true", help="have the model name and comment the tests")


def run_options(namespace: argparse.Namespace) -> RunOptions:
    options = replace(
        search_options(namespace, namespace.targets),
        seeds=tuple(namespace.seeds),
        existing=tuple(namespace.existing),
        samples=tuple(map(Path, namespace.samples)),
        update=namespace.update,
        mutation=not namespace.no_mutation,
        explain=namespace.explain,
    )
    if options.explain and not options.model.model:
        raise UsageError("--explain needs --model NAME.")
    if namespace.report:
        _check_report(namespace.report)
    return options


def run(namespace: argparse.Namespace, began: float) -> int:
    options = run_options(namespace)
    report: Path | None = namespace.report
    with session() as (display, interrupt):
        result = generate(options, display, interrupt, began)
        display.total(result)
        if report and result.modules:
            from ..report import write_report

            write_report(report, result)
    return _status(result)


def _check_report(path: Path) -> None:
    if path.exists() and not path.is_file():
        reason = "Is a directory" if path.is_dir() else None
    else:
        reason = why_unwritable(path.resolve().parent)
    if reason:
        raise UsageError(
            f"Cannot write {path}: {reason}.\nGive --report a file in a writable folder."
        )


def _status(result: RunResult) -> int:
    if result.interrupted:
        return INTERRUPTED
    worst = max((failure.status for failure in result.failures), default=0)
    return worst or (0 if result.modules else UNLOADABLE)
