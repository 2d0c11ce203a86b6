"""Tries a candidate: runs it, offers it for keeping, and mends it if it crashes on the way."""

from __future__ import annotations

from collections.abc import Callable
from json import JSONEncoder

from ...execution import outcome
from ...execution.executor import TRACED
from ...execution.outcome import Run, frames_of
from ...testcase.nodes import Node
from ..clues.mending import Diagnosis
from ..link import FROM_DESCENDANT, FROM_SEED
from .context import Context, safely
from .runner import MAX_ROUTES, Runner
from .saturation import MAX_REMEMBERED
from .selector import Selector

MAX_REPAIRS = 40  # in a row, each getting further than the last
MAX_STRIKES = 3  # repairs that get no further, before the case is given up
MENDING_PATIENCE = 6  # vain repairs of one failure, after which it is mended half as often
# Nodes compare 1, 1.0 and True as equal, and this is the quickest text that does not.
_spelled = JSONEncoder(default=repr, check_circular=False).encode


class Trials:
    def __init__(self, context: Context, before_execution: Callable[[], None]) -> None:
        self._context = context
        self.runner = Runner(context, before_execution)
        self.selector = Selector(context, self.runner)
        self._mended_in_vain: dict[int, int] = {}  # by mask
        self._tried: set[int] = set()

    def offer(self, case: Node, persistence: float) -> None:
        """As `attempt`. A case that has had one is run again only for its chance of a repair."""
        key = hash(_spelled(case))
        if key not in self._tried:
            if len(self._tried) >= MAX_REMEMBERED:
                self._tried.clear()
            self._tried.add(key)
            self.attempt(case, persistence)
        elif self._context.rng.random() < persistence:
            self.attempt(case, 1.0)
        else:
            self._context.discoveries.executions += 1  # it still shows how little is left to try

    def attempt(self, case: Node, persistence: float = 0.0, compete: bool = False) -> Run:
        """`persistence` is the chance of mending a crash that found nothing; with `compete`, a
        run that adds nothing may still replace a worse test in the archive."""
        case = self._context.without(case, self._context.deceptive)
        run = self.runner.execute(case)
        reached = self._context.population.reached
        self.selector.consider(case, run, compete)
        if run.verdict and run.mask & ~reached:
            if self._is_blocked(run) and self._context.allows(case):
                deep = run.verdict == outcome.COMPLAINED  # a parser's complaint, most often
                self.mend(case, self.runner.trace(case, run.mask, deep), compete)
        elif run.verdict and (roll := self._context.rng.random()) < persistence:
            vain = self._mended_in_vain.get(run.mask, 0)
            if roll * (1 + vain / MENDING_PATIENCE) < persistence and self._is_blocked(run):
                gained = self.selector.gained
                self.mend(case, compete=compete)
                if len(self._mended_in_vain) >= MAX_ROUTES:
                    self.forget_failures()
                self._mended_in_vain[run.mask] = 0 if self.selector.gained > gained else vain + 1
        return run

    def forget_failures(self) -> None:
        self._mended_in_vain.clear()

    def _is_blocked(self, run: Run) -> bool:
        """Not if the module itself chose to raise."""
        if run.verdict != outcome.RAISED:
            return not run.starved
        assert run.error is not None
        if isinstance(run.error, NotImplementedError):  # unless the case called it directly
            return sum(not outcome.is_engine(frame) for frame, _ in frames_of(run.error)) > 1
        origin = outcome.innermost(run.error)
        own = (
            origin is not None
            and origin.tb_frame.f_code.co_filename == self._context.catalogue.subject.path
        )
        return not own or isinstance(run.error.__context__, (TypeError, AttributeError, KeyError))

    def mend(self, case: Node, run: Run | None = None, compete: bool = False) -> None:
        """Follow a failing case's errors one by one, until it runs or stops getting further."""
        if not self._context.can("search"):
            return
        if self.runner.origin == FROM_SEED:
            self.runner.credit(FROM_DESCENDANT)
        run = run or self.runner.execute(case, TRACED)
        strikes, remedies = 0, None
        for _ in range(MAX_REPAIRS):
            if not self._is_blocked(run) or not run.verdict:
                self.selector.consider(case, self.runner.execute(case), compete)
                return
            if remedies is None:
                remedies = safely(self._remedies, case, run)
            edited = None
            while remedies and edited is None:
                weights = [weight for weight, _ in remedies]
                index = self._context.rng.choices(range(len(remedies)), weights)[0]
                edited = safely(remedies.pop(index)[1])
            if edited is None:
                return
            after = self.runner.trace(edited, run.mask, 0.25)
            self.selector.consider(edited, after)
            if after.writable and self._is_blocked(after) and after.verdict:
                self.selector.consider(edited, self.runner.execute(edited))
            lost = (run.mask & ~after.mask).bit_count() > (after.mask & ~run.mask).bit_count()
            if lost or (_failure(after) == _failure(run) and after.mask == run.mask):
                strikes += 1
                if strikes >= MAX_STRIKES:
                    return
            else:
                case, run, remedies = edited, after, None

    def _remedies(self, case: Node, run: Run) -> list[tuple[float, Callable[[], Node | None]]]:
        context = self._context
        editor = context.new_editor(case, run.trace)
        diagnosis = Diagnosis(editor, context.ranking, run, context.executor.world.folder)
        clues = self.runner.clues(editor, run)
        return diagnosis.remedies(clues, context.can("usage"), context.can("world"))


def _failure(run: Run) -> tuple[object, ...]:
    frames = frames_of(run.error)
    requests = len(run.trace.requests) if run.trace else 0
    return (type(run.error), outcome.describe(run.error), [line for _, line in frames], requests)
