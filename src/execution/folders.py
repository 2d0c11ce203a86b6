"""The working folder of a test, holding just the files that its case gives.

Creating or removing a file is checked by another process, which costs more than most tests. So
a folder is kept for each recent set of names, and only the contents are rewritten.
"""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from os import chdir, close, ftruncate, getpid, makedirs, pwrite
from shutil import rmtree

from ..sandbox.confinement import Confinement

MAX_FOLDERS = 64  # each holds a descriptor for each of its files

Layout = tuple[tuple[str, bool], ...]  # each relative path, and whether it is a file


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith(("/", "~")) and ".." not in path.split("/")


class _Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.files: dict[str, tuple[int, bytes]] = {}  # the descriptor and the contents


class Folders:
    def __init__(self, confinement: Confinement, scratch: str) -> None:
        self._confinement = confinement
        self._scratch = scratch
        self._kept: dict[Layout, _Folder] = {}
        self._made = self._pid = 0
        self._reserved: set[int] = set()
        self._layout: Layout = ()
        self._current = _Folder(scratch)

    @property
    def path(self) -> str:
        return self._current.path

    def start(self) -> None:
        """A fork leaves its parent's folders to its parent."""
        self._kept, self._pid = {}, getpid()  # asked now, or a trace would blame the subject
        self._reserved = self._confinement.reserve_descriptors()
        self.prepare((), {})

    def prepare(self, layout: Layout, contents: dict[str, bytes]) -> None:
        folder = self._kept.get(layout) or self._create(layout)
        self._layout = layout
        if folder is not self._current:
            self._move_to(folder)
        for name, data in contents.items():
            descriptor, before = folder.files[name]
            if data != before:
                pwrite(descriptor, data, 0)
                if len(data) < len(before):
                    ftruncate(descriptor, len(data))
                folder.files[name] = descriptor, data

    def tidy(self, written: bool) -> None:
        if written and self._layout in self._kept:
            self._discard(self._layout)
        else:
            chdir(self._current.path)

    def _move_to(self, folder: _Folder) -> None:
        self._current = folder
        self._confinement.restrict(folder.path)
        chdir(folder.path)
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = folder.path

    def _create(self, layout: Layout) -> _Folder:
        if not all(is_inside(path) for path, _ in layout):
            raise TypeError("a case may only give files inside its own folder")
        if len(self._kept) >= MAX_FOLDERS:
            self._discard(next(other for other in self._kept if other))
        self._made += 1
        folder = _Folder(f"{self._scratch}/work-{self._pid}-{self._made}")
        self._confinement.restrict(None)
        os.mkdir(folder.path)
        self._move_to(folder)
        self._kept[layout] = folder
        try:
            for path, is_file in layout:
                if parent := path.rpartition("/")[0] if is_file else path:
                    makedirs(parent, exist_ok=True)
                if is_file:
                    folder.files[path] = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), b""
                    self._reserved.add(folder.files[path][0])
        except (OSError, ValueError):
            self._discard(layout)
            raise
        return folder

    def _discard(self, layout: Layout) -> None:
        folder = self._kept.pop(layout)
        self._confinement.restrict(None)
        chdir(self._scratch)
        self._current = _Folder(self._scratch)
        for descriptor, _ in folder.files.values():
            self._reserved.discard(descriptor)
            with suppress(OSError):  # C code may have closed it
                close(descriptor)
        rmtree(folder.path, ignore_errors=True)
