"""How every confined process runs pytest. Import this only once pytest has been borrowed."""

from __future__ import annotations

import glob
import os
import re
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import SourceFileLoader
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import pytest
from _pytest import main

from ..sandbox.audit import Refusal
from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from ..sandbox.forks import Fork, Gone
from ..subject.provenance import is_installed
from ..subject.shelter import sheltered
from ..testcase.write.covsearch_borrowing import is_djangos, set_up_django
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
    *("-q", "--tb=line", "--no-header", "-o", "log_file="),
    *("-o", "required_plugins=", "-o", "strict_config=false"),
    # The second is for a plug-in that covsearch has imported before pytest could.
    *(
        "-W",
        "ignore::pytest.PytestConfigWarning",
        "-W",
        "ignore::pytest.PytestAssertRewriteWarning",
    ),
)
# The project's `addopts` apply, but for these options. An option that no plug-in has is ignored.
_SWITCHED_OFF: dict[str, object] = {
    # They need other processes, or a person.
    "numprocesses": None,
    "dist": "no",
    "distload": False,
    "tx": [],
    "forked": False,
    "looponfail": False,
    "usepdb": False,
    "trace": False,
    "pastebin": None,
    # They choose among a whole suite's tests, or judge it.
    "markexpr": "",
    "keyword": "",
    "deselect": None,
    "maxfail": 0,
    "collectonly": False,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "testmon": False,
    "no_cov": True,
    "cov_source": [],
    "cov_fail_under": None,
    "doctestmodules": False,
    # They reorder or repeat tests, or reseed `random`, and so hide what varies.
    "randomly_reorganize": False,
    "randomly_reset_seed": False,
    "random_order_enabled": False,
    "random_order_bucket": "default:none",
    "reruns": None,
    # We keep the time ourselves, with the same signal.
    "timeout": 0,
    "session_timeout": None,
}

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
        self.plugins: list[object] = [self]
        self._paths: list[str] = []

    def run(self, paths: Sequence[str], options: Sequence[str] = (), preamble: str = "") -> int:
        """Whatever conftest.py, a plug-in or an owner's test writes goes to a copy in scratch."""
        self._paths = list(paths)
        vars(main)["resolve_collection_argument"] = _with_brackets(main.resolve_collection_argument)
        arguments = [*_ARGUMENTS, f"--basetemp={self.scratch}/pytest", *options, *paths]
        with sheltered() as self.shelter:
            exec(preamble, {})
            return int(pytest.main(arguments, plugins=self.plugins))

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

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, object, None]:
        _switch_off(early_config.known_args_namespace)  # some plug-ins start this early
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, None]:
        _switch_off(config.option)
        config.args = self._paths  # `addopts` may name more
        if xdist := config.pluginmanager.get_plugin("xdist"):  # others open a server if it is there
            config.pluginmanager.unregister(xdist)
            config.addinivalue_line("markers", "xdist_group: ignored here")
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, Outcome[pytest.CollectReport], None]:
        self.collected(collector, (yield).get_result())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        classes = (getattr(item, "cls", None) for item in session.items if item.path.exists())
        if any(map(is_djangos, filter(None, classes))):
            set_up_django(session.config)
        self.shelter.is_open = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: Call
    ) -> Generator[None, Outcome[pytest.TestReport], None]:
        self.reported(item, call, (yield).get_result())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, object, None]:
        yield from self.stage()

    pytest_runtest_teardown = pytest_runtest_call = pytest_runtest_setup

    def stage(self) -> Generator[None, object, None]:
        if seconds := self.time_limit():
            signal.signal(signal.SIGALRM, lambda *_: pytest.fail(TOO_SLOW))
            signal.setitimer(signal.ITIMER_REAL, seconds)
        with self.watching():
            yield
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


