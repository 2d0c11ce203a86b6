"""Real web applications, each in one plain command: routes served, clean coverage, own tests."""

import ast
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from . import runs, scoring
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE
from .tools import read_json, run_covsearch

WRITTEN = "tests/generated"
SUITE_TIMEOUT = 300  # these suites hash passwords and migrate databases


class Figures(NamedTuple):
    application: str
    routes_served: int
    routes: int
    clean: float
    tests: int
    green: bool
    seconds: int


def modules_with_code(folder: Path, package: str) -> list[str]:
    """Settings and lists of URLs are covered by any import, and would flatter the mean."""
    files = [path.relative_to(folder) for path in sorted((folder / package).rglob("*.py"))]
    return [
        str(file)
        for file in files
        if "migrations" not in file.parts and not any(p.startswith("test") for p in file.parts)
        if any(
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            for node in ast.walk(ast.parse((folder / file).read_bytes()))
        )
    ]


def measure(bench: Bench, run: Path, args: Any, name: str, application: dict[str, Any]) -> Figures:
    folder, package = empty_folder(run / name), application["package"]
    shutil.copytree(args.folder / name, folder, dirs_exist_ok=True)
    python = args.folder / f"{name}-venv/bin/python"
    modules = modules_with_code(folder, package)
    budget, options = args.budget * len(modules), ["--output", WRITTEN]
    if args.replies:
        options += ["--replay", str(args.replies.resolve() / f"{name}.jsonl")]
    generation = run_covsearch(bench, folder, package, python, budget, args.seed, options=options)

    def passes(log: str, *command: str) -> bool:
        env = {"PYTHONPATH": f"{folder}:{args.judge.resolve()}:{HERE / 'inside'}"}
        whole = [python, "-m", *command, *scoring.PYTEST_OPTIONS]
        return not bench.jail.run(
            folder, whole, log=folder / f"{log}.log", timeout=SUITE_TIMEOUT, env=env
        ).status

    green = passes("own", "pytest")
    judging = ["pytest", WRITTEN, "-o", "addopts=", "-p", "smells", "--project", package]
    all_pass = passes("smells", *judging, "-p", "served_routes")
    measuring = ["coverage", "run", "--branch", "--source", package, "-m"]
    passed = passes("clean", *measuring, *judging, "--only-clean")
    reporting = [python, "-m", "coverage", "json", "-o", "clean.json"]
    bench.jail.run(folder, reporting, log=folder / "coverage.log", timeout=SUITE_TIMEOUT)
    files = read_json(folder / "clean.json").get("files", {}) if passed else {}
    covered = {m: files[m]["summary"]["percent_covered"] if m in files else 0 for m in modules}
    views = read_json(folder / "routes.json") if all_pass else []
    print(name, {module: round(percent) for module, percent in covered.items()}, flush=True)
    return Figures(
        name,
        sum(view.startswith((f"{package}.", f"{package}:")) for view in views),
        application["routes"],
        round(mean(covered.values()), 1),
        len(read_json(folder / "smells.json")),
        green,
        round(generation.seconds),
    )


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("folder", type=Path, help="holds each of corpus/applications.json as NAME and NAME-venv")
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--replies", type=Path, help="a folder with a recording NAME.jsonl for each")
    add("--only", help="comma-separated names")
    runs.add_options(options, budget=30)
    args, bench = parse(options)
    args.folder = args.folder.resolve()
    known = json.loads((HERE / "corpus/applications.json").read_text())
    chosen = args.only.split(",") if args.only else list(known)
    if unknown := set(chosen) - set(known):
        sys.exit(f"No such application: {', '.join(sorted(unknown))}")
    job = partial(measure, bench, runs.open_run(bench, args, "applications"), args)
    jobs = [partial(job, name, known[name]) for name in chosen]
    print(table(Figures._fields, sorted(runs.finishing(jobs, args.parallel))))


if __name__ == "__main__":
    main()
