"""What is said about a module once its suite is written."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..generation import shown
from ..report import ModuleResult
from ..search import link
from ..supervisor import FAILED
from .model_summary import model_summary
from .text import counted

MAX_LISTED = 12  # the report has them all
MAX_MESSAGE_CHARACTERS = 100
_WHY = {
    link.BUDGET_SPENT: "the budget was spent",
    link.EXECUTIONS_SPENT: "--max-executions was reached",
    link.ALL_COVERED: "every goal was covered",
    link.SATURATED: "more time was unlikely to find more",
    link.INTERRUPTED: "it was interrupted",
    FAILED: "no worker stayed alive",
}


def module_summary(result: ModuleResult) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    figures = result.suite.figures
    yield (
        f"\n{result.module}: {_percent(result.coverage)} by coverage.py "
        f"({figures['covered_lines']}/{figures['lines']} lines, "
        f"{figures['covered_branches']}/{figures['branches']} branches)",
        "bold green",
    )
    if result.coverage_without_rung_5 < result.coverage:
        without = _percent(result.coverage_without_rung_5)
        yield f"  {without} without the tests that patch the module's collaborators", ""
    tests = counted(len(result.suite.drafts), "test")
    verb = "Wrote" if result.changed else "Unchanged:"
    yield f"  {verb} {shown(result.file)}: {tests}, passed in {result.suite.runs} pytest runs", ""
    yield (
        f"  Searched {counted(result.progress.executions, 'test case')} in "
        f"{result.search_seconds:.1f} s, and stopped because "
        f"{_WHY.get(result.stop_reason, result.stop_reason)}",
        "",
    )
    yield from model_summary(result)
    if uncovered := _uncovered(figures):
        yield f"  Not covered: {_some(uncovered)}", "yellow"
    if result.findings_file:
        crashes = counted(len(result.findings), "crash", "crashes")
        yield (
            f"  {crashes} on valid input, as failing tests in {shown(result.findings_file)}:",
            "red",
        )
        for finding in result.findings[:MAX_LISTED]:
            message = finding.message.partition("\n")[0][:MAX_MESSAGE_CHARACTERS]
            yield f"    line {finding.line}: {finding.exception}: {message}", ""
    yield f"  Run: {_command(result)}", "dim"


def _percent(value: float) -> str:
    return "100%" if value == 100 else f"{min(value, 99.9):.1f}%"


def _uncovered(figures: dict[str, Any]) -> list[str]:
    """Runs of lines, and branches between covered lines, as coverage.py writes them."""
    missing = set(figures["missing_lines"])
    places = []
    for is_missing, group in groupby(figures["statements"], missing.__contains__):
        first, *rest = group
        if is_missing:
            places.append((first, f"{first}-{rest[-1]}" if rest else str(first)))
    for start, end in figures["missing_branches"]:
        if start not in missing and end not in missing:
            places.append((start, f"{start}->{end if end > 0 else 'exit'}"))
    return [text for _, text in sorted(places)]


def _some(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _command(result: ModuleResult) -> str:
    root = result.import_root
    is_found = root == Path.cwd() or root.name in ("site-packages", "dist-packages")
    prefix = "" if is_found else f"PYTHONPATH={shlex.quote(shown(root))} "
    return f"{prefix}python -m pytest {shlex.quote(shown(result.file))}"
