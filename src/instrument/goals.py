"""What there is to cover in one module, as plain data that can cross between processes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

LINE, BRANCH, OPERAND = "line", "branch", "operand"

# The two nodes of a control-flow graph that are not goals.
ENTRY, EXIT = -1, -2


class Goal(NamedTuple):
    """A statement to reach, or one outcome of a decision or of an atomic condition."""

    kind: str
    line: int  # of the statement's header, or of the condition
    end_line: int
    scope: str  # __qualname__ of the enclosing def; "" outside any
    outcome: bool | None = None
    text: str = ""  # source of the condition, `for` iterable, pattern or except type
    destination: int = 0  # BRANCH: the line jumped to; negative leaves the function
    counted: bool = False  # whether coverage.py counts it as a statement or a branch


class Flow(NamedTuple):
    """Control flow of one function, class body or module, between LINE and BRANCH goals."""

    edges: tuple[tuple[int, int], ...]
    handlers: tuple[int, ...]  # except clauses, each with an edge from its `try`


@dataclass(frozen=True)
class Goals:
    """A module's goals. A goal's id is its index in each table but `flow`."""

    items: tuple[Goal, ...]
    after: tuple[tuple[int, ...], ...]  # what comes immediately before it at run time
    rivals: tuple[int, ...]  # the other outcome, or -1
    deciders: tuple[tuple[int, ...], ...]  # BRANCH: the OPERAND goals that push towards it
    flow: tuple[Flow, ...] = ()


def mask_of(ids: Iterable[int]) -> int:
    """Goal k is bit 8*k, so that a run's mask is just `int.from_bytes(hits, "little")`."""
    wanted = list(ids)
    flags = bytearray(max(wanted, default=-1) + 1)
    for goal in wanted:
        flags[goal] = 1
    return int.from_bytes(flags, "little")


def ids_of(mask: int) -> list[int]:
    """The goals of a mask, in order."""
    find = mask.to_bytes((mask.bit_length() + 7) // 8, "little").find
    ids = []
    goal = find(1)
    while goal >= 0:
        ids.append(goal)
        goal = find(1, goal + 1)
    return ids


def covered_twice(masks: Iterable[int]) -> int:
    """The goals that at least two of them have, so that any one could do without."""
    once = twice = 0
    for mask in masks:
        twice |= once & mask
        once |= mask
    return twice
