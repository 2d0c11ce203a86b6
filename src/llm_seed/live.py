"""A model with a small window as a source: which branch to ask about next, and when to stop."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from ..llm_client.asking import Model
from ..llm_client.faults import Fault
from ..llm_client.styles import STYLES
from ..llm_client.summary import ModelSummary
from ..search.link import Aim
from .cache import ReplyCache
from .choosing import StyleChooser
from .prompts import Question
from .questions import GoalMap
from .reply import Reply
from .requests import Asker
from .salvage import takes_literals
from .standing import Standing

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

    @property
    def has_turns(self) -> bool:
        return bool(self.busy or self.failed or len(self.styles) < CONVERSATIONS)


class Live:
    def __init__(
        self,
        model: Model,
        asker: Asker,
        cache: ReplyCache,
        goals: GoalMap,
        seed: int,
    ) -> None:
        self._standing = Standing(model)
        self.notices = self._standing.notices
        self._model = model
        self._asker = asker
        self._cache = cache
        self._goals = goals
        self._styles = StyleChooser(model.options.prompt_styles, seed)
        self._branches: dict[int, _Branch] = {}
        self._wanted: list[int] | None = None  # best first; None until the next plateau says
        self._covered: Collection[int] = ()
        self._in_flight: dict[int, Future[Reply]] = {}  # by goal
        self._barren = 0
        self._closed = False

    @property
    def has_turns(self) -> bool:
        if self._in_flight:
            return True
        return not self._standing.ended and (self._wanted is None or bool(self._open()))

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        self._covered, self._wanted = covered, [aim.goal for aim in aims]
        for aim in aims:
            self._branches.setdefault(aim.goal, _Branch(aim)).aim = aim
        self._start_requests()

    def poll(self) -> list[Reply]:
        arrived = []
        for goal in [goal for goal, request in self._in_flight.items() if request.done()]:
            request, branch = self._in_flight.pop(goal), self._branches[goal]
            if isinstance(fault := request.exception(), Fault):
                branch.busy = False
                self._standing.suffer(fault)
                continue
            result = request.result()
            self._standing.note_reply()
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
        if reply.goal in self._covered:
            # The search now has new ground, and will say where it sticks next.
            self._wanted = self._wanted if self._open() else None
        elif reply.round < self._model.options.max_rounds:
            branch.failed = reply
        if self._barren >= STOP_AFTER:
            self._standing.end("backed-off", f"its last {STOP_AFTER} replies gained nothing")

    def _open(self) -> list[_Branch]:
        branches = (self._branches[goal] for goal in self._wanted or ())
        return [each for each in branches if each.has_turns and each.aim.goal not in self._covered]

    def _start_requests(self) -> None:
        # One at a time until the server has shown that it works, and once it stops helping.
        wary = (
            not self._standing.answered
            or self._standing.faults_in_a_row
            or self._barren >= SLOW_AFTER
        )
        jobs = 1 if wary else self._model.options.llm_jobs
        if self._standing.ended or self._closed or len(self._in_flight) >= jobs:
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
        function = self._goals.function_of(aim.goal)
        style = failed.style if failed and failed.style in STYLES else None
        style = style or self._styles.choose(takes_literals(function, aim.closest), branch.styles)
        ask = partial(self._asker.ask, Question(aim, function, style), failed)
        branch.busy = True
        work = partial(self._request, ask, aim.goal, branch.turns)
        self._in_flight[aim.goal] = self._model.start(work)

    def _request(self, ask: Callable[[], Reply], goal: int, turn: int) -> Reply:
        reply = self._cache.get(goal, turn)
        if reply is None:
            reply = ask()
            if not self._closed:
                self._cache.put(goal, turn, reply)
        return reply

    def summary(self) -> ModelSummary:
        return {
            **self._standing.summary(bool(self._in_flight)),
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

    def close(self) -> None:
        self._closed = True
        self._standing.close(bool(self._in_flight))
