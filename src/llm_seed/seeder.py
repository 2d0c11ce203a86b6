"""The run's one door to a model: plateaus go in, seeds come out, and nothing waits."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from ..instrument.goals import Goals
from ..model.client import Client, Usage
from ..model.endpoint import Endpoint
from ..model.options import ModelOptions
from ..search.link import Aim, Seed, SeedOutcome
from ..testcase.nodes import Node
from . import recording
from .asking import Asker
from .cache import ReplyCache
from .disagreements import Disagreements
from .live import Live, Tools
from .outline import Outline
from .prompts import Prompts
from .questions import GoalMap
from .replay import Replay
from .reply import Attempt
from .salvage import Salvager
from .source import ReplySource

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
    ) -> None:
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
        self._out: dict[int, Attempt] = {}  # by ticket, while its seeds are with the search
        self._mending: list[tuple[float, Attempt]] = []
        self._last_heard = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()
        self._gained: set[int] = set()
        self._disagreements = Disagreements(module)
        self._notices: list[str] = []
        self._closed = False
        self._source: ReplySource
        self._client: Client | None = None
        if options.replay is not None:
            self._source = Replay(options.replay, module)
        else:
            client = self._client = Client(options, deadline)
            prompts = Prompts(module, self._outline, self._goals)
            asker = Asker(options, client, prompts, module, project or Path.cwd())
            cache = ReplyCache(
                state_dir / "replies" if state_dir and options.llm_cache else None,
                *(module, source, len(goals.items), self._endpoint.shown),
                *(options.model, options.plan_model, options.prompt_styles, options.context_tokens),
            )
            tools = Tools(client, asker, cache, prompts, self._outline, self._goals)
            self._source = Live(options, tools, seed)
            if not options.enabled:
                self.close()

    @property
    def has_turns(self) -> bool:
        with self._lock:
            return not self._closed and bool(self._out or self._mending or self._source.has_turns)

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        with self._lock:
            if self._closed:
                return
            self._covered.update(covered)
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
            for attempt in self._source.poll():
                found, values = self._salvage(attempt)
                seeds += found
                literals += values
        return seeds, list({repr(value): value for value in literals}.values())

    def _salvage(self, attempt: Attempt) -> tuple[list[Seed], list[Node]]:
        if attempt.goal is None:
            function = self._outline.named(attempt.target)
            aim = next((aim for aim in self._aims if aim.callable == attempt.target), None)
        else:
            function = self._outline.holding(self._goals.goals[attempt.goal].line)
            aim = next((aim for aim in self._aims if aim.goal == attempt.goal), None)
        cases, literals, attempt.problem, expected = self._salvager.salvage(
            attempt.reply, attempt.style, function, aim.closest if aim else None, attempt.continues
        )
        self._counts.update(replies=1, seeds=len(cases), cached=attempt.cached)
        attempt.ticket = self._counts["replies"]
        attempt.cases = len(cases)
        if cases:
            self._out[attempt.ticket] = attempt
            self._last_heard = time.monotonic()
        else:
            self._settle(attempt)
        goal = -1 if attempt.goal is None else attempt.goal
        pairs = zip(cases, expected, strict=True)
        return [Seed(attempt.ticket, case, claims, goal) for case, claims in pairs], literals

    def tried(self, outcome: SeedOutcome) -> None:
        with self._lock:
            self._last_heard = time.monotonic()
            self._covered.update(outcome.gained)
            self._gained.update(outcome.gained)
            attempt = self._out.get(outcome.ticket)
            if attempt is None:
                return
            self._counts["accepted"] += outcome.accepted and not attempt.accepted
            self._counts["seeds_accepted"] += outcome.accepted
            attempt.outcomes.append(outcome)
            for disagreement in outcome.disagreements:
                self._disagreements.add(attempt.target, disagreement)
            if attempt.tried:
                del self._out[outcome.ticket]
                if attempt.accepted and attempt.goal not in (None, *attempt.gained):
                    self._mending.append((self._last_heard, attempt))
                else:
                    self._settle(attempt)

    def _settle_mended(self, before: float) -> None:
        while self._mending and self._mending[0][0] <= before:
            attempt = self._mending.pop(0)[1]
            attempt.mended = attempt.goal in self._covered and attempt.goal not in self._gained
            self._settle(attempt)

    def _write_off(self) -> None:
        while self._out:
            self._settle(self._out.pop(next(iter(self._out))))

    def _settle(self, attempt: Attempt) -> None:
        self._verdicts[attempt.verdict] += 1
        self._source.settled(attempt)
        if self._record:
            line = json.dumps(recording.describe(attempt, self._module, self._goals))
            try:
                recording.append(self._record, self._endpoint.redact(line))
            except OSError as error:
                self._notices.append(f"Cannot record to {self._record}: {error.strerror}.")
                self._record = None

    def note_usage(self, usage: Usage) -> None:
        """Of another client, which worked for the same module."""
        if self._client:
            for name, count in vars(usage).items():
                vars(self._client.usage)[name] += count

    def summary(self) -> dict[str, Any]:
        """The report's `llm`. `accepted` counts replies with a seed in the population."""
        counted = ("replies", "cached", "accepted", "seeds", "seeds_accepted")
        with self._lock:
            return {
                "error": "",
                "tokens": 0,
                "cost": None,
                "unreached": [],
                **self._source.summary(),
                **{name: int(self._counts[name]) for name in counted},
                "goals_gained": len(self._gained),
                "outcomes": dict(self._verdicts),
                "disagreements": self._disagreements.listed(),
            }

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
                self._source.close()
