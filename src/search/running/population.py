"""The population, kept in preference order for each current goal, and the archive.

As in DynaMOSA, a goal is current once a branch that it is control dependent on has been taken,
and survivors are those that some current goal prefers. The ranking is kept up to date one
offspring at a time, since sorting a whole generation would cost more than running it.
"""

from __future__ import annotations

import math
from copy import copy
from random import Random
from typing import NamedTuple

from ...execution.outcome import Run
from ...instrument.goals import BRANCH, Goals, ids_of, mask_of
from ...testcase.nodes import Node
from ..editor import Clue, Editor
from ..link import Rank

PREFERRED = 5  # survivors for each goal: enough for variety, few enough that each is tried
MAX_NOVEL = 200  # survivors kept only for a new path
MAX_SIZE = 400  # nodes; beyond this a test is slow to run and hopeless to read

# Fitness for a goal, lower being better. Between the first two lies the normalised distance.
EXECUTED = 0.0  # but by a run that cannot be written
CRASH_PENALTY = 0.02  # enough to break a tie, and little more
ADJACENT = 2.0  # ran what comes just before it
TURN_WORTH = 0.005  # towards the end of a loop that every run so far has left early
MAX_TURNS = 12  # more would only reward long inputs


class Inspection(NamedTuple):
    """An individual's traced run, and what it showed."""

    run: Run
    clues: list[Clue]


class Individual:
    def __init__(self, case: Node, run: Run, rank: Rank, origin: str, cost: int, fuel: int) -> None:
        self.case = case
        self.mask = run.mask
        self.seconds = run.seconds
        self.stopped = run.error is not None or not run.writable
        self.rank = rank
        self.origin = origin
        self.cost = cost
        self.fuel = fuel
        self.editor: Editor | None = None
        self.inspection: Inspection | None = None


