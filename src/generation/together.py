"""Runs all the written files in one pytest, and takes out the tests that another file upsets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from time import monotonic

from ..campaign.options import RunOptions
from ..common import output
from ..common.errors import UsageError
from ..common.events import Observer
from ..subject.locate import Target
from ..upkeep.admission import FLAKES
from ..upkeep.editing import without
from ..upkeep.pruning import Cut, pruned
from ..upkeep.saved import encoded
from ..upkeep.suite_file import SuiteFile
from ..verify.measure import unreached
from ..verify.messages import function_of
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
    written = {
        str(result.file): (target, result)
        for target, result in results
        if result.file and not result.upkeep.changes
    }
    if not any(result.changed for _, result in written.values()):
        return
    targets = [target for target, _ in written.values()]

    def run(paths: Collection[str], measured: Sequence[Target], seconds: float) -> PytestRun:
        return run_pytest(options, python, targets, sorted(paths), seconds, 1.0, measured=measured)

    altered: set[str] = set()
    try:
        for attempt in range(MAX_ROUNDS):
            paths = [path for path, (_, result) in written.items() if result.file]
            ran = run(paths, (), max(deadline - monotonic(), LEAST_SECONDS * (not attempt)))
            if ran.failed and not ran.outcomes.get("passed"):  # so no file upsets another
                observer.warning("The files could not be run together: no test got through.")
                break
            failed = {path: tests for path, tests in ran.failed.items() if path in written}
            cut = {path for path in failed if _remove(written[path][1], failed[path], observer)}
            altered |= cut
            if ran.unfinished:
                observer.warning("The budget ended before all the files had been run together.")
            if not cut or monotonic() > deadline:
                break
        for target, result in map(written.__getitem__, altered):
            if result.file:
                _measure_again(result, run([str(result.file)], [target], LEAST_SECONDS), shared)
    except UsageError as error:
        observer.warning(f"The files could not be run together: {str(error).splitlines()[0]}")


def _remove(result: ModuleResult, tests: list[str], observer: Observer) -> bool:
    """Only tests of this run. Their entries stay in the record, so they do not come back."""
    assert result.file is not None
    new = set(result.upkeep.added).intersection(tests)
    if set(tests) - new:
        observer.warning(f"{result.file.name} passes alone, but not beside the other files.")
    content = result.file.read_bytes()
    file = SuiteFile(result.suite.text)
    if not new or encoded(file.text, content) != content:  # someone has edited it
        return False
    authored = {function_of(test) for test in new}.intersection(file.authored)
    text = without(file, [test for test in new if function_of(test) not in authored])
    if authored:  # a row or a method has no entry of its own, and its class or table stays ours
        rest = SuiteFile(text)
        text = rest.recorded(pruned(rest, map(Cut, authored), rest.owners_names)).text
        new |= {test for test in result.upkeep.added if function_of(test) in authored}
        said = "it fails beside the other modules' tests"
        names = {"module": result.module, "reason": FLAKES, "part": "", "detail": said}
        result.llm.get("left_out", []).extend({**names, "test": test} for test in sorted(authored))
    is_void = not SuiteFile(text).tests and len(result.upkeep.added) == result.suite.tests
    if is_void:
        result.file.unlink()
        figures = unreached(result.suite.figures)
        result.file, result.changed, result.score = None, False, None
        result.suite = result.suite._replace(tests=0, figures=figures)
    else:
        output.write_atomically(result.file, encoded(text, content))
    dropped = result.suite.dropped_tests + len(new)
    result.suite = result.suite._replace(text=text * (not is_void), dropped_tests=dropped)
    result.upkeep = result.upkeep._replace(added=[t for t in result.upkeep.added if t not in new])
    observer.debug(f"dropped from {result.module}, beside the other files: {', '.join(new)}")
    return True


def _measure_again(result: ModuleResult, ran: PytestRun, shared: Shared) -> None:
    for path, figures in ran.figures.items():
        before = shared.existing and shared.existing.figures.get(path)
        figures = gaps.combined(figures, before) if before else figures
        old = result.suite.figures
        by_rung = {rung: min(share, figures["percent"]) for rung, share in old["by_rung"].items()}
        clean = min(old.get("clean", 0), figures["percent"])
        figures = {**old, **figures, "by_rung": by_rung, "clean": clean}
        result.suite = result.suite._replace(figures=figures, tests=ran.outcomes.get("passed", 0))
