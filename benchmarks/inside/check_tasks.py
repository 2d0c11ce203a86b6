"""check_tasks.py PYTEST-ARGUMENTS...: run each task of tasks.jsonl, into checked.json."""

import json
import os
import signal
import sys
from pathlib import Path

import coverage
import pytest

SECONDS = 10  # a suite takes a fraction of one


def run(folder: Path, code: str, tests: str, arguments: tuple[str, ...]) -> bool:
    """In a fork, so that each version is imported afresh."""
    folder.mkdir(parents=True)
    (folder / "task.py").write_text(code, encoding="utf-8")
    (folder / "test_task.py").write_text(tests, encoding="utf-8")
    if not (child := os.fork()):
        signal.alarm(SECONDS)
        os.chdir(folder)
        meter = coverage.Coverage(None, branch=True, include=[str(folder / "task.py")])
        with meter.collect():
            status = pytest.main(["test_task.py", *arguments])
        if not status:
            meter.json_report(outfile=str(folder / "coverage.json"))
        sys.stdout.flush()
        os._exit(status)
    return not os.waitpid(child, 0)[1]


def check(folder: Path, task: dict, arguments: tuple[str, ...]) -> dict:
    empty = run(folder / "empty", task["prompt"], task["tests"], arguments)
    passed = run(folder / "reference", task["reference"], task["tests"], arguments)
    total, covered = 1, 0
    if passed:
        (file,) = json.loads((folder / "reference/coverage.json").read_text())["files"].values()
        own = [
            region["summary"]
            for name, region in file["functions"].items()
            if f"{name}.".startswith(f"{task['func_name']}.")
        ]
        total, covered = (sum(s[key] for s in own) for key in ("num_branches", "covered_branches"))
    share = 100 * covered / total if total else 100.0
    verdicts = {"reference": passed, "empty": empty}
    return {"task_id": task["task_id"], **verdicts, "branches": total, "coverage": share}


def main(*arguments: str) -> None:
    del sys.path[0]
    tasks = map(json.loads, Path("tasks.jsonl").read_text().splitlines())
    checked = [check(Path.cwd() / str(n), task, arguments) for n, task in enumerate(tasks)]
    Path("checked.json").write_text(json.dumps({"tasks": checked}))


if __name__ == "__main__":
    main(*sys.argv[1:])