class Population:
    """The cases that one search breeds from, and the best that it has found for each goal.

    `covered` is within `reached`. A covered goal has no niche, and after `refresh` is not current.
    A niche holds at most `PREFERRED` cases, the fittest first. An archived case is only ever
    replaced by one of lower rank.
    """

    def __init__(
        self, goals: Goals, controllers: list[list[int]], wanted: int, rng: Random
    ) -> None:
        count = len(goals.items)
        self._goals, self._rng = goals, rng
        # By number, since a mask for each goal would grow with the square of the module's size.
        self._controllers = controllers
        self._followers: list[list[int]] = [[] for _ in range(count)]
        self._pushes: list[list[int]] = [[goal] for goal in range(count)]
        for goal in range(count):
            for before in goals.after[goal]:
                self._followers[before].append(goal)
            for operand in goals.deciders[goal]:
                self._pushes[operand].append(goal)
        self._loop_exits = {
            number
            for number, goal in enumerate(goals.items)
            if goal.kind == BRANCH and goal.outcome is False and not goals.deciders[number]
        }
        self.wanted = wanted
        self.covered = 0  # by tests that can be written
        self.reached = 0  # by any run at all
        self.archive: dict[int, Individual] = {}
        self.niches: dict[int, list[tuple[float, Individual]]] = {}
        self.novel: list[Individual] = []
        self.closest = [math.inf] * count  # the least distance seen; negative once covered
        self.effort = [0] * count  # spent on a goal since it last came closer
        self.current = [goal for goal in ids_of(wanted) if not goals.after[goal]]
        self._is_wanted = wanted.to_bytes(count, "little")
        self._is_reached, self._was_current = bytearray(count), bytearray(count)
        for goal in self.current:
            self._was_current[goal] = True
        # The current goals and what comes just before them, and some that are covered by now.
        self._adjacent = self._around(self.current)
        self._covered_since = 0  # goals, since that was made exact
        self._stale = False

    @property
    def missing(self) -> int:
        return self.wanted & ~self.covered

    def copy(self) -> Population:
        other = copy(self)
        twins: dict[Individual, Individual] = {}

        def twin(individual: Individual) -> Individual:
            """Each population edits a case with its own values."""
            return twins.get(individual) or twins.setdefault(individual, copy(individual))

        other.archive = {goal: twin(each) for goal, each in self.archive.items()}
        other.novel, other.current = list(map(twin, self.novel)), self.current[:]
        other.closest, other.effort = self.closest[:], self.effort[:]
        other._is_reached, other._was_current = self._is_reached[:], self._was_current[:]
        other.niches = {
            goal: [(fitness, twin(each)) for fitness, each in niche]
            for goal, niche in self.niches.items()
        }
        return other

    def cover(self, mask: int) -> None:
        for goal in ids_of(mask & ~self.covered):
            self.closest[goal] = -1.0
            self.niches.pop(goal, None)
        self.covered |= mask
        self.reach(mask)
        self._stale = True

    def reach(self, mask: int) -> None:
        new = ids_of(mask & ~self.reached)
        if not new:
            return
        self.reached |= mask
        for goal in new:
            self._is_reached[goal] = True
        known = len(self.current)
        for candidate in (each for goal in new for each in (goal, *self._followers[goal])):
            if self._is_wanted[candidate] and not self._was_current[candidate]:
                controllers = self._controllers[candidate]
                if not controllers or any(self._is_reached[each] for each in controllers):
                    self._was_current[candidate] = self._stale = True
                    self.current.append(candidate)
        self._adjacent |= self._around(self.current[known:])

    def refresh(self) -> None:
        if self._stale:
            self._stale, closest, before = False, self.closest, len(self.current)
            self.current = [goal for goal in self.current if closest[goal] >= 0]
            self._covered_since += before - len(self.current)
            if self._covered_since > len(self.current) // 4:
                self._adjacent, self._covered_since = self._around(self.current), 0

    def is_missing(self, goal: int) -> bool:
        return bool(self._is_wanted[goal]) and self.closest[goal] >= 0

    def _around(self, goals: list[int]) -> int:
        return mask_of(each for goal in goals for each in (goal, *self._goals.after[goal]))

    def fitness(self, run: Run) -> dict[int, float]:
        """For each current goal that the run came near."""
        self.refresh()
        found: dict[int, float] = {}
        closest = self.closest
        hit = ids_of(run.mask & self._adjacent)
        for goal in hit:
            for follower in self._followers[goal]:
                if closest[follower] >= 0:
                    found[follower] = ADJACENT
                    if follower in self._loop_exits:  # it may have left a turn later than others
                        turns = run.trail.count(self._goals.rivals[follower]) / (run.step + 1)
                        found[follower] -= TURN_WORTH * min(turns, MAX_TURNS)
        for operand, distance in run.distances.items():
            if distance < closest[operand]:
                closest[operand] = distance
            for goal in self._pushes[operand]:
                if closest[goal] >= 0:
                    found[goal] = min(found.get(goal, ADJACENT), 1 + distance / (distance + 1))
        if not run.writable:
            found = {goal: value + CRASH_PENALTY for goal, value in found.items()}
        for goal in hit:
            if closest[goal] >= 0:
                found[goal] = EXECUTED
        return found

    def preferring(self, fitness: dict[int, float]) -> list[int]:
        """The goals that would keep a test of this fitness. Ties drift, so that plateaus move."""
        drifts = self._rng.random() < 0.3
        niches = self.niches
        return [
            goal
            for goal, value in fitness.items()
            if not (niche := niches.get(goal))
            or len(niche) < PREFERRED
            or value < niche[-1][0]
            or (drifts and value == niche[-1][0])
        ]

    def keep(self, individual: Individual, goals: list[int], fitness: dict[int, float]) -> None:
        size = individual.rank.size
        if size > MAX_SIZE:
            return
        for goal in goals:
            niche, value = self.niches.setdefault(goal, []), fitness[goal]
            if not niche or value < niche[0][0] - 1e-3:
                self.effort[goal] //= 2
            if len(niche) >= PREFERRED:
                tied = [i for i, member in enumerate(niche) if member[0] == niche[-1][0]]
                rival = max(
                    self._rng.choice(tied),
                    self._rng.choice(tied),
                    key=lambda i: niche[i][1].rank.size,
                )
                # Without a limit on growth, drift would end in ever larger tests.
                if value == niche[-1][0] and size > 1.3 * niche[rival][1].rank.size + 6:
                    continue
                del niche[rival]
            niche.append((value, individual))
            niche.sort(key=lambda member: member[0])

    def keep_novel(self, individual: Individual) -> None:
        if len(self.novel) < MAX_NOVEL:
            self.novel.append(individual)
        else:
            self.novel[self._rng.randrange(MAX_NOVEL)] = individual

    def goals_won_by(self, individual: Individual) -> list[int]:
        archive, rank = self.archive, individual.rank
        held = ids_of(individual.mask & self.wanted)
        return [goal for goal in held if goal not in archive or rank < archive[goal].rank]

    def archive_if_better(self, individual: Individual) -> list[int]:
        archive, won = self.archive, self.goals_won_by(individual)
        for goal in won:
            archive[goal] = individual
        return won

    def neglected_goal(self) -> int:
        """The goal that has had least effort since it last came closer, of a few."""
        current, random = self.current, self._rng.random
        count = len(current)
        first, second, third = (current[int(random() * count)] for _ in range(3))
        return min(first, second, third, key=self.effort.__getitem__)

    def select(self, goal: int) -> Individual | None:
        """Rank selection among the goal's survivors."""
        niche = self.niches.get(goal)
        if niche:
            return niche[int(len(niche) * self._rng.random() ** 1.7)][1]
        known = [self.archive[g] for g in self._goals.after[goal] if g in self.archive]
        return self._rng.choice(known) if known else None
