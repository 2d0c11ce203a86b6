"""Finds runs of drafts that differ only in literals, to be written as one parametrized test."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from .. import nodes as n
from ..codec import encode_node
from ..draft import Draft
from ..helpers import is_fixture_node
from ..literals import as_name, snake_case, unused
from ..nodes import Node
from .function import pattern

# Two tests read as easily apart, and keep their names.
FEWEST_ROWS = 3
MOST_COLUMNS = 4  # of inputs; a wider table is harder to read than its tests
_VALUE_MAKERS = ("datetime:", "decimal:", "fractions:", "uuid:", "pytest:approx")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_READINGS = {"len": "length", "str": "text", "out": "output", "err": "error", "list": "items"}
_CLAUSE_STARTS = frozenset(
    "after calls changes does exits fails handles leaves logs makes on prints raises rejects"
    " redirects responds returns succeeds updates warns when with without writes".split()
)


class Table(NamedTuple):
    draft: Draft  # with a VAR for each column
    columns: dict[str, Sequence[Node]]
    ids: list[str]
    match: Node | None


def runs(drafts: Sequence[Draft]) -> Iterator[range]:
    """Covers the drafts in order, with runs that make a table and with single ones."""
    start = 0
    while start < len(drafts):
        end = start + 1
        # Drafts that each share a shape with the first share it with each other.
        while end < len(drafts) and tabulate([drafts[start], drafts[end]]):
            end += 1
        if end - start < FEWEST_ROWS or not tabulate(drafts[start:end]):
            end = start + 1
        yield range(start, end)
        start = end


def tabulate(drafts: Sequence[Draft], taken: frozenset[str] = frozenset()) -> Table | None:
    """`taken` are names that no column may have."""
    pins = [[part for part in draft.case.parts if part.kind == n.PIN] for draft in drafts]
    if any(each != pins[0] for each in pins):
        return None
    drafts = [d._replace(case=n.case(p for p in d.case.parts if p.kind != n.PIN)) for d in drafts]
    first = drafts[0]
    if not all(map(_is_plain_call, drafts)) or len({_outline(draft) for draft in drafts}) > 1:
        return None
    merger = _Merger(taken | {step.value or "" for step in first.case.parts})
    steps: list[Node] = []
    for column in zip(*(draft.case.parts for draft in drafts), strict=True):
        values = [step.children[0] for step in column]
        is_last = len(steps) == len(first.case.parts) - 1
        hint = column[0].value or "value"
        value = merger.merge(values, hint, parameters=first.parameters if is_last else ())
        if value is None or (value.kind == n.VAR and value.value in merger.columns):
            return None
        steps.append(n.let(column[0].value, value))
    if not 0 < len(merger.columns) <= MOST_COLUMNS:
        return None
    checks = [
        merger.merge(column, _expected(column[0], first.checks), naming=False)
        for column in zip(*(draft.checks for draft in drafts), strict=True)
    ]
    if None in checks:
        return None
    match = None
    if len({draft.message for draft in drafts}) > 1:
        match = merger.merge([n.const(pattern(draft.message or "")) for draft in drafts], "message")
    name, ids = _names([draft.name for draft in drafts], steps[-1].children[0].children[0])
    checked = tuple(filter(None, checks))
    draft = first._replace(name=name, case=n.case([*pins[0], *steps]), checks=checked, comment="")
    return Table(draft, merger.columns, ids, match)


def shape_of(draft: Draft) -> object:
    """Equal for drafts that differ only in literals."""

    def shape(node: Node) -> object:
        if _is_cell(node):
            return None
        return node.kind, node.value, tuple(map(shape, node.children))

    return _outline(draft), shape(draft.case), tuple(map(shape, draft.checks))


def _is_cell(node: Node) -> bool:
    """A literal, or a value such as a date, whose parts mean nothing alone."""
    if node.kind == n.CALL and str(node.children[0].value).startswith(_VALUE_MAKERS):
        given = (p.expression if p.kind == n.KEYWORD else p for p in node.children[1:])
        return all(map(n.is_literal, given))
    return node.kind in n.LITERALS and all(map(_is_cell, node.children))


def _is_plain_call(draft: Draft) -> bool:
    steps = draft.case.parts
    are_plain = bool(steps) and all(step.kind == n.LET for step in steps)
    if not (are_plain and (action := steps[-1].children[0]).kind == n.CALL):
        return False
    # Requests through one client are alike in shape, and yet are for different routes.
    return not any(map(is_fixture_node, action.children[0].children))


def _outline(draft: Draft) -> tuple[object, ...]:
    names = tuple(step.value for step in draft.case.parts)
    return names, len(draft.checks), draft.raises, bool(draft.message)


class _Merger:
    def __init__(self, taken: frozenset[str]) -> None:
        self.columns: dict[str, Sequence[Node]] = {}
        self._taken = taken

    def merge(
        self,
        trees: Sequence[Node],
        hint: str,
        *,
        naming: bool = True,
        parameters: Sequence[str] = (),
    ) -> Node | None:
        first = trees[0]
        # Nodes compare 1, 1.0 and True as equal; their encodings' text does not.
        if len({repr(encode_node(tree)) for tree in trees}) == 1:
            return first
        if all(map(_is_cell, trees)) and first.kind != n.PAIR:
            name = as_name(hint).lstrip("_") or "value"
            name = f"{name}_value" if name in self._taken else name
            others = (f"{which}_{name}" for which in ("other", *_ORDINALS[2:]))
            name = next((each for each in (name, *others) if each not in self.columns), name)
            name = unused(as_name(name), self.columns, self._taken)
            self.columns[name] = trees
            return n.var(name)
        if len({(tree.kind, tree.value, len(tree.children)) for tree in trees}) > 1:
            return None
        children = []
        for index, column in enumerate(zip(*(tree.children for tree in trees), strict=True)):
            own = _hint(first, index, hint, parameters) if naming else hint
            child = self.merge(column, own, naming=naming)
            if child is None:
                return None
            children.append(child)
        return n.with_children(first, children)


def _hint(parent: Node, index: int, inherited: str, parameters: Sequence[str]) -> str:
    if parent.kind == n.KEYWORD:
        return str(parent.value)
    if parent.kind == n.CALL and 0 < index <= len(parameters):
        return parameters[index - 1]
    if inherited == "result":
        inherited = "value"
    positional = sum(child.kind != n.KEYWORD for child in parent.children[1:])
    if parent.kind == n.CALL and positional > 1 and 0 < index <= len(_ORDINALS):
        return _ORDINALS[index - 1]
    return inherited


def _expected(check: Node, checks: Sequence[Node]) -> str:
    """The name for a column of this check: what it reads, if that is more than the result."""
    place = check.children[-1 if check.value == "in" else 0] if check.children else check
    if place.kind == n.CALL:
        place = place.children[0]
    if place[:2] == (n.OPERATOR, "[]"):
        key = place.children[1].value
        word = _ORDINALS[key] if key in range(len(_ORDINALS)) else "last" if key == -1 else str(key)
    else:
        word = re.split("[.:]", place.value)[-1] if isinstance(place.value, str) else ""
    word = snake_case(_READINGS.get(word, word)).strip("_")
    is_whole = place.kind == n.VAR and (word == "result" or not checks[1:])
    return "expected" if is_whole or not word else f"expected_{word}"


def _names(names: Sequence[str], callee: Node) -> tuple[str, list[str]]:
    """The clauses that the names share name the test; the rest of each is its row's id."""
    words = [name.split("_") for name in names]
    alike = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    shared = [column[0] for column in alike]
    called = snake_case(re.split("[.:]", str(callee.value))[-1]).strip("_")
    head, found, _ = "_".join(shared).partition(called)
    least = len(f"{head}{found}".split("_")) if found else 2
    # Half of a clause would say something else.
    ends = [
        end
        for end in range(least, len(shared) + 1)
        if all(not parts[end:] or parts[end] in _CLAUSE_STARTS for parts in words)
    ]
    shared = shared[: max(ends, default=len(shared))]
    ids: list[str] = []
    for parts in words:
        ids.append(unused(_row_id("_".join(parts[len(shared) :])), ids))
    return "_".join(shared) if shared[1:] else as_name(f"test_{called}"), ids


def _row_id(rest: str) -> str:
    # pytest would escape anything else in the node's name.
    readable = unicodedata.normalize("NFKD", rest).encode("ascii", "ignore").decode()
    return readable.strip("_").removeprefix("when_") or "ordinary"
