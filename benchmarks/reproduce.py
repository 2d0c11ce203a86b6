"""`covsearch reproduce` on tracebacks of planted faults, with the inputs withheld.

The faults are cosmic-ray's, and the tracebacks come from the tests of a run on which
`benchmarks.mutation` has been run. They are taken by rule: see `crashes`.
"""

import json
import re
import shutil
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from . import environments, runs, scoring, subjects
from .bench import Bench, empty_folder, parse, parser
from .mutation import mutants_file
from .subjects import Subject
from .tools import COVSEARCH_GRACE, read_json

_FRAME = re.compile(r'  File "(?P<path>[^"]+)", line (?P<line>\d+), in .*\n(?:    .*\n)*')


class Crash(NamedTuple):
    subject: Subject
    number: int
    mutant: str
    report: str
    exception: str
    place: str  # of the innermost frame, as pytest prints it


def crashes(bench: Bench, run: Path, subject: Subject) -> list[Crash]:
    """Those that begin and end in the module, and that no `raise` or `assert` makes."""
    source = str(environments.source(bench, subject))
    mutants = json.loads(mutants_file(run, subject).read_text())
    found = {}
    for folder in sorted(run.glob(f"*/{subject.module}"), reverse=True):
        for number, text in enumerate(read_json(folder / "mutants.json").get("crashes", ())):
            frames = list(_FRAME.finditer(text))
            own = [index for index, frame in enumerate(frames) if frame["path"] == source]
            if (
                own
                and own[-1] == len(frames) - 1
                and not re.search(r"\n +(raise|assert)", frames[-1][0])
            ):
                ending = text[frames[-1].end() :]
                report = "Traceback (most recent call last):\n" + text[frames[own[0]].start() :]
                place = f"{Path(source).name}:{frames[-1]['line']}"
                exception = ending.partition(":")[0].strip().rpartition(".")[2]
                crash = Crash(subject, number, mutants[number], report, exception, place)
                found.setdefault(place, crash)
    return list(found.values())


def attempt(bench: Bench, crash: Crash, budget: int) -> tuple[bool, bool]:
    """Whether the written test fails as reported, and whether it passes without the fault."""
    subject = crash.subject
    folder = empty_folder(bench.work / "reproduce" / f"{subject.module}-{crash.number}")
    installed, top = (
        environments.site_packages(bench, subject.project),
        subject.module.split(".")[0],
    )
    shutil.copytree(installed / top, folder / top)
    original = environments.source(bench, subject)
    (copy := folder / original.relative_to(installed)).write_text(crash.mutant, encoding="utf-8")
    (folder / "report.txt").write_text(crash.report, encoding="utf-8")
    python = environments.python(bench, subject.project)
    command = [bench.covsearch, "reproduce", "report.txt", "--python", python, "--output", "out"]
    options = ["--budget", str(budget), "--jobs", "1", "--seed", "7", *bench.extra]
    log = folder / "reproduce.log"
    finished = bench.jail.run(
        folder, [*command, *options], log=log, timeout=budget + COVSEARCH_GRACE
    )

    def test(name: str) -> tuple[int, str]:
        pytest = [python, "-B", "-m", "pytest", "out", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
        ran = bench.jail.run(folder, pytest, log=folder / name, timeout=scoring.SUITE_TIMEOUT)
        return ran.status, (folder / name).read_text(errors="replace")

    status, output = test("faulty.log") if not finished.status else (0, "")
    reproduced = status == 1 and f"{crash.place}:" in output and crash.exception in output
    shutil.copyfile(original, copy)
    fixed = reproduced and not test("fixed.log")[0]
    shutil.rmtree(folder / top)
    print(
        f"{folder.name:60} {crash.exception:20} {finished.seconds:4.1f} s",
        reproduced,
        fixed,
        flush=True,
    )
    return reproduced, fixed


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("run", help="the name of a run that benchmarks.mutation has scored")
    add("--count", type=int, default=40, help="tracebacks, one from each module in turn (40)")
    add("--budget", type=int, default=20)
    add("--parallel", type=int, default=2)
    args, bench = parse(options)
    run = bench.work / "runs" / args.run
    scored = [each for each in subjects.corpus() if mutants_file(run, each).exists()]
    turns = zip_longest(*(crashes(bench, run, subject) for subject in scored))
    chosen = [crash for turn in turns for crash in turn if crash][: args.count]
    if not chosen:
        raise SystemExit(f"Run benchmarks.mutation on {args.run} first.")
    jobs = [partial(attempt, bench, crash, args.budget) for crash in chosen]
    reproduced, fixed = map(sum, zip(*runs.finishing(jobs, args.parallel), strict=True))
    print(
        f"{reproduced} of {len(chosen)} reproduced; {fixed} of those pass once the fault is gone."
    )


if __name__ == "__main__":
    main()