class StrictHarness(Harness):
    """For our own tests, which must pass outright and be refused nothing. `relay` hears it."""

    failures: list[Failure]

    def begin(self, item: pytest.Item) -> None:
        self.failures = []
        self.confinement.take_refusals()  # the imports' own
        self.channel.send(Running(name_of(item), rows_of(item)))

    def stage(self) -> Generator[None, object, None]:
        self.confinement.take_refusals()  # a plug-in's own, between the stages
        yield from super().stage()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, None]:
        """The test itself gets no copies, as it will not outside."""
        self.shelter.shadow.is_on = False
        yield
        self.shelter.shadow.is_on = True

    def explain(self, stage: str, error: BaseException) -> None:
        self.fail(stage, describe(error))

    def fail(self, stage: str, reason: str, line: int | None = None) -> None:
        self.failures.append(Failure(stage, line, reason[:MAX_REASON_CHARACTERS]))

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if report.failed:
            self.channel.send(Broken(last_error(report.longreprtext)))
            os._exit(0)

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        for refusal in [r for r in self.confinement.take_refusals() if not _is_librarys(r)][:1]:
            self.fail("refusal" if call.when == "call" else call.when, refusal.detail)
        if report.skipped:
            self.fail(SKIPPED, report.outcome)
        elif call.excinfo is not None:
            self.explain(call.when, call.excinfo.value)
        elif not report.passed:
            self.fail(call.when, report.outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        self.begin(item)
        yield
        self.channel.send(Tested(name_of(item), self.failures))


class UnwrittenFiles:
    """A plug-in by which pytest collects a file that is not there yet, and no other beside it."""

    def __init__(self, file: str, others: Sequence[str], load: Callable[[], ModuleType]) -> None:
        """`others` are real files that are collected too."""
        self._file, self._load, self._others = Path(file), load, list(map(Path, others))
        self.anchor = next(folder for folder in self._file.parents if folder.exists())
        self.on_arrival: Callable[[], Path] = lambda: self._file
        self._node: pytest.Module | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool:
        return not any(
            path.is_relative_to(collection_path) for path in (self.anchor, *self._others)
        )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, Outcome[pytest.CollectReport], None]:
        report = (yield).get_result()
        if hasattr(pytest, "Directory"):
            is_home = isinstance(collector, pytest.Directory) and collector.path == self.anchor
        else:  # pytest 7 has no node for a folder
            is_home = isinstance(collector, pytest.Session)
        if is_home and report.passed:
            if self._node is None:
                self._node = _UnwrittenFile.from_parent(collector, path=self.on_arrival())
                vars(self._node)["load"] = self._load
            report.result[:] = [*(report.result if self._others else ()), self._node]


class _UnwrittenFile(pytest.Module):
    load: Callable[[], ModuleType]

    def _getobj(self) -> ModuleType:
        return self.load()


def load_shared(paths: Mapping[str, str]) -> None:
    """The modules that our files call on, which the output folder may not have yet."""
    for name, path in paths.items():
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        SourceFileLoader(name, path).exec_module(module)


def relay(
    fork: Fork, supervisor: Channel, done: set[str], test_seconds: float, other_seconds: float
) -> object:
    """Pass on a fork's results, and return its last word, or None if a test ended it."""
    test, rows = None, dict[str, int]()
    while True:
        match fork.hear(Running | RESULTS, test_seconds if test else other_seconds):
            case Running(name, rows):
                test = name
                done.add(name)
            case Tested(name, failures):
                test = None
                supervisor.post(Tested(name, [each._replace(rows=rows) for each in failures]))
            case Gone(how, has_hung):
                reason = "it hung" if has_hung else f"its process {how}"
                if test is None:
                    return Broken(reason)
                supervisor.post(Tested(test, [Failure("process", None, reason, rows=rows)]))
                return None
            case last:
                fork.end()
                return last


def _is_librarys(refusal: Refusal) -> bool:
    """Whether a library tried it as it was imported, as urllib3 tries IPv6. The guard agrees."""
    inside = takewhile(lambda frame: is_installed(frame[0]), refusal.frames)
    return refusal.kind == "network" and any(function == "<module>" for _, _, function in inside)


def _switch_off(options: Namespace) -> None:
    vars(options).update({name: off for name, off in _SWITCHED_OFF.items() if name in options})


def name_of(item: pytest.Item) -> str:
    """With its classes, since two of them may have a method of one name."""
    classes = [each.name for each in item.listchain() if isinstance(each, pytest.Class)]
    return "::".join([*classes, item.name])


def rows_of(item: pytest.Item) -> dict[str, int]:
    """For each column of its tables, which row it has. pytest keeps only the values."""
    given, found = getattr(getattr(item, "callspec", None), "params", {}), dict[str, int]()
    for mark in item.iter_markers("parametrize") if given else ():
        names, rows = (*mark.args, "", "")[:2]
        names = re.findall(r"\w+", names) if isinstance(names, str) else list(names)
        for index, row in enumerate(rows if isinstance(rows, list | tuple) else ()):
            is_whole = names[1:] or isinstance(mark.args[0], list | tuple)
            values = row.values if hasattr(row, "marks") else row if is_whole else [row]
            is_row = isinstance(values, list | tuple)
            if is_row and all(given.get(n) is v for n, v in zip(names, values, strict=False)):
                found |= dict.fromkeys(names, index)
                break
    return found


def for_files(paths: Sequence[str]) -> list[str]:
    """The arguments that make pytest take these for test files, as Django does `tests.py`."""
    names = dict.fromkeys(map(os.path.basename, paths))
    return ["-o", f"python_files={shlex.join(map(glob.escape, names))}"] if names else []


def without_project(folder: str) -> list[str]:
    """Switch off plug-ins, and return the arguments that leave out conftest.py and settings."""
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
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
