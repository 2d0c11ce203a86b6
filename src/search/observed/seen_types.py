"""Learns the types of parameters from real calls, and finds the tests that contradict them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from types import FunctionType
from typing import Any, TypedDict

from ...execution.doubles import StandIn, Stub
from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.hints import Hint, class_hint
from ...subject.parameter_types import TypeRecord, union
from ...subject.references import SCALARS, is_private, literal
from ...testcase import nodes
from ...testcase.nodes import Node
from ..sites import classes_built
from .calls import ObservedCall

MAX_WATCHED = 60  # examples, each of which then takes several times as long
MAX_KEYS = 24  # of a dictionary that is taken for a record, and not for a table


def learn(
    catalogue: Catalogue, case: Node, observed_calls: Iterable[ObservedCall], is_authored: bool
) -> None:
    """From a run that returned. Of a case that the search made, only the project's own doings."""
    origins = _Origins(catalogue, case)
    for observed_call in observed_calls:
        for record, value in _recorded(catalogue, observed_call):
            is_real = is_authored or (
                observed_call.is_inner and origins.is_projects(value, observed_call)
            )
            if is_real and (hint := _hint_of(catalogue, value, None if is_authored else origins)):
                record.note(hint)
                if observed_call.routine.name == "__init__" and _is_projects(catalogue, value):
                    catalogue.inner_parts.update(
                        [observed_call.routine.owner] * observed_call.is_inner
                    )
            elif observed_call.is_inner and type(value) in SCALARS:
                record.note_passed_on(Hint(hints.SCALAR, type(value)))


def settings_passed(case: Node, calls: Iterable[ObservedCall]) -> Iterator[tuple[str, Node]]:
    """The dictionaries that the project passed on, with nothing of the case's in them."""
    own = set(nodes.walk(case))
    for name, node in (each for call in calls if call.is_inner for each in call.arguments.items()):
        if node.kind == nodes.DICT and node.children and own.isdisjoint(nodes.walk(node)):
            yield name, node


def contradicts(catalogue: Catalogue, case: Node, observed_calls: Iterable[ObservedCall]) -> bool:
    """Whether one of its values reaches a parameter that was seen to get other types."""
    origins = _Origins(catalogue, case)

    def fits(value: Any, hint: Hint | None) -> bool:
        if hint is None or hint.kind == hints.UNION:
            return hint is None or any(fits(value, each) for each in hint.args)
        if hint.kind == hints.FIELDS and isinstance(value, dict):
            fields = catalogue.annotations.fields(hint.cls)
            return all(fits(member, fields.get(key)) for key, member in value.items())
        if hint.kind == hints.FUNCTION:
            return callable(value)
        is_made_up = type(value) in (*SCALARS, StandIn) and origins.is_given(value)
        is_number = hint.cls in (int, float) and type(value) in (int, float)
        return not is_made_up or is_number or type(value) is hint.cls

    recorded = (
        each for observed_call in observed_calls for each in _recorded(catalogue, observed_call)
    )
    return not all(record.is_opaque or fits(value, record.seen) for record, value in recorded)


def _recorded(
    catalogue: Catalogue, observed_call: ObservedCall
) -> Iterator[tuple[TypeRecord, object]]:
    for name, value in observed_call.given.items():
        if record := catalogue.annotations.records.get((observed_call.code, name)):
            yield record, value


class _Origins:
    """Tells what a case has passed in from what the project has made."""

    def __init__(self, catalogue: Catalogue, case: Node) -> None:
        self._module = catalogue.subject.module
        self._parts, self._classes = set(nodes.walk(case)), classes_built(case)

    def is_given(self, value: object) -> bool:
        if type(value) in (StandIn, Stub) or type(value) in self._classes:
            return True
        return literal(value, self._module) in self._parts

    def is_projects(self, value: object, observed_call: ObservedCall) -> bool:
        """Plain data may be no more than a made-up value that was cut up or added to."""
        is_data = type(value) in (*SCALARS, list, tuple, set)
        return value is observed_call.caller or not (is_data or self.is_given(value))


def _is_projects(catalogue: Catalogue, value: object) -> bool:
    return catalogue.project.has_module(str(type(value).__module__))


def _hint_of(catalogue: Catalogue, value: Any, origins: _Origins | None) -> Hint | None:
    """`origins` leaves out the parts of it that the case has passed in."""
    cls = type(value)
    if cls is dict and 0 < len(value) <= MAX_KEYS and all(type(key) is str for key in value):
        own = {k: v for k, v in value.items() if not (origins and origins.is_given(v))}
        kinds = ((k, FunctionType if callable(v) else type(v)) for k, v in own.items())
        fields: tuple[Any, ...] = tuple(
            each for each in kinds if each[1] in (str, int, float, bool, FunctionType)
        )
        return Hint(hints.FIELDS, _record_class(fields)) if origins and fields else class_hint(dict)
    if cls in (list, tuple):
        return union([class_hint(list), class_hint(tuple)])
    if isinstance(value, type):
        return Hint(hints.CLASS, object)
    own_bases = [each for each in cls.__mro__ if catalogue.project.has_module(str(each.__module__))]
    if own_bases:  # its siblings would do as well. A private one is a special value, no type
        public = [each for each in own_bases if not is_private(each.__name__)]
        return class_hint(own_bases[-1]) if public else None
    return class_hint(FunctionType if callable(value) else cls)


@cache
def _record_class(fields: tuple[Any, ...]) -> type:
    made: type = TypedDict("Seen", dict(fields), total=False)  # type: ignore[misc]
    return made
