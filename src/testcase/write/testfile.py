"""Drafts to a whole pytest file, with a map from its tests and lines back to them."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from ..draft import Draft
from ..isolation import Isolation
from ..literals import as_name, escaped, quoted, unused
from .exemptions import exemptions
from .expressions import Helpers, Writer
from .fixtures import fixture_blocks
from .function import function_lines, imports_for, mark_raw
from .guard import protected_preamble, protecting_blocks
from .imports import FIXTURES, Imports
from .layout import Line, format_statements
from .layout_expressions import expression
from .setups import as_fixture, shared_setups, using
from .tables import Table, runs, tabulate
from .wrapping import INDENT, wrap

# Tests from this rung replace collaborators, so their reader should know which they are.
COLLABORATOR_RUNG = 5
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


def render_file(
    module: str,
    drafts: Sequence[Draft],
    *,
    parametrize: bool = True,
    shadowed: Collection[str] = (),
    preamble: str = "",
    is_local: bool = True,
    isolation: Isolation | None = None,
) -> RenderedFile:
    """`shadowed` are modules known to be hidden by a same-named attribute of their package.

    `preamble` must run before the module is imported. isort gives the module's package a section
    of its own only if it `is_local`, and not merely installed. Without `isolation` the text has no
    guard, and is only for reading.
    """
    drafts = [draft._replace(name=_test_name(draft.name)) for draft in drafts]
    needed = (isolation or Isolation()).needed_by(drafts)
    imports = imports_for(module, drafts, shadowed, needed.overrides)
    helpers = Helpers(imports)
    protection = protecting_blocks(needed, imports) if isolation else []
    fixtures = fixture_blocks(drafts, imports, helpers)
    # A first pass settles the imports, which the variables then keep clear of.
    for draft in drafts:
        function_lines(draft, imports, helpers)
    tests = _Tests(drafts, imports, helpers, needed.folders, share_setups=parametrize)
    for mocked in (False, True):
        chosen = [
            i for i, draft in enumerate(drafts) if (draft.rung >= COLLABORATOR_RUNG) == mocked
        ]
        if mocked and chosen:
            tests.blocks.append([(COLLABORATOR_COMMENT, None)])
        groups = [[index] for index in chosen]
        if parametrize:
            groups = [[chosen[i] for i in run] for run in runs([drafts[i] for i in chosen])]
        for group in groups:
            tests.add(group)

    setups = tests.fixtures()
    text = ['"""Tests for ' + escaped(module, '"') + '."""']
    definitions = (*map(format_statements, helpers.sources()), *fixtures, *setups)
    code = [*chain(*definitions), *(line for block in tests.blocks for line, _ in block)]
    if comment := exemptions("\n".join(code)):
        text += ["", *comment]
    text += opening(protected_preamble(preamble, module, needed), imports.lines(is_local))
    for definition in definitions:
        text += ["", "", *definition]
    origins = {}
    for block in tests.blocks:
        # isort wants one blank line between the imports and a comment that stands alone.
        follows_imports = block is tests.blocks[0] and not definitions
        text += [""] if follows_imports and block[0][0] == COLLABORATOR_COMMENT else ["", ""]
        for line, origin in block:
            text.append(line)
            if origin:
                origins[len(text)] = origin
    for definition in protection:
        text += ["", "", *definition]
    return RenderedFile("\n".join(text) + "\n", tests.names, origins)


def opening(preamble: str, imports: Sequence[str]) -> list[str]:
    """The lines that follow a file's docstring."""
    early = preamble.split("\n") if preamble else []
    lines = ["", _LATE_IMPORTS, "", *early] if early else []
    if late := [line for line in imports if not line or line not in early]:
        lines += ["", *re.sub("\n{3,}", "\n\n", "\n".join(late).strip()).split("\n")]
    return lines


def _test_name(name: str) -> str:
    return as_name(name if name.startswith("test") else f"test_{name}", "test")


class _Tests:
    def __init__(
        self,
        drafts: Sequence[Draft],
        imports: Imports,
        helpers: Helpers,
        folders: Sequence[str],
        *,
        share_setups: bool,
    ) -> None:
        taken = _NOT_COLUMNS | imports.taken
        self._setups = shared_setups(drafts, taken) if share_setups else {}
        self._used: dict[str, None] = {}
        self.blocks: list[list[tuple[str, _Origin | None]]] = []
        self.names: dict[str, int] = {}
        self._functions: set[str] = set()
        self._drafts = drafts
        self._imports = imports
        self._helpers = helpers
        self._folders = folders

    def add(self, group: Sequence[int]) -> None:
        drafts = [self._drafts[index] for index in group]
        taken = _NOT_COLUMNS | self._imports.taken | self._setups.keys()
        table = tabulate(drafts, taken) if group[1:] else None
        draft = table.draft if table else drafts[0]
        name = draft.name
        if table and name in self._functions:
            name = f"{name}_by_{'_and_'.join(list(table.columns)[:2])}"
        name = unused(name, self._functions)
        self._functions.add(name)
        block: list[tuple[str, _Origin | None]] = []
        if table:
            self.names |= {f"{name}[{row}]": i for row, i in zip(table.ids, group, strict=True)}
            block += [(text, (group[row or 0], None)) for text, row in self._decorator(table)]
        else:
            self.names[name] = group[0]
        if draft.skipped:
            skip = self._imports.name("pytest:mark.skip")
            block.append((f"@{skip}(reason={quoted(draft.skipped)})", None))
        draft, fixtures = using(draft, self._setups)
        self._used |= dict.fromkeys(fixtures)
        lines = function_lines(
            draft._replace(name=name),
            self._imports,
            self._helpers,
            parameters=[*fixtures, *(table.columns if table else ())],
            match=table.match if table else None,
            folders=self._folders,
        )
        self.blocks.append(block + [(text, (group[0], mark)) for text, mark in lines])

    def fixtures(self) -> list[list[str]]:
        blocks = []
        for name in self._used:
            lines = function_lines(as_fixture(self._setups[name]), self._imports, self._helpers)
            blocks.append(
                [f"@{self._imports.name('pytest:fixture')}", *(text for text, _ in lines)]
            )
        return blocks

    def _decorator(self, table: Table) -> list[Line]:
        def item(source: str, depth: int) -> list[str]:
            tree = ast.parse(source, mode="eval").body
            if table.match and isinstance(tree, ast.Call):
                mark_raw(tree.args[-1])
            return wrap([expression(tree), ","], depth)

        writer = Writer(self._imports, self._helpers)
        lines = [Line(f"@{self._imports.name('pytest:mark.parametrize')}(")]
        lines += map(Line, item(", ".join(map(quoted, table.columns)), 1))
        lines.append(Line(f"{INDENT}["))
        for row, values in enumerate(zip(*table.columns.values(), strict=True)):
            arguments = ", ".join([*map(writer.source, values), f"id={quoted(table.ids[row])}"])
            source = f"{self._imports.name('pytest:param')}({arguments})"
            lines += [Line(text, row) for text in item(source, 2)]
        return [*lines, Line(f"{INDENT}],"), Line(")")]
