"""What is said to and by the lab."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .watching import PASSED


class Example(NamedTuple):
    """What a program is given, and each answer that is right."""

    input: str
    output: Sequence[str]


class Setting(NamedTuple):
    path: str
    roots: Sequence[str]
    tests: Sequence[str]
    cases: Sequence[Example] | None
    lendable: dict[str, str]


class Run(NamedTuple):
    source: str
    seconds: float  # for each test
    watched: bool
    until_failure: bool


class Screen(NamedTuple):
    source: str
    seconds: float
    edits: Sequence[tuple[int, int, str]]
    tests: Sequence[str]

    def versions(self) -> Iterator[str]:
        for start, end, text in self.edits:
            yield self.source[:start] + text + self.source[end:]


class Collected(NamedTuple):
    names: list[str]


class Result(NamedTuple):
    name: str
    outcome: str
    lines: Sequence[int] = ()
    detail: str = ""
    seconds: float = 0.0
    raised_at: int = 0

    @property
    def passed(self) -> bool:
        return self.outcome == PASSED


class Screened(NamedTuple):
    edit: int
    passes: bool


ANSWERS = Collected | Result | Screened
