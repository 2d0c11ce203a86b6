"""The calls of each callable in a set of test cases, with self-contained arguments."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from ...execution.executor import Executor
from ...subject import catalogue as forms
from ...subject import hints
from ...subject.catalogue import Routine
from ...subject.hints import Hint
from ...subject.references import literal
from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes
from .callees import RECEIVER, Bound, bind, parameters

LARGEST_VALUE = 400  # nodes and characters; a larger example would swamp its test
MOST_WATCHED = 20  # calls of one case, as a loop repeats much the same arguments
_DATA = (nodes.CONST, nodes.REF, nodes.KEYWORD, nodes.PAIR, nodes.DICT, *nodes.SEQUENCES)
_PLAIN = (type(None), bool, int, float, str, bytes)
_SAMPLES = {int: 2, float: 1.5, str: "ab", bytes: b"ab", bool: True}


class Gatherer:
    def __init__(self, routines: dict[str, Routine], executor: Executor) -> None:
        self.calls: dict[str, list[Bound]] = defaultdict(list)
        self._targets = routines
        self._executor = executor
        self._by_reference = {
            routine.reference: name
            for name, routine in routines.items()
            if routine.form in (forms.FUNCTION, forms.CONSTRUCTOR)
        }
        self._functions = {t.name: name for name, t in routines.items() if t.owner is None}

    def read(self, case: Node) -> None:
        """The calls that the case spells out."""
        known: dict[str, Node | None] = {}
        for step in case.parts:
            if step.kind in nodes.GIVENS:
                continue
            for part in nodes.walk(step):
                if part.kind in (nodes.CALL, nodes.ATTR):
                    self._read_call(part, known)
            if step.kind == nodes.LET and step.value:
                known[step.value] = _closed(step.children[0], known)

    def watch(self, case: Node) -> None:
        """The calls that the module makes of its own functions as the case runs."""
        path, seen = self._executor.subject.path, 0

        def note(frame: FrameType, event: str, argument: object) -> None:
            nonlocal seen
            code = frame.f_code
            if event == "call" and code.co_filename == path and seen < MOST_WATCHED:
                seen += 1
                if name := self._functions.get(code.co_name):
                    self._note_frame(name, frame.f_locals)

        sys.setprofile(note)
        try:
            self._executor.run(case)
        finally:
            sys.setprofile(None)

    def _note_frame(self, name: str, values: Mapping[str, object]) -> None:
        bound: Bound = {}
        for slot, parameter in parameters(self._targets[name]).items():
            value = values.get(parameter.name, parameter.default)
            is_star = slot.startswith("*")
            if value is parameter.default or (is_star and not value):
                continue
            if not _is_plain(value) or (node := literal(value)) is None:
                return
            bound[slot] = node._replace(kind=nodes.LIST) if slot.count("*") == 1 else node
        self._add(name, bound)

    def _read_call(self, part: Node, known: dict[str, Node | None]) -> None:
        callee, *rest = part.children if part.kind == nodes.CALL else (part,)
        arguments = [closed for each in rest if (closed := _closed(each, known))]
        if len(arguments) < len(rest):
            return
        function = _closed(callee, known)
        if function and function.kind == nodes.REF and part.kind == nodes.CALL:
            if name := self._by_reference.get(function.value):
                self._add(name, bind(self._targets[name], arguments))
        elif callee.kind == nodes.ATTR and (receiver := _closed(callee.owner, known)):
            form = forms.METHOD if part.kind == nodes.CALL else forms.GETTER
            for name, routine in self._targets.items():
                if (routine.name, routine.form) == (callee.value, form):
                    bound = bind(routine, arguments)
                    self._add(name, None if bound is None else {RECEIVER: receiver, **bound})

    def _add(self, name: str, bound: Bound | None) -> None:
        if bound and all(shapes.size(value) <= LARGEST_VALUE for value in bound.values()):
            self.calls[name].append(bound)


def _is_plain(value: Any, depth: int = 3) -> bool:
    """Whether its literal is the same value, and not a simpler one like it."""
    if type(value) in (list, tuple, set, dict) and depth:
        members = [*value, *value.values()] if type(value) is dict else value
        return all(_is_plain(member, depth - 1) for member in members)
    return type(value) in _PLAIN


def _closed(node: Node, known: dict[str, Node | None]) -> Node | None:
    """The value with its variables spelled out, if a strategy can be made to build it."""
    kind, value, children = node
    if kind == nodes.VAR:
        return known.get(value)
    if kind == nodes.STUB and not value and len(children) <= 1:
        results = [nodes.keyword("return_value", answer.children[0]) for answer in children]
        return _closed(nodes.call(nodes.ref("unittest.mock", "Mock"), *results), known)
    if kind == nodes.STANDIN and value is None:
        return _closed(nodes.call(nodes.ref("types", "SimpleNamespace"), *children), known)
    parts = [closed for child in children if (closed := _closed(child, known))]
    if len(parts) < len(children):
        return None
    if kind == nodes.ATTR and parts[0].kind == nodes.REF:
        owner = parts[0].value
        return Node(nodes.REF, f"{owner}{'' if owner.endswith(':') else '.'}{value}")
    if kind in _DATA or (kind == nodes.CALL and parts[0].kind == nodes.REF):
        closed = Node(kind, value, tuple(parts))
        return closed if shapes.size(closed) <= LARGEST_VALUE else None
    return None


def enriched(routine: Routine, calls: Sequence[Bound]) -> Iterator[Bound]:
    """The search keeps the smallest inputs, and an empty list says nothing of its elements."""
    for slot, parameter in parameters(routine).items():
        given = [bound[slot] for bound in calls if slot in bound]
        hint = None if slot.startswith("*") else parameter.hint or parameter.meant
        values = list(_samples(hint))
        if not values and given and not any(value.children for value in given):
            word, kinds = nodes.const(_SAMPLES[str]), {value.kind for value in given}
            values += [nodes.listing([word])] if nodes.LIST in kinds else []
            values += [nodes.mapping([(word, word)])] if nodes.DICT in kinds else []
        for bound in calls[-2:]:
            yield from ({**bound, slot: value} for value in values)


def misfits(row: Node) -> Iterator[Node]:
    """The search keeps to the annotations, so it does not reach the code's own type checks."""
    for index, given in enumerate(row.children):
        values = (nodes.const(v) for v in (2, "ab", None) if type(v) is not type(given.value))
        yield from (nodes.replace(row, (index,), value) for value in values)


def _samples(hint: Hint | None) -> Iterator[Node]:
    if hint is None:
        return
    kind, cls, arguments = hint
    if kind == hints.SCALAR and cls in _SAMPLES:
        yield nodes.const(_SAMPLES[cls])
    elif kind == hints.UNION:
        yield from (sample for member in arguments for sample in _samples(member))
    elif kind in (hints.COLLECTION, hints.MAPPING, hints.RECORD):
        parts = [next(_samples(each or Hint(hints.SCALAR, str)), None) for each in arguments]
        found = [part for part in parts if part]
        if len(found) < len(parts):
            return
        if kind == hints.MAPPING:
            yield nodes.mapping([(found[0], found[1])])
        elif kind == hints.RECORD or cls is not frozenset:
            yield nodes.listing(found, nodes.TUPLE if kind == hints.RECORD else cls.__name__)
