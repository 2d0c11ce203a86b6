"""Clean coverage against seconds of search, by the search's own count, for finished runs."""

from statistics import mean
from typing import Any

from .bench import parse, parser
from .markdown import table
from .stages import modules_of

SECONDS = (0.5, 1, 2, 3, 5, 7, 10, 20, 60, 120, 300, 600)


def clean_at(module: dict[str, Any], seconds: float) -> float:
    if not module["clean_timeline"]:  # the import is all that clean tests cover
        return module["clean_coverage"] or 0
    reached = (each["coverage"] for each in module["clean_timeline"] if each["seconds"] <= seconds)
    return max(reached, default=0)


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "runs", nargs="+", help="of corpus_run or clean; only common modules count"
    )
    args, bench = parse(options)
    runs = {run: modules_of(bench, run) for run in args.runs}
    names = set.intersection(*map(set, runs.values()))
    longest = max(modules[name]["search_seconds"] for modules in runs.values() for name in names)
    marks = SECONDS[: 1 + sum(seconds < longest for seconds in SECONDS)]
    rows = [
        [run, *(f"{mean(clean_at(modules[name], at) for name in names):.1f}" for at in marks)]
        for run, modules in runs.items()
    ]
    print(table([f"{len(names)} modules", *(f"{at:g} s" for at in marks)], rows))


if __name__ == "__main__":
    main()
