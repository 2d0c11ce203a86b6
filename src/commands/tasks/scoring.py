"""Runs solutions against their tasks' tests, and estimates pass@k."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import comb
from pathlib import Path
from typing import NamedTuple

from ...common.records import Record, read_records, text_field
from ...llm_client.asking import Model
from ...llm_client.faults import Fault
from ...testcase.read.recovery import code_blocks
from ..repair.oracle import all_pass
from ..repair.splicing import spliced
from .building import VERSION
from .checking import checker, with_body
from .slicing import Unusable, function_in

REPLY_TOKENS = 500
_PROMPT = """\
```python
{prompt}```

{instruction}

Write the function `{name}`, whole, in one Python code block."""


class Task(NamedTuple):
    id: str
    name: str
    instruction: str
    prompt: str
    tests: str


def task_of(data: Record, python: str | None = None) -> Task:
    version = data.get("version", VERSION)
    if not isinstance(version, int | float) or version > VERSION:
        raise ValueError("it is from a newer covsearch")
    fields = ("func_name", "instruction", "prompt", "tests")
    task = Task(str(data["task_id"]), *(text_field(data, name) for name in fields))
    try:
        function_in(task.prompt, task.name, python)
    except Unusable as error:
        raise ValueError(error) from None
    return task


def solutions_in(
    path: Path | None, tasks: Sequence[Task], warn: Callable[[str], None]
) -> dict[str, list[str]]:
    """For each task's id."""
    given: dict[str, list[str]] = {task.id: [] for task in tasks}

    def solution_of(data: Record) -> tuple[str, str]:
        name = str(data["task_id"])
        solution = text_field(data, "completion" if "completion" in data else "solution")
        if name not in given:
            raise ValueError(f"there is no task {name}")
        return name, solution

    for name, solution in read_records(path, solution_of, warn) if path else ():
        given[name].append(solution)
    return given


def ask_for(task: Task, model: Model, count: int) -> list[str]:
    """None if the server fails. A reply that this task alone cannot get is a wrong solution."""
    prompt = _PROMPT.format(prompt=task.prompt, instruction=task.instruction, name=task.name)
    try:
        return [model.answer(prompt, REPLY_TOKENS) for _ in range(count)]
    except Fault:
        return []


def verdicts(task: Task, solutions: Sequence[str], python: str) -> list[bool]:
    """A solution is the function, a file that holds it, or just its body."""
    with checker(task.tests, python) as check:
        return [all_pass(check(_completed(task, solution, python))) for solution in solutions]


def _completed(task: Task, solution: str, python: str) -> str:
    defines = f"def {task.name.rpartition('.')[2]}(" in solution
    whole = spliced(task.prompt, solution, python) if defines else None
    return whole or with_body(task.prompt, task.name, code_blocks(solution)[0], python)


def pass_at(k: int, passed: Sequence[bool]) -> float:
    """The unbiased estimate of Chen et al. (2021). It needs at least k solutions."""
    return 1 - comb(len(passed) - sum(passed), k) / comb(len(passed), k)
