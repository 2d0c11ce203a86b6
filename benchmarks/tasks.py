"""Builds tasks from the corpus's public functions, and checks them with pytest and coverage.py."""

import ast
import json
import re
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from . import environments, runs, scoring, serving, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE
from .tools import COVSEARCH_GRACE, read_json

CHECK_SECONDS = 10  # for each task; only a hang takes this long
MODEL_SECONDS = 60  # for each solution


def public_functions(source: Path) -> int:
    body = ast.parse(source.read_bytes()).body
    return sum(isinstance(each, ast.FunctionDef) and each.name[0] != "_" for each in body)


def build(bench: Bench, project: str, seconds: float) -> tuple[list[dict[str, Any]], list[str]]:
    """What the outside tools say of each task, and why functions were left out."""
    own = (subject for subject in subjects.corpus() if subject.project == project)
    counts = {s.module: public_functions(environments.source(bench, s)) for s in own}
    if not (modules := [module for module, count in counts.items() if count]):
        return [], []
    folder, python = (
        empty_folder(bench.work / "tasks" / project),
        environments.python(bench, project),
    )
    budget, log = seconds * (sum(counts.values()) + 1), folder / "build.log"
    options = ["--python", python, "--budget", f"{budget:g}", "--jobs", "1", *bench.extra]
    command = [bench.covsearch, "tasks", "build", *modules, *options]
    bench.jail.run(folder, command, log=log, timeout=budget + COVSEARCH_GRACE)
    checker = [python, HERE / "inside/check_tasks.py", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    timeout = CHECK_SECONDS * sum(counts.values())
    bench.jail.run(folder, checker, log=folder / "check.log", timeout=timeout)
    checked = read_json(folder / "checked.json").get("tasks", [])
    print(project, len(checked), "of", sum(counts.values()), flush=True)
    return checked, re.findall(r": left out, as (\w+ \w+ \w+)", log.read_text(errors="replace"))


def score(bench: Bench, project: str, server: str) -> str:
    folder = bench.work / "tasks" / project
    budget = MODEL_SECONDS * len((folder / "tasks.jsonl").read_text().splitlines())
    command = [
        *(serving.beside(bench, folder, server).covsearch, "tasks", "score", "tasks.jsonl"),
        *("--python", environments.python(bench, project), "--output", "verdicts.jsonl"),
        *("--model", "local", "--base-url", serving.URL, "--budget", str(budget), "--jobs", "1"),
    ]
    bench.jail.run(folder, command, log=folder / "score.log", timeout=budget + COVSEARCH_GRACE)
    return (folder / "score.log").read_text()


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--projects", help="comma-separated, in place of all")
    add("--seconds", type=float, default=6, help="for each function (6)")
    add("--server", help="score the built tasks with the model that this serves on {port}")
    add("--parallel", type=int, default=2)
    args, bench = parse(options)
    sizes = Counter(subject.project for subject in subjects.corpus())
    projects = args.projects.split(",") if args.projects else [p for p, _ in sizes.most_common()]
    environments.ensure(bench, projects)
    if args.server:
        for project in projects:
            print(project, score(bench, project, args.server), sep="\n")
        return
    jobs = [partial(build, bench, project, args.seconds) for project in projects]
    built = list(runs.finishing(jobs, args.parallel))
    tasks = [task for checked, _ in built for task in checked]
    branching = [task["coverage"] for task in tasks if task["branches"]]
    rows = {
        "Tasks": len(tasks),
        "The reference passes": sum(task["reference"] for task in tasks),
        "The empty body fails": sum(not task["empty"] for task in tasks),
        "Mean branch coverage": f"{mean(task['coverage'] for task in tasks):.1f}",
        f"Of the {len(branching)} that have branches": f"{mean(branching):.1f}",
    }
    reasons = Counter(reason for _, each in built for reason in each)
    left_out = [(f"Left out: {reason}", count) for reason, count in reasons.most_common()]
    print(table(["", ""], [*rows.items(), *left_out]))
    (bench.work / "tasks" / "checked.json").write_text(json.dumps(tasks))


if __name__ == "__main__":
    main()
