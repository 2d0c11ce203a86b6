"""Which paths hold the same on every machine and day, and where the others go in a test."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import cached_property

from ..sandbox.secrets import within
from ..subject.loaded import Subject
from ..subject.private_files import SHADOW
from ..subject.provenance import ENGINE_FOLDER
from ..subject.shadow import exists

# Reading these says nothing about the machine that the test runs on.
_NEUTRAL = (
    *("/dev/null", "/dev/urandom", "/usr/share/zoneinfo", "/usr/lib/ssl", "/etc/ssl"),
    ENGINE_FOLDER,
)
_CODE = (".py", ".pyc", ".so", "/__pycache__", ".dist-info", ".egg-info")
_COMPRESSED_INDEX = b"\0\0\0\4"  # the version of git's index that abbreviates names
MAX_REMEMBERED = 5000  # paths; forgetting them keeps memory flat


class Places:
    def __init__(self, subject: Subject, scratch: str) -> None:
        self._project = subject.shelter.project
        self._scratch = scratch
        self._package = subject.package_root
        on_path = [entry for entry in sys.path if os.path.isabs(entry)]
        self._roots = {self._project, self._package, *on_path}
        installed = [sys.prefix, sys.base_prefix, *(p for p in on_path if p.endswith("-packages"))]
        self._neutral = (*_NEUTRAL, *(p for p in installed if not within(self._project, p)))
        self._known: dict[str, bool] = {}

    def in_test_folder(self, path: str) -> str:
        """The relative path that stands for an absolute one."""
        path = os.path.normpath(path).removeprefix(f"{self._scratch}/{SHADOW}")
        scratches = (f"{self._scratch}/{name}" for name in ("home", "tmp"))
        for root in (*scratches, self._project, os.path.dirname(self._package)):
            if within(path, root):
                return path[len(root) :].lstrip("/")
        return path.lstrip("/")

    def is_private(self, path: str) -> bool:
        """In what stands for the user's home or temporary folder."""
        return within(path, self._scratch)

    def is_in_project(self, path: str) -> bool:
        return within(path, self._package) or (
            within(path, self._project) and not self.is_neutral(path)
        )

    def is_neutral(self, path: str) -> bool:
        return any(within(path, place) for place in self._neutral)

    def is_steady(self, path: str) -> bool:
        """Whether a test may look at this absolute path."""
        if path not in self._known:
            if len(self._known) > MAX_REMEMBERED:
                self._known.clear()
            self._known[path] = self._is_steady(os.path.normpath(path))
        return self._known[path]

    def _is_steady(self, path: str) -> bool:
        if self.is_private(path):
            return path == self._scratch
        # Resolving a path looks at every folder above it.
        if any(within(root, path) for root in (self._scratch, *self._roots, *self._neutral)):
            return True
        if self.is_neutral(path) or not exists("/" + path.split("/")[1]):
            return True  # the second is an input such as "/alpha", which no machine has
        if any(within(path, root) for root in self._roots):
            return path.endswith(_CODE) or "-info/" in path or self._is_shipped(path)
        return False

    def _is_shipped(self, path: str) -> bool:
        """Part of the project, unlike the data that its users put there."""
        if not exists(path):
            return False
        with suppress(OSError):
            names = [n for n in os.listdir(path) if n[0] != "." and n != "__pycache__"]
            is_package = any(name.endswith(".py") for name in names)
            return is_package or (
                bool(names) and all(self._is_tracked(f"{path}/{n}") for n in names)
            )
        return self._is_tracked(path)

    def _is_tracked(self, path: str) -> bool:
        root, index = self._index
        return not (index and within(path, root)) or os.fsencode(path[len(root) + 1 :]) in index

    @cached_property
    def _index(self) -> tuple[str, bytes]:
        """Git's list of the project's files. A worker cannot run git, but the names are plain."""
        folder = self._project
        while folder != "/":
            with suppress(OSError), open(f"{folder}/.git/index", "rb") as file:
                index = file.read()
                is_plain = index[4:8] != _COMPRESSED_INDEX
                is_ours = os.fsencode(self._package[len(folder) + 1 :]) in index
                return folder, index if is_plain and is_ours else b""
            folder = os.path.dirname(folder)
        return folder, b""
