"""Inside a verifier: have pytest run text as if it were a file in the output folder.

Starting pytest and importing the subject take most of a run's time. So the verifier stops at the
point where pytest would import the test file, and forks there for each text that it is sent.
"""

from __future__ import annotations

import ast
import gc
import os
import random
import sys
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from os import _exit
from pathlib import Path
from time import monotonic, process_time
from traceback import format_exc, walk_tb
from types import ModuleType

import pytest

from ..sandbox.channel import Channel, Error
from ..sandbox.confinement import Confinement
from ..sandbox.forks import Fork
from ..sandbox.hosting import host
from ..subject.locate import make_importable
from ..subject.replacing import replace
from ..subject.shadow import Entries
from .borrowed_tools import borrow
from .clock import move_clock
from .harness import (
    Call,
    StrictHarness,
    UnwrittenFiles,
    describe,
    load_shared,
    name_of,
    relay,
    without_project,
)
from .measure import Meter
from .messages import (
    MAX_REASON_CHARACTERS,
    Conduct,
    Failure,
    Finished,
    Job,
    Ready,
    Start,
    function_of,
    owner_of,
    package_folder,
)
from .softening import CHECK_FAILED, MAX_SPELLED_CHARACTERS, NOTE, UNLOADED, shown, soften, spelled
from .watching import Watcher

TEST_SECONDS = 2.5  # ten times what the search allows, for coverage.py and a busy machine
LONG_SECONDS = 15.0  # for Hypothesis's draws, or a fixture of the project's that sets up a database
OUTSIDE_TEST_SECONDS = 30.0  # imports, session fixtures and the coverage analysis
_PLAIN = (str, int, float)


def run_texts(supervisor: Channel, confinement: Confinement, scratch: str, order: Start) -> None:
    if order.variant.clock:
        move_clock(order.variant.clock)
    if order.variant.order == "reversed":  # each file system lists a folder in its own order
        replace(os, "listdir", lambda real, *args, **options: real(*args, **options)[::-1])
        replace(os, "scandir", lambda real, *args, **more: Entries([*real(*args, **more)][::-1]))
    harness = _Texts(supervisor, confinement, scratch, order)
    make_importable(order.target)
    arguments = without_project(order.anchor) if order.bare else []
    if order.variant.measure:
        # The other runs keep pytest's import hook, which a subject's imports can upset.
        arguments.append("--assert=plain")
    # No test may depend on how pytest was started, as one that checks a usage line can.
    sys.argv[:] = ["pytest"] if order.variant.measure else ["__main__.py", "tests", "--verbose"]
    sys.modules["__main__"].__package__ = None if order.variant.measure else "pytest"
    sys.path += [] if order.variant.measure else ["/absent"]  # `python -m` and PYTHONPATH add some
    load_shared(order.shared)
    if order.draws:
        _prepare_hypothesis(scratch, order.lendable)
    harness.run([order.anchor], arguments)


def _prepare_hypothesis(scratch: str, lendable: dict[str, str]) -> None:
    """Its tables of characters take a second to build, and every fork would build them."""
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(scratch, ".hypothesis")
    borrow("hypothesis", lendable)
    hypothesis = import_module("hypothesis")
    # Shrinking and explaining a failure would only delay the news of it.
    phases = (hypothesis.Phase.explicit, hypothesis.Phase.generate)
    hypothesis.settings.register_profile("covsearch", database=None, phases=phases)
    hypothesis.settings.load_profile("covsearch")
    hypothesis.given(hypothesis.strategies.from_regex("a.", fullmatch=True))(lambda text: None)()


