"""A whole run: each target in turn, sharing one budget."""

from __future__ import annotations

from collections import deque
from contextlib import closing
from importlib import import_module
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from .events import LOADING, RUNNING, Observer, Status
from .options import RunOptions, UsageError, find_python
from .pool import EngineError, Loaded, Pool
from .schedule import Schedule
from .subject.locate import LoadError, Target, parse_target
from .suite.output import why_unwritable

if TYPE_CHECKING:
    from .preparing import Shared
    from .report import ModuleResult, RunResult

MISSED, UNLOADABLE = 1, 2  # exit statuses


class _Interrupted(Exception):
    """Before anything was found."""


class _Missed(EngineError):
    """It counts even if the module was not named, but only a member of a package."""


def generate(
    options: RunOptions,
    observer: Observer | None = None,
    interrupt: Event | None = None,
    began: float | None = None,
) -> RunResult:
    """Write a suite for each target. Setting `interrupt` ends the run with what it has."""
    return _Run(options, observer or Observer(), interrupt or Event(), began or monotonic()).run()


class _Relay(Observer):
    """Passes everything on, and each distinct warning once."""

    def __init__(self, observer: Observer) -> None:
        self.warnings: list[str] = []
        self._observer = observer

    def status(self, status: Status) -> None:
        self._observer.status(status)

    def notice(self, text: str) -> None:
        self._observer.notice(text)

    def debug(self, text: str) -> None:
        self._observer.debug(text)

    def warning(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self._observer.warning(text)


class _Run:
    def __init__(
        self, options: RunOptions, observer: Observer, interrupt: Event, began: float
    ) -> None:
        self._options = options
        self._observer = observer
        self._relay = _Relay(observer)
        self._interrupt = interrupt
        self._began = self._module_began = began
        self._project = str(options.project)
        self._python = find_python(options.python, options.project)
        self._shared: Shared | None = None
        self._introduced = False

    def run(self) -> RunResult:
        options = self._options
        # Each target, and whether the user named it rather than its package.
        queue: deque[tuple[Target, bool]] = deque()
        for text in dict.fromkeys(options.targets):
            targets = parse_target(text, self._project)
            queue.extend((target, len(targets) == 1) for target in targets)
        if reason := why_unwritable(options.output_folder):
            raise UsageError(
                f"Cannot write to {options.output}: {reason}.\nGive --output a writable folder."
            )
        try:
            if options.existing or options.samples:
                self._shared = self._learn([target for target, _ in queue])
        except _Interrupted:
            queue.clear()
        modules: list[ModuleResult] = []
        failures: list[tuple[str, str, int]] = []
        seen: set[tuple[str, str | None]] = set()
        while queue and not self._interrupt.is_set():
            target, named = queue.popleft()
            if (target.module, target.only) in seen:
                continue
            try:
                outcome = self._attempt(target, len(queue) + 1)
            except _Interrupted:
                break
            except (LoadError, EngineError) as error:
                status = UNLOADABLE if isinstance(error, LoadError) else MISSED
                failures.append(
                    (
                        target.module,
                        str(error),
                        status if named or isinstance(error, _Missed) else 0,
                    )
                )
                self._observer.failed(target.module, str(error))
            else:
                if isinstance(outcome, list):
                    queue.extendleft((member, False) for member in reversed(outcome))
                    continue
                modules.append(outcome)
                self._observer.finished(outcome)
            seen.add((target.module, target.only))
            self._module_began = monotonic()
        return self._result(modules, failures)

    def _learn(self, targets: list[Target]) -> Shared:
        from .existing import run_existing
        from .preparing import Shared
        from .samples import read_samples

        options, shared = self._options, Shared()
        if options.samples:
            shared.samples = read_samples(options.project / path for path in options.samples)
            self._relay.warning("Values from --samples will appear in the written tests.")
        if options.existing:
            left = self._began + options.budget

            def tick() -> None:
                if self._interrupt.is_set():
                    raise _Interrupted
                self._observer.status(Status("existing tests", RUNNING, left - monotonic()))

            shared.existing = run_existing(options, self._python, targets, self._relay, tick)
        return shared

    def _result(
        self, modules: list[ModuleResult], failures: list[tuple[str, str, int]]
    ) -> RunResult:
        from .report import Failed, RunResult

        return RunResult(
            self._options.seed,
            modules,
            [Failed(*failure) for failure in failures],
            self._relay.warnings,
            self._interrupt.is_set(),
            monotonic() - self._began,
        )

    def _attempt(self, target: Target, sharers: int) -> ModuleResult | list[Target]:
        left = self._began + self._options.budget - monotonic()
        if left <= 0 and self._introduced:
            raise EngineError(f"The budget was spent before {target.module}.\nRaise --budget.")
        schedule = Schedule(monotonic() + left / sharers)

        def tick() -> None:
            if self._interrupt.is_set():
                raise _Interrupted
            self._observer.status(Status(target.module, LOADING, schedule.left))

        with closing(Pool(self._python, self._project, target, self._relay)) as pool:
            pool.start()
            # The slow imports happen here, while the worker makes its own.
            tick()
            import_module(".instrument.dependence", __package__)
            from .generation import Generation
            from .preparing import Shared
            from .previous import BehaviourChanged
            from .suite.verify import VerificationError

            try:
                loaded = pool.load(schedule.import_limit, tick)
                if isinstance(loaded, list):
                    return loaded
                self._introduce(target, loaded)
                shared = self._shared = self._shared or Shared()
                generation = Generation(
                    pool, loaded, self._options, schedule, self._relay, self._interrupt, shared
                )
                return generation.run(self._module_began)
            except BehaviourChanged as change:
                raise _Missed(str(change)) from None
            except (EngineError, VerificationError) as error:
                self._observer.debug(str(error))
                raise EngineError(
                    f"No suite for {target.module} could be made and verified: "
                    f"{str(error).strip().splitlines()[-1]}.\nCOVSEARCH_DEBUG=1 shows more."
                ) from error

    def _introduce(self, target: Target, loaded: Loaded) -> None:
        if not self._introduced:
            self._introduced = True
            self._relay.notice(f"Sandbox: {', '.join(loaded.layers)}.")
            if not self._options.model.enabled:
                self._relay.notice(
                    "No model is in use. To ask one when the search stalls, add --model NAME."
                )
        if not loaded.kernel_enforced:
            self._relay.warning("The kernel offers no sandbox here, so C code is not confined.")
        if loaded.refusals:
            self._relay.warning(
                f"Importing {target.module} was refused `{loaded.refusals[0]}`. "
                "Outside the sandbox, importing it will do that."
            )
