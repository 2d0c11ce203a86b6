"""Kills a run on a whole package at random moments, resumes it, and looks for losses."""

import json
import shutil
import tokenize
from pathlib import Path
from random import Random

from covsearch.instrument.goals import LINE
from covsearch.instrument.rewrite import goals_of
from covsearch.upkeep.record import entries_in

from . import environments, scoring
from .bench import empty_folder, parse, parser
from .cases import changes, snapshot
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json

EARLIEST = 0.5  # seconds; before this, Python is still starting


def archived(folder: Path) -> tuple[set[tuple[str, int]], int]:
    """The goals in the archives, and how many of their lines are not whole."""
    goals, broken = set(), 0
    for file in folder.glob(".covsearch/archive/*.jsonl"):
        for line in file.read_bytes().splitlines()[1:]:
            try:
                goals |= {(file.stem, goal) for goal in json.loads(line)["goals"]}
            except ValueError:
                broken += 1
    return goals, broken


def half_written(folder: Path) -> int:
    """A whole test file has its record, which comes last."""
    files = (file for file in folder.glob("out/**/*") if file.is_file())
    return sum(
        not entries_in(file.read_text()) for file in files if "__pycache__" not in file.parts
    )


def unwritten_lines(folder: Path, goals: set[tuple[str, int]]) -> tuple[int, int]:
    """Of the lines that were archived: those that the final tests miss, and all."""
    missed = total = 0
    for module in read_json(folder / "report.json")["modules"]:
        with tokenize.open(folder / module["source"]) as file:
            items = goals_of(file.read()).items
        own = [items[goal] for name, goal in goals if name == module["module"]]
        lines = {goal.line for goal in own if goal.kind == LINE}
        missed, total = missed + len(lines & set(module["missing_lines"])), total + len(lines)
    return missed, total


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("project", help="a project of the corpus whose package has its name")
    add("--kills", type=int, default=10)
    add("--budget", type=int, default=30)
    add("--seed", type=int, default=0)
    args, bench = parse(options)
    environments.ensure(bench, [args.project])
    folder, name = empty_folder(bench.work / "resume" / args.project), args.project
    project, python = folder / "project", environments.python(bench, name)
    shutil.copytree(environments.site_packages(bench, name) / name, project / name)
    before, rng = snapshot(project), Random(args.seed)
    command = [bench.covsearch, f"{name}/", "--python", python, "--budget", str(args.budget)]
    command += ["--output", "out", "--report", "report.json", *bench.extra]
    rows, goals = [], set()
    # Most runs end well before their budget, so the moments are from its first half.
    moments = sorted(rng.uniform(EARLIEST, args.budget / 2) for _ in range(args.kills))
    for number, moment in enumerate([*moments, args.budget + COVSEARCH_GRACE]):
        seeded, log = [*command, "--seed", str(number)], folder / f"{number}.log"
        finished = bench.jail.run(project, seeded, log=log, timeout=moment)
        earlier, (goals, broken) = goals, archived(project)
        ending = f"killed at {moment:.1f} s" if finished.killed else f"exit {finished.status}"
        rows.append([ending, len(goals), len(earlier - goals), broken + half_written(project)])
    print(table(["Run", "Archived goals", "Lost", "Half-written"], rows))
    pytest = [python, "-B", "-m", "pytest", "out", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    bench.jail.run(project, pytest, log=folder / "pytest.log", timeout=scoring.SUITE_TIMEOUT)
    print((folder / "pytest.log").read_text().splitlines()[-1])
    print("The tests miss {} of {} archived lines.".format(*unwritten_lines(project, earlier)))
    harmed = [n for n in changes(before, snapshot(project)) if not n.startswith(("out", "report"))]
    print(f"Files of the project that changed: {len(harmed)}", *harmed)


if __name__ == "__main__":
    main()
