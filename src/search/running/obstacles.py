"""Counts the errors that keep the search from a goal, so that the summary can name them."""

from __future__ import annotations

from collections import Counter

from ...execution import outcome
from ...execution.outcome import Run
from ...instrument.goals import ids_of
from ..adapters.frameworks import frameworks
from ..link import Drift, Obstacle
from .context import Context

FIRST_REPORT = 8  # attempts; it is reported again each time that they double


class Obstacles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._attempts: Counter[tuple[int, type]] = Counter()
        self._failures = frameworks(context.catalogue).failures

    def note(self, run: Run) -> None:
        link, error = self._context.link, run.error
        while self._failures:
            link.hindered(Drift(self._failures.pop()))
        if run.verdict != outcome.CRASHED or error is None:
            return
        for goal in list(ids_of(run.mask & self._context.population.missing))[-1:]:
            self._attempts[goal, type(error)] += 1
            count = self._attempts[goal, type(error)]
            if count >= FIRST_REPORT and count.bit_count() == 1:
                said = f"{type(error).__name__}: {outcome.describe(error)}".partition("\n")[0]
                link.hindered(
                    Obstacle(goal, said.rstrip(".: "), count, outcome.lacks_set_up(error))
                )
