"""Weighs each run, and keeps the case in the population or the archive if it adds something."""

from __future__ import annotations

from collections import Counter, deque
from math import inf

from ...execution import outcome
from ...execution.executor import MAX_FUEL, WAS_REFUSED
from ...execution.outcome import Run
from ...execution.readings import OTHER_TIMES, Variation, varied
from ...instrument import goals as kinds
from ...instrument.goals import ids_of, mask_of
from ...testcase import nodes
from ...testcase.nodes import Node
from ..inputs import steps
from ..judging.crashes import Crashes, last_line
from ..link import Discovery
from ..sites import View, class_of
from .context import Context, safely
from .obstacles import Obstacles
from .population import EXECUTED, Individual
from .runner import Runner

MAX_REFUELS = 40  # runs with a full tank are slow
ROUTE_LENGTH = 16  # branches that tell two runs apart; later ones mostly count turns of loops
MAX_CONFIRMATIONS = 2  # failed ones for a goal with the same patches, after which it is left alone
MAX_CONFIRMATIONS_IN_ALL = 24
# A fork costs as much as fifty tests. Where forks keep agreeing, few cases of real values get one.
TRUSTED_AFTER, SPOT_CHECK_EVERY = 12, 8
MAX_MISFIT_FINDS = 30  # of a goal; after those, the guess at the type is likelier wrong
MAX_SUSPICIONS = 30  # crashes at one line that are looked into
FINDINGS_PER_LINE = 3  # of which the supervisor keeps the smallest


