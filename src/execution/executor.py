"""Runs one case against the subject, and leaves the process as it found it."""

from __future__ import annotations

import gc
import random
import sys
import threading
import time
import warnings
from _thread import _count as thread_count
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import getattr_static
from time import monotonic
from types import FrameType

from ..sandbox.confinement import Confinement, Refusal
from ..subject.evidence import defined_in
from ..subject.loaded import Subject
from ..subject.project import Project
from ..subject.shelter import Shelter, sheltered
from ..testcase import nodes, pins
from ..testcase.nodes import DRIVE, GIVENS, LET, Node
from ..testcase.process_state import SIGNAL
from . import doubles, outcome
from .alarm import Alarm
from .builder import REQUESTED, Builder
from .driving import AUTOMATIC, Driver
from .interception import CommandLine, Interception
from .kept_readings import generators, kept_readings
from .objectives import Objective
from .outcome import Abandoned, Judge, Run
from .process_state import ProcessState, setting
from .readings import pinning
from .state import Snapshot
from .tracing import TracingBuilder
from .world import World

FUEL = 3_000  # loop turns and calls: ample for most tests, and a runaway ends in a millisecond
MAX_FUEL = 100_000  # for the few that need it; still a quick test once it is written
TIMEOUT = 0.25  # seconds; for what burns no fuel
FIXTURES_TIMEOUT = 1.5  # the project's own may hash a password or migrate a database
THREAD_GRACE = 0.02  # seconds for a test's threads to end
MAX_IDLE_THREADS = 40  # as large as pools get; beyond it, each test is leaving one of its own
THOROUGH_EVERY = 500  # tests between comparisons of the whole project's state
EARLY_CHECKS = frozenset({20, 60, 150})
YOUNG_OBJECTS = 10_000  # between collections; the default would collect in nearly every test

# The last two leave values undisguised: OBSERVED is a deep trace, and GLANCED a shallow one.
PLAIN, TRACED, DEEP, OBSERVED, GLANCED = range(5)


WAS_REFUSED = -1  # in place of a mask


