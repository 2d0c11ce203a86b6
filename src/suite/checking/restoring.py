"""What a written test must put back, given what its run changed."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from ...execution.outcome import Run
from ...execution.process_state import setting
from ...testcase import draft, nodes
from ...testcase.draft import Restore
from ...testcase.nodes import Node
from ...testcase.process_state import WARNINGS

_GENERATORS = {"random": nodes.ref("random"), "numpy.random": nodes.ref("numpy", "random")}
_NAMING = (nodes.REF, nodes.SUBCLASS, nodes.STANDIN)


def restores_for(first: Run, run: Run) -> tuple[Restore, ...]:
    """The first run had the warning filters to itself, which the one that was checked had not."""
    found = [restore for restore in run.changed if restore != setting(WARNINGS)]
    found += [restore for restore in first.changed if restore.how == draft.SETTING]
    found += map(setting, sorted(run.trace.settings if run.trace else ()))
    places = {each.place for each in run.readings}
    found += [setting(name) for name, place in _GENERATORS.items() if place in places]
    if run.trace is not None and "loop" in run.trace.unsteady:
        found.append(Restore(draft.EVENT_LOOP))
    return tuple(dict.fromkeys(found))


def collected(parts: Iterable[Node]) -> tuple[Restore, ...]:
    """pytest takes any unittest case in a file's namespace for a test, whatever its name."""
    unittest = sys.modules.get("unittest")
    found = []
    for reference in sorted({p.value for p in parts if p.kind in _NAMING and p.value}):
        module, _, path = reference.partition(":")
        name = path.partition(".")[0]
        thing: Any = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if unittest and issubclass(type(thing), type) and unittest.TestCase in thing.__mro__:
            found.append(Restore(draft.COLLECTED, nodes.ref(module), name))
    return tuple(found)
