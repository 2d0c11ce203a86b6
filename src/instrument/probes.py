"""The callables that stand in for conditions in rewritten code."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from .distances import MEASURES, call_distance, truth_distance
from .patterns import pattern_distance
from .sites import Condition, Gate
from .tracing import Entry, Tracer

Probe = Callable[..., object]

# A case whose pattern fits and whose guard fails is nearer than any whose pattern does not.
_GUARD_FAILED = 0.25

_PLAIN: dict[str, Probe] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda a, b: a in b,  # operator.contains takes its operands the other way round
    "not in": lambda a, b: a not in b,
    "truth": operator.truth,
    "call": getattr(operator, "call", lambda function, *args: function(*args)),  # new in 3.11
}


class Observations(NamedTuple):
    hits: bytearray
    trail: list[int]
    distances: dict[int, float]
    tracer: Tracer


class Link(tuple[Probe, object]):
    """(probe, operand). Chained with `<`, links leave the short circuit to the interpreter."""

    __slots__ = ()

    def __lt__(self, other: tuple[object, ...]) -> Any:
        return self[0](self[1], other[1])


def retired_probe(condition: Condition) -> Probe:
    return _PLAIN[condition.what]


def live_probe(condition: Condition, seen: Observations) -> Probe:
    # The three kinds repeat their bookkeeping: a shared function would cost a call per condition.
    if condition.what == "truth":
        return _truth_probe(condition, seen)
    if condition.what == "call":
        return _call_probe(condition, seen)
    return _comparison_probe(condition, seen)


def _comparison_probe(condition: Condition, seen: Observations) -> Probe:
    what, line, true, tested = condition
    hits, _, distances, tracer = seen
    false, compare = true + 1, _PLAIN[what]
    to_true, to_false = MEASURES[what]

    def probe(a: object, b: object) -> object:
        try:
            result = compare(a, b)
            if tested:
                result = not not result  # noqa: SIM208 (faster than bool())
        except Exception:
            tracer.note_failure((what, line, -1, a, b))
            raise
        if result is True:
            taken, missed, measure = true, false, to_false
        elif result is False:
            taken, missed, measure = false, true, to_true
        else:  # an array or a query, say, whose truth the code has not asked for
            if tracer.on:
                tracer.note(true, (what, line, -1, a, b))
            return result
        if not hits[taken]:
            hits[taken] = 1
            distances.pop(taken, None)
        if not hits[missed]:
            distance = measure(a, b)
            if distance <= distances.get(missed, distance):
                distances[missed] = distance
        if tracer.on:
            tracer.note(true, (what, line, missed, a, b))
        return result

    return probe


def _truth_probe(condition: Condition, seen: Observations) -> Probe:
    _, line, true, _ = condition
    hits, _, distances, tracer = seen
    false = true + 1

    def probe(value: object) -> bool:
        if value:
            result, taken, missed = True, true, false
        else:
            result, taken, missed = False, false, true
        if not hits[taken]:
            hits[taken] = 1
            distances.pop(taken, None)
        if not hits[missed]:
            distance = truth_distance(value) if result else 1.0
            if distance <= distances.get(missed, distance):
                distances[missed] = distance
        if tracer.on:
            tracer.note(true, ("truth", line, missed, value, result))
        return result

    return probe


def _call_probe(condition: Condition, seen: Observations) -> Probe:
    _, line, true, tested = condition
    hits, _, distances, tracer = seen
    false = true + 1

    def probe(function: Probe, *args: object) -> object:
        try:
            value = function(*args)
        except Exception:
            tracer.note_failure(_call_entry(line, -1, function, args))
            raise
        result = (not not value) if tested else value  # noqa: SIM208 (faster than bool())
        if result is True:
            taken, missed = true, false
        elif result is False:
            taken, missed = false, true
        else:
            return result
        if not hits[taken]:
            hits[taken] = 1
            distances.pop(taken, None)
        if not hits[missed]:
            distance = truth_distance(value) if result else call_distance(function, args)
            if distance <= distances.get(missed, distance):
                distances[missed] = distance
        if tracer.on:
            tracer.note(true, _call_entry(line, missed, function, args))
            if value is not result:
                tracer.note(false, ("truth", line, missed, value, result))
        return result

    return probe


def _call_entry(line: int, goal: int, function: Probe, args: tuple[object, ...]) -> Entry:
    if (function is isinstance or function is issubclass) and len(args) == 2:
        return (function.__name__, line, goal, args[0], args[1])
    return ("call", line, goal, function, args)


def gate_class(gate: Gate, seen: Observations, retired: set[int]) -> type:
    """A class that nothing is an instance of, and that records being asked."""
    hits, trail, distances, tracer = seen
    failed, upcoming = gate

    def record(cls: type, subject: object) -> bool:
        if failed:
            true = failed.true
            hits[true + 1] = 1
            trail.append(true + 1)
            if not hits[true] and (tracer.on or true not in retired):
                distance = pattern_distance(failed.pattern, subject) or _GUARD_FAILED
                distances[true] = min(distance, distances.get(true, distance))
        if upcoming:
            hits[upcoming.tried] = 1
            if tracer.on:
                entry = ("match", upcoming.line, upcoming.true, subject, upcoming.pattern)
                tracer.note(upcoming.tried, entry)
        return False

    metaclass: type[type] = type("GateType", (type,), {"__instancecheck__": record})
    return metaclass("Gate", (), {})
