"""A comparison in words, as a comment for a pull request, and as data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import indent

from ...common.errors import MISSED, UNPROVEN
from ...generation.reports.markdown import code
from .results import ADVICE, Comparison, Difference, Gap

REPORT_VERSION = 1
ACCEPTING = "If a change is meant, add its code to `accept` in [tool.covsearch] of pyproject.toml."
_VERDICTS = {0: "same", MISSED: "different", UNPROVEN: "unproven"}


def verdict(found: Comparison) -> str:
    cases = f"{found.executions:,} test case{'s' * (found.executions != 1)}"
    if found.differences:
        return f"Differences: {len(found.differences)}."
    if found.gaps:
        return f"No difference was seen in {cases}, but some changes have no evidence."
    if not found.executions:
        return "No difference: no change bears on what a caller can see."
    evidence = f" Changed lines, each with evidence: {found.changed_lines}."
    return f"No difference in {cases}.{evidence * bool(found.changed_lines)}"


def heading(difference: Difference) -> str:
    causes = " or ".join(filter(None, difference.causes))
    if difference.new in ("is gone", "fails") and difference.old in ("is there", "works"):
        return f"{difference.module}{f': {causes}' * bool(causes)} is gone"
    return f"{difference.module}{f': {causes}' * bool(causes)} differs"


def sides(difference: Difference) -> str:
    return f"{indent(difference.input, '    ')}\n  old: {difference.old}\n  new: {difference.new}"


def gap_line(gap: Gap) -> str:
    lines = f", line{'s' * bool(gap.lines[1:])} {', '.join(map(str, gap.lines))}" * bool(gap.lines)
    place = ": ".join(filter(None, (gap.module, gap.function))) + lines
    return ": ".join(filter(None, (place, gap.detail)))


def markdown(found: Comparison) -> str:
    return "\n".join(_markdown(found)) + "\n"


def _markdown(found: Comparison) -> Iterator[str]:
    yield f"## covsearch compare\n\n{verdict(found)}"
    for each in found.differences:
        text = f"{each.input}\n# old: {each.old}\n# new: {each.new}"
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        yield f"\n### {code(heading(each))} ({code(each.id)})\n\n{fence}python\n{text}\n{fence}"
    for reason, advice in ADVICE.items():
        if gaps := [each for each in found.gaps if each.reason == reason]:
            yield f"\n### No evidence\n\n{advice}\n"
            yield from (f"- {code(gap_line(each))} ({code(each.id)})" for each in gaps)
    if found.status:
        yield f"\n{ACCEPTING}"


def report(found: Comparison) -> dict[str, object]:
    fields = ("module", "causes", "id", "input", "old", "new")
    return {
        "version": REPORT_VERSION,
        "verdict": _VERDICTS[found.status],
        "differences": [
            {name: getattr(each, name) for name in fields} for each in found.differences
        ],
        "gaps": [each._asdict() for each in found.gaps],
        **{
            n: getattr(found, n)
            for n in ("accepted", "modules", "executions", "changed_lines", "files")
        },
    }
