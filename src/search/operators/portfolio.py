"""Gives time to the operators that find things."""

from __future__ import annotations

from bisect import bisect
from itertools import accumulate
from random import Random

REWEIGH_EVERY = 200  # choices
MEMORY = 0.97  # of past yield at each reweighing: what pays changes as coverage grows
# However an operator has done, its share stays within these multiples of where it began.
LEAST, MOST = 0.3, 4.0


class Portfolio:
    def __init__(self, priors: dict[str, float], rng: Random, adaptive: bool = True) -> None:
        self._names = list(priors)
        self._priors = priors
        self._rng = rng
        self._adaptive = adaptive
        self._choices = 0
        self._totals = list(accumulate(priors.values()))
        self.gained = dict.fromkeys(priors, 0.0)
        self.spent = dict.fromkeys(priors, 0.0)

    def choose(self) -> str:
        self._choices += 1
        if self._adaptive and not self._choices % REWEIGH_EVERY:
            self._reweigh()
        return self._names[bisect(self._totals, self._rng.random() * self._totals[-1])]

    def credit(self, name: str, gained: float, spent: float) -> None:
        self.gained[name] += gained
        self.spent[name] += spent

    def _reweigh(self) -> None:
        average = (sum(self.gained.values()) + 1) / (sum(self.spent.values()) + 1)
        weights = []
        for name, prior in self._priors.items():
            relative = (self.gained[name] + 1) / (self.spent[name] * average + 1)
            weights.append(prior * min(max(relative, LEAST), MOST))
            self.gained[name] *= MEMORY
            self.spent[name] *= MEMORY
        self._totals = list(accumulate(weights))
