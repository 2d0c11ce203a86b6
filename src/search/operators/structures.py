"""Inputs for algorithms: grids, edge lists, permutations, and strings over a small alphabet.

Such code compares its inputs with each other, so they are made together, from few distinct values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from ...instrument.goals import Goal
from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.hints import Hint
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..editor import Editor
from ..sites import Site, conforms, narrowed

MAX_SIDE = 12  # elements in a row, and rows in a grid
MAX_TEXT = 30
MAX_DEPTH = 3
_SIZES = (1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8)
_ALPHABETS = ("ab", "abc", "abc", "01", "123", "0123456789", "abcde", "aA1", "()")

Structure = float | str | Sequence["Structure"]
Shape = tuple[int, type]  # how many lists deep, and of what


def suits(catalogue: Catalogue) -> bool:
    """Whether most of what can be called takes only numbers, strings and lists of them."""
    signatures = [t.signature.positional for t in catalogue.routines if t.signature.positional]
    plain = [all(_shape_of_hint(each.hint) for each in parameters) for parameters in signatures]
    return 2 * sum(plain) >= len(plain) > 0


def regenerate(editor: Editor, goal: Goal) -> Node | None:
    """New values for the arguments of the last call, which agree about sizes."""
    sites, maker, case = _arguments(editor), _Maker(editor), editor.case
    if not any(shape[0] or shape[1] is str for _, shape in sites):
        return None
    keep = editor.rng.choice((0.0, 0.0, 0.5))
    for site, shape in sites:
        if editor.rng.random() >= keep:
            case = nodes.replace(case, site.path, _node(maker.value(shape, site.name)))
    return case


def perturb(editor: Editor, goal: Goal) -> Node | None:
    """A change that keeps grids rectangular, and arguments of equal length equal."""
    rng, sites = editor.rng, _arguments(editor)
    values = {site.path: _value(site.node) for site, _ in sites}
    sized = [path for path, value in values.items() if isinstance(value, (list, str))]
    if not sized or None in values.values():
        return None
    cells = [cell for value in values.values() for cell in _cells(value)]
    cells += [each for each in editor.values.near if type(each) is int or len(str(each)) == 1][:8]
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        path = rng.choice(sized)
        size, roll = len(values[path]), rng.random()
        if roll < 0.7:
            values[path] = _changed(values[path], cells, rng)
            continue
        index, grows = rng.randrange(size + 1), roll < 0.88
        for other, value in values.items():
            if other in sized and len(value) == size and (other == path or rng.random() < 0.8):
                values[other] = _resized(value, index, grows, cells, rng)
            elif type(value) is int and value in (size, size + 1) and rng.random() < 0.7:
                values[other] = value + (1 if grows else -1)
    case = editor.case
    for site, _ in sites:
        if conforms(node := _node(values[site.path]), site.hint):
            case = nodes.replace(case, site.path, node)
    return case


def _arguments(editor: Editor) -> list[tuple[Site, Shape]]:
    last = (len(editor.case.parts) - 1, 0)
    found = []
    for site in editor.view.sites:
        holder = site.path[:3] if site.path[:2] == last and len(site.path) <= 4 else None
        is_whole = len(site.path) == 3 or (
            holder is not None and nodes.at(editor.case, holder).kind == nodes.KEYWORD
        )
        if holder and is_whole:
            hint = narrowed(site.hint, site.node)
            if shape := _shape_of_hint(hint) if hint else _shape_of_node(site.node):
                found.append((site, shape))
    return found


def _shape_of_hint(hint: Hint | None, depth: int = 0) -> Shape | None:
    if (
        hint is not None
        and hint.kind == hints.COLLECTION
        and hint.cls is list
        and depth < MAX_DEPTH
    ):
        return _shape_of_hint(hint.args[0], depth + 1)
    is_plain = hint is not None and hint.kind == hints.SCALAR and hint.cls in (int, str, float)
    return (depth, hint.cls) if hint is not None and is_plain else None


def _shape_of_node(node: Node, depth: int = 0) -> Shape | None:
    if node.kind == nodes.LIST and node.children and depth < MAX_DEPTH:
        return _shape_of_node(node.children[0], depth + 1)
    is_plain = node.kind == nodes.CONST and type(node.value) in (int, str)
    return (depth, type(node.value)) if is_plain else None


def _value(node: Node) -> Any:
    if node.kind == nodes.LIST:
        members = [_value(child) for child in node.children]
        return None if None in members else members
    return node.value if node.kind == nodes.CONST else None


def _node(value: Structure) -> Node:
    return nodes.listing(map(_node, value)) if isinstance(value, list) else const(value)


def _cells(value: Structure) -> list[object]:
    if isinstance(value, list):
        return [cell for member in value for cell in _cells(member)]
    return list(value) if type(value) is str else [value]


def _changed(value: Any, cells: Sequence[object], rng: Random) -> Any:
    """One cell is another, or two members change places."""
    if type(value) not in (list, str):
        alike = [cell for cell in cells if type(cell) is type(value)]
        return rng.choice(alike) if alike and rng.random() < 0.6 else value + rng.choice((-1, 1, 2))
    members = list(value)
    index, roll = rng.randrange(len(members) or 1), rng.random()
    if type(value) is str and (len(value) <= 1 or roll >= 0.15):
        members[index : index + 1] = [rng.choice([c for c in cells if type(c) is str] or ["a"])]
    elif members and roll < 0.15:
        members.insert(rng.randrange(len(members)), members.pop(index))
    elif members and roll < 0.22 and type(members[0]) is list:  # a column more, or one less
        grows = rng.random() < 0.6
        return [_resized(row, index, grows, cells, rng) for row in members]
    elif members:
        members[index] = _changed(members[index], cells, rng)
    return "".join(members) if type(value) is str else members


def _resized(value: Any, index: int, grows: bool, cells: Sequence[object], rng: Random) -> Any:
    if type(value) not in (list, str) or not value:
        return value
    index = min(index, len(value) - (not grows))
    if not grows:
        return value[:index] + value[index + 1 :]
    if len(value) >= (MAX_TEXT if type(value) is str else MAX_SIDE):
        return value
    member = rng.choice(value)
    member = _changed(member, cells, rng) if rng.random() < 0.7 else member
    return value[:index] + (member if type(value) is str else [member]) + value[index:]


class _Maker:
    """Decides sizes and an alphabet once, for all the arguments of one call."""

    def __init__(self, editor: Editor) -> None:
        rng = self._rng = editor.rng
        known = editor.catalogue.constants
        numbers = [each for each in known if type(each) is int]
        sides = [number for number in numbers if 1 < number <= MAX_SIDE]
        self._size = rng.choice(sides if sides and rng.random() < 0.15 else _SIZES)
        self._width = self._size if rng.random() < 0.5 else rng.choice(_SIZES)
        self._first = int(rng.random() < 0.25)  # whether nodes are numbered from 1
        self._numbers = numbers
        self._words = [each for each in known if type(each) is str and each]
        letters = "".join(word for word in self._words if len(word) == 1 or " " not in word)
        letters = "".join(dict.fromkeys(letters))
        own = "".join(rng.sample(letters, rng.randint(1, min(len(letters), 4)))) if letters else ""
        other = rng.choice(_ALPHABETS)
        self._alphabet = (
            rng.choice((own, own, letters, own + other[:2], own + other, other)) or other
        )

    def value(self, shape: Shape, name: str) -> Any:
        depth, cls = shape
        rng = self._rng
        if cls is str:
            return self._texts(depth)
        if depth == 0:
            is_size = rng.random() < (0.85 if name in ("n", "m", "size") else 0.2)
            side = self._width if name == "m" else self._size
            return cls(side if is_size else self._pick()())
        rows = self._numbers_in(depth)
        return rows if cls is int else _as_floats(rows)

    def _length(self) -> int:
        return self._size if self._rng.random() < 0.7 else self._rng.choice(_SIZES)

    def _pick(self) -> Callable[[], int]:
        """A source of numbers from one small range."""
        rng, size = self._rng, self._size
        known = rng.sample(self._numbers, min(len(self._numbers), 3))
        pool = rng.choice(
            (
                *[range(self._first, size + self._first)] * 3,
                *(range(2), range(3), range(1, 4), range(1, 10), range(1, 10), range(-3, 4)),
                *(range(30), range(1, 200), range(-1, size), [0, 1, *known]),
            )
        )
        return lambda: rng.choice(pool)

    def _numbers_in(self, depth: int) -> Structure:
        rng, pick, size = self._rng, self._pick(), self._size
        roll = rng.random()
        if depth == 1:
            if roll < 0.1:
                return rng.sample(range(self._first, size + self._first), size)
            if roll < 0.16:  # each node's parent
                return [-1, *(rng.randrange(node) for node in range(1, size))]
            row = [pick() for _ in range(self._length())]
            return sorted(row) if roll < 0.3 else row
        if depth > 2:
            return [self._numbers_in(depth - 1) for _ in range(rng.randint(1, 2))]
        if roll < 0.4:
            return [[pick() for _ in range(self._width)] for _ in range(size)]
        if roll < 0.47:  # each node's neighbours
            return [rng.sample(range(size), rng.randint(0, min(size, 3))) for _ in range(size)]
        extra = rng.choice((0, 0, 0, 1, 1, 2))
        if roll < 0.6:
            count, width = self._length(), 2 + extra
            return [sorted(pick() for _ in range(width)) for _ in range(count)]
        edges = [[rng.randrange(node), node] for node in range(1, size)] if roll < 0.8 else []
        more = rng.choice((0, 0, 1, 3)) if edges else rng.choice(_SIZES)
        edges += [[rng.randrange(size), rng.randrange(size)] for _ in range(more)]
        rows = [
            [*(end + self._first for end in edge), *(pick() for _ in range(extra))]
            for edge in edges
        ]
        return [row[::-1] for row in rows] if extra and rng.random() < 0.2 else rows

    def _texts(self, depth: int) -> Structure:
        rng = self._rng
        roll = rng.random()
        if depth == 0:
            if roll < 0.15 and self._words:
                pieces = (*self._words, *self._alphabet)
                return "".join(rng.choices(pieces, k=rng.choice(_SIZES)))[:MAX_TEXT]
            return self._text(self._length() * rng.choice((1, 1, 1, 2, 3)))
        if depth == 1:
            if roll < 0.2:
                return [self._texts(0) for _ in range(self._length())]
            widths = [
                self._width if roll < 0.7 else rng.randint(1, 4) for _ in range(self._length())
            ]
            return list(map(self._text, widths))
        width, letters = (
            (self._width, 1) if roll < 0.75 else (rng.choice((2, 3)), rng.choice((1, 2)))
        )
        if depth > 2:
            return [self._texts(depth - 1)]
        return [[self._text(letters) for _ in range(width)] for _ in range(self._size)]

    def _text(self, length: int) -> str:
        return "".join(self._rng.choices(self._alphabet, k=length))


def _as_floats(value: Any) -> Any:
    return list(map(_as_floats, value)) if type(value) is list else float(value)
