"""`--existing`: what the project's own tests cover already, and what they can teach the search."""

from __future__ import annotations

import os
import re
import tokenize
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from ..campaign.options import RunOptions
from ..campaign.pool import Loaded
from ..common.errors import UsageError
from ..common.events import Observer
from ..common.output import shown
from ..sandbox.channel import Error
from ..sandbox.process import Process
from ..subject.locate import Target
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from ..verify.borrowed_tools import lendable
from ..verify.counting import counting_of
from ..verify.measure import Figures
from ..verify.messages import Measured, RanFiles, RunFiles, last_error
from .gaps import combined
from .owners_files import Acquaintance, test_files

BUDGET_SHARE = 0.35  # tests that have not begun by then are passed over
RECHECK_SHARE = 0.12  # likewise, for files that an earlier run saw to run no target
LONGEST_BUDGET = 1200.0  # that these are shares of
FEW_FILES = 20  # with no more, sorting them would not repay a second start of pytest
LEAST_SECONDS = 1.5
MAX_NAMED = 5
GRACE_SHARE = 0.15  # for the last test, and for the analysis
MAX_FILES_PARSED = 4  # for one module
PARSING_SHARE = 0.08  # a long test file takes a second or more
_USAGE_ERRORS = (3, 4)  # of pytest's exit statuses


@dataclass
class Existing:
    figures: dict[str, Figures] = field(default_factory=dict)  # by real path
    calls: dict[str, list[Node]] = field(default_factory=dict)
    test_files: dict[str, list[str]] = field(default_factory=dict)  # with their tests' ids
    # By real path, the tests that run any of that file; with the lines, if the sandbox failed one.
    touching: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # what each such test was refused
    unfinished: list[str] = field(default_factory=list)  # files that there was no time for

    def tests_of(self, loaded: Loaded) -> dict[str, list[str]]:
        """By file, those that run any of the module."""
        touching = self.touching.get(os.path.realpath(loaded.path), {}).keys() - self.refused.keys()
        found = {f: [t for t in tests if t in touching] for f, tests in self.test_files.items()}
        return {file: tests for file, tests in found.items() if tests}

    def refusals_for(self, loaded: Loaded) -> dict[str, str]:
        return {test: self.refused[test] for test in self.unconfined(loaded)}

    def unconfined(self, loaded: Loaded) -> dict[str, list[int]]:
        """The tests of the module that cannot run confined, with the lines that each got to."""
        touching = self.touching.get(os.path.realpath(loaded.path), {})
        return {test: lines for test, lines in touching.items() if test in self.refused}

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
        for path in sorted(
            self.tests_of(loaded), key=lambda path: name not in os.path.basename(path)
        ):
            with suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
                if room and monotonic() < deadline and imports.search(text := file.read()):
                    room -= 1
                    cases += parse_tests(text, module, loaded.names, deadline=deadline).cases
        return cases


@dataclass
class PytestRun(Existing):
    outcomes: dict[str, int] = field(default_factory=dict)
    failed: dict[str, list[str]] = field(default_factory=dict)  # by file; "" is the file itself

    def take_in(self, later: PytestRun) -> None:
        for path, figures in later.figures.items():
            self.figures[path] = combined(self.figures.get(path, figures), figures)
            self.calls.setdefault(path, []).extend(later.calls[path])
            self.touching.setdefault(path, {}).update(later.touching[path])
        self.test_files |= later.test_files
        self.refused |= later.refused
        self.failed |= later.failed
        self.unfinished += later.unfinished
        self.outcomes = dict(Counter(self.outcomes) + Counter(later.outcomes))


def run_existing(
    options: RunOptions,
    python: str,
    targets: Sequence[Target],
    observer: Observer,
    tick: Callable[[], None],
) -> PytestRun:
    """In a large suite, the files that are likely to run the targets come first."""
    files, known = list(test_files(options, options.existing)), Acquaintance(options, targets)
    if not files:
        observer.warning(f"There is no test file of yours in {', '.join(options.existing)}.")
    likely, unknown, others = known.sorted(files) if len(files) > FEW_FILES else (files, [], [])
    began, ran = monotonic(), PytestRun()
    for group, share in ((likely, BUDGET_SHARE), (unknown, BUDGET_SHARE), (others, RECHECK_SHARE)):
        seconds = began + share * min(options.budget, LONGEST_BUDGET) - monotonic()
        paths, grace = list(map(str, group)), GRACE_SHARE * options.budget
        if group and (seconds > LEAST_SECONDS or group is likely):
            try:
                found = run_pytest(
                    options, python, targets, paths, seconds, grace, targets, tick, True
                )
            except UsageError as error:
                if not ran.test_files:
                    raise UsageError(
                        f"The existing tests cannot run in the sandbox: {error}\n"
                        "Give --existing a part of them that can, or raise --budget."
                    ) from None
                found = PytestRun(unfinished=paths)
        else:
            found = PytestRun(unfinished=paths)
        found.unfinished *= group is not others
        ran.take_in(found)
    touching = {test for tests in ran.touching.values() for test in tests}
    whole = (file for file in ran.test_files if file not in ran.unfinished)
    known.note({file: not touching.isdisjoint(ran.test_files[file]) for file in whole})
    _tell(ran, observer)
    return ran


def _tell(ran: PytestRun, observer: Observer) -> None:
    observer.notice(f"Existing tests: {ran.outcomes.get('passed', 0)} passed in the sandbox.")
    refused = [f"{test} ({why})" for test, why in ran.refused.items()]
    names = (f"{shown(Path(f))}::{t}".rstrip(":") for f, tests in ran.failed.items() for t in tests)
    failed = [
        n for n in names if not any(t.endswith(n.partition("::")[2] or "?") for t in ran.refused)
    ]
    late = [shown(Path(file)) for file in ran.unfinished]
    said = {
        "These tests cannot be used, so the functions that they enter are not judged": refused,
        "These tests fail here, and count for nothing": failed,
        "There was no time for these test files. The next run begins with those not yet seen": late,
    }
    for what, items in said.items():
        if items:
            observer.warning(f"{what}: {some(items)}.")


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED)
    return ", ".join(names[:MAX_NAMED]) + more


def run_pytest(
    options: RunOptions,
    python: str,
    targets: Sequence[Target],
    paths: Sequence[str],
    seconds: float,
    grace: float,
    measured: Sequence[Target] = (),
    tick: Callable[[], None] = lambda: None,
    are_owners: bool = False,
    has_real_hashes: bool = False,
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
        process.post(
            RunFiles(
                targets,
                measured,
                paths,
                ends_at,
                *tools,
                are_owners,
                are_owners and not has_real_hashes,
            )
        )
        for message in process.listen(deadline, tick):
            match message:
                case Measured(path, figures, cases, tests):
                    found.figures[path], found.calls[path] = figures, cases
                    found.touching[path] = tests
                case RanFiles(needs_real_hashes=True):
                    again = paths, seconds, grace, measured, tick, are_owners
                    return run_pytest(options, python, targets, *again, has_real_hashes=True)
                case RanFiles(status, outcomes, files, failed) if status not in _USAGE_ERRORS:
                    found.test_files, found.outcomes, found.failed = files, outcomes, failed
                    found.unfinished, found.refused = message.unfinished, message.refused
                    return found
                case Error(traceback):
                    raise UsageError(f"{last_error(traceback)}.")
        if process.has_ended:
            raise UsageError(f"{last_error(process.output())}.")
    raise UsageError("they did not finish in time.")
