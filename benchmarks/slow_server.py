"""Tests a second with no model, and with a server that takes ten seconds a reply.

Runs go one at a time, and mean little on a busy machine.
"""

import argparse
import shlex
import sys
from statistics import geometric_mean

from . import environments, serving, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE, Subject
from .tools import read_json, run_covsearch

# Each keeps some branches uncovered, so that the model is asked for the whole run.
DEFAULT_MODULES = "tornado.options,httpie.cli.argparser,flutils.pathutils"


def measure(
    bench: Bench, args: argparse.Namespace, subject: Subject, slow: bool
) -> tuple[float, int]:
    """Tests a second, and requests made."""
    folder = empty_folder(
        bench.work / "slow-server" / subject.module / ("slow" if slow else "none")
    )
    options = ["--no-early-stop"]
    if slow:
        server = shlex.join([sys.executable, str(HERE / "inside" / "slow_chat.py")])
        bench = serving.beside(bench, folder, f"{server} {{port}} {args.delay}")
        options += ["--model", "slow", "--base-url", serving.URL]
    python = environments.python(bench, subject.project)
    run = run_covsearch(
        bench, folder, subject.module, python, args.budget, args.seed, options=options
    )
    if not run.speed:
        raise SystemExit(f"covsearch reported no search: see {folder / 'generate.log'}")
    return run.speed, read_json(folder / "report.json")["llm"]["requests"]


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--modules", type=subjects.named, default=DEFAULT_MODULES)
    add("--budget", type=int, default=40, help="seconds a run (40)")
    add("--delay", type=float, default=10, help="seconds a reply (10)")
    add("--seed", type=int, default=1)
    args, bench = parse(options)
    environments.ensure(bench, [subject.project for subject in args.modules])
    rows, ratios = [], []
    for subject in args.modules:
        alone, _ = measure(bench, args, subject, slow=False)
        waiting, requests = measure(bench, args, subject, slow=True)
        ratios.append(waiting / alone)
        rows.append(
            [subject.module, f"{alone:,.0f}", f"{waiting:,.0f}", requests, f"{ratios[-1]:.2f}"]
        )
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}"])
    print(table(["Tests a second", "No model", "Slow server", "Requests", "Ratio"], rows))


if __name__ == "__main__":
    main()
