"""Takes the least that will do out of an author's tests: a check, a row, or a function."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..breeding.scripts import checks_in, looked_at
from ..testcase.tables import Table, tables_of
from ..testcase.verbatim import names_bound, names_read
from ..verify.messages import Failure, function_of, owner_of
from .editing import Edit, applied, deleting, deleting_member, inserting, replacing, tidied
from .suite_file import Definition, Function, SuiteFile, is_autouse, is_test

MAX_SHOWN = 200  # characters of a check or a row, in the report


class Cut(NamedTuple):
    """A part of a file that is to go."""

    test: str  # the function, with its classes
    part: ast.stmt | ast.expr | None = None  # a check or a row; otherwise the whole function

    @property
    def shown(self) -> str:
        return ast.unparse(self.part)[:MAX_SHOWN] if self.part else ""


def cut_of(file: SuiteFile, test: str, rows: Mapping[str, int]) -> Cut:
    """For one of pytest's tests: its row, or its function if that has no table to take it from."""
    name = function_of(test)
    for table in tables_of(file.functions[name], file.constants)[-1:]:
        if table.columns[0] in rows:
            return Cut(name, table.rows[rows[table.columns[0]]])
    return Cut(name)


def cuts_for(
    file: SuiteFile, test: str, runs: Mapping[str, Sequence[Failure]], may_trim: bool = True
) -> list[tuple[Cut, Failure]]:
    """What must go from a function, and why. `runs` has the failures of each of its rows."""
    failing = [found for found in runs.values() if found]
    whole = [(Cut(test), failing[0][0])]
    if not (function := file.functions.get(test)):  # it is inherited
        return whole
    tables = tables_of(function, file.constants)
    if len(failing) < len(runs):
        for table in tables:
            rows = {f[0].rows.get(table.columns[0], -1): f[0] for f in failing}
            is_exact = len(rows) * len(runs) == len(failing) * len(table.rows)
            if -1 not in rows and (is_exact or table is tables[-1]) and table.rows[len(rows) :]:
                return [(Cut(test, table.rows[index]), why) for index, why in rows.items()]
    checks = list(checks_in(function))
    blamed = {_check_at(checks, each): each for found in failing for each in found}
    is_trimmed = may_trim and None not in blamed and len(blamed) < len(checks)
    return [(Cut(test, check), why) for check, why in blamed.items()] if is_trimmed else whole


def _check_at(checks: Sequence[ast.stmt], failure: Failure) -> ast.stmt | None:
    spans = ((each, range(each.lineno, (each.end_lineno or 0) + 1)) for each in checks)
    return next((each for each, span in spans if any(n in span for n in failure.lines)), None)


def pruned(file: SuiteFile, cuts: Iterable[Cut], kept: Collection[str] = ()) -> str:
    """What only those parts used goes too, except for the names that are `kept`."""
    doomed: set[ast.AST] = set()
    rows: dict[Function, set[ast.expr]] = {}
    hidden: list[Edit] = []  # of tests that a class inherits
    for test, part in cuts:
        if isinstance(part, ast.expr):
            rows.setdefault(file.functions[test], set()).add(part)
        elif part or test in file.functions:
            doomed.add(part or file.functions[test])
        elif heir := file.definitions.get(owner_of(test)):
            margin, name = " " * heir.body[0].col_offset, test.rpartition("::")[2]
            hidden.append(
                inserting(file.end_of(heir) + 1, f"\n{margin}{name} = None  # not here\n")
            )
    tables = {function: tables_of(function, file.constants) for function in rows}
    doomed |= {f for f in rows if any(rows[f].issuperset(table.rows) for table in tables[f])}
    edits = [*hidden, *_from_block(file, file.tree.body, doomed, None)]
    for function in rows.keys() - doomed:
        edits += (e for table in tables[function] for e in _from_table(file, table, rows[function]))
    return without_orphans(file, applied(file.text, set(edits)), kept)


def without_orphans(file: SuiteFile, text: str, kept: Collection[str] = ()) -> str:
    """A later text of the file, without the support and the imports that have lost their use."""
    rest = SuiteFile(text)
    while orphans := _orphans(rest, _names_used(file) - _names_used(rest) - {*kept}):
        rest = SuiteFile(applied(rest.text, _from_block(rest, rest.tree.body, orphans, None)))
    return tidied(file, rest.text)


