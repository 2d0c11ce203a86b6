"""How covsearch scales: with a second job, over a long run, and with the size of a module.

Runs go one at a time, and mean little on a busy machine.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from . import environments, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .memory import Sampler
from .results import Generation
from .tools import read_json, run_covsearch

# Large, with enough left uncovered that the search never runs out of work.
DEFAULT_MODULE = "tornado.options"
SIZES = (1_000, 10_000)
MARKS = (50, 80)  # percent of clean coverage
# Ten lines, with constants of their own so that no two functions are alike.
FUNCTION = """\
def rate_{n}(amount: int, code: str) -> int:
    if amount > {n} and code.startswith("c{n}"):
        return amount - {n}
    for letter in code:
        if letter == "x":
            amount += 1
    if amount < 0:
        raise ValueError("negative {n}")
    return amount

"""


def generated_module(lines: int) -> str:
    return "".join(FUNCTION.format(n=n) for n in range(lines // FUNCTION.count("\n")))


def jobs(bench: Bench, args: argparse.Namespace) -> str:
    speeds = {count: _search(bench, args, count, args.budget).speed for count in (1, 2)}
    rows = [[n, f"{speed:,.0f}", f"{speed / speeds[1]:.2f}x"] for n, speed in speeds.items()]
    return table([f"Jobs on {args.module.module}", "Tests a second", "Ratio"], rows)


def memory(bench: Bench, args: argparse.Namespace) -> str:
    sampler = Sampler(environments.python(bench, args.module.project))
    try:
        run = _search(bench, args, 1, args.length, sampler.start)
    finally:
        sampler.stop()
    samples = sampler.samples
    if not (third := len(samples) // 3):
        raise SystemExit("Too few samples of a worker's memory: raise --length.")
    first, last = mean(samples[:third]), mean(samples[-third:])
    sizes = [f"{size:.0f} MB" for size in (max(samples), first, last)]
    header = [f"Worker on {args.module.module}", "Peak", "First third", "Last third", "Ratio"]
    return table(header, [[f"{run.seconds:.0f} s", *sizes, f"{last / first:.2f}x"]])


def size(bench: Bench, args: argparse.Namespace) -> str:
    """The budget grows with the module, so that both searches get to the mark."""
    rows, python = [], Path(sys.executable)
    for lines in SIZES:
        folder = empty_folder(bench.work / "scaling" / f"lines-{lines}")
        (folder / "rates.py").write_text(generated_module(lines))
        sampler, budget = Sampler(python), args.budget * lines // SIZES[0]
        run = run_covsearch(
            bench, folder, "rates", python, budget, args.seed, on_start=sampler.start
        )
        sampler.stop()
        if not run.startup_seconds:
            raise SystemExit(f"covsearch reported no start-up time: see {folder / 'generate.log'}")
        module = read_json(folder / "report.json")["modules"][0]
        times = [
            next(
                (f"{p['seconds']:.1f} s" for p in module["clean_timeline"] if p["coverage"] >= m),
                "",
            )
            for m in MARKS
        ]
        peak, start = f"{max(sampler.samples):.0f} MB", f"{run.startup_seconds:.2f} s"
        rows.append([f"{lines:,}", start, *times, peak, module["clean_coverage"]])
    marks = (f"Search to {mark}%" for mark in MARKS)
    return table(["Lines", "Start-up", *marks, "Largest process", "Written, clean"], rows)


def _search(
    bench: Bench,
    args: argparse.Namespace,
    count: int,
    budget: int,
    on_start: Callable[[int], None] | None = None,
) -> Generation:
    subject = args.module
    environments.ensure(bench, [subject.project])
    folder = empty_folder(bench.work / "scaling" / f"jobs-{count}-{budget}s")
    python = environments.python(bench, subject.project)
    options = ["--jobs", str(count), "--no-early-stop"]
    run = run_covsearch(
        bench, folder, subject.module, python, budget, args.seed, options=options, on_start=on_start
    )
    if not run.speed:
        raise SystemExit(f"covsearch reported no search: see {folder / 'generate.log'}")
    return run


MEASUREMENTS = {"jobs": jobs, "memory": memory, "size": size}


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("what", nargs="?", choices=[*MEASUREMENTS, "all"], default="all")
    add("--module", type=lambda name: subjects.named(name)[0], default=DEFAULT_MODULE)
    add("--budget", type=int, default=20, help="seconds a run, for jobs and the smaller size (20)")
    add("--length", type=int, default=600, help="seconds of the memory run (600)")
    add("--seed", type=int, default=1)
    args, bench = parse(options)
    for name, measure in MEASUREMENTS.items():
        if args.what in (name, "all"):
            print(measure(bench, args), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
