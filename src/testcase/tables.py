"""The table of a parametrized test, as its author wrote it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple


class Table(NamedTuple):
    columns: list[str]
    rows: list[ast.expr]
    given: ast.expr  # the display that has the rows, or the name of a constant that is one
    ids: ast.expr | None  # if they are in a list of their own, which must stay as long as `rows`

    @property
    def ragged(self) -> list[ast.expr]:
        """The rows with too many or too few cells, for which pytest refuses the whole file."""
        displays = (row for row in self.rows if isinstance(row, ast.Tuple | ast.List))
        spelled = (row for row in displays if not any(isinstance(e, ast.Starred) for e in row.elts))
        return [row for row in spelled if self.columns[1:] and len(row.elts) != len(self.columns)]

    def cells(self, index: int) -> dict[str, ast.expr]:
        """Empty if the row is not spelled out."""
        match row := self.rows[index]:
            case ast.Call(ast.Attribute(attr="param"), values):
                pass
            case ast.Tuple(values) | ast.List(values) if self.columns[1:]:
                pass
            case _:
                values = [row]
        is_plain = not any(isinstance(each, ast.Starred) for each in values)
        is_whole = is_plain and len(values) == len(self.columns)
        return dict(zip(self.columns, values, strict=True)) if is_whole else {}


def unaliased(decorator: ast.expr, constants: Mapping[str, ast.expr]) -> ast.expr:
    """A file may keep a whole mark in a constant, or only `pytest.mark.parametrize`."""
    match meant := constants.get(getattr(decorator, "id", ""), decorator):
        case ast.Call(ast.Name(alias), given, keywords) if alias in constants:
            return ast.Call(constants[alias], given, keywords)
    return meant


def tables_of(definition: ast.AST, constants: Mapping[str, ast.expr] | None = None) -> list[Table]:
    """Those whose rows are a display, or one of `constants` that is."""
    found = []
    for decorator in getattr(definition, "decorator_list", ()):
        match unaliased(decorator, constants or {}):
            case ast.Call(ast.Attribute(attr="parametrize"), [names, given, *_], keywords):
                rows = (constants or {}).get(getattr(given, "id", ""), given)
                options = {each.arg: each.value for each in keywords}
                is_direct = "indirect" not in options
                if is_direct and isinstance(rows, ast.List | ast.Tuple):
                    if not any(isinstance(row, ast.Starred) for row in rows.elts):
                        columns = re.findall(r"\w+", ast.unparse(names))
                        ids = options.get("ids")
                        is_listed = isinstance(ids, ast.List | ast.Tuple | ast.Name)
                        found.append(Table(columns, rows.elts, given, ids if is_listed else None))
    return found
