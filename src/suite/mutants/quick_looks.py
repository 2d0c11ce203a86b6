"""A quick summary of all that a run left behind. Two that are equal leave nothing to check."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ...execution import outcome
from ...execution.executor import PLAIN
from ...execution.outcome import Run
from ...subject.references import fields_of, is_standard
from ...testcase import nodes
from ...testcase.nodes import Node
from ..drafting import Drafter
from ..observing.scene import PRIVATE

MAX_VALUES = 500  # looked at in one run, the nearest first
_SCALARS = frozenset({type(None), bool, int, str, bytes})
_CONTAINERS = (list, tuple, deque, set, frozenset)
_ADDRESS = re.compile("0x[0-9a-f]+")
# What these do shows only in a trace, or in files.
_HIDDEN = frozenset({nodes.STUB, nodes.STANDIN, nodes.PATCH, nodes.HELPER, nodes.FILE})


class Glimpse(NamedTuple):
    run: Run
    seen: object


class Glimpser:
    def __init__(self, drafter: Drafter) -> None:
        self._drafter = drafter
        self._is_own = drafter.catalogue.project.has_module

    def is_plain(self, case: Node) -> bool:
        """Whether a plain run can show what the case does."""
        return all(part.kind not in _HIDDEN for part in nodes.walk(case))

    def of(self, case: Node, result: str | None, fuel: int, is_plain: bool) -> Glimpse:
        drafter = self._drafter
        if not is_plain:
            run, seen, message = drafter.checker.glance(case, result, fuel)
            keys = {each.key for each in seen if each.strength < PRIVATE}
            return Glimpse(run, (type(run.error), message, keys))
        found: list[object] = []

        def look(run: Run) -> None:
            found.extend((type(run.error), run.step, drafter.executor.world.printed))
            if run.error is not None:
                found.append(outcome.describe(run.error))
            else:
                self._add(reversed(run.results.values()), found)

        drafter.beat()
        return Glimpse(drafter.executor.run(case, PLAIN, fuel, inspect=look), found)

    def _add(self, roots: Iterable[object], found: list[object]) -> None:
        pending: list[Any] = list(roots)
        known: set[int] = set()
        for value in pending:
            kind = type(value)
            if kind in _SCALARS:
                found += kind, value
                continue
            if id(value) in known or len(pending) > MAX_VALUES:
                continue
            known.add(id(value))
            found.append(kind.__name__)
            if issubclass(kind, dict):
                pending += (*dict.keys(value), *dict.values(value))
            elif base := next((each for each in _CONTAINERS if issubclass(kind, each)), None):
                pending += list(base.__iter__(value))[:MAX_VALUES]
            if issubclass(kind, type):
                found.append(value.__name__)
            elif self._is_own(str(kind.__module__)):
                slots = (n for base in kind.__mro__ for n in vars(base).get("__slots__", ()))
                pending += fields_of(value).values()
                with suppress(Exception):  # a proxy runs its own code for any attribute
                    pending += [getattr(value, name, None) for name in slots if name[:2] != "__"]
                    found += [str(value)] if issubclass(kind, (str, int, float)) else []
            elif not issubclass(kind, (dict, *_CONTAINERS)):
                found.append(_text_of(value))


def _text_of(value: Any) -> str:
    try:
        is_stream = is_standard(str(type(value).__module__)) and hasattr(value, "getvalue")
        return _ADDRESS.sub("", repr(value.getvalue() if is_stream else value))
    except Exception:  # it is closed, or half made
        return ""
