"""What mutation analysis found."""

from __future__ import annotations

from typing import NamedTuple

from ..instrument.mutants import Fault


class Score(NamedTuple):
    mutants: int
    checked: int  # fewer, if time ran out
    killed: int
    survivors: list[Fault]  # those that a test reaches
    tests_unseen: int = 0  # that got no time, so the true score may be higher
    seconds: float = 0.0  # that it took to find, if that was all that was being done

    @property
    def percent(self) -> float:
        return 100 * self.killed / self.checked if self.checked else 100.0
