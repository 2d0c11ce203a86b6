"""Counts what executions discover, to tell a plateau and the time to stop.

Good and Turing estimate the chance that the next sample shows a new species as the share of
samples that were the only sighting of one. A search repeats whatever it has just found, which
would hide every lone sighting, so this counts first sightings in the latest half of the run.
"""

from __future__ import annotations

from bisect import bisect

from ...instrument.recorder import paths_of

MAX_REMEMBERED = 30_000  # routes or cases; forgetting costs only a repeat, and keeps memory flat
PLATEAU = 1500  # executions without a new goal
# The search is saturated below this chance, which the smallest run reaches at 40,000 executions.
SATURATION = 1 / 20_000
# A large module needs longer: each goal that the search stands next to is owed this many tries.
EXECUTIONS_PER_GOAL = 1500
PATH_WORTH = 0.1  # of a goal: a new path only suggests that there may be more to cover


class Discoveries:
    def __init__(self) -> None:
        self.executions = 0
        self.plateaus = 0
        self.subject_seconds = self.tracing_seconds = 0.0
        self.last_goal = 0
        self.paths: set[tuple[int, ...]] = set()
        self._routes: set[int] = set()
        self._next_plateau = PLATEAU
        self._goal_times: list[int] = []
        self._path_times: list[int] = []

    def is_new_route(self, route: int) -> bool:
        if route in self._routes:
            return False
        if len(self._routes) >= MAX_REMEMBERED:
            self._routes.clear()
        self._routes.add(route)
        return True

    def forget_route(self, route: int) -> None:
        self._routes.discard(route)

    def note_paths(self, trail: list[int]) -> bool:
        paths = paths_of(trail)
        if paths <= self.paths:
            return False
        self.paths |= paths
        self._path_times.append(self.executions)
        return True

    def note_goal(self) -> None:
        self._goal_times.append(self.executions)
        self.last_goal = self.executions
        self._next_plateau = self.executions + PLATEAU

    def at_plateau(self) -> bool:
        if self.executions < self._next_plateau:
            return False
        self.plateaus += 1
        self._next_plateau = self.executions + PLATEAU
        return True

    @property
    def estimate(self) -> float:
        half = self.executions // 2
        goals = len(self._goal_times) - bisect(self._goal_times, half)
        paths = len(self._path_times) - bisect(self._path_times, half)
        return (goals + PATH_WORTH * paths + 1) / (half + 1)

    def saturated(self, current_goals: int) -> bool:
        owed = EXECUTIONS_PER_GOAL * current_goals
        return self.estimate < SATURATION and self.executions - self.last_goal > owed
