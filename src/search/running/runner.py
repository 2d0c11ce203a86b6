"""Executes cases, plainly or traced for clues, and counts what that costs."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from inspect import getattr_static
from time import monotonic

from ...execution import outcome, spies
from ...execution.executor import DEEP, FUEL, MAX_FUEL, PLAIN, TIMEOUT, TRACED
from ...execution.outcome import Run
from ...instrument.goals import ids_of
from ...subject.evidence import defined_in
from ...subject.signatures import functions_behind
from ...testcase import nodes
from ...testcase.nodes import Node
from ..adapters.frameworks import frameworks
from ..clues import comparisons, formats, moments, surroundings, usage
from ..editor import Clue, Editor
from ..link import FROM_DESCENDANT, FROM_SEARCH, Rank
from ..observed import seen_types
from ..observed.calls import ObservedCall, watching
from ..sites import classes_built
from .context import LOOKING_ERRORS, Context, safely
from .pace import CALLS_PER_UNIT, Pace
from .population import Individual, Inspection

MAX_EXTENSIONS = 4  # for a goal: runs that were cut short and get the full time after all
MAX_ROUTES = 5000  # remembered as needing no deep trace
MAX_INSPECTED = 150  # traces that are kept. Each holds its frames, so more would only grow
RECHECK_CHANCE = 0.1  # the same route may reach a parser further down, with other values


class Runner:
    def __init__(self, context: Context, before_execution: Callable[[], None]) -> None:
        self.pace = Pace(
            context.settings.max_executions is not None, frameworks(context.catalogue).slowness
        )
        self._context, self._before_execution = context, before_execution
        self._inspected: deque[Individual] = deque()
        self._extensions: Counter[int] = Counter()
        self._calls_no_parser: dict[int, int] = {}  # by mask; the value is the cost
        self.start_afresh()

    def start_afresh(self, origin: str = FROM_SEARCH) -> None:
        """The cases that follow have no parent."""
        self.origin, self.cost, self.fuel = origin, 1, FUEL

    def descend_from(self, parent: Individual) -> None:
        """The cases that follow are its offspring."""
        self.origin = FROM_SEARCH if parent.origin == FROM_SEARCH else FROM_DESCENDANT
        self.cost, self.fuel = parent.cost, parent.fuel

    def credit(self, origin: str) -> None:
        self.origin = origin

    def individual(self, case: Node, run: Run, rank: Rank) -> Individual:
        is_owed = self.origin == FROM_SEARCH and self._context.values.was_told(case)
        origin = FROM_DESCENDANT if is_owed else self.origin
        return Individual(case, run, rank, origin, self.cost, self.fuel)

    def with_full_tank(self, case: Node, keep: Callable[[Node, Run], object]) -> bool:
        """Whether the case then ends, in which case `keep` has been given its run."""
        fuel, self.fuel = self.fuel, MAX_FUEL
        run = self.execute(case)
        # One that crashes further on is kept too: every call may have that much to do first.
        has_ended = run.writable or run.verdict == outcome.CRASHED
        if has_ended:
            self.cost += MAX_FUEL // CALLS_PER_UNIT // 10
            keep(case, run)
        self.fuel = fuel
        return has_ended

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
        self._before_execution()
        discoveries = self._context.discoveries
        discoveries.executions += 1
        self._context.executor.timeout = timeout
        run = self._context.executor.run(case, mode, self.fuel)
        if mode == PLAIN:
            discoveries.subject_seconds += run.seconds
        else:
            discoveries.tracing_seconds += run.seconds
        self.pace.charge(run, self.cost, self.fuel)
        return run

    def _deserves_time(self, run: Run) -> bool:
        """It was cut short on its way through code that no test covers yet."""
        goals = ids_of(run.mask & self._context.population.missing)
        if run.refusals or all(self._extensions[goal] >= MAX_EXTENSIONS for goal in goals):
            return False
        self._extensions.update(goals)
        return True

    def _blame_construction(self, case: Node, run: Run) -> None:
        """An argument that is slow to make, or is refused something, is seldom worth making."""
        path, _, function = next(iter(outcome.places_of(run)), ("", 0, ""))
        if function != "__init__" or path == self._context.catalogue.subject.path:
            return
        for cls in classes_built(case.parts[run.step]):
            if not defined_in(cls, self._context.catalogue.subject) and any(
                f.__code__.co_filename == path
                for f in functions_behind(getattr_static(cls, "__init__"))
            ):
                self._context.values.avoid(cls)

    def watch(self, case: Node, is_authored: bool = False) -> tuple[Run, list[ObservedCall]]:
        """Runs the case to learn what the module's functions get on the way."""
        catalogue, values = self._context.catalogue, self._context.values
        with watching(catalogue) as observed_calls:
            run = self.execute(case)
        if run.verdict == outcome.RETURNED:
            safely(seen_types.learn, catalogue, case, observed_calls, is_authored)
            for observed_call in (each for each in observed_calls if each.is_inner):
                for name, node in observed_call.arguments.items():
                    values.suggest(name, node)
        return run, observed_calls

    def inspect(self, individual: Individual) -> Inspection:
        """What a traced run of the individual shows. Traced once, then remembered."""
        editor = self._context.editor(individual)
        if individual.inspection is None:
            run = self.trace(individual.case, individual.mask, 1.0)
            assert run.trace is not None
            editor.trace = run.trace
            individual.cost = self.cost = self._calls_no_parser.get(run.mask) or _cost(run)
            individual.inspection = Inspection(run, self.clues(editor, run))
            self._inspected.append(individual)
            if len(self._inspected) > MAX_INSPECTED:
                oldest = self._inspected.popleft()
                if oldest is not individual:
                    oldest.inspection = oldest.editor = None
            for request in run.trace.requests if run.verdict == outcome.RETURNED else ():
                if request.what == spies.ANSWERED and request.detail[1] is not None:
                    result = request.detail[1].answer.children[0]
                    if result.kind != nodes.RAISES and not nodes.uses_variables(result):
                        self._context.values.remember_answer(request.detail[0], result)
        return individual.inspection

    def trace(self, case: Node, mask: int, depth_chance: float) -> Run:
        """A deep trace costs several shallow ones, and is idle on a route with no library call."""
        if mask in self._calls_no_parser:
            depth_chance = min(depth_chance, RECHECK_CHANCE)
        deep = self._context.rng.random() < depth_chance
        run = self.execute(case, DEEP if deep else TRACED)
        if deep and run.trace is not None:
            if run.trace.library_calls:
                self._calls_no_parser.pop(run.mask, None)
            elif len(self._calls_no_parser) < MAX_ROUTES:
                self._calls_no_parser[run.mask] = _cost(run)
        return run

    def clues(self, editor: Editor, run: Run) -> list[Clue]:
        can, executor = self._context.can, self._context.executor
        found: list[Clue] = []
        began = monotonic()
        with suppress(*LOOKING_ERRORS):
            if can("usage"):
                found += usage.clues(editor)
            if can("comparisons"):
                found += comparisons.clues(editor)
            if can("formats"):
                found += formats.clues(editor)
            if can("world"):
                found += surroundings.clues(editor, run, executor.world.folder)
                found += moments.clues(editor, run, executor.earliest)
        self._context.discoveries.tracing_seconds += monotonic() - began
        return found


def _cost(run: Run) -> int:
    return 1 + (run.trace.calls if run.trace else 0) // CALLS_PER_UNIT
