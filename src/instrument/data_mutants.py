"""Slips in data: a pattern that matches a little more or less, and a table that lacks an entry."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, AnyStr, NamedTuple, TypeVar

MAX_MEMBERS = 8  # of one table that are each left out; of a larger one, a spread
MAX_PATTERN_VARIANTS = 24
CONTEXT = 6  # characters on each side of a change to a pattern, by which its reader finds the place
_PIECE = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?(?:P?<\w+>|<?[=!]|\w*:)|\{\d*,?\d*\}|.")
_CLASS_MEMBER = re.compile(r"(?s)(?:\\(?:x..|u....|.)|.)(?:-(?:\\(?:x..|u....|.)|.))?")
_OTHER_PIECES = {
    "?": ("", "{0}"), "*": ("+", "?"), "+": ("", "*"), "^": ("",), "$": ("",), r"\b": ("",),
    r"\Z": ("$",), r"\s": (" ",), r"\w": ("[a-z]",),
}  # fmt: skip

T = TypeVar("T")


class Variant(NamedTuple):
    value: object
    said: str  # how it differs
    lost: object = None  # the key or member that it lacks


def spread(members: Sequence[T], most: int = MAX_MEMBERS) -> list[T]:
    """All of a few, or else the first, the last and others evenly between."""
    if len(members) <= most:
        return list(members)
    return [members[index * (len(members) - 1) // (most - 1)] for index in range(most)]


def variants(value: Any) -> Iterator[Variant]:
    kind = type(value)
    if kind is re.Pattern:
        for text in pattern_variants(value.pattern, value.flags):
            yield Variant(re.compile(text, value.flags), _difference(value, text))
        if value.flags & re.IGNORECASE:
            yield Variant(re.compile(value.pattern, value.flags & ~re.IGNORECASE), "case matters")
    elif kind in (int, float):
        yield from (Variant(other, repr(other)) for other in (value + 1, value - 1))
    elif kind is dict and len(value) > 1:
        for key in spread([key for key in value if type(key) in (str, bytes, int)]):
            yield Variant({k: v for k, v in value.items() if k != key}, f"without {key!r}", key)
    elif kind in (list, tuple, set, frozenset) and len(value) > 1:
        members = [each for each in value if type(each) in (str, bytes, int, tuple)]
        for member in spread(sorted(members, key=repr) if kind in (set, frozenset) else members):
            rest = kind(each for each in value if each is not member)
            yield Variant(rest, f"without {member!r}", member)


def _difference(pattern: re.Pattern[AnyStr], variant: AnyStr) -> str:
    old, new = (_text(each, pattern.flags) for each in (pattern.pattern, variant))
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(0, start - CONTEXT), max(0, end - CONTEXT)
    return f"with {new[start : len(new) - end]} for {old[start : len(old) - end]}"


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _text(pattern: str | bytes, flags: int) -> str:
    """Without its comments."""
    text = pattern if isinstance(pattern, str) else pattern.decode("latin-1")
    return re.sub(r"(?m)(?<!\S)#\s.*$", "", text) if flags & re.VERBOSE else text


def pattern_variants(pattern: AnyStr, flags: int) -> list[AnyStr]:
    text = _text(pattern, flags)
    found = spread(list(dict.fromkeys(_edited(_PIECE.findall(text)))), MAX_PATTERN_VARIANTS)
    typed = (each if isinstance(pattern, str) else each.encode("latin-1") for each in found)
    return [each for each in typed if _compiles(each, flags)]


def _edited(pieces: list[str]) -> Iterator[str]:
    def swapped(start: int, end: int, new: str = "") -> str:
        return "".join([*pieces[:start], new, *pieces[end:]])

    cuts = [[-1]]  # for each open group: where it began, and each `|` in it
    for index, piece in enumerate([*pieces, ")"]):
        if piece[0] == "(":
            cuts.append([index])
        elif piece == "|" and cuts:
            cuts[-1].append(index)
        elif piece == ")" and cuts:
            first, *bars = cuts.pop()
            yield from (swapped(first + 1, bar + 1) for bar in bars[:1])
            yield from map(swapped, bars, [*bars[1:], index])
        elif piece[0] == "[" and piece[1:]:
            opening = "[^" if piece[1] == "^" else "["
            members = _CLASS_MEMBER.findall(piece[len(opening) : -1])
            for member in spread(members) if members[1:] else ():
                rest = "".join(each for each in members if each != member)
                yield swapped(index, index + 1, f"{opening}{rest}]")
        elif bounds := re.fullmatch(r"\{(\d+),?(\d*)\}", piece):
            least, most = int(bounds[1]), bounds[2]
            yield swapped(index, index + 1, f"{{{least + 1},{most}}}")
            yield swapped(index, index + 1, f"{{{least},{int(most or least) + 1}}}")
        elif index and pieces[index - 1] in "?*+(" and piece in "?+":
            continue  # it only says how greedy the one before is
        else:
            yield from (swapped(index, index + 1, new) for new in _OTHER_PIECES.get(piece, ()))


def _compiles(pattern: str | bytes, flags: int) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            re.compile(pattern, flags)
        except (re.error, OverflowError, RecursionError):
            return False
    return True
