"""The run's one door to a model: plateaus go in, seeds come out, and nothing waits."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ..instrument.goals import Goals
from ..llm_client.asking import Model
from ..llm_client.client import Usage
from ..llm_client.endpoint import Endpoint
from ..llm_client.options import ModelOptions
from ..llm_client.summary import ModelSummary
from ..search.link import Aim, Seed, SeedOutcome
from ..testcase.nodes import Node
from . import recording
from .cache import ReplyCache
from .disagreements import Disagreements
from .live import Live
from .outline import Outline
from .prompts import Prompts
from .questions import GoalMap
from .replay import Replay
from .reply import Reply, ReplySource
from .requests import Asker
from .salvage import Salvager
from .suites import Suites

# Mutation is free, so a near miss is left to it until the next plateau, or for this long.
MENDING_SECONDS = 1.0
# A seed that kills its worker never reports back. After this much silence it is written off.
LOST_SECONDS = 20.0


class Seeder:
    def __init__(
        self,
        options: ModelOptions,
        *,
        module: str,
        source: str,
        goals: Goals,
        controllers: Sequence[Iterable[int]],
        names: Collection[str],
        deadline: float,
        state_dir: Path | None,
        seed: int,
        project: Path | None = None,
        suites: Suites | None = None,
    ) -> None:
        """With `suites` it asks for those, and otherwise about single branches."""
        self.synchronous = options.replay is not None
        self._module = module
        self._record = options.record
        self._endpoint = Endpoint.choose(options.base_url)
        self._outline = Outline(source)
        self._goals = GoalMap(goals.items, controllers, self._outline)
        self._salvager = Salvager(module, names)
        self._lock = threading.RLock()
        self._covered: set[int] = set()
        self._aims: list[Aim] = []
        self._out: dict[int, Reply] = {}  # by ticket, while its seeds are with the search
        self._mending: list[tuple[float, Reply]] = []
        self._last_heard = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._gained: set[int] = set()
        self._heard: dict[Reply, None] = {}
        self._unsettled: list[Reply] = []  # suites, whose outcome is known only once they have run
        self._notices: list[str] = []
        self._closed = self._has_stalled = False
        self._unread: list[Reply] = []  # that nobody has tried as they were written
        self._unsown: list[Reply] = []  # that the search has not been given
        self._source: ReplySource
        self._model: Model | None = None
        if options.replay is not None:
            replay = self._source = Replay(options.replay, module)
            self._unread += (reply for reply in replay.recorded if not reply.continues)
            return
        model = self._model = suites.model if suites else Model(options, deadline)
        cache = ReplyCache(
            state_dir / "replies" if state_dir and options.llm_cache else None,
            *(module, source, len(goals.items), model.endpoint.shown),
            *(options.model, options.plan_model, options.prompt_styles, options.context_tokens),
        )
        if suites:
            self._source = suites
            suites.hand_over(cache.everything().values())
        else:
            prompts = Prompts(module, self._outline, self._goals)
            asker = Asker(model, prompts, module, project or Path.cwd())
            self._source = Live(model, asker, cache, self._goals, seed)
        if not options.enabled:
            self.close()

    @property
    def has_turns(self) -> bool:
        with self._lock:
            return not self._closed and bool(
                self._out or self._mending or self._unsown or self._source.has_turns
            )

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        with self._lock:
            if self._closed:
                return
            self._covered.update(covered)
            self._has_stalled = True
            self._aims = self._goals.ranked(aims, self._covered)
            self._settle_mended(before=float("inf"))
            self._source.plateau(self._aims, self._covered)

    def note_covered(self, covered: Collection[int]) -> None:
        """News between plateaus. It saves requests, and keeps the list of unreached goals true."""
        with self._lock:
            self._covered.update(covered)

    def collect(self) -> tuple[list[Seed], list[Node]]:
        seeds: list[Seed] = []
        literals: list[Node] = []
        with self._lock:
            if self._closed:
                return seeds, literals
            now = time.monotonic()
            self._settle_mended(before=now - MENDING_SECONDS)
            if now - self._last_heard > LOST_SECONDS:
                self._write_off()
            self._listen()
            while self._unsown and self._has_stalled:  # a bare value needs a closest test
                found, values = self._salvage(self._unsown.pop(0))
                seeds += found
                literals += values
        return seeds, list({repr(value): value for value in literals}.values())

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    def unread(self) -> list[Reply]:
        """The replies that have arrived since the last call, to be run as they were written."""
        with self._lock:
            if not (self.synchronous or self._closed):
                self._listen()
            replies, self._unread = self._unread, []
            self._heard |= dict.fromkeys(replies)
            return replies

    def _listen(self) -> None:
        arrived = self._source.poll()
        self._heard |= dict.fromkeys(arrived)
        self._unsown += arrived
        self._unread += [] if self.synchronous else arrived

    def _salvage(self, reply: Reply) -> tuple[list[Seed], list[Node]]:
        if reply.goal is None:
            target = reply.target or next((aim.callable for aim in self._aims), "")
            function = self._outline.named(target)
            aim = next((aim for aim in self._aims if aim.callable == target), None)
        else:
            function = self._goals.function_of(reply.goal)
            aim = next((aim for aim in self._aims if aim.goal == reply.goal), None)
        cases, literals, reply.problem, expected = self._salvager.salvage(
            reply.text, reply.style, function, aim.closest if aim else None, reply.continues
        )
        self._counts.update(tickets=1, seeds=len(cases))
        reply.ticket, reply.cases = self._counts["tickets"], len(cases)
        if cases:
            self._out[reply.ticket] = reply
            self._last_heard = time.monotonic()
        else:
            self._settle(reply)
        goal = -1 if reply.goal is None else reply.goal
        seeds = zip(cases, expected, strict=True)
        return [Seed(reply.ticket, case, said, goal) for case, said in seeds], literals

    def tried(self, outcome: SeedOutcome) -> None:
        with self._lock:
            self._last_heard = time.monotonic()
            self._covered.update(outcome.gained)
            self._gained.update(outcome.gained)
            reply = self._out.get(outcome.ticket)
            if reply is None:
                return
            self._counts["seeds_accepted"] += outcome.accepted
            reply.outcomes.append(outcome)
            if reply.tried:
                del self._out[outcome.ticket]
                if reply.accepted and reply.goal not in (None, *reply.gained):
                    self._mending.append((self._last_heard, reply))
                else:
                    self._settle(reply)

    def _settle_mended(self, before: float) -> None:
        while self._mending and self._mending[0][0] <= before:
            reply = self._mending.pop(0)[1]
            reply.mended = reply.goal in self._covered and reply.goal not in self._gained
            self._settle(reply)

    def _write_off(self) -> None:
        while self._out:
            self._settle(self._out.pop(next(iter(self._out))))

    def _settle(self, reply: Reply) -> None:
        if reply.goal is None and not self._closed:
            return self._unsettled.append(reply)
        self._source.settled(reply)
        if self._record:
            line = json.dumps(recording.describe(reply, self._module, self._goals))
            try:
                recording.append(self._record, self._endpoint.redact(line))
            except OSError as error:
                self._notices.append(f"Cannot record to {self._record}: {error.strerror}.")
                self._record = None

    def note_usage(self, usage: Usage) -> None:
        """Of another Model, which worked for the same module."""
        if self._model:
            for name, count in vars(usage).items():
                vars(self._model.usage)[name] += count

    def summary(self) -> ModelSummary:
        with self._lock:
            return {
                "error": "",
                "tokens": 0,
                "cost": None,
                "unreached": [],
                **self._source.summary(),
                "replies": len(self._heard),
                "cached": sum(reply.cached for reply in self._heard),
                "accepted": sum(reply.accepted for reply in self._heard),
                "seeds": self._counts["seeds"],
                "seeds_accepted": self._counts["seeds_accepted"],
                "goals_gained": len(self._gained),
                "outcomes": dict(Counter(reply.verdict for reply in self._heard)),
                "disagreements": self._disagreements(),
            }

    def _disagreements(self) -> list[dict[str, str]]:
        found = Disagreements(self._module)
        for reply in self._heard:
            for disagreement in (d for each in reply.outcomes for d in each.disagreements):
                found.add(reply.target, disagreement)
        return found.listed()

    def notices(self) -> list[str]:
        with self._lock:
            new = [*self._source.notices, *self._notices]
            self._source.notices.clear()
            self._notices.clear()
            return new

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._settle_mended(before=float("inf"))
                self._write_off()
                for reply in (*self._unsettled, *(r for r in self._heard if not r.ticket)):
                    self._settle(reply)
                self._source.close()
