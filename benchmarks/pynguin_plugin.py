"""What the plug-in adds: the coverage of Pynguin's own written tests, with it and without.

Both get the same flags, the same search time and one core, which covsearch's search must share.
"""

import csv
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from statistics import mean

from . import environments, runs, scoring, subjects, tools
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .results import Generation, Result
from .subjects import HERE, Subject

ALONE, PLUGGED = tools.PYNGUIN, "plug-in"
MODULES = 10


def chosen() -> list[Subject]:
    """Of each project's quick modules the one with most branches, and of those the top ten."""
    with (HERE / "corpus" / "modules.csv").open(newline="") as file:
        branches = {row["module"]: int(row["branches"]) for row in csv.DictReader(file)}
    largest: dict[str, Subject] = {}
    for subject in sorted(subjects.in_set("quick"), key=lambda s: (-branches[s.module], s.module)):
        largest.setdefault(subject.project, subject)
    return list(largest.values())[:MODULES]


def with_plugin(bench: Bench, run: Path, subject: Subject, budget: int, seed: int) -> Result:
    folder = empty_folder(run / PLUGGED / subject.module)
    finished = bench.jail.run(
        folder,
        [
            *(bench.covsearch, "pynguin", "--seed", str(seed), *bench.extra),
            *("--python", environments.python(bench, environments.PYNGUIN), "--"),
            *("--project-path", environments.site_packages(bench, subject.project)),
            *tools.pynguin_arguments(subject, budget, seed),
        ],
        log=folder / "generate.log",
        timeout=budget + tools.PYNGUIN_GRACE,
    )
    ending = "killed" if finished.killed else f"exit {finished.status}"
    generation = Generation(finished.status, finished.seconds, stop_reason=ending)
    python, source = (
        environments.python(bench, subject.project),
        environments.source(bench, subject),
    )
    score = scoring.score(bench.jail, folder, python, source, strict=False)
    return Result(PLUGGED, subject.module, generation, score)


def on_one_core(cores: "SimpleQueue[int]", job: Callable[[], Result]) -> Result:
    core = cores.get()
    try:
        os.sched_setaffinity(0, {core})  # of this thread, and so of what it starts
        return job()
    finally:
        cores.put(core)


def render(records: Sequence[Result]) -> str:
    found = {(record.tool, record.module): record for record in records}
    modules = sorted(m for tool, m in found if tool == ALONE and (PLUGGED, m) in found)
    figures, notes = {}, {}
    for module in modules:
        pair = alone, plugged = found[ALONE, module], found[PLUGGED, module]
        before, after = alone.score.coverage, plugged.score.coverage
        figures[module] = [before, after, after - before, *(r.generation.seconds for r in pair)]
        notes[module] = "; ".join(f"{r.tool}: {r.score.problem}" for r in pair if r.score.problem)
    # A void suite scores 0, which says more about luck than about seeds.
    groups = {"mean": modules, "mean, where both suites ran": [m for m in modules if not notes[m]]}
    for title, members in groups.items():
        if members:
            figures[title] = list(map(mean, zip(*(figures[m] for m in members), strict=True)))
    rows = [
        [name, f"{a:.1f}", f"{b:.1f}", f"{gain:+.1f}", f"{s:.0f} / {t:.0f}", notes.get(name, "")]
        for name, (a, b, gain, s, t) in figures.items()
    ]
    return table(["Module", "Pynguin", "With the plug-in", "Gain", "Seconds in all", "Void"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--modules", type=subjects.named, help="comma-separated, not the ten")
    runs.add_options(options, budget=60)
    args, bench = parse(options)

    picked = args.modules or chosen()
    environments.ensure(bench, [environments.PYNGUIN, *(subject.project for subject in picked)])
    run = runs.open_run(bench, args, "pynguin_plugin")
    cores: SimpleQueue[int] = SimpleQueue()
    for core in sorted(os.sched_getaffinity(0)):
        cores.put(core)
    jobs = {}
    for subject in picked:
        settings = (subject, args.budget, args.seed)
        alone = partial(tools.attempt, bench, run, ALONE, *settings)
        plugged = partial(with_plugin, bench, run, *settings)
        jobs[ALONE, subject.module] = partial(on_one_core, cores, alone)
        jobs[PLUGGED, subject.module] = partial(on_one_core, cores, plugged)
    runs.record(run, jobs, args.parallel)
    runs.summarise(run, render)


if __name__ == "__main__":
    main()
