"""Runs all the written files in one pytest, and takes out the tests that another file upsets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from time import monotonic

from ..campaign.options import RunOptions
from ..common import output
from ..common.errors import UsageError
from ..common.events import Observer
from ..subject.locate import Target
from ..testcase.write.formatting import Formatter
from ..testcase.write.removal import without_functions
from . import gaps
from .existing import PytestRun, run_pytest
from .report import ModuleResult
from .shared import Shared

MAX_ROUNDS = 3
LEAST_SECONDS = 3.0  # even a spent budget gets one try


def check_together(
    results: Sequence[tuple[Target, ModuleResult]],
    options: RunOptions,
    python: str,
    shared: Shared,
    observer: Observer,
    deadline: float,
) -> None:
    """Changes the files and their results in place."""
    written = {str(result.file): (target, result) for target, result in results if result.file}
    targets = [target for target, _ in written.values()]

    def run(paths: Collection[str], measured: Sequence[Target], seconds: float) -> PytestRun:
        return run_pytest(options, python, targets, sorted(paths), seconds, 1.0, measured=measured)

    altered: set[str] = set()
    try:
        for attempt in range(MAX_ROUNDS):
            ran = run(written, (), max(deadline - monotonic(), LEAST_SECONDS * (not attempt)))
            if ran.failed and not ran.outcomes.get("passed"):  # so no file upsets another
                observer.warning("The files could not be run together: no test got through.")
                break
            for path, tests in ran.failed.items():
                if path in written and _remove(written[path][1], tests, options.project, observer):
                    altered.add(path)
            if ran.outcomes.get("not run"):
                observer.warning("The budget ended before all the files had been run together.")
            if not ran.failed or monotonic() > deadline:
                break
        for path in altered:
            target, result = written[path]
            _measure_again(result, run([path], [target], LEAST_SECONDS), shared)
    except UsageError as error:
        observer.warning(f"The files could not be run together: {str(error).splitlines()[0]}")


def _remove(result: ModuleResult, tests: list[str], project: Path, observer: Observer) -> bool:
    assert result.file is not None
    names = {test.partition("[")[0] for test in tests}
    if "" in names or not output.is_ours(result.file):
        observer.warning(f"{result.file.name} passes alone, but not beside the other files.")
        return False
    formatter = Formatter(project, result.file, observer.debug)  # its own run has warned
    text = without_functions(result.suite.text, names, formatter)
    output.write_test_file(result.file, text)
    dropped = result.suite.dropped_tests + len(names)
    result.suite, result.changed = result.suite._replace(text=text, dropped_tests=dropped), True
    observer.debug(f"dropped from {result.file.name}, beside the other files: {', '.join(names)}")
    return True


def _measure_again(result: ModuleResult, ran: PytestRun, shared: Shared) -> None:
    for path, figures in ran.figures.items():
        before = shared.existing and shared.existing.figures.get(path)
        figures = gaps.combined(figures, before) if before else figures
        old = result.suite.figures
        by_rung = {rung: min(share, figures["percent"]) for rung, share in old["by_rung"].items()}
        figures = {**old, **figures, "by_rung": by_rung}
        result.suite = result.suite._replace(figures=figures, tests=ran.outcomes.get("passed", 0))
