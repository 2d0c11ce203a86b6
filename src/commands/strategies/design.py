"""From examples to alternatives that between them take every path that the examples took."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...instrument.goals import ids_of, mask_of
from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes, spelling
from .merging import merge
from .plan import Domain
from .trials import ACCEPTED, BROKEN, Trial, Trials
from .widening import Widener

# (draws, misses allowed) for each candidate. The later ones narrow what the first let through.
SCRUTINY = ((30, 2), (120, 2), (400, 0))
CONFIRMING_DRAWS = 300
FEWEST_DRAWS = 30  # even when time is up
LEAST_FAITHFUL = 0.7  # of confirming draws, which must do what the example does
USUALLY = 0.5  # a goal that an alternative reaches this often needs no other
MOST_ALTERNATIVES = 12  # a hundred draws must visit each of them
MOST_FOR_CALLEES = 5  # of those, for paths through other functions


class Example(NamedTuple):
    row: Node
    trial: Trial


class Alternative(NamedTuple):
    row: Node  # a TUPLE of shapes
    wanted: int  # the goals that it is there for
    usual: int  # the goals that it usually reaches


class Designer:
    def __init__(self, trials: Trials, wideners: Sequence[Widener], own: int, goals: int) -> None:
        """Each of `wideners` is narrower than the last. `own` are the callable's `goals`."""
        self._trials = trials
        self._wideners = wideners
        self._own = own
        self._goals = goals

    def alternatives(
        self, examples: Sequence[Example], verdict: str, reached: int = 0
    ) -> list[Alternative]:
        found: list[Alternative] = []
        for goals, most in ((self._own, MOST_ALTERNATIVES), (self._goals, MOST_FOR_CALLEES)):
            while len(found) < most and (best := _most_new(examples, goals & ~reached)):
                wanted = best.trial.mask & goals & ~reached
                alike = [each.row for each in examples if each.trial.mask & wanted == wanted]
                found.append(self._generalise(best.row, alike, verdict, wanted))
                reached |= wanted | found[-1].usual
            if verdict != ACCEPTED:  # the rejections of a callee are for its own strategy
                break
        if verdict == ACCEPTED and not self._trials.is_late:
            # With no path to keep to, only the input checks limit this one.
            richest = max((each.row for each in examples), key=_richness)
            broad = self._generalise(richest, [], verdict, 0)
            widest = max((shapes.breadth(each.row) for each in found), default=-1)
            if shapes.breadth(broad.row) > widest:
                found = [broad, *(each for each in found if each.wanted & ~broad.usual)]
        return found

    def _generalise(self, row: Node, alike: list[Node], verdict: str, wanted: int) -> Alternative:
        candidates = []
        if len(alike) > 1:
            columns = zip(*(each.children for each in alike), strict=True)
            merged = nodes.with_children(row, map(merge, columns))
            if len(repr(merged)) < 4 * len(repr(row)) + 200:  # or it is a list of the examples
                candidates.append(merged)
        for level, (draws, misses) in enumerate(SCRUTINY):

            def holds(shape: Node, draws: int = draws, misses: int = misses) -> bool:
                count = 1 if shapes.is_exact(shape) else draws
                return self._holds(shape, verdict, wanted, count, min(misses, count - 1))

            widened = self._wideners[min(level, len(self._wideners) - 1)].arguments(row, holds)
            choices = [widened, *filter(holds, candidates)]
            for shape in sorted(choices, key=shapes.breadth, reverse=True):
                if (usual := self._confirm(shape, verdict, wanted)) is not None:
                    return Alternative(shape, wanted, usual)
        return Alternative(row, wanted, wanted)

    def _holds(self, shape: Node, verdict: str, wanted: int, count: int, misses: int) -> bool:
        if self._trials.is_late:
            return False
        for _, trial in self._trials.draws(shape, count):
            misses -= trial.verdict != verdict or trial.mask & wanted != wanted
            if trial.verdict == BROKEN or misses < 0:
                return False
        return True

    def _confirm(self, shape: Node, verdict: str, wanted: int) -> int | None:
        """The goals that it usually reaches, unless more draws show it to be too wide."""
        masks: Counter[int] = Counter()
        count = faithful = 0
        for _, trial in self._trials.draws(
            shape, 1 if shapes.is_exact(shape) else CONFIRMING_DRAWS
        ):
            if trial.verdict == BROKEN:
                return None
            count += 1
            faithful += trial.verdict == verdict and trial.mask & wanted == wanted
            masks[trial.mask & self._goals] += 1
            if count >= FEWEST_DRAWS and self._trials.is_late:
                break
        if faithful < LEAST_FAITHFUL * count:
            return None
        hits: Counter[int] = Counter()
        for mask, times in masks.items():
            hits.update(dict.fromkeys(ids_of(mask), times))
        return mask_of(goal for goal, times in hits.items() if times >= USUALLY * count)


def _most_new(examples: Sequence[Example], goals: int) -> Example | None:
    def gain(example: Example) -> tuple[int, int]:
        return (example.trial.mask & goals).bit_count(), _richness(example.row)

    best = max(examples, key=gain, default=None)
    return best if best and gain(best)[0] else None


def _richness(row: Node) -> int:
    """Values that can vary count for it, and sheer size counts against it."""
    can_vary = sum(
        bool(part.children) or (part.kind == nodes.CONST and part.value is not None)
        for part in row.children
    )
    return 1000 * can_vary - shapes.size(row)


def covering(examples: Sequence[Example], goals: int, most: int) -> tuple[Node, ...]:
    """A few examples that reach all that any of them does."""
    chosen: list[Node] = []
    while len(chosen) < most and (best := _most_new(examples, goals)):
        chosen.append(best.row)
        goals &= ~best.trial.mask
    return tuple(chosen)


def domain(rows: Sequence[Node], variables: Sequence[str]) -> Domain:
    rows = shapes.unique(rows)
    tied = [row for row in rows if any(part.kind == shapes.DEPENDS for part in row.children)]
    columns = [shapes.unique(each) for each in zip(*(row.children for row in rows), strict=True)]
    if not tied and sum(len(column) > 1 for column in columns) <= 1:
        return Domain(columns=tuple(spelling.strategy(shapes.one_of(each)) for each in columns))
    return Domain(
        rows=tuple(spelling.strategy(row) for row in rows if row not in tied),
        composites=tuple(tuple(spelling.composite(row, variables)) for row in tied),
    )
