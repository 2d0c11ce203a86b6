"""Looks for a better test where a case leaves nothing of value to check."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from io import IOBase
from itertools import chain
from random import Random
from time import monotonic

from ...execution.executor import MAX_FUEL
from ...execution.outcome import Abandoned
from ...instrument.recorder import OutOfFuel
from ...search.inputs import steps
from ...search.inputs.values import Means, Values
from ...search.sites import View
from ...subject.catalogue import FUNCTION, METHOD
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node
from ..callees import action_in
from ..checking.checks import is_clean
from ..drafting import Drafter, Test
from ..simplifying import settling

TRIES = 6  # of each way to go on
MAX_CALLS = 3  # make a decorator, apply it, and call what it gives
MAX_RIVALS = 3
SHRINKING_ATTEMPTS = 40


def checks_a_value(test: Test) -> bool:
    return test.error is not None or is_clean(test.checks)


def clean_instead(drafter: Drafter, test: Test, rivals: list[Node], until: float) -> Test | None:
    """A test for the same goals that checks a value. `rivals` are cases that cover them too."""
    for case, is_worth_it in _Follower(drafter, test).candidates(rivals[:MAX_RIVALS]):
        if monotonic() > until:
            break
        allowed = test.rank._replace(rung=max(test.rank.rung, nodes.PREPARED))
        if drafter.ranking.rank(case).grade <= allowed.grade:
            if better := _tried(drafter, test, case, is_worth_it, until):
                return better
    return None


def _tried(
    drafter: Drafter, test: Test, case: Node, is_worth_it: Callable[[Node], bool], until: float
) -> Test | None:
    keeps_goals = drafter.keeping_goals(case, test.required)

    def holds(smaller: Node) -> bool:
        return keeps_goals(smaller) and is_worth_it(smaller)

    if not holds(case):
        return None
    case = drafter.shrink(case, holds, until, SHRINKING_ATTEMPTS)
    better = drafter.describe(case, test.required, test.draft.rung)
    return better if better and checks_a_value(better) else None


class _Follower:
    def __init__(self, drafter: Drafter, test: Test) -> None:
        self._drafter, self._test = drafter, test
        self._values = Values(drafter.catalogue, Random(0), means=Means(test.rank.rung))
        self._values.remember(View(test.source, drafter.catalogue), len(test.source.parts))

    def candidates(self, rivals: list[Node]) -> Iterator[tuple[Node, Callable[[Node], bool]]]:
        """Each with what must stay true of it."""
        source = self._test.source
        may_log = ".debug(" in self._drafter.catalogue.subject.source
        verbose = [nodes.case([Node(nodes.VERBOSE), *source.parts])] * may_log
        for case in (*self._uses_of_result(), *rivals, *verbose):
            yield case, self._drafter.is_telling
        for case in chain(self._next_calls(), self._readings_back()):
            yield case, self._shows_the_effect

    def _uses_of_result(self) -> Iterator[Node]:
        """An iterator is drained, and a function or an object is called."""
        source = self._test.source
        *before, last = source.parts
        result = self._test.run.variables.get(self._test.result or "")
        if isinstance(result, Iterator) and not isinstance(result, IOBase):
            drained = Node(nodes.DRIVE, "iterate", last.children)
            yield nodes.case([*before, nodes.let(None, drained)])
        elif result is not None:
            yield from dict.fromkeys(filter(None, (self._used(source) for _ in range(TRIES))))

    def _used(self, case: Node) -> Node | None:
        for calls in range(MAX_CALLS + 1):
            run = self._drafter.run(case)
            if run.error is not None or not run.writable:
                return None
            result, longer = run.results.get(len(case.parts) - 1), None
            if calls and not callable(result):
                break
            # Making arguments handles the subject's live objects, which may raise anything.
            with suppress(Exception, OutOfFuel, Abandoned):
                longer = steps.follow_up(self._values, case, result)
            if longer is None:
                return None
            case = longer
        return case

    def _next_calls(self) -> Iterator[Node]:
        """Of a receiver whose state only a method that changes it can show, as `pop` does."""
        source, catalogue = self._test.source, self._drafter.catalogue
        action = action_in(source.last_step)
        member = action.callee if action.kind == nodes.CALL else action
        if member.kind != nodes.ATTR or member.owner.kind != nodes.VAR:
            return
        receiver = member.owner
        classes = type(self._test.run.variables.get(receiver.value)).__mro__
        touched = {
            name
            for routine in catalogue.by_name.get(member.value, ())
            for name in catalogue.facts(routine.scope).names
        }
        routines = [
            routine
            for routine in catalogue.routines
            if routine.form == METHOD and routine.owner in classes and not routine.private
            if (facts := catalogue.facts(routine.scope)).returns
            and touched & {*facts.own_attributes}
        ]
        for routine in (routines * TRIES)[:TRIES]:
            step = None
            with suppress(Exception, OutOfFuel, Abandoned):
                step = steps.action(self._values, routine, receiver)
            if step:
                yield nodes.extended(source, step)

    def _readings_back(self) -> Iterator[Node]:
        """`load(name)` after `save(name, text)`: a function that needs only what this one got."""
        source, catalogue = self._test.source, self._drafter.catalogue
        last = len(source.parts) - 1
        sites = View(source, catalogue).sites
        given = {site.name: site.node for site in reversed(sites) if site.path[0] == last}
        for routine in catalogue.routines:
            needed = [p.name for p in routine.signature.positional if p.default is NO_DEFAULT]
            is_reader = routine.form == FUNCTION and not routine.private
            if is_reader and needed and given.keys() >= set(needed):
                if catalogue.facts(routine.scope).returns:
                    reading = nodes.call(
                        Node(nodes.REF, routine.reference), *(given[name] for name in needed)
                    )
                    yield nodes.extended(source, nodes.let(None, reading))

    def _shows_the_effect(self, case: Node) -> bool:
        """Whether its last step answers differently without the one before."""
        if len(case.parts) < 2 or not self._drafter.is_telling(case):
            return False
        case = settling.with_drives(case, self._drafter.run(case))
        without = nodes.replace(case, (len(case.parts) - 2,), None)
        glance, result = self._drafter.checker.glance, settling.result_name(case)
        first, other = (glance(each, result, MAX_FUEL)[1][:1] for each in (case, without))
        return first != other
