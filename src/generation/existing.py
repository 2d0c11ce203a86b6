"""`--existing`: what the project's own tests cover already, and what they can teach the search."""

from __future__ import annotations

import os
import re
import tokenize
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from time import monotonic

from ..campaign.options import RunOptions
from ..campaign.pool import Loaded
from ..common.errors import UsageError
from ..common.events import Observer
from ..common.output import is_suite
from ..sandbox.channel import Error
from ..sandbox.process import Process
from ..subject.locate import Target
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from ..verify.borrowed_tools import lendable
from ..verify.counting import counting_of
from ..verify.measure import Figures
from ..verify.messages import Measured, RanFiles, RunFiles, last_error

BUDGET_SHARE = 0.35  # tests that have not begun by then are passed over
GRACE_SHARE = 0.15  # for the last test, and for the analysis
MAX_FILES_PARSED = 4  # for one module
PARSING_SHARE = 0.08  # a long test file takes a second or more
_USAGE_ERRORS = (3, 4)  # of pytest's exit statuses


@dataclass
class Existing:
    figures: dict[str, Figures] = field(default_factory=dict)  # by real path
    calls: dict[str, list[Node]] = field(default_factory=dict)
    test_files: list[str] = field(default_factory=list)

    def figures_for(self, loaded: Loaded) -> Figures | None:
        """None if the tests never imported the module."""
        return self.figures.get(os.path.realpath(loaded.path))

    def cases_for(self, module: str, loaded: Loaded, seconds: float) -> list[Node]:
        """`seconds` are those of the module, a share of which may go on reading tests."""
        deadline = monotonic() + PARSING_SHARE * seconds
        cases = list(self.calls.get(os.path.realpath(loaded.path), ()))
        name = module.rpartition(".")[2]
        imports = re.compile(rf"^\s*(from|import) .*\b{re.escape(name)}\b", re.MULTILINE)
        room = MAX_FILES_PARSED
        for path in sorted(self.test_files, key=lambda path: name not in os.path.basename(path)):
            with suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
                if room and monotonic() < deadline and imports.search(text := file.read()):
                    room -= 1
                    cases += parse_tests(text, module, loaded.names, deadline=deadline).cases
        return cases


@dataclass
class PytestRun(Existing):
    outcomes: dict[str, int] = field(default_factory=dict)
    failed: dict[str, list[str]] = field(default_factory=dict)  # by file; "" is the file itself


def run_existing(
    options: RunOptions,
    python: str,
    targets: Sequence[Target],
    observer: Observer,
    tick: Callable[[], None],
) -> Existing:
    paths = [os.path.join(options.project, path) for path in options.existing]
    ours = [str(path) for path in options.output_folder.glob("*.py") if is_suite(path)]
    seconds, grace = BUDGET_SHARE * options.budget, GRACE_SHARE * options.budget
    try:
        ran = run_pytest(options, python, targets, paths, seconds, grace, targets, ours, tick, True)
    except UsageError as error:
        raise UsageError(
            f"The existing tests cannot run in the sandbox: {error}\n"
            "Give --existing a part of them that can, or raise --budget."
        ) from None
    observer.notice(f"Existing tests: {ran.outcomes.get('passed', 0)} passed in the sandbox.")
    for outcome, what in (("failed", "failed in the sandbox"), ("not run", "did not get time")):
        if count := ran.outcomes.get(outcome):
            observer.warning(
                f"{count} of the existing tests {what}, so new tests may repeat what they cover."
            )
    return ran


def run_pytest(
    options: RunOptions,
    python: str,
    targets: Sequence[Target],
    paths: Sequence[str],
    seconds: float,
    grace: float,
    measured: Sequence[Target] = (),
    ignored: Sequence[str] = (),
    tick: Callable[[], None] = lambda: None,
    are_owners: bool = False,
) -> PytestRun:
    """No test begins after `seconds`, and the process is given up `grace` later."""
    project, found = str(options.project), PytestRun()
    deadline = monotonic() + seconds + grace
    process = Process(
        python, "verify.verifier", project, Measured | RanFiles, hash_seed=0, keeps_credentials=True
    )
    with closing(process):
        ends_at = monotonic() + seconds
        tools = lendable(), counting_of(options.project)
        process.post(RunFiles(targets, measured, paths, ignored, ends_at, *tools, are_owners))
        for message in process.listen(deadline, tick):
            match message:
                case Measured(path, figures, cases):
                    found.figures[path], found.calls[path] = figures, cases
                case RanFiles(status, outcomes, files, failed) if status not in _USAGE_ERRORS:
                    found.test_files, found.outcomes, found.failed = files, outcomes, failed
                    return found
                case Error(traceback):
                    raise UsageError(f"{last_error(traceback)}.")
        if process.has_ended:
            raise UsageError(f"{last_error(process.output())}.")
    raise UsageError("they did not finish in time.")
