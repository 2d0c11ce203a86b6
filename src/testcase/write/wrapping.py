"""Line breaking: a group stays on one line if it fits, else all its own breaks are taken."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

# The default of `ruff format` and of Black.
LINE_WIDTH = 88
INDENT = "    "


@dataclass(frozen=True)
class Break:
    flat: str = ""


@dataclass(frozen=True)
class IfBroken:
    text: str


@dataclass(frozen=True)
class Indent:
    content: Doc


@dataclass(frozen=True)
class Group:
    content: Doc
    bracketed: bool = False
    forced: bool = False


@dataclass(frozen=True)
class Parenthesized:
    """Takes parentheses only if breaking the content's own brackets would not make it fit."""

    content: Doc


@dataclass(frozen=True)
class Atom:
    """Unbreakable text, which takes parentheses only if that makes it fit."""

    content: Doc


Doc: TypeAlias = "str | list[Doc] | Break | IfBroken | Indent | Group | Parenthesized | Atom"
_Pending: TypeAlias = "list[tuple[int, bool, Doc]]"  # depth, whether broken, what to print

SOFT = Break()
SPACE = Break(" ")


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.category(character) in ("Mn", "Me", "Cf")
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def joined(separator: Doc, items: Iterable[Doc]) -> list[Doc]:
    return [part for item in items for part in (separator, item)][1:]


def brackets(opening: str, content: Doc, closing: str, *, forced: bool = False) -> Doc:
    return Group([opening, Indent([SOFT, content]), SOFT, closing], True, forced)


def commas(items: Iterable[Doc]) -> list[Doc]:
    return [joined([",", SPACE], items), IfBroken(",")]


def parentheses_if_broken(content: Doc, *, forced: bool = False) -> Doc:
    return Group([IfBroken("("), Indent([SOFT, content]), SOFT, IfBroken(")")], forced=forced)


def flat(doc: Doc) -> str:
    if isinstance(doc, str):
        return doc
    if isinstance(doc, list):
        return "".join(map(flat, doc))
    if isinstance(doc, Break):
        return doc.flat
    return "" if isinstance(doc, IfBroken) else flat(doc.content)


def wrap(doc: Doc, depth: int = 0) -> list[str]:
    lines = [INDENT * depth]
    pending: _Pending = [(depth, True, doc)]
    while pending:
        depth, broken, item = pending.pop()
        if isinstance(item, str):
            lines[-1] += item
        elif isinstance(item, list):
            pending.extend((depth, broken, part) for part in reversed(item))
        elif isinstance(item, Break):
            if broken:
                lines.append(INDENT * depth)
            else:
                lines[-1] += item.flat
        elif isinstance(item, IfBroken):
            lines[-1] += item.text if broken else ""
        elif isinstance(item, Indent):
            pending.append((depth + 1, broken, item.content))
        else:
            pending.append(_decide(item, depth, LINE_WIDTH - width(lines[-1]), pending))
    return lines


def _decide(
    item: Group | Parenthesized | Atom, depth: int, room: int, rest: _Pending
) -> tuple[int, bool, Doc]:
    fits = width(flat(item.content)) + _until_break(rest) <= room
    if isinstance(item, Group):
        return depth, item.forced or not fits, item.content
    if isinstance(item, Atom):
        helps = width(INDENT * (depth + 1) + flat(item.content)) <= LINE_WIDTH
    else:
        first, *others = _outline(item.content).split("\n")
        longest = max((width(INDENT * depth + line) for line in others), default=0)
        helps = not others or width(first) > room or longest > LINE_WIDTH
    if fits or not helps:
        return depth, False, only_brackets(item.content)
    return depth, True, parentheses_if_broken(item.content, forced=True)


def _outline(doc: Doc) -> str:
    """What is left outside the outermost brackets once they are broken."""
    if isinstance(doc, Group) and doc.bracketed:
        return "(\n)"
    if isinstance(doc, list):
        return "".join(map(_outline, doc))
    return _outline(doc.content) if isinstance(doc, Group | Indent) else flat(doc)


def only_brackets(doc: Doc) -> Doc:
    """Outside parentheses, a line cannot break at an operator."""
    if isinstance(doc, list):
        return [only_brackets(part) for part in doc]
    if isinstance(doc, Group) and not doc.bracketed:
        return only_brackets(doc.content)
    return doc.flat if isinstance(doc, Break) else doc


def _until_break(rest: _Pending) -> int:
    """The width of what must follow on the same line."""
    total = 0
    for _, outer, doc in reversed(rest):
        pending = [(outer, doc)]
        while pending:
            broken, item = pending.pop()
            if isinstance(item, str):
                total += width(item)
            elif isinstance(item, list):
                pending.extend((broken, part) for part in reversed(item))
            elif isinstance(item, Break):
                if broken:
                    return total
                total += len(item.flat)
            elif isinstance(item, IfBroken):
                total += len(item.text) if broken else 0
            else:
                pending.append((broken or not isinstance(item, Indent), item.content))
    return total
