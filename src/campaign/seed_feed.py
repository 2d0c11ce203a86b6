"""What the supervisor needs from whatever supplies its seeds."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from ..search.link import Aim, Seed, SeedOutcome
from ..testcase.nodes import Node


class SeedFeed(Protocol):
    """No method blocks."""

    @property
    def synchronous(self) -> bool:
        """Whether an island waits at each plateau for the answer."""

    @property
    def has_turns(self) -> bool:
        """While true, saturation does not end the search."""

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None: ...

    def note_covered(self, covered: Collection[int]) -> None: ...

    def collect(self) -> tuple[list[Seed], list[Node]]:
        """The seeds and loose values that have arrived since the last call."""

    def tried(self, outcome: SeedOutcome) -> None: ...
