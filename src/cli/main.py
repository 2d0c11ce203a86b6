"""The `covsearch` command: choose a subcommand, and turn refusals into exit statuses."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from time import monotonic

from ..common.errors import BAD_USAGE, INTERRUPTED

# Each is a module here with `add_arguments(parser)` and `run(namespace, began) -> int`.
SUBCOMMANDS = {
    "generate": "write a pytest suite for each target (the default)",
    "reach": "write one test that reaches a line, a branch or a path",
    "reproduce": "write a failing test from a traceback or a bug report",
    "compare": "find inputs on which two versions of a module differ",
    "repair": "find a patch that makes failing tests pass",
    "tasks": "build execution-checked tasks from functions, or score solutions",
    "strategies": "write Hypothesis strategies and property tests",
    "pynguin": "run Pynguin, with seeds injected at its plateaus",
    "doctor": "check the interpreter, the sandbox and the model",
    "completion": "print a completion script for bash or zsh",
}
DEFAULT_SUBCOMMAND = "generate"
# All that --help shows, so that it fits a screen, and in this order.
COMMON = "budget output python existing diff mocks model model_command base_url html jobs update"
SCREEN_OPTIONS = 14


def main(argv: Sequence[str] | None = None) -> int:
    began = monotonic()
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        return _dispatch(arguments, began)
    except KeyboardInterrupt:
        return INTERRUPTED


def _dispatch(arguments: list[str], began: float) -> int:
    from ..common.errors import ModelSetupError, UsageError
    from ..subject.locate import LoadError
    from .settings import with_settings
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
    if not {"-h", "--help", "--help-all"}.isdisjoint(arguments):
        print(_help(parser, everything="--help-all" in arguments))
        return 0
    try:
        namespace = parser.parse_intermixed_args(with_settings(parser, arguments))
        if os.name != "posix":
            raise UsageError("covsearch has no sandbox for this system.\nOn Windows, use WSL.")
        return int(command.run(namespace, began))
    except (UsageError, LoadError, ModelSetupError) as error:
        say(f"covsearch: {error}", sys.stderr)
        return BAD_USAGE


def _help(parser: argparse.ArgumentParser, everything: bool) -> str:
    from .arguments import add_search_arguments

    options = [action for action in parser._actions if action.option_strings]
    if everything or len(options) <= SCREEN_OPTIONS:
        return parser.format_help().rstrip()
    add_search_arguments(shared := argparse.ArgumentParser())
    own = [action for action in options if action.dest not in {a.dest for a in shared._actions}]
    usual = [action for name in COMMON.split() for action in options if action.dest == name]
    shown = usual if parser.get_default("usual_targets") is not None else [*own, *usual]
    rows = {f"{a.option_strings[-1]} {a.metavar or ''}": (a.help or "") % vars(a) for a in shown}
    lines = [parser.format_usage(), str(parser.description), ""]
    lines += [f"  {flag:20}{summary}" for flag, summary in rows.items()]
    lines += [f"  {'--help-all':20}show every option"]
    return "\n".join([*lines, *(["", parser.epilog] if parser.epilog else [])])
