"""One draft to the statements of one test function: arrange, act, assert."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap
from typing import NamedTuple

from .. import nodes as n
from .. import verbatim
from ..draft import Draft
from ..helpers import is_fixture_node, is_requested, name_of
from ..isolation import Override
from ..literals import is_name, quoted
from ..nodes import Node
from .arranging import Arranger
from .expressions import Helpers, Writer
from .imports import FIXTURES, Imports
from .unparsing import INDENT, mark_raw, source_of

RAISES_LINE = -1
# Up to this many statements read at a glance; longer tests are set in paragraphs.
_SHORT_TEST = 4
LINE_WIDTH = 88  # ruff's default. It breaks no comment, so we do
_COMMENT_WIDTH = LINE_WIDTH - len(f"{INDENT}# ")
_REGEX_SYNTAX = re.compile(r"[.^$*+?{}\[\]\\|()]")


class Function(NamedTuple):
    text: str
    marks: list[int | None]  # for each of `statements_in` its body: a check's index, or RAISES_LINE


def statements_in(body: list[ast.stmt]) -> list[ast.stmt]:
    """Outer ones first. Formatting moves them to other lines, but never changes this order."""
    return [part for part in ast.walk(ast.Module(body, [])) if isinstance(part, ast.stmt)]


def imports_for(
    module: str,
    drafts: Sequence[Draft],
    overrides: Sequence[Override] = (),
    avoided: Iterable[str] = (),
) -> Imports:
    reserved = set(avoided)
    rebound = [(item.owner, item.name) for draft in drafts for item in draft.restores]
    rebound += [(each.owner, str(each.key)) for each in overrides]
    live = set()
    hidden = set()
    asked_for = {name_of(part) for draft in drafts for part in _parts(draft) if is_requested(part)}
    for draft in drafts:
        for kind, value, children in _parts(draft):
            if kind == n.VERBATIM:
                reserved |= _fixed_names(value, draft.case)
            elif kind in (n.ASSIGN, n.DELETE) and children[0].kind == n.ATTR:
                rebound.append((children[0].children[0], children[0].value))
            elif kind == n.PATCH:
                live.add(value)
            elif kind == n.PIN:
                live |= {pair.children[0].value for pair in children[1:]}
            elif kind == n.REF:
                # A package that holds `tool.tool` tends to export the function over the module.
                owner, _, path = value.partition(":")
                if owner.endswith(f".{path.partition('.')[0]}"):
                    hidden.add(owner)
    live |= {owner.value + name for owner, name in rebound if owner and owner.kind == n.REF}
    imports = Imports(module, reserved=reserved, live=live, shadowed=hidden)
    imports.taken |= asked_for
    return imports


def write_function(
    draft: Draft,
    imports: Imports,
    helpers: Helpers,
    *,
    parameters: Sequence[str] = (),
    match: Node | None = None,
    standalone: bool = False,
    folders: Sequence[str] = (),
) -> Function:
    """`match` stands in for the draft's message; a `standalone` test has no autouse fixtures.

    `folders` are those that the test's folder starts with.
    """
    return _Function(draft, imports, helpers, parameters).write(match, folders, standalone)


def pattern(message: str) -> str:
    """Unlike `re.escape`, leaves spaces and harmless punctuation readable."""
    return _REGEX_SYNTAX.sub(r"\\\g<0>", message)


def _parts(draft: Draft) -> Iterator[Node]:
    for root in (draft.case, *draft.checks, draft.raises or n.NONE):
        yield from n.walk(root)


def _fixed_names(source: str, case: Node) -> set[str]:
    tree = ast.parse(source)
    variables = {step.value for step in case.parts if step.kind == n.LET}
    return verbatim.names_bound(tree, nested=True) | (verbatim.names_read(tree) & variables)


def _variables(roots: Iterable[Node]) -> set[str]:
    return {part.value for root in roots for part in n.walk(root) if part.kind == n.VAR}


class _Function:
    def __init__(
        self, draft: Draft, imports: Imports, helpers: Helpers, parameters: Sequence[str]
    ) -> None:
        self._draft = draft
        self._parameters = parameters
        parts = draft.case.parts
        self._steps = [part for part in parts if part.kind not in n.GIVENS]
        texts = [step.value for step in self._steps if step.kind == n.VERBATIM]
        fixed = {name for text in texts for name in _fixed_names(text, draft.case)}
        own = {step.value for step in self._steps if step.kind == n.LET and step.value}
        self._in_text = {name for text in texts for name in verbatim.names_read(ast.parse(text))}
        self._read = self._in_text | _variables([*parts, *draft.checks, draft.raises or n.NONE])
        self._writer = Writer(imports, helpers, own | fixed, {*fixed, *parameters})
        self._marks: dict[ast.stmt, int] = {}
        self._bound: set[str] = set()

    def write(self, match: Node | None, folders: Sequence[str], standalone: bool) -> Function:
        draft, writer = self._draft, self._writer
        givens = [part for part in draft.case.parts if part.kind in n.GIVENS]
        arranger = Arranger(writer, folders, standalone)
        patches = arranger.write(givens, self._read, draft.absent)
        if "caplog" in _variables(draft.checks) and Node(n.VERBOSE) not in givens:
            arranger.log_from("INFO")
        arranged = writer.take()
        steps = self._act(match)
        if patches:
            steps = [self._patched(patches, steps)]
        checks = self._checks()
        body = [*arranged, *steps, *checks] or [ast.Pass()]
        marks = [self._marks.get(statement) for statement in statements_in(body)]
        paragraphs = [arranged + steps[:-1], steps[-1:], checks]
        if len(body) <= _SHORT_TEST:
            paragraphs = [body]
        defined = sorted(writer.fixtures.difference(FIXTURES))
        names = [
            *self._parameters,
            *defined,
            *(each for each in FIXTURES if each in writer.fixtures),
        ]
        comment = "".join(c if c.isprintable() else " " for c in draft.comment).split()
        lines = [
            f"def {draft.name}({', '.join(names)}):",
            *(f"{INDENT}# {line}" for line in wrap(" ".join(comment), _COMMENT_WIDTH)),
            "\n\n".join(source_of(paragraph, 1) for paragraph in paragraphs if paragraph),
        ]
        return Function("\n".join(lines), marks)

    def _patched(self, patches: str, steps: list[ast.stmt]) -> ast.stmt:
        block = self._block(patches, steps)
        if len(steps) == 1 and isinstance(steps[0], ast.With):
            steps[0].items[:0] = block.items
            return steps[0]
        return block

    def _block(self, items: str, body: list[ast.stmt]) -> ast.With:
        block = ast.parse(f"with {items}: pass").body[0]
        assert isinstance(block, ast.With)
        block.body = body or block.body
        return block

    def _act(self, match: Node | None) -> list[ast.stmt]:
        draft, writer = self._draft, self._writer
        start = 0
        for index, step in enumerate(self._steps):
            start = self._step(step, self._is_read(step.value, index))
        statements = writer.take()
        if draft.raises is None:
            return statements
        arguments = writer.source(draft.raises)
        if draft.is_bug:
            handlers = f"except {arguments}: raise\nexcept (Exception, SystemExit): pass"
            attempt = ast.parse(f"try: pass\n{handlers}").body[0]
            assert isinstance(attempt, ast.Try)
            attempt.body = statements[start:] or attempt.body
            return [*statements[:start], *writer.take(), attempt]
        if match or draft.message:
            arguments += f", match={writer.source(match or n.const(pattern(draft.message or '')))}"
        raises = f"{writer.imports.name('pytest:raises')}({arguments})"
        block = self._block(raises, statements[start:])
        mark_raw(block.items[0])
        if len(block.body) == 1 and isinstance(inner := block.body[0], ast.With):
            block.items += inner.items
            block.body = inner.body
        self._marks[block] = RAISES_LINE
        return [*statements[:start], *writer.take(), block]

    def _is_read(self, name: str | None, index: int) -> bool:
        if name in self._in_text:
            return True
        for step in self._steps[index + 1 :]:
            if name in _variables([step]):
                return True
            if step[:2] == (n.LET, name):
                return False
        return name in _variables([*self._draft.checks, self._draft.raises or n.NONE])

    def _step(self, step: Node, is_read: bool) -> int:
        """Returns where the step itself starts, after whatever had to be built for it."""
        writer = self._writer
        kind, value, children = step
        if kind == n.VERBATIM:
            sources = [writer.source(child) for child in children]
            tree = ast.parse(value)
            # `nonlocal` needs the test to have bound the name.
            for name in sorted(verbatim.names_shared(tree) - self._bound):
                writer.emit(f"{name} = None")
            self._bound |= verbatim.names_shared(tree) | verbatim.names_bound(tree)
            start = len(writer.statements)
            writer.statements += verbatim.filled(value, sources, self._read)
            return start
        if kind == n.LET:
            self._bound.add(value)
            self._let(value if is_read else None, children[0])
            return len(writer.statements) - 1
        target = children[0]
        assigned = writer.source(children[1]) if kind == n.ASSIGN else ""
        if target.kind == n.ATTR and not is_name(target.value):
            parts = [writer.source(target.owner), quoted(target.value), assigned]
            writer.emit(f"{'setattr' if assigned else 'delattr'}({', '.join(parts)})")
        else:
            place = writer.source(target)
            writer.emit(f"{place} = {assigned}" if assigned else f"del {place}")
        return len(writer.statements) - 1

    def _let(self, name: str | None, value: Node) -> None:
        writer = self._writer
        if value[:2] == (n.DRIVE, "enter"):
            manager = writer.source(value.children[0])
            writer.emit(f"with ({manager}){f' as {writer.bind(name)}' if name else ''}: pass")
            return
        if value.kind == n.HELPER and not name:  # to ask for a fixture is to use it
            writer.source(value)
            return
        if name and is_fixture_node(value):
            writer.variables[name] = writer.source(value)
            return
        if name and name not in writer.variables and value.kind in (n.TWEAK, n.STANDIN):
            writer.release(name)
        before = len(writer.statements)
        source = writer.source(value, name or "")
        built = len(writer.statements) > before and is_name(source)
        if name and built and name not in writer.variables:
            writer.variables[name] = source
        elif name:
            writer.emit(f"{writer.bind(name)} = {source}")
        elif not built:
            is_call = isinstance(ast.parse(source, mode="eval").body, ast.Call)
            writer.emit(source if is_call else f"_ = {source}")

    def _checks(self) -> list[ast.stmt]:
        statements = []
        for index, check in enumerate(self._draft.checks):
            source = self._writer.source(check)
            self._writer.emit(source if _is_mock_assertion(check) else f"assert {source}")
            for statement in self._writer.take():
                self._marks[statement] = index
                statements.append(statement)
        return statements


def _is_mock_assertion(check: Node) -> bool:
    callee = check.callee if check.kind == n.CALL else n.NONE
    return callee.kind == n.ATTR and callee.value.startswith("assert_")
