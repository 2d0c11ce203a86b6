"""What each of covsearch's abilities is worth: the same modules, with one switched off."""

import argparse
from collections.abc import Sequence
from functools import partial
from statistics import mean, median

from . import environments, runs, subjects
from .bench import parse, parser
from .markdown import table
from .results import Result
from .summary import middle
from .tools import attempt

ABILITIES = (
    "usage",
    "comparisons",
    "formats",
    "harvest",
    "world",
    "schedule",
    "local",
    "structures",
)
FULL = "full"
# Points of coverage; a smaller change is usually a line or two of luck.
NOTICEABLE = 1.0


def render(records: Sequence[Result]) -> str:
    full = {r.module: r.score.coverage for r in records if r.tool == FULL}
    rows = []
    for variant in (FULL, *ABILITIES):
        found = [r for r in records if r.tool == variant and r.module in full]
        if not found:
            continue
        changes = [r.score.coverage - full[r.module] for r in found]
        rows.append(
            [
                "everything on" if variant == FULL else f"without {variant}",
                len(found),
                middle([r.score.coverage for r in found]),
                f"{mean(changes):+.1f}",
                sum(change < -NOTICEABLE for change in changes),
                sum(change > NOTICEABLE for change in changes),
                sum(bool(r.score.problem) for r in found),
                f"{median(r.generation.speed for r in found):,.0f}",
            ]
        )
    header = ["", "Modules", "Median / mean", "Change", "Worse", "Better", "Void", "Tests a second"]
    return table(header, rows)


def _abilities(text: str) -> list[str]:
    if not set(text.split(",")) <= set(ABILITIES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(ABILITIES)}")
    return text.split(",")


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--modules", type=subjects.named, help="comma-separated, in place of the quick set")
    add("--every", type=int, default=1, metavar="N", help="take every Nth of those modules")
    add("--without", type=_abilities, default=ABILITIES, help="comma-separated (each in turn)")
    runs.add_options(options, budget=8)
    args, bench = parse(options)

    chosen = (args.modules or subjects.in_set("quick"))[:: args.every]
    environments.ensure(bench, (subject.project for subject in chosen))
    run = runs.open_run(bench, args, "ablation")
    variants = {FULL: "", **{ability: ability for ability in args.without}}
    jobs = {
        (variant, subject.module): partial(
            attempt,
            bench,
            run,
            variant,
            subject,
            args.budget,
            args.seed,
            {"COVSEARCH_WITHOUT": off},
        )
        for subject in chosen
        for variant, off in variants.items()
    }
    runs.record(run, jobs, args.parallel)
    runs.summarise(run, render)


if __name__ == "__main__":
    main()
