"""A confined process that runs test files as they stand: the project's own, or all of ours."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from importlib import import_module
from time import monotonic, time
from types import FrameType
from typing import Any

from ..sandbox.channel import Channel, Message
from ..sandbox.confinement import Confinement
from ..subject.locate import Target, decode_target, find_module, make_importable
from ..subject.shelter import sheltered
from ..testcase.codec import encode_node
from .borrowed_tools import borrow
from .capture import Capture
from .measure import figures_of
from .verifier import PYTEST_ARGUMENTS

TEST_SECONDS = 10.0  # a test that the sandbox leaves waiting must not use up the others' time


def serve(supervisor: Channel, confinement: Confinement, order: Message) -> None:
    for tool in ("pytest", "coverage"):
        borrow(tool, order["lendable"])
    _run(order, supervisor)


def _run(order: Message, supervisor: Channel) -> None:
    coverage, pytest = import_module("coverage"), import_module("pytest")
    targets = list(map(decode_target, order["targets"]))
    for target in targets:
        make_importable(target)
    sys.path[:] = dict.fromkeys(sys.path)
    places = tuple(place for each in order["measured"] for place in _places(decode_target(each)))
    packages = {target.module.partition(".")[0] for target in targets}
    capture = Capture(
        lambda path: path.startswith(places), lambda name: name.partition(".")[0] in packages
    )
    include = [re.sub(r"[\[\]*]", "?", place) + "*" for place in places]
    meter = coverage.Coverage(data_file=None, branch=True, config_file=False, include=include)
    meter.set_option("run:disable_warnings", ["no-data-collected"])
    plugin = _plugin(pytest, capture.profile if places else None, order["ends_at"] - time())
    ignored = [f"--ignore={path}" for path in order["ignored"]]
    options = [f"--basetemp={order['scratch']}/pytest", "--continue-on-collection-errors"]
    if places:
        meter.start()
    plugin.importing.enter_context(sheltered())
    exec(targets[0].preamble, {})
    status = pytest.main([*PYTEST_ARGUMENTS, *options, *ignored, *order["paths"]], plugins=[plugin])
    if places:
        meter.stop()
    for path in meter.get_data().measured_files() if places else ():
        cases = [encode_node(case) for case in capture.cases.get(path, {}).values()]
        figures = figures_of(meter._analyze(path), meter.get_data())
        supervisor.send("file", path=path, figures=figures, cases=cases)
    sys.stdout.flush()
    sys.stderr.flush()
    outcomes = Counter(plugin.outcomes.values())
    results = {"outcomes": outcomes, "files": list(plugin.files), "failed": plugin.failed}
    supervisor.send("done", status=int(status), **results)


def _places(target: Target) -> list[str]:
    """The target's file, or for a package, its folders."""
    spec = None if target.file else find_module(target.module)
    if spec and spec.submodule_search_locations is not None:
        return [os.path.realpath(folder) + os.sep for folder in spec.submodule_search_locations]
    path = target.file or (spec and spec.origin)
    return [os.path.realpath(path)] if path else []


def _plugin(pytest: Any, profile: Any, seconds: float) -> Any:
    """pytest is a parameter, since it may have been lent only just now."""
    deadline = monotonic() + seconds

    def give_up(number: int, frame: FrameType | None) -> None:
        pytest.fail("it took too long in the sandbox")

    class Plugin:
        def __init__(self) -> None:
            self.outcomes: dict[str, str] = {}  # by test
            self.files: dict[str, None] = {}
            self.failed: dict[str, list[str]] = {}
            self.importing = ExitStack()

        def pytest_collection_finish(self) -> None:
            self.importing.close()

        def pytest_exception_interact(self, node: Any) -> None:
            is_test = isinstance(node, pytest.Item)
            self.failed.setdefault(str(node.path), []).append(node.name if is_test else "")
            self.outcomes[node.nodeid] = "failed"

        def pytest_runtest_logreport(self, report: Any) -> None:
            # Each subtest has a report, and the last, the test's own, may pass though they failed.
            if report.when == "call" and self.outcomes.get(report.nodeid) != "failed":
                self.outcomes[report.nodeid] = report.outcome

        def pytest_runtest_protocol(self, item: Any) -> bool | None:
            if monotonic() < deadline:
                self.files[str(item.path)] = None
                return None
            self.outcomes[item.nodeid] = "not run"
            return True

        def _watched(self) -> Generator[None, Any, None]:
            signal.signal(signal.SIGALRM, give_up)
            signal.setitimer(signal.ITIMER_REAL, min(TEST_SECONDS, max(deadline - monotonic(), 1)))
            sys.setprofile(profile)
            yield
            sys.setprofile(None)
            signal.setitimer(signal.ITIMER_REAL, 0)

        pytest_runtest_setup = pytest_runtest_call = pytest.hookimpl(hookwrapper=True)(_watched)

    return Plugin()
