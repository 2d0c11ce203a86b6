"""Inside a verifier: run test files as they stand: the project's own, or all of ours."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from statistics import median
from time import monotonic

import pytest

from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from ..subject.locate import Target, find_module, make_importable
from .borrowed_tools import borrow
from .capture import Capture
from .harness import TOO_SLOW, Call, Harness, for_files, name_of
from .hashing import Hashing
from .measure import CORE_OPTION_SINCE, figures_of
from .messages import Measured, RanFiles, RunFiles

TEST_SECONDS = 10.0  # a test that the sandbox leaves waiting must not use up the others' time
MOST_WATCHED_CALLS = 20_000  # watching makes a long loop several times slower
# A test would stall the audit if it takes this share of the time, and so many times the usual.
SLOW_SHARE, SLOW_TIMES = 0.07, 20
COLLECTING_SHARE = 0.5  # of the time; files that pytest has not come to by then are passed over


def run_files(supervisor: Channel, confinement: Confinement, scratch: str, order: RunFiles) -> None:
    borrow("coverage", order.lendable)
    coverage, targets = import_module("coverage"), order.targets
    for target in targets:
        make_importable(target)
    sys.path[:] = dict.fromkeys(sys.path)
    places = tuple(place for each in order.measured for place in _places(each))
    packages = {target.module.partition(".")[0] for target in targets}
    capture = Capture(
        lambda path: path.startswith(places), lambda name: name.partition(".")[0] in packages
    )
    include = [re.sub(r"[\[\]*]", "?", place) + "*" for place in places]
    meter = coverage.Coverage(data_file=None, branch=True, config_file=False, include=include)
    order.counting.apply_to(meter)
    if coverage.version_info >= CORE_OPTION_SINCE:  # its newest core cannot tell tests apart
        meter.set_option("run:core", "ctrace")
    meter.set_option("run:disable_warnings", ["no-data-collected"])
    harness = _Files(supervisor, confinement, scratch, order.ends_at - monotonic())
    harness.hashing.is_quick = order.has_quick_hashes
    if order.has_quick_hashes:
        harness.hashing.install()
    options = ["--continue-on-collection-errors"]
    if places:
        harness.capture = capture if order.are_owners else None
        harness.on_test = meter.switch_context if order.are_owners else harness.on_test
        meter.start()
    paths = list(map(os.path.normpath, order.paths))
    # For each file that is named, pytest would go through its whole folder again.
    harness.chosen = set(map(Path, paths))
    paths, options = (
        [os.path.commonpath(map(os.path.dirname, paths))],
        [*options, *for_files(paths)],
    )
    status = harness.run(paths, options, targets[0].preamble if order.are_owners else "")
    if places:
        meter.stop()
    harness.note_slow_tests()
    failed = [
        t for t, how in harness.outcomes.items() if how == "failed" and t not in harness.refused
    ]
    if places and failed and order.are_owners:
        meter.get_data().set_query_contexts([f"^(?!({'|'.join(map(re.escape, failed))})$)"])
    for path in meter.get_data().measured_files() if places else ():
        figures = figures_of(meter._analyze(path), meter.get_data())
        cases, tests = list(capture.cases.get(path, {}).values()), dict[str, list[int]]()
        for line, contexts in meter.get_data().contexts_by_lineno(path).items():
            for test in filter(None, contexts):
                tests.setdefault(test, []).extend([line] * (test in harness.refused))
        supervisor.send(Measured(path, figures, cases, tests))
    sys.stdout.flush()
    sys.stderr.flush()
    outcomes = Counter(harness.outcomes.values())
    supervisor.send(
        RanFiles(
            status,
            outcomes,
            harness.files,
            harness.failed,
            sorted(harness.unfinished),
            harness.refused,
            harness.needs_real_hashes,
        )
    )


def _places(target: Target) -> list[str]:
    """The target's file, or for a package, its folders."""
    spec = None if target.file else find_module(target.module)
    if spec and spec.submodule_search_locations is not None:
        return [os.path.realpath(folder) + os.sep for folder in spec.submodule_search_locations]
    path = target.file or (spec and spec.origin)
    return [os.path.realpath(path)] if path else []


class _Files(Harness):
    def __init__(
        self, channel: Channel, confinement: Confinement, scratch: str, seconds: float
    ) -> None:
        super().__init__(channel, confinement, scratch)
        self.capture: Capture | None = None
        self.hashing, self.needs_real_hashes = Hashing(), False
        self.chosen: set[Path] = set()  # the only files to collect
        self.outcomes: dict[str, str] = {}  # by test
        self.files: dict[str, list[str]] = {}
        self.unfinished: set[str] = set()
        self.refused: dict[str, str] = {}
        self.on_test: Callable[[str], None] = lambda test: None
        self.failed: dict[str, list[str]] = {}
        self._durations: dict[str, float] = {}
        self._seconds, self._deadline = seconds, monotonic() + seconds
        self._collecting_ends = monotonic() + COLLECTING_SHARE * seconds

    def note_slow_tests(self) -> None:
        usual = median(self._durations.values() or [0])
        for test, seconds in self._durations.items():
            if seconds > max(SLOW_SHARE * self._seconds, SLOW_TIMES * usual):
                self.refused[test] = f"it takes {seconds:.1f} s, too long to run for each fault"

    def time_limit(self) -> float:
        return min(TEST_SECONDS, max(self._deadline - monotonic(), 1))

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self.capture:
            self.capture.calls_left = MOST_WATCHED_CALLS
            sys.setprofile(self.capture.profile)
        yield
        sys.setprofile(None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path not in self.chosen:
            return None if collection_path in self._folders else True
        if self.files and monotonic() > self._collecting_ends:
            self.unfinished.add(str(collection_path))
            return True
        return None

    @cached_property
    def _folders(self) -> set[Path]:
        return {folder for path in self.chosen for folder in path.parents}

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if isinstance(collector, pytest.Module):
            self.files[str(collector.path)] = []
        if report.failed:
            self._fail(collector, "")

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        refusals = self.confinement.take_refusals()
        if report.when == "call" and report.passed:
            self._durations[item.nodeid] = report.duration
        if report.failed:
            self._fail(item, name_of(item))
            self.needs_real_hashes |= self.hashing.is_used and not refusals
            if refusals or TOO_SLOW in report.longreprtext:
                self.refused.setdefault(item.nodeid, refusals[0].detail if refusals else TOO_SLOW)
        elif report.when == "call" and self.outcomes.get(item.nodeid) != "failed":
            self.outcomes[item.nodeid] = report.outcome

    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if monotonic() < self._deadline:
            self.files.setdefault(str(item.path), []).append(item.nodeid)
            self.on_test(item.nodeid)
            self.hashing.is_used = False
            return None
        self.unfinished.add(str(item.path))
        return True

    def _fail(self, node: pytest.Item | pytest.Collector, test: str) -> None:
        self.failed.setdefault(str(node.path), []).append(test)
        self.outcomes[node.nodeid] = "failed"
