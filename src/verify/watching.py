"""Sees what tests that we did not write replace, and what they leave changed."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Generator, Iterator
from functools import wraps
from traceback import walk_stack
from typing import Any
from unittest import mock

import pytest

from ..execution.process_state import ProcessState, setting
from ..execution.state import Snapshot
from ..subject.project import Located, Project
from ..testcase.draft import CACHED, Restore
from ..testcase.nodes import BOUNDARY, COLLABORATORS, STAND_INS
from ..testcase.process_state import WARNINGS
from ..testcase.write.guard import SHARED_MODULES
from .harness import name_of
from .messages import Conduct, Start, function_of, package_folder

_OTHERS = tuple(f"{name}.py" for name in ("conftest", *SHARED_MODULES))


class Watcher:
    """A pytest plug-in, for one fork. Each test starts from what its wider fixtures set."""

    def __init__(self, order: Start, text_file: str) -> None:
        """`text_file` is what the tests' code gives as its file."""
        name, self._file = order.target.module, text_file
        self._project = Project(Located(name, sys.modules[name], order.path, package_folder(order)))
        self._tests = {os.path.basename(order.file).removesuffix(".py"), *SHARED_MODULES}
        self._snapshot: Snapshot | None = None
        self._restores: dict[Restore, None] = {}
        self._rungs: dict[str, int] = {}
        self._leaking: list[str] = []
        self._test = ""
        _after(mock._patch, "__enter__", lambda patch: self._replaced(patch.temp_original))
        _after(pytest.MonkeyPatch, "setattr", lambda patch: self._replaced(patch._setattr[-1][2]))
        _after(mock.NonCallableMock, "__init__", lambda _: self._note(STAND_INS))

    def conduct(self) -> Conduct:
        self._restores.pop(setting(WARNINGS), None)  # pytest puts these back itself
        return Conduct(list(self._restores), self._rungs, self._leaking)

    @pytest.fixture(autouse=True)
    def _covsearch_watch(self, request: pytest.FixtureRequest) -> Iterator[None]:
        """A plug-in's fixture starts before those of the same scope in any file."""
        self._test = function_of(name_of(request.node))
        snapshot = self._snapshot = self._snapshot or self._taken()
        settings = ProcessState("")
        yield
        self._restores |= dict.fromkeys([*_undone(snapshot), *settings.restore(thorough=True)])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, None]:
        code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
        if fixturedef.scope != "function" and code and code.co_filename == self._file:
            before = self._taken()

            def compare() -> None:
                is_leaking = any(change.how != CACHED for change in _undone(before))
                self._leaking += [fixturedef.argname] * is_leaking

            fixturedef.addfinalizer(compare)
        yield
        self.pytest_fixture_post_finalizer(fixturedef)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._snapshot = self._snapshot if fixturedef.scope == "function" else None

    def _taken(self) -> Snapshot:
        _hide_stage()
        modules = [each for each in self._project.modules if self._is_projects(each.__name__)]
        return Snapshot(modules, self._is_projects)

    def _is_projects(self, module: str) -> bool:
        is_tests = module.rpartition(".")[2] in (*self._tests, "conftest")
        return not is_tests and self._project.has_module(module)

    def _replaced(self, original: object) -> None:
        """Another value for a setting fakes nothing."""
        if callable(original := getattr(original, "__func__", original)):
            is_own = self._is_projects(str(getattr(original, "__module__", "")))
            self._note(COLLABORATORS if is_own else BOUNDARY)

    def _note(self, rung: int) -> None:
        """What a conftest.py replaces is the owner's choice, and does not count."""
        files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
        doers = (each for each in files if each == self._file or each.endswith(_OTHERS))
        if next(doers, self._file) == self._file:
            self._rungs[self._test] = max(rung, self._rungs.get(self._test, 0))


def _undone(snapshot: Snapshot) -> list[Restore]:
    _hide_stage()
    return snapshot.restore(thorough=True)


def _hide_stage() -> None:
    """pytest keeps the test's stage in the environment, which is no change of the test's."""
    os.environ["PYTEST_CURRENT_TEST"] = ""


def _after(cls: type, method: str, note: Callable[[Any], None]) -> None:
    real = getattr(cls, method)

    @wraps(real)
    def noted(self: object, /, *arguments: object, **options: object) -> object:
        result = real(self, *arguments, **options)
        note(self)
        return result

    setattr(cls, method, noted)
