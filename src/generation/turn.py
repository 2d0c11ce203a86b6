"""One module in a given time: start its worker, and generate its suite or say why not."""

from __future__ import annotations

import os
from threading import Event
from time import monotonic
from typing import NamedTuple

from ..campaign.budget import Budget
from ..campaign.campaign import Campaign, IsPackage
from ..campaign.options import RunOptions
from ..campaign.pool import Loaded
from ..common.errors import MISSED, UNLOADABLE, EngineError, failure_text
from ..common.events import Observer
from ..sandbox.hosts import CAN_HOST, Hosts
from ..subject.conftests import conftests_for
from ..subject.locate import LoadError, Target
from ..upkeep.saved import Unusable
from ..verify.verification import VerificationError
from .choosing import in_shard
from .module_run import ModuleRun
from .report import Failed, ModuleResult
from .shared import Shared


class Job(NamedTuple):
    options: RunOptions
    target: Target
    seconds: float
    began: float | None = None  # if earlier than the job itself
    slack: float = 0.0  # how much longer it could take without delaying the end of the run


def take_turn(
    job: Job, shared: Shared, observer: Observer, interrupt: Event, hosts: Hosts | None
) -> ModuleResult | Failed | list[Target]:
    """A package gives its modules instead."""
    options, target = job.options, job.target
    conftests = conftests_for(target.module, options.project, options.tests_home)
    target = target._replace(conftests=conftests, set_up=shared.lessons.set_up_for(target.module))
    began, budget = job.began or monotonic(), Budget(monotonic() + job.seconds, job.slack)
    hosts = hosts if CAN_HOST else None
    try:
        with Campaign(options, target, budget, observer, interrupt.is_set, hosts) as campaign:
            path = os.path.realpath(campaign.loaded.path)
            is_changed = shared.changes is None or path in shared.changes
            if not (is_changed and in_shard(target.module, options.shard)):
                return []  # only its import could show that it is one module, and which file
            _introduce(target, campaign.loaded, options, shared, observer)
            budget.allow_for_import(campaign.loaded.import_seconds)
            return ModuleRun(campaign, shared).run(began)
    except IsPackage as package:
        return package.members
    except LoadError as error:
        return Failed(target.module, str(error), UNLOADABLE)
    except Unusable as error:
        return Failed(target.module, str(error), MISSED, is_always_fatal=True)
    except (EngineError, VerificationError) as error:
        observer.debug(str(error))
        return Failed(target.module, failure_text(f"No suite for {target.module}", error), MISSED)


def _introduce(
    target: Target, loaded: Loaded, options: RunOptions, shared: Shared, observer: Observer
) -> None:
    observer.notice(f"Sandbox: {', '.join(loaded.layers)}.")
    if not options.model.enabled:
        observer.notice("No model is in use. To ask one for tests, add --model NAME.")
    if loaded.changes:
        path = os.path.relpath(loaded.changes[-1], options.project)
        observer.notice(f"Importing the project makes {path} if it is missing, also in its tests.")
    if loaded.refusals and loaded.refusals[0] not in shared.refusals:
        shared.refusals.add(loaded.refusals[0])
        observer.notice(
            f"Importing {target.module} was refused `{loaded.refusals[0]}`, and managed without. "
            "So it will in its tests."
        )
