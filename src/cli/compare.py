"""Search for inputs on which two versions of a module differ. Exits 1 if it finds any."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from ..commands.aim.compare import compare
from ..common.errors import INTERRUPTED, MISSED, UsageError
from ..search.link import Finding
from ..subject.locate import parse_target
from ..subject.repository import git
from ..testcase.write.printer import case_source
from .arguments import add_search_arguments, search_options, source_text
from .terminal import terminal
from .text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "old", metavar="OLD", help="a file, a git revision of NEW, or REVISION:PATH"
    )
    parser.add_argument("new", metavar="NEW", help="a file")
    add_search_arguments(parser)


def run(namespace: argparse.Namespace, began: float) -> int:
    if not os.path.isfile(namespace.new):
        raise UsageError(f"There is no file {namespace.new}.\nNEW is the path of a module.")
    options = search_options(namespace, [namespace.new])
    (target,) = parse_target(namespace.new, str(options.project))
    old = _old_source(namespace.old, Path(namespace.new))
    with terminal() as (display, interrupt):
        found = compare(old, target, options, display, interrupt, began + options.budget)
        for name in found.removed:
            display.say(f"{name} is gone.", "bold red")
        for difference in found.differences:
            display.say(f"\n{difference.exception} differs:", "bold red")
            display.say("\n".join(describe(difference)))
        if found.differences or found.removed:
            return MISSED
        display.say(
            f"No difference in {counted(found.executions, 'test case')}, "
            f"which covered {found.coverage:.0f}% of the new version.",
            "green",
        )
    return INTERRUPTED if interrupt.is_set() else 0


def describe(difference: Finding) -> Iterator[str]:
    lines = case_source(difference.case).splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("def test_case")) + 1
    yield from filter(None, lines[start:])
    yield from (f"  {line}" for line in difference.message.splitlines())


def _old_source(old: str, new: Path) -> str:
    if os.path.isfile(old) or (old.endswith(".py") and ":" not in old):
        try:
            return source_text(old)
        except argparse.ArgumentTypeError as error:
            raise UsageError(f"{error}.") from None
    name, folder = (old, Path.cwd()) if ":" in old else (f"{old}:./{new.name}", new.parent)
    try:
        return decode_source(git(folder, "cat-file", "--end-of-options", "blob", name))
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{name} is not Python source.") from None
