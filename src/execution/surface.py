"""What differs between two versions of a module before anything is called."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from inspect import Parameter, Signature
from typing import NamedTuple

from .portraits import HOLE, Portrait, contrast

Member = Portrait | Signature | None
GONE = "gone"
_SCALAR = re.compile(r"True|False|-?[\d.]+|b?['\"].*|\w+\.\w+", re.DOTALL)


class Alteration(NamedTuple):
    name: str  # in the module
    place: str  # an expression for the part that differs
    old: str
    new: str
    is_certain: bool = True  # otherwise it is an object that may well work as it did


def alterations(old: Mapping[str, Member], new: Mapping[str, Member]) -> Iterator[Alteration]:
    for name, before in old.items():
        now = new.get(name)
        if name not in new:
            if name.rpartition(".")[0] not in old.keys() - new.keys():
                yield Alteration(name, name, getattr(before, "text", "there"), GONE)
        elif isinstance(before, Signature) and isinstance(now, Signature):
            if _breaks_callers(before, now):
                yield Alteration(name, name, _spelt(before), _spelt(now))
        elif isinstance(before, Portrait) and isinstance(now, Portrait):
            if found := contrast(before, now):
                # A refactoring may make a table of another kind, or spell a pattern otherwise.
                is_plain = found.place == HOLE and before.parts is None is now.parts
                is_constant = name.rpartition(".")[2].isupper() or _SCALAR.fullmatch(before.text)
                is_certain = is_plain and bool(is_constant)
                is_certain = is_certain and _members(before.text) != _members(now.text)
                yield Alteration(name, found.place.replace(HOLE, name), *found[1:], is_certain)


def _breaks_callers(old: Signature, new: Signature) -> bool:
    """Whether a call that was right is now wrong, or gets another default."""
    before, now = list(old.parameters.values()), new.parameters
    if any(
        each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in (*before, *now.values())
    ):
        return any(_has_other_default(each, now.get(each.name)) for each in before)
    placed = [each.name for each in now.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    for index, each in enumerate(before):
        other = now.get(each.name)
        if each.kind == each.POSITIONAL_ONLY or (not index and each.name in ("self", "cls")):
            continue
        if other is None or _has_other_default(each, other):
            return True
        if each.kind == each.POSITIONAL_OR_KEYWORD and placed[index : index + 1] != [each.name]:
            return True
    required = [sum(p.default is p.empty for p in each) for each in (before, now.values())]
    return required[1] > required[0]


def _has_other_default(old: Parameter, new: Parameter | None) -> bool:
    """`None` and a sentinel often stand for the old default, so the search must judge those."""
    if new is None or old.default is old.empty:
        return False
    texts = str(old.default), str(new.default)
    return texts[0] != texts[1] and all(map(_SCALAR.fullmatch, texts))


def _members(text: str) -> object:
    return sorted(text[1:-1].rstrip(",").split(", ")) if text[:1] in "[({" else text


def _spelt(signature: Signature) -> str:
    parts = (
        p.name + f"={p.default}" * (p.default is not p.empty) for p in signature.parameters.values()
    )
    return f"takes ({', '.join(parts)})"
