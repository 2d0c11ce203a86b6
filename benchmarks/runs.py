"""A named run: its folder, where its figures came from, and working through its jobs."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from . import results
from .bench import Bench, empty_folder
from .results import Result
from .subjects import ROOT

T = TypeVar("T")


def add_options(options: argparse.ArgumentParser, budget: int | None) -> None:
    add = options.add_argument
    if budget:
        add("--budget", type=int, default=budget, help=f"seconds a module ({budget})")
    add("--parallel", type=int, default=2, help="runs at a time (2)")
    add("--seed", type=int, default=1)
    add("--name", type=_name, help="the run's folder; an older run of that name is replaced")
    add("--resume", action="store_true", help="keep what the named run has, and do the rest")


def open_run(bench: Bench, args: argparse.Namespace, benchmark: str) -> Path:
    run = bench.work / "runs" / (args.name or time.strftime(f"{benchmark}-%Y%m%d-%H%M%S"))
    if args.resume and not args.name:
        raise SystemExit("--resume needs --name.")
    if not (args.resume and (run / "run.json").exists()):
        empty_folder(run)
        origin = {"command": _command(benchmark), "commit": _commit(), "hardware": _hardware()}
        (run / "run.json").write_text(json.dumps(origin, indent=2))
    print(f"Writing to {run}", flush=True)
    return run


def finishing(jobs: Sequence[Callable[[], T]], parallel: int) -> Iterator[T]:
    """Start jobs in order and yield results as they come. Ctrl-C drops those not yet started."""
    pool = ThreadPoolExecutor(parallel)
    try:
        for future in as_completed([pool.submit(job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def record(run: Path, jobs: dict[tuple[str, str], Callable[[], Result]], parallel: int) -> None:
    """Do the jobs, keyed by tool and module, that the run has no result for."""
    done = {(result.tool, result.module) for result in results.load(run)}
    pending = [job for key, job in jobs.items() if key not in done]
    try:
        for count, result in enumerate(finishing(pending, parallel), 1):
            results.append(run, result)
            print(f"{count:3}/{len(pending)} {result.line()}", flush=True)
    except KeyboardInterrupt:
        print(f"Interrupted. Go on with --name {run.name} --resume.", file=sys.stderr)
        raise SystemExit(130) from None


def summarise(run: Path, render: Callable[[list[Result]], str]) -> None:
    text = render(results.load(run))
    (run / "summary.md").write_text(text + "\n")
    print(f"\n{text}")


def _name(text: str) -> str:
    # The folder of this name gets emptied, so it must not lead anywhere else.
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise argparse.ArgumentTypeError("use letters, digits, dots and dashes")
    return text


def _command(benchmark: str) -> str:
    # Summaries get published, and a path means nothing on another machine.
    words = [re.sub(r"(^|=)/.*/", r"\1.../", word) for word in sys.argv[1:]]
    return shlex.join(["python", "-m", f"benchmarks.{benchmark}", *words])


def _commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=ROOT, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB"
