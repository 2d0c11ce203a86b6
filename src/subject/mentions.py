"""Which names the project's functions mention, and which of those they may change files through."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable
from functools import cache, cached_property
from types import CodeType, FunctionType
from typing import NamedTuple

from ..instrument.source import codes_in

_CHANGES = frozenset(
    """chmod copy2 copyfile copytree makedirs mkdir move removedirs rename renames rmdir rmtree
    savefig symlink_to to_csv touch truncate unlink write_bytes write_text""".split()
)
# Also methods of lists and strings, so they count only beside the module that they come from.
_CHANGES_OF = {"os": {"remove", "replace"}, "shutil": {"copy"}, "sqlite3": {"connect"}}
_WRITING_MODE = re.compile(r"[wax][bt]?\+?|r[bt]?\+b?")


def names_of(code: CodeType) -> set[str]:
    """Strings count, since `getattr` and settings tables find things by them."""
    words = (constant for constant in code.co_consts if type(constant) is str)
    return {code.co_name, *code.co_names, *filter(str.isidentifier, words)}


class _Function(NamedTuple):
    code: CodeType
    names: set[str]
    unit: str  # the outermost class or function that holds it


class Mentions:
    def __init__(self, is_project_file: Callable[[str], bool]) -> None:
        is_ours = cache(is_project_file)
        # Only the collector knows every function, such as those behind decorators.
        functions = (thing for thing in gc.get_objects() if type(thing) is FunctionType)
        codes = {f.__code__: f.__qualname__ for f in functions if is_ours(f.__code__.co_filename)}
        self._functions = [
            _Function(code, set(name.split(".")).union(*map(names_of, codes_in(code))), unit)
            for code, name in codes.items()
            for unit in name.split(".")[:1]
        ]
        self._all = set().union(*(function.names for function in self._functions))

    def has(self, name: str) -> bool:
        return name in self._all

    def of_file(self, path: str) -> set[str]:
        return set().union(*(f.names for f in self._functions if f.code.co_filename == path))

    def is_written(self, name: str, file: str | None = None) -> bool:
        """Whether a function that mentions it, or its class, changes files or has it done."""
        mentioning = (f for f in self._functions if name in f.names)
        return any(
            f.unit in self._writers and file in (None, f.code.co_filename) for f in mentioning
        )

    @cached_property
    def _writers(self) -> set[str]:
        writers = [f for f in self._functions if _changes_files(f.code, f.names)]
        called = {writer.code.co_name for writer in writers}
        called |= {writer.unit for writer in writers}
        callers = (f for f in self._functions if not called.isdisjoint(f.code.co_names))
        return {function.unit for function in (*writers, *callers)}


def _changes_files(code: CodeType, names: set[str]) -> bool:
    texts = (c for each in codes_in(code) for c in each.co_consts if type(c) is str)
    return (
        not _CHANGES.isdisjoint(names)
        or any(module in names and names & calls for module, calls in _CHANGES_OF.items())
        or ("open" in names and any(map(_WRITING_MODE.fullmatch, texts)))
    )
