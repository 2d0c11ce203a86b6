"""Puts the search's questions to the adapters of the libraries that the project has loaded."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from typing import TypeVar

from ...execution.outcome import MAX_MESSAGE
from ...subject.catalogue import Catalogue, Routine
from ...subject.signatures import Parameter
from ...testcase import nodes
from ...testcase.nodes import Node
from . import slots, web
from .adapter import Adapter, Door, Maker, Reading, Slot
from .table import ADAPTERS, active

FAILURES_IN_A_ROW = 5
SLOWNESS = 10  # a request, a query or a frame takes milliseconds

T = TypeVar("T")


def _first(answers: Iterable[T | None]) -> T | None:
    return next((each for each in answers if each is not None), None)


def _outline(case: Node) -> str:
    """What a door's pattern must match, such as `get /books/1` or `@ shop:retry 3`."""
    step = case.last_step.expression if case.last_step.children else nodes.NONE
    statements = [part for part in case.parts if part.kind == nodes.VERBATIM]
    if slots.helper_called(step):
        callee, *arguments = slots.spelled_out(step).children
        first = callee.value
    elif statements:
        first, arguments = (
            re.split(r"(?<=@)|\s", statements[-1].value)[0],
            [*statements[-1].children],
        )
    else:
        return ""
    parts = (part for each in arguments if each.kind != nodes.KEYWORD for part in nodes.walk(each))
    return " ".join([first, *(str(part.value) for part in parts if part.value)])


class Frameworks:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._doors: list[Door] = []
        self.failures: list[str] = []  # of adapters, for the user
        for adapter in active():
            try:
                adapter.warm_up(catalogue)
                self._doors += (self._watched(adapter, door) for door in adapter.doors(catalogue))
            except Exception as error:
                self._failed(adapter, error)
        self._adapters = active()
        source = catalogue.subject.source
        is_used = any(a.is_slow and a.library.partition(".")[0] in source for a in self._adapters)
        self.slowness = SLOWNESS if is_used else 1
        self._by_scope: dict[str, list[Door]] = {}
        for door in self._doors:
            self._by_scope.setdefault(door.scope.partition(".<locals>")[0], []).append(door)

    @property
    def routes(self) -> list[str]:
        """The scope behind each route or command, once for each way in."""
        return [door.scope for door in self._doors if door.pattern]

    def _watched(self, adapter: Adapter, door: Door) -> Door:
        """One that fails every time is broken. Any may fail now and then, on a random value."""
        tries = count(1)

        def make(maker: Maker) -> list[Node]:
            nonlocal tries
            try:
                made = door.make(maker)
            except Exception as error:
                if next(tries) == FAILURES_IN_A_ROW:
                    self._failed(adapter, error)
                raise
            tries = count(1)
            return made

        return door._replace(make=make)

    def _failed(self, adapter: Adapter, error: Exception) -> None:
        library, subject = adapter.library.partition(".")[0], self._catalogue.subject
        if library in subject.source:
            with suppress(PackageNotFoundError):
                library += f" {version(library)}"
            said = f"{type(error).__name__}: {error}".partition("\n")[0][:MAX_MESSAGE]
            self.failures.append(f"No tests go through {library}, whose adapter failed: {said}")

    def entry(self, maker: Maker, routine: Routine) -> list[Node]:
        """Givens and steps, if a framework is what calls the routine."""
        doors = self._by_scope.get(routine.scope)
        if not doors or maker.rng.random() >= (door := maker.rng.choice(doors)).share:
            return []
        return door.make(maker)

    @property
    def requests(self) -> list[Door]:
        """One for each verb of each route."""
        return list({door.pattern: door for door in self._doors if door.route}.values())

    def entered(self, case: Node) -> Door | None:
        """The door that the last step goes through."""
        if not self._doors or not (said := _outline(case)):
            return None
        fitting = [door for door in self._doors if re.fullmatch(door.pattern, said, re.DOTALL)]
        return max(fitting, key=lambda door: len(door.pattern), default=None)

    def set_up(self, maker: Maker, scope: str, case: Node, alone: bool = False) -> Node:
        """Each adapter sees what those before it have added. `alone`, no other door comes first."""
        storing = [door for door in self._doors if door.stores and not alone]
        if storing and scope in self._by_scope and maker.rng.random() < 0.15:
            case = nodes.case([*maker.rng.choice(storing).make(maker), *case.parts])
        for each in self._adapters:
            if before := each.set_up(maker, scope, case):
                case = nodes.case([*before, *case.parts])
        door = self.entered(case)
        return web.with_keys_of_rows(case) if door and door.route else case

    def instance(self, maker: Maker, cls: type, depth: int) -> Node | None:
        return _first(each.instance(maker, cls, depth) for each in self._adapters)

    def argument(self, maker: Maker, parameter: Parameter) -> Node | None:
        return _first(each.argument(maker, parameter) for each in self._adapters)

    def patch(self, maker: Maker, module: str) -> Node | None:
        """The patch to use in place of one of something that this module defines."""
        library = module.partition(".")[0]
        return _first(each.patch(maker) for each in self._adapters if each.library == library)

    def slots(self, call: Node) -> list[Slot] | None:
        return _first(each.slots(self._catalogue, call) for each in self._adapters)

    def fields(self, where: Node, value: object) -> list[Reading]:
        # Of all the adapters, since a function may import its library only when it is called.
        return next(filter(None, (list(each.fields(where, value)) for each in ADAPTERS)), [])

    def stored(self, fixture: Node, value: object) -> list[Reading]:
        found: list[Reading] = []
        for each in self._adapters:
            with suppress(Exception):  # the test may have left it unusable
                found += each.stored(self._catalogue, fixture, value)
        return found


@lru_cache(1)
def frameworks(catalogue: Catalogue) -> Frameworks:
    """A worker asks before it forks, since the first use of a library outlasts a test's time."""
    return Frameworks(catalogue)
