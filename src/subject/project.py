"""Which files and modules belong to the project that the target is part of."""

from __future__ import annotations

import sys
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

from .loaded import Subject
from .provenance import is_installed


class Located(NamedTuple):
    """A target that was imported without probes."""

    name: str
    module: ModuleType
    path: str
    package_root: str


class Project:
    def __init__(self, subject: Subject | Located) -> None:
        self._subject = subject
        self._package = subject.name.partition(".")[0]
        self._root = subject.package_root + "/"

    def has_module(self, name: str) -> bool:
        if name.partition(".")[0] == self._package:
            return True
        module = sys.modules.get(name)
        return type(module) is ModuleType and self.has_file(vars(module).get("__file__") or "")

    def has_file(self, path: str) -> bool:
        if path == self._subject.path:
            return True
        if path.endswith("/conftest.py"):
            return False
        if self._root.endswith(("site-packages/", "dist-packages/")):
            return False  # a lone module among other projects
        return path.startswith(self._root) and not is_installed(path[len(self._root) :])

    @cached_property
    def modules(self) -> list[ModuleType]:
        """Those that are loaded, the target first."""
        loaded = list(sys.modules.items())
        found = [m for name, m in loaded if type(m) is ModuleType and self.has_module(name)]
        return list(dict.fromkeys([self._subject.module, *found]))
