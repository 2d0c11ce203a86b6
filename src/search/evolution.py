"""One evolving population: chooses a goal, a parent and an operator, over and over."""

from __future__ import annotations

from ..execution.comparing import ComparingExecutor
from ..testcase import nodes
from ..testcase.nodes import BOUNDARY, COLLABORATORS, PREPARED, STAND_INS, Node
from .adapters.frameworks import frameworks
from .editor import Editor
from .inputs import awkward, steps
from .inputs.values import Means
from .operators import entering, guided, mutations
from .operators.portfolio import Portfolio
from .operators.pursuit import Pursuit
from .operators.table import OPERATORS, weights
from .operators.type_guards import TypeGuards
from .running.context import Context, safely
from .running.exchange import Exchange
from .running.population import Individual
from .running.trials import Trials
from .seeds.intake import Intake
from .sites import View

OFFSPRING = 8  # from one parent at a time, which spreads the cost of choosing it
CLUE_TRIES = 2  # for each clue, as soon as it is seen; later only by chance
MAX_CLUES_AT_ONCE = 40
MAX_CLUE_COST = 600  # at once, so that the share below holds where tests are slow
CLUE_SHARE = 0.55  # of the time at most, or one slow function would starve the others
# The ladder is climbed a stage at a time, so that most goals are first reached from low down.
# A stage ends when it stalls or has had its share: (rung, private calls, stall, share).
STAGES = (
    (PREPARED, False, 400, 2000),
    (STAND_INS, False, 300, 1500),
    (COLLABORATORS, False, 600, 3000),
)
PATCHING_STAGE = 2
_LAST_STAGE = (COLLABORATORS, True, 0, 0)
_SIMPLIFIERS = (
    mutations.remove_part, mutations.make_real, mutations.make_public, mutations.remove_part,
)  # fmt: skip


