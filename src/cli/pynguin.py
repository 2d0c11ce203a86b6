"""Run Pynguin in the sandbox, with seeds from covsearch and a model at its plateaus."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from ..campaign.options import DEFAULT_BUDGET, RunOptions
from ..common.errors import BAD_USAGE, INTERRUPTED, MISSED, EngineError, UsageError
from ..llm_client.options import add_model_arguments, model_options
from ..search.link import HIGHEST_RUNG
from .arguments import positive, seconds
from .display import Display
from .terminal import terminal
from .text import counted, say

if TYPE_CHECKING:
    from ..integrations.pynguin.live import Outcome

DEFAULT_SEED_FOLDER = Path("pynguin-seeds")
PYNGUIN_SETUP_FAILED = 1
# Pynguin draws its first population from the file with replacement. This misses about 7% of it.
DRAWS_PER_SEED = 3
PYNGUIN_POPULATION = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] -- PYNGUIN-ARGUMENTS...\n"
        "       %(prog)s --export-seeds TARGET [--output DIR] [options]"
    )
    add = parser.add_argument
    add(
        "--budget",
        type=seconds,
        metavar="SECONDS",
        help=f"replaces Pynguin's time limit; for --export-seeds the default is {DEFAULT_BUDGET:g}",
    )
    add("--python", metavar="PATH", help="the project's interpreter, as for generate")
    add("--mocks", choices=list(HIGHEST_RUNG), default="any", help="what a seed may replace")
    add("--seed", type=int, default=0, metavar="N", help="of covsearch's choices (default: 0)")
    add("--jobs", type=positive, default=1, metavar="N", help="searches for seeds (default: 1)")
    add("--export-seeds", metavar="TARGET", help="only write a seed file for stock Pynguin")
    add("--output", type=Path, metavar="DIR", help=f"for it (default: {DEFAULT_SEED_FOLDER})")
    add_model_arguments(parser)
    parser.set_defaults(passed_on=[])


def run(namespace: argparse.Namespace, began: float) -> int:
    is_export = namespace.export_seeds is not None
    if is_export == bool(namespace.passed_on):
        raise UsageError(
            "Give either Pynguin's arguments after --, or --export-seeds TARGET.\nFor example: "
            "covsearch pynguin -- --project-path . --module-name shop --output-path tests"
        )
    if namespace.output and not is_export:
        raise UsageError("--output is for --export-seeds.\nGive Pynguin --output-path after --.")
    options = RunOptions(
        targets=(namespace.export_seeds,) if is_export else (),
        output=namespace.output or DEFAULT_SEED_FOLDER,
        python=namespace.python,
        seed=namespace.seed,
        jobs=namespace.jobs,
        mocks=namespace.mocks,
        model=model_options(namespace),
    )
    with terminal() as (display, interrupt):
        if is_export:
            options = replace(options, budget=namespace.budget or DEFAULT_BUDGET)
            status = _export(options, display, interrupt, began)
        else:
            status = _live(options, display, interrupt, namespace)
    return INTERRUPTED if interrupt.is_set() else status


def _export(options: RunOptions, display: Display, interrupt: Event, began: float) -> int:
    from ..common.output import shown
    from ..integrations.pynguin.seed_file import export

    try:
        path, seeds = export(options, display, interrupt, began)
    except EngineError as error:
        display.debug(str(error))
        display.failed("", f"The search failed: {str(error).strip().splitlines()[-1]}.")
        return MISSED
    if not seeds:
        display.failed("", f"No seed was found for {options.targets[0]}.")
        return MISSED
    say(
        f"Wrote {counted(seeds, 'seed')} to {shown(path)}. Give Pynguin:\n"
        f"  --initial-population-seeding True --initial-population-data {shown(path.parent)} "
        f"--population {max(PYNGUIN_POPULATION, DRAWS_PER_SEED * seeds)}"
    )
    return 0


def _live(
    options: RunOptions, display: Display, interrupt: Event, namespace: argparse.Namespace
) -> int:
    from ..integrations.pynguin.live import LiveRun

    echoes = (
        lambda text: say(text.removesuffix("\n"), sys.stdout),
        lambda text: say(text.removesuffix("\n"), sys.stderr),
    )
    live = LiveRun(options, display, interrupt, echoes)
    outcome = live.run(namespace.passed_on, namespace.budget)
    if not outcome.has_run:  # --help, or arguments that Pynguin has complained of
        return BAD_USAGE if outcome.status != 0 else 0
    if outcome.status == PYNGUIN_SETUP_FAILED and not outcome.files:
        raise UsageError("Pynguin could not load the module.\nIts own output above says why.")
    _summarize(outcome, display)
    return 0 if outcome.status == 0 else MISSED


def _summarize(outcome: Outcome, display: Display) -> None:
    from ..common.output import shown

    seeds, goals = counted(outcome.injected, "seed"), counted(outcome.gained, "goal")
    lines = [f"covsearch injected {seeds}, which covered {goals} that Pynguin had not."]
    if model := outcome.model_summary:
        requests = counted(model["requests"], "request")
        lines.append(f"Model: {requests}, {model['accepted']} accepted.")
    for path, avoided in outcome.files:
        if avoided:
            display.notice(f"{shown(avoided)} is someone else's or has been edited, so it stays.")
        lines.append(f"Wrote {shown(path)}.")
    say("\n".join(lines))
    if outcome.status:
        display.failed("", f"Pynguin ended with status {outcome.status}.")
