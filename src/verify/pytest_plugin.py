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
from contextlib import ExitStack
from importlib import import_module
from os import _exit
from pathlib import Path
from time import process_time
from traceback import format_exc, walk_tb
from types import ModuleType
from typing import Any

import pytest

from ..sandbox.channel import Channel, Message
from ..sandbox.confinement import Confinement
from ..sandbox.forks import Fork
from ..subject.shelter import sheltered
from .measure import Meter

TEST_SECONDS = 2.5  # ten times what the search allows, for coverage.py and a busy machine
OUTSIDE_TEST_SECONDS = 30.0  # imports, session fixtures and the coverage analysis
MAX_REASON_CHARACTERS = 300
_SOFT_FAILURE = "_covsearch_check_failed"


def run(
    arguments: list[str],
    supervisor: Channel,
    confinement: Confinement,
    meter: Meter | None,
    order: Message,
) -> None:
    plugin = _Plugin(supervisor, confinement, meter, order)
    plugin.importing.enter_context(sheltered())  # from now, since conftest.py may import anything
    pytest.main(arguments, plugins=[plugin])


class _UnwrittenFile(pytest.Module):
    plugin: _Plugin

    def _getobj(self) -> ModuleType:
        return self.plugin.import_test_file()


class _Plugin:
    def __init__(
        self, channel: Channel, confinement: Confinement, meter: Meter | None, order: Message
    ) -> None:
        self._channel = channel  # to the supervisor; in a fork, to the verifier
        self._confinement = confinement
        self._meter = meter
        self._order = order
        self._anchor = Path(order["anchor"])
        self._copy = os.path.join(order["scratch"], os.path.basename(order["file"]))
        self._job: Message | None = None
        self._placed = False
        self.importing = ExitStack()
        self._failures: list[dict[str, Any]] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool:
        return not self._anchor.is_relative_to(collection_path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            self._channel.send("broken", reason=_last_line(report.longreprtext))
            _exit(0)
        if hasattr(pytest, "Directory"):
            is_home = isinstance(collector, pytest.Directory) and collector.path == self._anchor
        else:  # pytest 7 has no node for a folder
            is_home = isinstance(collector, pytest.Session)
        if is_home and not self._placed:
            self._placed = True
            file = _UnwrittenFile.from_parent(collector, path=Path(self._order["file"]))
            file.plugin = self
            report.result[:] = [file]

    def import_test_file(self) -> ModuleType:
        with self.importing:
            exec(self._order["preamble"], {})
            import_module(self._order["module"])
        if self._meter:
            self._meter.prepare()
        gc.freeze()
        self._channel.send("ready", cpu_seconds=process_time())
        job = self._job = self._serve()
        with open(self._copy, "w", encoding="utf-8") as copy:
            copy.write(job["text"])
        tree = _soften(ast.parse(job["text"], self._copy), set(job["check_lines"]))
        module = ModuleType(Path(self._copy).stem)
        vars(module).update({"__file__": self._order["file"], _SOFT_FAILURE: self._check_failed})
        sys.modules[module.__name__] = module
        exec(compile(tree, self._copy, "exec", dont_inherit=True), vars(module))
        return module

    def _serve(self) -> Message:
        """Fork for each job. Only the forks return."""
        while job := self._channel.receive():
            job["done"] = []
            while True:
                fork = Fork(self._confinement, self._channel)
                if fork.is_child:
                    self._channel = fork.channel
                    return job
                if self._watch(fork, job["done"]):
                    break
        _exit(0)

    def _watch(self, fork: Fork, done: list[str]) -> bool:
        """Pass on a fork's results. False means that a test ended it, and the rest must run."""
        test = None
        while message := fork.channel.receive(TEST_SECONDS if test else OUTSIDE_TEST_SECONDS):
            if message["kind"] == "running":
                test = message["test"]
                continue
            if message["kind"] == "result":
                test = None
                done.append(message["test"])
            self._channel.forward(message)
            if message["kind"] != "result":
                fork.end()
                return True
        hung = not fork.channel.ended
        how = fork.end()
        reason = "it hung" if hung else f"its process {how}"
        if test is None:
            self._channel.post("broken", reason=reason)
            return True
        done.append(test)
        failure = {"stage": "process", "line": None, "reason": reason}
        self._channel.post("result", test=test, failures=[failure])
        return False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        if self._job is None:
            return
        if self._job["order"] == "reversed":
            items.reverse()
        elif self._job["order"] == "shuffled":
            random.Random(self._order["hash_seed"]).shuffle(items)
        done = set(self._job["done"])
        items[:] = [item for item in items if item.name not in done and not self._job["dry"]]
        self._confinement.take_refusals()  # the imports' own

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        assert self._job is not None
        self._failures = []
        if self._meter:
            rungs = self._job["rungs"]
            rung = rungs.get(item.name) or rungs.get(item.name.partition("[")[0], 1)
            self._meter.enter(rung, item.name if self._job["by_test"] else "")
        self._channel.send("running", test=item.name)
        yield
        self._channel.send("result", test=item.name, failures=self._failures)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        for refusal in self._confinement.take_refusals()[:1]:
            self._fail("refusal" if call.when == "call" else call.when, refusal.detail)
        if call.excinfo is not None:
            error = call.excinfo.value
            is_mismatch = isinstance(error, AssertionError) and "egex pattern" in _describe(error)
            is_bare = isinstance(error, AssertionError) and not error.args
            own = [n for f, n in walk_tb(error.__traceback__) if f.f_code.co_filename == self._copy]
            line = own[-1] if is_bare and own and not self._job_has_checks else None
            self._fail("match" if is_mismatch else call.when, _describe(error), line)
        elif not report.passed:
            self._fail(call.when, report.outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._job is not None:
            try:
                figures = self._meter.figures() if self._meter else None
                self._channel.send("finished", figures=figures)
            except Exception:
                self._channel.send("error", traceback=format_exc())
            _exit(0)

    @property
    def _job_has_checks(self) -> bool:
        return bool(self._job and self._job["check_lines"])

    def _check_failed(self, line: int, error: BaseException) -> None:
        self._fail("check", _describe(error), line)

    def _fail(self, stage: str, reason: str, line: int | None = None) -> None:
        reason = reason[:MAX_REASON_CHARACTERS]
        self._failures.append({"stage": stage, "line": line, "reason": reason})


def _soften(tree: ast.Module, check_lines: set[int]) -> ast.Module:
    """Let a test go on after a failed check, so that one run finds them all."""

    def soften(body: list[ast.stmt]) -> None:
        for index, statement in enumerate(body):
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.With):
                soften(statement.body)
            elif statement.lineno in check_lines and isinstance(statement, ast.Assert | ast.Expr):
                report = ast.Call(
                    ast.Name(_SOFT_FAILURE, ast.Load()),
                    [ast.Constant(statement.lineno), ast.Name("_failure", ast.Load())],
                    [],
                )
                caught = ast.Name("Exception", ast.Load())
                handler = ast.ExceptHandler(caught, "_failure", [ast.Expr(report)])
                body[index] = ast.copy_location(ast.Try([statement], [handler], [], []), statement)

    soften(tree.body)
    return ast.fix_missing_locations(tree)


def _describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _last_line(text: str) -> str:
    lines = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return (lines or text.strip().splitlines() or [""])[-1][:MAX_REASON_CHARACTERS]
