"""The reports that options ask for: checked before the run, and written after it."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..common.errors import UsageError
from ..common.output import as_json, why_unwritable, write_file
from ..generation.report import RunResult, report_data

PAGE = "index.html"
STANDARD_OUTPUT = Path("-")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--html", type=Path, metavar="DIR", help=f"also write a report to DIR/{PAGE}")
    add("--report", type=Path, metavar="FILE", help="also write the results as JSON; - prints them")
    add("--markdown", type=Path, metavar="FILE", help="also write a summary for a pull request")
    add("--coverage-file", type=Path, metavar="FILE", help="also write coverage.py's data file")


def check_outputs(namespace: argparse.Namespace) -> None:
    if STANDARD_OUTPUT in (namespace.markdown, namespace.coverage_file, namespace.html):
        raise UsageError("Only --report can be printed.\nGive the other option a path.")
    for option, path in _paths(namespace).items():
        if path.exists() and not path.is_file():
            reason = "Is a directory" if path.is_dir() else None
        else:
            reason = why_unwritable(path.resolve().parent)
        if option == "html" and path.is_file():
            from ..generation.reports.page import MARKER

            reason = (
                reason if MARKER.encode() in path.read_bytes() else "covsearch did not write it"
            )
        if reason:
            flag = f"--{option.replace('_', '-')}"
            raise UsageError(f"Cannot write {path}: {reason}.\nGive {flag} another place.")


def write_outputs(namespace: argparse.Namespace, result: RunResult) -> None:
    for option, path in _paths(namespace).items():
        # A pull request that changes no module still gets its comment.
        if result.modules or (option == "markdown" and not result.failures):
            write_file(path, _content(option, result))


def _paths(namespace: argparse.Namespace) -> dict[str, Path]:
    paths = {name: vars(namespace)[name] for name in ("report", "markdown", "coverage_file")}
    paths["html"] = namespace.html and namespace.html / PAGE
    return {option: path for option, path in paths.items() if path and path != STANDARD_OUTPUT}


def _content(option: str, result: RunResult) -> bytes:
    """Each form but JSON has slow imports of its own."""
    if option == "html":
        from ..generation.reports.page import page

        return page(result)
    if option == "markdown":
        from ..generation.reports.markdown import markdown

        return markdown(result).encode("utf-8", "replace")
    if option == "coverage_file":
        from ..generation.reports.coverage_data import coverage_data

        return coverage_data(result)
    return as_json(report_data(result))
