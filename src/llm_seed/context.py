"""The part of a module that a prompt shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..llm_client.tokens import estimate
from .outline import CLASS, VALUE, Definition, Outline

# Shown on each side of a line that is in no function we could parse.
NEARBY_LINES = 25
# A longer line is data, such as a table or an embedded file.
LONGEST_LINE = 240
BEFORE_A_MARK = 5  # lines, of a function that is too long to show whole


def excerpt(
    outline: Outline,
    marks: Mapping[int, str],
    functions: Sequence[Definition],
    tokens: int,
    has_needs: bool = True,
) -> str:
    """Those functions and the public ones that lead to them, then what they need."""
    view = _View(outline, marks, tokens)
    doors = (door for each in functions for door in outline.doors_to(each))
    for each in (*functions, *doors):
        if not view.add(_whole(outline, each)):
            view.add(_signature(outline, each))
            for line in sorted(number for number in marks if each.first <= number <= each.last):
                view.add(range(max(each.first, line - BEFORE_A_MARK), line + 1))
    for line in marks:  # those of a constant or a class's field
        view.add([line])
    for function in functions if has_needs else ():
        _add_needs(view, outline, function)
    return view.render()


def excerpt_at(outline: Outline, marks: Mapping[int, str], line: int, tokens: int) -> str:
    """The function around `line`, then what it needs, in source order and within `tokens`."""
    view = _View(outline, marks, tokens)
    function = outline.holding(line)
    view.add([line], force=True)
    if function:
        view.add(_signature(outline, function))
        around = range(function.first, function.last + 1)
    else:
        around = range(
            max(1, line - NEARBY_LINES), min(len(outline.lines), line + NEARBY_LINES) + 1
        )
    # What comes before a branch decides it, so it is kept in preference to what follows.
    for number in sorted(around, key=lambda n: line - n if n <= line else 4 * (n - line)):
        if not view.add([number]):
            break
    if function:
        _add_needs(view, outline, function)
    return view.render()


def _add_needs(view: _View, outline: Outline, function: Definition) -> None:
    needed = outline.needed_by(function)
    if function.short_name.startswith("_") and not function.short_name.endswith("__"):
        needed += outline.callers(function)  # a test should come in by the public door
    for each in needed:
        whole = each.kind != CLASS and view.add(_whole(outline, each))
        if not whole:
            view.add(_signature(outline, each))
    # The fields and other methods of its classes say how to set an object up.
    classes = {each.name for each in needed if each.kind == CLASS}
    for each in outline.definitions:
        if each.owner in classes:
            view.add((_whole if each.kind == VALUE else _signature)(outline, each))


def _signature(outline: Outline, definition: Definition) -> list[int]:
    owner = outline.named(definition.owner)
    return [
        *(_signature(outline, owner) if owner else ()),
        *range(definition.first, definition.body),
    ]


def _whole(outline: Outline, definition: Definition) -> list[int]:
    return [*_signature(outline, definition), *range(definition.body, definition.last + 1)]


class _View:
    def __init__(self, outline: Outline, marks: Mapping[int, str], tokens: int) -> None:
        self._outline = outline
        self._marks = marks
        self._room = tokens
        self._shown: set[int] = set()

    def add(self, numbers: Iterable[int], force: bool = False) -> bool:
        new = set(numbers) - self._shown
        # One more for each line pays for the "..." that may follow it.
        cost = sum(estimate(self._text(number)) + 1 for number in new)
        if cost > self._room and not force:
            return False
        self._room -= cost
        self._shown |= new
        return True

    def _text(self, number: int) -> str:
        text = self._outline.text(number).rstrip()
        if len(text) > LONGEST_LINE:
            text = text[:LONGEST_LINE] + " ..."
        return f"{text}  # <-- {self._marks[number]}" if number in self._marks else text

    def render(self) -> str:
        unfinished = {
            number
            for each in self._outline.definitions
            if each.kind != CLASS and each.first in self._shown
            for number in range(each.body, each.last + 1)
        }
        lines: list[str] = []
        for number in sorted(self._shown):
            if lines and number - 1 not in self._shown:
                lines.append("")
            lines.append(self._text(number))
            following = self._outline.text(number + 1)
            if number + 1 in unfinished and number + 1 not in self._shown:
                lines.append(following[: len(following) - len(following.lstrip())] + "...")
        return "\n".join(lines)
