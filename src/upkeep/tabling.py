"""Variants that differ only in their literals become the rows of one table."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from ..breeding.messages import Variant
from ..testcase.literals import unused
from ..testcase.verbatim import names_bound, names_read

MAX_COLUMNS = 3  # with more, the rows have little in common
_LITERAL_PARTS = (
    ast.Constant,
    ast.List,
    ast.Tuple,
    ast.Dict,
    ast.Set,
    ast.UnaryOp,
    ast.USub,
    ast.Load,
)


def tabled(variants: Sequence[Variant]) -> list[Variant]:
    groups: dict[object, list[Variant]] = {}
    for variant in variants:
        is_apart = variant.row or variant.error or "self.assert" in variant.source
        shape = variant if is_apart else (variant.file, variant.owner, _Holes(variant).shape)
        groups.setdefault(id(variant) if is_apart else shape, []).append(variant)
    return [each for group in groups.values() for each in _table(group)]


class _Holes(ast.NodeTransformer):
    """A variant's function with a name in the place of each literal."""

    def __init__(self, variant: Variant, columns: Sequence[str] | None = None) -> None:
        """A literal whose column is empty stays."""
        self.literals: list[str] = []
        self.roles: list[str] = []
        self.assigned: set[int] = set()  # literals that are all that a variable is ever given
        self._columns, self._role = columns, "value"
        (self.function,) = (
            s
            for s in ast.parse(variant.source).body
            if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        self.name, self.function.name = self.function.name, "test"
        stores = [
            p.id
            for p in ast.walk(self.function)
            if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)
        ]
        for each in self.function.body:
            match self.visit(each):
                case ast.Assign([ast.Name(name)], ast.Name("_")) if stores.count(name) == 1:
                    self.assigned.add(len(self.literals) - 1)
        self.shape = ast.unparse(self.function)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and all(
            isinstance(p, _LITERAL_PARTS) for p in ast.walk(node)
        ):
            name = self._columns[len(self.literals)] if self._columns else "_"
            self.literals.append(ast.unparse(node))
            self.roles.append(self._role)
            return ast.Name(name, ast.Load()) if name else node
        outer = self._role
        match node:
            case ast.JoinedStr():
                return node
            case ast.Assert(ast.Compare(left, [ast.Eq() | ast.Is()], [right]) as test):
                test.left, self._role = self.visit(left), "expected"
                test.comparators = [self.visit(right)]
            case _:
                self._role = getattr(node, "arg", None) or getattr(
                    getattr(node, "targets", [0])[0], "id", "value"
                )
                self.generic_visit(node)
        self._role = outer
        return node


def _table(group: Sequence[Variant]) -> Iterator[Variant]:
    read = [_Holes(each) for each in group]
    first, cells = read[0], list(zip(*(each.literals for each in read), strict=True))
    varying = [index for index, column in enumerate(cells) if len({*column}) > 1]
    joint = group[0]._replace(
        goals=[goal for each in group for goal in each.goals],
        kills=[mutant for each in group for mutant in each.kills],
    )
    is_nameless = sum(first.roles[index] == "value" for index in varying) > 1
    if is_nameless or not 0 < len(varying) <= MAX_COLUMNS:
        yield from group if varying else [joint]
        return
    taken = names_read(first.function) | names_bound(first.function, nested=True) | {"request"}
    columns = [""] * len(cells)
    for index in varying:
        is_free = index in first.assigned and first.roles[index] not in columns
        columns[index] = unused(first.roles[index], () if is_free else taken, columns)
    function, names = _Holes(group[0], columns).function, list(filter(None, columns))
    idle = [f"{name} = {name}" for name in names]
    function.body = [each for each in function.body if ast.unparse(each) not in idle]
    function.args.args += map(ast.arg, names)
    places = zip(*(each.name.split("_") for each in read), strict=False)
    words = [same[0] for same in takewhile(lambda place: len({*place}) == 1, places)]
    stem = "_".join(words).partition("_with")[0].partition("_after")[0]
    inputs = [name for name in names if name != "expected"] or ["input"]
    function.name = f"{stem}_by_{'_and_'.join(inputs)}"
    rows = (", ".join(each.literals[index] for index in varying) for each in read)
    listed = "".join(f"({row}), " if names[1:] else f"{row}, " for row in dict.fromkeys(rows))
    table = f"@pytest.mark.parametrize({', '.join(names)!r}, [{listed}])"
    yield joint._replace(source=f"{table}\n{ast.unparse(function)}")
