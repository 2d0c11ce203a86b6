"""`compare` and `repair` on faults that cosmic-ray plants in TestEval's programs."""

import ast
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from . import environments, runs, scoring
from .bench import Bench, empty_folder, parse, parser
from .subjects import HERE
from .tools import COVSEARCH_GRACE

CHOICES = 6  # mutants of a program, of which `repair` takes the first that its tests notice
SUITE_SECONDS = 6


class Program:
    def __init__(self, bench: Bench, what: str, record: dict[str, Any]) -> None:
        self.folder = empty_folder(bench.work / "planted" / what / str(record["task_num"]))
        self.source, self._bench = record["python_solution"], bench
        self.put(self.source)
        maker = [
            environments.python(bench, environments.COSMIC_RAY),
            HERE / "inside/make_mutants.py",
        ]
        self.run("mutants", [*maker, "program.py", str(CHOICES), "mutants.json"], 60)
        self.mutants = json.loads((self.folder / "mutants.json").read_text())

    def put(self, source: str, name: str = "program.py") -> None:
        (self.folder / name).write_text(source)

    def run(self, name: str, command: list[Any], seconds: float) -> int:
        log = self.folder / f"{name}.log"
        return self._bench.jail.run(self.folder, command, log=log, timeout=seconds).status

    def covsearch(self, name: str, budget: float, *arguments: str) -> int:
        options = ["--budget", f"{budget:g}", "--python", sys.executable, *self._bench.extra]
        return self.run(
            name, [self._bench.covsearch, *arguments, *options], budget + COVSEARCH_GRACE
        )

    def passes(self, tests: str) -> bool:
        pytest = [sys.executable, "-B", "-m", "pytest", "-x", tests, *scoring.ISOLATED]
        return not self.run("pytest", [*pytest, *scoring.PYTEST_OPTIONS], SUITE_SECONDS)


def compare(bench: Bench, record: dict[str, Any], budget: float, alarms: bool) -> dict[str, bool]:
    program, found = Program(bench, "compare", record), {}
    program.put(program.source, "old.py")
    versions = {"exposed": program.mutants[0]}
    if alarms:
        versions["false alarms"] = ast.unparse(ast.parse(program.source))
    for name, source in versions.items():
        program.put(source)
        found[name] = (
            program.covsearch(name, budget, "compare", "old.py", "program.py", "--jobs", "1") == 1
        )
    return found


def repair(bench: Bench, record: dict[str, Any], budget: float, _: bool) -> dict[str, bool]:
    """The repairer sees a suite made for coverage alone, and is judged by a hardened other one."""
    program = Program(bench, "repair", record)
    common = (
        "program.py",
        "--fresh",
        "--jobs",
        "1",
        "--mocks",
        "never",
        "--max-executions",
        "3000",
    )
    program.covsearch("seen", 10, *common, "--output", "seen", "--seed", "1", "--no-mutation")
    program.covsearch("unseen", 10, *common, "--output", "unseen", "--seed", "2")
    for mutant in program.mutants:
        program.put(mutant)
        if (program.folder / "unseen").exists() and not program.passes("seen"):
            patched = not program.covsearch(
                "repair", budget, "repair", "program.py", "--tests", "seen", "--apply"
            )
            now, before = (program.folder / "program.py").read_text(), program.source
            return {
                "patched": patched,
                "fixed": patched and program.passes("unseen"),
                "restored": ast.dump(ast.parse(now)) == ast.dump(ast.parse(before)),
            }
    return {}


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("what", choices=["compare", "repair"])
    add("data", type=Path, help="TestEval's leetcode-py-all.jsonl")
    add("--count", type=int, help="programs (200 for compare, 100 for repair)")
    add("--budget", type=float, help="seconds for each (5 for compare, 20 for repair)")
    add("--alarms-every", type=int, default=1, metavar="N", help="reformat every Nth program (1)")
    add("--parallel", type=int, default=2)
    args, bench = parse(options)
    measure, count, budget = (compare, 200, 5) if args.what == "compare" else (repair, 100, 20)
    environments.ensure(bench, [environments.COSMIC_RAY])
    records = list(map(json.loads, args.data.read_text().splitlines()))[: args.count or count]
    jobs = [
        partial(measure, bench, record, args.budget or budget, not index % args.alarms_every)
        for index, record in enumerate(records)
    ]
    results = list(runs.finishing(jobs, args.parallel))
    for name in dict.fromkeys(name for result in results for name in result):
        found = [result[name] for result in results if name in result]
        print(f"{name}: {sum(found)} of {len(found)} ({sum(found) / len(found):.1%})")


if __name__ == "__main__":
    main()
