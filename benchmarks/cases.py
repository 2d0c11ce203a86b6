"""Runs covsearch on copies of the small awkward projects in tests/cases, and checks the outcome."""

import importlib.util
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from . import runs
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .scoring import ISOLATED, PYTEST_OPTIONS, SUITE_TIMEOUT
from .subjects import ROOT
from .tools import COVSEARCH_GRACE, read_json

CASES = ROOT / "tests" / "cases"
OUTPUT = "tests/generated"
# Seconds past the budget that still count as on time.
TOLERANCE = 3
# The exit status promised for a target that cannot be loaded.
REFUSED = 2


@dataclass
class Verdict:
    case: str
    seconds: float = 0.0
    coverage: float | None = None
    needed: float = 0.0
    problems: list[str] = field(default_factory=list)

    def row(self) -> list[str]:
        coverage = "-" if self.coverage is None else f"{self.coverage:.1f} of {self.needed:g}"
        return [self.case, coverage, f"{self.seconds:.1f}", "; ".join(self.problems) or "ok"]


def snapshot(project: Path) -> dict[str, bytes]:
    """The project's files, without those that covsearch and Python are entitled to write."""
    files = {path.relative_to(project): path for path in project.rglob("*") if path.is_file()}
    return {
        str(name): path.read_bytes()
        for name, path in files.items()
        if not name.is_relative_to(OUTPUT) and not {".covsearch", "__pycache__"} & set(name.parts)
    }


def changes(before: dict[str, bytes], after: dict[str, bytes]) -> list[str]:
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def check(bench: Bench, name: str, parent: Path, budget: int, seed: int) -> Verdict:
    case = json.loads((CASES / name / "case.json").read_text())
    verdict = Verdict(name, needed=case["min_coverage"])
    if absent := [need for need in case["requires"] if not importlib.util.find_spec(need)]:
        verdict.problems.append(f"needs {', '.join(absent)}")
        return verdict
    # Logs lie beside the project, so that any new file inside it is covsearch's doing.
    folder = empty_folder(parent / name)
    project, log = folder / "project", folder / "generate.log"
    shutil.copytree(
        CASES / name, project, ignore=shutil.ignore_patterns("case.json", "__pycache__")
    )
    before = snapshot(project)
    command = [
        *(bench.covsearch, case["target"], "--python", sys.executable, "--budget", str(budget)),
        *("--jobs", "1", "--seed", str(seed), *bench.extra),
    ]
    finished = bench.jail.run(project, command, log=log, timeout=budget + COVSEARCH_GRACE)
    verdict.seconds = finished.seconds
    if finished.seconds > budget + TOLERANCE:
        verdict.problems.append("late")
    if finished.status != (REFUSED if case["expect"] == "refuses" else 0):
        verdict.problems.append(f"exit {finished.status}")
    if case["expect"] == "refuses":
        verdict.problems += _refusal_problems(project, case, log.read_text(errors="replace"))
    else:
        _run_suite(bench, project, case, verdict)
    if changed := changes(before, snapshot(project)):
        verdict.problems.append(f"changed {', '.join(changed)}")
    return verdict


def _refusal_problems(project: Path, case: dict[str, Any], said: str) -> list[str]:
    faults = {
        f"does not name {case['message']}": case["message"] not in said,
        "traceback": "Traceback (most recent call last)" in said,
        "wrote output": (project / OUTPUT).exists(),
    }
    return [fault for fault, found in faults.items() if found]


def _run_suite(bench: Bench, project: Path, case: dict[str, Any], verdict: Verdict) -> None:
    if not any((project / OUTPUT).glob("test_*.py")):
        verdict.problems.append("no suite")
        return
    folder, scratch = project.parent, project / ".covsearch" / "check"
    scratch.mkdir(parents=True, exist_ok=True)
    env = {
        "PYTHONPATH": str(project / case["pythonpath"]),
        "PYTHONSAFEPATH": "1",  # only `pythonpath` may be importable, not the working folder
        "COVERAGE_FILE": str(scratch / "data"),
    }
    run = partial(bench.jail.run, project, timeout=SUITE_TIMEOUT, env=env)
    coverage = [sys.executable, "-m", "coverage"]
    watch = ["run", "--branch", f"--include={project / case['source']}"]
    pytest = ["-m", "pytest", OUTPUT, *ISOLATED, *PYTEST_OPTIONS]
    if run([*coverage, *watch, *pytest], log=folder / "pytest.log").status:
        verdict.problems.append("tests fail")
    run([*coverage, "json", "-o", scratch / "coverage.json"], log=folder / "coverage.log")
    report = read_json(scratch / "coverage.json")
    verdict.coverage = report.get("totals", {}).get("percent_covered", 0.0)
    if verdict.coverage < verdict.needed:
        file = next(iter(report.get("files", {}).values()), {})
        lines = file.get("missing_lines", [])
        branches = [f"{a}->{b}" for a, b in file.get("missing_branches", []) if b not in lines]
        verdict.problems.append(f"misses {' '.join(map(str, lines + branches)) or 'everything'}")


def main() -> int:
    options = parser(__doc__)
    add = options.add_argument
    add("--only", help="comma-separated names of cases")
    add("--keep", type=Path, metavar="DIR", help="leave copies and logs in DIR/CASE, replacing it")
    add("--parallel", type=int, default=2)
    add("--budget", type=int, default=10)
    add("--seed", type=int, default=1)
    args, bench = parse(options)
    known = sorted(path.parent.name for path in CASES.glob("*/case.json"))
    names = sorted(set(args.only.split(","))) if args.only else known
    if unknown := [name for name in names if name not in known]:
        options.error(f"no such case: {', '.join(unknown)}")
    if args.keep and args.keep.resolve().is_relative_to(CASES):
        options.error("--keep would replace the cases themselves")

    verdicts = []
    with tempfile.TemporaryDirectory(prefix="covsearch-cases-") as temporary:
        parent = (args.keep or Path(temporary)).resolve()
        jobs = [partial(check, bench, name, parent, args.budget, args.seed) for name in names]
        for verdict in runs.finishing(jobs, args.parallel):
            verdicts.append(verdict)
            print(f"{verdict.case:16} {verdict.row()[-1]}", flush=True)
    rows = sorted(verdict.row() for verdict in verdicts)
    passed = sum(not verdict.problems for verdict in verdicts)
    print(f"\n{table(['Case', 'Coverage', 'Seconds', 'Verdict'], rows)}")
    print(f"\n{passed} of {len(verdicts)} cases pass.")
    return 0 if passed == len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
