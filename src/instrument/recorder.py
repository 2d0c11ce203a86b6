"""What one run of instrumented code observed, and the switches that the search has over it."""

from __future__ import annotations

import builtins
import sys
from itertools import chain, repeat
from operator import length_hint
from types import SimpleNamespace

from . import sites as names
from .probes import Link, Observations, gate_class, live_probe, retired_probe
from .sites import Sites
from .tracing import Entry, Tracer

# Three outcomes in a row tell routes through a function apart; longer windows mostly count
# iterations.
PATH_LENGTH = 3
# Later outcomes mostly repeat earlier ones, and every run pays for each window.
PATH_HORIZON = 64

_BUILTINS = vars(builtins)
# `get(index, value)` on an empty dict is an identity function written in C.
_UNWATCHED = dict[int, object]().get


class OutOfFuel(BaseException):
    """The run looped or called more than it was allowed. Not caught by `except Exception`."""


class Recorder:
    """Installs a module's probes. `begin` empties its containers in place: copy what you keep."""

    def __init__(self, goal_count: int, sites: Sites) -> None:
        self.hits = bytearray(goal_count)
        self.trail: list[int] = []  # BRANCH goals as taken, and the LINE of each `while True`
        self.distances: dict[int, float] = {}  # goals that were evaluated but never taken
        self.log: list[Entry] = []
        self.starved = False
        self._blank = bytes(goal_count)
        self._tracer = Tracer(self.log, sites.watches)
        self._retired_cases: set[int] = set()
        seen = Observations(self.hits, self.trail, self.distances, self._tracer)
        self._conditions = sites.conditions
        self._site_of = {c.true + i: n for n, c in enumerate(sites.conditions) for i in (0, 1)}
        self._live = [live_probe(condition, seen) for condition in sites.conditions]
        self._untraced = list(self._live)
        self._probes = list(self._live)
        self._tank = repeat(True, sys.maxsize)
        self._dry = iter(self._starve, None)
        gates = {
            names.gate_name(index): gate_class(gate, seen, self._retired_cases)
            for index, gate in enumerate(sites.gates)
        }
        _BUILTINS.update(
            {
                names.HITS: self.hits,
                names.MARK: self.hits.__setitem__,
                names.TAKE: self.trail.append,
                names.FORGET: self.distances.pop,
                names.NEXT: next,
                names.FUEL: self._tank,
                names.PROBES: self._probes,
                names.LINK: Link,
                names.WATCH: _UNWATCHED,
                names.GATES: SimpleNamespace(**gates),
            }
        )

    def begin(self, fuel: int, tracing: bool = False) -> None:
        """Start a run that may make `fuel` iterations and calls. Tracing makes all probes live."""
        if tracing or self._tracer.on:
            self._tracer.reset(tracing)
            self._probes[:] = self._live if tracing else self._untraced
            _BUILTINS[names.WATCH] = self._tracer.watch if tracing else _UNWATCHED
        self._tank = tank = repeat(True, fuel)
        _BUILTINS[names.FUEL] = chain(tank, self._dry)
        self.hits[:] = self._blank
        self.trail.clear()
        self.distances.clear()
        self.starved = False

    @property
    def fuel_left(self) -> int:
        return length_hint(self._tank)

    def retire(self, goal: int) -> None:
        """Stop recording an OPERAND goal and its rival, or the distance to a case's BRANCH."""
        site = self._site_of.get(goal)
        if site is None:
            self._retired_cases.add(goal)
            return
        self._untraced[site] = retired_probe(self._conditions[site])
        if not self._tracer.on:
            self._probes[site] = self._untraced[site]

    def revive_all(self) -> None:
        self._retired_cases.clear()
        self._probes[:] = self._untraced[:] = self._live

    def _starve(self) -> bool:
        self.starved = True
        raise OutOfFuel


def paths_of(trail: list[int]) -> set[tuple[int, ...]]:
    """The bounded paths of a run. A trail shorter than a window is one path."""
    if len(trail) < PATH_LENGTH:
        return {tuple(trail)} if trail else set()
    head = trail[:PATH_HORIZON]
    return set(zip(head, head[1:], head[2:], strict=False))
