"""One evolving population: chooses a goal, a parent and an operator, over and over."""

from __future__ import annotations

import math

from ..execution.comparing import ComparingExecutor
from ..execution.executor import Executor
from ..subject.catalogue import Catalogue
from ..testcase import nodes
from ..testcase.nodes import BOUNDARY, COLLABORATORS, PREPARED, STAND_INS, Node
from .context import Context, safely
from .exchange import Exchange, Stop
from .frontier import stuck_goals
from .harvest import harvest
from .inputs import steps
from .intake import Intake
from .link import ALL_COVERED, SATURATED, Link, SearchSettings
from .operators import entering, guided, mutations
from .operators.pursuit import Pursuit
from .operators.table import OPERATORS, weights
from .operators.type_guards import TypeGuards
from .population import Individual
from .portfolio import Portfolio
from .trials import Trials

OFFSPRING = 8  # from one parent at a time, which spreads the cost of choosing it
CLUE_TRIES = 2  # for each clue, as soon as it is seen; later only by chance
MAX_CLUES_AT_ONCE = 40
CLUE_SHARE = 0.55  # of the time at most, or one slow function would starve the others
FIRST_FRONTIER, FRONTIER_GROWTH = 1000, 1.4  # cost spent before each report of it
POLISH = 1500  # cost spent on simpler tests once every goal is covered
# The ladder is climbed a stage at a time, so that most goals are first reached from low down.
# A stage ends when it stalls or has had its share: (rung, private calls, stall, share).
STAGES = (
    (PREPARED, False, 400, 2000),
    (STAND_INS, False, 300, 1500),
    (COLLABORATORS, False, 600, 3000),
)
_SIMPLIFIERS = (
    mutations.remove_part, mutations.make_real, mutations.make_public, mutations.remove_part,
)  # fmt: skip