class Selector:
    def __init__(self, context: Context, runner: Runner) -> None:
        self.fresh: deque[Individual] = deque(maxlen=200)  # whose clues are still to be followed
        self.news: deque[Individual] = deque()  # archived, and for the other population to hear of
        self.gained = 0.0
        self._context, self._runner = context, runner
        self._refuels = 0
        self._misfit_finds: Counter[int] = Counter()  # by goal
        self._agreements = 0.0  # of fresh forks with this one. After one that differs, none count
        self._cleared: set[str] = set()  # constructors that have been tried alone
        self._unconfirmed: Counter[tuple[int, object]] = Counter()
        self._crashes = Crashes(context.catalogue, context.ranking)
        self._obstacles = Obstacles(context)
        self._suspicions: Counter[tuple[type, int]] = Counter()
        goals = context.goals
        self._operands = mask_of(i for i, g in enumerate(goals.items) if g.kind == kinds.OPERAND)
        self._decides: dict[int, list[int]] = {}
        for branch, deciders in enumerate(goals.deciders):
            for operand in deciders:
                self._decides.setdefault(operand, []).append(branch)
        is_needed = context.executor.objectives or context.is_scaffold
        self._live = 0 if is_needed else self._operands  # those whose probes may be retired

    def consider(self, case: Node, run: Run, compete: bool = False) -> None:
        population, discoveries = self._context.population, self._context.discoveries
        self._obstacles.note(run)
        # A traced run cannot cover anything, so it must not make the plain one look old.
        route = (run.mask, run.verdict, run.trace is None, *run.trail[:ROUTE_LENGTH])
        if not (discoveries.is_new_route(hash(route)) or compete):
            closest = population.closest
            for goal, distance in run.distances.items():
                if distance < closest[goal]:
                    break
            else:
                return
        doors = self._context.via
        if not run.mask or (doors and not steps.is_one_call(case, doors)):
            return
        if not self._context.allows(case):
            return discoveries.forget_route(hash(route))  # a clean case may yet take it
        if run.error is not None and run.step < len(case.parts) - 1:
            if case.parts[run.step].kind in nodes.GIVENS:
                return
            case = nodes.with_children(case, case.parts[: run.step + 1])
        if run.starved and run.mask & population.missing & ~self._operands:
            if self._runner.fuel < MAX_FUEL and self._refuels < MAX_REFUELS:
                self._refuels += 1
                if self._runner.with_full_tank(case, self.consider):
                    return
        if self._weigh(case, run, compete):
            discoveries.forget_route(hash(route))  # a well-typed case may yet take it

    def adopt(self, case: Node, run: Run) -> None:
        """Its goals are covered and reported already, but it may lead on to others."""
        rank = self._context.ranking.rank(case, run.verdict == outcome.COMPLAINED)
        individual = self._runner.individual(case, run, rank)
        self._context.population.archive_if_better(individual)
        self.fresh.append(individual)
        self._context.values.remember(self._context.editor(individual).view, run.step)
        self.consider(case, run)

    def _weigh(self, case: Node, run: Run, compete: bool) -> bool:
        """Returns whether it has left goals open that it covers."""
        population = self._context.population
        newly_reached = run.mask & ~population.reached
        population.reach(run.mask)
        new_path = self._context.discoveries.note_paths(run.trail)
        covers = run.writable and run.trace is None
        newly_covered = run.mask & population.missing if covers else 0
        is_loose = bool(run.readings) and any(each.place is None for each in run.readings)
        if newly_covered and is_loose and not self._holds_at_other_times(case, run):
            covers, newly_covered = False, 0
        fitness = population.fitness(run)
        preferring = population.preferring(fitness)
        if (run.verdict == outcome.CRASHED or run.starved) and run.trace is None:
            self._note_finding(case, run)
        if not (preferring or new_path or newly_reached or covers):
            return False
        rank = self._context.ranking.rank(case, run.verdict == outcome.COMPLAINED or is_loose)
        if rank.rung > self._context.settings.highest_rung:
            return False
        individual = self._runner.individual(case, run, rank)
        is_provisional = bool(newly_covered) and self._is_provisional(case, newly_covered)
        if is_provisional:
            preferring = [goal for goal in preferring if fitness[goal] != EXECUTED]
            newly_covered = 0
        if newly_covered:
            self._confirm(individual, newly_covered)
        elif covers:
            self._archive(individual)
        if newly_reached or newly_covered:
            self.gained += 1
            self.fresh.append(individual)
            completed = run.step if run.error is not None else len(case.parts)
            self._context.values.remember(self._context.editor(individual).view, completed)
        elif new_path:
            self.gained += 0.1
        if new_path:
            population.keep_novel(individual)
        population.keep(individual, [g for g in preferring if population.closest[g] >= 0], fitness)
        return is_provisional

    def _is_provisional(self, case: Node, new: int) -> bool:
        """A case with a value of the wrong type is archived, but for a while finishes no goal."""
        context, goals = self._context, ids_of(new)
        if not context.is_clean or all(self._misfit_finds[g] >= MAX_MISFIT_FINDS for g in goals):
            return False
        view = View(case, context.catalogue, meant=True)
        if not safely(context.ordinariness.misfits, view):
            return False
        self._misfit_finds.update(goals)
        return True

    def _holds_at_other_times(self, case: Node, run: Run) -> bool:
        """A first sign of whether a case whose clock no test can set could be written."""

        def holds(at: float, unpinned: bool) -> bool:
            with varied(Variation(loose_at=at, unpinned=unpinned)):
                return self._runner.execute(case).mask == run.mask

        times = (min(OTHER_TIMES), max(OTHER_TIMES))
        return any(all(holds(at, unpinned) for at in times) for unpinned in (False, True))

    def archive_as_last_resort(self, case: Node, run: Run) -> None:
        """For the goals that it is first to cover, without joining the population."""
        rank = self._context.ranking.rank(case, complains=True)
        new = run.mask & self._context.population.missing
        self._confirm(self._runner.individual(case, run, rank), new)

    def _confirm(self, individual: Individual, new: int) -> None:
        """State that no snapshot holds may have helped, so a fresh fork has the last word."""
        # A cache may hide from this process what a fresh one is refused, until that is patched.
        patched = frozenset(p.value for p in individual.case.parts if p.kind == nodes.PATCH)
        failed = self._unconfirmed
        if all(
            failed[goal, patched] >= MAX_CONFIRMATIONS
            or failed[goal, None] >= MAX_CONFIRMATIONS_IN_ALL
            for goal in ids_of(new)
        ):
            return
        is_trusted = self._agreements >= TRUSTED_AFTER and individual.rank.rung == nodes.REAL
        if is_trusted and self._agreements % SPOT_CHECK_EVERY:
            self._agreements += 1
        else:
            claimed = individual.mask
            individual.mask = max(0, self._context.link.confirm(individual.case))
            self._agreements = self._agreements + 1 if not claimed & ~individual.mask else -inf
        if not individual.mask and self._unmask(individual.case):
            return
        for goal in ids_of(new & ~individual.mask):
            failed.update([(goal, patched), (goal, None)])
        if individual.mask & new:
            self._context.discoveries.note_goal()
            self.cover(individual.mask)
            self._archive(individual)

    def _unmask(self, case: Node) -> bool:
        """Whether it holds a collaborator that only seems harmless here. None is built again."""
        context, own = self._context, f"{self._context.catalogue.subject.name}:"
        made = {p.children[0].value: class_of(p) for p in nodes.walk(case) if p.kind == nodes.CALL}
        for maker, cls in made.items():
            if maker in context.deceptive:
                return True
            if cls is None or maker.startswith(own) or maker in self._cleared:
                continue
            if context.catalogue.project.has_module(str(cls.__module__)):
                self._cleared.add(maker)
                call = next(
                    p for p in nodes.walk(case) if p.children[:1] == (nodes.Node(nodes.REF, maker),)
                )
                alone = nodes.case([nodes.let(None, call)])
                if not nodes.uses_variables(call) and context.link.confirm(alone) == WAS_REFUSED:
                    context.deceptive.add(maker)
                    context.values.avoid(cls)
                    return True
        return False

    def cover(self, mask: int) -> None:
        population = self._context.population
        population.cover(mask)
        for goal in ids_of(self._live & mask):
            both = goal, self._context.goals.rivals[goal]
            decided = (branch for each in both for branch in self._decides.get(each, ()))
            if not any(map(population.is_missing, (*both, *decided))):
                self._live &= ~mask_of(both)
                self._context.catalogue.subject.recorder.retire(goal)

    def _archive(self, individual: Individual) -> None:
        population = self._context.population
        if not population.goals_won_by(individual):
            return
        oddness = safely(self._context.ordinariness.of, individual.case)
        individual.rank = individual.rank._replace(oddities=oddness.total if oddness else 0)
        if won := population.archive_if_better(individual):
            details = individual.rank, individual.origin, individual.seconds
            self._context.link.found(Discovery(individual.case, tuple(won), *details))
            self.news.append(individual)

    def _note_finding(self, case: Node, run: Run) -> None:
        key = (type(run.error), last_line(run.error, self._context.catalogue))
        self._suspicions[key] += 1
        if self._suspicions[key] <= MAX_SUSPICIONS and (found := self._crashes.finding(case, run)):
            self._suspicions[key] += MAX_SUSPICIONS // FINDINGS_PER_LINE
            self._context.link.crashed(found)
