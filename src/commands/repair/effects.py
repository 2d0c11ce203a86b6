"""Where a patch departs from the present code, and from each other patch that passes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common.errors import EngineError, UsageError
from ...common.events import Observer
from ...llm_client.options import ModelOptions
from ...subject.locate import LoadError, Target
from ..compare.results import Difference
from ..compare.run import compare
from ..compare.versions import Versions
from .mending import Patch

COMPARE_SECONDS = (2.0, 6.0)  # the least that is worth starting, and the most
MOST_CASES = 1500  # versions that are one small edit apart differ soon, if at all


class Effect(NamedTuple):
    rival: Patch | None  # None for the present code
    differences: list[Difference] | None  # None if the two could not be compared


def effects(
    source: str,
    best: Patch,
    rivals: list[Patch],
    target: Target,
    options: RunOptions,
    deadline: float,
) -> Iterator[Effect]:
    options = replace(options, model=ModelOptions(), mocks="boundary", max_executions=MOST_CASES)
    patched = target._replace(source=best.source)
    for index, rival in enumerate([None, *rivals]):
        seconds = min((deadline - monotonic()) / (1 + (index < len(rivals))), COMPARE_SECONDS[1])
        differences = None
        if seconds >= COMPARE_SECONDS[0]:
            with suppress(LoadError, UsageError, EngineError):
                other, end = rival.source if rival else source, monotonic() + seconds
                versions = Versions(options, {os.path.realpath(target.file or ""): other}, patched)
                differences = compare(versions, options, Observer(), Event(), end).differences
        yield Effect(rival, differences)
