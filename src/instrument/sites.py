"""What rewritten code and the recorder agree on: the probes' names, and where probes stand."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import NamedTuple

# These live in builtins, which leaves the module's namespace as it was. Being dunders, they are
# not mangled inside classes.
HITS = "__cs_hits__"  # one byte per goal
MARK = "__cs_mark__"  # hits.__setitem__, for where a statement cannot stand
TAKE = "__cs_take__"  # trail.append
FORGET = "__cs_forget__"  # distances.pop
NEXT = "__cs_next__"  # next, which the subject may have shadowed
FUEL = "__cs_fuel__"  # yields True until it raises OutOfFuel
PROBES = "__cs_probes__"  # one callable per Condition
LINK = "__cs_link__"  # an operand of a chained comparison
WATCH = "__cs_watch__"  # (index of a Watch, value) -> the value, or a logging stand-in
GATES = "__cs_gates__"  # one class per Gate
NAMES = (HITS, MARK, TAKE, FORGET, NEXT, FUEL, PROBES, LINK, WATCH, GATES)


class Condition(NamedTuple):
    """An atomic condition. Its false outcome is the goal after `true`."""

    what: str  # a comparison operator, "truth" or "call"
    line: int
    true: int
    tested: bool  # only its truth is used, so the probe may take that and return a bool


class Watch(NamedTuple):
    """A value that is logged while tracing."""

    what: str  # "item", "call", "iterate", "unpack" or "truth"
    line: int
    targets: int = 0
    starred: bool = False


class Case(NamedTuple):
    pattern: ast.pattern
    line: int
    tried: int  # its LINE goal
    true: int  # its true BRANCH goal, followed by the false one; -1 if it cannot fail


class Gate(NamedTuple):
    """A dummy `case` that never matches, between one that failed and the next to be tried."""

    failed: Case | None
    upcoming: Case | None


@dataclass
class Sites:
    conditions: list[Condition] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)


def gate_name(index: int) -> str:
    return f"gate{index}"
