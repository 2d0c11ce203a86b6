"""Coverage of the written tests from search alone, from recorded replies alone, and from both.

The replies answered other tools' prompts, so this says nothing about covsearch's own.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import environments, replies, runs, subjects
from .bench import parse, parser
from .markdown import table
from .results import Result
from .summary import middle
from .tools import attempt

SEARCH, REPLIES, BOTH = "search", "replies", "both"
TITLES = {SEARCH: "Search alone", REPLIES: "Replies alone", BOTH: "Both"}

NOTICEABLE = 1.0  # points of coverage; a smaller change is usually a line or two of luck


def render(records: Sequence[Result]) -> str:
    coverage = {
        variant: {r.module: r.score.coverage for r in records if r.tool == variant}
        for variant in TITLES
    }
    alone = coverage[SEARCH]
    rows = []
    for variant, found in coverage.items():
        if not found:
            continue
        changes = [value - alone[module] for module, value in found.items() if module in alone]
        rows.append(
            [
                TITLES[variant],
                len(found),
                middle(list(found.values())),
                sum(change < -NOTICEABLE for change in changes),
                sum(change > NOTICEABLE for change in changes),
                sum(bool(r.score.problem) for r in records if r.tool == variant),
            ]
        )
    header = ["", "Modules", "Median / mean", "Below search", "Above search", "Void"]
    modules = [
        [
            module,
            *(f"{found[module]:.1f}" if module in found else "" for found in coverage.values()),
        ]
        for module in sorted({r.module for r in records})
    ]
    return f"{table(header, rows)}\n\n{table(['Module', *TITLES.values()], modules)}"


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("replies", type=Path, help="a folder of JSONL files in the format of --replay")
    add("--modules", type=subjects.named, help="comma-separated, in place of the quick set")
    add("--variants", nargs="+", choices=list(TITLES), default=list(TITLES))
    runs.add_options(options, budget=60)
    args, bench = parse(options)

    chosen = args.modules or subjects.in_set("quick")
    entries = replies.read(args.replies)
    if not any(entries[subject.module] for subject in chosen):
        raise SystemExit(f"{args.replies} holds no replies about these modules.")
    environments.ensure(bench, (subject.project for subject in chosen))
    run = runs.open_run(bench, args, "replay")
    (run / "recorded").mkdir(exist_ok=True)
    jobs: dict[tuple[str, str], Callable[[], Result]] = {}
    for subject in chosen:
        recorded = run / "recorded" / f"{subject.module}.jsonl"
        recorded.write_text("".join(json.dumps(each) + "\n" for each in entries[subject.module]))
        replaying = replace(bench, extra=(*bench.extra, "--replay", str(recorded)))
        for variant in args.variants:
            jobs[variant, subject.module] = partial(
                attempt,
                bench if variant == SEARCH else replaying,
                *(run, variant, subject, args.budget, args.seed),
                {"COVSEARCH_WITHOUT": "search"} if variant == REPLIES else None,
            )
    runs.record(run, jobs, args.parallel)
    runs.summarise(run, render)


if __name__ == "__main__":
    main()
