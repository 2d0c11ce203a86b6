"""Chooses few and small tests that together cover all that the archive does."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import groupby
from typing import NamedTuple

from ...instrument.goals import covered_twice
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
        picked = _greedily(list(group), missing)
        spare = covered_twice(each.mask for each in picked)
        for candidate in picked[:]:
            if not candidate.mask & missing & ~spare:
                picked.remove(candidate)
                spare = covered_twice(each.mask for each in picked)
        for candidate in picked:
            choices.append(Choice(candidate, candidate.mask & missing))
            missing &= ~candidate.mask
    return choices


def _greedily(rivals: list[Candidate], left: int) -> list[Candidate]:
    """Most goals for its size first. Worth only falls, so a rival is weighed again only on top."""

    def weighed(index: int) -> tuple[float, int]:
        return -(rivals[index].mask & left).bit_count() / rivals[
            index
        ].discovery.rank.size ** 2, index

    waiting, picked = sorted(map(weighed, range(len(rivals)))), []
    while waiting:
        worth, index = now = weighed(heappop(waiting)[1])
        if worth and waiting and now > waiting[0]:
            heappush(waiting, now)
        elif worth:
            picked.append(rivals[index])
            left &= ~rivals[index].mask
    return picked
