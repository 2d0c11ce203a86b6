"""Ill-typed tests: generate without a package's annotations, then let mypy judge by them."""

import ast
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import environments, runs
from .bench import Bench, empty_folder, parse, parser
from .clean import release_pins
from .markdown import table
from .tools import read_json, run_covsearch

_ERROR = re.compile(
    r"^out/[^:]+:(\d+): error: .*"
    r"\[(?:arg-type|call-overload|assignment|list-item|dict-item|type-var)\]$",
    re.MULTILINE,
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Figures(NamedTuple):
    coverage: float
    tests: int  # that expect no exception
    ill_typed: int


def without_annotations(source: str) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, _FUNCTIONS):
            node.returns = None
    return ast.unparse(tree) + "\n"


def count(tests: str, verdict: str) -> tuple[int, int]:
    """The tests that expect no exception, and how many of them mypy objects to."""
    lines = [int(line) for line in _ERROR.findall(verdict)]
    found = [
        any(test.lineno <= line <= (test.end_lineno or 0) for line in lines)
        for test in ast.walk(ast.parse(tests))
        if isinstance(test, _FUNCTIONS)
        and test.name.startswith("test")
        and "pytest.raises" not in ast.unparse(test)
    ]
    return len(found), sum(found)


def _stripped(bench: Bench, name: str, pins: list[str], package: str) -> Path:
    """The interpreter of a second environment, where the package has no annotations or stubs."""
    name = f"{name}-untyped"
    environments.ensure_release(bench, name, pins)
    folder = environments.site_packages(bench, name) / package
    if (folder / "py.typed").exists():
        for path in folder.rglob("*.py"):
            path.write_text(without_annotations(path.read_text("utf-8")), "utf-8")
        for path in (*folder.rglob("*.pyi"), folder / "py.typed"):
            path.unlink()
        subprocess.run([bench.python, "-m", "compileall", "-q", folder], check=True)
    return environments.python(bench, name)


def measure(
    bench: Bench, run: Path, budget: int, seed: int, module: str, typed: Path, untyped: Path
) -> Figures:
    folder = empty_folder(run / module)
    source = environments.module_file(bench, untyped.parents[1].name, module)
    run_covsearch(bench, folder, environments.target(module, source), untyped, budget, seed)
    tests = ill_typed = 0
    for path in folder.glob("out/test_*.py"):
        command = [sys.executable, "-m", "mypy", "--check-untyped-defs", "--config-file="]
        command += ["--python-executable", str(typed), "--cache-dir", f"{typed.parents[1]}/mypy"]
        done = subprocess.run([*command, f"out/{path.name}"], cwd=folder, capture_output=True)
        (folder / "mypy.txt").write_bytes(done.stdout + done.stderr)
        if done.returncode > 1:
            raise SystemExit(f"mypy failed: see {folder / 'mypy.txt'}")
        tests, ill_typed = count(path.read_text("utf-8"), done.stdout.decode())
    modules = read_json(folder / "report.json").get("modules") or [{}]
    coverage = modules[0].get("coverage", 0.0)
    print(f"{module:50}{coverage:6.1f}{ill_typed:4} of {tests}", flush=True)
    return Figures(coverage, tests, ill_typed)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", help="comma-separated modules")
    runs.add_options(options, budget=20)
    args, bench = parse(options)
    run, jobs = runs.open_run(bench, args, "untyped"), []
    for module, (name, pins) in release_pins().items():
        if args.only and module not in args.only.split(","):
            continue
        environments.ensure_release(bench, name, pins)
        package = module.partition(".")[0]
        folder = environments.site_packages(bench, name) / package
        if (folder / "py.typed").exists():
            pythons = environments.python(bench, name), _stripped(bench, name, pins, package)
            jobs.append(partial(measure, bench, run, args.budget, args.seed, module, *pythons))
    found = list(runs.finishing(jobs, args.parallel))
    if not found:
        options.error("none of those modules is in a typed package")
    tests, ill_typed = sum(each.tests for each in found), sum(each.ill_typed for each in found)
    row = {
        "Modules": len(found),
        "Coverage": f"{sum(each.coverage for each in found) / len(found):.1f}",
        "Ill-typed tests": f"{ill_typed} of {tests} ({ill_typed / max(tests, 1):.0%})",
    }
    print(table(list(row), [row.values()]))


if __name__ == "__main__":
    main()
