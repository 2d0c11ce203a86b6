"""`covsearch.generate`: the command line's run, in public types."""

from __future__ import annotations

import math
import os
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .api_types import Error, Event, Failure, Finding, Result, SeedSource, Suite
from .campaign.options import DEFAULT_OUTPUT, RunOptions, default_jobs, with_budget
from .common.errors import ModelSetupError, UsageError
from .common.events import Status
from .generation import run
from .generation.report import RunObserver
from .llm_client.options import model_options
from .search.link import HIGHEST_RUNG
from .subject.locate import LoadError

if TYPE_CHECKING:
    from .generation.report import ModuleResult

StrPath = str | os.PathLike[str]


def generate(
    target: StrPath | Iterable[StrPath],
    *,
    budget: float | None = None,
    project: StrPath = ".",
    output: StrPath = DEFAULT_OUTPUT,
    python: StrPath | None = None,
    mocks: Literal["never", "boundary", "any"] = "any",
    seed: int = 0,
    jobs: int | None = None,
    max_executions: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    model_command: str | None = None,
    seeds: Iterable[str] | SeedSource = (),
    existing: StrPath | Iterable[StrPath] = (),
    update: bool = False,
    accept_unverified: bool = False,
    on_event: Callable[[Event], object] | None = None,
) -> Result:
    """Write a verified pytest suite for each target, as the `covsearch` command does.

    Raises `Error` if no suite could be written. docs/api.md describes each argument.
    """
    targets = [target] if isinstance(target, str | os.PathLike) else list(target)
    tests = [existing] if isinstance(existing, str | os.PathLike) else list(existing)
    for path in tests:
        _require(os.path.exists(os.path.join(project, path)), f"there is no {os.fspath(path)}")
    _require(bool(targets), "target is empty")
    is_time = budget is None or (isinstance(budget, int | float) and 0 < budget < math.inf)
    _require(is_time, "budget must be above 0")
    _require(mocks in HIGHEST_RUNG, f"mocks must be one of {', '.join(HIGHEST_RUNG)}")
    _require(isinstance(seed, int), "seed must be a whole number")
    for name, count in (("jobs", jobs), ("max_executions", max_executions)):
        is_count = count is None or (isinstance(count, int) and count > 0)
        _require(is_count, f"{name} must be a whole number, 1 or more")
    _require(os.path.isdir(project), f"project {os.fspath(project)} is not a folder")
    _require(os.name == "posix", "covsearch has no sandbox for this system; on Windows, use WSL")
    if not callable(seeds):
        seeds = (seeds,) if isinstance(seeds, str) else tuple(seeds)
        _require(all(isinstance(text, str) for text in seeds), "seeds must be strings of source")
    _require(isinstance(model_command, str | None), "model_command must be a string")
    named = Namespace(model=model, base_url=base_url, model_command=model_command)
    try:
        options = RunOptions(
            targets=tuple(os.fspath(each) for each in targets),
            project=Path(os.path.abspath(project)),
            output=Path(output),
            python=None if python is None else os.fspath(python),
            seed=seed,
            jobs=jobs or default_jobs(),
            max_executions=max_executions,
            mocks=mocks,
            model=model_options(named, Path(project)),
            seeds=() if callable(seeds) else tuple(seeds),
            seed_source=seeds if callable(seeds) else None,
            existing=tuple(os.fspath(path) for path in tests),
            update=update,
            accepts_unverified=accept_unverified,
        )
        result = run.generate(with_budget(options, budget), _Events(on_event) if on_event else None)
    except (UsageError, LoadError, ModelSetupError) as error:
        raise Error(str(error)) from None
    if all(module.upkeep.changes for module in result.modules):
        raise Error("\n".join(each.reason for each in result.failures) or "No module was found.")
    from .generation.report import report_data

    return Result(
        suites=tuple(map(_suite, result.modules)),
        failures=tuple(Failure(module=f.module, reason=f.reason) for f in result.failures),
        coverage=result.coverage,
        seconds=result.seconds,
        report=report_data(result),
    )


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise Error(f"{complaint}.")


def _suite(result: ModuleResult) -> Suite:
    return Suite(
        module=result.module,
        file=result.file,
        tests=result.suite.tests,
        coverage=result.coverage,
        missing_lines=tuple(result.suite.figures["missing_lines"]),
        stop_reason=result.stop_reason,
        findings=tuple(
            Finding(exception=f.exception, message=f.message, line=f.line, test=f.source)
            for f in result.findings
        ),
    )


class _Events(RunObserver):
    def __init__(self, tell: Callable[[Event], object]) -> None:
        self._tell = tell

    def status(self, status: Status) -> None:
        module, coverage = status.module, status.coverage
        self._tell(Event(kind="progress", message=status.phase, module=module, coverage=coverage))

    def notice(self, text: str) -> None:
        self._tell(Event(kind="notice", message=text))

    def warning(self, text: str) -> None:
        self._tell(Event(kind="warning", message=text))

    def failed(self, module: str, reason: str) -> None:
        self._tell(Event(kind="failed", message=reason, module=module))

    def finished(self, result: ModuleResult, is_alone: bool) -> None:
        module = result.module
        message = f"Wrote {result.file}." if result.changed else "Found nothing new."
        self._tell(Event(kind="finished", message=message, module=module, coverage=result.coverage))
