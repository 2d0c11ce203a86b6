"""One worker's search: two populations that share its time, and when to stop.

The first holds only clean cases, and a goal is finished once it gets there. The second is the
scaffold: it may use any means, so it reaches more, and shows the first what a goal needs.
"""

from __future__ import annotations

import math

from ..execution.executor import Executor
from ..instrument.goals import ids_of
from ..subject.catalogue import Catalogue
from ..testcase.nodes import Node
from .evolution import PATCHING_STAGE, Evolution
from .inputs.harvest import harvest
from .link import ALL_COVERED, DOUBTFUL, SATURATED, Inbox, Link, SearchSettings
from .observed.seen_types import MAX_WATCHED
from .operators import entering, entrances
from .operators.cleaning import cleaned
from .running.context import Context, safely
from .running.exchange import Exchange, Stop
from .running.frontier import stuck_goals
from .running.population import Individual

FIRST_FRONTIER, FRONTIER_GROWTH = 1000, 1.4  # cost spent before each report of it
FIRST_ASKING = 15_000  # cost, about three seconds, after which the model is asked in any case
POLISH = 1500  # cost spent on simpler tests once every goal is finished
# A population's share halves when it has spent this much in vain, down to a floor.
PATIENCE, LEAST_WEIGHT = 2500, 0.2
CLEANINGS = 3  # guesses at a clean form of each new scaffold, at once


class Island:
    """Runs until it is told to stop, or has nothing left to gain. It reports every find at once."""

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
        self._main = Evolution(context, self._exchange)
        self._scaffold: Evolution | None = None
        self._lead = 0.0  # how much more than its share the main population has had
        self._ask_by: float = FIRST_ASKING
        self._next_frontier = FIRST_FRONTIER if settings.frontier else math.inf

    def run(self) -> str:
        try:
            self._exchange.now()
            self._begin()
            while True:
                self._read_inboxes()
                self._step()
                self._pass_on()
                self._review()
        except Stop as stop:
            self._exchange.report()
            return str(stop.args[0])

    def _begin(self) -> None:
        context, main = self._context, self._main
        main.trials.selector.cover(context.catalogue.subject.covered_at_import)
        self._read_inboxes()
        if not context.can("search"):
            self._take_only_seeds()
        main.resume()
        examples = safely(harvest, context.values) if context.can("harvest") else None
        for number, case in enumerate(examples or ()):
            evolution = self._suited_to(case)
            evolution.resume()
            evolution.intake.admit(case)
            if number < MAX_WATCHED:
                evolution.trials.runner.watch(case, is_authored=True)
        main.resume()
        entering.try_each_route(context, main.trials)
        entrances.knock(context, main.trials)
        main.enter_stage(0)

    def _take_only_seeds(self) -> None:
        """The ablation that shows what replayed replies cover with no search at all."""
        while self._exchange.model_has_turns:
            self._context.link.plateau([])
            self._exchange.now()
            self._read_inboxes()
        raise Stop(SATURATED)

    def _read_inboxes(self) -> None:
        while self._exchange.unread:
            inbox = self._exchange.unread.pop(0)
            self._main.resume()
            self._main.intake.read(inbox._replace(migrants=(), starts=(), seeds=()))
            letters = [
                *((each.case, Inbox(migrants=(each,))) for each in inbox.migrants),
                *((each, Inbox(starts=(each,))) for each in inbox.starts),
                *((each.case, Inbox(seeds=(each,))) for each in inbox.seeds),
            ]
            for case, letter in letters:
                evolution = self._suited_to(case)
                evolution.resume()
                evolution.intake.read(letter)

    def _suited_to(self, case: Node) -> Evolution:
        return self._main if self._context.allows(case) else self._started_scaffold()

    def _started_scaffold(self) -> Evolution:
        if self._scaffold is None:
            self._main.trials.selector.news.clear()  # it starts from all that is known
            context = self._context.for_scaffold()
            self._exchange.count(context)
            self._scaffold = Evolution(context, self._exchange, PATCHING_STAGE)
        return self._scaffold

    def _step(self) -> None:
        main, scaffold = self._main, self._scaffold
        if self._context.is_clean and main.stage >= PATCHING_STAGE and not main.is_complete:
            scaffold = self._started_scaffold()
        if scaffold is None or scaffold.is_complete or main.is_complete:
            main.step()
        elif self._lead > 0:
            self._lead -= scaffold.step() / _weight(scaffold)
        else:
            self._lead += main.step() / _weight(main)

    def _pass_on(self) -> None:
        """Each population learns what the other has found."""
        main, scaffold = self._main, self._scaffold
        while scaffold and (main.trials.selector.news or scaffold.trials.selector.news):
            if main.trials.selector.news:
                scaffold.adopt(main.trials.selector.news.popleft())
            else:
                self._learn_from(scaffold.trials.selector.news.popleft())

    def _learn_from(self, found: Individual) -> None:
        context, main = self._context, self._main
        if found.rank.smell <= DOUBTFUL:
            return main.adopt(found)
        unfinished = ids_of(found.mask & context.population.missing)
        new = [number for number in unfinished if number not in context.scaffolds]
        context.scaffolds.update(dict.fromkeys(new, found.case))
        main.resume()
        for _ in range(CLEANINGS if new else 0):
            if case := safely(cleaned, context, found.case, context.goals.items[new[-1]]):
                main.trials.attempt(case, 0.5)
        return None

    def _review(self) -> None:
        context, exchange, main = self._context, self._exchange, self._main
        runner, spent = main.trials.runner, main.trials.runner.pace.spent
        is_stalled = not main.is_complete and context.discoveries.at_plateau()
        if is_stalled:
            main.probe_type_guards()
        # A slow or busy search may never stall, and a reply needs time to arrive.
        is_due = exchange.model_has_turns and (spent > self._ask_by or main.is_complete)
        if is_stalled or (is_due and self._ask_by < math.inf):
            self._ask_by = math.inf
            context.link.plateau(stuck_goals(context, runner, exchange.model_has_turns))
            exchange.now()
        if not main.is_complete and spent > self._next_frontier:
            main.resume()
            context.link.frontier(stuck_goals(context, runner, explained=True))
            self._next_frontier = FIRST_FRONTIER + FRONTIER_GROWTH * spent
        if not context.settings.early_stop or exchange.unread:
            return
        if main.is_complete and (main.idle > POLISH or not context.population.archive):
            raise Stop(ALL_COVERED)
        if not exchange.model_has_turns and main.is_saturated:
            if self._scaffold and self._scaffold.is_complete:
                raise Stop(ALL_COVERED)
            if not self._scaffold or self._scaffold.is_saturated:
                raise Stop(SATURATED)
            self._lead = max(self._lead, 1)


def _weight(evolution: Evolution) -> float:
    return max(LEAST_WEIGHT, PATIENCE / (PATIENCE + evolution.idle))
