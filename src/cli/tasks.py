"""Turn real functions into tasks that tests check (build), or run solutions to them (score)."""

from __future__ import annotations

import argparse
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean
from time import monotonic

from ..campaign.options import default_jobs, find_python
from ..commands.tasks import scoring
from ..commands.tasks.building import Settings, build_each
from ..commands.tasks.finding import candidates_in
from ..commands.tasks.slicing import Unusable
from ..common.errors import MISSED, UsageError
from ..common.output import as_json_lines, why_unwritable, write_file
from ..common.records import read_records
from ..llm_client.asking import Model
from ..llm_client.options import add_model_arguments, model_options
from .arguments import add_common_arguments, positive
from .text import Remarks, counted, say

KS = (1, 5, 10, 100)
_warn = Remarks().warning

_ONLY_FOR = {"build": ("ban", "plant_bugs"), "score": ("solutions",)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s build TARGET... | score TASKS (--solutions FILE | --model NAME) [options]"
    )
    add = parser.add_argument
    add("action", choices=["build", "score"])
    add(
        "inputs", nargs="+", metavar="TARGET", help="modules, packages or a JSON list; or the tasks"
    )
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="the tasks (default: tasks.jsonl), or the verdicts",
    )
    add(
        "--ban",
        action="append",
        default=[],
        metavar="WORDS",
        help="leave out code with these words",
    )
    add("--plant-bugs", action="store_true", help="also write faulty variants that the tests catch")
    add("--solutions", type=Path, metavar="FILE", help="JSONL with task_id and solution")
    add(
        "-n",
        type=positive,
        default=1,
        metavar="N",
        help="solutions to ask a model for (default: 1)",
    )
    add("--jobs", type=positive, default=default_jobs(), metavar="N", help="tasks at a time")
    add("--seed", type=int, default=0, metavar="N", help="of the random choices (default: 0)")
    add("--max-executions", type=positive, metavar="N", help="stop each search after N test cases")
    add_common_arguments(parser)
    add_model_arguments(parser, searches=False)


def run(namespace: argparse.Namespace, began: float) -> int:
    for name in _ONLY_FOR["score" if namespace.action == "build" else "build"]:
        if vars(namespace)[name]:
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"tasks {namespace.action} has no use for {flag}.\nLeave it out.")
    action = _build if namespace.action == "build" else _score
    python = find_python(namespace.python, Path.cwd())
    with ThreadPoolExecutor(namespace.jobs) as threads:
        try:
            return action(namespace, python, threads, began + namespace.budget)
        finally:
            threads.shutdown(cancel_futures=True)


def _build(namespace: argparse.Namespace, python: str, threads: Executor, deadline: float) -> int:
    output = _writable(namespace.output or Path("tasks.jsonl"), b'{"version": ')
    banned = [word.strip() for words in namespace.ban for word in words.split(",") if word.strip()]
    model, bugs = model_options(namespace), namespace.plant_bugs
    settings = Settings(python, model, banned, bugs, namespace.seed, namespace.max_executions)
    candidates = [each for text in namespace.inputs for each in candidates_in(text, python, _warn)]
    built = build_each(candidates, settings, threads, namespace.jobs, deadline)
    tasks = []
    try:
        for candidate, task in zip(candidates, built, strict=True):
            if isinstance(task, Unusable):
                say(f"{candidate.id}: left out, as {task}")
            else:
                tasks.append(task)
                say(f"{candidate.id}: {task['branch_coverage']:.0f}% of branches")
    finally:  # Ctrl-C keeps what is built
        if tasks:
            write_file(output, as_json_lines(tasks))
    where = f", in {output}" * bool(tasks)
    say(f"{counted(len(tasks), 'task')} from {counted(len(candidates), 'function')}{where}.")
    return 0 if tasks else MISSED


def _writable(path: Path, start: bytes) -> Path:
    if path.is_dir():
        path = path / "tasks.jsonl"
    reason = why_unwritable(path.resolve().parent)
    if path.is_file() and path.stat().st_size and not path.read_bytes().startswith(start):
        reason = "it holds something else"
    if reason:
        raise UsageError(f"Cannot write {path}: {reason}.\nGive --output another file.")
    return path


def _score(namespace: argparse.Namespace, python: str, threads: Executor, deadline: float) -> int:
    model = model_options(namespace)
    if bool(namespace.solutions) == bool(model.model):
        raise UsageError("score needs solutions.\nGive either --solutions FILE or --model NAME.")
    output = namespace.output and _writable(namespace.output, b'{"task_id": ')
    task_of = partial(scoring.task_of, python=python)
    tasks = [t for text in namespace.inputs for t in read_records(Path(text), task_of, _warn)]
    if not tasks:
        raise UsageError(
            f"{namespace.inputs[0]} holds no task.\nMake some with `covsearch tasks build`."
        )
    given = scoring.solutions_in(namespace.solutions, tasks, _warn)
    with closing(Model(model, deadline)) as solver:

        def judged(task: scoring.Task) -> list[bool]:
            solutions = given[task.id]
            if model.model:
                solutions += scoring.ask_for(task, solver, namespace.n)
            is_due = solutions and monotonic() < deadline
            return scoring.verdicts(task, solutions, python) if is_due else []

        verdicts = dict(zip((task.id for task in tasks), threads.map(judged, tasks), strict=True))
    if solver.fault:
        _warn(f"The model failed: {solver.fault}.")
    if output:
        rows = (
            {"task_id": name, "passed": each, "solutions": given[name]}
            for name, each in verdicts.items()
        )
        write_file(output, as_json_lines(rows))
    return _say_scores(list(verdicts.values()))


def _say_scores(verdicts: list[list[bool]]) -> int:
    scored = [each for each in verdicts if each]
    if lacking := len(verdicts) - len(scored):
        _warn(f"{counted(lacking, 'task')} had no solution in time, and count as failed.")
    for k in KS:
        if scored and k <= min(map(len, scored)):
            share = mean(scoring.pass_at(k, each) if each else 0 for each in verdicts)
            say(f"pass@{k}: {100 * share:.1f}% of {counted(len(verdicts), 'task')}")
    return 0 if scored else MISSED
