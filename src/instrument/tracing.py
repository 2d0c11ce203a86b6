"""The log of a traced run: which values the code compared, looked up, unpacked and parsed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .distances import size_of
from .sites import Watch

Entry = tuple[str, int, int, Any, Any]  # what, line, the goal not taken or -1, a, b
_P = ParamSpec("_P")
_T = TypeVar("_T")

# A loop's first few rounds show what it wants; the rest would crowd out the code after it.
ENTRIES_PER_SITE = 4
# The search reads every entry, and the entries keep their objects alive.
ENTRIES_PER_RUN = 600


class Tracer:
    def __init__(self, log: list[Entry], watches: list[Watch]) -> None:
        self.on = False
        self._log = log
        self._watches = watches
        self._counts: dict[int, int] = {}

    def reset(self, on: bool) -> None:
        self.on = on
        self._log.clear()
        self._counts.clear()

    def note(self, site: int, entry: Entry) -> bool:
        """Log an entry if there is room. A site is a goal id, or the inverse of a watch's index."""
        count = self._counts.get(site, 0)
        if count >= ENTRIES_PER_SITE or len(self._log) >= ENTRIES_PER_RUN:
            return False
        self._counts[site] = count + 1
        self._log.append(entry)
        return True

    def note_failure(self, entry: Entry) -> None:
        """What raised is what the search most needs to see, so it is logged whatever the limits."""
        if self.on:
            self._log.append(entry)

    def watch(self, index: int, value: Any) -> object:
        watch = self._watches[index]
        what, line = watch.what, watch.line
        if what == "item":
            return _Lookup(self, ~index, line, value)
        if what == "call":
            return self._caller(~index, line, value)
        entry = (what, line, -1, value, None if what == "truth" else watch.targets)
        if not self.note(~index, entry) and what != "truth" and _misfits(value, watch):
            self.note_failure(entry)
        return value

    def _caller(self, site: int, line: int, function: Callable[_P, _T]) -> Callable[_P, _T]:
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            entry = ("call", line, -1, function, args)
            logged = self.note(site, entry)
            try:
                return function(*args, **kwargs)
            except Exception:
                if not logged:
                    self.note_failure(entry)
                raise

        return call


class _Lookup:
    """Stands in for a container during one subscript."""

    __slots__ = ("container", "line", "site", "tracer")

    def __init__(self, tracer: Tracer, site: int, line: int, container: Any) -> None:
        self.tracer, self.site, self.line, self.container = tracer, site, line, container

    def __getitem__(self, key: object) -> object:
        entry = ("item", self.line, -1, self.container, key)
        logged = self.tracer.note(self.site, entry)
        try:
            return self.container[key]
        except Exception:
            if not logged:
                self.tracer.note_failure(entry)
            raise


def _misfits(value: object, watch: Watch) -> bool:
    """Whether iterating or unpacking is bound to fail, as far as shows without running any code."""
    if not any("__iter__" in vars(c) or "__getitem__" in vars(c) for c in type(value).__mro__):
        return not any("__aiter__" in vars(c) for c in type(value).__mro__)
    size = size_of(value)
    if size is None or watch.what == "iterate":
        return False
    return size < watch.targets - 1 if watch.starred else size != watch.targets
