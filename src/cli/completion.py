"""Print a script that completes covsearch's commands and options in a shell."""

from __future__ import annotations

import argparse
from importlib import import_module

from .main import DEFAULT_SUBCOMMAND, SUBCOMMANDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh"])


def run(namespace: argparse.Namespace, began: float) -> int:
    import shtab

    parser = argparse.ArgumentParser(prog="covsearch")
    commands = parser.add_subparsers()
    for name, summary in SUBCOMMANDS.items():
        command = commands.add_parser(name, help=summary)
        import_module(f".{name}", __package__).add_arguments(command)
        for action in command._actions:
            if action.metavar in ("FILE", "DIR", "PATH", "TARGET", "REPORT", "PLACE"):
                vars(action)["complete"] = shtab.FILE
            if name == DEFAULT_SUBCOMMAND and action.option_strings and action.dest != "help":
                parser._add_action(action)
    print(shtab.complete(parser, namespace.shell))
    return 0
