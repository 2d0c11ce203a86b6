"""Inside a verifier: run test files as they stand: the project's own, or all of ours."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from time import monotonic

import pytest

from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from ..subject.locate import Target, find_module, make_importable
from .borrowed_tools import borrow
from .capture import Capture
from .harness import Call, Harness, name_of
from .measure import figures_of
from .messages import Measured, RanFiles, RunFiles

TEST_SECONDS = 10.0  # a test that the sandbox leaves waiting must not use up the others' time
_TEST_FILES = "test_*.py"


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
    meter.set_option("run:disable_warnings", ["no-data-collected"])
    harness = _Files(supervisor, confinement, scratch, order.ends_at - monotonic())
    options = ["--continue-on-collection-errors", *(f"--ignore={path}" for path in order.ignored)]
    if places:
        harness.capture = capture if order.are_owners else None
        meter.start()
    paths = list(map(os.path.normpath, order.paths))
    folders = set(map(os.path.dirname, paths))
    are_tests = all(fnmatch(os.path.basename(p), _TEST_FILES) and os.path.isfile(p) for p in paths)
    if len(paths) > 1 and len(folders) == 1 and are_tests:
        # For each file that is named, pytest would go through its whole folder again.
        harness.chosen, paths = set(map(Path, paths)), list(folders)
        options += ["-o", f"python_files={_TEST_FILES}"]
    status = harness.run(paths, options, targets[0].preamble if order.are_owners else "")
    if places:
        meter.stop()
    for path in meter.get_data().measured_files() if places else ():
        figures = figures_of(meter._analyze(path), meter.get_data())
        supervisor.send(Measured(path, figures, list(capture.cases.get(path, {}).values())))
    sys.stdout.flush()
    sys.stderr.flush()
    outcomes = Counter(harness.outcomes.values())
    supervisor.send(RanFiles(status, outcomes, list(harness.files), harness.failed))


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
        self.chosen: set[Path] = set()  # if any, the only files to collect from their folder
        self.outcomes: dict[str, str] = {}  # by test
        self.files: dict[str, None] = {}
        self.failed: dict[str, list[str]] = {}
        self._deadline = monotonic() + seconds

    def time_limit(self) -> float:
        return min(TEST_SECONDS, max(self._deadline - monotonic(), 1))

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(self.capture.profile if self.capture else None)
        yield
        sys.setprofile(None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_beside = self.chosen and collection_path.parent == next(iter(self.chosen)).parent
        return collection_path not in self.chosen if is_beside else None

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if report.failed:
            self._fail(collector, "")

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        if report.failed:
            self._fail(item, name_of(item))
        elif report.when == "call" and self.outcomes.get(item.nodeid) != "failed":
            self.outcomes[item.nodeid] = report.outcome

    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if monotonic() < self._deadline:
            self.files[str(item.path)] = None
            return None
        self.outcomes[item.nodeid] = "not run"
        return True

    def _fail(self, node: pytest.Item | pytest.Collector, test: str) -> None:
        self.failed.setdefault(str(node.path), []).append(test)
        self.outcomes[node.nodeid] = "failed"
