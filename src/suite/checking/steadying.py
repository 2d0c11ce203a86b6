"""Pins what a case reads of the clock, randomness and the process, or finds that it cannot."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import CodeType
from typing import NamedTuple

from ...execution.executor import MAX_FUEL, OBSERVED, Executor
from ...execution.outcome import Run
from ...execution.readings import OTHER_TIMES, Variation, varied
from ...subject.project import Project
from ...testcase import nodes, pins
from ...testcase.helpers import is_fixture_node
from ...testcase.nodes import Node
from ...testcase.pins import CLOCK, IMPORTED, PROCESS, SEED

FEWEST_TRIES = 24  # of the other times, for a slow test
CALLS_TO_SPEND = 40_000  # on trying one test at other times: some tens of milliseconds
OBSERVED_TRIES = 14  # of those, the ones whose results are looked at too
# Files keep real times, which move away from a pinned clock. The calendar repeats after this long.
FILE_AGE_SHIFT = -7 * 1461 * 86_400
_FILE_TIMES = frozenset(
    f"{start}{kind}time{end}" for start in ("st_", "get") for kind in "acm" for end in ("", "_ns")
)
ELSEWHEN = Variation(shift=400.3 * 86_400, seed=1, loose_is_real=True)  # no field stays the same
_SPOKEN_OF = {
    CLOCK: re.compile(r"now\b|today|\b(date)?time\b|monotonic|timedelta"),
    SEED: re.compile(r"rand|uuid|secrets|choice\b|shuffle|sample"),
}
_SQL_NOW = re.compile(r"\s*(SELECT|WITH)\b.*('now'|CURRENT_(TIME|DATE))", re.I | re.S)


class Steadied(NamedTuple):
    case: Node
    variations: Sequence[Variation]  # under each of which a check must hold


def pinned(case: Node, executor: Executor, run: Run, *, clock: bool = True) -> Node:
    """The case with a given for each group that its observed run depended on."""
    assert run.trace is not None
    places: dict[str, list[tuple[Node, Node]]] = {}
    for group, source, place in sorted(run.readings, key=repr):
        if place is not None:
            places.setdefault(group, []).append((place, nodes.const(source)))
    if "zone" in run.trace.unsteady:
        places.setdefault(CLOCK, [])
    if executor.kept_readings:
        names = run.trace.names() | {
            str(part.value).replace(":", ".").rpartition(".")[2] for part in nodes.walk(case)
        }
        names |= {code.co_name for code in run.trace.codes}
        if used := [
            (each.place, each.value) for each in executor.kept_readings if each.name in names
        ]:
            places[IMPORTED] = used
    defaults = {CLOCK: pins.MOMENT, SEED: 0, PROCESS: None, IMPORTED: None}
    givens = [
        pins.pin(group, pins.setting_of(case, group, defaults[group]), places[group])
        for group in pins.GROUPS
        if group in places and (clock or group != CLOCK)
    ]
    return nodes.case([*givens, *(part for part in case.parts if part.kind != nodes.PIN)])


def steadied(case: Node, executor: Executor, run: Run, beat: Callable[[], None]) -> Steadied | None:
    """None if what the case covers, or how it ends, depends on something that is not pinned."""
    assert run.trace is not None
    if any(map(_asks_unseen_clock, run.trace.codes)):
        return None
    aside = _read_by_libraries_alone(case, executor, run)
    run.readings = {each for each in run.readings if each.group not in aside}
    loose = {each.group for each in run.readings if each.place is None}
    reads_clock = any(each.group == CLOCK for each in run.readings)
    tries = OTHER_TIMES[: max(FEWEST_TRIES, CALLS_TO_SPEND // (run.trace.calls + 1))]
    common = [ELSEWHEN] if aside else []
    if reads_clock and run.trace.names() & _FILE_TIMES:
        common.append(Variation(shift=FILE_AGE_SHIFT))
    if SEED in loose or ("random" in run.trace.unsteady and SEED not in aside):
        common += [Variation(loose_is_real=True)] * len(tries)
    elif PROCESS in loose:
        common.append(Variation(loose_is_real=True))

    def holds(candidate: Node, variation: Variation) -> bool:
        beat()
        with varied(variation):
            again = executor.run(candidate, fuel=MAX_FUEL)
        return again.mask == mask and type(again.error) is type(run.error)

    mask = executor.run(case, fuel=MAX_FUEL).mask if common or loose else 0
    # Where a loose reading is compared with a pinned one, it may do to pin neither.
    for unpinned in (False, True) if CLOCK in loose else (False,):
        times = [Variation(loose_at=at, unpinned=unpinned) for at in tries if CLOCK in loose]
        candidate = pinned(case, executor, run, clock=not unpinned)
        if all(holds(candidate, variation) for variation in (*common, *times)):
            return Steadied(candidate, [*common[:OBSERVED_TRIES], *times[:OBSERVED_TRIES]])
    return None


def _read_by_libraries_alone(case: Node, executor: Executor, run: Run) -> set[str]:
    """A framework dates its cookies and draws their keys, which is no reason for a pin."""
    assert run.trace is not None
    if not run.readings or not any(map(is_fixture_node, nodes.walk(case))):
        return set()
    project = Project(executor.subject)
    codes = (code for code in run.trace.codes if project.has_file(code.co_filename))
    said = " ".join(name for code in codes for name in code.co_names)
    groups = {group for group, words in _SPOKEN_OF.items() if not words.search(said)}
    if CLOCK in groups:
        run.trace.unsteady.discard("zone")
    return groups & {each.group for each in run.readings}


def _asks_unseen_clock(code: CodeType) -> bool:
    """SQLite and NumPy read the clock in C, where it can be neither set nor moved."""
    texts = [each for each in code.co_consts if type(each) is str]
    if "datetime64" in code.co_names and not {"now", "today"}.isdisjoint(texts):
        return True
    return any(map(_SQL_NOW.match, texts))


def for_finding(case: Node, executor: Executor) -> Node:
    """A finding's test must meet what its run met."""
    return pinned(case, executor, executor.run(case, OBSERVED, MAX_FUEL))
