"""Write a pytest suite for a Python module, by search, and verify it before it is kept."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from ..llm_seed.options import add_model_arguments, model_options
from ..options import DEFAULT_OUTPUT, RunOptions, UsageError, default_jobs
from ..run import UNLOADABLE, generate
from ..search.link import HIGHEST_RUNG
from ..suite.output import why_unwritable
from .arguments import add_common_arguments, positive, source_text
from .display import Display
from .main import INTERRUPTED

if TYPE_CHECKING:
    from ..report import RunResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TARGET... [options]"
    add = parser.add_argument
    add("targets", nargs="+", metavar="TARGET", help="a module, file, package or module:name")
    add_common_arguments(parser)
    add(
        "--output",
        type=Path,
        default=DEFAULT_OUTPUT,
        metavar="DIR",
        help="where test files go (default: %(default)s)",
    )
    add("--report", type=Path, metavar="FILE", help="also write the results as JSON")
    add(
        "--mocks",
        choices=list(HIGHEST_RUNG),
        default="any",
        help="what a test may replace (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the random choices (default: 0)")
    add(
        "--jobs",
        type=positive,
        default=default_jobs(),
        metavar="N",
        help="searches that run side by side (default: %(default)s)",
    )
    add("--max-executions", type=positive, metavar="N", help="stop each module after N test cases")
    add("--no-early-stop", action="store_true", help="go on when more time seems unlikely to pay")
    add("--fresh", action="store_true", help="ignore stored state")
    add(
        "--seeds",
        type=source_text,
        action="append",
        default=[],
        metavar="FILE",
        help="start from the tests in this file, such as Pynguin's; may be repeated",
    )
    add_model_arguments(parser)


def run_options(namespace: argparse.Namespace) -> RunOptions:
    without = os.environ.get("COVSEARCH_WITHOUT", "").replace(",", " ").split()
    options = RunOptions(
        targets=tuple(namespace.targets),
        budget=namespace.budget,
        output=namespace.output,
        python=namespace.python,
        seed=namespace.seed,
        jobs=namespace.jobs,
        max_executions=namespace.max_executions,
        early_stop=not namespace.no_early_stop,
        fresh=namespace.fresh,
        mocks=namespace.mocks,
        without=tuple(without),
        model=model_options(namespace),
        seeds=tuple(namespace.seeds),
    )
    if namespace.report:
        _check_report(namespace.report)
    return options


def run(namespace: argparse.Namespace, began: float) -> int:
    options = run_options(namespace)
    report: Path | None = namespace.report
    debug = os.environ.get("COVSEARCH_DEBUG", "") not in ("", "0")
    with _interruptible() as interrupt, closing(Display(debug)) as display:
        try:
            result = generate(options, display, interrupt, began)
            display.total(result)
            if report and result.modules:
                from ..report import write_report

                write_report(report, result)
        except OSError as error:
            raise UsageError(
                f"{error}.\nCheck the free space and the permissions there."
            ) from error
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


@contextmanager
def _interruptible() -> Iterator[Event]:
    """The first Ctrl-C asks for what has been found. Other signals leave, after cleaning up."""
    interrupt = Event()

    def handle(number: int, frame: object) -> None:
        if number != signal.SIGINT or interrupt.is_set():
            sys.exit(128 + number)
        interrupt.set()

    previous = {
        number: signal.signal(number, handle)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # under nohup
    }
    try:
        yield interrupt
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
