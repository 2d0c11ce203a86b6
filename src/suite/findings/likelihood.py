"""Whether a crash is likely a bug: one on a value that the search invented proves nothing."""

from __future__ import annotations

from ...search.judging.examples import Examples
from ...search.judging.ordinariness import Ordinariness
from ...search.link import Finding
from ...search.sites import View
from ...testcase import nodes
from ...testcase.nodes import Node

MAX_STEPS = 3  # a longer way to a crash is likelier a misuse


def is_likely(finding: Finding, examples: Examples) -> bool:
    if finding.exception == "NameError":
        return True  # no input excuses a name that does not exist
    catalogue, case = examples.catalogue, finding.case
    view = View(case, catalogue)
    if Ordinariness(examples).garbled(case) or len(case.parts) > MAX_STEPS:
        return False
    if _passes_a_result(case, view):
        return False
    return bool(view.sites) and all(examples.is_authored(view, site) for site in view.sites)


def _passes_a_result(case: Node, view: View) -> bool:
    """Whether one call is given what another returned, which may be of any type."""
    steps = (step for step in case.parts if step.kind == nodes.LET)
    results = {s.value for s in steps if s.children[0].kind == nodes.CALL} - view.classes.keys()
    calls = (part for part in nodes.walk(case) if part.kind == nodes.CALL)
    given = (part for call in calls for each in call.arguments for part in nodes.walk(each))
    return any(part.kind == nodes.VAR and part.value in results for part in given)
