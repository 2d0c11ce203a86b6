"""Samples every command on a few real modules, and prints the figures beside the saved ones."""

import ast
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean

from . import (
    authored,
    changes,
    clean,
    environments,
    mutation,
    pynguin_plugin,
    reproduce,
    rerun,
    runs,
    scoring,
    strategies,
    subjects,
    suites,
    tasks,
    tools,
)
from .bench import Bench, empty_folder, parse, parser
from .changes import FIX, Pair
from .markdown import table
from .subjects import HERE, Subject
from .suites import Suite

SAVED = HERE / "results/sample.json"
PAIRS = {pair.name: pair for pair in changes.pairs(HERE / "corpus/releases.jsonl")}
CORPUS = {subject.module: subject for subject in subjects.corpus()}
# A title ends with how its values are joined and, where less is better, with LOWER.
MEAN, LOWER = ", mean", " ↓"
Figures = dict[str, float]


@dataclass(frozen=True)
class Tour:
    bench: Bench
    run: Path
    judge: Path
    seed: int

    def covsearch(self, folder: Path, python: Path, budget: int, *arguments: str | Path) -> int:
        command = [self.bench.covsearch, *arguments, "--python", python, "--budget", str(budget)]
        log, limit = folder / "covsearch.log", budget + tools.COVSEARCH_GRACE
        return self.bench.jail.run(folder, command, log=log, timeout=limit).status


def _change(pair: Pair) -> str:
    return "Fixes noticed" if pair.kind == FIX else f"False alarms{LOWER}"


def generate(tour: Tour, module: str) -> Figures:
    bench, run, subject = tour.bench, tour.run / "generate", CORPUS[module]
    (trial,) = clean.of_corpus(bench, [subject])
    figures = clean.measure(bench, run / tools.COVSEARCH, tour.judge, 15, tour.seed, trial)
    (run / "mutants").mkdir(exist_ok=True)
    (killed,) = mutation.measure(bench, run, [tools.COVSEARCH], subject, 15).values()
    return {
        f"Whole coverage{MEAN}": figures.whole,
        f"Clean coverage{MEAN}": figures.clean,
        f"Mutants killed, %{MEAN}": 100 * mean(killed),
    }


def change(tour: Tour, name: str) -> Figures:
    run, pair = tour.run / "changes", PAIRS[name]
    outcome = changes.by_tests(tour.bench, run, tour.judge, 15, tour.seed, pair)
    return {_change(pair): outcome.is_flagged, f"Clean coverage{MEAN}": outcome.figures.clean}


def _suite(part: str, name: str) -> Suite:
    if part == "owners":
        return Suite(PAIRS[name], is_owners=True)
    return suites.in_folder(changes.ASSISTANT, PAIRS[name])


def with_suite(part: str, tour: Tour, name: str) -> Figures:
    mode = authored.REPLAYED if part == "replayed" else authored.EXISTING
    setting = authored.Setting(mode, tour.judge, 30, tour.seed)
    row = authored.measure(tour.bench, tour.run / part, setting, _suite(part, name))
    figures = {_change(PAIRS[name]): row["flagged"], "The suite's survivors killed": row["killed"]}
    if part == "replayed":
        figures[f"Functions kept with every `assert`, %{MEAN}"] = 100 * row["intact"] / row["given"]
        figures[f"Lines over the reply's{MEAN}{LOWER}"] = row["lines"] / row["reply_lines"]
    return figures | {f"Failed runs{LOWER}": bool(row["problem"])}


def run_again(tour: Tour, project: str) -> Figures:
    package = environments.site_packages(tour.bench, project) / project
    folder, python = tour.run / "rerun" / project, environments.python(tour.bench, project)
    bench = replace(tour.bench, extra=("--jobs", "1", *tour.bench.extra))
    first, second = rerun.measure(bench, folder, package, python, 40, 2)
    return {
        "First runs that wrote tests": bool(first.changed),
        f"Seconds of the second run{MEAN}{LOWER}": second.seconds,
        f"Files that it changed{LOWER}": second.changed,
    }


def compare(tour: Tour, name: str) -> Figures:
    outcome = changes.by_compare(tour.bench, tour.run / "compare", 10, tour.seed, PAIRS[name])
    return {_change(outcome.pair): outcome.is_flagged}


def deepest(text: str, count: int) -> list[int]:
    """The line of the most deeply nested statement, in each of the functions that go deepest."""

    def nested(node: ast.AST, depth: int) -> Iterator[tuple[int, int]]:
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.Return | ast.Assign | ast.Raise):
                yield -depth, part.lineno
            yield from nested(part, depth + 1)

    functions = (part for part in ast.walk(ast.parse(text)) if isinstance(part, ast.FunctionDef))
    places = {min(found) for function in functions if (found := list(nested(function, 0)))}
    return list(dict.fromkeys(line for _, line in sorted(places)))[:count]


