"""Modules in which a rerun has nothing to find. One pytest run vouches for them all.

What is noted of them is only a cache: without it, each gets a turn.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..campaign.options import RunOptions
from ..common import output
from ..common.errors import UsageError
from ..sandbox.wire import decode, encode
from ..search.link import ALL_COVERED, BUDGET_SPENT, SATURATED, Progress
from ..subject.locate import Target
from ..suite.score import Score
from ..testcase.write.guard import SHARED_MODULES
from ..verify.counting import counting_of
from ..verify.measure import Figures, missing
from ..verify.verification import Verified
from .existing import PytestRun, run_pytest
from .report import Crash, ModuleResult

BUDGET_SHARE = 0.2  # for the one run; if it takes longer, every module gets its turn
GRACE_SECONDS = 5.0  # for its last test, and the analysis


class _Note(NamedTuple):
    digest: str  # of the module, its test file and the options that decide what is found
    effort: (
        tuple[int, float] | None
    )  # the seed and budget that found no more; None if nothing is left
    root: str
    file: str | None
    tests: int
    figures: Figures
    score: Score | None
    stop_reason: str
    layers: list[str]
    findings: list[Crash]
    findings_file: str | None
    blocked: dict[str, int]


def note_settled(
    options: RunOptions, target: Target, result: ModuleResult, is_complete: bool
) -> None:
    has_stalled = (
        result.stop_reason in (ALL_COVERED, SATURATED, BUDGET_SPENT) and not result.is_yielding
    )
    path = _path(options, target)
    with suppress(OSError):  # the store has said so already
        is_usual = _is_whole(options) and not (target.only or result.is_omitted)
        if is_usual and (is_complete or has_stalled):
            note = _Note(
                _digest(options, result.source, result.file),
                None if is_complete else (options.seed, options.budget),
                str(result.import_root),
                str(result.file) if result.file else None,
                *(result.suite.tests, result.suite.figures, result.score, result.stop_reason),
                *(result.layers, result.findings),
                str(result.findings_file) if result.findings_file else None,
                result.blocked,
            )
            output.make_state_folder(options.state_folder)
            output.write_atomically(path, json.dumps(encode(note)).encode())
        if (
            result.upkeep.changes
            or result.unverified
            or (result.file and not result.clean_coverage)
        ):
            path.unlink(missing_ok=True)


class Survey(NamedTuple):
    settled: dict[str, ModuleResult]  # by label: those whose tests pass and cover what they did
    failing: set[str]  # the labels of those with a test that fails


def survey(
    targets: Sequence[Target],
    options: RunOptions,
    python: str,
    is_tight: bool,
    tick: Callable[[], None],
) -> Survey:
    """If time `is_tight`, it runs every module's file, so that no failing one goes unseen."""
    has_news = options.model.enabled or options.seeds or options.seed_source or options.samples
    may_skip = _is_whole(options) and not (has_news or options.fresh or options.detailed)
    whole = [target for target in targets if may_skip and target.file and not target.only]
    notes = [(target, note) for target in whole if (note := _read(options, target))]
    files = {target.label: note.file for target, note in notes if note.file}
    for target in targets if is_tight else ():
        path = output.choose_for(
            target.module, options.output_folder, {}, options.project, target.label
        ).path
        if path.exists():
            files[target.label] = str(path)
    ran, noted = PytestRun(), [target for target, _ in notes]
    limits = BUDGET_SHARE * options.budget, GRACE_SECONDS
    with suppress(UsageError):  # then each gets its turn, which says what is wrong
        if files:
            ran = run_pytest(options, python, targets, [*files.values()], *limits, noted, tick=tick)

    def holds(target: Target, note: _Note) -> bool:
        now = ran.figures.get(os.path.realpath(target.file or ""))
        is_covered = now is not None and missing(now) <= missing(note.figures)
        has_passed = note.file not in ran.failed and note.file not in ran.unfinished
        return note.file is None or (is_covered and has_passed)

    settled = {target.label: _result(target, note) for target, note in notes if holds(target, note)}
    return Survey(settled, {label for label, file in files.items() if file in ran.failed})


def _is_whole(options: RunOptions) -> bool:
    return not (options.existing or options.diff or options.model.prompts or options.scheduler)


def _read(options: RunOptions, target: Target) -> _Note | None:
    with suppress(OSError, ValueError):
        note = decode(json.loads(_path(options, target).read_bytes()), _Note)
        digest = _digest(options, Path(target.file or ""), Path(note.file) if note.file else None)
        seed, budget = note.effort or (options.seed, options.budget)
        if note.digest == digest and seed == options.seed and budget >= options.budget:
            return note
    return None


def _result(target: Target, note: _Note) -> ModuleResult:
    file = Path(note.file) if note.file else None
    text = file.read_text("utf-8", "replace") if file else ""
    return ModuleResult(
        module=target.module,
        source=Path(target.file or ""),
        import_root=Path(note.root),
        file=file,
        changed=False,
        suite=Verified(text, note.tests, note.figures, 1, 0, 0),
        coverage_before=None,
        score=note.score,
        score_before=note.score,
        stop_reason=note.stop_reason,
        progress=Progress(0, 0, 0, 0.0),
        timeline=[],
        startup_seconds=0.0,
        search_seconds=0.0,
        seconds=0.0,
        restarts=0,
        layers=note.layers,
        llm={"requests": 0, "accepted": 0},
        findings=note.findings,
        findings_file=Path(note.findings_file) if note.findings_file else None,
        changed_lines=None,
        details=None,
        blocked=note.blocked,
    )


def _path(options: RunOptions, target: Target) -> Path:
    return options.state_folder / "settled" / f"{target.label}.json"


def _digest(options: RunOptions, source: Path, file: Path | None) -> str:
    settings: tuple[object, ...] = (
        options.mocks,
        options.early_stop,
        options.max_executions,
        options.without,
    )
    places = options.tests_home, options.python, options.env, options.setup
    settings += (counting_of(options.project), *map(Path.read_bytes, SHARED_MODULES.values()))
    contents = [each.read_bytes() for each in (source, file) if each]
    return hashlib.sha256(repr((settings, places, contents)).encode()).hexdigest()