class Evolution:
    """Breeds one population, with means that widen a stage at a time and never narrow.

    Each `step` follows the clues of a new find, pursues an open goal, or simplifies a covered one.
    """

    def __init__(self, context: Context, exchange: Exchange, stage: int = 0) -> None:
        self._context = context
        trials = self.trials = Trials(context, exchange.before_execution)
        self._runner, self._selector, self._pace = (
            trials.runner,
            trials.selector,
            trials.runner.pace,
        )
        self.intake = Intake(context, trials)
        self._type_guards = TypeGuards(context, trials)
        self._portfolio = Portfolio(weights(context), context.rng, context.can("schedule"))
        # No distance leads to a difference between versions, so that search needs variety.
        self._changed = (
            context.executor.changed if isinstance(context.executor, ComparingExecutor) else 0
        )
        self._roaming = 0.6 if self._changed else 0.06
        self._clue_tries: dict[tuple[str, int, int], int] = {}
        self._spent_on_clues = 0.0
        libraries = frameworks(context.catalogue)  # or mocks would come after a dozen requests
        self._patience = context.settings.patience * (libraries.slowness if libraries.routes else 1)
        self.enter_stage(stage)

    @property
    def is_complete(self) -> bool:
        return not self._context.aimed & ~self._context.population.covered

    @property
    def is_saturated(self) -> bool:
        return self._context.discoveries.saturated(len(self._context.population.current))

    @property
    def idle(self) -> float:
        """The cost spent since it last found something."""
        return self._pace.spent - self._last_gain

    def resume(self) -> None:
        """Call before any use: the other population may have had the time since."""
        self._pace.resume()
        self._runner.start_afresh()

    def enter_stage(self, stage: int) -> None:
        self.stage, context = stage, self._context
        rung, private, _, _ = (*STAGES, _LAST_STAGE)[stage]
        rung, is_clean = min(rung, context.settings.highest_rung), context.is_clean
        context.values = context.values.within(Means(rung, is_clean, private and not is_clean))
        self.resume()
        self._stage_began = self._last_gain = self._pace.spent
        self._clue_tries.clear()
        self.trials.forget_failures()
        self._context.population.effort[:] = [0] * len(self._context.goals.items)

    def adopt(self, found: Individual) -> None:
        """A case that the other population has found and confirmed."""
        if found.mask & self._context.population.missing:
            self.resume()
            self._runner.descend_from(found)
            self._context.discoveries.note_goal()
            self._selector.cover(found.mask)
            self._selector.adopt(found.case, self._runner.execute(found.case))

    def probe_type_guards(self) -> None:
        self.resume()
        self._type_guards.probe()

    def step(self) -> float:
        """Returns what it cost."""
        selector, pace, population = self._selector, self._pace, self._context.population
        self.resume()
        gained, spent = selector.gained, pace.spent
        population.refresh()
        if selector.fresh and self._spent_on_clues <= CLUE_SHARE * spent:
            self._follow_clues(selector.fresh.pop())
            self._spent_on_clues += pace.spent - spent
        elif population.current and self._context.rng.random() < 0.93:
            self._pursue(population.neglected_goal())
        else:
            self._simplify()
        if pace.spent == spent:  # nothing could be made; time must pass all the same
            self._runner.start_afresh()
            self.trials.attempt(self._any_case())
        if selector.gained >= gained + 1:
            self._last_gain = pace.spent
        if self.stage < len(STAGES):
            stall, share = (cost * self._patience for cost in STAGES[self.stage][2:])
            if pace.spent > min(self._last_gain + stall, self._stage_began + share):
                self._type_guards.probe()
                self.enter_stage(self.stage + 1)
        return pace.spent - spent

    def _any_case(self) -> Node:
        context, values = self._context, self._context.values
        allowed = [
            t for t in context.catalogue.routines if values.may_call_private or not t.private
        ]
        routines = context.via or allowed
        if not routines and self.stage < len(STAGES):
            self.enter_stage(len(STAGES))
            return self._any_case()
        case = safely(steps.new_case, values, context.rng.choice(routines)) if routines else None
        return case or nodes.case([])

    def _pursue(self, number: int) -> None:
        context, trials, selector, pace = self._context, self.trials, self._selector, self._pace
        population, goal = context.population, context.goals.items[number]
        context.values.aim_at(goal.scope)
        parent = population.select(number)
        if population.novel and context.rng.random() < self._roaming:
            near = [each for each in population.novel if each.mask & self._changed]
            parent = context.rng.choice(near or population.novel)
        began = pace.spent
        pursuit = None
        if parent:
            pursuit = Pursuit(context, trials, number, goal, parent, context.editor(parent))
        for _ in range(OFFSPRING if pursuit else 2):
            gained, spent = selector.gained, pace.spent
            name = self._portfolio.choose() if pursuit else "fresh"
            if pursuit is None:
                entering.enter(context, trials, goal)
            else:
                self._runner.descend_from(pursuit.parent)
                if case := OPERATORS[name].apply(pursuit):
                    trials.offer(case, OPERATORS[name].persistence)
            self._portfolio.credit(name, selector.gained - gained, pace.spent - spent)
            if population.closest[number] < 0 or pace.spent > began + 20 * OFFSPRING:
                break
        population.effort[number] += int(pace.spent - began) + OFFSPRING

    def _follow_clues(self, individual: Individual) -> None:
        """A test that found something new stands where no clue has yet been tried."""
        context, catalogue = self._context, self._context.catalogue
        self._runner.descend_from(individual)
        if context.catalogue.annotations.records and not (
            individual.stopped or context.is_scaffold
        ):
            self._runner.watch(individual.case)
        followed, until = 0, self._pace.spent + MAX_CLUE_COST
        for clue in reversed(self._runner.inspect(individual).clues):
            key = (clue.kind, clue.line, clue.goal)
            tries = self._clue_tries.get(key, 0)
            is_covered = clue.goal >= 0 and context.population.closest[clue.goal] < 0
            if is_covered or tries >= CLUE_TRIES * (2 if clue.goal >= 0 else 1):
                continue
            self._clue_tries[key] = tries + 1
            context.values.aim_at(catalogue.scope_at(clue.line))
            if case := safely(clue.edit):
                self.trials.attempt(case, 0.7)
                followed += 1
                if self._pace.spent > until:
                    self._selector.fresh.appendleft(individual)  # for the rest of its clues
                if followed == MAX_CLUES_AT_ONCE or self._pace.spent > until:
                    break
        if case := guided.using_result(context, self._runner, individual):
            self.trials.attempt(case, 1.0)
        if individual.mask & self._changed and individual not in self._selector.fresh:
            self._try_awkward_values(individual)

    def _try_awkward_values(self, individual: Individual) -> None:
        """Each in turn, since chance leaves most untried on a rare way through a changed line."""
        editor, until = self._context.editor(individual), self._pace.spent + MAX_CLUE_COST
        for site in reversed(editor.view.sites):
            for _, node in awkward.neighbours(site.node):
                if self._pace.spent < until and (case := editor.put(site, node)):
                    self.trials.attempt(case)

    def _simplify(self) -> None:
        """Look for a smaller or more real test for a goal that is already covered."""
        context = self._context
        archive, values = context.population.archive, context.values
        if not archive:
            return
        numbers = context.rng.choices(list(archive), k=3)
        number = max(numbers, key=lambda goal: archive[goal].rank._replace(size=0))
        parent, goal = archive[number], context.goals.items[number]
        self._runner.descend_from(parent)
        rung = PREPARED if parent.rank.rung < BOUNDARY else min(values.rung, STAND_INS)
        plain = values.within(Means(rung, values.is_clean))
        editor = Editor(plain, context.editor(parent).view)
        for simplify in _SIMPLIFIERS:
            if case := safely(simplify, editor, goal):
                self.trials.attempt(case, 0.05, compete=True)
        if parent.rank.oddities and (case := safely(self._with_usual_value, parent.case)):
            self.trials.attempt(case, 0.05, compete=True)
        if case := entering.fresh_case(context.with_values(plain), goal):
            self.trials.attempt(case, 0.05, compete=True)

    def _with_usual_value(self, case: Node) -> Node | None:
        context = self._context
        view = View(case, context.catalogue, meant=True)
        site = context.rng.choice(context.ordinariness.misfits(view) or view.sites)
        return nodes.replace(case, site.path, context.values.for_slot(site.name, site.hint))
