"""Write one test that reaches a line, takes a branch or follows a path."""

from __future__ import annotations

import argparse
import re

from ..commands.aim.aiming import Miss
from ..commands.aim.reach import EXIT, Place, reach
from ..common.errors import INTERRUPTED, MISSED, UsageError
from ..common.output import shown
from ..subject.locate import parse_target
from ..testcase.write.printer import case_source
from ..testcase.write.removal import without_protection
from .arguments import add_search_arguments, search_options
from .terminal import terminal
from .text import counted

_PLACE = re.compile(r"(?P<file>.+):(?P<line>\d+)(?:\s*->\s*(?P<to>-?\d+|exit))?")
_USAGE = "Write FILE:LINE, 'FILE:LINE->LINE' in quotes, or FILE --path LINE,LINE,..."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE:LINE | 'FILE:LINE->LINE' | FILE --path L1,L2,... [options]"
    add = parser.add_argument
    add("place", metavar="PLACE", help="a file or module, and a line or a branch in it")
    add("--path", metavar="LINES", help="lines of if, elif, else, for, while or case, in order")
    add("--via", metavar="NAME", help="make the test a single call of this function or method")
    add_search_arguments(parser)


def run(namespace: argparse.Namespace, began: float) -> int:
    file, place = _place(namespace.place, namespace.path)
    options = search_options(namespace, [file])
    target, *others = parse_target(file, str(options.project))
    if others:
        raise UsageError(f"{file} is a folder.\n{_USAGE}")
    with terminal(options) as (display, interrupt):
        outcome = reach(options, target, place, namespace.via, display, interrupt, began)
        if outcome.file:
            display.say(f"Reached {place}. Wrote {shown(outcome.file)}:\n", "bold green")
            display.say(without_protection(outcome.text).rstrip("\n"))
            return display.verdict(outcome.unverified, options)
        display.say(f"Did not reach {place} in {counted(outcome.executions, 'test case')}.", "bold")
        display.say(describe_miss(outcome.miss))
    return INTERRUPTED if interrupt.is_set() else MISSED


def describe_miss(miss: Miss | None) -> str:
    if miss is None or miss.closest is None:
        return "No input came near it: nothing that can be called was seen to lead there."
    lines = [f"Blocked at line {miss.line}" + (f": {miss.condition}" if miss.condition else "")]
    if miss.values:
        lines.append(f"With the closest input: {miss.values}")
    closest = case_source(miss.closest, "closest_input").rstrip()
    return "\n".join([*lines, f"The closest input:\n\n{closest}"])


def _place(text: str, path: str | None) -> tuple[str, Place]:
    found = _PLACE.fullmatch(text)
    if path is not None:
        if found or not re.fullmatch(r"\s*\d+(\s*,\s*\d+)*\s*", path):
            raise UsageError(f"--path takes line numbers, after a file with none.\n{_USAGE}")
        return text, Place(path=tuple(map(int, path.split(","))))
    if not found:
        cause = "the shell took > for a redirection" if text.endswith("-") else "it has no line"
        raise UsageError(f"{text} is not a place: {cause}.\n{_USAGE}")
    destination = EXIT if found["to"] == "exit" else int(found["to"]) if found["to"] else None
    return found["file"], Place(int(found["line"]), destination)
