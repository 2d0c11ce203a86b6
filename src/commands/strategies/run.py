"""A whole run of `covsearch strategies`: each target in turn, sharing one budget."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event
from time import monotonic

from ...campaign.budget import Budget
from ...campaign.options import RunOptions, find_python
from ...campaign.pool import OUR_ERROR, Pool
from ...campaign.preamble import preamble_for
from ...common.errors import EngineError, UsageError
from ...common.events import LOADING, Observer, Status
from ...common.output import why_unwritable
from ...subject.locate import LoadError, Target, parse_target
from .remote import Lab, Verifier
from .results import StrategiesResult


def write_strategies(
    options: RunOptions, observer: Observer, interrupt: Event, began: float
) -> Iterator[StrategiesResult]:
    """A target that was named and cannot be loaded raises. A package's member is passed over."""
    project = str(options.project)
    python = find_python(options.python, options.project)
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
        schedule = Budget(monotonic() + left / (len(queue) + 1))
        try:
            with closing(Pool(python, project, target, observer)) as pool:
                outcome = _attempt(pool, options, schedule, observer, interrupt, taken)
        except LoadError as error:
            if named:
                raise
            observer.failed(target.module, str(error))
        except EngineError as error:
            observer.debug(str(error))
            observer.failed(
                target.module,
                f"No strategies for {target.module} could be made and verified: "
                f"{str(error).strip().splitlines()[-1]}.\n{OUR_ERROR} "
                "COVSEARCH_DEBUG=1 shows more.",
            )
        else:
            if isinstance(outcome, list):
                members = [member._replace(preamble=preamble) for member in reversed(outcome)]
                queue.extendleft((member, False) for member in members)
            else:
                yield outcome


def _attempt(
    pool: Pool,
    options: RunOptions,
    schedule: Budget,
    observer: Observer,
    interrupt: Event,
    taken: set[Path],
) -> StrategiesResult | list[Target]:
    def tick() -> None:
        if interrupt.is_set():
            raise KeyboardInterrupt
        observer.status(Status(pool.target.module, LOADING, schedule.left))

    pool.start()
    # The slow imports happen here, while the worker makes its own.
    from .session import Session

    loaded = pool.load(schedule.import_limit, tick)
    if isinstance(loaded, list):
        return loaded
    if not loaded.kernel_enforced:
        observer.warning("The kernel offers no sandbox here, so C code is not confined.")
    where = (pool.python, str(options.project), pool.target)
    with closing(Verifier(*where)) as verifier, closing(Lab(*where)) as lab:
        session = Session(pool, loaded, options, schedule, observer, interrupt)
        return session.run(lab, verifier, taken)