def _from_table(file: SuiteFile, table: Table, doomed: Collection[ast.AST]) -> Iterator[Edit]:
    """A table that other tests share, or a tuple that would lose its comma, is written anew."""
    ids = file.constants.get(getattr(table.ids, "id", ""), table.ids)
    name = getattr(table.given, "id", None)
    uses = sum(isinstance(part, ast.Name) and part.id == name for part in ast.walk(file.tree))
    is_lone = isinstance(table.given, ast.Tuple) and len({*table.rows} - {*doomed}) == 1
    if (uses > 2 or is_lone) and not table.ids and any(row in doomed for row in table.rows):
        left = (ast.get_source_segment(file.text, row) for row in table.rows if row not in doomed)
        yield replacing(table.given, f"[{', '.join(filter(None, left))}]")
        return
    for index, row in enumerate(table.rows):
        if row in doomed:
            members = [row, *getattr(ids, "elts", [])[index : index + 1]]
            yield from (deleting_member(file, each) for each in members)


def _from_block(
    file: SuiteFile, body: list[ast.stmt], doomed: Collection[ast.AST], function: Function | None
) -> Iterator[Edit]:
    for statement in body:
        if not _goes(file, statement, doomed):
            inner = statement if isinstance(statement, Function) and not function else function
            for block in _blocks_of(statement):
                yield from _from_block(file, block, doomed, inner)
        elif function and (effect := _effect_of(statement, function)):
            yield replacing(statement, ast.get_source_segment(file.text, effect) or "pass")
        elif statement is body[0] and all(_goes(file, each, doomed) for each in body):
            yield replacing(statement, "pass")
        elif statement is body[0]:
            end = (each for each in body if not _goes(file, each, doomed))
            yield Edit((file.start_of(statement), 0), (_top(file, body, next(end)), 0))
        else:
            yield deleting(file, file.start_of(statement), statement.end_lineno or 0)


def _top(file: SuiteFile, body: list[ast.stmt], statement: ast.stmt) -> int:
    """The first line after the statement before it that is not blank."""
    after = (body[body.index(statement) - 1].end_lineno or 0) + 1
    return next(n for n in range(after, statement.lineno + 1) if file.lines[n - 1].strip())


def _blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for holder in (statement, *getattr(statement, "handlers", ())):
        blocks = (getattr(holder, field, None) for field in ("body", "orelse", "finalbody"))
        yield from filter(None, blocks)


def _goes(file: SuiteFile, statement: ast.stmt, doomed: Collection[ast.AST]) -> bool:
    """So does a loop with nothing left in it, or a class with no test."""
    if isinstance(statement, ast.ClassDef) and is_test(statement) and statement not in doomed:
        is_empty = all(_goes(file, each, doomed) for each in filter(is_test, statement.body))
        return is_empty and statement.name not in file.names_read
    is_loop = isinstance(statement, ast.For) and not statement.orelse
    return statement in doomed or (is_loop and all(s in doomed for s in vars(statement)["body"]))


def _effect_of(check: ast.stmt, function: Function) -> ast.expr | None:
    """The call in a check, if it is on an object that the test goes on to use."""
    match looked_at(check, set()):
        case ast.Call(ast.Attribute(ast.Name(owner))) as call:
            names = (each for each in ast.walk(function) if isinstance(each, ast.Name))
            is_used = any(n.id == owner and n.lineno > (check.end_lineno or 0) for n in names)
            is_own = owner in names_bound(function, nested=True) - {"self"}
            return call if is_used and is_own and call.lineno == call.end_lineno else None
    return None


def _names_used(file: SuiteFile) -> set[str]:
    """A fixture is used by a parameter, or by a string."""
    return (file.names_read - file.constants.keys()) | names_read(file.tree)


def _orphans(file: SuiteFile, unused: set[str]) -> set[ast.AST]:
    return {
        each
        for each in file.tree.body
        if not (is_test(each) or isinstance(each, ast.Import | ast.ImportFrom))
        if not (isinstance(each, Definition) and is_autouse(each))
        if (names := names_bound(each)) and names <= unused
    }