class Island:
    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        settings: SearchSettings,
        controllers: list[list[int]],
        link: Link,
    ) -> None:
        context = self._context = Context(catalogue, executor, settings, controllers, link)
        self._exchange = Exchange(context)
        trials = self._trials = Trials(context, self._exchange.before_execution)
        self._runner, self._keeper, self._pace = trials.runner, trials.keeper, trials.runner.pace
        self._intake = Intake(context, trials)
        self._type_guards = TypeGuards(context, trials)
        self._portfolio = Portfolio(weights(context), context.rng, context.can("schedule"))
        # No distance leads to a difference between versions, so that search needs variety.
        self._roaming = 0.6 if isinstance(executor, ComparingExecutor) else 0.06
        self._next_frontier = FIRST_FRONTIER if settings.frontier else math.inf
        self._clue_tries: dict[tuple[str, int, int], int] = {}
        self._stage = 0
        self._spent_on_clues = 0.0
        self._stage_began = self._last_gain = 0.0

    def run(self) -> str:
        try:
            self._exchange.now()
            self._begin()
            while True:
                self._step()
        except Stop as stop:
            self._exchange.report()
            return str(stop.args[0])

    def _begin(self) -> None:
        context = self._context
        self._enter_stage(0)
        self._keeper.cover(context.catalogue.subject.covered_at_import)
        self._read_inboxes()
        if not context.can("search"):
            self._take_only_seeds()
        self._runner.start_afresh()
        if context.can("harvest"):
            for case in safely(harvest, context.values) or ():
                self._intake.admit(case)
        self._enter_stage(0)

    def _take_only_seeds(self) -> None:
        """The ablation that shows what replayed replies cover with no search at all."""
        while self._exchange.model_has_turns:
            self._context.link.plateau([])
            self._exchange.now()
            self._read_inboxes()
        raise Stop(SATURATED)

    def _enter_stage(self, stage: int) -> None:
        context = self._context
        rung, private, _, _ = (*STAGES, (COLLABORATORS, True, 0, 0))[stage]
        context.values.rung = min(rung, context.settings.highest_rung)
        context.values.may_call_private = private
        self._stage = stage
        self._stage_began = self._last_gain = self._pace.spent
        self._clue_tries.clear()
        self._trials.forget_failures()
        context.population.effort[:] = [0] * len(context.goals.items)

    def _read_inboxes(self) -> None:
        while self._exchange.unread:
            self._intake.read(self._exchange.unread.pop(0))

    def _step(self) -> None:
        keeper, pace, population = self._keeper, self._pace, self._context.population
        gained, spent = keeper.gained, pace.spent
        self._read_inboxes()
        population.refresh()
        if keeper.fresh and self._spent_on_clues <= CLUE_SHARE * spent:
            self._follow_clues(keeper.fresh.pop())
            self._spent_on_clues += pace.spent - spent
        elif population.current and self._context.rng.random() < 0.93:
            self._pursue(population.neglected_goal())
        else:
            self._simplify()
        if pace.spent == spent:  # nothing could be made; time must pass all the same
            self._runner.start_afresh()
            self._trials.attempt(self._any_case())
        if keeper.gained >= gained + 1:
            self._last_gain = pace.spent
        self._review()

    def _any_case(self) -> Node:
        context, values = self._context, self._context.values
        allowed = [t for t in context.catalogue.targets if values.may_call_private or not t.private]
        targets = context.doors or allowed
        if not targets and self._stage < len(STAGES):
            self._enter_stage(len(STAGES))
            return self._any_case()
        case = safely(steps.new_case, values, context.rng.choice(targets)) if targets else None
        return case or nodes.case([])

    def _review(self) -> None:
        context, exchange, pace = self._context, self._exchange, self._pace
        population, discoveries = context.population, context.discoveries
        if self._stage < len(STAGES):
            _, _, stall, share = STAGES[self._stage]
            if pace.spent > min(self._last_gain + stall, self._stage_began + share):
                self._type_guards.probe()
                self._enter_stage(self._stage + 1)
        complete = not context.aimed & ~population.covered
        if not complete and discoveries.at_plateau():
            self._type_guards.probe()
            context.link.plateau(stuck_goals(context, self._runner, exchange.model_has_turns))
            exchange.now()
        if not complete and pace.spent > self._next_frontier:
            context.link.frontier(stuck_goals(context, self._runner, explained=True))
            self._next_frontier = FIRST_FRONTIER + FRONTIER_GROWTH * pace.spent
        if not context.settings.early_stop or exchange.unread:
            return
        if complete and (pace.spent > self._last_gain + POLISH or not population.archive):
            raise Stop(ALL_COVERED)
        if not exchange.model_has_turns and discoveries.saturated(len(population.current)):
            raise Stop(SATURATED)

    def _pursue(self, number: int) -> None:
        context, trials, keeper, pace = self._context, self._trials, self._keeper, self._pace
        population, goal = context.population, context.goals.items[number]
        context.values.near = context.catalogue.facts(goal.scope).constants
        parent = population.select(number)
        if population.novel and context.rng.random() < self._roaming:
            parent = context.rng.choice(population.novel)
        began = pace.spent
        pursuit = None
        if parent:
            pursuit = Pursuit(context, trials, number, goal, parent, context.editor(parent))
        for _ in range(OFFSPRING if pursuit else 2):
            gained, spent = keeper.gained, pace.spent
            name = self._portfolio.choose() if pursuit else "fresh"
            if pursuit is None:
                entering.enter(context, trials, goal)
            else:
                self._runner.descend_from(pursuit.parent)
                if case := OPERATORS[name].apply(pursuit):
                    trials.attempt(case, OPERATORS[name].persistence)
            self._portfolio.credit(name, keeper.gained - gained, pace.spent - spent)
            if population.closest[number] < 0 or pace.spent > began + 20 * OFFSPRING:
                break
        population.effort[number] += int(pace.spent - began) + OFFSPRING

    def _follow_clues(self, individual: Individual) -> None:
        """A test that found something new stands where no clue has yet been tried."""
        context, catalogue = self._context, self._context.catalogue
        self._runner.descend_from(individual)
        followed = 0
        for clue in reversed(self._runner.inspect(individual).clues):
            key = (clue.kind, clue.line, clue.goal)
            tries = self._clue_tries.get(key, 0)
            is_covered = clue.goal >= 0 and context.population.closest[clue.goal] < 0
            if is_covered or tries >= CLUE_TRIES * (2 if clue.goal >= 0 else 1):
                continue
            self._clue_tries[key] = tries + 1
            context.values.near = catalogue.facts(catalogue.scope_at(clue.line)).constants
            if case := safely(clue.edit):
                self._trials.attempt(case, 0.7)
                followed += 1
                if followed == MAX_CLUES_AT_ONCE:
                    break
        if case := guided.using_result(context, self._runner, individual):
            self._trials.attempt(case, 1.0)

    def _simplify(self) -> None:
        """Look for a smaller or more real test for a goal that is already covered."""
        context = self._context
        archive, values = context.population.archive, context.values
        if not archive:
            return
        numbers = context.rng.choices(list(archive), k=3)
        number = max(numbers, key=lambda goal: archive[goal].rank[:3])
        parent, goal = archive[number], context.goals.items[number]
        self._runner.descend_from(parent)
        rung, private = values.rung, values.may_call_private
        values.rung = PREPARED if parent.rank[2] < BOUNDARY else min(rung, STAND_INS)
        values.may_call_private = False
        for simplify in _SIMPLIFIERS:
            if case := safely(simplify, context.editor(parent), goal):
                self._trials.attempt(case, 0.05, compete=True)
        if case := entering.fresh_case(context, goal):
            self._trials.attempt(case, 0.05, compete=True)
        values.rung, values.may_call_private = rung, private
