"""One evolving population: chooses a goal, a parent and an operator, over and over."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from random import Random
from time import monotonic

from ..execution.comparing import ComparingExecutor
from ..execution.executor import FUEL, Executor
from ..instrument.goals import Goal, mask_of
from ..subject.catalogue import Catalogue, Target
from ..testcase import nodes
from ..testcase.nodes import BOUNDARY, COLLABORATORS, PREPARED, STAND_INS, Node
from . import link as links
from .aims import goals_for
from .allotment import Schedule
from .clues import patches
from .editor import Clue, Editor
from .frontier import stuck_goals
from .harvest import harvest
from .inputs import steps
from .intake import Seeding
from .link import Aim, Discovery, Inbox, Link, Progress, SearchSettings
from .operators import crash_inputs, local, mutations, structures
from .operators.type_guards import TypeGuards
from .population import Individual, Population
from .review import reviewed
from .sites import View
from .trials import Trials

EXCHANGE_EVERY = 250  # executions
EXCHANGE_SECONDS = 0.25  # when tests are slow
OFFSPRING = 8  # from one parent at a time, which spreads the cost of choosing it
CLUE_TRIES = 2  # for each clue, as soon as it is seen; later only by chance
MAX_CLUES_AT_ONCE = 40
CLUE_SHARE = 0.55  # of the time at most, or one slow function would starve the others
MAX_CHAIN = 8
FIRST_FRONTIER, FRONTIER_GROWTH = 1000, 1.4  # cost spent before each report of it
POLISH = 1500  # cost spent on simpler tests once every goal is covered
# The ladder is climbed a stage at a time, so that most goals are first reached from low down.
# A stage ends when it stalls or has had its share: (rung, private calls, stall, share).
STAGES = (
    (PREPARED, False, 400, 2000),
    (STAND_INS, False, 300, 1500),
    (COLLABORATORS, False, 600, 3000),
)

_BLIND: dict[str, Callable[[Editor, Goal], Node | None]] = {
    "nudge": mutations.nudge,
    "replace": mutations.replace_value,
    "argument": mutations.add_argument,
    "attribute": mutations.set_attribute,
    "remove": mutations.remove_part,
    "step": mutations.add_step,
    "regenerate": structures.regenerate,
    "perturb": structures.perturb,
    "spoil": crash_inputs.spoil,
}
_PRIORS = {
    "nudge": 20, "replace": 20, "argument": 7, "attribute": 5, "remove": 5, "step": 7, "cross": 7,
    "clue": 14, "chain": 2, "mend": 2, "patch": 5, "fresh": 5, "follow": 1, "local": 0.3,
    "regenerate": 6, "perturb": 8, "spoil": 25,
}  # fmt: skip
_SWITCHES = {
    "local": "local",
    "patch": "world",
    "regenerate": "structures",
    "perturb": "structures",
}
_SIMPLIFIERS = (
    mutations.remove_part, mutations.make_real, mutations.make_public, mutations.remove_part,
)  # fmt: skip
_MAKE_SEQUENCES = ("step", "follow", "attribute")
ALGORITHM_BOOST = 4  # of the structural operators, where the module's functions take lists


class _Stop(BaseException):
    """Unwinds whichever operator is running when the search must end."""


class Island:
    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        settings: SearchSettings,
        controllers: list[list[int]],
        link: Link,
    ) -> None:
        self._catalogue, self._executor, self._settings, self._link = (
            catalogue,
            executor,
            settings,
            link,
        )
        self._rng = Random(settings.seed)
        self._goals = catalogue.subject.goals.items
        self._aimed, wanted = goals_for(catalogue, settings)
        self.population = Population(catalogue.subject.goals, controllers, wanted, self._rng)
        self.trials = Trials(catalogue, executor, settings, self.population, link, self._rng)
        self.trials.before_execution = self._before_execution
        self._values = self.trials.values
        self._seeding = Seeding(catalogue, self.trials, self.population, settings.highest_rung)
        self._type_guards = TypeGuards(self._goals, self.trials, self.population)
        priors = {n: w for n, w in _PRIORS.items() if _SWITCHES.get(n) not in settings.without}
        if not any(objective.is_crash for objective in executor.objectives.values()):
            del priors["spoil"]
        for name in _MAKE_SEQUENCES if settings.via else ():
            del priors[name]
        for name in priors.keys() & {"regenerate", "perturb"}:
            priors[name] *= ALGORITHM_BOOST if structures.suits(catalogue) else 0.5
        # No distance leads to a difference between versions, so that search needs variety.
        self._roaming = 0.6 if isinstance(executor, ComparingExecutor) else 0.06
        self._next_frontier = FIRST_FRONTIER if settings.frontier else math.inf
        self.schedule = Schedule(priors, self._rng, adaptive="schedule" not in settings.without)
        self._clue_tries: dict[tuple[str, int, int], int] = {}
        self._inboxes: list[Inbox] = []
        self._model_has_turns = False
        self._next_exchange, self._exchange_by = 0, 0.0
        self._stage = 0
        self._spent_on_clues = 0.0
        self._stage_began = self._last_gain = 0.0

    def run(self) -> str:
        try:
            self._exchange()
            self._begin()
            while True:
                self._step()
        except _Stop as stop:
            self._link.exchange(self._progress())
            return str(stop.args[0])

    def _progress(self) -> Progress:
        found = self.trials.discoveries
        return Progress(
            found.executions, len(found.paths), found.plateaus, min(found.estimate, 1.0)
        )

    def _before_execution(self) -> None:
        executions = self.trials.discoveries.executions
        if executions == self._settings.max_executions:
            raise _Stop(links.EXECUTIONS_SPENT)
        if executions >= self._next_exchange or monotonic() > self._exchange_by:
            self._exchange()
        self._link.beat()

    def _exchange(self) -> None:
        self._next_exchange = self.trials.discoveries.executions + EXCHANGE_EVERY
        self._exchange_by = monotonic() + EXCHANGE_SECONDS
        inbox = self._link.exchange(self._progress())
        if inbox.stop:
            raise _Stop(inbox.stop)
        self._model_has_turns = inbox.model_has_turns
        if inbox.seeds or inbox.literals or inbox.migrants or inbox.starts or inbox.samples:
            self._inboxes.append(inbox)

    def _begin(self) -> None:
        self._enter_stage()
        self.trials.cover(self._catalogue.subject.covered_at_import)
        self._read_inboxes()
        if "search" in self._settings.without:
            self._take_only_seeds()
        self._inherit(None)
        if "harvest" not in self._settings.without:
            for case in self.trials.edit(partial(harvest, self._values)) or ():
                self._seeding.admit(case)
        self._enter_stage()

    def _take_only_seeds(self) -> None:
        """The ablation that shows what replayed replies cover with no search at all."""
        while self._model_has_turns:
            self._link.plateau([])
            self._exchange()
            self._read_inboxes()
        raise _Stop(links.SATURATED)

    def _enter_stage(self) -> None:
        rung, private, _, _ = (*STAGES, (COLLABORATORS, True, 0, 0))[self._stage]
        self._values.rung = min(rung, self._settings.highest_rung)
        self._values.may_call_private = private
        self._stage_began = self._last_gain = self.trials.pace.spent
        self._clue_tries.clear()
        self.trials.forget_failures()
        self.population.effort[:] = [0] * len(self._goals)

    def _read_inboxes(self) -> None:
        while self._inboxes:
            inbox = self._inboxes.pop(0)
            for literal in inbox.literals:
                for part in nodes.walk(literal):
                    if part.kind == nodes.CONST:
                        self._values.add_constant(part.value, fresh=True)
            for migrant in inbox.migrants:
                self._adopt(migrant)
            self._values.samples += [group.children for group in inbox.samples]
            for case in inbox.starts:
                self._inherit(None)
                self._seeding.admit(case)
            for seed in inbox.seeds:
                self._inherit(None, links.FROM_SEED)
                outcome = self._seeding.admit(seed.case, seed.ticket)
                if outcome.accepted and self._seeding.is_unchanged(seed.case):
                    outcome = reviewed(self._executor, seed, outcome)
                self._link.tried(outcome)

    def _adopt(self, migrant: Discovery) -> None:
        new = mask_of(migrant.goals) & ~self.population.covered
        self._inherit(None, migrant.origin)
        self.trials.cover(mask_of(migrant.goals))
        if new:
            self.trials.discoveries.note_goal()
            self.trials.consider(migrant.case, self.trials.execute(migrant.case), compete=True)

    def _inherit(self, parent: Individual | None, origin: str = links.FROM_SEARCH) -> None:
        trials = self.trials
        if parent is None:
            trials.origin, trials.cost, trials.fuel = origin, 1, FUEL
        else:
            trials.cost, trials.fuel = parent.cost, parent.fuel
            trials.origin = origin if parent.origin == links.FROM_SEARCH else links.FROM_DESCENDANT

    def _step(self) -> None:
        trials, population = self.trials, self.population
        gained, spent = trials.gained, trials.pace.spent
        self._read_inboxes()
        population.refresh()
        if trials.fresh and self._spent_on_clues <= CLUE_SHARE * spent:
            self._follow_clues(trials.fresh.pop())
            self._spent_on_clues += trials.pace.spent - spent
        elif population.current and self._rng.random() < 0.93:
            self._pursue(self._choose_goal())
        else:
            self._simplify()
        if trials.pace.spent == spent:  # nothing could be made; time must pass all the same
            self._inherit(None)
            trials.attempt(self._any_case())
        if trials.gained >= gained + 1:
            self._last_gain = trials.pace.spent
        self._review()

    def _any_case(self) -> Node:
        may_call_private = self._values.may_call_private
        targets = [t for t in self._catalogue.targets if may_call_private or not t.private]
        targets = self.trials.doors or targets
        if not targets and self._stage < len(STAGES):
            self._stage = len(STAGES)
            self._enter_stage()
            return self._any_case()
        make = partial(steps.new_case, self._values, self._rng.choice(targets)) if targets else None
        return (make and self.trials.edit(make)) or nodes.case([])

    def _review(self) -> None:
        trials, population = self.trials, self.population
        if self._stage < len(STAGES):
            _, _, stall, share = STAGES[self._stage]
            if trials.pace.spent > min(self._last_gain + stall, self._stage_began + share):
                self._probe_type_guards()
                self._stage += 1
                self._enter_stage()
        complete = not self._aimed & ~population.covered
        if not complete and trials.discoveries.at_plateau():
            self._probe_type_guards()
            self._link.plateau(self._aims(self._model_has_turns))
            self._exchange()
        if not complete and trials.pace.spent > self._next_frontier:
            self._link.frontier(self._aims(explained=True))
            self._next_frontier = FIRST_FRONTIER + FRONTIER_GROWTH * trials.pace.spent
        if not self._settings.early_stop or self._inboxes:
            return
        if complete and (trials.pace.spent > self._last_gain + POLISH or not population.archive):
            raise _Stop(links.ALL_COVERED)
        if not self._model_has_turns and trials.discoveries.saturated(len(population.current)):
            raise _Stop(links.SATURATED)

    def _probe_type_guards(self) -> None:
        self._inherit(None)
        self._type_guards.probe()

    def _choose_goal(self) -> int:
        """The goal that has had least effort since it last came closer, of a few."""
        current, effort, random = self.population.current, self.population.effort, self._rng.random
        count = len(current)
        first, second, third = (current[int(random() * count)] for _ in range(3))
        return min(first, second, third, key=effort.__getitem__)

    def _pursue(self, number: int) -> None:
        trials, population, goal = self.trials, self.population, self._goals[number]
        self._values.near = self._catalogue.facts(goal.scope).constants
        parent = population.select(number)
        if population.novel and self._rng.random() < self._roaming:
            parent = self._rng.choice(population.novel)
        began = trials.pace.spent
        for _ in range(OFFSPRING if parent else 2):
            gained, spent = trials.gained, trials.pace.spent
            operator = self.schedule.choose() if parent else "fresh"
            self._inherit(parent)
            if parent is None:
                self._enter(goal)
            else:
                self._apply(operator, parent, number)
            self.schedule.credit(operator, trials.gained - gained, trials.pace.spent - spent)
            if population.closest[number] < 0 or trials.pace.spent > began + 20 * OFFSPRING:
                break
        population.effort[number] += int(trials.pace.spent - began) + OFFSPRING

    def _apply(self, operator: str, parent: Individual, number: int) -> None:
        trials, rng, goal = self.trials, self._rng, self._goals[number]
        editor = trials.editor(parent)
        persistence = 0.02
        if operator in _BLIND:
            case = trials.edit(partial(_BLIND[operator], editor, goal))
            if operator in ("argument", "attribute"):
                persistence = 0.15
        elif operator == "cross":
            mate = self.population.select(self._choose_goal()) if rng.random() < 0.6 else None
            mate = mate or rng.choice(self.population.novel or [parent])
            case = trials.edit(partial(mutations.cross, editor, trials.editor(mate).view))
        elif operator == "clue":
            case, persistence = self._from_clue(trials.inspect(parent), number), 0.2
        elif operator == "chain":
            return self._chain(parent, number)
        elif operator == "patch":
            if self._values.rung >= STAND_INS and goal.scope:
                trials.inspect(parent) if self._catalogue.facts(goal.scope).handlers else None
            case, persistence = (
                trials.edit(partial(patches.aim_at, editor, trials.ranking, goal)),
                0.3,
            )
        elif operator == "fresh":
            return self._enter(goal)
        elif operator == "follow":
            case, persistence = self._follow_up(parent), 0.5
        elif operator == "mend":
            if parent.stopped:
                trials.inspect(parent)
                trials.mend(parent.case, parent.run)
            return
        else:
            return self._climb(editor, number)
        if case is not None:
            trials.attempt(case, persistence)

    def _from_clue(self, clues: list[Clue], number: int) -> Node | None:
        if not clues:
            return None
        goal, rng = self._goals[number], self._rng
        roll = rng.random()
        if roll < 0.45:
            clues = [c for c in clues if goal.line <= c.line <= goal.end_line] or clues
        elif roll < 0.75:
            clues = [c for c in clues if goal.line - 12 <= c.line <= goal.end_line] or clues
        return self.trials.edit(rng.choice(clues).edit)

    def _chain(self, parent: Individual, number: int) -> None:
        """Several clues in a row, for a goal that no single edit brings any closer."""
        trials, case = self.trials, parent.case
        clues, mask = trials.inspect(parent), parent.run.mask
        for _ in range(self._rng.randint(2, MAX_CHAIN)):
            edited = self._from_clue(clues, number)
            if edited is None:
                continue
            run, found = trials.retrace(edited, mask)
            if run.mask >> 8 * number & 1 or run.mask & ~self.population.reached:
                trials.attempt(edited, 1.0)
                return
            if (mask & ~run.mask).bit_count() <= (run.mask & ~mask).bit_count() + 1:
                case, clues, mask = edited, found, run.mask
        if case is not parent.case:
            trials.attempt(case, 0.3)

    def _follow_clues(self, individual: Individual) -> None:
        """A test that found something new stands where no clue has yet been tried."""
        trials, closest = self.trials, self.population.closest
        self._inherit(individual)
        followed = 0
        for clue in reversed(trials.inspect(individual)):
            key = (clue.kind, clue.line, clue.goal)
            tries = self._clue_tries.get(key, 0)
            if tries >= CLUE_TRIES * (2 if clue.goal >= 0 else 1) or (
                clue.goal >= 0 and closest[clue.goal] < 0
            ):
                continue
            self._clue_tries[key] = tries + 1
            self._values.near = self._catalogue.facts(self._catalogue.scope_at(clue.line)).constants
            if case := trials.edit(clue.edit):
                trials.attempt(case, 0.7)
                followed += 1
                if followed == MAX_CLUES_AT_ONCE:
                    break
        if case := self._follow_up(individual):
            trials.attempt(case, 1.0)

    def _follow_up(self, parent: Individual) -> Node | None:
        self.trials.inspect(parent)
        result = parent.run.results.get(len(parent.case.children) - 1)
        if result is None or len(parent.case.children) >= mutations.MAX_STEPS:
            return None
        return self.trials.edit(partial(steps.follow_up, self._values, parent.case, result))

    def _enter(self, goal: Goal) -> None:
        """Try to get into the goal's function: anew, or through what its definition returned."""
        self._inherit(None)
        if case := self._fresh_case(goal):
            if "structures" not in self._settings.without and self._rng.random() < 0.3:
                editor = Editor(self._values, View(case, self._catalogue))
                has_lists = any(site.node.kind == nodes.LIST for site in editor.view.sites)
                case = (has_lists and structures.regenerate(editor, goal)) or case
            self.trials.attempt(case, 0.5)

    def _fresh_case(self, goal: Goal) -> Node | None:
        target = self._way_into(goal.scope.partition(".<locals>")[0])
        if target is None:
            return None
        if target.owner and self.population.novel and self._rng.random() < 0.25:
            # The set-up that served one method probably serves its neighbours.
            other = self.trials.editor(self._rng.choice(self.population.novel))
            if (receiver := steps.receiver_for(other.view, target)) and not other.case.children[
                -1
            ].value:
                step = self.trials.edit(partial(steps.action, self._values, target, receiver))
                return step and nodes.replace(other.case, (len(other.case.children) - 1,), step)
        return self.trials.edit(partial(steps.new_case, self._values, target))

    def _way_into(self, scope: str) -> Target | None:
        rng, catalogue = self._rng, self._catalogue
        if self.trials.doors:
            return rng.choice(self.trials.doors)
        for _ in range(4):
            own = catalogue.by_scope.get(scope)
            target = rng.choice(own) if own else None
            direct = target is not None and (not target.private or self._values.may_call_private)
            callers = catalogue.callers(scope)
            if direct and (not callers or rng.random() < 0.85):
                return target
            if not callers:
                break
            scope = rng.choice(callers).scope
        return None

    def _climb(self, editor: Editor, number: int) -> None:
        wanted = (number, *self._catalogue.subject.goals.deciders[number])

        def distance(case: Node) -> float:
            run = self.trials.attempt(case)
            if run.mask >> 8 * number & 1:
                return 0.0
            return min(run.distances.get(goal, math.inf) for goal in wanted)

        if (start := distance(editor.case)) < math.inf:
            local.climb(editor, distance, start)

    def _simplify(self) -> None:
        """Look for a smaller or more real test for a goal that is already covered."""
        archive, trials = self.population.archive, self.trials
        if not archive:
            return
        numbers = self._rng.choices(list(archive), k=3)
        number = max(numbers, key=lambda goal: archive[goal].rank[:3])
        parent, goal = archive[number], self._goals[number]
        self._inherit(parent)
        rung, private = self._values.rung, self._values.may_call_private
        self._values.rung = PREPARED if parent.rank[2] < BOUNDARY else min(rung, STAND_INS)
        self._values.may_call_private = False
        editor = trials.editor(parent)
        for operator in _SIMPLIFIERS:
            if case := trials.edit(partial(operator, editor, goal)):
                trials.attempt(case, 0.05, compete=True)
        if case := self._fresh_case(goal):
            trials.attempt(case, 0.05, compete=True)
        self._values.rung, self._values.may_call_private = rung, private

    def _aims(self, explained: bool) -> list[Aim]:
        return stuck_goals(self._executor, self.trials, self.population, explained)
