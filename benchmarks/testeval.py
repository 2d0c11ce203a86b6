"""Runs TestEval's four tasks, writes its JSONL formats, and scores them by its rules."""

import ast
import json
import re
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from . import runs, serving
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE
from .tools import read_json

TASKS = ("overall", "line", "branch", "path")
GRACE = 60  # seconds; only a hang takes this long
MODEL_SECONDS = 3600  # for one program's answers from a model alone
Record = dict[str, Any]


def first_lines(record: Record) -> list[int]:
    """Of each target block: the line of its first statement."""
    tree = ast.parse(record["python_solution"])
    starts = sorted(node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return [next((n for n in starts if n > b["start"]), b["end"]) for b in record["blocks"]]


def solve(bench: Bench, record: Record, budget: float, how: list[str]) -> tuple[Record, Record]:
    """The answers for each task, and their score. The search never sees the instrumented copy."""
    folder = empty_folder(bench.work / "testeval" / how[0] / str(record["task_num"]))
    (folder / "program.py").write_text(record["python_solution"])
    paths = [
        [int(re.search(r"line (\d+)", e)[1]) for e in path] for path in record["sampled_paths"]
    ]
    lines = sorted({*record["target_lines"], *first_lines(record)})
    (folder / "targets.json").write_text(json.dumps([record["func_name"], lines, paths]))
    command = [bench.covsearch, HERE / "inside/run_testeval.py", str(budget), *how]
    timeout = MODEL_SECONDS if how[0] == "model" else 2 * budget + GRACE
    bench.jail.run(folder, command, log=folder / "search.log", timeout=timeout)
    overall, by_line, by_path = read_json(folder / "tests.json") or ([], {}, [""] * len(paths))
    answers = {
        "overall": overall,
        "line": {str(line): by_line.get(str(line), "") for line in record["target_lines"]},
        "branch": [
            {"start": block["start"], "end": block["end"], "test": by_line.get(str(line), "")}
            for block, line in zip(record["blocks"], first_lines(record), strict=True)
        ],
        "path": by_path,
    }
    for name, data in (("record", record), ("answers", answers)):
        (folder / f"{name}.json").write_text(json.dumps(data))
    scorer = [sys.executable, HERE / "inside/score_testeval.py"]
    bench.jail.run(folder, scorer, log=folder / "score.log", timeout=10 * GRACE)
    zero = dict.fromkeys(("overall", "cov@1", "cov@2", "cov@5"), (0, 0))
    score = read_json(folder / "score.json") or zero | {
        task: [False] * len(answers[task]) for task in TASKS[1:]
    }
    counts = (f"{task} {sum(score[task])}/{len(score[task])}" for task in TASKS[1:])
    print(record["task_num"], *(f"{each:.0f}" for each in score["overall"]), *counts, flush=True)
    head = {name: record[name] for name in ("task_num", "difficulty", "func_name")}
    return {**head, "code": record["python_solution"], "answers": answers}, score


def summary(scores: list[Record]) -> list[str]:
    def both(key: str) -> str:
        return " / ".join(f"{mean(score[key][side] for score in scores):.2f}" for side in (0, 1))

    def hits(task: str) -> str:
        found = [hit for score in scores for hit in score[task]]
        return f"{100 * mean(found):.2f} ({sum(found)} of {len(found)})"

    return [*map(both, ("overall", "cov@1", "cov@2", "cov@5")), *map(hits, TASKS[1:])]


def write(folder: Path, solved: list[Record]) -> None:
    for task in TASKS:
        with (folder / f"{task}.jsonl").open("w") as file:
            for record in sorted(solved, key=lambda record: record["task_num"]):
                head = {name: value for name, value in record.items() if name != "answers"}
                print(json.dumps({**head, "tests": record["answers"][task]}), file=file)


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("data", type=Path, help="TestEval's leetcode-py-all.jsonl, or its folder")
    add("--budget", type=float, default=10, help="seconds for each program and search (10)")
    add("--every", type=int, default=1, metavar="N", help="take every Nth program")
    add("--tasks", help="comma-separated task numbers, in place of all")
    add("--server", help="a shell command that serves a model on 127.0.0.1:{port}")
    add("--model", default="local", help="the model's name on that server (local)")
    add("--parallel", type=int, default=2)
    args, bench = parse(options)
    data = args.data / "leetcode-py-all.jsonl" if args.data.is_dir() else args.data
    records = [json.loads(line) for line in data.read_text().splitlines()][:: args.every]
    records = [r for r in records if not args.tasks or str(r["task_num"]) in args.tasks.split(",")]
    bench = replace(bench, covsearch=Path(sys.executable))
    columns = {}
    for how in ("search", "model", "both") if args.server else ("search",):
        folder = empty_folder(bench.work / "testeval" / how)
        served = bench if how == "search" else serving.beside(bench, folder, args.server)
        words = [how] if how == "search" else [how, args.model, serving.URL]
        jobs = [partial(solve, served, record, args.budget, words) for record in records]
        solved, scores = zip(*runs.finishing(jobs, args.parallel), strict=True)
        write(folder, list(solved))
        columns[how] = summary(list(scores))
        print(f"The answers are in {shlex.quote(str(folder))}.")
    titles = ["Overall", "cov@1", "cov@2", "cov@5", *(f"Targeted {task}" for task in TASKS[1:])]
    print(
        table([f"{len(records)} programs", *columns], zip(titles, *columns.values(), strict=True))
    )


if __name__ == "__main__":
    main()
