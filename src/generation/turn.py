"""One module in a given time: start its worker, and generate its suite or say why not."""

from __future__ import annotations

import os
from contextlib import closing
from importlib import import_module
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from ..campaign.budget import Budget
from ..campaign.options import RunOptions
from ..campaign.pool import OUR_ERROR, Loaded, Pool
from ..common.errors import MISSED, UNLOADABLE, EngineError
from ..common.events import LOADING, Observer, Status
from ..subject.locate import LoadError, Target
from .choosing import in_shard
from .report import Failed
from .shared import Shared

if TYPE_CHECKING:
    from .report import ModuleResult


class Job(NamedTuple):
    options: RunOptions
    python: str
    target: Target
    seconds: float
    began: float | None = None  # if earlier than the job itself
    slack: float = 0.0  # how much longer it could take without delaying the end of the run


class Interrupted(Exception):
    """Before anything was found."""


def attempt(
    job: Job, shared: Shared, observer: Observer, interrupt: Event
) -> ModuleResult | Failed | list[Target]:
    """A package gives its modules instead."""
    options, target = job.options, job.target
    began, schedule = job.began or monotonic(), Budget(monotonic() + job.seconds, job.slack)

    def tick() -> None:
        if interrupt.is_set():
            raise Interrupted
        observer.status(Status(target.module, LOADING, schedule.left))

    with closing(Pool(job.python, str(options.project), target, observer)) as pool:
        pool.start()
        # The slow imports happen here, while the worker makes its own.
        tick()
        import_module("..instrument.dependence", __package__)
        from ..verify.verification import VerificationError
        from .module_run import Generation
        from .previous import BehaviourChanged

        try:
            loaded = pool.load(schedule.import_limit, tick)
            if isinstance(loaded, list):
                return loaded
            is_changed = shared.changes is None or os.path.realpath(loaded.path) in shared.changes
            if not (is_changed and in_shard(target.module, options.shard)):
                return []  # only its import could show that it is one module, and which file
            _introduce(target, loaded, options, shared, observer)
            schedule.allow_for_import(loaded.import_seconds)
            return Generation(pool, loaded, options, schedule, observer, interrupt, shared).run(
                began
            )
        except LoadError as error:
            return Failed(target.module, str(error), UNLOADABLE)
        except BehaviourChanged as change:
            return Failed(target.module, str(change), MISSED, is_always_fatal=True)
        except (EngineError, VerificationError) as error:
            observer.debug(str(error))
            blame = f"{OUR_ERROR} " * isinstance(error, EngineError)
            reason = (
                f"No suite for {target.module} could be made and verified: "
                f"{str(error).strip().splitlines()[-1]}.\n{blame}COVSEARCH_DEBUG=1 shows more."
            )
            return Failed(target.module, reason, MISSED)


def _introduce(
    target: Target, loaded: Loaded, options: RunOptions, shared: Shared, observer: Observer
) -> None:
    observer.notice(f"Sandbox: {', '.join(loaded.layers)}.")
    if not options.model.enabled:
        observer.notice("No model is in use. To ask one when the search stalls, add --model NAME.")
    if not loaded.kernel_enforced:
        observer.warning("The kernel offers no sandbox here, so C code is not confined.")
    if loaded.changes:
        path = os.path.relpath(loaded.changes[-1], options.project)
        observer.notice(f"The project writes to {path} when it is imported, also by its tests.")
    if loaded.refusals and loaded.refusals[0] not in shared.refusals:
        shared.refusals.add(loaded.refusals[0])
        observer.warning(
            f"Importing {target.module} was refused `{loaded.refusals[0]}`. "
            "Outside the sandbox, importing it will do that."
        )
