"""What a run is asked to do."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ..api_types import SeedSource
from ..common.errors import UsageError
from ..llm_client.options import ModelOptions
from ..llm_client.recorded import read
from ..sandbox.privacy.project import Privacy, holds_settings, survey_project
from .environments import environments_of

DEFAULT_BUDGET = 60.0
# With a live model and no --budget. A strong one takes minutes and 15,000 tokens a suite.
MODEL_BUDGET, MODEL_TOKENS = 3600.0, 1_000_000
DEFAULT_OUTPUT = Path("tests/generated")
MAX_SAMPLE_FILES = 200  # of one folder
MAX_DEFAULT_JOBS = 4  # each holds a copy of the project in memory, and more islands add little


@dataclass(frozen=True)
class RunOptions:
    targets: tuple[str, ...]
    project: Path = field(default_factory=Path.cwd)
    budget: float = DEFAULT_BUDGET
    is_open_ended: bool = False  # the budget is only a ceiling, which the user has not chosen
    output: Path = DEFAULT_OUTPUT
    python: str | None = None
    seed: int = 0
    jobs: int = 1
    max_executions: int | None = None
    early_stop: bool = True
    fresh: bool = False
    mocks: str = "any"
    without: tuple[str, ...] = ()
    model: ModelOptions = field(default_factory=ModelOptions)
    seeds: tuple[str, ...] = ()  # source of tests to start from
    seed_source: SeedSource | None = None
    existing: tuple[str, ...] = ()  # paths of the project's own tests
    samples: tuple[Path, ...] = ()
    update: bool = False
    accepts_unverified: bool = False  # tests that could not be run under the project's own pytest
    mutation: bool = True
    explain: bool = False
    exclude: tuple[str, ...] = ()
    diff: str | None = None  # a git revision
    shard: tuple[int, int] = (1, 1)
    scheduler: str | None = None
    env: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    detailed: bool = False  # whether to gather what the HTML report shows
    mirror: Path | None = None  # stands in for the project where files are written

    @property
    def output_folder(self) -> Path:
        return self.mirror / "tests" if self.mirror else self.tests_home

    @property
    def tests_home(self) -> Path:
        """Where the tests will run, and so which conftest.py applies to them."""
        return Path(os.path.abspath(self.project / self.output))

    @property
    def state_folder(self) -> Path:
        return (self.mirror or self.project) / ".covsearch"


def with_budget(options: RunOptions, budget: float | None) -> RunOptions:
    """Without one, a run that asks a model gets ceilings that allow for slow replies."""
    if budget is not None or not options.model.model:
        return replace(options, budget=budget or DEFAULT_BUDGET)
    tokens = options.model.max_llm_tokens
    model = replace(options.model, max_llm_tokens=MODEL_TOKENS if tokens is None else tokens)
    return replace(options, budget=MODEL_BUDGET, is_open_ended=True, model=model)


def default_jobs() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_DEFAULT_JOBS)


def find_python(given: str | None, project: Path) -> str:
    """An absolute path with its symbolic links kept, since they select the environment."""
    if given is None:
        for folder in environments_of(project):
            if python := shutil.which(os.path.join(folder, "bin", "python")):
                return os.path.abspath(python)
        return sys.executable
    path = project / given
    python = shutil.which(path / "bin" / "python") or shutil.which(
        path if os.sep in given else given
    )
    if python is None:
        raise UsageError(
            f"--python {given} is not a program that can be run.\n"
            "Give the path of the project's interpreter, such as .venv/bin/python."
        )
    return os.path.abspath(python)


def survey_privacy(options: RunOptions) -> Privacy:
    """Work out afresh what is private. Whatever the options name is not."""
    project, replay = options.project, options.model.replay
    targets = [text.partition(":")[0] for text in options.targets]
    modules = [
        f"{folder}/{name.replace('.', '/')}{ending}"
        for name in targets
        for folder in (".", "src")
        for ending in (".py", "/__init__.py")
    ]
    samples = [file for path in options.samples for file in sample_files(project / path)]
    named = [*targets, *modules, *options.existing, *map(str, (*samples, options.output))]
    replies = [str(entry["reply"]) for entry in read(replay)] if replay else []
    python = find_python(options.python, project)
    existing = [path for path in named if (project / path).exists()]
    return survey_project(project, existing, [*options.seeds, *replies], python)


def sample_files(path: Path) -> list[Path]:
    """To name a folder is not to name the settings that lie in it."""
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.name[0] != "." and not file.is_dir())
    return list(islice((file for file in found if not holds_settings(str(file))), MAX_SAMPLE_FILES))