def reach(tour: Tour, module: str) -> Figures:
    bench, subject, reached = tour.bench, CORPUS[module], 0
    python, source = (
        environments.python(bench, subject.project),
        environments.source(bench, subject),
    )
    for line in deepest(suites.read(source), 2):
        folder = empty_folder(tour.run / "reach" / f"{module}-{line}")
        options = "--output", "out", "--jobs", "1", "--seed", str(tour.seed)
        tour.covsearch(folder, python, 10, "reach", f"{module}:{line}", *options)
        score = scoring.score(bench.jail, folder, python, source, strict=True)
        reached += bool(score.coverage) and line not in score.missing_lines
    return {"Lines reached, two a module": reached}


def _planted(tour: Tour, part: str, suite: Suite) -> tuple[Subject, Path, list[bool]]:
    """Faults that the assistant's suite notices, so that they are the same in every run."""
    run, subject = (
        tour.run / part,
        Subject(suite.environment(tour.bench), suite.pair.module, False, {}),
    )
    out = empty_folder(run / "assistant" / subject.module / "out")
    (out / "test_suite.py").write_text(suite.text, "utf-8")
    (run / "mutants").mkdir(exist_ok=True)
    return subject, run, mutation.measure(tour.bench, run, ["assistant"], subject, 12)["assistant"]


def crash(tour: Tour, name: str) -> Figures:
    subject, run, _ = _planted(tour, "reproduce", _suite("reproduce", name))
    crashes = reproduce.crashes(tour.bench, run, subject)[:2]
    found = [reproduce.attempt(tour.bench, each, 10) for each in crashes]
    return {
        "Tracebacks": len(found),
        "Reproduced": sum(reproduced for reproduced, _ in found),
        "Passing once the fault is gone": sum(fixed for _, fixed in found),
    }


def repair(tour: Tour, name: str) -> Figures:
    bench, suite = tour.bench, _suite("repair", name)
    subject, run, killed = _planted(tour, "repair", suite)
    mutants = json.loads(mutation.mutants_file(run, subject).read_text())
    python, pair = environments.python(bench, subject.project), suite.pair
    original = ast.dump(ast.parse(suites.read(suite.installed(bench))))
    file, mended, restored = pair.file(bench), 0, 0
    for number in [number for number, dead in enumerate(killed) if dead][:2]:
        folder = empty_folder(run / f"{name}-{number}")
        suites.copy_package(bench, subject.project, pair, folder)
        suite.lay_out(bench, folder)
        (folder / file).write_text(mutants[number], "utf-8")
        tour.covsearch(folder, python, 15, "repair", file, "--tests", "tests", "--apply")
        shutil.rmtree((folder / file).with_name("__pycache__"), ignore_errors=True)
        mended += not suites.outcomes(bench, folder, "score", python, suite.files)["failed"]
        restored += ast.dump(ast.parse(suites.read(folder / file))) == original
    return {"Faults mended, two a module": mended, "Restored exactly": restored}


def strategy(tour: Tour, target: str) -> Figures:
    module, _, name = target.partition(":")
    body = ast.parse(environments.source(tour.bench, CORPUS[module]).read_bytes()).body
    node = next(part for part in body if getattr(part, "name", "") == name)
    function = strategies.Function(CORPUS[module], name, node.lineno, node.end_lineno)
    ours = strategies.measure(tour.bench, function, 20, tour.seed)[strategies.OURS]
    return {f"Branch coverage{MEAN}": ours["coverage"], "Green on ten seeds": ours["green"] == 10}


def task(tour: Tour, project: str) -> Figures:
    built, _ = tasks.build(tour.bench, project, 1.5)
    return {
        "Sound tasks": sum(each["reference"] and not each["empty"] for each in built),
        f"Unsound tasks{LOWER}": sum(each["empty"] or not each["reference"] for each in built),
        f"Branch coverage{MEAN}": mean([each["coverage"] for each in built] or [0]),
    }


def pynguin(tour: Tour, module: str) -> Figures:
    result = pynguin_plugin.with_plugin(tour.bench, tour.run, CORPUS[module], 12, tour.seed)
    return {f"Coverage with the plug-in{MEAN}": result.score.coverage}


def doctor(tour: Tour, project: str) -> Figures:
    folder = empty_folder(tour.run / "doctor" / project)
    python = environments.python(tour.bench, project)
    return {"Sound interpreters passed": not tour.covsearch(folder, python, 20, "doctor")}


MODULES = "docstring_parser.rest string_utils.manipulation tornado.options"
CHANGES = """humanize.number-4.3.0 boltons.cacheutils-23.1.0 portion.interval-2.1.3
    cron_converter.sub_modules.part-1.2.2 h2.settings-4.2.0 funcy.flow-2.0"""