class _Texts(StrictHarness):
    def __init__(
        self, channel: Channel, confinement: Confinement, scratch: str, order: Start
    ) -> None:
        super().__init__(channel, confinement, scratch)
        if order.variant.measure:
            borrow("coverage", order.lendable)
        watched = order.path if order.common is None else f"{package_folder(order)}/"
        self._meter = Meter(watched, order.counting) if order.variant.measure else None
        self._order = order
        self.plugins.append(
            unwritten := UnwrittenFiles(f"{order.anchor}/_", (), self.import_test_file)
        )
        unwritten.on_arrival = self._arrive
        self._job: Job | None = None
        self._done: set[str] = set()  # the job's tests that earlier forks began
        self._started: list[str] = []  # this test's fixtures, other than pytest's own
        self._noted: list[object] = []  # what the latest check looked at, if any has
        self._unloaded: list[Failure] = []
        self._namespace: dict[str, object] = {}
        self._watcher: Watcher | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    @property
    def _copy(self) -> str:
        return os.path.join(self.scratch, os.path.basename(self._order.file))

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> None:
        if fixturedef.scope == "function" and not fixturedef.func.__module__.startswith("_pytest"):
            self._started.append(fixturedef.argname)

    def _arrive(self) -> Path:
        if self._order.common is not None:
            self._host(self._order.common)
        return Path(self._order.file)

    def _host(self, common: str) -> None:
        """pytest has started and read conftest.py. From here on, each module has its own fork."""
        exec(common, {})
        imported = self._meter.hand_over() if self._meter else {}
        guest, order = host(self.channel, self.confinement, self.scratch, self._order)
        self.channel, self._order = guest.channel, order
        if self._meter:
            seen = imported.get(os.path.realpath(order.path), ())
            self._meter = Meter(order.path, order.counting, seen)

    def import_test_file(self) -> ModuleType:
        exec(self._order.target.preamble, {})
        import_module(self._order.target.module)
        self.shelter.is_open = False
        if self._meter:
            self._meter.prepare()
        gc.freeze()
        self.channel.send(Ready(process_time()))
        job = self._job = self._serve()
        with open(self._copy, "w", encoding="utf-8") as copy:
            copy.write(job.text)
        if job.is_watched:
            self._watcher = Watcher(self._order, self._copy)
            self._config.pluginmanager.register(self._watcher)
        for name, text in job.modules:
            beside = sys.modules[name] = ModuleType(name)
            beside.__file__ = os.path.join(os.path.dirname(self._order.file), f"{name}.py")
            exec(text, vars(beside))
        tree = soften(ast.parse(job.text, self._copy), set(job.check_lines), job.is_kept)
        module = ModuleType(Path(self._copy).stem)
        self._namespace = vars(module)
        self._namespace.update({"__file__": self._order.file, NOTE: self._note})
        self._namespace.update({CHECK_FAILED: self._check_failed, UNLOADED: self._statement_failed})
        sys.modules[module.__name__] = module
        code = compile(tree, self._copy, "exec", dont_inherit=True)
        with self.watching():
            exec(code, vars(module))
        return module

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        super().reported(item, call, report)
        self._noted = []  # or it would outlive the guard

    def watching(self) -> AbstractContextManager[object]:
        return self._meter.measuring() if self._meter else nullcontext()

    def _serve(self) -> Job:
        """Fork for each job, and again whenever a test ends its fork. Only the forks return."""
        while isinstance(job := self.channel.receive(Job), Job):
            self._done, last = set(), None
            while last is None:
                fork = Fork(self.confinement, self.channel)
                if fork.is_child:
                    self.channel = fork.channel
                    return job
                may_be_slow = self._order.draws or job.has_authored or self._order.target.conftests
                seconds = LONG_SECONDS if may_be_slow else TEST_SECONDS
                last = relay(fork, self.channel, self._done, seconds, OUTSIDE_TEST_SECONDS)
            self.channel.post(last)
        _exit(0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, object, None]:
        yield
        if self._job is None:
            return
        variant = self._order.variant
        if variant.order == "reversed":
            items.reverse()
        elif variant.order == "shuffled":
            random.Random(variant.hash_seed).shuffle(items)
        others = () if variant.measure else self._job.others
        items[:] = [
            item
            for item in items
            if name_of(item) not in self._done and owner_of(name_of(item)) not in others
            if not self._job.dry and name_of(item) not in self._job.skipped
        ]
        if only := list(self._job.only):
            places = {name: place for place, name in enumerate(only)}
            ranks = {i: places.get(name_of(i), places.get(function_of(name_of(i)))) for i in items}
            items[:] = sorted(
                (i for i in items if ranks[i] is not None), key=lambda i: ranks[i] or 0
            )
        for item in items if self._order.draws else ():
            if hasattr(test := getattr(item, "obj", None), "hypothesis"):
                import_module("hypothesis").seed(self._job.seed)(test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not (self._job and self._job.ends_at):
            return None
        for item in session.items:
            if monotonic() < self._job.ends_at:
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return True

    def begin(self, item: pytest.Item) -> None:
        super().begin(item)
        self._started, self._noted = [], []
        if self._meter and self._job:
            job, name = self._job, name_of(item)
            names = name, function_of(name), owner_of(name)
            rung = next(filter(None, map(job.rungs.get, names)), 1)
            is_clean = not any(each in job.unclean for each in names)
            self._meter.enter(rung, name if job.by_test or not is_clean else "", is_clean)

    def explain(self, stage: str, error: BaseException) -> None:
        is_mismatch = isinstance(error, AssertionError) and "egex pattern" in describe(error)
        is_bare = isinstance(error, AssertionError) and not error.args
        own = [n for f, n in walk_tb(error.__traceback__) if f.f_code.co_filename == self._copy]
        has_checks = self._job and self._job.check_lines
        line = own[-1] if is_bare and own and not has_checks else None
        self.fail("match" if is_mismatch else stage, describe(error), line)
        if self._job and self._job.is_kept:
            failure = self._located(self.failures[-1], error)
            raised = error.__context__ if is_mismatch and error.__context__ else error
            if "DID NOT RAISE" in failure.reason:
                failure = failure._replace(shown="".join(map(shown, self._noted)))
            else:
                failure = self._with_value(
                    failure, describe(raised).partition(": ")[2], type(raised)
                )
            self.failures[-1] = failure
        if any(frame.f_code.co_name == "tmp_path" for frame, _ in walk_tb(error.__traceback__)):
            self.failures[-1] = self.failures[-1]._replace(in_the_way=self._started)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._job is not None:
            try:
                figures = self._meter.figures(self._job.by_test) if self._meter else None
                conduct = self._watcher.conduct() if self._watcher else Conduct()
                self.channel.send(Finished(figures, self._unloaded, conduct))
            except Exception:
                self.channel.send(Error(format_exc()))
            _exit(0)

    def _note(self, value: object) -> object:
        self._noted = [value]
        return value

    def _check_failed(self, line: int, error: BaseException, is_variable: bool) -> None:
        self.fail("check", describe(error), line)
        failure = self._located(self.failures[-1], error)
        for value in self._noted if isinstance(error, AssertionError) else ():
            if is_variable and isinstance(value, str | int | float):
                failure = failure._replace(actual=value if type(value) in _PLAIN else None)
            if self._job and self._job.is_kept:
                failure = self._with_value(failure, shown(value), value)
        self.failures[-1], self._noted = failure, []

    def _statement_failed(self, line: int, error: BaseException, name: str) -> None:
        failure = Failure("import", None, describe(error)[:MAX_REASON_CHARACTERS], shown=name)
        self._unloaded.append(self._located(failure, error)._replace(at=line))

    def _located(self, failure: Failure, error: BaseException) -> Failure:
        frames = [(f.f_code.co_filename, line) for f, line in walk_tb(error.__traceback__)]
        own = [line for file, line in frames if file == self._copy]
        inner = next((line for file, line in reversed(frames) if file == self._order.path), 0)
        at = own[-1] if own else None
        return failure._replace(at=at, is_deeper=bool(inner), lines=own, inner=inner)

    def _with_value(self, failure: Failure, text: str, value: object) -> Failure:
        source = spelled(value, self._namespace)
        return failure._replace(shown=text[:MAX_SPELLED_CHARACTERS], spelled=source)
