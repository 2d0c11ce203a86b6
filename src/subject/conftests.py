"""The project's conftest.py files: which of them apply to new tests, and their fixtures."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .references import fields_of

CONFTEST = "conftest.py"


class Fixture(NamedTuple):
    function: Callable[..., Any]
    needs: tuple[str, ...]  # the fixtures that it asks for
    is_automatic: bool
    is_shared: bool  # between tests, since its scope is wider than one

    @property
    def cleans_up(self) -> bool:
        return inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(
            self.function
        )


def conftests_for(module: str, project: Path, home: Path) -> list[str]:
    """Those above the folder of the tests that have fixtures for its package, outermost first."""
    folders = [each for each in (home, *home.parents) if each.is_relative_to(project)]
    found = []
    for path in (folder / CONFTEST for folder in reversed(folders)):
        with suppress(OSError):
            text = path.read_bytes()
            if b"fixture" in text and module.partition(".")[0].encode() in text:
                found.append(str(path))
    return found


def fixtures_in(conftests: Iterable[ModuleType]) -> dict[str, Fixture]:
    """By name; a later file's hides an earlier one's."""
    return {name: fixture for module in conftests for name, fixture in _defined_in(module)}


def _defined_in(module: ModuleType) -> Iterator[tuple[str, Fixture]]:
    for name, member in list(vars(module).items()):
        held: dict[str, Any] = fields_of(member)
        # pytest wraps a fixture in an object of its own from 8.4, and in a function before that.
        marker = held.get("_fixture_function_marker") or held.get("_pytestfixturefunction")
        if marker and not marker.params:  # one with parameters would multiply each test
            function = held.get("_fixture_function") or held["__pytest_wrapped__"].obj
            parameters = inspect.signature(function).parameters.values()
            needs = tuple(each.name for each in parameters if each.default is each.empty)
            fixture = Fixture(function, needs, marker.autouse, marker.scope != "function")
            yield marker.name or name, fixture
