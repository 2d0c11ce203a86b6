"""How long a rerun takes on a package that has not changed, against the first run."""

import shutil
from pathlib import Path
from typing import NamedTuple

from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json


class Turn(NamedTuple):
    seconds: float
    modules: int
    searched: int
    changed: int


def measure(
    bench: Bench, folder: Path, package: Path, python: Path, budget: int, count: int
) -> list[Turn]:
    shutil.copytree(package, empty_folder(folder) / package.name)
    command = [bench.covsearch, package.name, "--python", python]
    command += ["--budget", str(budget), "--report", "report.json", *bench.extra]
    turns, before = [], {}
    for number in range(1, count + 1):
        log, limit = folder / f"{number}.log", budget + COVSEARCH_GRACE
        seconds = bench.jail.run(folder, command, log=log, timeout=limit).seconds
        after = {file: file.read_bytes() for file in folder.glob("tests/generated/*.py")}
        modules = read_json(folder / "report.json").get("modules", [])
        changed = sum(before.get(file) != after.get(file) for file in before | after)
        searched = sum(bool(module["seconds"]) for module in modules)
        turns.append(Turn(round(seconds, 1), len(modules), searched, changed))
        before = after
    return turns


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("package", type=Path, help="its folder, which is copied")
    add("python", type=Path, help="an interpreter with its dependencies and pytest")
    add("--budget", type=int, default=600)
    add("--runs", type=int, default=3)
    args, bench = parse(options)
    folder, python = bench.work / "rerun" / args.package.name, args.python.absolute()
    found = measure(bench, folder, args.package, python, args.budget, args.runs)
    rows = [[number, *each] for number, each in enumerate(found, 1)]
    print(table(["Run", "Seconds", "Modules", "Got a turn", "Files changed"], rows))


if __name__ == "__main__":
    main()
