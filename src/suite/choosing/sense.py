"""Which tests are better not written, whatever they cover."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from itertools import filterfalse

from ...execution import outcome
from ...instrument.goals import LINE, ids_of
from ...search.adapters.frameworks import frameworks
from ...search.adapters.reads import functions_of
from ...search.judging.examples import callee_of
from ...search.judging.ordinariness import options_of, resolved
from ...search.link import DOUBTFUL
from ...search.observed import seen_types
from ...search.operators.type_guards import TYPE_TEST
from ...search.running.context import safely
from ...search.sites import Site, View, class_of
from ...subject import hints
from ...subject.references import last_name
from ...testcase import nodes
from ...testcase.nodes import Node
from ..drafting import Drafter, Test
from ..observing.scene import CHANGED, MINOR, UNCHANGED
from .following import checks_a_value

MOST_PARTS = 45  # of a tree that can be read at a glance
MOST_PATCHES = 2  # with more, a test checks little but its own mocks
_CATCHES_WRONG_TYPES = ("TypeError", "AttributeError", "ValueError")


class Sense:
    """Judges each test beside the others, since they show which guesses at a type are right."""

    def __init__(self, drafter: Drafter, tests: Iterable[Test]) -> None:
        self._drafter, self._catalogue = drafter, drafter.catalogue
        self._confirmed: set[tuple[str, str]] = set()  # places where the meant type has worked
        self._reached_well = 0  # the goals of the tests in which every value has its meant type
        for test in (each for each in tests if not each.error):
            view = View(test.source, self._catalogue, meant=True)
            wrong = drafter.ordinariness.misfits(view)
            self._reached_well |= 0 if wrong else test.mask
            self._confirmed |= {_place(view, s) for s in view.sites if s.hint and s not in wrong}

    def is_lacking_in(self, test: Test) -> bool:
        return (
            not checks_a_value(test)
            or _only_reads_back(test)
            or _finds_a_blank_unchanged(test)
            or self._calls_a_placeholder(test)
            or self._fakes_too_much(test)
            or (self._is_ill_typed(test) and not self._meets_a_type_check(test))
        )

    def _calls_a_placeholder(self, test: Test) -> bool:
        """A function whose body is `pass` or `...` is there for others to fill in."""
        if test.error is NotImplementedError and not test.draft.message:
            return len(outcome.places_of(test.run)) > 1  # by way of another function
        goals, functions = self._catalogue.subject.goals.items, functions_of(self._catalogue)
        scopes = {goals[each].scope for each in ids_of(test.required)}
        if not scopes or not scopes <= functions.keys():
            return False
        return all(_does_nothing(part) for scope in scopes for part in functions[scope].body)

    def _fakes_too_much(self, test: Test) -> bool:
        parts = list(nodes.walk(test.source))
        patches = [part for part in parts if part.kind == nodes.PATCH]
        if test.rank.smell <= DOUBTFUL and test.rank.rung < nodes.COLLABORATORS:
            return False
        smells = self._drafter.ranking.smells
        door = frameworks(self._catalogue).entered(test.source)
        return (
            bool(door and door.route)
            or len(parts) > MOST_PARTS
            or len(patches) > MOST_PATCHES
            or any(map(_replaces_a_constant, patches))
            or any(part.kind == nodes.TWEAK and smells.of_part(part) for part in parts)
            or any(part.kind == nodes.STANDIN and _holds_a_stand_in(part) for part in parts)
        )

    def _is_ill_typed(self, test: Test) -> bool:
        view = View(test.source, self._catalogue, meant=True)
        misfits = filterfalse(_is_another_container, self._drafter.ordinariness.misfits(view))
        if any(not site.hint or _place(view, site) in self._confirmed for site in misfits):
            return True
        if not self._catalogue.annotations.records:
            return False
        _, observed_calls = self._drafter.watch(test.source)
        return bool(safely(seen_types.contradicts, self._catalogue, test.source, observed_calls))

    def _meets_a_type_check(self, test: Test) -> bool:
        """Then a value of another type is what the code is there for."""
        if test.error:
            return test.run.verdict == outcome.RAISED
        passes_none = nodes.NONE in nodes.walk(test.source)
        own = test.required | test.mask & ~self._reached_well
        goals = (self._catalogue.subject.goals.items[each] for each in ids_of(own))
        return any(
            any(name in goal.text for name in _CATCHES_WRONG_TYPES)
            if goal.kind == LINE
            else TYPE_TEST.search(goal.text) and (passes_none or not goal.text.endswith("None"))
            for goal in goals
        )


def _does_nothing(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)


def _is_another_container(site: Site) -> bool:
    """Code that takes a list or a dictionary, and gets by with this, takes both."""
    is_wanted = any(
        each.kind in (hints.COLLECTION, hints.MAPPING) for each in options_of(site.hint)
    )
    return is_wanted and site.node.kind in (*nodes.SEQUENCES, nodes.DICT)


def _place(view: View, site: Site) -> tuple[str, str]:
    return callee_of(view, site), site.name


def _only_reads_back(test: Test) -> bool:
    """Whether it makes an object, and checks nothing but that it holds what it was given."""
    last = test.source.last_step
    if test.error or last.kind != nodes.LET or not class_of(last.expression):
        return False
    if test.run.trail[test.run.acted_at :]:
        return False  # it has decided something, such as that its input is valid
    given = set(nodes.walk(test.draft.case))
    given |= {nodes.var(name) for name in test.named}
    telling = (each.check for each in test.checks if each.strength < MINOR)
    return all(
        check.kind == nodes.OPERATOR
        and check.children[0].kind == nodes.ATTR
        and check.children[-1] in given
        for check in telling
    )


def _finds_a_blank_unchanged(test: Test) -> bool:
    """What was empty to begin with would be so after nearly any fault."""
    return test.error is None and all(
        each.about == CHANGED and each.strength >= UNCHANGED and _is_blank(each.check.children[-1])
        for each in test.checks
    )


def _is_blank(node: Node) -> bool:
    return node.kind in nodes.LITERALS and not (node.value or node.children)


def _replaces_a_constant(patch: Node) -> bool:
    """A flag may be either way on another machine. No user ever sees another number or table."""
    original, is_named_so = resolved(patch), last_name(patch.value).isupper()
    return type(original) in (int, float, str, bytes, tuple, frozenset, dict, list) and is_named_so


def _holds_a_stand_in(stand_in: Node) -> bool:
    return any(
        part.kind == nodes.STANDIN for each in stand_in.children for part in nodes.walk(each)
    )
