"""The frames and series of pandas: small ones, with the columns that the module reads."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ...subject.catalogue import Catalogue
from ...subject.references import literal, resolve
from ...subject.signatures import Parameter
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, ref
from ..words import WORDS, words_of
from . import slots
from .adapter import Adapter, Maker, Reading, Slot, class_called, is_instance, method, wrapping
from .reads import Shape, constants, functions_of, scalar_for

FRAME, SERIES = "pandas:DataFrame", "pandas:Series"
MAX_CELLS = 24  # of a result that is spelled out whole
_TELLTALES = "columns iloc loc groupby iterrows itertuples dropna fillna empty merge sort_values"
_BY_COLUMN = frozenset(
    "groupby sort_values set_index dropna drop_duplicates merge pivot pivot_table nlargest"
    " nsmallest drop melt".split()
)
_COLUMN_OPTIONS = (None, "by", "subset", "on", "left_on", "right_on", "index", "columns", "values")
_NUMERIC = frozenset(
    "sum mean median std cumsum round abs clip diff pct_change rolling quantile between".split()
)
_DAYS = ("2024-01-15", "2024-02-20", "2024-03-15")


class _Date:
    """The kind of a column of dates."""


@lru_cache(1)
def _columns(catalogue: Catalogue) -> dict[str, Shape]:
    frame = Shape()
    tree, members = catalogue.subject.tree, dir(resolve(FRAME))

    def named(node: ast.AST) -> list[Shape]:
        return [frame.key(each) for each in constants(catalogue, node) if isinstance(each, str)]

    def column(node: ast.AST) -> list[Shape]:
        match node:
            case ast.Subscript(_, ast.Tuple([_, index]) | index):
                return named(index)
            case ast.Attribute(ast.Name(owner), name) if name not in members:
                return [frame.key(name)] if owner in {*_frames(catalogue), "row"} else []
        return []

    for name in vars(catalogue.subject.module):
        for shape in named(ast.Name(name)) if re.search("COL|REQUIRED", name) else ():
            shape.is_required = True
    for part in (each for body in functions_of(catalogue).values() for each in ast.walk(body)):
        if isinstance(getattr(part, "ctx", None), ast.Load):
            for shape in column(part):
                shape.is_required = True
        match part:
            case ast.Attribute(owner, name):
                kind = float if name in _NUMERIC else {"str": str, "dt": _Date}.get(name)
                for shape in column(owner):
                    shape.kind = shape.kind or kind
            case ast.Call(ast.Attribute(_, "to_datetime"), [first, *_]):
                for shape in column(first):
                    shape.kind, shape.examples = str, list(_DAYS)
            case ast.Call(ast.Attribute(owner, "isin" | "map" | "eq"), [first, *_]):
                for shape in column(owner):
                    shape.examples += constants(catalogue, first)
            case ast.Call(ast.Attribute(_, name), arguments, options) if name in _BY_COLUMN:
                for each in (*arguments, *(o.value for o in options if o.arg in _COLUMN_OPTIONS)):
                    for shape in named(each):
                        shape.is_required = True
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.Sub(), right):
                for shape in (*column(left), *column(right)):
                    shape.kind = shape.kind or float
            case ast.Compare(left, _, [right]):
                for shape in column(left):
                    shape.examples += constants(catalogue, right)
    for part in ast.walk(tree):  # a column that the module works out may be no input
        if isinstance(part, ast.Assign) and (made := column(part.targets[0])):
            is_derived = made[0] not in (s for p in ast.walk(part.value) for s in column(p))
            made[0].is_required &= not is_derived
    return frame.keys


@lru_cache(1)
def _frames(catalogue: Catalogue) -> frozenset[str]:
    """The names under which the module holds frames."""
    found = {"df", "frame", "dataframe"}
    for part in ast.walk(catalogue.subject.tree):
        match part:
            case ast.Attribute(ast.Name(name), member) if member in _TELLTALES.split():
                found.add(name)
            case ast.Subscript(ast.Name(name), ast.Compare()):
                found.add(name)
            case ast.arg(name, ast.expr() as hint) if "DataFrame" in ast.unparse(hint):
                found.add(name)
    return frozenset(found - {"self", "pd", "pandas"})


def _frame(maker: Maker) -> Node | None:
    rng, columns = maker.rng, _columns(maker.catalogue)
    rows, fullness = rng.choice((1, 2, 2, 2, 3, 3)), rng.choice((0.0, 0.0, 0.0, 1.0))
    entries = [
        (const(name), _column(maker, name, shape, rows))
        for name, shape in columns.items()
        if rng.random() < (0.98 if shape.is_required else fullness)
    ]
    return call(Node(nodes.REF, FRAME), nodes.mapping(entries)) if columns else None


def _column(maker: Maker, name: str, shape: Shape, rows: int) -> Node:
    is_dated = not {"date", "time", "timestamp", "at"}.isdisjoint(words_of(name)[-1:])
    if shape.kind is _Date or (is_dated and not shape.examples):
        return call(ref("pandas", "to_datetime"), nodes.listing(map(const, _DAYS[:rows])))
    if shape.examples[:1] == [_DAYS[0]]:
        return nodes.listing(map(const, _DAYS[:rows]))
    if shape.kind is float and shape.examples and all(type(e) is int for e in shape.examples):
        shape.kind = int
    cells = [scalar_for(maker, shape, name) for _ in range(rows)]
    if rows > 2 and maker.rng.random() < 0.5:  # a group of two
        cells[-1] = cells[0]
    return nodes.listing(map(const, cells))


def _instance(maker: Maker, cls: type, depth: int) -> Node | None:
    return _frame(maker) if cls is resolve(FRAME) else None


def _argument(maker: Maker, parameter: Parameter) -> Node | None:
    is_frame = parameter.name in _frames(maker.catalogue) or parameter.name.endswith("_df")
    return _frame(maker) if is_frame else None


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    """A column goes whole, since all must have one length."""
    if class_called(node) is not resolve(FRAME) or len(node.children) != 2:
        return None
    if node.children[1].kind != nodes.DICT:
        return None
    return [
        each._replace(name=str(key.value), removal=None if row else (1, index))
        for index, (_, _, (key, cells)) in enumerate(node.children[1].children)
        if cells.kind == nodes.LIST
        for row, each in enumerate(slots.within(cells, (1, index, 1), ""))
    ]


def _fields(where: Node, value: Any) -> list[Reading]:
    if is_instance(value, SERIES):
        return list(_series(where, value))
    if not is_instance(value, FRAME):
        return []
    found: list[Reading] = []
    if _is_labelled(value):
        found.append(_cells(nodes.attr(where, "index"), value.index))
    is_small = value.size <= MAX_CELLS and value.columns.is_unique
    if is_small and all(_is_plain(value[name].tolist()) for name in value.columns):
        return [*found, (method(where, "to_dict", const("list")), value.to_dict("list"))]
    found.append((nodes.attr(where, "shape"), value.shape))
    for name in reversed(value.columns) if value.columns.is_unique else ():  # new ones are last
        if type(name) in (str, int):
            found.append(_cells(Node(nodes.OPERATOR, "[]", (where, const(name))), value[name]))
    return found


def _series(where: Node, value: Any) -> Iterator[Reading]:
    if _is_labelled(value):
        yield _cells(nodes.attr(where, "index"), value.index)
    yield _cells(where, value)


def _is_labelled(value: Any) -> bool:
    return any(value.index.names) or value.index.dtype.kind != "i"


def _is_plain(cells: list[object]) -> bool:
    return literal(cells) is not None and all(cell == cell for cell in cells)


def _cells(where: Node, cells: Any) -> Reading:
    if _is_plain(cells.tolist()):
        return method(where, "tolist"), cells.tolist()
    return method(method(where, "map", ref("builtins", "str")), "tolist"), cells.map(str).tolist()


ADAPTER = Adapter(
    "pandas",
    instance=_instance,
    argument=_argument,
    slots=_slots,
    fields=_fields,
    is_slow=True,
    recipes={
        "pandas.DataFrame": wrapping("pandas", "DataFrame", *({word: [1, 2]} for word in WORDS)),
        "pandas.Series": wrapping("pandas", "Series", [1, 2], [0.5], ["alpha"]),
    },
    telltales={"pandas.DataFrame": _TELLTALES},
)
