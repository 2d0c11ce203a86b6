"""The HTML report: one file that needs nothing else. Jinja escapes every value."""

from __future__ import annotations

import ast
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment

from ...search.link import FROM_SEARCH
from ...testcase.nodes import STAND_INS
from ...testcase.verbatim import first_line
from ...upkeep.suite_file import Definition
from ...verify.messages import owner_of
from ..report import ModuleResult, RunResult

MARKER = '<meta name="generator" content="covsearch">'
CHART_WIDTH, CHART_HEIGHT = 640, 110


class _Line(NamedTuple):
    number: int
    text: str
    kind: str  # existing, search, seed, mocked, missed, or empty if it holds no statement
    test: str
    notes: list[str]


def page(result: RunResult) -> bytes:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    modules = [
        {"result": each, "lines": _lines(each), "tests": _tests(each), "chart": _chart(each)}
        for each in result.modules
    ]
    sizes = {"width": CHART_WIDTH, "height": CHART_HEIGHT}
    text = template.render(run=result, llm=result.llm, modules=modules, **sizes)
    return text.encode("utf-8", "replace")


def _lines(result: ModuleResult) -> list[_Line]:
    details, figures = result.details, result.suite.figures
    assert details is not None
    statements, missing = set(figures["statements"]), set(figures["missing_lines"])
    notes: dict[int, list[str]] = {}
    for start, end in figures["missing_branches"]:
        if start not in missing:
            notes.setdefault(start, []).append(
                f"Never goes to {f'line {end}' if end > 0 else 'exit'}."
            )
    for line, condition, values in details.blocked:
        closest = f" The closest values: {values}" if values else ""
        notes.setdefault(line, []).append(f"Blocked: {condition}.{closest}")
    for fault, fate in (each for found in result.missed_faults.values() for each in found):
        notes.setdefault(fault.line, []).append(f"Surviving mutant: {fault.now} ({fate})")
    for finding in result.likely_findings:
        notes.setdefault(finding.line, []).append(f"Finding: {finding.said}")
    found = []
    for number, text in enumerate(details.source.removesuffix("\n").split("\n"), 1):
        rung, test = figures.get("tests_by_line", {}).get(str(number), (1, ""))
        if number not in statements or (number in missing and number in result.unjudged):
            kind = test = ""
        elif number in missing:
            kind = "missed"
        elif number in details.existing_lines:
            kind, test = "existing", ""
        elif number in details.seeded_lines:
            kind = "seed"
        else:
            kind = "mocked" if rung >= STAND_INS else "search"
        found.append(_Line(number, text, kind, owner_of(test), notes.get(number, [])))
    return found


def _tests(result: ModuleResult) -> list[tuple[str, str]]:
    """The written file in pieces, each with the name of the function that it holds."""
    lines = result.suite.text.split("\n") if result.file else []
    pieces, start = [], 0
    for statement in ast.parse("\n".join(lines)).body:
        if isinstance(statement, Definition):
            first = first_line(statement) - 1
            pieces.append(("", "\n".join(lines[start:first]).strip("\n")))
            start = statement.end_lineno or first
            pieces.append((statement.name, "\n".join(lines[first:start])))
    return [piece for piece in pieces if piece[1]]


def _chart(result: ModuleResult) -> dict[str, object]:
    assert result.details is not None
    span = max(result.search_seconds, 1e-3)

    def x(seconds: float) -> float:
        return round(CHART_WIDTH * min(seconds / span, 1), 1)

    def y(coverage: float) -> float:
        return round(CHART_HEIGHT * (1 - coverage / 100), 1)

    steps = "".join(f"H{x(each.seconds)}V{y(each.coverage)}" for each in result.timeline)
    return {
        "path": f"M0 {CHART_HEIGHT}{steps}H{CHART_WIDTH}",
        "plateaus": list(map(x, result.details.plateaus)),
        "seeds": [
            (x(m.seconds), y(m.coverage)) for m in result.timeline if m.origin != FROM_SEARCH
        ],
    }
