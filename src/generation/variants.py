"""Which of the bred variants and invented tests a reader will put up with."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..breeding.messages import Variant
from ..testcase.draft import Draft
from ..testcase.isolation import names_in
from ..testcase.nodes import CONST, PREPARED, ref, walk

# What we add for mutants and new behaviour may make the file this much longer than its replies.
GROWTH = 0.4
LEAST_LINES = 16  # of room, however short the replies are
RESERVED_SHARE = 0.2  # of the room, which new behaviour leaves to the search's tests of mutants
AUDIT_LINES = 600  # that one run adds beside an owner's tests, which is an hour's review


@dataclass
class Room:
    """What reaches a further line or branch is always written, and counts against the rest."""

    lines: float  # that are left
    may_fake: bool = False  # of the search's own tests
    known: str = ""  # if any, the authors' text, which must have each of their names and strings

    @classmethod
    def beside_replies(cls, lines_given: int, lines_in_file: int, known: str) -> Room:
        return cls(max(LEAST_LINES, (1 + GROWTH) * lines_given - lines_in_file), known=known)

    @classmethod
    def for_an_audit(cls) -> Room:
        return cls(AUDIT_LINES)

    @classmethod
    def for_a_search(cls) -> Room:
        return cls(math.inf, may_fake=True)

    @classmethod
    def for_nothing(cls) -> Room:
        return cls(0)

    def variants(
        self, found: Sequence[Variant], missed: Collection[int], alive: Collection[int]
    ) -> list[Variant]:
        """`missed` goals and `alive` mutants are those that no authored test has seen to."""

        def worth(each: Variant) -> tuple[bool, float, float]:
            kills = sum(mutant in alive for mutant in each.kills)
            reaches = any(goal in missed for goal in each.goals)
            return reaches, kills / _lines(each), each.novelty**0.5 / _lines(each)

        chosen, reserved = [], RESERVED_SHARE * min(self.lines, AUDIT_LINES)
        for variant in sorted((each for each in found if not each.error), key=worth, reverse=True):
            reaches, kills, _ = worth(variant)
            is_spent = variant.is_odd or (bool(variant.kills or variant.goals) and not kills)
            # Beside a model's suite, a further path alone reads as a repeat, unless it is a row.
            is_spent |= bool(self.known) and not (kills or variant.row)
            if reaches or (not is_spent and self.lines - _lines(variant) >= reserved * (not kills)):
                chosen.append(variant)
                self.lines -= _lines(variant)
        return sorted(chosen, key=found.index)

    def drafts(self, found: Sequence[Draft], sizes: Mapping[int, int]) -> list[Draft]:
        """Those that kill most. `sizes` are their lines."""
        chosen = []
        for index, draft in sorted(enumerate(found), key=lambda each: -len(each[1].killed)):
            if sizes[index] + 2 <= self.lines and self.welcomes(draft):
                chosen.append(draft)
                self.lines -= sizes[index] + 2
        return chosen

    def welcomes(self, draft: Draft) -> bool:
        is_plain = draft.rung <= PREPARED and draft.raises != ref("builtins", "AssertionError")
        values = (part.value for part in walk(draft.case) if part.kind == CONST and self.known)
        texts = (each.decode("latin-1") if type(each) is bytes else each for each in values)
        patterns = (rf"\W{re.escape(text)}['\"]" for text in texts if type(text) is str)
        names = names_in(draft.case) if self.known else ()
        wanted = (*patterns, *(rf"\b{re.escape(name)}\b" for name in names))
        return ((is_plain and not draft.is_odd) or self.may_fake) and all(
            re.search(each, self.known) for each in wanted
        )


def _lines(variant: Variant) -> int:
    return 1 if variant.row else variant.source.count("\n") + 3 + bool(variant.purpose)
