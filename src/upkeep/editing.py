"""Small changes to a test file's text, which leave every other byte where it is."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from ..testcase.verbatim import first_line, names_imported, names_read
from ..testcase.write.formatting import Formatter, without_unused_imports
from .suite_file import HEADINGS, SuiteFile, Unit

Place = tuple[int, int]  # a line and a byte in it, as `ast` counts them


class Edit(NamedTuple):
    start: Place
    end: Place
    text: str = ""


def replacing(part: ast.expr | ast.stmt | ast.alias | ast.arg, text: str) -> Edit:
    end = part.end_lineno or 0, part.end_col_offset or 0
    return Edit((part.lineno, part.col_offset), end, text)


def inserting(line: int, text: str) -> Edit:
    """Before that line."""
    return Edit((line, 0), (line, 0), text)


def deleting(file: SuiteFile, first: int, last: int) -> Edit:
    """Whole lines, and the blank ones before them."""
    blank = takewhile(lambda line: not line.strip(), reversed(file.lines[: first - 1]))
    return Edit((first - len(list(blank)), 0), (last + 1, 0))


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    data = (text.removesuffix("\n") + "\n").encode()
    starts = [0, 0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda each: each[:2]):
        start, end = (starts[line] + column for line, column in edit[:2])
        pieces += [data[done:start], edit.text.encode()]
        done = max(done, end)
    return b"".join([*pieces, data[done:]]).decode()


def laid_out(old: SuiteFile, text: str, formatter: Formatter) -> str:
    """Formats each definition that has changed, unless its owner had laid it out otherwise."""
    new = SuiteFile(text)
    tidy_old, tidy_new = (SuiteFile(formatter.layout(each)) for each in (old.text, text))
    edits = []
    for name, now in new.definitions.items():
        before = old.definitions.get(name)
        if not before or old.source(before) == tidy_old.source(tidy_old.definitions[name]):
            span = (first_line(now), 0), ((now.end_lineno or 0) + 1, 0)
            edits.append(Edit(*span, tidy_new.source(tidy_new.definitions[name]) + "\n"))
    return applied(text, edits)


def without(file: SuiteFile, names: Collection[str]) -> str:
    """The text without those units, and without what covsearch wrote only for them."""
    rest = file
    while names:
        rest = SuiteFile(applied(rest.text, _removals(rest, [rest.units[name] for name in names])))
        orphans = file.names_read - rest.names_read
        names = [
            name
            for name in orphans & file.ours.keys() & rest.units.keys()
            if not rest.is_commented(rest.units[name])
        ]
    headings = {rest.heading_of(test) for test in rest.tests}
    empty = [n for n, line in enumerate(rest.lines, 1) if line and line in {*HEADINGS} - headings]
    return tidied(file, applied(rest.text, (deleting(rest, line, line) for line in empty)))


def tidied(before: SuiteFile, text: str) -> str:
    """Without the imports that have just lost their use. Other idle ones are the owner's."""
    unread = names_imported(before.tree) - names_read(before.tree)
    keeping = f"print({', '.join(sorted(unread))})\n"
    return without_unused_imports(text + keeping).removesuffix(keeping)


def _removals(file: SuiteFile, units: list[Unit]) -> Iterator[Edit]:
    for unit in units:
        whole, row = unit.definition, unit.row
        if not row or all(u in units for u in file.units.values() if u.definition is whole):
            yield deleting(file, first_line(whole), whole.end_lineno or 0)
        else:
            yield deleting_member(file, row)


def span_of(file: SuiteFile, member: ast.expr) -> tuple[Place, Place]:
    """With the parentheses round a member of a display, which its node leaves out."""
    (first, start), (last, end), _ = replacing(member, "")
    head, tail = file.lines[first - 1].encode(), file.lines[last - 1].encode()
    while head[start - 1 : start] == b"(" and tail[end : end + 1] == b")":
        start, end = start - 1, end + 1
    return (first, start), (last, end)


def deleting_member(file: SuiteFile, member: ast.expr) -> Edit:
    """Of a display, with its comma, and with its lines if it has them to itself."""
    start, (line, column) = span_of(file, member)
    before = file.lines[start[0] - 1].encode()[: start[1]]
    after = file.lines[line - 1].encode()[column:]
    if not (before.strip() or after.strip(b", ").partition(b"#")[0]):
        return Edit((start[0], 0), (line + 1, 0))
    return Edit(start, (line, column + len(after) - len(after.lstrip(b", "))))


def called_by(unit: Unit) -> ast.expr | None:
    """What a test is about: the last thing that it does before its first check."""
    acts: list[ast.expr] = []
    for statement in unit.definition.body:
        if isinstance(statement, ast.Assert):
            return acts[-1] if acts else statement.test
        while isinstance(statement, ast.With):
            statement = statement.body[-1]
        if isinstance(statement, ast.Assign | ast.Expr):
            acts += [statement.value] * (".assert_" not in ast.unparse(statement))
    return acts[-1] if acts else None


def subject_of(unit: Unit) -> str:
    """The name of the function or attribute that it tests."""
    act = called_by(unit)
    while True:
        match act:
            case ast.Compare(left=inner) | ast.UnaryOp(operand=inner) | ast.Await(inner):
                act = inner
            case ast.Call(
                ast.Name("list" | "wait_for" | "collect" | "enter") | ast.Attribute(attr="run"),
                [ast.Call() as inner],
            ):
                act = inner
            case ast.Call(inner):
                act = inner
            case ast.Name(name) | ast.Attribute(attr=name):
                return name
            case _:
                return unit.definition.name
