"""The public types. Fields may be added, but none may be removed or change its meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class Error(Exception):
    """Nothing could be generated. The message names the cause, then the remedy."""


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened during a run. Ignore kinds that you do not know."""

    kind: str  # "progress", "notice", "warning", "finished" or "failed"
    message: str
    module: str | None = None
    coverage: float | None = None


@dataclass(frozen=True, kw_only=True)
class Plateau:
    """Where the search is stuck, as told to a source of seeds."""

    module: str
    source: str = field(repr=False)
    functions: tuple[str, ...]  # qualified names
    lines: tuple[int, ...]  # statements not reached, and conditions with an outcome not seen


# Each string that it gives is Python source: test functions, or bare statements.
SeedSource = Callable[[Plateau], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A crash or hang on input that the annotations allow, or a doctest that is wrong."""

    exception: str
    message: str
    line: int
    test: str  # source that reproduces it


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The verified test file of one module."""

    module: str
    file: Path | None  # None if there was nothing to add to the existing tests
    tests: int
    coverage: float  # percent of lines plus branches, by coverage.py
    missing_lines: tuple[int, ...]
    stop_reason: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A module that got no suite."""

    module: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """What the command line prints. `report` is what its --report writes."""

    suites: tuple[Suite, ...]
    failures: tuple[Failure, ...]
    coverage: float
    seconds: float
    report: dict[str, Any] = field(repr=False)
