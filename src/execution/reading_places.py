"""The names by which code reaches a clock or the like: those that a written test must replace."""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import NamedTuple

from ..subject.provenance import ENGINE_PACKAGE
from ..subject.references import resolve_owner
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.pins import CLOCK

_IMPORT = "import"  # a keyword, so no variable's name


class Reading(NamedTuple):
    """Of the clock, randomness or a fact of the process."""

    group: str
    source: str
    place: Node | None  # None if it is loose


def readings_by(group: str, source: str, frame: FrameType) -> tuple[Reading, ...]:
    """Through which places the code of this frame reaches the source."""
    home = source.rpartition(".")[0] if source.startswith("datetime:") else source
    code, module = frame.f_code, frame.f_globals.get("__name__", "")
    places = []
    is_test = module.startswith(ENGINE_PACKAGE) or code.co_filename == "<test>"
    if is_test or (group != CLOCK and "." in source):  # a method is replaced on its owner
        places.append(home)
    else:
        owner, name = resolve_owner(home)
        thing, suffix = getattr(owner, name), source[len(home) + 1 :]
        for names in _dotted_names(code):
            if names[0] == _IMPORT:
                places += [home] * (names[1] == owner.__name__ and name in code.co_names)
                continue
            holder, members = module, frame.f_globals
            for index, part in enumerate(names):
                value = members.get(part)
                if value is thing and (not suffix or names[index + 1 : index + 2] == [suffix]):
                    places += [f"{holder}:{part}"] * (holder in sys.modules)
                if type(value) is not ModuleType:
                    break
                holder, members = value.__name__, vars(value)
    found = [Reading(group, home, Node(nodes.REF, place)) for place in dict.fromkeys(places)]
    return tuple(found) or (Reading(group, home, None),)


def _dotted_names(code: CodeType) -> Iterator[list[str]]:
    """Each global that the code reads with the attributes that follow, and each import."""
    names: list[str] = []
    for instruction in dis.get_instructions(code):
        operation = instruction.opname
        if names and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            names.append(instruction.argval)
        elif operation != "EXTENDED_ARG":
            if names:
                yield names
            names = [instruction.argval] if operation in ("LOAD_GLOBAL", "LOAD_NAME") else []
            if operation == "IMPORT_NAME":
                yield [_IMPORT, instruction.argval]
