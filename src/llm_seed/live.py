"""A live model as a source: what to ask next, when to send feedback, and when to stop."""

from __future__ import annotations

import queue
import threading
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..model import faults
from ..model.client import Client
from ..model.faults import Fault
from ..model.options import STYLES, ModelOptions
from ..search.link import Aim
from .asking import Asker
from .cache import ReplyCache
from .outline import Outline
from .prompts import Prompts, Question
from .questions import GoalMap
from .reply import Attempt
from .salvage import takes_literals
from .styles import StyleChooser

# Fresh starts on one branch: two cheap styles, then perhaps a plan.
CONVERSATIONS = 3
# Replies in a row that gain nothing, before requests go one at a time and before they end.
# The second allows two branches all their turns at the default --max-rounds.
SLOW_AFTER = 6
STOP_AFTER = 18
# Requests in a row that fail, retries and all, before the server is given up.
MOST_FAULTS = 3


@dataclass
class _Branch:
    aim: Aim
    turns: int = 0  # requests that were answered
    styles: list[str] = field(default_factory=list)  # one for each conversation
    busy: bool = False
    failed: Attempt | None = None  # waits to go back with feedback


@dataclass
class Tools:
    client: Client
    asker: Asker
    cache: ReplyCache
    prompts: Prompts
    outline: Outline
    goals: GoalMap


class Live:
    def __init__(self, options: ModelOptions, tools: Tools, seed: int) -> None:
        self.notices: list[str] = []
        self._options = options
        self._tools = tools
        self._styles = StyleChooser(options.prompt_styles, seed)
        self._branches: dict[int, _Branch] = {}
        self._wanted: list[int] | None = None  # best first; None until the next plateau says
        self._covered: Collection[int] = ()
        self._arrivals: queue.SimpleQueue[tuple[int, Attempt | Fault]] = queue.SimpleQueue()
        self._in_flight = 0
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
        self._covered = covered
        self._wanted = [aim.goal for aim in aims]
        for aim in aims:
            self._branches.setdefault(aim.goal, _Branch(aim)).aim = aim
        self._start_requests()

    def poll(self) -> list[Attempt]:
        arrived = []
        while not self._arrivals.empty():
            goal, result = self._arrivals.get()
            self._in_flight -= 1
            branch = self._branches[goal]
            if isinstance(result, Fault):
                branch.busy = False
                self._suffer(result)
                continue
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

    def settled(self, attempt: Attempt) -> None:
        assert attempt.goal is not None
        branch = self._branches[attempt.goal]
        branch.busy = False
        helped = bool(attempt.gained) or attempt.mended
        self._styles.learn(attempt.style, helped)
        self._barren = 0 if helped else self._barren + 1
        if attempt.goal in self._covered:
            # The search now has new ground, and will say where it sticks next.
            self._wanted = self._wanted if self._open() else None
        elif attempt.round < self._options.max_rounds:
            branch.failed = attempt
        if self._barren >= STOP_AFTER:
            self._end("backed-off", f"its last {STOP_AFTER} replies gained nothing")

    def _open(self) -> list[_Branch]:
        branches = (self._branches[goal] for goal in self._wanted or ())
        return [
            branch
            for branch in branches
            if branch.aim.goal not in self._covered
            and (branch.busy or branch.failed or len(branch.styles) < CONVERSATIONS)
        ]

    def _start_requests(self) -> None:
        # One at a time until the server has shown that it works, and once it stops helping.
        wary = not self._answered or self._faults_in_a_row or self._barren >= SLOW_AFTER
        jobs = 1 if wary else self._options.llm_jobs
        if self._ended or self._closed or self._in_flight >= jobs:
            return
        # A reply about one branch often takes its neighbours, so a function gets one at a time.
        engaged = {each.aim.callable for each in self._branches.values() if each.busy}
        # Every branch gets a conversation before any gets a second.
        for branch in sorted(self._open(), key=lambda each: len(each.styles) - bool(each.failed)):
            if self._in_flight < jobs and branch.aim.callable not in engaged:
                engaged.add(branch.aim.callable)
                self._start(branch)

    def _start(self, branch: _Branch) -> None:
        tools, aim, failed = self._tools, branch.aim, branch.failed
        function = tools.outline.holding(tools.goals.goals[aim.goal].line)
        style = failed.style if failed and failed.style in STYLES else None
        style = style or self._styles.choose(takes_literals(function, aim.closest), branch.styles)
        branch.busy = True
        self._in_flight += 1
        work = Question(aim, function, style), branch.turns, failed
        # A daemon, so that a silent server cannot keep the command from ending.
        threading.Thread(target=self._request, args=work, daemon=True).start()

    def _request(self, question: Question, turn: int, failed: Attempt | None) -> None:
        tools, goal = self._tools, question.aim.goal
        result: Attempt | Fault | None
        try:
            result = tools.cache.get(goal, turn)
            if result is None:
                if failed:
                    feedback = tools.prompts.feedback(question, failed.problem, failed.outcomes)
                    result = tools.asker.ask(question, failed.reply, feedback)
                else:
                    result = tools.asker.ask(question)
                if not self._closed:
                    tools.cache.put(goal, turn, result)
        except Fault as fault:
            result = fault
        except Exception as error:  # the search would otherwise wait for this reply in vain
            result = Fault(faults.INTERNAL, tools.client.endpoint.redact_error(repr(error)))
        self._arrivals.put((goal, result))

    def _suffer(self, fault: Fault) -> None:
        if fault.kind == faults.OUT_OF_TIME:
            if not self._answered and not self._last_fault:
                self._end("no-reply", str(fault))
            self._ended = self._ended or fault.kind
            return
        self._last_fault = fault
        self._faults[fault.kind] += 1
        self._faults_in_a_row += 1
        hopeless = fault.kind in faults.FINAL or self._faults_in_a_row >= MOST_FAULTS
        if hopeless or not self._tools.client.can_ask_in_time:
            self._end(fault.kind, str(fault))
        elif self._faults[fault.kind] == 1:
            self.notices.append(f"A request to the model failed: {fault}.")

    def _end(self, status: str, reason: str) -> None:
        if not self._ended:
            self._ended = status
            self.notices.append(f"The search goes on without the model: {reason}.")

    def summary(self) -> dict[str, Any]:
        usage, options = self._tools.client.usage, self._options
        cost = None
        if options.input_price is not None or options.output_price is not None:
            asked = usage.prompt_tokens * (options.input_price or 0)
            cost = round((asked + usage.completion_tokens * (options.output_price or 0)) / 1e6, 6)
        return {
            "status": self._status(),
            "error": str(self._last_fault or ""),
            "model": options.model,
            "endpoint": self._tools.client.endpoint.shown,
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
                    "line": self._tools.goals.goals[goal].line,
                    "wanted": self._tools.goals.wish(goal),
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
        self._tools.client.close()
        if self._status() == "no-reply" and not self._ended:
            self.notices.append("The search ended before the model's server had answered.")