class Executor:
    """Runs cases one after another in one process.

    Whatever a case does, the next starts from the same state, folder and settings. No error of
    the subject's escapes `run`: it becomes the run's verdict.
    """

    def __init__(self, subject: Subject, confinement: Confinement, scratch: str) -> None:
        self.subject = subject
        self.world = World(confinement, scratch, subject)
        self.timeout = TIMEOUT
        self.objectives: dict[int, Objective] = {}  # by goal
        self._confinement = confinement
        project = Project(subject)
        self._builder = Builder(self._is_own_code)
        self._tracer = TracingBuilder(subject.path, project.has_file, self._is_own_code)
        self._builder.overridden = self._tracer.overridden = self.world.isolation.keys
        self._builder.as_the_projects = self._tracer.as_the_projects = self._in_projects_fixture
        self._shelter: Shelter | None = None
        self._driver = Driver()
        self._snapshot = Snapshot(project.modules, project.has_module)
        pinning.finish_import(generators(project))
        self.kept_readings = kept_readings(project, pinning.at_import)
        # No test sets its clock to before a time that the import has kept.
        self.earliest = pins.MOMENT if any(each.is_time for each in self.kept_readings) else ""
        self._runs = 0
        self._threads: set[int] = set()  # that earlier tests have left
        self._alarm = Alarm()
        self._judge_error = Judge(subject.path, project.has_file, doubles.__file__)
        self._process = ProcessState(subject.source)
        gc.freeze()  # or every collection would walk all that was imported

    def enter(self) -> None:
        """Make this fork ready to run tests."""
        self.world.enter()
        Interception.owns_descriptor = self._confinement.owns_descriptor
        self._snapshot.accept_process_state()
        self._driver.forget_loop()
        self._alarm.install()
        self.wait_for_next()
        random.seed(0)  # the subject's randomness, so that a run can be repeated
        gc.set_threshold(YOUNG_OBJECTS)
        warnings.simplefilter("ignore")
        sys.unraisablehook = lambda report: None
        threading.excepthook = lambda report: None
        self._process = ProcessState(self.subject.source)
        self._confinement.take_refusals()

    def wait_for_next(self) -> None:
        self._alarm.is_patient = True

    def covered_by(self, case: Node) -> int:
        self.subject.recorder.revive_all()
        modules = len(sys.modules)
        run = self.run(case, fuel=MAX_FUEL)
        only_read = run.refusals and all(refusal.kind == "read" for refusal in run.refusals)
        if only_read and len(sys.modules) > modules:
            run = self.run(case, fuel=MAX_FUEL)  # an import may look at the machine; a test may not
        return WAS_REFUSED if run.refusals else run.mask * run.writable

    def run(
        self,
        case: Node,
        mode: int = PLAIN,
        fuel: int = FUEL,
        *,
        thorough: bool = False,
        inspect: Callable[[Run], None] | None = None,
    ) -> Run:
        """`inspect` sees the run before its files and shared state are put back."""
        run = Run()
        run.trace, run.error, run.results, run.drives, run.step = None, None, {}, {}, 0
        recorder, world, confinement = self.subject.recorder, self.world, self._confinement
        builder = self._tracer if mode else self._builder
        run.variables = builder.variables = {}
        run.fixtures = builder.fixtures
        streams = sys.stdout, sys.stderr, sys.stdin
        threads = thread_count()
        run.touched, run.acted_at = [], 0
        if world.isolation.has_finalisers:
            confinement.take_refusals()  # those of an earlier test's `__del__`
        world.open_streams()
        CommandLine.asked = False
        Interception.asked_paths.clear()
        run.readings = pinning.begin()
        recorder.begin(fuel, mode != PLAIN)
        began = monotonic()
        if mode:
            deep, disguise = mode in (DEEP, OBSERVED), mode in (TRACED, DEEP)
            with self._tracer.tracing(deep, disguise) as run.trace:
                self._attempt(case, builder, run)
            run.trace.log = recorder.log[:]
        else:
            self._attempt(case, builder, run)
        if thread_count() > threads + builder.threads:
            self._await_threads(threads + builder.threads)
        run.seconds = monotonic() - began
        run.mask = int.from_bytes(recorder.hits, "little")
        run.trail, run.distances = recorder.trail[:], recorder.distances.copy()
        run.starved, run.timed_out = recorder.starved, self._alarm.rang
        confinement.touched = []
        world.collect_output()
        self._judge(run)
        if self.objectives:
            self._mark_objectives(run)
        if inspect is not None:
            self._guarded(inspect, run)
        builder.close_fixtures()
        sys.stdout, sys.stderr, sys.stdin = streams
        pinning.end()
        self._runs += 1
        self._driver.tidy()
        world.isolator.undo()
        if run.touched or world.isolator.opens_files:
            world.tidy(run.touched)
        settings = self._process.restore(thorough)
        # What is shared is mostly changed from the start, so the first checks come sooner.
        is_due = not self._runs % THOROUGH_EVERY or self._runs in EARLY_CHECKS
        run.changed = self._snapshot.restore(thorough or is_due) + settings
        if settings:
            time.tzset()  # now that the environment is back
        if self._alarm.was_replaced:
            self._alarm.was_replaced = False
            run.changed.append(setting(f"{SIGNAL}SIGALRM"))
        return run

    @contextmanager
    def _in_projects_fixture(self) -> Iterator[None]:
        """No guard will hold it back, as in the project's own tests. Here it writes to copies."""
        confinement = self._confinement
        touched, confinement.touched = confinement.touched, []
        confinement.restrict(None)
        tracer = sys.getprofile()
        sys.setprofile(None)  # which would make an application take ten times as long to start
        try:
            with sheltered(self._shelter) as self._shelter:
                yield
        finally:
            sys.setprofile(tracer)
            confinement.restrict(self.world.folder)
            touched += [each for each in confinement.touched if self.world.folder in each[0]]
            confinement.touched = touched
            Interception.asked_paths.clear()

    def _is_own_code(self, owner: object, name: str) -> bool:
        found = getattr_static(owner, name, None)
        is_field = isinstance(found, property) and not isinstance(owner, type)
        return not is_field and not isinstance(found, type) and defined_in(found, self.subject)

    def _guarded(self, action: Callable[[Run], None], run: Run) -> None:
        """Looking at results runs the subject's properties and comparisons."""
        self.subject.recorder.begin(MAX_FUEL)
        try:
            self._alarm.start(monotonic(), self.timeout)
            action(run)
        except Exception:
            raise  # ours: whoever looks has caught the subject's
        except BaseException:  # time or fuel ran out, or a property exits or is cancelled
            pass
        finally:
            self._alarm.stop()
        run.refusals += self._take_refusals()

    def _attempt(self, case: Node, builder: Builder, run: Run) -> None:
        try:
            try:
                self.world.lay_out(case, builder)
                self._confinement.touched = run.touched
                self._alarm.start(monotonic(), self.timeout)
                self._perform(case, builder, run)
            finally:
                Interception.active = False
        except BaseException as error:
            run.error = error
        self._alarm.stop()
        builder.patching = False
        self.world.undo_givens()

    def _perform(self, case: Node, builder: Builder, run: Run) -> None:
        trail = self.subject.recorder.trail
        if REQUESTED:  # other fixtures come first in their cases, so they are spared this walk
            self._alarm.start(monotonic(), FIXTURES_TIMEOUT)
            builder.open_fixtures(case)
            self._alarm.start(monotonic(), self.timeout)
        for index, part in enumerate(case.parts):
            run.step, run.acted_at = index, len(trail)
            kind, name, children = part
            if kind == LET:
                expression = children[0]
                if expression[0] == DRIVE:
                    value, how = builder.build(expression[2][0]), expression[1]
                else:
                    value = builder.build(expression)
                    how = AUTOMATIC.get(type(value)) if name is None else None
                if how:
                    run.drives[index] = how
                    value, run.drives[index] = self._driver.drive(value, how)
                run.results[index] = value
                if name is not None:
                    builder.variables[name] = value
            elif kind in GIVENS:
                self.world.give(part, builder)
            else:
                builder.perform(part)

    def _take_refusals(self) -> list[Refusal]:
        refusals = self._confinement.take_refusals()
        if Interception.refusals:
            refusals = refusals + Interception.refusals
            Interception.refusals.clear()
        return refusals

    def _judge(self, run: Run) -> None:
        run.refusals = self._take_refusals()
        world, error = self.world, run.error
        if (run.touched or Interception.asked_paths) and (path := world.foreign_read(run.touched)):
            run.refusals.append(Refusal("read", path, ()))
        if path := world.isolator.used_at_import():
            run.refusals.append(Refusal("write", path, ()))
        if world.stdin.asked:
            world.stdin.asked = False
            run.refusals.append(Refusal(nodes.STDIN, "", ()))
        if CommandLine.asked:
            run.refusals.append(Refusal(nodes.ARGV, "", ()))
        if run.refusals or run.starved or run.timed_out or isinstance(error, Abandoned):
            run.verdict = outcome.REFUSED
        elif error is None:
            run.verdict = outcome.RETURNED
        else:
            run.verdict = self._judge_error(error)

    def _mark_objectives(self, run: Run) -> None:
        trail = run.trail[run.acted_at :]
        distances = {goal: each.distance(run, trail) for goal, each in self.objectives.items()}
        for goal, distance in distances.items():
            if distance:
                run.distances[goal] = distance
            else:
                run.mask |= 1 << 8 * goal
                if self.objectives[goal].is_crash:
                    run.verdict = outcome.RAISED

    def _await_threads(self, before: int) -> None:
        """One that a pool keeps for further work is no part of the test."""
        deadline, room = monotonic() + THREAD_GRACE, max(MAX_IDLE_THREADS - before, 0)
        while thread_count() - min(sum(map(_is_idle, self._new_threads())), room) > before:
            if monotonic() > deadline:
                self._alarm.rang = True
                break
            time.sleep(THREAD_GRACE / 200)
        self._threads = set(sys._current_frames())

    def _new_threads(self) -> list[FrameType]:
        return [top for thread, top in sys._current_frames().items() if thread not in self._threads]


def _is_idle(top: FrameType) -> bool:
    """Whether the thread that is at this frame waits on a queue."""
    inner, outer = (
        (f.f_globals.get("__name__"), f.f_code.co_name) for f in (top, top.f_back or top)
    )
    return outer == ("queue", "get") or inner == ("concurrent.futures.thread", "_worker")
