"""A whole project in one command: time, memory, whether its files pass together, and harm."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from time import sleep

from . import environments, scoring
from .bench import empty_folder, parse, parser
from .cases import changes, snapshot
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json

SAMPLE_SECONDS = 1
OURS = ("out", "page", "report.json", "generate.log", "pytest.log", ".covsearch")


def supervisor_peak(root: int) -> int:
    """In MB. The supervisor is the first process below the jail's own that is not bubblewrap."""
    pid = root
    while Path(f"/proc/{pid}/comm").read_text().strip() in ("bwrap", "bash"):
        pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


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
    before, peaks = snapshot(folder), [0]

    def watch(root: int) -> None:
        while os.path.exists(f"/proc/{root}"):
            sleep(SAMPLE_SECONDS)
            with suppress(OSError, IndexError):
                peaks.append(supervisor_peak(root))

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
    startups = [each["seconds"] - each["search_seconds"] for each in report["modules"]]
    rows = {
        "Seconds": f"{finished.seconds:.1f} of {args.budget}",
        "Modules with a suite": len(report["modules"]),
        "Not importable, or failed": len(report["failures"]) - len(report["unreached"]),
        "Not reached": len(report["unreached"]),
        "Coverage of those with a suite, by coverage.py": f"{report['coverage']:.1f}",
        "All files in one pytest run": (folder / "pytest.log").read_text().splitlines()[-1],
        "Mean seconds outside the search": f"{sum(startups) / len(startups):.1f}",
        "Peak of the supervisor": f"{max(peaks)} MB",
        "Files of the project that changed": len(harmed),
    }
    print(table([args.project, ""], rows.items()))


if __name__ == "__main__":
    main()
