"""Where the time of finished runs went, from the reports that they left."""

from collections import Counter
from statistics import median
from typing import Any

from .bench import Bench, parse, parser
from .markdown import table
from .tools import read_json


def modules_of(bench: Bench, run: str) -> dict[str, dict[str, Any]]:
    reports = (bench.work / "runs" / run).glob("**/report.json")
    found = {
        each["module"]: each for path in reports for each in read_json(path).get("modules", ())
    }
    if not found:
        raise SystemExit(f"The run {run} has left no reports.")
    return found


def main() -> None:
    options = parser(__doc__)
    options.add_argument("run", help="the name of a run of corpus_run or clean")
    args, bench = parse(options)
    modules = modules_of(bench, args.run).values()
    totals: Counter[str] = Counter()
    for module in modules:
        totals.update(module["stages"])
    rows = [
        [
            stage,
            f"{100 * seconds / totals.total():.1f}",
            f"{median(module['stages'][stage] for module in modules):.2f}",
        ]
        for stage, seconds in totals.items()
    ]
    print(table([f"{len(modules)} modules", "Percent of all the time", "Median seconds"], rows))


if __name__ == "__main__":
    main()
