"""A live model as a source: what to ask next, when to send feedback, and when to stop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from ..model import faults
from ..model.asking import Model
from ..model.faults import Fault
from ..model.styles import STYLES
from ..model.summary import ModelSummary
from ..search.link import Aim
from .briefing import Briefing
from .cache import ReplyCache
from .choosing import StyleChooser
from .prompts import Question
from .questions import GoalMap
from .reply import Reply
from .requests import Asker
from .salvage import takes_literals
from .units import Unit

# Fresh starts on one branch: two cheap styles, then perhaps a plan.
CONVERSATIONS = 3
# Replies in a row that gain nothing, before requests go one at a time and before they end.
# The second allows two branches all their turns at the default --max-rounds.
SLOW_AFTER = 6
STOP_AFTER = 18


@dataclass
class _Branch:
    aim: Aim
    turns: int = 0  # requests that were answered
    styles: list[str] = field(default_factory=list)  # one for each conversation
    busy: bool = False
    failed: Reply | None = None  # waits to go back with feedback
    unit: Unit | None = None  # if it stands for all the open goals of whole functions

    def is_open(self, covered: Collection[int]) -> bool:
        return any(
            goal not in covered for goal in (self.unit.goals if self.unit else [self.aim.goal])
        )

    @property
    def has_turns(self) -> bool:
        return bool(
            self.busy or self.failed or len(self.styles) < (1 if self.unit else CONVERSATIONS)
        )


class Live:
    def __init__(
        self,
        model: Model,
        asker: Asker,
        cache: ReplyCache,
        goals: GoalMap,
        seed: int,
        briefing: Briefing | None = None,
    ) -> None:
        """With a `briefing` it asks about whole functions, and otherwise about single branches."""
        self._briefing = briefing
        self._aims: list[Aim] = []
        self.notices: list[str] = []
        self._model = model
        self._asker = asker
        self._cache = cache
        self._goals = goals
        self._styles = StyleChooser(model.options.prompt_styles, seed)
        self._branches: dict[int, _Branch] = {}
        self._wanted: list[int] | None = None  # best first; None until the next plateau says
        self._covered: Collection[int] = ()
        self._in_flight: dict[int, Future[Reply]] = {}  # by goal
        self._answered = 0
        self._barren = 0
        self._faults_in_a_row = 0
        self._faults: Counter[str] = Counter()
        self._last_fault: Fault | None = None
        self._ended = ""
        self._closed = False

    @property
    def has_turns(self) -> bool:
        if self._in_flight:
            return True
        return not self._ended and (self._wanted is None or bool(self._open()))

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        self._covered, self._aims = covered, aims
        if self._briefing:
            self._add_units(self._briefing)
        else:
            self._wanted = [aim.goal for aim in aims]
            for aim in aims:
                self._branches.setdefault(aim.goal, _Branch(aim)).aim = aim
        self._start_requests()

    def _add_units(self, briefing: Briefing) -> None:
        """For the functions that the search is stuck in. Each goal belongs to one unit."""
        stuck = {self._goals.function_of(aim.goal): aim for aim in reversed(self._aims)}
        goals = range(len(self._goals.goals))
        unwanted = {goal for goal in goals if self._goals.function_of(goal) not in stuck}
        taken = {goal for each in self._branches.values() if each.unit for goal in each.unit.goals}
        for unit in briefing.units({*self._covered, *taken, *unwanted}):
            aim = stuck[unit.functions[0]]
            self._branches[aim.goal] = _Branch(aim, unit=unit)
        self._wanted = list(self._branches)

    def poll(self) -> list[Reply]:
        arrived = []
        for goal in [goal for goal, request in self._in_flight.items() if request.done()]:
            request, branch = self._in_flight.pop(goal), self._branches[goal]
            if isinstance(fault := request.exception(), Fault):
                branch.busy = False
                self._suffer(fault)
                continue
            result = request.result()
            self._faults_in_a_row = 0
            self._answered += 1
            result.goal = goal
            if branch.failed:
                result.round = branch.failed.round + 1
            else:
                branch.styles.append(result.style)
            branch.failed = None
            branch.turns += 1
            arrived.append(result)
        self._start_requests()
        return arrived

    def settled(self, reply: Reply) -> None:
        assert reply.goal is not None
        branch = self._branches[reply.goal]
        branch.busy = False
        helped = bool(reply.gained) or reply.mended
        self._styles.learn(reply.style, helped)
        self._barren = 0 if helped else self._barren + 1
        if not branch.is_open(self._covered):
            # The search now has new ground, and will say where it sticks next.
            self._wanted = self._wanted if self._open() else None
        elif reply.round < self._model.options.max_rounds:
            branch.failed = reply
        if self._barren >= STOP_AFTER:
            self._end("backed-off", f"its last {STOP_AFTER} replies gained nothing")

    def _open(self) -> list[_Branch]:
        branches = (self._branches[goal] for goal in self._wanted or ())
        return [each for each in branches if each.has_turns and each.is_open(self._covered)]

    def _start_requests(self) -> None:
        # One at a time until the server has shown that it works, and once it stops helping.
        wary = not self._answered or self._faults_in_a_row or self._barren >= SLOW_AFTER
        jobs = 1 if wary else self._model.options.llm_jobs
        if self._ended or self._closed or len(self._in_flight) >= jobs:
            return
        # A reply about one branch often takes its neighbours, so a function gets one at a time.
        engaged = {each.aim.callable for each in self._branches.values() if each.busy}
        # Every branch gets a conversation before any gets a second.
        for branch in sorted(self._open(), key=lambda each: len(each.styles) - bool(each.failed)):
            if len(self._in_flight) < jobs and branch.aim.callable not in engaged:
                engaged.add(branch.aim.callable)
                self._start(branch)

    def _start(self, branch: _Branch) -> None:
        aim, failed = branch.aim, branch.failed
        keys = [aim.goal]
        if self._briefing and branch.unit:
            keys += branch.unit.goals
            aims, done = [each for each in self._aims if each.goal in keys], set(self._covered)
            ask = partial(self._asker.ask_whole, self._briefing, branch.unit, aims, failed, done)
        else:
            function = self._goals.function_of(aim.goal)
            style = failed.style if failed and failed.style in STYLES else None
            literal = takes_literals(function, aim.closest)
            style = style or self._styles.choose(literal, branch.styles)
            ask = partial(self._asker.ask, Question(aim, function, style), failed)
        branch.busy = True
        work = partial(self._request, ask, keys, branch.turns)
        self._in_flight[aim.goal] = self._model.start(work)

    def _request(self, ask: Callable[[], Reply], goals: list[int], turn: int) -> Reply:
        """A reply is kept under the first of the goals, and found under any."""
        reply = next(filter(None, (self._cache.get(goal, turn) for goal in goals)), None)
        if reply is None:
            reply = ask()
            if not self._closed:
                self._cache.put(goals[0], turn, reply)
        return reply

    def _suffer(self, fault: Fault) -> None:
        if fault.kind == faults.OUT_OF_TIME:
            if not self._answered and not self._last_fault:
                self._end("no-reply", str(fault))
            self._ended = self._ended or fault.kind
            return
        self._last_fault = fault
        self._faults[fault.kind] += 1
        self._faults_in_a_row += 1
        if fault.is_hopeless(self._faults_in_a_row) or not self._model.can_ask_in_time:
            self._end(fault.kind, str(fault))
        elif self._faults[fault.kind] == 1:
            self.notices.append(f"A request to the model failed: {fault}.")

    def _end(self, status: str, reason: str) -> None:
        if not self._ended:
            self._ended = status
            self.notices.append(f"The search goes on without the model: {reason}.")

    def summary(self) -> ModelSummary:
        usage, options = self._model.usage, self._model.options
        cost = None
        if options.input_price is not None or options.output_price is not None:
            asked = usage.prompt_tokens * (options.input_price or 0)
            cost = round((asked + usage.completion_tokens * (options.output_price or 0)) / 1e6, 6)
        return {
            "status": self._status(),
            "error": str(self._last_fault or ""),
            "model": options.model,
            "endpoint": self._model.endpoint.shown,
            "requests": usage.requests,
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "tokens": usage.prompt_tokens + usage.completion_tokens,
            "cost": cost,
            "faults": dict(self._faults),
            "styles": self._styles.summary(),
            "unreached": [
                {
                    "callable": branch.aim.callable,
                    "line": self._goals.goals[goal].line,
                    "wanted": self._goals.wish(goal),
                    "replies": branch.turns,
                }
                for goal, branch in sorted(self._branches.items())
                if branch.turns and goal not in self._covered
            ],
        }

    def _status(self) -> str:
        if self._ended and self._ended != faults.OUT_OF_TIME:
            return self._ended
        if self._answered:
            return "ok"
        if self._last_fault:
            return self._last_fault.kind
        return "no-reply" if self._in_flight else "not-needed"

    def close(self) -> None:
        self._closed = True
        self._model.close()
        if self._status() == "no-reply" and not self._ended:
            self.notices.append("The search ended before the model's server had answered.")
