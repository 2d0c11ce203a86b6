"""A model's laws, which are Hypothesis tests, as tables that need only pytest."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from ..breeding.messages import Attacked
from ..testcase.verbatim import first_line, names_bound, names_read
from ..testcase.write.formatting import without_unused_imports
from .editing import Edit, applied, deleting, inserting, replacing
from .pruning import Cut, pruned, without_orphans
from .suite_file import Function, SuiteFile, is_test

_MARKS = ("given", "example", "settings", "seed")
_ASIDES = ("assume", "note", "event", "target")  # which mean nothing once the inputs are chosen


def laws_in(file: SuiteFile) -> list[str]:
    return [name for name, function in file.functions.items() if any(_marks(function, "given"))]


def only_laws(file: SuiteFile) -> str:
    """Without their own settings, since the attack decides how long each is drawn from."""
    laws = laws_in(file)
    file = SuiteFile(pruned(file, (Cut(name) for name in file.functions if name not in laws)))
    marks = (each for f in file.functions.values() for each in _marks(f, "settings", "seed"))
    return applied(file.text, map(_without, marks))


def without_deadlines(file: SuiteFile) -> SuiteFile:
    """Of a file of `only_laws`. A deadline would fail a test on a busy machine."""
    functions = (file.functions[name] for name in laws_in(file))
    marks = (
        inserting(first_line(f), f"{' ' * f.col_offset}@settings(deadline=None)\n")
        for f in functions
    )
    first = next(each for each in file.tree.body if "__future__" not in file.source(each))
    importing = inserting(first_line(first), "from hypothesis import settings\n")
    return SuiteFile(applied(file.text, [importing, *marks]))


def as_tables(file: SuiteFile, attacks: Iterable[Attacked]) -> SuiteFile:
    """An input that breaks a law is its last row. A law with no row stays as it is."""
    edits: list[Edit] = []
    for attack in attacks:
        function = file.functions.get(attack.test)
        rows = [*attack.rows, *filter(None, [attack.breaking])]
        if function and rows:
            edits.append(inserting(first_line(function), _table(function, attack.columns, rows)))
            edits += map(_without, _marks(function, *_MARKS))
            edits += _without_asides(file, function)
    tables = SuiteFile(without_orphans(file, applied(file.text, edits)))
    return tables if laws_in(tables) else _without_strategies(tables)


def _without_strategies(file: SuiteFile) -> SuiteFile:
    """Those that are left have no use, and the project may lack Hypothesis."""
    imports = (s for s in file.tree.body if re.match(r"(from|import) hypothesis", file.source(s)))
    names, edits = {name for each in imports for name in names_bound(each)}, []
    for statement in file.tree.body:
        if names_read(statement) & names and not is_test(statement):
            names |= names_bound(statement)
            edits.append(deleting(file, first_line(statement), statement.end_lineno or 0))
    return SuiteFile(without_unused_imports(applied(file.text, edits)))


def _table(function: Function, columns: Iterable[str], rows: list[list[str]]) -> str:
    margin = " " * function.col_offset
    cells = dict.fromkeys(f"({', '.join(row)})" if row[1:] else row[0] for row in rows)
    listed = "".join(f"{margin}    {row},\n" for row in cells)
    return f'{margin}@pytest.mark.parametrize("{", ".join(columns)}", [\n{listed}{margin}])\n'


def _marks(function: Function, *names: str) -> Iterator[ast.expr]:
    for mark in function.decorator_list:
        if ast.unparse(mark).removeprefix("hypothesis.").partition("(")[0] in names:
            yield mark


def _without(mark: ast.expr) -> Edit:
    return Edit((mark.lineno, 0), ((mark.end_lineno or 0) + 1, 0))


def _without_asides(file: SuiteFile, function: Function) -> Iterator[Edit]:
    for statement in ast.walk(function):
        match statement:
            case ast.Expr(ast.Call(ast.Name(name))) if name in _ASIDES:
                if statement in function.body and statement is not function.body[0]:
                    yield deleting(file, statement.lineno, statement.end_lineno or 0)
                elif statement is function.body[0]:
                    yield Edit((statement.lineno, 0), ((statement.end_lineno or 0) + 1, 0))
                else:
                    yield replacing(statement, "pass")
