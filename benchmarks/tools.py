"""How each generator is started, and what is read from its own report."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import environments, scoring
from .bench import Bench, empty_folder
from .confine import Finished
from .results import Generation, Result
from .subjects import HERE, Subject

COVSEARCH, PYNGUIN = "covsearch", "pynguin"
# Seconds past the budget before the kill. Long enough that an overrun is measured, not hidden.
COVSEARCH_GRACE = 30
# Pynguin's budget is for its search alone, and a kill costs it the whole suite.
PYNGUIN_GRACE = 120


def run_covsearch(
    bench: Bench,
    folder: Path,
    target: str,
    python: Path,
    budget: float,
    seed: int,
    *,
    options: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    on_start: Callable[[int], None] | None = None,
) -> Generation:
    """Generate into `folder`/out. `options` come last, so they override the defaults."""
    finished = bench.jail.run(
        folder,
        [
            *(bench.covsearch, target, "--python", python, "--budget", f"{budget:g}"),
            *("--jobs", "1", "--fresh", "--seed", str(seed)),
            *("--output", "out", "--report", "report.json", *bench.extra, *options),
        ],
        log=folder / "generate.log",
        timeout=budget + COVSEARCH_GRACE,
        env=env,
        on_start=on_start,
    )
    report = read_json(folder / "report.json")
    module = (report.get("modules") or [{}])[0]
    return _generation(finished, budget, {**module, **report})


def pynguin_arguments(subject: Subject, budget: int, seed: int) -> list[str]:
    return [
        *("--module-name", subject.module, "--output-path", "out", "--seed", str(seed)),
        *("--maximum-search-time", str(budget), "--type-tracing", "1.0"),
        # The default, mutation analysis, takes minutes and adds no coverage.
        *("--assertion-generation", "SIMPLE"),
        # One of the subjects is an old release of black.
        *("--format-with-black", "False", "--no-rich", "-v"),
    ]


def run_pynguin(bench: Bench, folder: Path, subject: Subject, budget: int, seed: int) -> Generation:
    finished = bench.jail.run(
        folder,
        [
            environments.python(bench, environments.PYNGUIN),
            *("-P", HERE / "inside" / "run_pynguin.py"),
            environments.site_packages(bench, subject.project),
            *pynguin_arguments(subject, budget, seed),
        ],
        log=folder / "generate.log",
        timeout=budget + PYNGUIN_GRACE,
        env={"PYNGUIN_DANGER_AWARE": "1", "PYTHONHASHSEED": "0"},
    )
    return _generation(finished, budget, read_json(folder / "search.json"))


def attempt(
    bench: Bench,
    run: Path,
    tool: str,
    subject: Subject,
    budget: int,
    seed: int,
    env: Mapping[str, str] | None = None,
) -> Result:
    """Run one tool on one module in an empty folder, and score what it wrote."""
    folder = empty_folder(run / tool / subject.module)
    python = environments.python(bench, subject.project)
    if tool == PYNGUIN:
        generation = run_pynguin(bench, folder, subject, budget, seed)
    else:
        generation = run_covsearch(bench, folder, subject.module, python, budget, seed, env=env)
    source = environments.source(bench, subject)
    score = scoring.score(bench.jail, folder, python, source, strict=tool != PYNGUIN)
    return Result(tool, subject.module, generation, score)


def read_json(path: Path) -> dict[str, Any]:
    """A tool's report, or nothing if it died before finishing one."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def _generation(finished: Finished, budget: float, report: dict[str, Any]) -> Generation:
    stop_reason = report.get("stop_reason") or f"exit {finished.status}"
    return Generation(
        status=finished.status,
        seconds=finished.seconds,
        overrun=max(0.0, finished.seconds - budget),
        executions=report.get("executions", 0),
        search_seconds=report.get("search_seconds", 0.0),
        forked=report.get("forked", False),
        startup_seconds=report.get("startup_seconds"),
        stop_reason="killed" if finished.killed else stop_reason,
        coverage_by_rung=report.get("coverage_by_rung") or {},
    )
