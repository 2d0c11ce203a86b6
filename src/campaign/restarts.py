"""When a stalled island begins again, and when that is no longer worth it.

What a search reaches depends much on its first lucky finds, so a new start may reach what
a stalled one cannot. Lives alternate: one starts from nothing and aims only at what is still open,
and the next starts from the whole archive, to combine what all have found.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ..instrument.goals import Goals
from ..search.link import SearchSettings
from .archive import Archive

FIRST_STALL_SECONDS = 5.0  # with no new goal; a life takes about one to get going
STALL_GROWTH = 1.25  # for each restart, so that a goal which needs a long climb gets one
# The run ends when it has gained nothing for as long as its open lines and branches are owed.
SECONDS_PER_GOAL = 3.0
MAX_IDLE_SHARE = 0.5  # of the budget


@dataclass
class Life:
    began: float
    number: int = 0  # of restarts before it
    last_news: float = 0.0  # seconds into it
    known: set[int] = field(default_factory=set)

    @property
    def is_fresh(self) -> bool:
        return self.number % 2 == 1

    def note(self, goals: tuple[int, ...], now: float) -> None:
        if not self.known.issuperset(goals):
            self.known.update(goals)
            self.last_news = now - self.began

    def is_stalled(self, now: float) -> bool:
        """One that took long over its last find is given as long again."""
        patience = max(FIRST_STALL_SECONDS * STALL_GROWTH**self.number, self.last_news)
        return now - self.began - self.last_news > patience


class Restarts:
    def __init__(
        self, goals: Goals, settings: SearchSettings, archive: Archive, budget: float
    ) -> None:
        self._goals, self._archive = goals, archive
        self._wanted = set(settings.wanted(goals))
        self._longest = MAX_IDLE_SHARE * budget
        self._may_give_up = settings.early_stop

    @property
    def open_goals(self) -> tuple[int, ...]:
        return tuple(sorted(self._wanted - self._archive.finished))

    @property
    def is_all_covered(self) -> bool:
        return self._wanted <= self._archive.covered

    def is_worth_another(self, idle: float) -> bool:
        """`idle` is the seconds since the run last gained anything."""
        count = sum(self._goals.items[goal].counted for goal in self.open_goals)
        owed = min(SECONDS_PER_GOAL * count, self._longest) if self._may_give_up else math.inf
        return count > 0 and idle < owed
