"""Whether a crash is likely a bug: whether anyone who had read the docs might pass its input."""

from __future__ import annotations

import ast

from ..search.link import Finding
from ..search.sites import Site, View
from ..search.words import words_of
from ..subject.evidence import definitions
from ..subject.references import is_private
from ..testcase import nodes
from ..testcase.nodes import Node
from . import plausible
from .examples import Examples, callee_of
from .ordering import called

MAX_NUMBER = 10**9  # beyond it, an overflow surprises nobody
MAX_STEPS = 3  # a longer way to a crash is likelier a misuse
# Values under these names have rules of their own, which are the caller's to keep.
_WITH_RULES = frozenset(
    "format fmt pattern template regex expr expression spec encoding mode key base radix"
    " index idx pos position offset start end i j".split()
)


def is_likely(finding: Finding, examples: Examples) -> bool:
    if finding.exception == "NameError":
        return True  # no input excuses a name that does not exist
    catalogue, case = examples.catalogue, finding.case
    view = View(case, catalogue)
    if plausible.oddities(case, examples) or len(case.children) > MAX_STEPS:
        return False
    if _passes_a_result(case, view):
        return False
    unvouched = [site for site in view.sites if not examples.is_authored(view, site)]
    if not unvouched:
        return True
    if finding.exception == "KeyError" or not _is_for_users(finding, examples):
        return False
    return all(_is_ordinary(site, view, examples) for site in unvouched)


def _passes_a_result(case: Node, view: View) -> bool:
    """Whether one call is given what another returned, which may be of any type."""
    steps = (step for step in case.children if step.kind == nodes.LET)
    results = {s.value for s in steps if s.children[0].kind == nodes.CALL} - view.classes.keys()
    calls = (part for part in nodes.walk(case) if part.kind == nodes.CALL)
    given = (part for call in calls for each in call.children[1:] for part in nodes.walk(each))
    return any(part.kind == nodes.VAR and part.value in results for part in given)


def _is_for_users(finding: Finding, examples: Examples) -> bool:
    """A helper that the module itself calls may count on what its callers have checked."""
    catalogue = examples.catalogue
    target, subject = called(catalogue, finding.case), catalogue.subject
    if target is None:
        return False
    if target.scope.partition(".")[0] in vars(subject.module).get("__all__", ()):
        return True
    function = dict(definitions(subject.tree))[target.scope]
    is_inner = catalogue.callers(target.scope) or any(map(is_private, subject.name.split(".")))
    return not is_inner or ">>>" in (ast.get_docstring(function) or "")


def _is_ordinary(site: Site, view: View, examples: Examples) -> bool:
    value = site.node.value
    if site.node.kind != nodes.CONST:  # an empty one may lack what the docs ask of it
        return bool(site.node.children) or site.node.kind != nodes.DICT
    if value is None:  # annotations vouch for it as an argument, and seldom as a member
        return bool(site.name)
    if not _WITH_RULES.isdisjoint(words_of(site.name)):
        return False
    if type(value) in (int, float):
        return bool(0 <= value < MAX_NUMBER)
    # Where people pass text of some form, other text is likely not allowed.
    return not (value and examples.for_slot(callee_of(view, site), site.name))
