"""What the module's functions really get, and which of its objects come back, when a case runs."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, MemberDescriptorType
from typing import NamedTuple

from ...subject.catalogue import FUNCTION, Catalogue, Routine
from ...subject.references import fields_of, is_name, item_of, literal
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node

MAX_PER_FUNCTION = 3  # calls that are looked at in one run
MAX_DEPTH = 4  # of an object below a result; a longer way down is no longer how people get it
MAX_LOOKED_AT = 150
FIRST_FEW = 8  # elements of a list or dictionary
_SPELLED_MODULES = ("builtins", "datetime", "decimal", "fractions")


class ObservedCall(NamedTuple):
    routine: Routine
    code: CodeType
    given: dict[str, object]  # its arguments that are not their defaults
    arguments: dict[str, Node]  # those of them that a test can spell, as they were then
    is_inner: bool  # the project's code made the call, and not the test
    caller: object  # the `self` of that code

    def as_call(self) -> Node | None:
        """A case that calls the function just so, if it needs no other argument."""
        signature, left = self.routine.signature, dict(self.arguments)
        declared = signature.positional + signature.keyword_only
        required = [each.name for each in declared if each.default is NO_DEFAULT]
        if self.routine.form != FUNCTION or self.routine.private:
            return None
        if not left or any(name not in left for name in required):
            return None
        given = [left.pop(each.name) for each in signature.positional if each.name in required]
        given += [nodes.keyword(name, value) for name, value in left.items()]
        call = nodes.call(Node(nodes.REF, self.routine.reference), *given)
        return nodes.case([nodes.let(None, call)])


@contextmanager
def watching(catalogue: Catalogue) -> Iterator[list[ObservedCall]]:
    """Fills the list while plain runs are made."""
    observed_calls: list[ObservedCall] = []
    counts: Counter[int] = Counter()
    space = vars(catalogue.subject.module)

    def note(frame: FrameType, event: str, _: object) -> None:
        if event != "call" or frame.f_globals is not space:
            return
        code = frame.f_code
        counts[id(code)] += 1
        if counts[id(code)] > MAX_PER_FUNCTION:
            return
        lines = (line for _, _, line in code.co_lines() if line)
        scope = catalogue.scope_at(max(lines, default=0)).partition(".<locals>")[0]
        for routine in catalogue.by_scope.get(scope, ())[:1]:
            if routine.name == code.co_name:
                outer = frame.f_back or frame
                is_inner = catalogue.project.has_file(outer.f_code.co_filename)
                given = _passed(routine, frame.f_locals)
                caller = outer.f_locals.get("self") if is_inner else None
                spelled = dict(_spelled(given))
                observed_calls.append(ObservedCall(routine, code, given, spelled, is_inner, caller))

    sys.setprofile(note)
    try:
        yield observed_calls
    finally:
        sys.setprofile(None)


def _passed(routine: Routine, held: dict[str, object]) -> dict[str, object]:
    declared = routine.signature.positional + routine.signature.keyword_only
    return {p.name: held[p.name] for p in declared if held.get(p.name, p.default) is not p.default}


def _spelled(given: dict[str, object]) -> Iterator[tuple[str, Node]]:
    for name, value in given.items():
        # A subclass of str or list would be spelled as its base, which is not what arrived.
        if type(value).__module__ in _SPELLED_MODULES:
            if (node := literal(value)) and node.kind != nodes.REF:
                yield name, node


def objects_within(catalogue: Catalogue, result: object, made: Node) -> Iterator[tuple[type, Node]]:
    """The first object of each of the module's classes in a result, and the public way to it."""
    owners = {routine.owner for routine in catalogue.routines if routine.owner}
    found: set[type] = set()
    pending = [(result, made, 0)]
    for value, way, depth in pending:
        cls = type(value)
        if cls not in found and not owners.isdisjoint(cls.__mro__):
            found.add(cls)
            yield cls, way
        if depth == MAX_DEPTH or len(pending) > MAX_LOOKED_AT:
            continue
        if isinstance(value, list | tuple) and cls in (list, tuple):
            parts = [(each, item_of(way, index)) for index, each in enumerate(value[:FIRST_FEW])]
        elif isinstance(value, dict) and cls is dict:
            keys = [key for key in value if type(key) is str][:FIRST_FEW]
            parts = [(value[key], item_of(way, key)) for key in keys]
        elif catalogue.project.has_module(str(cls.__module__)):
            fields = fields_in(value)
            parts = [(v, nodes.attr(way, n)) for n, v in fields if is_name(n) and n[0] != "_"]
        else:
            continue
        pending += [(part, place, depth + 1) for part, place in parts]


def fields_in(value: object) -> Iterator[tuple[str, object]]:
    """Its slots too."""
    yield from fields_of(value).items()
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            if type(member) is MemberDescriptorType:
                with suppress(AttributeError):
                    yield name, member.__get__(value)
