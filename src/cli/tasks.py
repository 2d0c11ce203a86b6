"""Turn real functions into tasks that tests check (build), or run solutions to them (score)."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import mean
from time import monotonic
from typing import Any

from ..campaign.options import default_jobs, find_python
from ..campaign.pool import Pool
from ..commands.tasks import scoring
from ..commands.tasks.building import Candidate, Settings, build, functions_of
from ..commands.tasks.slicing import Module, Unusable, read_module
from ..common.errors import MISSED, UsageError
from ..common.events import Observer
from ..common.output import why_unwritable, write_file
from ..common.records import read_records, read_text, text_field
from ..model.asking import Model
from ..model.faults import Fault
from ..model.options import add_model_arguments, model_options
from ..subject.locate import Target, parse_target
from .arguments import add_common_arguments, positive
from .text import counted, say

TASK_SECONDS = (5.0, 30.0)  # the least in which a task can be built, and the most that one needs
LOCATING_SECONDS = 30.0
KS = (1, 5, 10, 100)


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
    action = _build if namespace.action == "build" else _score
    python = find_python(namespace.python, Path.cwd())
    with ThreadPoolExecutor(namespace.jobs) as threads:
        try:
            return action(namespace, python, threads, began + namespace.budget)
        finally:
            threads.shutdown(cancel_futures=True)


def _warn(text: str) -> None:
    say(f"warning: {text}", sys.stderr)


def _build(
    namespace: argparse.Namespace, python: str, threads: ThreadPoolExecutor, deadline: float
) -> int:
    output = _writable(namespace.output or Path("tasks.jsonl"), b'{"version": ')
    banned = [word.strip() for words in namespace.ban for word in words.split(",") if word.strip()]
    model, bugs = model_options(namespace), namespace.plant_bugs
    settings = Settings(python, model, banned, bugs, namespace.seed, namespace.max_executions)
    candidates = [each for text in namespace.inputs for each in _candidates(text, python)]
    begun = count()

    def attempt(candidate: Candidate) -> dict[str, Any] | Unusable:
        left, waiting = deadline - monotonic(), len(candidates) - next(begun)
        if left < TASK_SECONDS[0] and waiting < len(candidates):
            return Unusable("the budget was spent")
        share = left * min(1, namespace.jobs / waiting)
        try:
            return build(candidate, settings, min(max(share, TASK_SECONDS[0]), TASK_SECONDS[1]))
        except Unusable as reason:
            return reason

    tasks = []
    try:
        for candidate, task in zip(candidates, threads.map(attempt, candidates), strict=True):
            if isinstance(task, Unusable):
                say(f"{candidate.id}: left out, as {task}", sys.stdout)
            else:
                tasks.append(task)
                say(f"{candidate.id}: {task['branch_coverage']:.0f}% of branches", sys.stdout)
    finally:  # Ctrl-C keeps what is built
        if tasks:
            write_file(output, "".join(json.dumps(task) + "\n" for task in tasks).encode())
    where = f", in {output}" * bool(tasks)
    say(
        f"{counted(len(tasks), 'task')} from {counted(len(candidates), 'function')}{where}.",
        sys.stdout,
    )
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


def _candidates(text: str, python: str) -> Iterator[Candidate]:
    if text.endswith(".json"):
        yield from _listed(Path(text))
        return
    for target in (
        t for each in parse_target(text, str(Path.cwd())) for t in _with_files(each, python)
    ):
        try:
            yield from functions_of(
                read_module(target.module, Path(target.file or ""), python), target.only
            )
        except Unusable as reason:
            _warn(f"{target.module} is passed over, as {reason}.")


def _with_files(target: Target, python: str) -> list[Target]:
    if target.file:
        return [target]
    with closing(Pool(python, str(Path.cwd()), target._replace(only=None), Observer())) as pool:
        pool.start()
        loaded = pool.load(LOCATING_SECONDS, lambda: None)
    return loaded if isinstance(loaded, list) else [target._replace(file=loaded.path)]


def _listed(path: Path) -> Iterator[Candidate]:
    try:
        records = list(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a JSON list: {error}.") from None
    for number, record in enumerate(records, 1):
        try:
            module = Module("", text_field(record, "context"))
            yield Candidate(str(record.get("idx", number)), module, text_field(record, "func_name"))
        except (KeyError, TypeError) as error:
            _warn(f"{path}, record {number}, is passed over: {error!r}.")


def _score(
    namespace: argparse.Namespace, python: str, threads: ThreadPoolExecutor, deadline: float
) -> int:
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
    given: dict[str, list[str]] = {task.id: [] for task in tasks}

    def known(record: dict[str, Any]) -> None:
        name, solution = scoring.solution_of(record)
        if name not in given:
            raise ValueError(f"there is no task {name}")
        given[name].append(solution)

    if namespace.solutions:
        list(read_records(namespace.solutions, known, _warn))
    client = Model(model, deadline)

    def attempt(task: scoring.Task) -> list[bool]:
        solutions = given[task.id]
        try:
            solutions += (
                [scoring.ask_for(task, client) for _ in range(namespace.n)] if model.model else []
            )
        except Fault as fault:
            faults.add(str(fault))
        return (
            scoring.verdicts(task, solutions, python)
            if solutions and monotonic() < deadline
            else []
        )

    faults: set[str] = set()
    with closing(client):
        verdicts = dict(zip((task.id for task in tasks), threads.map(attempt, tasks), strict=True))
    for fault in faults:
        _warn(f"The model failed: {fault}.")
    if output:
        rows = (
            {"task_id": name, "passed": each, "solutions": given[name]}
            for name, each in verdicts.items()
        )
        write_file(output, "".join(json.dumps(row) + "\n" for row in rows).encode())
    return _say_scores(list(verdicts.values()))


def _say_scores(verdicts: list[list[bool]]) -> int:
    scored = [each for each in verdicts if each]
    if lacking := len(verdicts) - len(scored):
        _warn(f"{counted(lacking, 'task')} had no solution in time, and count as failed.")
    for k in KS:
        if scored and k <= min(map(len, scored)):
            share = mean(scoring.pass_at(k, each) if each else 0 for each in verdicts)
            say(f"pass@{k}: {100 * share:.1f}% of {counted(len(verdicts), 'task')}", sys.stdout)
    return 0 if scored else MISSED
