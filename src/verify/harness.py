"""How every confined process runs pytest. Import this only once pytest has been borrowed."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import pytest
from _pytest import main

from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from ..sandbox.forks import Fork, Gone
from ..subject.shelter import sheltered
from .messages import (
    MAX_REASON_CHARACTERS,
    RESULTS,
    SKIPPED,
    Broken,
    Failure,
    Running,
    Tested,
    last_error,
)

TOO_SLOW = "it took too long in the sandbox"
_ARGUMENTS = (
    *("-q", "--tb=line", "--no-header", "-o", "addopts=", "-o", "log_file="),
    # These write to the project, reorder tests, or reseed `random` and so hide what varies.
    *("-p", "no:cacheprovider", "-p", "no:randomly", "-p", "no:random_order"),
    *("-o", "required_plugins=", "-o", "strict_config=false"),
    *("-W", "ignore::pytest.PytestConfigWarning"),
)
_COMMENT = re.compile(r"(?:^|\s)[#;].*")
_IMPORT_MODE = re.compile(r"""--import-mode[=\s"',]+(prepend|append|importlib)\b""")
Call = pytest.CallInfo[None]
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result", covariant=True)


class Outcome(Protocol[_Result]):
    """What a hook's wrapper is sent."""

    def get_result(self) -> _Result: ...


class Harness:
    """A pytest plug-in. Each use overrides the plain methods, or adds hooks of its own."""

    def __init__(self, channel: Channel, confinement: Confinement, scratch: str) -> None:
        self.channel = channel
        self.confinement = confinement
        self.scratch = scratch
        self.importing = ExitStack()

    def run(self, arguments: list[str], preamble: str = "") -> int:
        self.importing.enter_context(sheltered())  # already, since conftest.py may import anything
        exec(preamble, {})
        vars(main)["resolve_collection_argument"] = _with_brackets(main.resolve_collection_argument)
        temporary = f"--basetemp={self.scratch}/pytest"
        return int(pytest.main([*_ARGUMENTS, temporary, *arguments], plugins=[self]))

    def time_limit(self) -> float | None:
        """For each stage of a test. Without one, the fork's parent must keep the time."""
        return None

    def watching(self) -> AbstractContextManager[object]:
        """Entered for each stage of a test."""
        return nullcontext()

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        pass

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        """For each stage, and each subtest: a test's own report may pass though those failed."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> None:
        """Keep `--import-mode` from the `addopts`, or files that share a name would clash."""
        path = early_config.inipath
        settings = path.read_text(encoding="utf-8", errors="replace") if path else ""
        for mode in _IMPORT_MODE.findall(_COMMENT.sub("", settings))[-1:]:
            early_config.known_args_namespace.importmode = mode
            args.append(f"--import-mode={mode}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, Outcome[pytest.CollectReport], None]:
        self.collected(collector, (yield).get_result())

    def pytest_collection_finish(self) -> None:
        self.importing.close()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: Call
    ) -> Generator[None, Outcome[pytest.TestReport], None]:
        self.reported(item, call, (yield).get_result())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, None]:
        if seconds := self.time_limit():
            signal.signal(signal.SIGALRM, lambda *_: pytest.fail(TOO_SLOW))
            signal.setitimer(signal.ITIMER_REAL, seconds)
        with self.watching():
            yield
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


class StrictHarness(Harness):
    """For our own tests, which must pass outright and be refused nothing. `relay` hears it."""

    failures: list[Failure]

    def begin(self, name: str) -> None:
        self.failures = []
        self.confinement.take_refusals()  # the imports' own
        self.channel.send(Running(name))

    def explain(self, stage: str, error: BaseException) -> None:
        self.fail(stage, describe(error))

    def fail(self, stage: str, reason: str, line: int | None = None) -> None:
        self.failures.append(Failure(stage, line, reason[:MAX_REASON_CHARACTERS]))

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if report.failed:
            self.channel.send(Broken(last_error(report.longreprtext)))
            os._exit(0)

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        for refusal in self.confinement.take_refusals()[:1]:
            self.fail("refusal" if call.when == "call" else call.when, refusal.detail)
        if report.skipped:
            self.fail(SKIPPED, report.outcome)
        elif call.excinfo is not None:
            self.explain(call.when, call.excinfo.value)
        elif not report.passed:
            self.fail(call.when, report.outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        self.begin(name_of(item))
        yield
        self.channel.send(Tested(name_of(item), self.failures))


def relay(
    fork: Fork, supervisor: Channel, done: set[str], test_seconds: float, other_seconds: float
) -> object:
    """Pass on a fork's results, and return its last word, or None if a test ended it."""
    test = None
    while True:
        match fork.hear(Running | RESULTS, test_seconds if test else other_seconds):
            case Running(name):
                test = name
                done.add(name)
            case Tested() as tested:
                test = None
                supervisor.post(tested)
            case Gone(how, has_hung):
                reason = "it hung" if has_hung else f"its process {how}"
                if test is None:
                    return Broken(reason)
                supervisor.post(Tested(test, [Failure("process", None, reason)]))
                return None
            case last:
                fork.end()
                return last


def name_of(item: pytest.Item) -> str:
    """With its classes, since two of them may have a method of one name."""
    classes = [each.name for each in item.listchain() if isinstance(each, pytest.Class)]
    return "::".join([*classes, item.name])


def without_project(folder: str) -> list[str]:
    """Switch off plug-ins, and return the arguments that leave out conftest.py and settings."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return ["--noconftest", "-c", os.devnull, f"--rootdir={folder}"]


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _with_brackets(
    resolve: Callable[Concatenate[Path, str, _Rest], _Result],
) -> Callable[Concatenate[Path, str, _Rest], _Result]:
    """pytest reads `[` in a path as the start of a test's parameters, and cannot quote one."""

    def resolve_any(
        folder: Path, argument: str, /, *more: _Rest.args, **options: _Rest.kwargs
    ) -> _Result:
        path, colons, test = argument.partition("::")
        if "[" in path:  # the folder that an argument starts from is never parsed
            folder, argument = folder / path, f".{colons}{test}"
        return resolve(folder, argument, *more, **options)

    return resolve_any
