"""In the lab: runs pytest with another text in the place of one file.

Collecting tests takes far longer than running one. So edits are screened in forks of one
session, by swapping the code of the file's functions.
"""

from __future__ import annotations

import gc
import linecache
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ...sandbox.channel import Channel, Message
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...subject.shelter import sheltered
from ...verify.verifier import PYTEST_ARGUMENTS
from . import watching
from .watching import Patience, Watch

MAX_DETAIL = 1500  # the end of a failure's report


def run(confinement: Confinement, setting: Message, order: Message, channel: Channel) -> None:
    path, source = setting["path"], order["source"]
    real = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        is_ours = os.path.realpath(loader.path) == path
        return compile(source, path, "exec", dont_inherit=True) if is_ours else real(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    plugin = _Plugin(confinement, path, order, channel)
    plugin.importing.enter_context(sheltered())
    options = [f"--basetemp={setting['scratch']}/pytest", "--tb=short"]
    options += ["--assert=plain"] * (not order.get("watched"))
    pytest.main([*PYTEST_ARGUMENTS, *options, *setting["tests"]], plugins=[plugin])


class _Plugin:
    def __init__(
        self, confinement: Confinement, path: str, order: Message, channel: Channel
    ) -> None:
        self.importing = ExitStack()
        self._confinement, self._path, self._order, self._channel = (
            confinement,
            path,
            order,
            channel,
        )
        self._patience = Patience(order["seconds"])
        self._subtests: list[pytest.TestReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Only subtests are reported here, and nowhere else."""
        self._subtests.append(report)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            detail = report.longreprtext[-MAX_DETAIL:]
            outcome = (
                watching.COMPILATION_ERROR if "SyntaxError" in detail else watching.RUNTIME_ERROR
            )
            result = {"outcome": outcome, "lines": [], "detail": detail}
            self._channel.send("result", name=report.nodeid, **result)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.importing.close()
        order, items = self._order, {item.nodeid: item for item in session.items}
        for item in () if order.get("watched") else session.items:
            item.repr_failure = _briefly  # type: ignore[method-assign]
        if order["kind"] == "run":
            self._channel.send("collected", names=list(items))
            for item, following in zip(session.items, [*session.items[1:], None], strict=False):
                result = self._result(item, following)
                self._patience.note(result["outcome"], result["seconds"])
                self._channel.send("result", name=item.nodeid, **result)
                if order["until_failure"] and result["outcome"] != watching.PASSED:
                    break
            return True
        chosen = [items[name] for name in order["tests"] if name in items]
        functions = self._functions()
        gc.freeze()  # or each fork's first collection would copy all of pytest's memory
        for index, (start, end, text) in enumerate(order["edits"]):
            source = order["source"][:start] + text + order["source"][end:]
            fork = Fork(self._confinement, self._channel).run(
                partial(self._screen, source, functions, chosen)
            )
            answer = fork.channel.receive(order["seconds"] * len(chosen) + 1)
            fork.end()
            self._channel.send(
                "screened", index=index, passes=bool(answer and answer["kind"] == "passes")
            )
        return True

    def _result(self, item: pytest.Item, following: pytest.Item | None) -> Message:
        watch = Watch(self._path)
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(watching.TIME_LIMIT))
        signal.setitimer(signal.ITIMER_REAL, self._patience.seconds)
        self._confinement.take_refusals()
        self._subtests.clear()
        with watch.tracing() if self._order.get("watched") else nullcontext():
            reports = runtestprotocol(item, log=False, nextitem=following)
        signal.setitimer(signal.ITIMER_REAL, 0)
        failed = next((report for report in (*self._subtests, *reports) if report.failed), None)
        outcome = watching.PASSED if failed is None else watching.WRONG
        detail = f"{failed.longreprtext[-MAX_DETAIL:]}\n{watch.values()}" if failed else ""
        outcome = watching.TIME_LIMIT if f"Failed: {watching.TIME_LIMIT}" in detail else outcome
        seconds = sum(report.duration for report in reports)
        return {
            "outcome": outcome,
            "lines": sorted(watch.lines),
            "detail": detail,
            "seconds": seconds,
            "raised_at": watch.raised_at if failed else 0,
        }

    def _functions(self) -> list[tuple[FunctionType, int]]:
        """Each function of the file, with the place of its code among all the file's."""
        whole = compile(self._order["source"], self._path, "exec", dont_inherit=True)
        places = {(code.co_name, code.co_firstlineno): n for n, code in enumerate(_codes_in(whole))}
        return [
            (thing, places[key])
            for thing in gc.get_objects()
            if type(thing) is FunctionType and thing.__code__.co_filename == self._path
            if (key := (thing.__code__.co_name, thing.__code__.co_firstlineno)) in places
        ]

    def _screen(
        self,
        source: str,
        functions: list[tuple[FunctionType, int]],
        items: list[pytest.Item],
        channel: Channel,
    ) -> None:
        with suppress(SyntaxError, ValueError, IndexError):
            codes = list(_codes_in(compile(source, self._path, "exec", dont_inherit=True)))
            for function, place in functions:
                function.__code__ = codes[place]
            if all(self._result(item, None)["outcome"] == watching.PASSED for item in items):
                channel.send("passes")


def _briefly(excinfo: Any, *_: Any, **__: Any) -> str:
    """pytest's own account of a failure takes many times as long as a small test."""
    return str(excinfo.exconly())


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    """Those of `def` and `class` statements, which an edit neither adds nor moves."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if constant.co_name.isidentifier():
                yield constant
            yield from _codes_in(constant)  # type parameters put a nameless scope around one
