"""What each group of abilities is worth: the same real fixes, with one group switched off."""

import os
import re
from functools import partial
from pathlib import Path
from statistics import mean

from . import changes, runs
from .bench import parse, parser
from .markdown import table
from .subjects import HERE
from .tools import read_json

GROUPS = ("formats", "schedule", "local", "structures", "restarts")
MODULES = 15


def row(group: str, run: Path, found: list[changes.Outcome]) -> list[object]:
    reports = (read_json(run / each.pair.name / "report.json") for each in found)
    scores = [(report.get("modules") or [{}])[0].get("mutation") or {} for report in reports]
    return [
        f"Without `{group}`" if group else "Everything",
        sum(each.is_flagged for each in found),
        f"{mean(100 * s['killed'] / s['checked'] if s.get('checked') else 0 for s in scores):.1f}",
        f"{mean(each.figures.clean for each in found):.1f}",
        sum(each.figures.tests for each in found),
    ]


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--without", type=partial(re.split, ","), default=GROUPS, help="comma-separated, in turn")
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    runs.add_options(options, budget=10)
    args, bench = parse(options)
    fixes = [p for p in changes.pairs(HERE / "corpus/releases.jsonl") if p.kind == changes.FIX]
    firsts = list({pair.module: pair for pair in reversed(fixes)}.values())[::-1]
    chosen = [firsts[index * len(firsts) // MODULES] for index in range(MODULES)]
    for pair in chosen:
        pair.environment(bench, pair.old), pair.environment(bench, pair.new)
    whole, rows = runs.open_run(bench, args, "ablation"), []
    for group in ("", *args.without):
        os.environ["COVSEARCH_WITHOUT"] = group.replace("+", ",")
        run = whole / (group or "everything")
        job = partial(changes.by_tests, bench, run, args.judge.resolve(), args.budget, args.seed)
        found = list(runs.finishing([partial(job, pair) for pair in chosen], args.parallel))
        rows.append(row(group, run, found))
        print(*rows[-1], flush=True)
    print(table(["", f"Fixes, of {MODULES}", "Mutants", "Clean", "Tests"], rows))


if __name__ == "__main__":
    main()
