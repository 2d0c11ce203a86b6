"""A whole run of `covsearch compare`: each module in turn, sharing one budget."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from threading import Event
from time import monotonic

from ...campaign.options import RunOptions, find_python
from ...campaign.preamble import preamble_for
from ...common.errors import EngineError, UsageError
from ...common.events import Observer
from ...common.output import shown
from ...generation.existing import PytestRun, run_existing
from ...subject.layout import is_package
from ...subject.locate import LoadError
from .proofs import write_proofs
from .results import UNCOMPARED, Comparison, Difference, Gap
from .searching import Search
from .versions import Pairing, Versions

CALLER_WEIGHT = 0.4  # of a changed module's share of the time
LEAST_CALLER_SECONDS = 4.0
PROOFS_SHARE = 0.15  # of the budget, if tests are to be written


def compare(
    versions: Versions,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    deadline: float,
    *,
    accepted: Collection[str] = (),
    other_files: Sequence[str] = (),
    output: Path | None = None,
) -> Comparison:
    """`other_files` have changed too, and are not Python. Tests are written to `output`, if any."""
    found, pairings = Comparison(), versions.pairings()
    found.accepted = sorted(
        {code for p in pairings for code in p.change.ids.values()} & {*accepted}
    )
    for module in versions.gone():
        if module not in accepted:
            found.differences.append(
                Difference(module, [], module, f"import {module}", "works", "fails")
            )
    existing = _existing(options, pairings, observer)
    deadline -= PROOFS_SHARE * options.budget * bool(output)
    for index, pairing in enumerate(pairings):
        weights = [CALLER_WEIGHT if each.is_caller else 1 for each in pairings[index:]]
        seconds = (deadline - monotonic()) * weights[0] / sum(weights)
        if pairing.is_caller:
            seconds = min(max(seconds, LEAST_CALLER_SECONDS), deadline - monotonic())
            if found.differences or seconds < LEAST_CALLER_SECONDS or interrupt.is_set():
                break
        search = Search(pairing, options, observer, interrupt, accepted)
        try:
            search.run(monotonic() + seconds, existing, versions.reversed(pairing))
        except (LoadError, EngineError) as error:
            if not pairings[1:]:
                raise
            said = str(error).strip().splitlines()[-isinstance(error, EngineError)]
            if not pairing.is_caller and pairing.change.ids[""] not in accepted:
                found.gaps.append(
                    Gap(pairing.target.module, "", [], UNCOMPARED, pairing.change.ids[""], said)
                )
            continue
        found.modules.append(pairing.target.module)
        found.differences += search.differences
        found.gaps += search.gaps()
        found.executions += search.executions
        found.changed_lines += sum(len(each.lines) for each in search.causes if each.needs_evidence)
        if output and search.differences:
            where = output, options, observer, interrupt
            found.files += write_proofs(pairing.target, search.differences, *where)
    for path in other_files:
        if (
            any(map(is_package, map(str, Path(path).parents)))
            and (name := shown(Path(path))) not in accepted
        ):
            if os.path.splitext(path)[1] not in (".md", ".rst", ".pyi", ".po", ".mo"):
                found.gaps.append(
                    Gap(name, "", [], UNCOMPARED, name, "both versions read the new file")
                )
    return found


def _existing(
    options: RunOptions, pairings: Sequence[Pairing], observer: Observer
) -> PytestRun | None:
    preamble = preamble_for(options, observer.warning)
    targets = [each.target._replace(rival=None, preamble=preamble) for each in pairings]
    if not (options.existing and targets):
        return None
    python = find_python(options.python, options.project)
    try:
        return run_existing(options, python, targets, observer, lambda: None)
    except UsageError as error:
        observer.warning(str(error))
        return None
