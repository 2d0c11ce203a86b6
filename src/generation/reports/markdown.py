"""A summary for a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..report import RunResult

# GitHub refuses a comment of more than 65,536 characters.
MAX_ROWS, MAX_PLACES, MAX_CHARACTERS = 100, 8, 200
MAX_FAULTS = 3  # of one function


def markdown(result: RunResult) -> str:
    return "\n".join(_lines(result)) + "\n"


def _lines(result: RunResult) -> Iterator[str]:
    tests = sum(module.suite.tests for module in result.modules)
    changed = result.diff_coverage
    what = f"{result.total_coverage:.1f}% of lines and branches"
    what = what if changed is None else f"{changed:.1f}% of changed lines run"
    yield f"### covsearch: {what} covered, with {tests} generated tests"
    if result.modules:
        yield f"\nThat is of {'' if changed is None else 'those among '}{result.basis}."
        yield "\n| Module | Coverage | Tests | Mutation score | Not covered |"
        yield "|---|--:|--:|--:|---|"
    for module in sorted(result.modules, key=lambda each: each.coverage)[:MAX_ROWS]:
        before = "" if module.coverage_before is None else f"{module.coverage_before:.1f}% → "
        score = module.scores.replace("->", "→")
        places = module.not_covered
        shown = ", ".join(places[:MAX_PLACES]) + " …" * (len(places) > MAX_PLACES)
        cells = code(module.module), f"{before}{module.coverage:.1f}%", module.suite.tests
        yield f"| {' | '.join(map(str, cells))} | {score} | {shown and code(shown)} |"
    if (more := len(result.modules) - MAX_ROWS) > 0:
        yield f"\nAnd {more} better covered modules."
    findings = [
        f"{code(f'{module.module}:{each.line}')} {code(each.said)}"
        for module in result.modules
        for each in module.likely_findings
    ]
    changes = [
        f"{code(each.call or each.test)} in {code(module.module)}: "
        f"before {code(each.before or 'it passed')}, "
        f"now {code(each.now or f'{each.subject} is gone')}"
        for module in result.modules
        for each in module.upkeep.changes
    ]
    tested = {module.module for module in result.modules}
    failures = [
        f"{code(f.module)} {code(f.reason)}" for f in result.failures if f.module not in tested
    ]
    faults = [
        f"{code(function)} in {code(module.module)}"
        + "".join(
            f"\n  - line {fault.line}: {code(fault.was)} → {code(fault.now)}: {fate}"
            for fault, fate in found[:MAX_FAULTS]
        )
        + f"\n  - and {len(found) - MAX_FAULTS} more" * (len(found) > MAX_FAULTS)
        for module in result.modules
        for function, found in (module.missed_faults.items() if module.score_before else ())
    ]
    sections = {"Behaviour changes": changes, "Findings": findings, "No suite": failures}
    sections["Functions in which the tests miss a planted fault"] = faults[: MAX_ROWS // 5]
    for title, items in sections.items():
        if items:
            yield f"\n**{title}** ({len(items)})\n"
            yield from (f"- {item}" for item in items[: MAX_ROWS // 2])


def code(text: str) -> str:
    """Inside a code span, nothing is markup, a link or a mention."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())[:MAX_CHARACTERS]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"
