"""A whole run of `covsearch strategies`: each target in turn, sharing one budget."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from time import monotonic

from ...campaign.budget import Budget
from ...campaign.campaign import Campaign, IsPackage
from ...campaign.options import RunOptions
from ...campaign.preamble import preamble_for
from ...common.errors import EngineError, UsageError, failure_text
from ...common.events import Observer
from ...common.output import why_unwritable
from ...subject.locate import LoadError, Target, parse_target
from ...verify.verification import VerificationError
from .results import StrategiesResult
from .session import Session


def write_strategies(
    options: RunOptions, observer: Observer, interrupt: Event, began: float
) -> Iterator[StrategiesResult]:
    """A target that was named and cannot be loaded raises. A package's member is passed over."""
    project = str(options.project)
    queue: deque[tuple[Target, bool]] = deque()
    preamble = preamble_for(options, observer.warning)
    for text in dict.fromkeys(options.targets):
        targets = [each._replace(preamble=preamble) for each in parse_target(text, project)]
        queue.extend((target, len(targets) == 1) for target in targets)
    if reason := why_unwritable(options.output_folder):
        raise UsageError(
            f"Cannot write to {options.output}: {reason}.\nGive --output a writable folder."
        )
    taken: set[Path] = set()
    while queue and not interrupt.is_set():
        target, named = queue.popleft()
        left = began + options.budget - monotonic()
        if left <= 0 and taken:
            observer.failed(target.module, f"The budget was spent before {target.module}.")
            continue
        budget = Budget(monotonic() + left / (len(queue) + 1))
        try:
            with Campaign(options, target, budget, observer, interrupt.is_set) as campaign:
                result = Session(campaign).run(taken)
        except IsPackage as package:
            queue.extendleft((member, False) for member in reversed(package.members))
        except LoadError as error:
            if named:
                raise
            observer.failed(target.module, str(error))
        except (EngineError, VerificationError) as error:
            observer.debug(str(error))
            observer.failed(
                target.module, failure_text(f"No strategies for {target.module}", error)
            )
        else:
            yield result
