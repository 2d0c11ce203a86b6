"""A small project on disk, and the real `covsearch` command run inside it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
COVSEARCH = (str(Path(sys.executable).with_name("covsearch")),)
PATIENCE = 180  # seconds; only a hang takes this long
# Executions bound each run, so that no test depends on the speed of the machine.
BOUNDS = ("--budget", "120", "--max-executions", "1500", "--jobs", "1", "--seed", "1", "--fresh")
# Two more starts of pytest for each run would add a quarter to the time of all the tests.
TWO_RUNS = {"COVSEARCH_WITHOUT": "reruns"}

GRADES = """
    def grade(score: int) -> str:
        if score < 0:
            raise ValueError("a score cannot be negative")
        if score >= 90:
            return "A"
        return "B"
"""


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict[str, Any]

    @property
    def module(self) -> dict[str, Any]:
        assert self.report, self.stderr
        return self.report["modules"][0]

    @property
    def suite(self) -> str:
        return Path(self.module["file"]).read_text(encoding="utf-8")


class Project:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "project"
        self.root.mkdir()
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self._report = folder / "report.json"

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def read(self, name: str) -> str:
        return (self.root / name).read_text(encoding="utf-8")

    def files(self) -> list[str]:
        """Without what is inside `.covsearch`."""
        names = (str(path.relative_to(self.root)) for path in self.root.rglob("*"))
        return sorted(name for name in names if not name.startswith(".covsearch/"))

    def start(
        self, *arguments: object, command: tuple[str, ...] = COVSEARCH, **variables: str
    ) -> subprocess.Popen[str]:
        """Later arguments override the bounds."""
        self._report.unlink(missing_ok=True)
        options = [*BOUNDS, "--python", sys.executable, "--report", self._report, *arguments]
        return self._spawn(command, options, variables)

    def command(self, name: str, *arguments: object, bounds: tuple[str, ...] = BOUNDS) -> Outcome:
        """Run a subcommand that writes no report."""
        self._report.unlink(missing_ok=True)
        options = [*bounds, "--python", sys.executable, *arguments]
        return self.finish(self._spawn((*COVSEARCH, name), options, {}))

    def _spawn(self, command, options, variables) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*command, *map(str, options)],
            cwd=self.root,
            env={**os.environ, "TMPDIR": str(self.temporary), **TWO_RUNS, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, process: subprocess.Popen[str]) -> Outcome:
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
        report = json.loads(self._report.read_text()) if self._report.exists() else {}
        return Outcome(process.returncode, stdout, stderr, report)

    def pytest(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        """Run tests as the project's owner would, with no sandbox."""
        return subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments],
            cwd=self.root,
            env={**os.environ, "TMPDIR": str(self.temporary), "COLUMNS": "200", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def run(self, *arguments: object, **options: Any) -> Outcome:
        return self.finish(self.start(*arguments, **options))

    def generate(self, *arguments: object, **options: Any) -> Outcome:
        """Run, and expect a suite with no complaint from covsearch about itself."""
        outcome = self.run(*arguments, **options)
        assert outcome.status == 0, outcome.stderr
        assert "error of its own" not in outcome.stderr
        return outcome
