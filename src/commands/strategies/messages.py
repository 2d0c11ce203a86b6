"""What is said to and by the lab of strategies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...subject.locate import Target
from ...testcase.nodes import Node


class Start(NamedTuple):
    target: Target
    lendable: dict[str, str]


class Ready(NamedTuple):
    callables: Sequence[str] = ()


class Unable(NamedTuple):
    reason: str


class Gather(NamedTuple):
    seconds: float
    cases: Sequence[Node]
    watched: Sequence[Node]


class Gathered(NamedTuple):
    calls: dict[str, list[dict[str, Node]]]  # by callable


class Examine(NamedTuple):
    seconds: float
    name: str
    calls: Sequence[dict[str, Node]]
    proposed: Sequence[str]
    seed: int
    cautious: bool
