"""A whole project in one command: time, memory, whether its files pass together, and harm."""

import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from threading import Thread
from time import sleep
from typing import NamedTuple

from . import environments, scoring
from .bench import empty_folder, parse, parser
from .cases import changes, snapshot
from .markdown import table
from .memory import descendants
from .tools import COVSEARCH_GRACE, read_json

SAMPLE_SECONDS = 1
JAIL = ("bwrap", "bash")
OURS = ("out", "page", "report.json", "generate.log", "pytest.log", ".covsearch")


class Sample(NamedTuple):
    peak_megabytes: int
    processor_seconds: float
    files: int


@cache  # process ids wrap around in a long run, so a later look could find a worker first
def supervisor(root: int) -> Path:
    """The first process that is not the jail's own."""
    processes = (Path(f"/proc/{pid}") for pid in (root, *descendants(root)))
    return next(p for p in processes if (p / "comm").read_text().strip() not in JAIL)


def sample(root: int, folder: Path) -> Sample:
    process = supervisor(root)
    peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]  # user and system
    seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Sample(peak, seconds, sum(1 for _ in folder.glob("out/test_*.py")))


def overheads(samples: list[Sample]) -> str:
    """The supervisor's processor seconds for each written file, in each third of the files."""
    total = max(each.files for each in samples)
    marks = [next(s for s in samples if s.files >= total * third / 3) for third in range(4)]
    return ", ".join(
        f"{(end.processor_seconds - start.processor_seconds) / (end.files - start.files or 1):.2f}"
        for start, end in pairwise(marks)
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("project", help="a project of the corpus, such as tornado")
    options.add_argument("--package", help="its top-level package, if that has another name")
    options.add_argument("--budget", type=int, default=600)
    args, bench = parse(options)
    environments.ensure(bench, [args.project])
    package, python = args.package or args.project, environments.python(bench, args.project)
    folder = empty_folder(bench.work / "whole" / args.project)
    shutil.copytree(environments.site_packages(bench, args.project) / package, folder / package)
    before, samples = snapshot(folder), [Sample(0, 0, 0)]

    def watch(root: int) -> None:
        while os.path.exists(f"/proc/{root}"):
            sleep(SAMPLE_SECONDS)
            with suppress(OSError, IndexError, StopIteration):
                samples.append(sample(root, folder))

    command = [bench.covsearch, f"{package}/", "--python", python, "--budget", str(args.budget)]
    outputs = ["--output", "out", "--report", "report.json", "--html", "page", *bench.extra]
    finished = bench.jail.run(
        folder,
        [*command, *outputs],
        log=folder / "generate.log",
        timeout=args.budget + COVSEARCH_GRACE,
        on_start=lambda root: Thread(target=watch, args=[root], daemon=True).start(),
    )
    harmed = [name for name in changes(before, snapshot(folder)) if not name.startswith(OURS)]
    pytest = [python, "-B", "-m", "pytest", "out", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    bench.jail.run(folder, pytest, log=folder / "pytest.log", timeout=args.budget)
    report = read_json(folder / "report.json")
    if not report:
        sys.exit(f"The run failed: see {folder / 'generate.log'}")
    rows = {
        "Seconds": f"{finished.seconds:.1f} of {args.budget}",
        "Modules searched": len(report["modules"]),
        "Of those, with a test": sum(1 for each in report["modules"] if each["tests"]),
        "Not importable, or failed": len(report["failures"]) - len(report["unreached"]),
        "Not reached": len(report["unreached"]),
        "Coverage of those searched, by coverage.py": f"{report['coverage']:.1f}",
        "All files in one pytest run": (folder / "pytest.log").read_text().splitlines()[-1],
        "Supervisor's processor seconds a module, by thirds": overheads(samples),
        "Peak of the supervisor": f"{max(each.peak_megabytes for each in samples)} MB",
        "Files of the project that changed": len(harmed),
    }
    print(table([args.project, ""], rows.items()))


if __name__ == "__main__":
    main()
