"""Lets an ordinary import work in the sandbox, and notes what it reads and changes."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import NamedTuple

from .databases import Database, divert_databases
from .private_files import private_files
from .provenance import is_installed, is_standard_file
from .references import is_standard
from .replacing import replace
from .shadow import Shadow

VARIABLE = "variable"  # a kind of event, beside those of `shadow`
MAX_EVENTS = 20_000  # an import that walks a large tree must not fill the memory

# They read the environment on the project's behalf.
_SETTINGS_LIBRARIES = frozenset(
    "decouple dotenv dynaconf environ environs pydantic pydantic_settings starlette".split()
)
_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", __name__)


class Event(NamedTuple):
    kind: str
    what: str  # a path, or the name of a variable or a module
    file: str  # with `line`: the innermost statement outside any function that led to it
    line: int


class Shelter:
    """What an import did. Nothing in it comes from a real setting."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.project = os.getcwd()  # before the import can change it
        self.events: dict[Event, None] = {}
        self.databases: list[Database] = []
        self.shadow = Shadow(scratch, self.note)
        self.supplied: dict[str, str] = {}  # stand-ins that the import asked for
        self.is_open = True
        self.private = private_files(scratch)
        self._exported = self.private.exported

    @property
    def settings(self) -> dict[str, str]:
        """The variables that a test must be given, since outside they hold real values."""
        is_used = not _SETTINGS_LIBRARIES.isdisjoint(sys.modules)
        declared = (self.private.declared if is_used else {}) | self.private.loaded
        return {name: os.environ.get(name, v) for name, v in declared.items()} | self.supplied

    def note(self, kind: str, what: str) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_flags & CO_OPTIMIZED:
            frame = frame.f_back
        if frame and self.is_open and len(self.events) < MAX_EVENTS:
            self.events[Event(kind, what, frame.f_code.co_filename, frame.f_lineno)] = None

    def supply(self, names: list[str] | None) -> None:
        """Set those of the user's variables that the project's code cannot do without."""
        frame: FrameType | None = sys._getframe(1)
        if not self.is_open:
            return
        while frame and frame.f_globals.get("__name__") in _GO_BETWEENS:
            if frame.f_locals.get("default") is not None:
                return
            frame = frame.f_back
        module = str(frame.f_globals.get("__name__")).partition(".")[0] if frame else "os"
        path = frame.f_code.co_filename if frame else ""
        is_own = not (is_standard(module) or is_standard_file(path) or is_installed(path))
        if (
            module.startswith("pydantic")
            if names is None
            else is_own or module in _SETTINGS_LIBRARIES
        ):
            for name in self._exported if names is None else names:
                if name in self._exported and os.fsencode(name) not in os.environb:
                    os.environ[name] = self.supplied[name] = self._exported[name]


@contextmanager
def sheltered(earlier: Shelter | None = None) -> Iterator[Shelter]:
    """For the time in which a confined process imports user code, or goes on with that."""
    shelter = earlier or Shelter(os.path.dirname(os.environ["TMPDIR"]))
    shelter.is_open = True
    with ExitStack() as stack:
        stack.callback(setattr, shelter, "is_open", False)
        shelter.shadow.install(stack)
        divert_databases(stack, shelter.shadow, shelter.databases, shelter.private)
        _watch_environment(stack, shelter)
        # Replaced, so that a name which is bound to it now can be told from other functions.
        stack.callback(replace(atexit, "register", lambda real, *rest, **more: real(*rest, **more)))
        yield shelter


def _watch_environment(stack: ExitStack, shelter: Shelter) -> None:
    plain = type(os.environ)
    chosen: set[str] = set()  # by --env, and so the same wherever the tests run
    listed: set[str] = set()  # supplied only because everything was listed

    class Watched(plain):  # type: ignore[misc,valid-type]
        def __getitem__(self, name: str) -> str:
            if name not in chosen:
                shelter.note(VARIABLE, name)
                shelter.supply([name])
            return str(super().__getitem__(name))

        def __setitem__(self, name: str, value: str) -> None:
            chosen.update([name] * (sys._getframe(1).f_code.co_filename == "<string>"))
            super().__setitem__(name, value)

        def __iter__(self) -> Iterator[str]:
            before = set(shelter.supplied)
            shelter.supply(None)
            listed.update(shelter.supplied.keys() - before)
            try:
                yield from super().__iter__()
            finally:  # a stand-in for a proxy or a certificate would break other libraries
                for name in listed:
                    self.pop(name, None)
                    del shelter.supplied[name]
                listed.clear()

    os.environ.__class__ = Watched
    stack.callback(setattr, os.environ, "__class__", plain)
