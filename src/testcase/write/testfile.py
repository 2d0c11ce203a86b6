"""Drafts to a whole pytest file, with a map from its tests and lines back to them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..draft import Draft, Restore
from ..isolation import Isolation
from ..literals import as_name, quoted, unused
from ..nodes import COLLABORATORS, Node, case
from .exemptions import exemptions
from .expressions import Helpers, Writer
from .fixtures import fixture_blocks
from .function import imports_for, statements_in, write_function
from .guard import protected_preamble, protecting_blocks
from .imports import FIXTURES, Imports
from .setups import as_fixture, shared_setups, using
from .tables import Table, runs, tabulate
from .unparsing import mark_raw, source_of

# Their reader should know which tests these are.
UNCLEAN_COMMENT = "# The tests below use internals or check little. Nothing better reached as far."
COLLABORATOR_COMMENT = "# The tests below replace collaborators from other modules with mocks."
_LATE_IMPORTS = "# ruff: noqa: E402, I001, RUF100"
# pytest refuses the first as a parameter; the rest would hide what the printer relies on.
_NOT_COLUMNS = frozenset({"request", *FIXTURES, "l", "O", "I", *vars(builtins)})

_Origin = tuple[int, int | None]


class RenderedFile(NamedTuple):
    """The lines that a parametrized test's rows share belong to the draft of its first row."""

    text: str
    tests: dict[str, int]  # pytest's name for the node -> draft index
    lines: dict[int, _Origin]  # line -> draft index, and check index, -1 for `raises`, or None


class Beside(NamedTuple):
    """For tests that are to join an older file."""

    reserved: frozenset[str] = frozenset()  # names that mean something else there
    defined: frozenset[str] = frozenset()  # its tests, among others
    into: Callable[[str], str] = str  # gives that file's text, once they have joined it
    has_untraced: bool = False  # whether that file is to get tests that covsearch did not make
    restores: tuple[Restore, ...] = ()  # what those leave changed


def render_file(
    module: str,
    drafts: Sequence[Draft],
    *,
    parametrize: bool = True,
    preamble: str = "",
    isolation: Isolation | None = None,
    formatted: Callable[[str], str] = str,
    beside: Beside | None = None,
) -> RenderedFile:
    """`preamble` must run before the module is imported.

    Without `isolation` the text has no guard, and is only for reading. `formatted` is a Formatter's
    `format`; without it, lines may be long.
    """
    drafts = [draft._replace(name=_test_name(draft.name)) for draft in drafts]
    needed = (isolation or Isolation()).needed_by(drafts, bool(beside and beside.has_untraced))
    changing = [*drafts, Draft("", case(()), restores=beside.restores if beside else ())]
    imports = imports_for(module, changing, needed.overrides, beside.reserved if beside else ())
    helpers = Helpers(imports)
    protection = protecting_blocks(needed, imports) if isolation else []
    fixtures = fixture_blocks(changing, imports, helpers)
    # A first pass settles the imports, which the variables then keep clear of.
    for draft in drafts:
        write_function(draft, imports, helpers)
    taken = _NOT_COLUMNS | imports.taken
    setups = shared_setups(drafts, taken) if parametrize and not beside else {}
    tests = _Tests(drafts, imports, helpers, needed.folders, setups)
    for comment in ("", UNCLEAN_COMMENT, COLLABORATOR_COMMENT):
        chosen = [i for i, draft in enumerate(drafts) if heading(draft) == comment]
        if comment and chosen:
            tests.blocks.append(comment)
        groups = [[index] for index in chosen]
        if parametrize:
            groups = [[chosen[i] for i in run] for run in runs([drafts[i] for i in chosen])]
        for group in groups:
            tests.add(group, beside.defined if beside else ())

    shared = tests.fixtures()
    code = "\n\n\n".join([*helpers.sources(), *fixtures, *shared, *tests.blocks])
    head = [
        f'"""Tests for {quoted(module)[1:-1]}."""',
        *exemptions(code),
        *opening(protected_preamble(preamble, module) if isolation else preamble, imports),
    ]
    text = formatted("\n\n\n".join(filter(None, ["\n\n".join(head), code, *protection])) + "\n")
    text = beside.into(text) if beside else text
    return RenderedFile(text, tests.names, dict(tests.origins(text)))


def heading(draft: Draft) -> str:
    """The comment that it stands under. A clean test has none."""
    if draft.rung >= COLLABORATORS:
        return COLLABORATOR_COMMENT
    return "" if draft.is_clean else UNCLEAN_COMMENT


