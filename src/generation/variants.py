"""Which of the bred variants and invented tests a reader will put up with."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from ..breeding.messages import Variant
from ..testcase.draft import Draft
from ..testcase.nodes import CONST, PREPARED, ref, walk

# What we add for mutants and new behaviour may make the file this much longer than its replies.
GROWTH = 0.4
LEAST_LINES = 16  # of room, however short the replies are
RESERVED_SHARE = 0.2  # of the room, which new behaviour leaves to the search's tests of mutants


class Room:
    """What reaches a further line or branch is always written, and counts against the rest."""

    def __init__(self, lines_given: int, lines_in_file: int, known: str = "") -> None:
        """`known` is the authors' text and the module's: a word that is in neither was made up."""
        self._known = known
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

    def drafts(self, found: Sequence[Draft], sizes: Mapping[int, int]) -> list[Draft]:
        """Those that kill most, and fake or make up nothing. `sizes` are their lines."""
        chosen = []
        for index, draft in sorted(enumerate(found), key=lambda each: -len(each[1].killed)):
            lines = sizes[index] + 2
            is_plain = draft.rung <= PREPARED and draft.raises != ref("builtins", "AssertionError")
            words = (part.value for part in walk(draft.case) if part.kind == CONST)
            texts = (each.decode("latin-1") if type(each) is bytes else each for each in words)
            is_known = all(
                re.search(rf"\W{re.escape(t)}['\"]", self._known) for t in texts if type(t) is str
            )
            if lines <= self._left and (not self._known or (is_plain and is_known)):
                chosen.append(draft)
                self._left -= lines
        return chosen


def _lines(variant: Variant) -> int:
    return 1 if variant.row else variant.source.count("\n") + 3
