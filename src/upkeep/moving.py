"""Moves a file of an earlier release over to the shared guard, keeping what its owner added.

Release 37e844f wrote no guard. Release f709102 wrote one at the end of every file.
"""

from __future__ import annotations

import ast
import hashlib
import re
import sys
from collections.abc import Collection, Iterator
from itertools import takewhile
from textwrap import dedent

from ..testcase.verbatim import first_line, names_bound, names_read
from ..testcase.write.guard import GUARD_IMPORTS, UNGUARDED, guard_call
from .editing import Edit, applied, deleting, inserting, tidied
from .suite_file import Definition, SuiteFile

# The old definitions, by their docstrings, each with the codes of the statements that it had.
_OLD = {
    "Importing the module overwrites files. Put the real ones back afterwards.": (
        "a543df d08fff 1baa1e 79e1e6 "
    ),
    "The exit handlers that the import sets would act on real files.": ("51ee8a 7b4a3e "),
    "Give each test its own folders and settings in place of the real ones.": (
        "47ea81 432dd0 2b92ce 817034 "
    ),
    "Fail a test that connects, starts a process or changes a file elsewhere.": (
        "2056a5 d99cf6 14f386 eee993 318723 43d036 23709b 4b5374 4683a4 909424 280494 "
        "c7f86a fcab4a 8bbcba b77ada b1215f 04157b 459900 0f80e1 3cc031 "
    ),
    "Whether an audit event acts on anything but what is in the folder.": (
        "6648ec 2db8c8 6122d9 31f356 961f19 ecc0da f4621a b61e62 df1f86 17b64f ffcc99 "
    ),
}
_OLD_COMMENTS = (
    "# a hook cannot be removed, so all files share one",
    "# it raises no event",
    "# Nothing that the test leaves behind may act later.",
)
_OLD_MANAGERS = ("keeping_files()", "mock.patch('atexit.register', register)")
_HELD_FOR_OWNER = '"""The lines that were added to this file\'s own guard."""'


def had_guard(file: SuiteFile) -> bool:
    return any(
        d.decorator_list and _codes(d) for d in file.definitions.values() if d.name != "isolated"
    )


def moved(file: SuiteFile, module: str) -> str:
    rest = SuiteFile(applied(file.text, _unwrapping(file)))
    rest = SuiteFile(applied(rest.text, _without_old_guard(rest)))
    return tidied(file, applied(rest.text, _opening(rest, module)))


def freed(file: SuiteFile, tests: Collection[str]) -> str:
    """The text with those functions and classes marked as free of the guard."""
    mark = f'@pytest.mark.usefixtures("{UNGUARDED}")\n'
    edits = [inserting(first_line(file.definitions[name]), mark) for name in tests]
    if not any(ast.unparse(each) == "import pytest" for each in file.tree.body):
        first = next(each for each in file.tree.body if ast.unparse(each) == GUARD_IMPORTS[-1])
        edits.append(inserting((first.end_lineno or 0) + 1, "\nimport pytest\n"))
    return applied(file.text, edits)


def _opening(file: SuiteFile, module: str) -> Iterator[Edit]:
    """The call goes after the first imports of the standard library, and before all else."""
    body = file.tree.body[ast.get_docstring(file.tree) is not None :]
    standard = list(takewhile(_is_standard_import, body))
    present = {ast.unparse(each) for each in standard}
    lines = [line for line in GUARD_IMPORTS if line not in present]
    before = [*file.tree.body[: len(file.tree.body) - len(body)], *standard]
    text = "\n".join([*[""] * (not standard), *lines, "", guard_call(module), ""])
    yield inserting(file.end_of(before[-1]) + 1 if before else 2, text)


def _is_standard_import(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import([ast.alias(name)]) | ast.ImportFrom(str(name), level=0):
            return name.partition(".")[0] in sys.stdlib_module_names
    return False


def _unwrapping(file: SuiteFile) -> Iterator[Edit]:
    """The block that moved real files aside, or dropped exit handlers, during the import."""
    for block in file.tree.body:
        if isinstance(block, ast.With) and ast.unparse(block.items[0]) in _OLD_MANAGERS:
            start, end = block.items[-1].context_expr.end_lineno or 0, file.end_of(block)
            start += file.lines[start].strip() == "):"
            inside = dedent("\n".join(file.lines[start:end]))
            yield Edit((block.lineno, 0), (end + 1, 0), f"{inside}\n")


def _without_old_guard(file: SuiteFile) -> Iterator[Edit]:
    """A definition goes whole if it is unedited. If an edit is woven into it, it stays whole."""
    old = [each for each in file.definitions.values() if _codes(each)]
    added = {each.name: _added(file, each) for each in old}
    guard = [each for each in old if each.name != "isolated"]
    is_woven = any(_is_woven(each, added[each.name]) for each in guard)
    for function in old:
        start, end = first_line(function), file.end_of(function)
        if function in guard and is_woven:
            continue
        if not added[function.name]:
            yield deleting(file, start, end)
        elif function in guard:
            kept = [file.lines[line - 1] for line in _with_yield(function, added[function.name])]
            margin = " " * function.body[0].col_offset
            text = "\n".join([margin + _HELD_FOR_OWNER, *kept, ""])
            yield Edit((function.body[0].lineno, 0), (end + 1, 0), text)


def _added(file: SuiteFile, function: Definition) -> list[int]:
    """The lines of it that covsearch did not write, or that have a comment of someone else's."""
    ours = [s for s in function.body[1:] if _code(s) in _codes(function)]
    known = {line for s in (function.body[0], *ours) for line in _lines(s)}
    inside = range(function.body[0].lineno, file.end_of(function) + 1)
    remarks = {n for n, text in file.comments.items() if n in inside and text not in _OLD_COMMENTS}
    plain = (n for n in inside if n not in known and n not in file.comments)
    code = {line for s in function.body[1:] if s not in ours for line in _lines(s)}
    return sorted({*remarks, *code, *(n for n in plain if file.lines[n - 1].strip())})


def _is_woven(function: Definition, added: list[int]) -> bool:
    """Whether the added lines change what covsearch wrote, or need its variables."""
    ours = [s for s in function.body[1:] if _code(s) in _codes(function)]
    theirs = [s for s in function.body[1:] if s not in ours]
    variables = {name for s in ours for name in names_bound(s, nested=True)}
    uses = {name for s in theirs for name in (*names_read(s), *names_bound(s))}
    is_inside = any(line in _lines(s) for s in ours for line in added)
    is_changed = any(isinstance(s, ast.FunctionDef | ast.If | ast.For) for s in theirs)
    return bool(added) and (
        not function.decorator_list or is_inside or is_changed or bool(uses & variables)
    )


def _with_yield(function: Definition, lines: list[int]) -> list[int]:
    yields = [s.lineno for s in function.body if ast.unparse(s) == "yield"]
    return sorted({*lines, *(each for each in yields if each < max(lines))})


def _lines(statement: ast.stmt) -> range:
    return range(first_line(statement), (statement.end_lineno or 0) + 1)


def _codes(function: Definition) -> list[str]:
    return _OLD.get(ast.get_docstring(function) or "", "").split()


def _code(statement: ast.stmt) -> str:
    """The same under any layout, and whatever had to be renamed or listed in it."""
    text = re.sub(
        r"_module\b|_\d\b|(?<=^finalised = ).*|(?<= in )\{.*\}", "", ast.unparse(statement)
    )
    return hashlib.sha256(re.sub(r"[\W_]+", "", text).encode()).hexdigest()[:6]
