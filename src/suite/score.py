"""What mutation analysis found."""

from __future__ import annotations

from typing import NamedTuple


class Score(NamedTuple):
    mutants: int
    checked: int  # fewer, if time ran out
    killed: int
    survivors: list[tuple[int, str, str]]  # line, original, replacement: those that a test reaches

    @property
    def percent(self) -> float:
        return 100 * self.killed / self.checked if self.checked else 100.0
