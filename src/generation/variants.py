"""Which of the bred variants and invented tests a reader will put up with."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..breeding.messages import Variant
from ..testcase.draft import Draft

# What we add for mutants and new behaviour may make the file this much longer than its replies.
GROWTH = 0.42
LEAST_LINES = 24  # of room, however short the replies are
LINES_OF_A_DRAFT = 4  # beyond its steps and checks
RESERVED_SHARE = 0.2  # of the room, which new behaviour leaves to the search's tests of mutants


class Room:
    """What reaches a further line or branch is always written, and counts against the rest."""

    def __init__(self, lines_given: int, lines_in_file: int) -> None:
        self._left = self._whole = max(LEAST_LINES, (1 + GROWTH) * lines_given - lines_in_file)

    def variants(
        self, found: Sequence[Variant], missed: Collection[int], alive: Collection[int]
    ) -> list[Variant]:
        """`missed` goals and `alive` mutants are those that no authored test has seen to."""

        def worth(each: Variant) -> tuple[bool, float, float]:
            kills = sum(mutant in alive for mutant in each.kills)
            reaches = any(goal in missed for goal in each.goals)
            return reaches, kills / _lines(each), each.novelty**0.5 / _lines(each)

        chosen = []
        for variant in sorted((each for each in found if not each.error), key=worth, reverse=True):
            reaches, kills, _ = worth(variant)
            floor = 0 if kills else RESERVED_SHARE * self._whole
            is_spent = bool(variant.kills or variant.goals) and not kills
            if reaches or (not is_spent and self._left - _lines(variant) >= floor):
                chosen.append(variant)
                self._left -= _lines(variant)
        return sorted(chosen, key=found.index)

    def drafts(self, found: Sequence[Draft]) -> list[Draft]:
        """Those that kill most, while there is room."""
        chosen = []
        for draft in sorted(found, key=lambda each: -len(each.killed)):
            lines = LINES_OF_A_DRAFT + len(draft.case.children) + len(draft.checks)
            if draft.killed and lines <= self._left:
                chosen.append(draft)
                self._left -= lines
        return chosen


def _lines(variant: Variant) -> int:
    return 1 if variant.row else variant.source.count("\n") + 3
