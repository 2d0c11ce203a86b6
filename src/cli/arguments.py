"""The options that subcommands share."""

from __future__ import annotations

import argparse
import os
import tokenize
from collections.abc import Sequence
from pathlib import Path

from ..campaign.options import (
    DEFAULT_BUDGET,
    DEFAULT_OUTPUT,
    RunOptions,
    default_jobs,
    survey_privacy,
)
from ..llm_client.options import add_model_arguments, at_least, finite, model_options
from ..search.link import HIGHEST_RUNG

positive = at_least(1)


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=seconds,
        default=DEFAULT_BUDGET,
        metavar="SECONDS",
        help=f"wall clock for the whole command (default: {DEFAULT_BUDGET:g})",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the project's interpreter (default: the active one, or the project's, or ours)",
    )


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    add = parser.add_argument
    add(
        "--output",
        type=Path,
        default=DEFAULT_OUTPUT,
        metavar="DIR",
        help="where test files go (default: %(default)s)",
    )
    add(
        "--mocks",
        choices=list(HIGHEST_RUNG),
        default="any",
        metavar="LEVEL",
        help="never, boundary or any: what a test may replace (default: %(default)s)",
    )
    add(
        "--jobs",
        type=positive,
        default=default_jobs(),
        metavar="N",
        help="searches that run side by side (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the random choices (default: 0)")
    add("--max-executions", type=positive, metavar="N", help="stop each module after N test cases")
    add("--no-early-stop", action="store_true", help="go on when more time seems unlikely to pay")
    add("--fresh", action="store_true", help="ignore stored state")
    summary = "exit 0 even if the project's own pytest cannot run in the sandbox"
    add("--accept-unverified", action="store_true", help=summary)
    for flag, metavar, verb in (
        ("--env", "NAME[=VALUE]", "set"),
        ("--setup", "MODULE:FUNCTION", "call"),
    ):
        summary = f"{verb} this before the import, in the tests too"
        add(flag, action="append", default=[], metavar=metavar, help=summary)
    add_model_arguments(parser)


def search_options(namespace: argparse.Namespace, targets: Sequence[str]) -> RunOptions:
    options = RunOptions(
        targets=tuple(targets),
        budget=namespace.budget,
        output=namespace.output,
        python=namespace.python,
        seed=namespace.seed,
        jobs=namespace.jobs,
        max_executions=namespace.max_executions,
        early_stop=not namespace.no_early_stop,
        fresh=namespace.fresh,
        mocks=namespace.mocks,
        accepts_unverified=namespace.accept_unverified,
        without=tuple(os.environ.get("COVSEARCH_WITHOUT", "").replace(",", " ").split()),
        env=tuple(namespace.env),
        setup=tuple(namespace.setup),
        model=model_options(namespace),
        seeds=tuple(getattr(namespace, "seeds", ())),
    )
    survey_privacy(options)
    return options


def seconds(text: str) -> float:
    if not finite(text) > 0:
        raise argparse.ArgumentTypeError("must be a number of seconds, more than 0")
    return float(text)


def existing_path(path: str) -> str:
    if not os.path.exists(path):
        raise argparse.ArgumentTypeError(f"there is no file or folder {path}")
    return path


def source_text(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "it is not Python source"
        raise argparse.ArgumentTypeError(f"cannot read {path}: {reason}") from None
