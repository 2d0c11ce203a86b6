"""Coverage of the written tests with no model and with a real local one, module by module."""

import argparse
import sys
from statistics import mean
from typing import Any

from . import environments, scoring, serving, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import Subject
from .tools import read_json, run_covsearch

MODULES = 10
COUNTS = ("requests", "accepted", "goals_gained", "tokens")


def default_modules() -> list[Subject]:
    """Evenly spaced through the quick set, so that none is picked for its result."""
    quick = subjects.in_set("quick")
    return [quick[index * len(quick) // MODULES] for index in range(MODULES)]


def measure(
    bench: Bench, args: argparse.Namespace, subject: Subject, live: bool
) -> tuple[float, dict[str, Any]]:
    """Coverage, and the report's account of the model."""
    folder = empty_folder(bench.work / "live-model" / subject.module / ("live" if live else "none"))
    options = []
    if live:
        bench = serving.beside(bench, folder, args.server)
        options = ["--model", args.model, "--base-url", serving.URL, "--llm-jobs", "1"]
        options += ["--record", "replies.jsonl", "--context-tokens", str(args.context_tokens)]
    python = environments.python(bench, subject.project)
    run_covsearch(bench, folder, subject.module, python, args.budget, args.seed, options=options)
    source = environments.source(bench, subject)
    score = scoring.score(bench.jail, folder, python, source, strict=True)
    return score.coverage, read_json(folder / "report.json").get("llm", {})


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--server", required=True, help="a shell command that serves on 127.0.0.1:{port}")
    add("--model", default="local", help="the model's name on that server (local)")
    add("--modules", type=subjects.named, help="a comma-separated list (ten of the quick set)")
    add("--budget", type=int, default=60, help="seconds a run (60)")
    add("--context-tokens", type=int, default=700, help="small, as a CPU reads slowly (700)")
    add("--seed", type=int, default=1)
    args, bench = parse(options)
    chosen = args.modules or default_modules()
    environments.ensure(bench, [subject.project for subject in chosen])
    rows, pairs = [], []
    for subject in chosen:
        alone, _ = measure(bench, args, subject, live=False)
        helped, llm = measure(bench, args, subject, live=True)
        pairs.append((alone, helped))
        counts = [llm.get(name, 0) for name in COUNTS]
        rows.append([subject.module, f"{alone:.1f}", f"{helped:.1f}", *counts, llm.get("status")])
        print(*rows[-1], file=sys.stderr, flush=True)
    rows.append(["Mean", *(f"{mean(each):.1f}" for each in zip(*pairs, strict=True)), *[""] * 5])
    header = ["Module", "No model", "Model", "Requests", "Accepted", "Goals", "Tokens", "Status"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
