"""What `covsearch strategies` made of one module."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class CallableResult:
    name: str
    strategies: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    accepted: float | None = None  # the share of its sandboxed draws that returned
    note: str = ""  # why it has no strategy, or no test


@dataclass
class FalseProperty:
    callable: str
    property: str
    arguments: str


@dataclass
class StrategiesResult:
    module: str
    callables: list[CallableResult]
    strategies_file: Path | None
    tests_file: Path | None
    laws_file: Path | None
    seeds: int  # Hypothesis seeds on which every written test has passed
    findings: list[FalseProperty]
    findings_file: Path | None
    model_requests: int
    seconds: float
    unverified: str | None  # why its tests could not be run under the project's own pytest
