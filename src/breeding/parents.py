"""The authored tests that variants are bred from, each with its source."""

from __future__ import annotations

import ast
import inspect
import linecache
from contextlib import suppress
from typing import Any, NamedTuple

from ..subject.provenance import is_installed
from ..testcase.tables import Table, tables_of
from ..testcase.verbatim import first_line
from ..verify.harness import rows_of
from .facts import HOLE
from .messages import Baseline, Support
from .scripts import Function, Steps, scripts_of
from .stage import Stage, function_of
from .stock import Stock


class Parent(NamedTuple):
    test: Baseline
    item: Any  # pytest's
    function: Function
    tables: list[Table]
    cells: dict[str, ast.expr]
    stock: Stock
    scripts: list[Steps]

    @property
    def file(self) -> str:
        return function_of(self.item).__code__.co_filename

    @property
    def fixtures(self) -> list[Support]:
        """Those that the project defines outside any class."""
        found = []
        for name, (*_, last) in self.item._fixtureinfo.name2fixturedefs.items():
            function = inspect.unwrap(last.func)
            file = getattr(getattr(function, "__code__", None), "co_filename", "")
            is_plain = getattr(function, "__qualname__", ".").isidentifier()
            if last.baseid and is_plain and not is_installed(file):
                found.append(Support(name, file, function.__name__))
        return found


class Parents:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._files: dict[str, tuple[dict[int, Function], Stock]] = {}

    def read(self, test: Baseline) -> Parent | None:
        """None if its source is not at hand, or if a value that it is given has no source."""
        item = self._stage.items[test.item]
        with suppress(AttributeError, KeyError, SyntaxError, TypeError, ValueError):
            real = function_of(item)
            functions, stock = self._file(real.__code__.co_filename, real.__globals__)
            function = functions[real.__code__.co_firstlineno]
            tables = tables_of(function, stock.constants)
            cells = self._cells(item, tables)
            if real.__globals__ is vars(item.module) and not real.__closure__:
                return Parent(
                    test,
                    item,
                    function,
                    tables,
                    cells,
                    stock,
                    scripts_of(function, cells, "def __eq__(" in self._stage.subject.source),
                )
        return None

    def _cells(self, item: Any, tables: list[Table]) -> dict[str, ast.expr]:
        call, cells = getattr(item, "callspec", None), dict[str, ast.expr]()
        for table in tables if call else ():
            cells |= table.cells(rows_of(item)[table.columns[0]])
        defined = item._fixtureinfo.name2fixturedefs
        for name, value in call.params.items() if call else ():
            is_direct = defined[name][-1].func.__module__.startswith("_pytest")
            if is_direct and name not in cells:
                ((_, text),) = (f for f in self._stage.facts_for(item).of(value) if f.place == HOLE)
                cells[name] = ast.parse(text, mode="eval").body
        return cells

    def _file(self, path: str, names: dict[str, object]) -> tuple[dict[int, Function], Stock]:
        if path not in self._files:
            tree = ast.parse("".join(linecache.getlines(path)))
            functions = {first_line(f): f for f in ast.walk(tree) if isinstance(f, Function)}
            self._files[path] = functions, Stock(tree, names)
        return self._files[path]
