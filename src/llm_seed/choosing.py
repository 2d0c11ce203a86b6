"""Chooses a prompt style by what each has yielded in this run."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Collection, Sequence

from ..llm_client.styles import PLAIN, STYLES

# Failed conversations after which a branch counts as stubborn, and may have a plan.
STUBBORN_AFTER = 2


class StyleChooser:
    """Thompson sampling over each style's chance of gaining a goal."""

    def __init__(self, allowed: Sequence[str], seed: int) -> None:
        self._allowed = allowed
        self._random = random.Random(seed)
        self._tries: Counter[str] = Counter()
        self._wins: Counter[str] = Counter()

    def choose(self, takes_literals: bool, failed: Collection[str]) -> str:
        """`failed` holds the styles already used on this branch."""
        fitting = [
            each for each in self._allowed if takes_literals or not STYLES[each].wants_arguments
        ]
        if len(failed) < STUBBORN_AFTER:
            fitting = [each for each in fitting if not STYLES[each].plans] or fitting
        fresh = [each for each in fitting if each not in failed]
        return max(fresh or fitting or [PLAIN], key=self._draw)

    def _draw(self, style: str) -> float:
        wins = self._wins[style]
        chance = self._random.betavariate(1 + wins, 1 + self._tries[style] - wins)
        return chance / STYLES[style].cost

    def learn(self, style: str, gained: bool) -> None:
        self._tries[style] += 1
        self._wins[style] += gained

    def summary(self) -> dict[str, dict[str, int]]:
        used = (style for style in STYLES if self._tries[style])
        return {
            style: {"replies": self._tries[style], "gained": self._wins[style]} for style in used
        }
