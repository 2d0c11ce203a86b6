"""The share of cosmic-ray's mutants that the files of a finished corpus run kill."""

import json
from functools import partial
from pathlib import Path
from statistics import mean, median

from . import environments, results, runs, scoring, subjects
from .bench import Bench, parse, parser
from .markdown import table
from .subjects import HERE, Subject
from .tools import read_json

TIMEOUT = 600  # only a hang takes this long


def mutants_file(run: Path, subject: Subject) -> Path:
    return run / "mutants" / f"{subject.module}.json"


def measure(bench: Bench, run: Path, tools: list[str], subject: Subject, count: int) -> dict:
    """For each tool, whether each mutant was killed. With no suite, none is."""
    source, mutants = environments.source(bench, subject), mutants_file(run, subject)
    maker = [environments.python(bench, environments.COSMIC_RAY), HERE / "inside/make_mutants.py"]
    log = mutants.with_suffix(".log")
    bench.jail.run(mutants.parent, [*maker, source, str(count), mutants], log=log, timeout=TIMEOUT)
    made = len(json.loads(mutants.read_text()))
    killed = {}
    for tool in tools:
        folder = run / tool / subject.module
        (folder / "mutants.json").unlink(missing_ok=True)
        runner = [environments.python(bench, subject.project), HERE / "inside/run_mutants.py"]
        arguments = [source, mutants, "mutants.json", "out", *scoring.ISOLATED]
        if any((folder / "out").glob("test_*.py")):
            command = [*runner, *arguments, *scoring.PYTEST_OPTIONS]
            bench.jail.run(folder, command, log=folder / "mutants.log", timeout=TIMEOUT)
        killed[tool] = read_json(folder / "mutants.json").get("killed", [False] * made)
    print(subject.module, *(f"{sum(each)}/{made}" for each in killed.values()), flush=True)
    return killed


def main() -> None:
    options = parser(__doc__)
    options.add_argument("run", help="the name of a run of corpus_run")
    options.add_argument("--count", type=int, default=20, help="mutants of each module (20)")
    options.add_argument("--parallel", type=int, default=2)
    options.add_argument("--set", choices=["quick", "all"], default="all", help="of its modules")
    args, bench = parse(options)
    run = bench.work / "runs" / args.run
    records = results.load(run)
    if not records:
        raise SystemExit(f"No results in {run}.")
    environments.ensure(bench, [environments.COSMIC_RAY])
    (run / "mutants").mkdir(exist_ok=True)
    tools = sorted({record.tool for record in records})
    chosen = subjects.named(",".join(record.module for record in records))
    chosen = [subject for subject in chosen if subject.quick or args.set == "all"]
    jobs = [partial(measure, bench, run, tools, subject, args.count) for subject in chosen]
    measured = list(runs.finishing(jobs, args.parallel))
    rows = []
    for tool in tools:
        found = [each[tool] for each in measured if each[tool]]
        scores = [100 * mean(each) for each in found]
        pooled = f"{sum(map(sum, found))} of {sum(map(len, found))}"
        rows.append([tool, len(found), pooled, f"{median(scores):.1f} / {mean(scores):.1f}"])
    print(table(["", "Modules", "Killed", "Score by module, median / mean"], rows))


if __name__ == "__main__":
    main()
