"""Sources of seeds, and what makes several of them look like one to the supervisor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from ..search.link import Aim, Seed, SeedOutcome
from ..testcase.nodes import Node

NO_TICKET = -1  # of a seed whose source does not ask how it fared; a model's are positive


class SeedFeed(Protocol):
    """No method blocks."""

    @property
    def synchronous(self) -> bool:
        """Whether an island waits at each plateau for the answer."""
        return False

    @property
    def has_turns(self) -> bool:
        """While true, saturation does not end the search."""

    def collect(self) -> tuple[list[Seed], list[Node]]:
        """The seeds and loose values that have arrived since the last call."""

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        return None

    def note_covered(self, covered: Collection[int]) -> None:
        return None

    def tried(self, outcome: SeedOutcome) -> None:
        return None


class Feeds(SeedFeed):
    def __init__(self, members: Sequence[SeedFeed], is_wanted: Callable[[Aim], bool]) -> None:
        """The members hear only of those aims that are wanted."""
        self.seeds: list[Seed] = []  # all of them, which the search does not keep
        self._members, self._is_wanted = members, is_wanted

    @property
    def synchronous(self) -> bool:
        return any(member.synchronous for member in self._members)

    @property
    def has_turns(self) -> bool:
        return any(member.has_turns for member in self._members)

    def collect(self) -> tuple[list[Seed], list[Node]]:
        arrived = [member.collect() for member in self._members]
        seeds = [seed for each, _ in arrived for seed in each]
        self.seeds += seeds
        return seeds, [literal for _, each in arrived for literal in each]

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        wanted = list(filter(self._is_wanted, aims))
        for member in self._members if wanted or not aims else ():
            member.plateau(wanted, covered)

    def note_covered(self, covered: Collection[int]) -> None:
        for member in self._members:
            member.note_covered(covered)

    def tried(self, outcome: SeedOutcome) -> None:
        for member in self._members if outcome.ticket != NO_TICKET else ():
            member.tried(outcome)
