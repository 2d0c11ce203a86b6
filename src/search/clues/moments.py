"""Moves a case's clock, or changes its seed, where the code has looked at either."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...execution.outcome import Run
from ...testcase import nodes, pins
from ...testcase.nodes import Node, const
from ..editor import Clue, Editor

SEEDS = 100
YEARS = range(1990, 2090)
# In the names that a function calls, which may be the project's own helpers.
_OF_CHANCE = re.compile("rand|choice|sample|shuffle|uniform|gauss|normal|uuid|token|chance|roll")
_OF_TIME = re.compile("now|day|time|clock|monotonic|counter|usage|week|hour|year|elapsed|expire")
_ORDERS = frozenset({"==", "!=", "<", "<=", ">", ">="})
_SECOND, _DAY = datetime.timedelta(seconds=1), datetime.timedelta(days=1)
_UNITS = (_SECOND, _SECOND, 60 * _SECOND, 3600 * _SECOND, _DAY, _DAY)
_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_TIMES = (datetime.timedelta, datetime.datetime, datetime.date, datetime.time)


def clues(editor: Editor, run: Run, earliest: str) -> Iterator[Clue]:
    """Only for conditions that may follow: most looks just label an object, and decide nothing."""
    groups = {each.group for each in run.readings if each.place is not None}
    catalogue = editor.catalogue
    for what, line, goal, first, second in editor.trace.log if groups else ():
        if goal < 0:
            continue
        callees = " ".join(catalogue.facts(catalogue.scope_at(line)).callees).lower()
        if pins.SEED in groups and _OF_CHANCE.search(callees):
            yield Clue("seed", line, goal, partial(_reseed, editor))
        is_time = isinstance(first, _TIMES)
        if pins.CLOCK in groups and (is_time or _OF_TIME.search(callees)):
            compared = (first, second) if what in _ORDERS or what.endswith("in") else (None, None)
            move = partial(_move, editor, earliest, *compared)
            # Each guesses a direction and a unit, so it is given more than one turn.
            yield from (Clue(f"clock {turn}", line, goal, move) for turn in range(2 + 2 * is_time))


def _reseed(editor: Editor) -> Node | None:
    return editor.give(nodes.PIN, pins.SEED, const(editor.rng.randrange(1, SEEDS)))


def _move(editor: Editor, earliest: str, first: Any, second: Any) -> Node | None:
    rng = editor.rng
    now = datetime.datetime.fromisoformat(
        str(pins.setting_of(editor.case, pins.CLOCK, pins.MOMENT))
    )
    if type(second) in (tuple, list, set, frozenset, range) and second:
        second = rng.choice(second if type(second) is range else sorted(second, key=repr))
    try:
        moved = _closing_gap(editor, now, first, second)
    except (TypeError, ValueError, OverflowError):
        moved = None
    if moved is None or moved.year not in YEARS:
        moved = now + rng.randrange(rng.choice((7, 366))) * _DAY
        moved = moved.replace(hour=rng.randrange(24))
    text = moved.isoformat(" ", "seconds")
    return editor.give(nodes.PIN, pins.CLOCK, const(text)) if text >= earliest else None


def _closing_gap(
    editor: Editor, now: datetime.datetime, first: Any, second: Any
) -> datetime.datetime | None:
    """A time at which the two would be equal, or just past that, if one follows the clock."""
    rng = editor.rng
    beyond = rng.choice((-1, 0, 1))
    if type(first) is type(second) is datetime.time:
        first, second = (datetime.datetime.combine(now, each) for each in (first, second))
    if isinstance(first, _TIMES):
        gap: datetime.timedelta = second - first
        step = _DAY if abs(gap) >= _DAY else 60 * _SECOND
        return now + rng.choice((1, -1)) * gap + beyond * step
    if not {type(first), type(second)} <= {int, float}:
        return None
    for mine, wanted in ((first, second), (second, first)):
        fields = [field for field in _FIELDS if getattr(now, field) == mine]
        if fields and type(mine) is int and rng.random() < 0.8:
            changed: dict[str, Any] = {rng.choice(fields): int(wanted) + rng.choice((0, beyond))}
            return now.replace(**changed)
        if mine in (now.weekday(), now.isoweekday()) and rng.random() < 0.8:
            return now + int(wanted - mine + rng.choice((0, beyond))) % 7 * _DAY
    return now + int(rng.choice((1, -1)) * (second - first) + beyond) * rng.choice(_UNITS)
