"""The options that subcommands share."""

from __future__ import annotations

import argparse
import math
import tokenize

from ..options import DEFAULT_BUDGET


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=seconds,
        default=DEFAULT_BUDGET,
        metavar="SECONDS",
        help="wall clock for the whole command (default: %(default)g)",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the project's interpreter (default: the active or .venv one, else our own)",
    )


def seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError("must be a number of seconds, more than 0")
    return number


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def source_text(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "it is not Python source"
        raise argparse.ArgumentTypeError(f"cannot read {path}: {reason}") from None
