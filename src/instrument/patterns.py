"""How far a subject is from fitting a `case` pattern."""

from __future__ import annotations

import ast
from functools import cache

from .distances import gap, plain_items, squash

# Enough keys for any record that a person would match on, without copying a large table.
_MAX_KEYS = 64
# The classes whose one positional pattern matches the subject itself.
_SELF_MATCHING = {
    cls.__name__: cls
    for cls in (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
}
_UNKNOWN = object()


def pattern_distance(pattern: ast.pattern, subject: object) -> float:
    """0 if it fits. A part that only the subject's own code could judge counts as 1."""
    if isinstance(pattern, ast.MatchValue):
        distance = gap(subject, _literal(pattern.value))
        return 1.0 if distance is None else distance
    if isinstance(pattern, ast.MatchSingleton):
        return float(subject is not pattern.value)
    if isinstance(pattern, ast.MatchAs):
        return pattern_distance(pattern.pattern, subject) if pattern.pattern else 0.0
    if isinstance(pattern, ast.MatchOr):
        return min(pattern_distance(option, subject) for option in pattern.patterns)
    if isinstance(pattern, ast.MatchSequence):
        return _sequence_distance(pattern.patterns, subject)
    if isinstance(pattern, ast.MatchMapping):
        return _mapping_distance(pattern, subject)
    if isinstance(pattern, ast.MatchClass):
        return _class_distance(pattern, subject)
    return 0.0


@cache
def _literal(node: ast.expr) -> object:
    return _UNKNOWN if isinstance(node, ast.Attribute) else ast.literal_eval(node)


def _sequence_distance(parts: list[ast.pattern], subject: object) -> float:
    if type(subject) is not list and type(subject) is not tuple:
        return len(parts) + 1.0
    star = next((i for i, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
    if star is None:
        total = abs(len(subject) - len(parts))
        pairs = list(zip(parts, subject, strict=False))
    else:
        total = max(len(parts) - 1 - len(subject), 0)
        pairs = list(zip(parts[:star], subject, strict=False))
        tail = zip(parts[:star:-1], reversed(subject), strict=False)
        pairs += list(tail)[: max(len(subject) - star, 0)]
    return float(total + sum(squash(pattern_distance(part, item)) for part, item in pairs))


def _mapping_distance(pattern: ast.MatchMapping, subject: object) -> float:
    # A missing key costs more than any wrong value, and the wrong type more than all keys missing.
    if type(subject) is not dict:
        return 2.0 * len(pattern.keys) + 1.0
    items = plain_items(subject, _MAX_KEYS)
    total = 0.0
    for key, part in zip(pattern.keys, pattern.patterns, strict=True):
        value = items.get(_literal(key), _UNKNOWN)
        total += 2.0 if value is _UNKNOWN else squash(pattern_distance(part, value))
    return total


def _class_distance(pattern: ast.MatchClass, subject: object) -> float:
    cls = _SELF_MATCHING.get(pattern.cls.id) if isinstance(pattern.cls, ast.Name) else None
    if cls is None or pattern.kwd_patterns:
        return 1.0
    if not issubclass(type(subject), cls):
        return 1.0 + len(pattern.patterns)
    return float(sum(squash(pattern_distance(part, subject)) for part in pattern.patterns))
