"""Inside a nursery: has pytest collect the tests, then surveys, scores and breeds them."""

from __future__ import annotations

import gc
import linecache
import mmap
import os
import sys
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path
from random import Random
from statistics import fmean
from time import monotonic
from types import ModuleType

import pytest

from ..instrument.goals import LINE, ids_of
from ..sandbox.channel import Channel, Error
from ..sandbox.confinement import Confinement
from ..sandbox.forks import Fork, Gone
from ..sandbox.twin import Twin
from ..subject.load import Probing
from ..subject.locate import make_importable
from ..testcase.write.guard import GUARD_MODULE
from ..verify.borrowed_tools import borrow
from ..verify.harness import (
    Harness,
    UnwrittenFiles,
    for_files,
    load_shared,
    name_of,
    rows_of,
    without_project,
)
from ..verify.messages import function_of
from . import attacking
from . import messages as m
from .breeder import Breeder
from .domains import Steering
from .rivalry import Rivalry, answers_of
from .scoring import Scorer, Spoilt, baseline_of
from .stage import Stage
from .trials import Trials

SURVEY_SHARE, SCORING_SHARE = 0.4, 0.6  # of the time that is left when each begins
TEST_SECONDS = 10.0  # a test that the sandbox leaves waiting must not use up the others' time
SET_UP_SECONDS = 60.0  # the first test may have to make a database
BEAT_SECONDS = 0.5
HANG_SECONDS = 3.0  # beyond a test's own time; the stage ends a slow one, unless it is in C code
MAX_DEATHS = 20
MAX_SPOILT = 2  # times that a test fails after a mutant's run, before it is given up
RAREST_SHARE = 0.4  # of the time for scoring, if that does not allow for every mutant
FIRST_BATCH, RUNS_A_MUTANT = 20, 10  # a slow suite gets fewer mutants in its first batch
_OPTIONS = (
    *("--assert=plain", "--capture=sys", "--continue-on-collection-errors"),
    *("-p", "no:threadexception", "-p", "no:unraisableexception"),
)


def run_session(
    supervisor: Channel, confinement: Confinement, scratch: str, order: m.Order
) -> None:
    twin = Twin(confinement, supervisor) if order.target.rival else None
    if twin and twin.is_twin:
        order = order._replace(target=order.target.other)
    make_importable(order.target)
    session = _Session(supervisor, confinement, scratch, order)
    session.twin = twin
    if order.attacks:
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(scratch, ".hypothesis")
        borrow("hypothesis", order.lendable)
        session.steering = attacking.prepare()
    session.probing.install()
    load_shared(order.shared)
    guard = vars(sys.modules[GUARD_MODULE])
    guard["protect"] = lambda names, subject: names.update(unguarded=guard["unguarded"])
    guard["_pin_own_name"](pytest.MonkeyPatch())  # the sandbox does the rest of its work
    paths = [*order.paths, *[session.anchor] * bool(order.text)]
    options = [*_OPTIONS, *(without_project(session.anchor) if order.bare else ())]
    options += for_files(order.paths)
    session.run(paths, options, order.target.preamble if order.paths else "")


