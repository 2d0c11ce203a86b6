"""Where the time of finished runs went, from the reports that they left."""

from collections import Counter
from statistics import median

from .bench import parse, parser
from .markdown import table
from .tools import read_json


def main() -> None:
    options = parser(__doc__)
    options.add_argument("run", help="the name of a run of corpus_run or clean")
    args, bench = parse(options)
    reports = (bench.work / "runs" / args.run).glob("**/report.json")
    modules = [module for path in reports for module in read_json(path).get("modules", ())]
    if not modules:
        raise SystemExit(f"The run {args.run} has left no reports.")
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
