"""Prepares findings for their reader: shrunk, with a traceback. Adds doctests that are wrong."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from time import monotonic
from traceback import StackSummary

from ...execution import outcome
from ...execution.executor import FUEL, MAX_FUEL
from ...execution.outcome import frames_of
from ...search.judging.crashes import Crashes
from ...search.link import DOCTEST, HANG, Finding, Seed
from ...search.seeds.review import disagreements
from ...subject.evidence import definitions
from ...testcase import nodes
from ...testcase.nodes import Node
from ...testcase.read.parser import parse_tests
from ..checking.steadying import for_finding
from ..drafting import Drafter
from .likelihood import is_likely

HANG_FUEL = 5 * MAX_FUEL  # turns of a loop, on small input, that count as never ending
SECONDS_PER_FINDING = 0.1


def findings_for(drafter: Drafter, found: list[Finding], deadline: float) -> Iterator[Finding]:
    for finding in found:
        if monotonic() < deadline and (shrunk := _shrunk(drafter, finding)):
            yield shrunk
    for scope, function in definitions(drafter.catalogue.subject.tree):
        text = ast.get_docstring(function) or ""
        if ">>>" in text and monotonic() < deadline and "doctest: +SKIP" not in text:
            if wrong := _wrong_example(drafter, scope, text, function.lineno):
                yield wrong


def _shrunk(drafter: Drafter, finding: Finding) -> Finding | None:
    crashes = Crashes(drafter.catalogue, drafter.ranking)
    fuel = FUEL if finding.kind == HANG else MAX_FUEL

    def holds(case: Node) -> bool:
        run = drafter.run(case, fuel=fuel)
        again = crashes.finding(case, run) if run.error is not None else None
        return (
            again is not None
            and again.exception == finding.exception
            and again.line == finding.line
        )

    case = drafter.shrink(finding.case, holds, monotonic() + SECONDS_PER_FINDING)
    run = drafter.run(case, fuel=HANG_FUEL if finding.kind == HANG else fuel)
    if finding.kind == HANG:
        return finding._replace(case=case) if run.starved or run.timed_out else None
    if run.verdict != outcome.CRASHED:
        return None
    frames = [each for each in frames_of(run.error) if not outcome.is_engine(each[0])]
    root = os.path.dirname(drafter.catalogue.subject.package_root) + os.sep
    stack = "".join(StackSummary.extract(iter(frames)).format()).replace(root, "")
    message = outcome.describe(run.error)
    traceback = f"Traceback (most recent call last):\n{stack}{finding.exception}: {message}"
    finding = finding._replace(case=case, message=message, traceback=traceback)
    likely = is_likely(finding, drafter.examples)
    return finding._replace(case=for_finding(case, drafter.executor), is_likely=likely)


def _wrong_example(drafter: Drafter, scope: str, text: str, line: int) -> Finding | None:
    subject = drafter.catalogue.subject
    parsed = parse_tests(text, subject.name, set(vars(subject.module)))
    if re.search(r">>> .*\bpprint\(", text):  # what it prints only looks like its result
        return None
    for index, place, value in parsed.expectations:
        if any("..." in str(part.value) for part in nodes.walk(value)):  # it stands for any text
            continue
        seed = Seed(0, parsed.cases[index], ((place, value),))
        first, second = (disagreements(drafter.executor, seed) for _ in range(2))
        if first and first == second:  # or the example only illustrates something random
            message = f"the docstring of {scope} shows {first[0].expected}, not {first[0].actual}"
            check = Node(nodes.OPERATOR, "==", (place, value))
            return Finding(seed.case, "Doctest", message, line, DOCTEST, check=check)
    return None