def opening(preamble: str, imports: Imports) -> list[str]:
    """The paragraphs that follow a file's docstring."""
    early = preamble.split("\n")
    late = "\n".join(line for line in imports.lines() if line not in early)
    return [_LATE_IMPORTS, preamble, late] if preamble else [late]


def _test_name(name: str) -> str:
    return as_name(name if name.startswith("test") else f"test_{name}", "test")


class _Tests:
    def __init__(
        self,
        drafts: Sequence[Draft],
        imports: Imports,
        helpers: Helpers,
        folders: Sequence[str],
        setups: Mapping[str, Node],
    ) -> None:
        self._setups = setups
        self._used: dict[str, None] = {}
        self.blocks: list[str] = []
        self.names: dict[str, int] = {}
        self._functions: dict[str, tuple[Sequence[int], list[int | None]]] = {}  # drafts, marks
        self._drafts = drafts
        self._imports = imports
        self._helpers = helpers
        self._folders = folders

    def add(self, group: Sequence[int], defined: Container[str]) -> None:
        drafts = [self._drafts[index] for index in group]
        taken = _NOT_COLUMNS | self._imports.taken | self._setups.keys()
        table = tabulate(drafts, taken) if group[1:] else None
        draft = table.draft if table else drafts[0]
        name = draft.name
        if table and (name in self._functions or name in defined):
            name = f"{name}_by_{'_and_'.join(list(table.columns)[:2])}"
        elif name in defined:
            name = f"{name}_on_other_input"
        name = unused(name, self._functions, defined)
        decorators = []
        if table:
            self.names |= {f"{name}[{row}]": i for row, i in zip(table.ids, group, strict=True)}
            decorators.append(self._decorator(table))
        else:
            self.names[name] = group[0]
        if draft.skipped:
            skip = self._imports.name("pytest:mark.skip")
            decorators.append(f"@{skip}(reason={quoted(draft.skipped)})")
        elif any(each.is_posix for each in drafts):
            skip, os = map(self._imports.name, ("pytest:mark.skipif", "os:"))
            decorators.append(f"@{skip}({os}.name == 'nt', reason='it expects POSIX paths')")
        draft, fixtures = using(draft, self._setups)
        self._used |= dict.fromkeys(fixtures)
        text, marks = write_function(
            draft._replace(name=name),
            self._imports,
            self._helpers,
            parameters=[*fixtures, *(table.columns if table else ())],
            match=table.match if table else None,
            folders=self._folders,
        )
        self._functions[name] = group, marks
        self.blocks.append("\n".join([*decorators, text]))

    def fixtures(self) -> list[str]:
        blocks = []
        for name in self._used:
            function = write_function(as_fixture(self._setups[name]), self._imports, self._helpers)
            blocks.append(f"@{self._imports.name('pytest:fixture')}\n{function.text}")
        return blocks

    def origins(self, text: str) -> Iterator[tuple[int, _Origin]]:
        """For the lines of the finished text. A later entry for a line is the more exact."""
        found = {f.name: f for f in ast.parse(text).body if isinstance(f, ast.FunctionDef)}
        for name, (group, marks) in self._functions.items():
            function = found[name]
            yield from _spanned(function, group[0], None)
            for statement, mark in zip(statements_in(function.body), marks, strict=True):
                yield from _spanned(statement, group[0], mark)
            match function.decorator_list:
                case [ast.Call(args=[_, ast.List(rows)]) as table, *_]:
                    yield from _spanned(table, group[0], None)
                    for row, index in zip(rows, group, strict=True):
                        yield from _spanned(row, index, None)

    def _decorator(self, table: Table) -> str:
        writer = Writer(self._imports, self._helpers)
        for label, values in zip(table.ids, zip(*table.columns.values(), strict=True), strict=True):
            arguments = ", ".join([*map(writer.source, values), f"id={quoted(label)}"])
            match writer.emit(f"{self._imports.name('pytest:param')}({arguments})"):
                case ast.Expr(ast.Call(args=[*_, message])) if table.match:
                    mark_raw(message)
        # The comma after the last row makes ruff give each a line of its own.
        rows = "".join(f"{source_of([row])}, " for row in writer.take())
        columns = source_of([writer.emit(", ".join(map(quoted, table.columns)))])
        return f"@{self._imports.name('pytest:mark.parametrize')}({columns}, [{rows}])"


def _spanned(part: ast.stmt | ast.expr, draft: int, mark: int | None) -> list[tuple[int, _Origin]]:
    return [(line, (draft, mark)) for line in range(part.lineno, (part.end_lineno or 0) + 1)]
