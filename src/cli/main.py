"""The `covsearch` command: choose a subcommand, and turn refusals into exit statuses."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from time import monotonic

# Each is a module here with `add_arguments(parser)` and `run(namespace, began) -> int`.
SUBCOMMANDS = {
    "generate": "write a pytest suite for each target (the default)",
    "reach": "write one test that reaches a line, a branch or a path",
    "reproduce": "write a failing test from a traceback or a bug report",
    "strategies": "write Hypothesis strategies and property tests",
    "pynguin": "run Pynguin, with seeds injected at its plateaus",
    "doctor": "check the interpreter, the sandbox and the model's server",
}
DEFAULT_SUBCOMMAND = "generate"
BAD_USAGE, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    began = monotonic()
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        return _dispatch(arguments, began)
    except KeyboardInterrupt:
        return INTERRUPTED


def _dispatch(arguments: list[str], began: float) -> int:
    from ..llm_seed.options import ModelSetupError
    from ..options import UsageError
    from ..subject.locate import LoadError
    from .text import say

    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"covsearch {version('covsearch')}")
        return 0
    named = bool(arguments) and arguments[0] in SUBCOMMANDS
    name = arguments.pop(0) if named else DEFAULT_SUBCOMMAND
    command = import_module(f".{name}", __package__)
    listing = "".join(f"\n  {each:12}{summary}" for each, summary in SUBCOMMANDS.items())
    parser = argparse.ArgumentParser(
        prog=f"covsearch {name}" if named else "covsearch",
        description=command.__doc__,
        epilog=None if named else f"subcommands:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    if parser.get_default("passed_on") is not None and "--" in arguments:  # another tool's
        split = arguments.index("--")
        parser.set_defaults(passed_on=arguments[split + 1 :])
        del arguments[split:]
    namespace = parser.parse_intermixed_args(arguments)
    try:
        if os.name != "posix":
            raise UsageError("covsearch has no sandbox for this system.\nOn Windows, use WSL.")
        return int(command.run(namespace, began))
    except (UsageError, LoadError, ModelSetupError) as error:
        say(f"covsearch: {error}", sys.stderr)
        return BAD_USAGE
