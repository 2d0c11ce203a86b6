"""Chooses few and small tests that together cover all that the archive does."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from ...search.link import Discovery

# Tests that only turn one operand the other way add no line or branch, so few are worth reading,
# and none that is unclean.
OPERAND_TEST_SHARE = 0.5
MIN_OPERAND_TESTS = 10


class Candidate(NamedTuple):
    number: int  # among the discoveries
    discovery: Discovery
    mask: int


class Choice(NamedTuple):
    candidate: Candidate
    required: int  # the goals that it is in the suite for


def select(candidates: list[Candidate], essential: int, operands: int) -> list[Choice]:
    """Each goal goes to the best class of test that covers it: public, ordinary, low rung."""
    ordered = sorted(candidates, key=lambda candidate: candidate.discovery.rank)
    chosen = _cover(ordered, essential)
    covered = 0
    for index, (candidate, required) in enumerate(chosen):
        chosen[index] = Choice(
            candidate, required | candidate.mask & operands & ~covered & ~essential
        )
        covered |= candidate.mask
    room = max(MIN_OPERAND_TESTS, int(len(chosen) * OPERAND_TEST_SHARE))
    plain = [each for each in ordered if each.discovery.rank.is_plain]
    return chosen + _cover(plain, operands & ~covered)[:room]


def _cover(ordered: list[Candidate], missing: int) -> list[Choice]:
    choices: list[Choice] = []
    for _, group in groupby(
        ordered, key=lambda candidate: candidate.discovery.rank._replace(size=0)
    ):
        rivals, picked, left = list(group), [], missing
        while rivals := [rival for rival in rivals if rival.mask & left]:
            best = max(rivals, key=lambda c: (c.mask & left).bit_count() / c.discovery.rank.size**2)
            picked.append(best)
            left &= ~best.mask
        for candidate in picked[:]:
            others = 0
            for other in picked:
                others |= other.mask if other is not candidate else 0
            if not candidate.mask & missing & ~others:
                picked.remove(candidate)
        for candidate in picked:
            choices.append(Choice(candidate, candidate.mask & missing))
            missing &= ~candidate.mask
    return choices