class _Session(Harness):
    def __init__(
        self, channel: Channel, confinement: Confinement, scratch: str, order: m.Order
    ) -> None:
        super().__init__(channel, confinement, scratch)
        self.probing = Probing(order.target)
        self.twin: Twin | None = None  # which has the version to compare with
        self.steering: Steering | None = None  # of the laws' strategies
        self._order = order
        self._unwritten = UnwrittenFiles(order.file, order.paths, self._import_ours)
        self.anchor = str(self._unwritten.anchor)
        self.plugins += [self._unwritten] * bool(order.text)
        self._folder = os.path.join(scratch, "work")
        self._ours: ModuleType | None = None
        self._baselines: dict[int, m.Baseline] = {}
        self._variants: list[m.Variant] = []
        self._spoilt: Counter[int] = Counter()
        self._runs, self._scoring_seconds, self._deaths = 0, 0.0, 0

    @pytest.fixture
    def tmp_path(self) -> Path:
        """pytest's own would leave a folder for each of many thousands of runs."""
        return Path(self._folder)

    def _import_ours(self) -> ModuleType:
        order = self._order
        self._ours = module = ModuleType(Path(order.file).stem)
        module.__file__, sys.modules[module.__name__] = order.file, module
        linecache.cache[order.file] = (0, None, order.text.splitlines(True), order.file)
        exec(compile(order.text, order.file, "exec", dont_inherit=True), vars(module))
        return module

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._stage.has_failed_report |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.shelter.is_open = True
        module = import_module(self._order.target.module)
        self.shelter.is_open = False
        subject = self.probing.subject(module, self.shelter)
        os.makedirs(
            self._folder, exist_ok=True
        )  # a twin shares it, and never runs at the same time
        warnings.simplefilter("ignore")
        only = {*self._order.only}
        items = [item for item in session.items if isinstance(item, pytest.Function)]
        items = [
            item
            for item in items
            if item.module is self._ours or f"{item.path}::{function_of(name_of(item))}" in only
        ]
        stage = self._stage = Stage(subject, items, self.confinement, self._folder)
        stage.ours = self._ours
        self._verdicts = mmap.mmap(-1, len(stage.switch.mutants) or 1)
        self._unsampled = mmap.mmap(-1, len(self._verdicts))
        for mutant in self._order.known_killed:
            self._verdicts[mutant] = m.KILLED
        gc.freeze()
        if self.twin and self.twin.is_twin:
            self.twin.serve(answers_of(stage), _silence)
        while self._deaths < MAX_DEATHS and monotonic() < self._order.ends_at and not self._watch():
            self._deaths += 1
        unseen = len(items) - len(self._baselines)
        self.channel.send(m.Done(self._faults(), self._runs, self._scoring_seconds, unseen))
        os._exit(0)

    def _watch(self) -> bool:
        """Whether a fork got to the end."""
        fork = Fork(self.confinement, self.channel).run(self._work)
        item: int | None = None
        runs = self._runs
        while True:
            slowest = max((each.seconds for each in self._baselines.values()), default=0)
            patience = SET_UP_SECONDS if item is not None else HANG_SECONDS + 20 * slowest
            left = max(self._order.ends_at - monotonic(), 0) + 1
            match message := fork.hear(m.FORK_SAYS, min(patience, left)):
                case m.Beat(count):
                    self._runs = runs + count
                case m.Began(number):
                    item = number
                case m.Baseline():
                    self._baselines[message.item], item = message, None
                    self.channel.post(message)
                case m.Unsteady(number):
                    self._spoilt[number] += 1
                case m.Variant():
                    self._variants.append(message)
                    self.channel.post(message)
                case m.Credit() | m.Attacked() | m.Departed():
                    self.channel.post(message)
                case m.Scored(seconds):
                    self._scoring_seconds += seconds
                case m.Done(_, count):
                    self._runs = runs + count
                    fork.end()
                    return True
                case Error():
                    self.channel.post(message)
                    fork.end()
                    return False
                case Gone(how):
                    if item is not None:
                        name = self._stage.items[item].nodeid
                        self._baselines[item] = m.Baseline(item, name, False, f"its process {how}")
                    return False

    def _work(self, parent: Channel) -> None:
        order, stage = self._order, self._stage
        heard = [monotonic()]

        def beat() -> None:
            if monotonic() > heard[0] + BEAT_SECONDS:
                parent.send(m.Beat(stage.runs))
                heard[0] = monotonic()

        stage.on_run = beat
        _silence()
        if self.steering:
            return self._attack(parent, self.steering)
        began = monotonic()
        self._survey(parent)
        stage.note_state()
        tests = [
            t for t in self._baselines.values() if t.is_usable and self._spoilt[t.item] < MAX_SPOILT
        ]
        rng, runs = Random(order.seed + self._deaths), stage.runs

        def in_time() -> bool:
            return monotonic() < order.ends_at and stage.runs - runs < (order.most_runs or 10**9)

        trials, rivalry = Trials(stage, in_time), None
        if self.twin and order.target.rival:
            rivalry = Rivalry(trials, self.twin, order.target.rival)
            for test in sorted(self._baselines.values(), key=lambda each: not each.problem):
                parent.send(m.Began(test.item))
                for departed in rivalry.of_test(test) if monotonic() < order.ends_at else ():
                    parent.send(departed)
                parent.send(test)
        try:
            self._score(parent, [t for t in tests if not rivalry or t.name in rivalry.agreed], rng)
        except Spoilt as spoilt:
            return parent.send(m.Unsteady(spoilt.item))
        runs = stage.runs
        parent.send(m.Scored(monotonic() - began))
        if order.breeds:
            breeder = Breeder(trials, order, tests, self._verdicts, self._variants, rng, rivalry)
            for found in breeder.breed():
                parent.send(found)
        return parent.send(m.Done((), stage.runs))

    def _attack(self, parent: Channel, steering: Steering) -> None:
        items, rng = self._stage.items, Random(self._order.seed)
        left = [number for number in range(len(items)) if number not in self._baselines]
        for done, number in enumerate(left):
            parent.send(m.Began(number))
            if hasattr(items[number].function, "hypothesis"):
                seconds = (self._order.ends_at - monotonic()) / (len(left) - done)
                parent.send(
                    attacking.Attack(self._stage, steering, items[number], rng).run(seconds)
                )
            parent.send(m.Baseline(number, items[number].nodeid, True))
        parent.send(m.Done())

    def _survey(self, parent: Channel) -> None:
        """Each test that has not been seen. A later fork first sets the wide fixtures up again."""
        stage, until = self._stage, self._share(SURVEY_SHARE)
        passing = [test.item for test in self._baselines.values() if test.is_usable]
        unseen = [number for number in range(len(stage.items)) if number not in self._baselines]
        # If time is short, one row of each table says more than all the rows of a few.
        unseen.sort(key=lambda number: any(rows_of(stage.items[number]).values()))
        for count, number in enumerate([*passing[:1], *unseen]):
            if count and monotonic() > until:
                return
            parent.send(m.Began(number))
            seconds = TEST_SECONDS if count else SET_UP_SECONDS
            self._baselines[number] = baseline_of(stage, number, seconds, self._order.plants)
            parent.send(self._baselines[number])

    def _score(self, parent: Channel, tests: list[m.Baseline], rng: Random) -> None:
        """First in random order, so that a score that is cut short is still a fair estimate."""
        order = self._order
        until = self._share(SCORING_SHARE if order.breeds else 1)
        scorer = Scorer(self._stage, tests, order.leaning, self._verdicts)
        untried = [n for n in self._counted() if self._verdicts[n] == m.UNTRIED and order.plants]
        rng.shuffle(untried)
        self._judge(scorer, untried, until - RAREST_SHARE * (until - monotonic()))
        if left := [n for n in untried if self._verdicts[n] == m.UNTRIED]:
            # Those that few tests reach are quick to judge, and the likeliest to survive.
            reach = Counter(mutant for test in tests for mutant in test.mutants)
            for mutant in left:
                self._unsampled[mutant] = True
            self._judge(scorer, sorted(left, key=reach.__getitem__), until)
        for name in scorer.credited:
            parent.send(m.Credit(name))

    def _judge(self, scorer: Scorer, mutants: list[int], until: float) -> None:
        usual = fmean([test.seconds for test in self._baselines.values()] or [0]) or 1e-3
        size = least = max(
            1, min(FIRST_BATCH, int((until - monotonic()) / (usual * RUNS_A_MUTANT)))
        )
        while mutants and (began := monotonic()) < until:
            batch, mutants = mutants[:size], mutants[size:]
            scorer.judge(batch, lambda: monotonic() < until, may_group=not self._deaths)
            # A batch that is cut short counts for nothing, so each gets half of what is left.
            rate = len(batch) / (monotonic() - began)
            size = max(1, least // 2, int(rate * (until - monotonic()) / 2))

    def _counted(self) -> list[int]:
        lines, mutants = self._order.lines, self._stage.switch.mutants
        return [n for n, mutant in enumerate(mutants) if lines is None or mutant.line in lines]

    def _faults(self) -> list[m.Judged]:
        """A mutant cannot be switched on while the module is imported, so those there are left."""
        subject, counted = self._stage.subject, set(self._counted())
        imported = (subject.goals.items[goal] for goal in ids_of(subject.covered_at_import))
        early = {n for goal in imported if goal.scope for n in range(goal.line, goal.end_line + 1)}
        reached = {mutant for test in self._baselines.values() for mutant in test.mutants}
        # These lines ran, and yet met no mutant: so only in a fixture that outlasts its test.
        ran = (subject.goals.items[g] for test in self._baselines.values() for g in test.goals)
        met = {self._stage.switch.mutants[mutant].line for mutant in reached}
        early |= {
            goal.line
            for goal in ran
            if goal.kind == LINE and met.isdisjoint(range(goal.line, goal.end_line + 1))
        }
        # A test that cannot be repeated may well notice what the others miss.
        lost = (
            t for t in self._baselines.values() if t.problem or self._spoilt[t.item] >= MAX_SPOILT
        )
        goals = (subject.goals.items[goal] for test in lost for goal in test.goals)
        early |= {
            n for goal in goals if goal.kind == LINE for n in range(goal.line, goal.end_line + 1)
        }
        is_whole = all(self._verdicts[number] != m.UNTRIED for number in counted)
        faults, source = [], subject.source.split("\n")
        for number, mutant in enumerate(self._stage.switch.mutants):
            verdict = self._verdicts[number]
            if number not in counted or (verdict == m.SURVIVED and mutant.line in early):
                verdict = m.OUT_OF_REACH
            is_sampled = verdict != m.UNTRIED and (is_whole or not self._unsampled[number])
            faults.append(m.Judged(mutant.describe(source), verdict, number in reached, is_sampled))
        return faults

    def _share(self, share: float) -> float:
        return monotonic() + share * (self._order.ends_at - monotonic())


def _silence() -> None:
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
