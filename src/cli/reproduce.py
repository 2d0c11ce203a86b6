"""Write a test that fails as a traceback or a bug report describes, until the bug is fixed."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from ..campaign.options import find_python
from ..commands.aim.frames import Sources
from ..commands.aim.reproduce import Crash, Reproduction, crash_in, reproduce
from ..commands.aim.tracebacks import tracebacks_in
from ..common.errors import INTERRUPTED, MISSED, UsageError
from ..common.output import shown
from ..common.records import decoded
from ..testcase.write.removal import without_protection
from .arguments import add_search_arguments, existing_path, positive, search_options
from .display import Display
from .reach import describe_miss
from .terminal import terminal
from .text import counted

if TYPE_CHECKING:
    from ..commands.aim.candidates import Sampling

MAX_REPORT_BYTES = 4 << 20  # a hundred times a long report; more is a whole log
SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("report", metavar="REPORT", help="a file with a traceback or a bug report, or - for stdin")
    add(
        "--source",
        type=existing_path,
        action="append",
        metavar="DIR",
        help="where the project's code is (default: the current folder); may be repeated",
    )
    add(
        "--candidates",
        type=positive,
        metavar="N",
        help="first replies to ask a model for, given prose (default: 1, or 10 of a small model)",
    )
    add_search_arguments(parser)


def run(namespace: argparse.Namespace, began: float) -> int:
    report = _read(namespace.report)
    options = search_options(namespace, [])
    folders = [os.path.abspath(path) for path in namespace.source or ["."]]
    sources = Sources(folders, find_python(options.python, options.project))
    tracebacks = tracebacks_in(report)
    crash = crash_in(tracebacks, sources)
    if not crash and not options.model.model:
        if tracebacks:
            raise UsageError(
                "No frame of the traceback is inside a function of this project.\n"
                "Run covsearch from the project's root, or name its code with --source."
            )
        raise UsageError(
            "The report holds no traceback, and no model is named.\n"
            "Paste the traceback, or add --model NAME to work from the prose."
        )
    with terminal(options) as (display, interrupt):
        if crash:
            found = reproduce(crash, report, options, display, interrupt, began)
            _show_reproduction(crash, found, display)
            file, unverified = found.file, found.unverified
        else:
            from ..commands.aim.candidates import sample

            count = namespace.candidates
            sampling = sample(report, sources, count, options, display, interrupt, began)
            _show_sampling(sampling, display)
            file, unverified = sampling.file, sampling.unverified
        status = display.verdict(unverified, options) if file else MISSED
    return INTERRUPTED if interrupt.is_set() else status


def _show_reproduction(crash: Crash, found: Reproduction, display: Display) -> None:
    exception, frames = crash.traceback.exception, counted(len(crash.frames), "frame")
    if not found.file:
        display.say(f"Did not reproduce {exception} through the project's {frames}.", "bold")
        display.say(describe_miss(found.miss))
        return
    share = "" if found.frames == len(crash.frames) else f"the innermost {found.frames} of "
    message = "the same message" if found.same_message else "another message"
    display.say(
        f"Reproduced {exception} through {share}the project's {frames}, with {message}.",
        "bold green",
    )
    display.say(f"Wrote {shown(found.file)}, which fails until the bug is fixed:\n")
    display.say(without_protection(found.text).rstrip("\n"))


def _show_sampling(found: Sampling, display: Display) -> None:
    counts = found.counts
    display.say(
        f"The model wrote {counted(counts['written'], 'test')}: {counts['failing']} fail, "
        f"{counts['passing']} pass, and {counts['broken']} cannot run.",
        "bold",
    )
    for rank, candidate in enumerate(found.ranked[:SHOWN], 1):
        display.say(f"\n{rank}. {candidate.failure} ({candidate.alike} alike)\n", "bold")
        display.say(without_protection(candidate.text).rstrip("\n"))
    if found.file:
        display.say(
            f"\nWrote the first to {shown(found.file)}. Read it before you run it.", "green"
        )


def _read(name: str) -> str:
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            data = file.read(MAX_REPORT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.\nGive a file, or -.") from None
    if len(data) > MAX_REPORT_BYTES:
        raise UsageError(f"The report is over {MAX_REPORT_BYTES >> 20} MB.\nCut it to the failure.")
    return decoded(data)
