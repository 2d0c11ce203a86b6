"""In a confined process: which files are private, and the stand-ins that the supervisor makes."""

from __future__ import annotations

import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import source_from_cache
from io import FileIO
from os import stat, write
from os.path import dirname, realpath
from select import select
from typing import Any

from .provenance import ENGINE_FOLDER, is_installed

SHADOW = "shadow"  # the folder in scratch that holds copies, each under its whole real path
VARIABLES = "variables.json"  # beside it: what the supervisor tells a process before it starts
PATIENCE_SECONDS, POLL_SECONDS = 30.0, 0.002  # for an answer
_SYSTEM = ("/proc", "/sys", "/dev", "/usr", "/lib", "/lib64", "/bin", "/System", "/Library")
_SETTINGS_MODULE = re.compile(r"(settings|config|secret|credential)\w*\.py$")


def upwards(path: str) -> Iterator[str]:
    """The absolute path, and each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def answer_file(scratch: str, path: str) -> str:
    return f"{scratch}/{SHADOW}/{zlib.crc32(os.fsencode(path)):08x}{len(path)}.answer"


class PrivateFiles:
    def __init__(self, scratch: str) -> None:
        told: dict[str, Any] = {}
        with suppress(OSError), FileIO(f"{scratch}/{VARIABLES}") as file:
            told = json.load(file)
        self.declared: dict[str, str] = told.get("declared", {})  # stand-ins for what `.env` sets
        self.exported: dict[str, str] = told.get("exported", {})  # and for the user's variables
        self.loaded: dict[str, str] = {}  # variables of the files that were really read
        self.served: dict[str, list[str]] = {}  # each file that was, with its made-up values
        needed = [sys.prefix, sys.base_prefix, ENGINE_FOLDER, *filter(os.path.isabs, sys.path)]
        self.hidden = set(told.get("hidden", ())).difference(*map(upwards, map(realpath, needed)))
        self._altered = set(told.get("altered", ()))
        self._scratch, self._project = scratch, told.get("project", "")
        self._questions: int | None = told.get("questions")

    def hides(self, path: str) -> bool:
        return bool(self.hidden) and not self.hidden.isdisjoint(upwards(path))

    def readable(self, given: str) -> str:
        """The file itself, or its stand-in."""
        path = given if is_installed(given) or self._questions is None else realpath(given)
        if not self._may_be_private(path) or not _is_file(path):
            return given
        if not _is_file(answer := answer_file(self._scratch, path)):
            write(self._questions or 0, json.dumps(path).encode() + b"\n")
            for _ in range(int(PATIENCE_SECONDS / POLL_SECONDS)):
                if _is_file(answer):
                    break
                select([], [], [], POLL_SECONDS)
        with FileIO(answer) as file:
            said = json.load(file)
        if said["made"] is None:
            return given
        self.served[path] = said["made"]
        self.loaded |= said["declared"]
        return f"{self._scratch}/{SHADOW}{path}"

    def divert_imports(self) -> None:
        """For good, since a function may import its settings when it is called."""
        real = SourceFileLoader.get_data

        def get_data(loader: SourceFileLoader, path: str) -> bytes:
            with suppress(ValueError):  # it is not bytecode
                if self.readable(source := source_from_cache(path)) != source:
                    raise FileNotFoundError(path)
            return real(loader, self.readable(path))

        SourceFileLoader.get_data = get_data  # type: ignore[assignment,method-assign]

    def _may_be_private(self, path: str) -> bool:
        if self._questions is None or path in self._altered or self.hides(path):
            return self._questions is not None
        known = {self._project, self._scratch, sys.prefix, sys.base_prefix, ENGINE_FOLDER, *_SYSTEM}
        if is_installed(path) or not known.isdisjoint(upwards(path)):
            return False
        if path.endswith((".py", ".pyc")):
            return bool(_SETTINGS_MODULE.search(path))
        is_beside_code = _is_file(f"{dirname(path)}/__init__.py")
        return not is_beside_code and {*sys.path}.isdisjoint(upwards(dirname(path)))


@lru_cache(1)
def private_files(scratch: str) -> PrivateFiles:
    return PrivateFiles(scratch)


def _is_file(path: str) -> bool:
    try:
        return stat(path).st_mode & 0o170000 == 0o100000
    except (OSError, ValueError):
        return False
