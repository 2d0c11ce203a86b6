"""Run the islands of one module: keep what they find, replace those that die, feed them seeds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from ..common.events import Observer
from ..sandbox.channel import Error, wait
from ..sandbox.process import POLL_SECONDS, Process
from ..sandbox.wire import encode
from ..search.link import (
    ALL_COVERED,
    EXECUTIONS_SPENT,
    SATURATED,
    STALLED,
    Aim,
    Drift,
    Finding,
    Inbox,
    Obstacle,
    Progress,
    SearchSettings,
    SeedOutcome,
)
from ..worker import messages as m
from .archive import Archive
from .pool import Pool
from .restarts import Life, Restarts

if TYPE_CHECKING:
    from .feeds import SeedFeed

FAILED = "failed"  # a stop reason: no worker could be kept alive
SEED_STRIDE = 1_000_003  # keeps the islands' seeds apart from those of the next --seed
MAX_FRUITLESS_LIVES = 20  # in a row with next to no executions: the next would die as well
FRUITLESS_EXECUTIONS = 1
STOP_SECONDS = 2.0  # a worker answers at once, unless it is waiting on a fork that hangs

_NO_PROGRESS = Progress(0, 0, 0, 1.0)


class Moment(NamedTuple):
    """A point of the timeline, at which coverage rose."""

    seconds: float
    executions: int
    coverage: float
    origin: str
    gained: int  # lines and branches


def last_gain(timeline: list[Moment], clean: list[tuple[float, float]]) -> float | None:
    """How far into the search either coverage last rose."""
    moments = [each.seconds for each in timeline[-1:]] + [seconds for seconds, _ in clean[-1:]]
    return max(moments, default=None)


@dataclass
class _Island:
    process: Process
    allowance: int | None  # executions, over all its lives
    running: bool = False
    reason: str | None = None
    past: Progress = _NO_PROGRESS
    current: Progress = _NO_PROGRESS
    fruitless_lives: int = 0
    life: Life = field(default_factory=lambda: Life(monotonic()))
    is_ending: bool = False  # it has been told to, so as to begin again

    def close_life(self) -> None:
        self.past, self.current = _together([self.past, self.current], 1.0), _NO_PROGRESS


def _together(parts: Sequence[Progress], estimate: float) -> Progress:
    return Progress(
        sum(part.executions for part in parts),
        max((part.paths for part in parts), default=0),
        sum(part.plateaus for part in parts),
        estimate,
        sum(part.subject_seconds for part in parts),
        sum(part.tracing_seconds for part in parts),
        sum(part.confirming_seconds for part in parts),
    )


class Supervisor:
    """Keeps each island alive until the search ends. Only the archive outlives an island."""

    def __init__(
        self,
        pool: Pool,
        archive: Archive,
        settings: SearchSettings,
        controllers: list[list[int]],
        seeder: SeedFeed | None,
        observer: Observer,
        restarts: Restarts | None = None,
    ) -> None:
        self.timeline: list[Moment] = []
        self.clean_timeline: list[tuple[float, float]] = []  # seconds, and the clean coverage
        self.deaths: Counter[str] = Counter()
        self.obstacles: list[Obstacle] = []
        self._drift: set[str] = set()
        self.frontier: dict[int, Aim] = {}  # the latest word on each stuck goal
        self.plateaus: list[float] = []  # when the first one after each gain began
        self.errors: list[str] = []
        self.began = monotonic()
        self._pool = pool
        self._archive = archive
        self._settings = settings
        self._controllers = controllers
        self._seeder = seeder
        self._observer = observer
        self._restarts = restarts
        self._islands: list[_Island] = []
        self._stuck: _Island | None = None  # the one that last asked for seeds
        self._lives = 0
        self._given = Inbox()
        self._stopping: str | None = None
        self._has_turns = bool(seeder and seeder.has_turns)

    def start_from(self, given: Inbox) -> None:
        self._given = given

    @property
    def last_gain(self) -> float:
        """Seconds into the search."""
        return last_gain(self.timeline, self.clean_timeline) or 0.0

    @property
    def _done(self) -> set[int]:
        """The goals that the model need not be asked about."""
        return self._archive.finished if self._settings.wants_clean else self._archive.covered

    @property
    def progress(self) -> Progress:
        parts = [part for island in self._islands for part in (island.past, island.current)]
        estimates = (island.current.discovery_estimate for island in self._islands)
        return _together(parts, min(estimates, default=1.0))

    def search(self, jobs: int, tick: Callable[[], str | None]) -> str:
        """Search until every island stops or `tick` gives a reason, and return the reason."""
        total = self._settings.max_executions
        jobs = jobs if total is None else max(1, min(jobs, total))
        for index in range(jobs):
            process = self._pool.start() if index else self._pool.processes[0]
            allowance = None if total is None else (total + index) // jobs
            self._islands.append(_Island(process, allowance))
        self._launch(self._islands[0])
        while any(island.reason is None for island in self._islands) and not self._stopping:
            self._listen()
            self._deliver_seeds()
            self._end_stalled()
            self._stopping = self._stopping or tick()
        return self._stop()

    @property
    def _may_restart(self) -> bool:
        """Not while a model is at work: its seeds need the population that asked for them."""
        if self._restarts is None or self._stopping or self._has_turns:
            return False
        return self._restarts.is_worth_another(monotonic() - self.began, self.last_gain)

    def _end_stalled(self) -> None:
        for island in self._islands:
            is_alive = island.running and not island.is_ending
            if is_alive and island.life.is_stalled(monotonic()) and self._may_restart:
                island.is_ending = True
                island.process.post(m.Stop(STALLED))

    def _stop(self) -> str:
        reasons = [island.reason for island in self._islands if island.reason]
        reason = self._stopping or min(reasons, key=lambda each: each == FAILED)
        self._stopping = reason
        for island in self._islands:
            if island.running:
                island.process.post(m.Stop(reason))
        deadline = monotonic() + STOP_SECONDS
        while any(island.running for island in self._islands) and monotonic() < deadline:
            self._listen()
        idle = [island.process for island in self._islands if island.reason and not island.running]
        spare = next((process for process in idle if not process.has_ended), None)
        for process in list(self._pool.processes):
            if process is not spare:
                self._pool.discard(process)
        return reason

    def _listen(self) -> None:
        active = [island for island in self._islands if island.reason is None]
        wait([island.process.channel for island in active], POLL_SECONDS)
        for island in active:
            for message in island.process.arrived():
                self._hear(island, message)
            if island.process.has_ended and island.reason is None:
                self._died(island, "lost its worker")
                if island.reason is None:
                    self._pool.discard(island.process)
                    island.process = self._pool.start()

    def _hear(self, island: _Island, message: object) -> None:
        match message:
            case m.Ready():
                self._launch(island)
            case Progress():
                before, island.current = island.current, message
                is_first = not self.plateaus or self.plateaus[-1] < self.last_gain
                if island.current.plateaus > before.plateaus and is_first:
                    self.plateaus.append(monotonic() - self.began)
            case m.Found():
                self._found(island, message)
            case Finding():
                self._archive.add_finding(message)
            case Obstacle():
                self.obstacles.append(message)
            case Drift(text) if text not in self._drift:
                self._drift.add(text)
                self._observer.warning(text)
            case SeedOutcome() if self._seeder:
                self._seeder.tried(message)
            case m.Plateau(aims) if self._seeder:
                self._stuck = island
                self._seeder.plateau(aims, set(self._done))
                if self._seeder.synchronous:
                    self._deliver_seeds(answering=island)
            case m.Frontier(aims):
                self.frontier |= {aim.goal: aim for aim in aims}
            case Error(traceback):
                self.errors.append(traceback)
            case m.Unloadable():
                island.reason = FAILED
            case m.Ended():
                self._ended(island, message)

    def _ended(self, island: _Island, ended: m.Ended) -> None:
        island.current = ended.progress
        if ended.reason is None:
            self._died(island, ended.death)
            if island.reason is None:
                self._launch(island)
            return
        island.running = False
        is_spent = ended.reason in (SATURATED, ALL_COVERED)
        if ended.reason == STALLED or (is_spent and self._may_restart):
            self._observer.debug(f"an island begins again after {island.current.executions} runs")
            island.close_life()
            island.life.number += 1
            return self._launch(island)
        island.reason = ended.reason
        if is_spent and self._restarts and island.life.number:  # it saw only its own part
            island.reason = ALL_COVERED if self._restarts.is_all_covered else SATURATED
        if island.reason == ALL_COVERED:
            self._stopping = self._stopping or ALL_COVERED

    def _died(self, island: _Island, how: str) -> None:
        island.running = False
        self.deaths[how] += 1
        self._observer.debug(f"an island {how} after {island.current.executions} executions")
        fruitless = island.current.executions <= FRUITLESS_EXECUTIONS
        island.fruitless_lives = island.fruitless_lives + 1 if fruitless else 0
        island.close_life()
        if island.allowance is not None and island.past.executions >= island.allowance:
            island.past = island.past._replace(executions=island.allowance)
            island.reason = EXECUTIONS_SPENT
        elif island.fruitless_lives >= MAX_FRUITLESS_LIVES:
            island.reason = FAILED
        island.reason = island.reason or self._stopping
        island.life.number += island.life.is_fresh  # or it would find the same things again

    def _launch(self, island: _Island) -> None:
        if self._stopping:
            island.reason = self._stopping
            return
        allowance = island.allowance
        settings = self._settings._replace(
            seed=self._settings.seed + self._lives * SEED_STRIDE,
            max_executions=None if allowance is None else allowance - island.past.executions,
        )
        self._lives += 1
        island.running, island.is_ending = True, False
        island.life = Life(monotonic(), island.life.number)
        migrants = tuple(self._archive.discoveries())
        if self._restarts:
            settings = self._restarts.varied(settings, island.life)
            migrants = () if island.life.is_fresh else migrants
        model = "none" if not self._seeder else "replay" if self._seeder.synchronous else "live"
        mail = self._mail(self._given._replace(migrants=migrants))
        island.process.post(m.Search(settings, self._controllers, model, mail))
        self._given = self._given._replace(starts=())  # none may kill an island twice

    def _found(self, island: _Island, found: m.Found) -> None:
        discovery = found.discovery
        island.current = island.current._replace(executions=found.executions)
        island.life.note(discovery.goals, monotonic())
        before, done = self._archive.count, len(self._done)
        if not self._archive.add(discovery):
            return
        if self._seeder:
            self._seeder.note_covered(self._done.intersection(discovery.goals))
        if len(self._done) > done and self._settings.wants_clean:
            self.clean_timeline.append((monotonic() - self.began, self._archive.clean_coverage))
        if gained := self._archive.count - before:
            coverage = self._archive.coverage
            seconds, executions = monotonic() - self.began, self.progress.executions
            self.timeline.append(Moment(seconds, executions, coverage, discovery.origin, gained))
        for other in self._islands:
            if other is not island and other.running:
                other.process.post(self._mail(Inbox(migrants=(discovery,))))

    def _deliver_seeds(self, answering: _Island | None = None) -> None:
        running = [island for island in self._islands if island.running]
        # A replay speaks only when asked, or what an island hears would depend on timing.
        if not (self._seeder and running) or (self._seeder.synchronous and not answering):
            return
        seeds, literals = self._seeder.collect()
        had_turns, self._has_turns = self._has_turns, self._seeder.has_turns
        if not (seeds or literals or answering or had_turns != self._has_turns):
            return
        chosen = next((island for island in running if island is self._stuck), running[0])
        for island in running:
            letter = Inbox(tuple(seeds) if island is chosen else (), tuple(literals))
            island.process.post(self._mail(letter, is_answer=island is answering))

    def _mail(self, letter: Inbox, is_answer: bool = False) -> m.Mail:
        return m.Mail(encode(letter._replace(model_has_turns=self._has_turns)), is_answer)
