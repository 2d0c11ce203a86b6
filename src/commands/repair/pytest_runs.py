"""In the lab: runs pytest with another text in the place of one file.

Collecting tests takes far longer than running one. So edits are screened in forks of one
session, by swapping the code of the file's functions.
"""

from __future__ import annotations

import gc
import linecache
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType

import pytest
from _pytest.runner import runtestprotocol

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...verify.harness import TOO_SLOW, Call, Harness
from .messages import Collected, Result, Run, Screen, Screened, Setting
from .watching import COMPILATION_ERROR, PASSED, RUNTIME_ERROR, TIME_LIMIT, WRONG, Patience, Watch

MAX_DETAIL = 1500  # the end of a failure's report


def run(
    confinement: Confinement, scratch: str, setting: Setting, job: Run | Screen, channel: Channel
) -> None:
    path, source = setting.path, job.source
    real = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_ours = os.path.realpath(loader.path) == path
        return compile(source, path, "exec", dont_inherit=True) if is_ours else real(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    harness = _Versions(channel, confinement, scratch, path, job)
    harness.run(setting.tests, ["--tb=short", *["--assert=plain"] * (not harness.is_watched)])


class _Versions(Harness):
    def __init__(
        self, channel: Channel, confinement: Confinement, scratch: str, path: str, job: Run | Screen
    ) -> None:
        super().__init__(channel, confinement, scratch)
        self.is_watched = isinstance(job, Run) and job.watched
        self._path, self._job = path, job
        self._patience = Patience(job.seconds)
        self._watch = Watch(path)
        self._failed: pytest.TestReport | None = None  # the current test's first failure

    def time_limit(self) -> float:
        return self._patience.seconds

    def watching(self) -> AbstractContextManager[None]:
        return self._watch.tracing() if self.is_watched else nullcontext()

    def collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        if report.failed:
            detail = report.longreprtext[-MAX_DETAIL:]
            outcome = COMPILATION_ERROR if "SyntaxError" in detail else RUNTIME_ERROR
            self.channel.send(Result(report.nodeid, outcome, detail=detail))

    def reported(self, item: pytest.Item, call: Call, report: pytest.TestReport) -> None:
        if report.failed and self._failed is None:
            self._failed = report

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        job, items = self._job, {item.nodeid: item for item in session.items}
        for item in () if self.is_watched else session.items:
            item.repr_failure = _briefly  # type: ignore[method-assign]
        if isinstance(job, Run):
            self.channel.send(Collected(list(items)))
            for item, following in zip(session.items, [*session.items[1:], None], strict=False):
                result = self._result(item, following)
                self._patience.note(result.outcome, result.seconds)
                self.channel.send(result)
                if job.until_failure and not result.passed:
                    break
            return True
        chosen = [items[name] for name in job.tests if name in items]
        functions = self._functions()
        gc.freeze()  # or each fork's first collection would copy all of pytest's memory
        for index, source in enumerate(job.versions()):
            screen = partial(self._screen, index, source, functions, chosen)
            fork = Fork(self.confinement, self.channel)
            answer = fork.answer(screen, Screened, job.seconds * len(chosen) + 1)
            self.channel.send(answer if isinstance(answer, Screened) else Screened(index, False))
        return True

    def _result(self, item: pytest.Item, following: pytest.Item | None) -> Result:
        self._failed = None
        watch = self._watch = Watch(self._path)
        stages = runtestprotocol(item, log=False, nextitem=following)
        lines, seconds = sorted(watch.lines), sum(stage.duration for stage in stages)
        if self._failed is None:
            return Result(item.nodeid, PASSED, lines, "", seconds)
        detail = f"{self._failed.longreprtext[-MAX_DETAIL:]}\n{watch.values()}"
        outcome = TIME_LIMIT if f"Failed: {TOO_SLOW}" in detail else WRONG
        return Result(item.nodeid, outcome, lines, detail, seconds, watch.raised_at)

    def _functions(self) -> list[tuple[FunctionType, int]]:
        """Each function of the file, with the place of its code among all the file's."""
        whole = compile(self._job.source, self._path, "exec", dont_inherit=True)
        places = {(code.co_name, code.co_firstlineno): n for n, code in enumerate(_codes_in(whole))}
        return [
            (thing, places[key])
            for thing in gc.get_objects()
            if type(thing) is FunctionType and thing.__code__.co_filename == self._path
            if (key := (thing.__code__.co_name, thing.__code__.co_firstlineno)) in places
        ]

    def _screen(
        self,
        index: int,
        source: str,
        functions: list[tuple[FunctionType, int]],
        items: list[pytest.Item],
    ) -> Screened:
        with suppress(SyntaxError, ValueError, IndexError):
            codes = list(_codes_in(compile(source, self._path, "exec", dont_inherit=True)))
            for function, place in functions:
                function.__code__ = codes[place]
            return Screened(index, all(self._result(item, None).passed for item in items))
        return Screened(index, False)


def _briefly(excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
    """pytest's own account of a failure takes many times as long as a small test."""
    return excinfo.exconly()


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    """Those of `def` and `class` statements, which an edit neither adds nor moves."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if constant.co_name.isidentifier():
                yield constant
            yield from _codes_in(constant)  # type parameters put a nameless scope around one
