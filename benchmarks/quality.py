"""How the files of a finished corpus run read, and whether they pass elsewhere and later."""

import ast
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from . import environments, results, runs, scoring, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE, Subject
from .tools import COVSEARCH

ZONES = ("UTC", "Asia/Kathmandu", "America/Los_Angeles", "Pacific/Kiritimati", "Europe/Berlin")
HOURS_IN_A_YEAR = 8766
HOURS_APART = 31  # so that reruns differ in hour and weekday too


def tests_in(file: Path) -> list[ast.FunctionDef]:
    body = ast.parse(file.read_bytes()).body
    return [f for f in body if isinstance(f, ast.FunctionDef) and f.name.startswith("test")]


def has_check(test: ast.FunctionDef) -> bool:
    names = (getattr(part, "attr", "") for part in ast.walk(test))
    asserts = any(isinstance(part, ast.Assert) for part in ast.walk(test))
    return asserts or any(name == "raises" or name.startswith("assert_") for name in names)


def ruff_findings(files: list[Path]) -> int:
    ruff = [Path(sys.executable).with_name("ruff")]
    commands = (["check", "--output-format", "concise"], ["format", "--diff"])
    outputs = (
        subprocess.run(
            [*ruff, *each, "-q", "--isolated", "--no-cache", *files], capture_output=True
        )
        for each in commands
    )
    checked, formatted = (output.stdout.decode() for output in outputs)
    print(checked, formatted, sep="", end="")
    return len(checked.splitlines()) + formatted.count("\n+++ ")


def failed_reruns(bench: Bench, folder: Path, subject: Subject, count: int) -> int:
    failures = 0
    for index in range(count):
        place = empty_folder(folder / "reruns" / str(index))
        clock = ["faketime", "-f", f"+{HOURS_IN_A_YEAR + HOURS_APART * index}h"]
        runner = [environments.python(bench, subject.project), HERE / "inside/shuffled.py"]
        options = [folder / "out", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
        finished = bench.jail.run(
            place,
            [*clock, *runner, str(index), *options],
            log=place / "pytest.log",
            timeout=scoring.SUITE_TIMEOUT,
            env={"PYTHONHASHSEED": str(100 + index), "TZ": ZONES[index % len(ZONES)]},
        )
        if finished.status:
            failures += 1
            print(f"Failed: {place / 'pytest.log'}", flush=True)
    return failures


def main() -> None:
    options = parser(__doc__)
    options.add_argument("run", help="the name of a run of corpus_run")
    options.add_argument("--reruns", type=int, default=20, help="of each file (20)")
    options.add_argument("--parallel", type=int, default=2)
    args, bench = parse(options)
    if args.reruns and not shutil.which("faketime"):
        raise SystemExit("Moving the clock needs faketime: install it, or pass --reruns 0.")
    folder = bench.work / "runs" / args.run / COVSEARCH
    records = [each for each in results.load(folder.parent) if each.tool == COVSEARCH]
    if not records:
        raise SystemExit(f"No results in {folder}.")
    files = sorted(folder.glob("*/out/test_*.py"))
    tests = [test for file in files for test in tests_in(file)]
    lines = sum(len(file.read_bytes().splitlines()) for file in files)
    chosen = subjects.named(",".join(record.module for record in records))
    jobs = [partial(failed_reruns, bench, folder / s.module, s, args.reruns) for s in chosen]
    rows = {
        "Lines of the median test": median(t.end_lineno - t.lineno + 1 for t in tests),
        "Lines of file for each test case": f"{lines / sum(r.score.tests for r in records):.1f}",
        "Tests without a check": sum(not has_check(test) for test in tests),
        "Findings of ruff check and ruff format": ruff_findings(files),
        f"Failed reruns, of {args.reruns * len(files)}": sum(runs.finishing(jobs, args.parallel)),
    }
    print(table(["", f"{len(files)} files"], rows.items()))


if __name__ == "__main__":
    main()
