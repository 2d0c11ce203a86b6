"""Real changes between releases: does a test notice a bug put back, and let a refactoring pass?"""

import json
import re
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import clean, environments, runs, scoring
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE
from .tools import COVSEARCH_GRACE, read_json

FIX = "fix"
ASSISTANT = HERE / "corpus/assistant"
# A test that leans on internals fails for any change of them, so it notices nothing.
DISQUALIFYING = {"private", "own-patch"}


class Pair(NamedTuple):
    kind: str
    package: str
    old: str
    new: str
    module: str
    requires: list[str]
    suite: dict[str, list[str]] | None = None  # the owner's, from before the fix

    @property
    def name(self) -> str:
        return f"{self.module}-{self.new}"

    def file(self, bench: Bench) -> Path:
        """The module's, from the folder that it is imported from."""
        name = self.environment(bench, self.new)
        path = environments.module_file(bench, name, self.module)
        return path.relative_to(environments.site_packages(bench, name))

    def environment(self, bench: Bench, version: str) -> str:
        name = f"{self.package}-{version}"
        environments.ensure_release(bench, name, [f"{self.package}=={version}", *self.requires])
        return name


class Outcome(NamedTuple):
    pair: Pair
    is_flagged: bool
    figures: clean.Figures | None = None
    status: int | None = None  # of `compare`


def pairs(file: Path) -> list[Pair]:
    rows = map(json.loads, file.read_text().splitlines())
    return [Pair(*(row.get(name) for name in Pair._fields)) for row in rows]


def with_old_file(bench: Bench, pair: Pair, folder: Path) -> Path:
    """A folder to import from, with the new release but for the module's own file."""
    old, new = (
        environments.site_packages(bench, pair.environment(bench, version))
        for version in (pair.old, pair.new)
    )
    top = pair.module.partition(".")[0]
    if (new / top).is_dir():
        shutil.copytree(new / top, folder / top, ignore=shutil.ignore_patterns("__pycache__"))
    folder.mkdir(exist_ok=True)
    shutil.copy(old / pair.file(bench), folder / pair.file(bench))
    return folder


def by_tests(bench: Bench, run: Path, judge: Path, budget: int, seed: int, pair: Pair) -> Outcome:
    name = pair.environment(bench, pair.new if pair.kind == FIX else pair.old)
    source = environments.site_packages(bench, name) / pair.file(bench)
    package, folder = pair.module.partition(".")[0], run / pair.name
    target = environments.target(pair.module, source)
    trial = clean.Trial(pair.name, target, package, environments.python(bench, name), source)
    figures = clean.measure(bench, run, judge, budget, seed, trial)
    smells = read_json(folder / "smells.json")
    env = (
        {"PYTHONPATH": str(with_old_file(bench, pair, folder / "old"))} if pair.kind == FIX else {}
    )
    python = environments.python(bench, pair.environment(bench, pair.new))
    command = [python, "-m", "pytest", "out", "-rfE", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    log = folder / "changed.log"
    done = bench.jail.run(folder, command, log=log, timeout=scoring.SUITE_TIMEOUT, env=env)
    if pair.kind != FIX:
        return Outcome(pair, bool(done.status), figures)
    summary = log.read_text(errors="replace")
    is_noticed = figures.whole > 0 and any(
        re.search(rf"^(FAILED|ERROR) {re.escape(test)}( - |$)", summary, re.MULTILINE)
        for test, found in smells.items()
        if DISQUALIFYING.isdisjoint(found)
    )
    return Outcome(pair, is_noticed, figures)


def by_compare(
    bench: Bench, run: Path, budget: int, seed: int, pair: Pair, has_suite: bool = False
) -> Outcome:
    """A run that fails in any other way counts against it."""
    folder, names = empty_folder(run / pair.name), (pair.old, pair.new)
    old, new = (pair.environment(bench, version) for version in names)
    files = (environments.site_packages(bench, name) / pair.file(bench) for name in (old, new))
    command = [bench.covsearch, "compare", *files, "--python", environments.python(bench, new)]
    command += ["--budget", str(budget), "--jobs", "1", "--seed", str(seed)]
    if has_suite:
        shutil.copy(suite_of(pair), folder / "test_suite.py")
        command += ["--existing", "test_suite.py"]
    log = folder / "compare.log"
    status = bench.jail.run(folder, command, log=log, timeout=budget + COVSEARCH_GRACE).status
    return Outcome(pair, status == 1 if pair.kind == FIX else status not in (0, 3), status=status)


def suite_of(pair: Pair) -> Path:
    return ASSISTANT / f"{pair.kind}-{pair.name}.py.txt"


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--pairs", type=Path, default=HERE / "corpus/releases.jsonl")
    add("--compare", action="store_true", help="ask `covsearch compare`, not the written tests")
    add("--existing", action="store_true", help="with --compare: give it the assistant's suite")
    add("--kind", choices=[FIX, "refactor"])
    add("--only", help="a regular expression for the module and its new version")
    runs.add_options(options, budget=20)
    args, bench = parse(options)
    chosen = [
        pair
        for pair in pairs(args.pairs)
        if args.kind in (None, pair.kind) and re.search(args.only or "", pair.name)
        if not args.existing or suite_of(pair).exists()
    ]
    for pair in chosen:
        pair.environment(bench, pair.old), pair.environment(bench, pair.new)
    run = runs.open_run(bench, args, "changes")
    if args.compare:
        job = partial(by_compare, bench, run, args.budget, args.seed, has_suite=args.existing)
    else:
        job = partial(by_tests, bench, run, args.judge.resolve(), args.budget, args.seed)
    found = list(runs.finishing([partial(job, pair) for pair in chosen], args.parallel))
    fixes = [each for each in found if each.pair.kind == FIX]
    others = [each for each in found if each.pair.kind != FIX]
    print("Missed:", *sorted(each.pair.name for each in fixes if not each.is_flagged))
    print("False alarms:", *sorted(each.pair.name for each in others if each.is_flagged))
    row = {
        "Fixes noticed": f"{sum(each.is_flagged for each in fixes)} of {len(fixes)}",
        "False alarms": f"{sum(each.is_flagged for each in others)} of {len(others)}",
    }
    for title, own in (("Fixes", fixes), ("Refactorings", others)) if args.compare else ():
        row[f"{title} with exit 0"] = f"{sum(each.status == 0 for each in own)} of {len(own)}"
        print(f"{title} with exit 3:", *sorted(each.pair.name for each in own if each.status == 3))
    # A module that is in several pairs counts once, by the first.
    firsts = {pair.module: pair for pair in reversed(chosen)}.values()
    if figures := [each.figures for each in found if each.figures and each.pair in firsts]:
        row |= clean.summary(figures)
    print(table(list(row), [row.values()]))


if __name__ == "__main__":
    main()
