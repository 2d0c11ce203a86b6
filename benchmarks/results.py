"""What is recorded for one tool on one module, and how a run keeps its records."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Score:
    coverage: float = 0.0  # percent of lines plus branches; the figure that counts
    measured: float = 0.0  # the same before a failure voided it
    tests: int = 0
    failing: int = 0
    xfailed: int = 0
    accidental: int = 0  # tests that expect an error which no `raise` produced
    problem: str = ""  # why the coverage counts as 0
    missing_lines: list[int] = field(default_factory=list)
    missing_branches: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class Generation:
    status: int = 0
    seconds: float = 0.0
    overrun: float = 0.0
    executions: int = 0
    search_seconds: float = 0.0
    forked: bool = False  # Pynguin chose a process for each test, which is several times slower
    startup_seconds: float | None = None
    stop_reason: str = ""
    coverage_by_rung: dict[str, float] = field(default_factory=dict)

    @property
    def speed(self) -> float:
        """Tests executed in a second of search."""
        return self.executions / self.search_seconds if self.search_seconds else 0.0


@dataclass(frozen=True)
class Result:
    tool: str
    module: str
    generation: Generation
    score: Score

    def line(self) -> str:
        run, score = self.generation, self.score
        return (
            f"{self.tool:9} {self.module:52} {score.coverage:5.1f}% {score.tests:4} tests "
            f"{run.seconds:5.1f} s {run.speed:7,.0f}/s  {run.stop_reason}"
            + (f"  [{score.problem}]" if score.problem else "")
        )


def append(run: Path, result: Result) -> None:
    with (run / "results.jsonl").open("a") as file:
        # The newline comes first so that a record cut short cannot swallow the next.
        file.write("\n" + json.dumps(asdict(result)))


def load(run: Path) -> list[Result]:
    path = run / "results.jsonl"
    results = []
    for line in path.read_text().splitlines() if path.exists() else ():
        try:
            row = json.loads(line)
        except ValueError:
            continue
        generation, score = Generation(**row["generation"]), Score(**row["score"])
        results.append(Result(row["tool"], row["module"], generation, score))
    return results
