"""The surroundings of a test: its folder, environment, standard streams and patches."""

from __future__ import annotations

import builtins
import io
import os
import sys
from functools import partial
from types import ModuleType
from typing import Any

from ..sandbox.confinement import Confinement
from ..sandbox.secrets import within
from ..subject.loaded import Subject
from ..subject.references import resolve_owner
from ..testcase.givens import PATHS, kind_of
from ..testcase.nodes import Node
from .builder import Builder
from .folders import Folders, is_inside
from .interception import Interception
from .isolating import Isolator
from .overrides import isolation_for
from .places import Places
from .readings import pinning

MAX_OUTPUT = 1 << 16  # more is never asserted, and a print loop must not fill the memory

_MISSING = object()


class NeedsInput(OSError):
    """Standard input was read, and the case gave none. pytest would refuse too."""


class _NoInput(io.TextIOBase):
    asked = False

    def read(self, *size: int | None) -> str:
        self.asked = True
        raise NeedsInput("reading from stdin")

    readline = read  # type: ignore[assignment]

    def isatty(self) -> bool:
        return pinning.note_terminal("stdin")

    @property
    def buffer(self) -> _NoInput:
        return self


class _Capture(io.BytesIO):
    def write(self, data: Any) -> int:
        return super().write(data) if self.tell() < MAX_OUTPUT else len(data)

    def close(self) -> None:
        """The next test needs it too."""


def _stream(name: str) -> io.TextIOWrapper[_Capture]:
    stream = io.TextIOWrapper(_Capture(), encoding="utf-8", newline="", write_through=True)
    vars(stream)["isatty"] = partial(pinning.note_terminal, name)
    return stream


class World:
    def __init__(self, confinement: Confinement, scratch: str, subject: Subject) -> None:
        self._module = subject.module
        self._scratch = os.path.realpath(scratch)
        self._folders = Folders(confinement, self._scratch)
        self._undo: list[tuple[object, str, Any]] = []
        self._layout: list[tuple[str, bool]] = []  # path, and whether it is a file
        self._contents: dict[str, bytes] = {}
        self._owners: dict[str, tuple[object, str]] = {}
        self._out, self._err = _stream("stdout"), _stream("stderr")
        self.stdin = _NoInput()
        self.printed = (b"", b"")
        self._places = Places(subject, self._scratch)
        self.refused_at_import = confinement.take_refusals()
        self.isolation = isolation_for(subject, self._places, self.refused_at_import)
        self.isolator = Isolator(self.isolation, subject.shelter, self._scratch)

    @property
    def folder(self) -> str:
        return self._folders.path

    def enter(self) -> None:
        self._folders.start()
        sys.argv[:] = ["program"]

    def lay_out(self, case: Node, builder: Builder) -> None:
        """Move to a folder that holds the files which the case gives, and nothing else."""
        self._layout, self._contents = [*self.isolator.layout], self.isolator.contents.copy()
        for part in case.parts:
            if part.kind in PATHS:
                self._apply(part, builder)
        self._folders.prepare(tuple(self._layout), self._contents)
        if self.isolation.overrides:
            self.isolator.apply(self.folder)

    def open_streams(self) -> None:
        sys.stdout, sys.stderr, sys.stdin = self._out, self._err, self.stdin

    def give(self, given: Node, builder: Builder) -> None:
        if given.kind not in PATHS:  # those are laid out already
            self._apply(given, builder)

    def _apply(self, given: Node, builder: Builder) -> None:
        kind = kind_of(given)
        value = builder.build(given.children[0]) if given.children else None
        kind.apply(self, given.value, value)
        if kind.is_variable:
            builder.variables[given.value] = value
            builder.patching = True

    def add_file(self, path: str, content: str | bytes) -> None:
        self._contents[path] = content if isinstance(content, bytes) else str.encode(content)
        self._layout.append((path, True))

    def add_folder(self, path: str) -> None:
        self._layout.append((path, False))

    def set_variable(self, name: str, value: str | None) -> None:
        self._undo.append((os.environ, name, os.environ.get(name, _MISSING)))
        os.environ.pop(name, None) if value is None else os.environ.__setitem__(name, value)

    def pin(self, group: str, setting: object) -> None:
        pinning.give(group, setting)

    def patch(self, reference: str, value: object) -> None:
        if reference not in self._owners:
            self._owners[reference] = resolve_owner(reference)
        owner, name = self._owners[reference]
        before = getattr(owner, "__dict__", {}).get(name, _MISSING)
        if before is _MISSING and not self._may_create(owner, name):
            getattr(owner, name)  # mock.patch, too, replaces only what exists
        setattr(owner, name, value)
        self._undo.append((owner, name, before))

    def forget_owners(self) -> None:
        """Call when a reference may have come to mean another object."""
        self._owners.clear()
        self.isolator.forget_owners()

    def _may_create(self, owner: object, name: str) -> bool:
        return owner is self._module or (isinstance(owner, ModuleType) and name in vars(builtins))

    def undo_givens(self) -> None:
        undo = self._undo
        while undo:
            owner, name, before = undo.pop()
            try:
                if owner is os.environ:
                    owner.pop(name, None) if before is _MISSING else owner.__setitem__(name, before)
                elif before is _MISSING:
                    delattr(owner, name)
                else:
                    setattr(owner, name, before)
            except AttributeError:  # the test deleted it itself
                continue

    def collect_output(self) -> None:
        try:
            out, err = self._out.buffer, self._err.buffer
            if out.tell() or err.tell():
                self.printed = (out.getvalue(), err.getvalue())
                for stream in (out, err):
                    stream.seek(0)
                    stream.truncate()
                return
        except (ValueError, AttributeError):  # detached by the test
            self._out, self._err = _stream("stdout"), _stream("stderr")
        self.printed = (b"", b"")

    def foreign_read(self, touched: list[tuple[str, bool]]) -> str | None:
        """A path that the test looked at, and at which another machine or day has other things."""
        paths = [path for path, _ in touched] + Interception.asked_paths
        for path in paths:
            if not is_inside(path) and path[:1] not in ("", "~"):
                whole = os.path.normpath(os.path.join(self.folder, path))
                if not (within(whole, self.folder) or self._places.is_steady(whole)):
                    return whole
        return None

    def tidy(self, touched: list[tuple[str, bool]]) -> None:
        self._folders.tidy(self.isolator.opens_files or any(is_write for _, is_write in touched))
