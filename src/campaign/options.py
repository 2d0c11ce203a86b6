"""What a run is asked to do."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..api_types import SeedSource
from ..common.errors import UsageError
from ..model.options import ModelOptions

DEFAULT_BUDGET = 60.0
DEFAULT_OUTPUT = Path("tests/generated")
MAX_DEFAULT_JOBS = 4  # each holds a copy of the project in memory, and more islands add little


@dataclass(frozen=True)
class RunOptions:
    targets: tuple[str, ...]
    project: Path = field(default_factory=Path.cwd)
    budget: float = DEFAULT_BUDGET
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


def default_jobs() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_DEFAULT_JOBS)


def find_python(given: str | None, project: Path) -> str:
    """An absolute path with its symbolic links kept, since they select the environment."""
    if given is None:
        active = os.environ.get("VIRTUAL_ENV")
        conda = os.environ.get("CONDA_PREFIX")
        # Conda comes last: its base environment is active in most shells, whatever the project.
        for folder in (active, project / ".venv", conda):
            if folder and (python := shutil.which(os.path.join(folder, "bin", "python"))):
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
