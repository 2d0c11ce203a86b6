"""Search for inputs on which two versions differ. Exits 1 for any, and 3 if it cannot tell."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from ..campaign.options import DEFAULT_OUTPUT, survey_privacy
from ..commands.compare import reporting
from ..commands.compare.results import ADVICE, Comparison
from ..commands.compare.run import compare
from ..commands.compare.versions import Versions, overlay_of, source_at
from ..common.errors import INTERRUPTED, UsageError
from ..common.output import as_json, write_file
from ..subject.locate import parse_target
from ..subject.overlay import Overlay
from .arguments import add_search_arguments, existing_path, search_options, source_text
from .display import Display
from .outputs import STANDARD_OUTPUT, check_outputs
from .terminal import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a git revision, a file, or REVISION:PATH")
    add("new", metavar="NEW", nargs="?", help="a file (default: all that has changed since OLD)")
    add_search_arguments(parser)
    many = {"action": "append", "default": []}
    add("--existing", type=existing_path, metavar="PATH", help="start from these tests", **many)  # type: ignore[arg-type]
    add("--exclude", metavar="PATTERN", help="leave out these modules", **many)  # type: ignore[arg-type]
    add("--accept", metavar="CODE", help="a change that is meant", **many)  # type: ignore[arg-type]
    add("--report", type=Path, metavar="FILE", help="also write the results as JSON; - prints them")
    add("--markdown", type=Path, metavar="FILE", help="also write a comment for a pull request")
    # Without --output no test is written. `suites` is where `generate` has put its own.
    parser.set_defaults(output=None, suites=DEFAULT_OUTPUT, html=None, coverage_file=None)


def run(namespace: argparse.Namespace, began: float) -> int:
    old, new = namespace.old, namespace.new
    if new and not os.path.isfile(new):
        raise UsageError(f"There is no file {new}.\nNEW is the path of a module.")
    is_file = os.path.isfile(old) or ":" in old or old.endswith(".py")
    if is_file and not new:
        raise UsageError(f"{old} is a file, and there is none to compare it with.\nName NEW too.")
    check_outputs(namespace)
    options = search_options(namespace, [new] * bool(new))
    given = {"existing": tuple(namespace.existing), "exclude": tuple(namespace.exclude)}
    options = replace(options, output=namespace.suites, **given)  # type: ignore[arg-type]
    survey_privacy(options)
    only = parse_target(new, str(options.project))[0] if new else None
    overlay, others = _one_file(old, new) if is_file else overlay_of(options.project, old)
    if new and overlay.get(os.path.realpath(new), "") is None:
        raise UsageError(f"{old} has no {new}.\nName its old path, as {old}:PATH.")
    is_printed = namespace.report == STANDARD_OUTPUT
    with (
        redirect_stdout(sys.stderr if is_printed else sys.stdout),
        terminal() as (display, interrupt),
    ):
        versions, deadline = Versions(options, overlay, only), began + options.budget
        wishes = {
            "accepted": namespace.accept,
            "other_files": others * (not new),
            "output": namespace.output,
        }
        found = compare(versions, options, display, interrupt, deadline, **wishes)
        _show(found, display)
    if is_printed:
        sys.stdout.write(as_json(reporting.report(found)).decode())
    elif namespace.report:
        write_file(namespace.report, as_json(reporting.report(found)))
    if namespace.markdown:
        write_file(namespace.markdown, reporting.markdown(found).encode("utf-8", "replace"))
    return INTERRUPTED if interrupt.is_set() and not found.differences else found.status


def _show(found: Comparison, display: Display) -> None:
    for difference in found.differences:
        display.say(f"\n{reporting.heading(difference)} ({difference.id}):", "bold red")
        display.say(reporting.sides(difference))
    for reason, advice in ADVICE.items():
        if gaps := [each for each in found.gaps if each.reason == reason]:
            display.say("\nNo evidence:", "bold yellow")
            display.say("\n".join(f"    {reporting.gap_line(each)} ({each.id})" for each in gaps))
            display.say(f"  {advice}")
    display.say(
        "\n" * bool(found.status) + reporting.verdict(found), "bold" if found.status else "green"
    )
    for file in found.files:
        display.say(f"Wrote {file}, which passes on the old version and fails on the new.")
    if found.status:
        display.say(reporting.ACCEPTING, "dim")


def _one_file(old: str, new: str) -> tuple[Overlay, list[str]]:
    try:
        is_in_git = ":" in old and not os.path.isfile(old)
        return {
            os.path.realpath(new): source_at(Path.cwd(), old) if is_in_git else source_text(old)
        }, []
    except argparse.ArgumentTypeError as error:
        raise UsageError(f"{error}.") from None
