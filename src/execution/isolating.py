"""Does for each execution what a written file's `isolated` fixture does for each test."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from os import SEEK_CUR, SEEK_SET, lseek
from pathlib import Path, PurePath
from typing import Any, ClassVar

from ..subject.databases import create_database
from ..subject.references import SCALARS
from ..subject.shadow import Function, replace
from ..subject.shelter import Shelter
from ..testcase.isolation import TEST_FOLDER, Isolation, Pin
from .builder import Builder
from .folders import Layout
from .interception import Interception

MAX_LOOKS = 64  # in one test; a walk over a large tree must not fill the memory
_UNUSED = 1_000_003  # an offset that no real use leaves a small file at
_MISSING = object()


class Looks:
    """Asking about a file raises no audit event. Install this before the subject is imported."""

    paths: ClassVar[list[str]] = []

    @classmethod
    def install(cls) -> None:
        for name in ("stat", "lstat", "access"):
            replace(os, name, cls._look)

    @classmethod
    def _look(cls, real: Function, /, *arguments: Any, **options: Any) -> Any:
        path = arguments[0] if arguments else None
        if Interception.active and len(cls.paths) < MAX_LOOKS:
            if issubclass(type(path), str | PurePath) and not options.get("dir_fd"):
                cls.paths.append(str(path)[:])
        return real(*arguments, **options)


class Cutoff:
    def __init__(self, isolation: Isolation, shelter: Shelter, scratch: str) -> None:
        self.isolation = isolation
        self.contents = {
            e.path: _empty_database(scratch, e.schema) for e in isolation.entries if e.schema
        }
        self.layout: Layout = (
            *((folder, False) for folder in isolation.folders),
            *((path, True) for path in self.contents),
        )
        self.opens_files = any(pin.is_connection for pin in isolation.pins)
        self._builder = Builder(lambda owner, name: False)
        self._builder.patching = True  # so that it remembers nothing
        self._folder = ""
        self._values: dict[int, Any] = {}  # those that no test can change, by the pin's number
        self._undo: list[tuple[Pin, Any, Any]] = []
        self._handles = [each for each in shelter.shadow.handles if _park(each)]
        self._used: list[str] = []
        for database in shelter.databases:
            with suppress(Exception):  # the import has closed it
                database.connection.set_trace_callback(self._noting(database.path))
        os.environ.update({name: value for name, value in isolation.variables if value is not None})

    def apply(self, folder: str) -> None:
        if folder is not self._folder:
            self._folder, self._values = folder, {}
            self._builder.variables[TEST_FOLDER.value] = Path(folder)
        for number, pin in enumerate(self.isolation.pins):
            with suppress(AttributeError, LookupError):  # the other version in a comparison
                self._apply(number, pin)

    def undo(self) -> None:
        while self._undo:
            pin, owner, before = self._undo.pop()
            with suppress(Exception):  # the test has closed or deleted it
                if pin.is_connection:
                    self._builder.build(pin.place).close()
            _put(owner, pin, before)

    def used_at_import(self) -> str | None:
        """A file that the import left open and the test has used. Outside, it is the real one."""
        for handle in self._handles:
            with suppress(OSError, ValueError):
                handle.flush()
                if lseek(handle.fileno(), 0, SEEK_CUR) == _UNUSED:
                    continue
            self._used.append(str(handle.name))
            self._handles = [each for each in self._handles if _park(each)]
        used = self._used[0] if self._used else None
        self._used.clear()
        return used

    def _apply(self, number: int, pin: Pin) -> None:
        owner = self._builder.build(pin.owner)
        value = self._values.get(number, _MISSING)
        if value is _MISSING:
            value = self._builder.build(pin.value)
            if type(value) in SCALARS or isinstance(value, PurePath):
                self._values[number] = value
        if pin.is_item:
            before = owner[pin.key]
        elif isinstance(owner, type):
            before = vars(owner).get(str(pin.key), _MISSING)
        else:
            before = getattr(owner, str(pin.key))
        _put(owner, pin, value)
        self._undo.append((pin, owner, before))

    def _noting(self, path: str) -> Callable[[str], None]:
        return lambda statement: self._used.append(path)


def _put(owner: Any, pin: Pin, value: object) -> None:
    if pin.is_item:
        owner[pin.key] = value
    elif value is _MISSING:
        delattr(owner, str(pin.key))
    else:
        setattr(owner, str(pin.key), value)


def _park(handle: Any) -> bool:
    """Any read or write moves a file's offset, and nothing else tells of one."""
    try:
        handle.flush()
        lseek(handle.fileno(), _UNUSED, SEEK_SET)
    except (OSError, ValueError):
        return False
    return True


def _empty_database(scratch: str, schema: str) -> bytes:
    file = Path(scratch, "template.db")
    create_database(str(file), schema)
    content = file.read_bytes()
    file.unlink()
    return content