SUITES = "anytree.resolver-2.8.0 wsproto.extensions-0.12.0 h2.frame_buffer-4.2.0"
FAULTY = "anytree.resolver-2.8.0 cron_converter.cron-1.2.2 h2.settings-4.2.0"
# The slowest come first, so that no core is idle at the end.
PARTS: dict[str, tuple[Callable[[Tour, str], Figures], str]] = {
    "replayed": (partial(with_suite, "replayed"), f"{SUITES} jsonpath.patch-2.0.1"),
    "existing": (partial(with_suite, "existing"), SUITES),
    "owners": (
        partial(with_suite, "owners"),
        "anytree.resolver-2.8.0 portion.interval-2.1.3 pyee.base-9.0.1",
    ),
    "generate": (generate, f"{MODULES} flutils.namedtupleutils cookiecutter.repository"),
    "changes": (change, CHANGES),
    "repair": (repair, FAULTY),
    "reproduce": (crash, FAULTY),
    "pynguin": (pynguin, "docstring_parser.rest string_utils.manipulation"),
    "tasks": (task, "python-string-utils"),
    "rerun": (run_again, "codetiming"),
    "strategies": (
        strategy,
        "docstring_parser.rest:parse flutils.packages:bump_version",
    ),
    "reach": (reach, MODULES),
    "compare": (compare, CHANGES),
    "doctor": (doctor, "tornado flutils"),
}
TOOLS = {
    "pynguin": environments.PYNGUIN,
    "strategies": environments.HYPOTHESIS,
    **dict.fromkeys(("generate", "repair", "reproduce"), environments.COSMIC_RAY),
}


def prepare(bench: Bench, part: str, name: str) -> None:
    if name in PAIRS:
        _suite(part, name).prepare(bench)
    else:
        subject = CORPUS.get(name.partition(":")[0])
        environments.ensure(bench, [subject.project if subject else name])
    environments.ensure(bench, [TOOLS[part]] if part in TOOLS else [])


def joined(rows: list[dict]) -> dict[str, dict[str, tuple[float, int]]]:
    """By part and title: the figure, and how many modules it is of."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: (list(PARTS).index(row["part"]), row["name"])):
        for title, value in row["figures"].items():
            values[row["part"]][title].append(value)
    return {
        part: {
            title: (round(mean(each), 1) if MEAN in title else sum(each), len(each))
            for title, each in titles.items()
        }
        for part, titles in values.items()
    }


def render(now: dict, before: dict) -> str:
    rows = []
    for part, figures in now.items():
        for title, (value, count) in figures.items():
            old, old_count = before.get(part, {}).get(title, ("", 0))
            verdict = ""
            if count == old_count and value != old:
                is_worse = (value > old) == title.endswith(LOWER)
                verdict = f"{value - old:+.3g}{' worse' * is_worse}"
            rows.append([part, title, count, old, value, verdict])
    return table(["Part", "Figure", "Modules", "Saved", "Now", "Change"], rows)


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--only", nargs="+", choices=list(PARTS), default=list(PARTS), metavar="PART")
    add("--first", type=int, metavar="N", help="only so many modules of each part")
    add("--prepare", action="store_true", help="only build the environments")
    add("--save", action="store_true", help="make these the saved figures")
    runs.add_options(options, budget=None)
    args, bench = parse(options)
    if args.save and args.first:
        options.error("--save needs whole parts")
    if not (args.judge / "smells.py").is_file():
        options.error(f"{args.judge} has no smells.py")
    plan = [(part, name) for part in args.only for name in PARTS[part][1].split()[: args.first]]
    for part, name in plan:
        prepare(bench, part, name)
    if args.prepare:
        return
    tour = Tour(bench, runs.open_run(bench, args, "tour"), args.judge.resolve(), args.seed)
    file, started = tour.run / "rows.jsonl", time.monotonic()

    def job(part: str, name: str) -> dict:
        began = time.monotonic()
        figures = PARTS[part][0](tour, name)
        seconds = round(time.monotonic() - began)
        return {"part": part, "name": name, "seconds": seconds, "figures": figures}

    done = {(row["part"], row["name"]) for row in suites.load(file)}
    jobs = [partial(job, *each) for each in plan if each not in done]
    for count, row in enumerate(runs.finishing(jobs, args.parallel), 1):
        suites.append(file, row)
        print(f"{count:3}/{len(jobs)} {row['part']} {row['name']}, {row['seconds']} s", flush=True)
    now = joined([row for row in suites.load(file) if (row["part"], row["name"]) in plan])
    before = tools.read_json(SAVED)
    (tour.run / "summary.md").write_text(render(now, before) + "\n")
    print(f"\n{render(now, before)}\n\nThis took {time.monotonic() - started:.0f} s.")
    if args.save:
        parts = (
            f" {json.dumps(part)}: {json.dumps(each)}" for part, each in (before | now).items()
        )
        SAVED.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
