"""Runs covsearch and Pynguin on the corpus, confined, and scores the files that they write."""

import argparse
from functools import partial

from . import environments, runs, subjects, summary
from .bench import parse, parser
from .tools import COVSEARCH, PYNGUIN, attempt


def _tools(text: str) -> list[str]:
    if not set(text.split(",")) <= {COVSEARCH, PYNGUIN}:
        raise argparse.ArgumentTypeError(f"choose from {COVSEARCH} and {PYNGUIN}")
    return text.split(",")


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--set", choices=["quick", "all"], default="quick")
    add("--modules", type=subjects.named, help="comma-separated, in place of --set")
    add("--tools", type=_tools, default=[COVSEARCH, PYNGUIN], help="comma-separated (both)")
    add("--pynguin-set", choices=["quick", "all"], default="all", help="limit Pynguin to these")
    add("--save", action="store_true", help="also write the results to benchmarks/results/")
    runs.add_options(options, budget=20)
    args, bench = parse(options)

    # Interleaved, so that both tools meet the same load on the machine.
    plan = [
        (tool, subject)
        for subject in args.modules or subjects.in_set(args.set)
        for tool in args.tools
        if tool != PYNGUIN or subject.quick or args.pynguin_set == "all"
    ]
    needed = [subject.project for _, subject in plan]
    environments.ensure(bench, [*needed, environments.PYNGUIN] if PYNGUIN in args.tools else needed)
    run = runs.open_run(bench, args, "corpus_run")
    jobs = {
        (tool, subject.module): partial(attempt, bench, run, tool, subject, args.budget, args.seed)
        for tool, subject in plan
    }
    runs.record(run, jobs, args.parallel)
    summary.publish(run, save=args.save)


if __name__ == "__main__":
    main()
