"""Clean coverage: what is covered by the tests that a reviewer would not send back."""

import json
import shutil
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from . import environments, runs, scoring, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE
from .tools import COVSEARCH, read_json, run_covsearch


class Trial(NamedTuple):
    name: str
    target: str
    package: str
    python: Path
    source: Path  # absolute, or relative to the copy of `project`
    project: Path | None = None  # a folder whose own pytest settings apply
    options: tuple[str, ...] = ()
    pythonpath: str = ""


class Figures(NamedTuple):
    name: str
    whole: float
    clean: float
    tests: int
    smelly: int
    smells: Counter[str]


def of_corpus(bench: Bench, chosen: list[subjects.Subject]) -> list[Trial]:
    environments.ensure(bench, [subject.project for subject in chosen])
    return [
        Trial(
            *(each.module, each.module, each.module.partition(".")[0]),
            *(environments.python(bench, each.project), environments.source(bench, each)),
        )
        for each in chosen
    ]


def release_pins() -> dict[str, tuple[str, list[str]]]:
    """Each module once, with the environment of the release that its first pair generates on."""
    found: dict[str, tuple[str, list[str]]] = {}
    for pair in map(json.loads, (HERE / "corpus/releases.jsonl").read_text().splitlines()):
        package, version = pair["package"], pair["new" if pair["kind"] == "fix" else "old"]
        pins = [f"{package}=={version}", *pair["requires"]]
        found.setdefault(pair["module"], (f"{package}-{version}", pins))
    return found


def releases(bench: Bench) -> list[Trial]:
    trials = []
    for module, (name, pins) in release_pins().items():
        environments.ensure_release(bench, name, pins)
        source = environments.module_file(bench, name, module)
        python, target = environments.python(bench, name), environments.target(module, source)
        trials.append(Trial(module, target, module.partition(".")[0], python, source))
    return trials


def apps(folder: Path, python: Path) -> list[Trial]:
    trials = []
    for file in sorted(folder.glob("*/case.json")):
        case = json.loads(file.read_text())
        package = case["source"].rpartition("src/")[2].removesuffix(".py").partition("/")[0]
        where = python, Path(case["source"]), file.parent
        options = tuple(case.get("args", ()))
        trials.append(
            Trial(file.parent.name, case["target"], package, *where, options, case["pythonpath"])
        )
    return trials


def measure(bench: Bench, run: Path, judge: Path, budget: int, seed: int, trial: Trial) -> Figures:
    folder = empty_folder(run / trial.name)
    if trial.project:
        unseen = shutil.ignore_patterns(".reference", "case.json")
        shutil.copytree(trial.project, folder, ignore=unseen, dirs_exist_ok=True)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
    run_covsearch(bench, folder, trial.target, trial.python, budget, seed, options=trial.options)
    return judged(bench, folder, judge, trial)


def judged(bench: Bench, folder: Path, judge: Path, trial: Trial, *chosen: str) -> Figures:
    """Of the tests in `folder`/out. `chosen` are further arguments for pytest."""
    paths = [str(judge), *(str(folder / each) for each in trial.pythonpath.split(":") if each)]
    settings = () if trial.project else scoring.ISOLATED

    def covered(name: str, *options: str) -> float:
        script = [trial.python, HERE / "inside/measure.py", folder / trial.source, f"{name}.json"]
        judging = ["-p", "smells", "--project", trial.package, *options]
        # The measuring script imports its tool early, and a strict project would fail on that.
        early = ["-W", "ignore::pytest.PytestAssertRewriteWarning"]
        command = [*script, "out", *early, *settings, *scoring.PYTEST_OPTIONS, *judging, *chosen]
        log, env = folder / f"{name}.log", {"PYTHONPATH": ":".join(paths)}
        bench.jail.run(folder, command, log=log, timeout=scoring.SUITE_TIMEOUT, env=env)
        measured = read_json(folder / f"{name}.json")
        if not measured.get("file") or measured["failed"]:
            return 0.0
        score = scoring.judge(measured, strict=True)
        text = (folder / trial.source).read_text(errors="replace")
        (folder / f"{name}.txt").write_text(scoring.annotate(text, score))
        return score.measured

    whole = covered("whole")
    found = read_json(folder / "smells.json").values()
    clean = whole and covered("clean", "--only-clean")
    smells = Counter(smell for each in found for smell in each)
    figures = Figures(trial.name, whole, clean, len(found), sum(map(bool, found)), smells)
    print(f"{trial.name:50}{whole:6.1f}{clean:6.1f}{len(found):4} {dict(smells)}", flush=True)
    return figures


def summary(found: list[Figures]) -> dict[str, object]:
    tests = sum(each.tests for each in found)
    return {
        "Modules": len(found),
        "Whole": f"{mean(each.whole for each in found):.1f}",
        "Clean": f"{mean(each.clean for each in found):.1f}",
        "Clean 95 or more": sum(each.clean >= 95 for each in found),
        "Smelly tests": f"{sum(each.smelly for each in found)} of {tests}",
        "Smells": dict(sum((each.smells for each in found), Counter())),
    }


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("set", choices=["releases", "quick", "all", "apps"])
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--apps", type=Path, help="a folder of projects, each with a case.json")
    add("--apps-python", type=Path, default=sys.executable, help="with their needs and SlipCover")
    add("--files-of", metavar="RUN", help="judge what this run of corpus_run wrote")
    add("--only", help="comma-separated names")
    add("--every", type=int, default=1, help="take every so manyth")
    runs.add_options(options, budget=20)
    args, bench = parse(options)
    if args.set == "apps" and not args.apps:
        options.error("the set `apps` needs --apps")
    sets = {
        "releases": releases,
        "quick": lambda _: of_corpus(bench, subjects.in_set("quick")),
        "all": lambda _: of_corpus(bench, subjects.in_set("all")),
        "apps": lambda _: apps(args.apps, args.apps_python),
    }
    trials = sets[args.set](bench)[:: args.every]
    trials = [each for each in trials if not args.only or each.name in args.only.split(",")]
    if not trials:
        options.error(f"the set `{args.set}` has none of {args.only}")
    judge = args.judge.resolve()
    if args.files_of:
        run = bench.work / "runs" / args.files_of / COVSEARCH
        jobs = [partial(judged, bench, run / trial.name, judge, trial) for trial in trials]
    else:
        job = partial(measure, bench, runs.open_run(bench, args, "clean"), judge)
        jobs = [partial(job, args.budget, args.seed, trial) for trial in trials]
    found = list(runs.finishing(jobs, args.parallel))
    row = summary(found)
    print(table(list(row), [row.values()]))


if __name__ == "__main__":
    main()
