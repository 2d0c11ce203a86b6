"""Runs candidates, keeps those that add something, and mends those that crash on the way."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from inspect import getattr_static
from random import Random
from typing import TypeVar

from ..execution import outcome, spies
from ..execution.executor import DEEP, FUEL, MAX_FUEL, PLAIN, TIMEOUT, TRACED, Executor
from ..execution.outcome import Abandoned, Run, frames_of
from ..execution.readings import OTHER_TIMES, Variation, varied
from ..instrument import goals as kinds
from ..instrument.goals import ids_of, mask_of
from ..instrument.recorder import OutOfFuel
from ..subject.catalogue import Catalogue
from ..subject.evidence import defined_in
from ..subject.signatures import functions_behind
from ..testcase import nodes
from ..testcase.nodes import Node
from .clues import comparisons, formats, moments, surroundings, usage
from .clues.mending import Diagnosis
from .crashes import Crashes
from .editor import Clue, Editor
from .inputs import steps
from .inputs.values import Values
from .link import FROM_DESCENDANT, FROM_SEARCH, FROM_SEED, Discovery, Link, SearchSettings
from .pace import CALLS_PER_UNIT, Pace
from .population import Individual, Population
from .ranking import Ranking
from .saturation import Discoveries
from .sites import View, class_of

MAX_REPAIRS = 40  # in a row, each getting further than the last
MAX_STRIKES = 3  # repairs that get no further, before the case is given up
MENDING_PATIENCE = 6  # vain repairs of one failure, after which it is mended half as often
MAX_REFUELS = 40  # runs with a full tank are slow
MAX_EXTENSIONS = 4  # for a goal: runs that were cut short and get the full time after all
ROUTE_LENGTH = 16  # branches that tell two runs apart; later ones mostly count turns of loops
MAX_ROUTES = 5000  # remembered as needing no deep trace
RECHECK_CHANCE = 0.1  # the same route may reach a parser further down, with other values
MAX_CONFIRMATIONS = 2  # failed ones for a goal with the same patches, after which it is left alone
MAX_CONFIRMATIONS_IN_ALL = 24

MAX_SUSPICIONS = 30  # crashes at one line that are looked into
FINDINGS_PER_LINE = 3  # of which the supervisor keeps the smallest

# What the subject's own objects may raise when an operator looks at them.
LOOKING_ERRORS = (Exception, SystemExit)

T = TypeVar("T")


class Trials:
    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        settings: SearchSettings,
        population: Population,
        link: Link,
        rng: Random,
    ) -> None:
        self.values = Values(catalogue, rng, settings.without)
        self.ranking = Ranking(catalogue)
        self.discoveries = Discoveries()
        self.fresh: deque[Individual] = deque(maxlen=200)  # whose clues are still to be followed
        self.pace = Pace(repeatable=settings.max_executions is not None)
        self.gained = 0.0
        self.origin = FROM_SEARCH
        self.cost = 1
        self.fuel = FUEL
        self.before_execution: Callable[[], None] = link.beat
        self._catalogue, self._executor, self._population = catalogue, executor, population
        self._settings, self._link, self._rng = settings, link, rng
        self._goals = catalogue.subject.goals
        prefix = f"{settings.via}."
        self.doors = [t for t in catalogue.targets if f"{t.scope}.".startswith(prefix)]
        self._refuels = 0
        self._unconfirmed: Counter[tuple[int, object]] = Counter()
        self._extensions: Counter[int] = Counter()
        self._calls_no_parser: dict[int, int] = {}  # by mask; the value is the cost
        self._mended_in_vain: dict[int, int] = {}  # by mask
        self._crashes = Crashes(catalogue, self.ranking)
        self._suspicions: Counter[tuple[type, int]] = Counter()
        self._operands = mask_of(
            i for i, g in enumerate(self._goals.items) if g.kind == kinds.OPERAND
        )
        self._decides: dict[int, int] = {}
        for branch, deciders in enumerate(self._goals.deciders):
            for operand in deciders:
                self._decides[operand] = self._decides.get(operand, 0) | 1 << 8 * branch
        self._live = 0 if executor.objectives else self._operands  # those that may be retired

    def execute(self, case: Node, mode: int = PLAIN) -> Run:
        timeout = self.pace.timeout(mode != PLAIN)
        run = self._execute(case, mode, timeout)
        if run.verdict == outcome.REFUSED:
            if run.timed_out and timeout < TIMEOUT and self._deserves_time(run):
                run = self._execute(case, mode, TIMEOUT)
            if run.timed_out or run.refusals:
                self._blame_construction(case, run)
        return run

    def _execute(self, case: Node, mode: int, timeout: float) -> Run:
        self.before_execution()
        self.discoveries.executions += 1
        self._executor.timeout = timeout
        run = self._executor.run(case, mode, self.fuel)
        self.pace.charge(run, self.cost, self.fuel)
        return run

    def _deserves_time(self, run: Run) -> bool:
        """It was cut short on its way through code that no test covers yet."""
        population = self._population
        goals = ids_of(run.mask & population.wanted & ~population.covered)
        if run.refusals or all(self._extensions[goal] >= MAX_EXTENSIONS for goal in goals):
            return False
        self._extensions.update(goals)
        return True

    def _blame_construction(self, case: Node, run: Run) -> None:
        """An argument that is slow to make, or is refused something, is seldom worth making."""
        path, _, function = next(iter(outcome.places_of(run)), ("", 0, ""))
        if function != "__init__" or path == self._catalogue.subject.path:
            return
        for cls in filter(None, map(class_of, nodes.walk(case.children[run.step]))):
            if not defined_in(cls, self._catalogue.subject) and any(
                f.__code__.co_filename == path
                for f in functions_behind(getattr_static(cls, "__init__"))
            ):
                self.values.avoid(cls)

    def attempt(self, case: Node, persistence: float = 0.0, compete: bool = False) -> Run:
        """`persistence` is the chance of mending a crash that found nothing; with `compete`, a
        run that adds nothing may still replace a worse test in the archive."""
        run = self.execute(case)
        reached = self._population.reached
        self.consider(case, run, compete)
        if run.verdict and run.mask & ~reached:
            if self._is_blocked(run):
                deep = run.verdict == outcome.COMPLAINED  # a parser's complaint, most often
                self.mend(case, self._trace(case, run.mask, deep), compete)
        elif run.verdict and (roll := self._rng.random()) < persistence:
            vain = self._mended_in_vain.get(run.mask, 0)
            if roll * (1 + vain / MENDING_PATIENCE) < persistence and self._is_blocked(run):
                gained = self.gained
                self.mend(case, compete=compete)
                if len(self._mended_in_vain) >= MAX_ROUTES:
                    self.forget_failures()
                self._mended_in_vain[run.mask] = 0 if self.gained > gained else vain + 1
        return run

    def forget_failures(self) -> None:
        self._mended_in_vain.clear()

    def _is_blocked(self, run: Run) -> bool:
        """Not if the module itself chose to raise."""
        if run.verdict != outcome.RAISED:
            return not run.starved
        assert run.error is not None
        if isinstance(run.error, NotImplementedError):  # unless the case called it directly
            return sum(not outcome.is_engine(frame) for frame, _ in frames_of(run.error)) > 1
        origin = outcome.innermost(run.error)
        own = (
            origin is not None
            and origin.tb_frame.f_code.co_filename == self._catalogue.subject.path
        )
        return not own or isinstance(run.error.__context__, (TypeError, AttributeError, KeyError))

    def consider(self, case: Node, run: Run, compete: bool = False) -> Individual | None:
        population, discoveries = self._population, self.discoveries
        # A traced run cannot cover anything, so it must not make the plain one look old.
        route = (run.mask, run.verdict, run.trace is None, *run.trail[:ROUTE_LENGTH])
        if not (discoveries.is_new_route(hash(route)) or compete):
            closest = population.closest
            for goal, distance in run.distances.items():
                if distance < closest[goal]:
                    break
            else:
                return None
        if not run.mask or (self.doors and not steps.is_one_call(case, self.doors)):
            return None
        if run.error is not None and run.step < len(case.children) - 1:
            if case.children[run.step].kind in nodes.GIVENS:
                return None
            case = nodes.with_children(case, case.children[: run.step + 1])
        if run.starved and run.mask & ~population.covered & population.wanted & ~self._operands:
            if self._refuel(case):
                return None
        return self._weigh(case, run, compete)

    def _weigh(self, case: Node, run: Run, compete: bool) -> Individual | None:
        population = self._population
        newly_reached = run.mask & ~population.reached
        population.reach(run.mask)
        new_path = self.discoveries.note_paths(run.trail)
        covers = run.writable and run.trace is None
        newly_covered = run.mask & ~population.covered & population.wanted if covers else 0
        is_loose = bool(run.readings) and any(each.place is None for each in run.readings)
        if newly_covered and is_loose and not self._holds_at_other_times(case, run):
            covers, newly_covered = False, 0
        fitness = population.fitness(run)
        preferring = population.preferring(fitness)
        if (run.verdict == outcome.CRASHED or run.starved) and run.trace is None:
            self._note_finding(case, run)
        if not (preferring or new_path or newly_reached or covers):
            return None
        rank = self.ranking.rank(case, run.verdict == outcome.COMPLAINED or is_loose)
        if rank[2] > self._settings.highest_rung:
            return None
        individual = Individual(case, run, rank, self.origin, self.cost, self.fuel)
        if newly_covered:
            self._confirm(individual, newly_covered)
        elif covers:
            self._archive(individual)
        if newly_reached or newly_covered:
            self.gained += 1
            self.fresh.append(individual)
            completed = run.step if run.error is not None else len(case.children)
            self.values.remember(self.editor(individual).view, completed)
        elif new_path:
            self.gained += 0.1
        if new_path:
            population.keep_novel(individual)
        population.keep(individual, [g for g in preferring if population.closest[g] >= 0], fitness)
        return individual

    def _holds_at_other_times(self, case: Node, run: Run) -> bool:
        """A first sign of whether a case whose clock no test can set could be written."""

        def holds(at: float, unpinned: bool) -> bool:
            with varied(Variation(loose_at=at, unpinned=unpinned)):
                return self.execute(case).mask == run.mask

        times = (min(OTHER_TIMES), max(OTHER_TIMES))
        return any(all(holds(at, unpinned) for at in times) for unpinned in (False, True))

    def archive_as_last_resort(self, case: Node, run: Run) -> None:
        """For the goals that it is first to cover, without joining the population."""
        rank = self.ranking.rank(case, complains=True)
        individual = Individual(case, run, rank, self.origin, self.cost, self.fuel)
        self._confirm(individual, run.mask & ~self._population.covered & self._population.wanted)

    def _confirm(self, individual: Individual, new: int) -> None:
        """State that no snapshot holds may have helped, so a fresh fork has the last word."""
        # A cache may hide from this process what a fresh one is refused, until that is patched.
        patched = frozenset(p.value for p in individual.case.children if p.kind == nodes.PATCH)
        failed = self._unconfirmed
        if all(
            failed[goal, patched] >= MAX_CONFIRMATIONS
            or failed[goal, None] >= MAX_CONFIRMATIONS_IN_ALL
            for goal in ids_of(new)
        ):
            return
        individual.mask = self._link.confirm(individual.case)
        for goal in ids_of(new & ~individual.mask):
            failed.update([(goal, patched), (goal, None)])
        if individual.mask & new:
            self.discoveries.note_goal()
            self.cover(individual.mask)
            self._archive(individual)

    def cover(self, mask: int) -> None:
        population = self._population
        population.cover(mask)
        missing = population.wanted & ~population.covered
        for goal in ids_of(self._live & population.covered):
            rival = self._goals.rivals[goal]
            both = 1 << 8 * goal | 1 << 8 * rival
            if not (both | self._decides.get(goal, 0) | self._decides.get(rival, 0)) & missing:
                self._live &= ~both
                self._catalogue.subject.recorder.retire(goal)

    def _archive(self, individual: Individual) -> None:
        if won := self._population.archive_if_better(individual):
            details = individual.rank, individual.origin, individual.seconds
            self._link.found(Discovery(individual.case, tuple(won), *details))

    def _refuel(self, case: Node) -> bool:
        if self.fuel == MAX_FUEL or self._refuels >= MAX_REFUELS:
            return False
        self._refuels += 1
        fuel, self.fuel = self.fuel, MAX_FUEL
        run = self.execute(case)
        # One that crashes further on is kept too: every call may have that much to do first.
        has_ended = run.writable or run.verdict == outcome.CRASHED
        if has_ended:
            self.cost += MAX_FUEL // CALLS_PER_UNIT // 10
            self.consider(case, run)
        self.fuel = fuel
        return has_ended

    def _note_finding(self, case: Node, run: Run) -> None:
        key = (type(run.error), self._crashes.line_of(run))
        self._suspicions[key] += 1
        if self._suspicions[key] <= MAX_SUSPICIONS and (found := self._crashes.finding(case, run)):
            self._suspicions[key] += MAX_SUSPICIONS // FINDINGS_PER_LINE
            self._link.crashed(found)

    def editor(self, individual: Individual) -> Editor:
        if individual.editor is None:
            individual.editor = Editor(self.values, View(individual.case, self._catalogue))
        return individual.editor

    def inspect(self, individual: Individual) -> list[Clue]:
        """What a traced run of the individual shows. Traced once, then remembered."""
        if individual.clues is None:
            run = individual.run = self._trace(individual.case, individual.mask, 1.0)
            assert run.trace is not None
            editor = self.editor(individual)
            editor.trace = run.trace
            individual.cost = self.cost = self._calls_no_parser.get(run.mask) or _cost(run)
            individual.clues = self._clues(editor, run)
            for request in run.trace.requests if run.verdict == outcome.RETURNED else ():
                if request.what == spies.ANSWERED and request.detail[1] is not None:
                    result = request.detail[1].answer.children[0]
                    if result.kind != nodes.RAISES and not nodes.uses_variables(result):
                        self.values.remember_answer(request.detail[0], result)
        return individual.clues

    def _trace(self, case: Node, mask: int, depth_chance: float) -> Run:
        """A deep trace costs several shallow ones, and is idle on a route with no library call."""
        if mask in self._calls_no_parser:
            depth_chance = min(depth_chance, RECHECK_CHANCE)
        deep = self._rng.random() < depth_chance
        run = self.execute(case, DEEP if deep else TRACED)
        if deep and run.trace is not None:
            if run.trace.library_calls:
                self._calls_no_parser.pop(run.mask, None)
            elif len(self._calls_no_parser) < MAX_ROUTES:
                self._calls_no_parser[run.mask] = _cost(run)
        return run

    def _clues(self, editor: Editor, run: Run) -> list[Clue]:
        without = self._settings.without
        found: list[Clue] = []
        try:
            if "usage" not in without:
                found += usage.clues(editor)
            if "comparisons" not in without:
                found += comparisons.clues(editor)
            if "formats" not in without:
                found += formats.clues(editor)
            if "world" not in without:
                found += surroundings.clues(editor, run, self._executor.world.folder)
                found += moments.clues(editor, run, self._executor.earliest)
        except LOOKING_ERRORS:
            self.on_looking_error()
        return found

    def edit(self, make: Callable[[], T]) -> T | None:
        """Operators handle the subject's live objects, which may raise anything when touched."""
        try:
            return make()
        except (OutOfFuel, Abandoned):
            return None
        except LOOKING_ERRORS:
            self.on_looking_error()
            return None

    def on_looking_error(self) -> None:
        """A place for tests to see what `edit` swallows."""

    def mend(self, case: Node, run: Run | None = None, compete: bool = False) -> None:
        """Follow a failing case's errors one by one, until it runs or stops getting further."""
        if "search" in self._settings.without:
            return
        if self.origin == FROM_SEED:
            self.origin = FROM_DESCENDANT
        run = run or self.execute(case, TRACED)
        strikes, remedies = 0, None
        for _ in range(MAX_REPAIRS):
            if not self._is_blocked(run) or not run.verdict:
                self.consider(case, self.execute(case), compete)
                return
            if remedies is None:
                remedies = self.edit(partial(self._remedies, case, run))
            edited = None
            while remedies and edited is None:
                index = self._rng.choices(range(len(remedies)), [weight for weight, _ in remedies])[
                    0
                ]
                edited = self.edit(remedies.pop(index)[1])
            if edited is None:
                return
            after = self._trace(edited, run.mask, 0.25)
            self.consider(edited, after)
            if after.writable and self._is_blocked(after) and after.verdict:
                self.consider(edited, self.execute(edited))
            lost = (run.mask & ~after.mask).bit_count() > (after.mask & ~run.mask).bit_count()
            if lost or (_failure(after) == _failure(run) and after.mask == run.mask):
                strikes += 1
                if strikes >= MAX_STRIKES:
                    return
            else:
                case, run, remedies = edited, after, None

    def retrace(self, case: Node, mask: int) -> tuple[Run, list[Clue]]:
        """The clues of a case that is only a step on the way."""
        run = self._trace(case, mask, 0.3)
        editor = Editor(self.values, View(case, self._catalogue), run.trace)
        return run, self._clues(editor, run)

    def _remedies(self, case: Node, run: Run) -> list[tuple[float, Callable[[], Node | None]]]:
        editor = Editor(self.values, View(case, self._catalogue), run.trace)
        without = self._settings.without
        diagnosis = Diagnosis(editor, self.ranking, run, self._executor.world.folder)
        return diagnosis.remedies(
            self._clues(editor, run), "usage" not in without, "world" not in without
        )


def _cost(run: Run) -> int:
    return 1 + (run.trace.calls if run.trace else 0) // CALLS_PER_UNIT


def _failure(run: Run) -> tuple[object, ...]:
    frames = frames_of(run.error)
    requests = len(run.trace.requests) if run.trace else 0
    return (type(run.error), outcome.describe(run.error), [line for _, line in frames], requests)
