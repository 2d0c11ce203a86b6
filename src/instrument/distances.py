"""How far two values are from giving a condition its other outcome.

Every distance is finite and above zero. Only exact builtin types are looked into, so no code of
the subject's runs here; any other value is at a fixed distance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from types import BuiltinMethodType
from typing import Any, TypeVar

_T = TypeVar("_T")
Measure = Callable[[object, object], float]

# Bounds that keep a distance, and any sum of them, a positive finite float.
NEAR, FAR = 1e-300, 1e300
# A probe may run on every round of a loop, so it looks at no more than this.
MAX_CHARACTERS = 64
MAX_MEMBERS = 16
MAX_DEPTH = 2
# Equality between unlike types: farther than any likely value of the right type.
WRONG_TYPE = 1e6
# Code points this far apart are halfway between the nearest and the farthest wrong character.
_CHARACTER_SCALE = 16

_NUMBER, _STR, _BYTES, _LIST, _TUPLE, _SET, _DICT, _RANGE, _NONE = range(1, 10)
_TEXT, _SEQUENCE, _KEY = (_STR, _BYTES), (_LIST, _TUPLE), (_NUMBER, _STR, _BYTES, _NONE)
_CLASSES: dict[int, tuple[type, ...]] = {
    _NUMBER: (int, float, bool),
    _STR: (str,),
    _BYTES: (bytes, bytearray),
    _LIST: (list,),
    _TUPLE: (tuple,),
    _SET: (set, frozenset, type({}.keys())),
    _DICT: (dict,),
    _RANGE: (range,),
    _NONE: (type(None),),
}
# Keyed by id, because hashing a class can call its metaclass.
_kind = {id(cls): kind for kind, classes in _CLASSES.items() for cls in classes}.get


def size_of(value: Any) -> int | None:
    """The length of a builtin string or container."""
    return len(value) if _kind(id(type(value))) not in (None, _NUMBER, _RANGE, _NONE) else None


def squash(distance: float) -> float:
    """What one wrong part adds to the whole: over a half, and at most the 1 of a missing part."""
    return 0.5 + 0.5 * distance / (distance + 1) if distance else 0.0


def gap(a: Any, b: Any, depth: int = MAX_DEPTH) -> float | None:
    """Distance from equality: 0 if no difference was seen, None if they cannot be compared."""
    kind = _kind(id(type(a)))
    if kind is None or kind != _kind(id(type(b))):
        return None
    if kind == _NUMBER:
        return 0.0 if a == b else _apart(a, b)
    if kind in _TEXT:
        return _text_gap(a, b)
    if kind == _NONE:
        return 0.0
    if kind == _RANGE or not depth:
        return None
    total = float(abs(len(a) - len(b)))
    if kind in _SEQUENCE:
        pairs = zip(a[:MAX_MEMBERS], b[:MAX_MEMBERS], strict=False)
        return total + sum(_part_gap(x, y, depth) for x, y in pairs)
    ours, theirs = plain_items(a), plain_items(b)
    total += min(len(ours.keys() - theirs.keys()), len(theirs.keys() - ours.keys()))
    return total + sum(_part_gap(ours[key], theirs[key], depth) for key in ours if key in theirs)


def plain_items(container: Iterable[object], limit: int = MAX_MEMBERS) -> dict[object, object]:
    """The first members of a dict or set that are safe to hash and compare."""
    # Each copy is one step in C, so another thread cannot change the container meanwhile.
    if type(container) is dict:
        items = _first(container.items(), limit)
    else:
        items = [(member, None) for member in _first(container, limit)]
    return {key: value for key, value in items if _kind(id(type(key))) in _KEY}


def _first(container: Iterable[_T], limit: int) -> list[_T]:
    try:
        return list(islice(container, limit))
    except RuntimeError:  # resized by another thread just before the copy began
        return []


def _part_gap(a: object, b: object, depth: int) -> float:
    distance = 0.0 if a is b else gap(a, b, depth - 1)
    return 1.0 if distance is None else squash(distance)


def _apart(a: float, b: float) -> float:
    try:
        distance = float(abs(a - b))
    except OverflowError:
        return FAR
    if distance < FAR:  # false for NaN too
        return distance if distance > NEAR else NEAR
    return FAR


def _text_gap(a: Any, b: Any) -> float:
    if a == b:
        return 0.0
    total = float(abs(len(a) - len(b)))
    text = type(a) is str
    for x, y in zip(a[:MAX_CHARACTERS], b[:MAX_CHARACTERS], strict=False):
        if x != y:
            step = abs(ord(x) - ord(y) if text else x - y)
            total += 0.5 + 0.5 * step / (step + _CHARACTER_SCALE)
    return total or 0.5


def _one(a: object, b: object) -> float:
    return 1.0


def _equal(a: object, b: object) -> float:
    distance = gap(a, b)
    # The right type with any value is nearer than the wrong type.
    return WRONG_TYPE if distance is None else distance or 1.0


def _excess(a: Any, b: Any) -> float | None:
    """How far `a`, which is not below `b`, lies above it."""
    kind = _kind(id(type(a)))
    if kind is None or kind != _kind(id(type(b))):
        return None
    if kind == _NUMBER:
        return 0.0 if a == b else _apart(a, b)
    if kind in _TEXT:
        for x, y in zip(a[:MAX_CHARACTERS], b[:MAX_CHARACTERS], strict=False):
            if x != y:
                return float(abs(ord(x) - ord(y) if kind == _STR else x - y))
    elif kind in _SEQUENCE:
        for x, y in zip(a[:MAX_MEMBERS], b[:MAX_MEMBERS], strict=False):
            if x is not y:
                excess = None if _kind(id(type(x))) in _SEQUENCE else _excess(x, y)
                if excess != 0:
                    return excess
    else:
        return gap(a, b)
    surplus = abs(len(a) - len(b))  # one is a prefix of the other: nearer than any wrong member
    return surplus / (surplus + 1)


def _below(a: object, b: object) -> float:
    return (_excess(a, b) or 0.0) + 1.0


def _at_most(a: object, b: object) -> float:
    return _excess(a, b) or 1.0


def _above(a: object, b: object) -> float:
    return (_excess(b, a) or 0.0) + 1.0


def _at_least(a: object, b: object) -> float:
    return _excess(b, a) or 1.0


def _inside(member: Any, container: Any) -> float:
    kind, member_kind = _kind(id(type(container))), _kind(id(type(member)))
    if kind is None or member_kind is None or kind in (_NUMBER, _NONE):
        return 1.0
    if kind == member_kind and kind in _TEXT:
        return _substring_gap(member, container) or 1.0
    if kind == _RANGE and type(member) is int and container:
        low, high = sorted((container[0], container[-1]))
        return 1.0 if low <= member <= high else _apart(member, low if member < low else high)
    # Members of another type are passed over, or their flat distance would hide the gradient.
    gaps = [gap(member, other, 1) for other in _first(container, MAX_MEMBERS)]
    return min(filter(None, gaps), default=1.0)


def _substring_gap(needle: Any, text: Any) -> float:
    """Lay the needle over the likeliest few places; trying them all would be quadratic."""
    size = len(needle)
    if size == 1:
        points = text[:MAX_CHARACTERS]
        point = ord(needle)
        steps = [
            abs(point - other) for other in (map(ord, points) if type(text) is str else points)
        ]
        return squash(min(steps) / _CHARACTER_SCALE) if steps else 1.0
    start = 0
    for length in range(1, min(size, MAX_MEMBERS)):
        found = text.find(needle[:length], start, MAX_CHARACTERS * MAX_MEMBERS)
        if found < 0:
            break
        start = found
    starts = {0, start, max(len(text) - size, 0)}
    return min(_text_gap(needle, text[start : start + size]) for start in starts)


def truth_distance(value: Any) -> float:
    """How far a true value is from being false."""
    if value is True:
        return 1.0
    if _kind(id(type(value))) == _NUMBER:
        return _apart(value, 0)
    return float(size_of(value) or 1)


def call_distance(function: object, args: tuple[Any, ...]) -> float:
    """How far a call that gave a false value is from giving a true one."""
    if type(function) is not BuiltinMethodType or len(args) != 1:
        return 1.0
    text = function.__self__
    kind = _kind(id(type(text)))
    if kind not in _TEXT or function.__name__ not in ("startswith", "endswith"):
        return 1.0
    affixes = args[0][:MAX_MEMBERS] if type(args[0]) is tuple else args
    step = 1 if function.__name__ == "startswith" else -1
    return _affix_gap(text, [a for a in affixes if _kind(id(type(a))) == kind], step)


def _affix_gap(text: Any, affixes: list[str | bytes], step: int) -> float:
    end = text[:MAX_CHARACTERS] if step == 1 else text[-MAX_CHARACTERS:][::-1]
    gaps = [_text_gap(end[: len(affix)], affix[::step]) for affix in affixes]
    return min(gaps, default=1.0) or 1.0


# Per operator: the distance to true when it was false, and to false when it was true.
MEASURES: dict[str, tuple[Measure, Measure]] = {
    "==": (_equal, _one),
    "!=": (_one, _equal),
    "<": (_below, _at_least),
    "<=": (_at_most, _above),
    ">": (_above, _at_most),
    ">=": (_at_least, _below),
    "in": (_inside, _one),
    "not in": (_one, _inside),
    "is": (_one, _one),
    "is not": (_one, _one),
}
