"""How long a rerun takes on a package that has not changed, against the first run."""

import shutil
from pathlib import Path

from .bench import empty_folder, parse, parser
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("package", type=Path, help="its folder, which is copied")
    add("python", type=Path, help="an interpreter with its dependencies and pytest")
    add("--budget", type=int, default=600)
    add("--runs", type=int, default=3)
    args, bench = parse(options)
    folder = empty_folder(bench.work / "rerun" / args.package.name)
    shutil.copytree(args.package, folder / args.package.name)
    command = [bench.covsearch, args.package.name, "--python", args.python.absolute()]
    command += ["--budget", str(args.budget), "--report", "report.json", *bench.extra]
    rows, before = [], {}
    for number in range(1, args.runs + 1):
        log, limit = folder / f"{number}.log", args.budget + COVSEARCH_GRACE
        seconds = bench.jail.run(folder, command, log=log, timeout=limit).seconds
        after = {file: file.read_bytes() for file in folder.glob("tests/generated/*.py")}
        modules = read_json(folder / "report.json")["modules"]
        changed = sum(before.get(file) != after.get(file) for file in before | after)
        searched = sum(bool(module["seconds"]) for module in modules)
        rows.append([number, f"{seconds:.1f}", len(modules), searched, changed])
        before = after
    print(table(["Run", "Seconds", "Modules", "Got a turn", "Files changed"], rows))


if __name__ == "__main__":
    main()
