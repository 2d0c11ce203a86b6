"""Does for each execution what a written file's `isolated` fixture does for each test."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from itertools import repeat
from operator import setitem
from os import SEEK_CUR, SEEK_SET, lseek
from pathlib import Path
from types import GetSetDescriptorType, MemberDescriptorType
from typing import IO, NamedTuple

from ..subject.databases import create_database
from ..subject.shelter import Shelter
from ..testcase import nodes
from ..testcase.isolation import TEST_FOLDER, Isolation
from .builder import Builder
from .folders import Layout

_UNUSED = 1_000_003  # an offset that no real use leaves a small file at


class _Step(NamedTuple):
    put: Callable[..., None]
    owner: object
    key: str | int
    make: Callable[[], object]
    before: object


class Isolator:
    def __init__(self, isolation: Isolation, shelter: Shelter, scratch: str) -> None:
        self.isolation = isolation
        self.contents = {
            e.path: _empty_database(scratch, e.schema) for e in isolation.entries if e.schema
        }
        self.layout: Layout = (
            *((folder, False) for folder in isolation.folders),
            *((path, True) for path in self.contents),
        )
        self._overrides = [each for each in isolation.overrides if not each.is_same]
        self._connections = [each.place for each in self._overrides if each.is_connection]
        self.opens_files = bool(self._connections)
        self._builder = Builder(lambda owner, name: False)
        self._builder.patching = True  # so that it remembers nothing
        self._folder = ""
        self._plan: list[_Step] = []
        self._is_applied = False
        self._handles = [each for each in shelter.shadow.handles if _park(each)]
        self._used: list[str] = []
        for database in shelter.databases:
            with suppress(Exception):  # the import has closed it
                database.connection.set_trace_callback(self._noting(database.path))
        os.environ.update({name: value for name, value in isolation.variables if value is not None})

    def forget_owners(self) -> None:
        self._folder = ""

    def apply(self, folder: str) -> None:
        if folder is not self._folder:
            self._builder.variables[TEST_FOLDER.value] = Path(folder)
            self._folder, self._plan = folder, list(self._planned())
        for put, owner, key, make, _ in self._plan:
            put(owner, key, make())
        self._is_applied = True

    def undo(self) -> None:
        if self._is_applied:
            self._is_applied = False
            for place in self._connections:
                with suppress(Exception):  # the test has replaced it
                    self._builder.build(place).close()
            for put, owner, key, _, before in self._plan:
                put(owner, key, before)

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

    def _planned(self) -> Iterator[_Step]:
        build = self._builder.build
        for override in self._overrides:
            with suppress(AttributeError, LookupError):  # the other version in a comparison
                owner, key = build(override.owner), override.key
                before = owner[key] if override.is_item else getattr_static(owner, str(key))
                if isinstance(before, MemberDescriptorType | GetSetDescriptorType):
                    before = getattr(owner, str(key))
                make: Callable[[], object] = partial(build, override.value)
                if TEST_FOLDER in nodes.walk(override.value) and not override.is_connection:
                    value = make()  # once for the folder: a path costs as much as a test
                    make = value.copy if isinstance(value, list) else repeat(value).__next__
                yield _Step(setitem if override.is_item else setattr, owner, key, make, before)

    def _noting(self, path: str) -> Callable[[str], None]:
        return lambda statement: self._used.append(path)


def _park(handle: IO[str] | IO[bytes]) -> bool:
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
