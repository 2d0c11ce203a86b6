"""When a stalled island begins again, and when that is no longer worth it.

What a search reaches depends much on its first lucky finds, so a new start may reach what
a stalled one cannot. Lives alternate: one starts from nothing and aims only at what is still open,
and the next starts from the whole archive, to combine what all have found. Each also
differs from the last of its kind, in its goals or in the operators that it favours.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ..instrument.goals import Goals
from ..search.link import SearchSettings
from .archive import Archive

FIRST_STALL_SECONDS = 5.0  # with no new goal; a life takes about one to get going
STALL_GROWTH = 1.25  # for each restart, so that a goal which needs a long climb gets one
# The run ends when it has gained nothing for as long as its open lines and branches are owed.
SECONDS_PER_GOAL = 3.0
LATE_GAIN_FACTOR = 2  # and this many times as long as its last gain took: late finds foretell more
MAX_IDLE_SHARE = 0.5  # of the budget
# Without a new clean test. On the hardest modules, 600 s gave no more of those than 20 s did.
LONGEST_IDLE_SECONDS = 45.0
# For the lives that start from the archive, in turn: longer call sequences, other ways in, and
# several guided edits in a row.
FAVOURED = (
    ("step", "feed"),
    ("entrance", "fresh"),
    ("chain", "clean", "cross"),
)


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

    def varied(self, settings: SearchSettings, life: Life) -> SearchSettings:
        turn = life.number // 2
        if not life.is_fresh:
            favoured = FAVOURED[(turn - 1) % len(FAVOURED)] if turn else ()
            return settings._replace(favoured=favoured)
        aims, items = self.open_goals, self._goals.items
        if turn % 2 and aims:  # all the time for one function, those with most to do first
            scopes = Counter(items[goal].scope for goal in aims).most_common()
            scope, _ = scopes[turn // 2 % len(scopes)]
            aims = tuple(goal for goal in aims if items[goal].scope == scope)
        return settings._replace(aims=aims)

    @property
    def is_all_covered(self) -> bool:
        return self._wanted <= self._archive.covered

    def is_worth_another(self, searched: float, last_gain: float) -> bool:
        count = sum(self._goals.items[goal].counted for goal in self.open_goals)
        owed = min(max(SECONDS_PER_GOAL * count, LATE_GAIN_FACTOR * last_gain), self._longest)
        return count > 0 and (searched - last_gain < owed or not self._may_give_up)


def has_run_dry(searched: float, last_clean_gain: float) -> bool:
    """Whether further time would only buy tests that patch, or use internals."""
    patience = max(LONGEST_IDLE_SECONDS, LATE_GAIN_FACTOR * last_clean_gain)
    return searched - last_clean_gain > patience
