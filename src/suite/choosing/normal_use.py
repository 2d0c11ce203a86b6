"""Gives each public function a test of its normal use, with data like its real data.

An example that a person wrote is best. Next is what the function was seen to get while such an
example ran. Otherwise it is the most ordinary call that a short climb finds.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from time import monotonic
from typing import NamedTuple

from ...execution import outcome
from ...execution.executor import FUEL, PLAIN
from ...execution.outcome import Run
from ...instrument.goals import LINE, Goal, mask_of
from ...search.editor import Editor
from ...search.inputs import steps
from ...search.inputs.harvest import harvest
from ...search.inputs.values import Means, Values
from ...search.judging.ordinariness import has_blank_object, is_edge
from ...search.operators import mutations
from ...search.running.context import safely
from ...search.sites import SPECIAL_METHODS, Site, View, class_of
from ...search.words import guesses, is_generic
from ...subject import catalogue as forms
from ...subject.catalogue import Routine
from ...subject.real_use import real_use
from ...subject.references import last_name, literal
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..drafting import Drafter, Test
from ..observing.scene import CHANGED
from ..ordering import called
from .following import checks_a_value
from .selection import Candidate

MAX_EXAMPLES = 8  # tried for one function
MAX_WATCHED = 12  # examples whose inner calls are looked at
FRESH_CASES, CLIMBING_STEPS = 6, 24  # runs for a function that has no example
MAX_STEPS = 4  # of a case that is made up

_SENTENCE = "hello big world"
_SPECIAL = {"__call__": "", **{method: symbol for symbol, method in SPECIAL_METHODS.items()}}
_FORMS = (forms.FUNCTION, forms.METHOD, forms.GETTER)


class Worth(NamedTuple):
    """Of a call as an example of normal use. Greater is better."""

    is_ordinary: bool
    tells: bool  # its result is neither empty nor just what it was given
    fewer_oddities: int  # values of a type that was not meant count too
    goals: int  # of the function's own lines
    brevity: int


class NormalUses:
    def __init__(self, drafter: Drafter, candidates: list[Candidate], tests: list[Test]) -> None:
        """`tests` are those that the suite has so far."""
        self._drafter, self._catalogue = drafter, drafter.catalogue
        routines = (called(self._catalogue, test.source) for test in tests if test.is_normal_use)
        self._tests = tests[:]
        self._done = {routine.scope for routine in routines if routine}
        self._candidates = [each for each in candidates if each.discovery.rank.is_plain]
        self._values = Values(self._catalogue, Random(0), means=Means(is_clean=True))
        self._seen: dict[str, list[Node]] = {}  # by scope
        self._harvested: list[Node] = []
        self._lines: dict[str, list[int]] = {}
        for number, goal in enumerate(self._catalogue.subject.goals.items):
            if goal.kind == LINE:
                self._lines.setdefault(goal.scope, []).append(number)

    def tests(self, wanted: int, until: float) -> Iterator[Test]:
        """For the functions whose first line is wanted. Examples go first, being cheap."""
        left = [t for t in self._left() if wanted & mask_of(self._lines[t.scope][:1])]
        # What changes an object comes first, so that the rest can start from it.
        facts = self._catalogue.facts
        left.sort(
            key=lambda t: (t.name in _SPECIAL, t.form == forms.GETTER, bool(facts(t.scope).returns))
        )
        for make in (self._from_example, self._from_arrival, self._made_up):
            for routine in left[:]:
                if monotonic() > until:
                    return
                case = safely(make, routine, until)
                if case and (test := self._described(case)):
                    left.remove(routine)
                    self._done.add(routine.scope)
                    yield test
            if left and make == self._from_example:
                safely(self._look_around, until)

    def _left(self) -> list[Routine]:
        public = {
            routine.scope: routine
            for routine in reversed(self._catalogue.routines)
            if routine.form in _FORMS and not routine.private and routine.scope in self._lines
            if routine.name in _SPECIAL or not routine.name.startswith("__")
        }
        return [routine for routine in reversed(public.values()) if routine.scope not in self._done]

    def _described(self, case: Node) -> Test | None:
        drafter = self._drafter
        test = drafter.describe(case, drafter.run(case).mask, drafter.ranking.rank(case).rung)
        if test is None or not checks_a_value(test):
            return None
        if any(each.draft.case == test.draft.case for each in self._tests):
            return None  # a function and the method that it stands for
        test.is_normal_use = True
        self._tests.append(test)
        self._values.remember(View(case, self._catalogue), len(case.parts))
        return test

    def _from_example(self, routine: Routine, until: float) -> Node | None:
        known = real_use(self._catalogue).calls
        named = [each.case for each in known if each.name == routine.name]
        owner = routine.owner.__name__ if routine.owner else ""
        named.sort(key=lambda case: not any(owner in str(p.value) for p in nodes.walk(case)))
        return self._first_telling(routine, named)

    def _from_arrival(self, routine: Routine, until: float) -> Node | None:
        seen = [case for case in self._harvested if _calls(case, routine)]
        seen += self._seen.get(routine.scope, [])
        return self._first_telling(routine, [c for c in seen if not _has_empty_input(c)], True)

    def _first_telling(
        self, routine: Routine, cases: list[Node], must: bool = False
    ) -> Node | None:
        fallback = None
        for case in cases[:MAX_EXAMPLES]:
            if self._drafter.ranking.rank(case).smell or not (worth := self._worth(routine, case)):
                continue
            if worth.tells and not _has_empty_input(case):
                return self._without_idle_steps(case)
            fallback = fallback or case
        return None if must or fallback is None else self._without_idle_steps(fallback)

    def _without_idle_steps(self, case: Node) -> Node:
        """An example also shows other things, which the call does not depend on."""

        def ending(each: Node) -> object:
            run = self._run(each)
            return run.verdict, run.trail[run.acted_at :], _spelled(run, each)

        expected = ending(case)
        for index in reversed(range(len(case.parts) - 1)):
            part = case.parts[index]
            is_read = part.kind == nodes.LET and not part.value
            is_aside = not nodes.uses_variables(part) and _gives_value(self._run(case), case)
            is_read = is_read and (is_aside or self._run(case).results.get(index) is not None)
            if is_read or part.kind in nodes.GIVENS:
                shorter = nodes.replace(case, (index,), None)
                case = shorter if ending(shorter) == expected else case
        return case

    def _look_around(self, until: float) -> None:
        """Learns values from the examples, from what those pass on, and from the search."""
        catalogue, values = self._catalogue, self._values
        for case in harvest(values):
            self._harvested.append(case)
            values.remember(View(case, catalogue), 0)
        firsts: dict[str, Node] = {}
        for name, case in real_use(catalogue).calls:
            firsts.setdefault(name, case)
        for case in list(firsts.values())[:MAX_WATCHED]:
            if monotonic() < until:
                run, observed_calls = self._drafter.watch(case, is_authored=True)
                if run.verdict == outcome.RETURNED:
                    values.remember(View(case, catalogue), len(case.parts))
                    steps.learn_objects(values, case, run)
                    for observed_call in observed_calls:
                        if call := observed_call.as_call():
                            self._seen.setdefault(observed_call.routine.scope, []).append(call)

    def _made_up(self, routine: Routine, until: float) -> Node | None:
        values, own = self._values, mask_of(self._lines[routine.scope])
        cases = [each.discovery.case for each in self._candidates if each.mask & own]
        cases = [case for case in cases if _calls(case, routine)][:MAX_EXAMPLES]
        cases = self._after_others(routine) + cases  # a tie goes to set-up that is there already
        if not cases and not self._takes_plain_data(routine):
            return None  # its users reach it through something else
        cases += filter(None, (safely(steps.new_case, values, routine) for _ in range(FRESH_CASES)))
        rated = [(worth, case) for case in cases if (worth := self._worth(routine, case))]
        if not rated:
            return None
        best, case = max(rated, key=lambda each: each[0])
        for _ in range(CLIMBING_STEPS):
            if (best.is_ordinary and best.tells) or monotonic() > until:
                break
            changed = safely(self._varied, routine, case)
            if changed and (worth := self._worth(routine, changed)) and worth > best:
                best, case = worth, changed
        if not (best.is_ordinary and best.tells):
            return None
        return self._polished(routine, self._well_typed(routine, case), until)

    def _well_typed(self, routine: Routine, case: Node) -> Node:
        """Unlike other tests, it owes no goal, so it may take another path for that."""
        odd = self._oddities(case)

        def holds(other: Node) -> bool:
            worth = self._worth(routine, other)
            return bool(worth and worth.tells and self._oddities(other) <= odd)

        return self._drafter.retyper.retyped(case, holds)

    def _after_others(self, routine: Routine) -> list[Node]:
        """Its call on the objects that other tests of normal use have made and filled."""
        cases: list[Node] = []
        for test in reversed(self._tests if routine.owner else ()):
            *before, last = test.source.parts
            receiver = steps.receiver_for(View(test.source, self._catalogue), routine)
            changes = any(each.about == CHANGED for each in test.checks)
            if not (receiver or changes):  # it may have got its name only as it was drafted
                before, last = list(test.draft.case.parts[:-1]), nodes.NONE
                receiver = steps.receiver_for(View(test.draft.case, self._catalogue), routine)
            if receiver and not test.error and len(cases) < MAX_EXAMPLES:
                step = safely(steps.action, self._values, routine, receiver)
                set_up = [*before, *[last] * bool(changes or last.value)]
                cases += [nodes.case([*set_up, step])] if step and len(set_up) < MAX_STEPS else []
        return cases

    def _takes_plain_data(self, routine: Routine) -> bool:
        case = safely(steps.new_case, self._values, routine)
        last = case.last_step if case else nodes.NONE
        is_typed = all(p.hint or p.meant for p in routine.signature.positional)
        return bool(case) and is_typed and not any(map(class_of, nodes.walk(last)))

    def _varied(self, routine: Routine, case: Node) -> Node | None:
        values = self._values
        editor, rng = Editor(values, View(case, self._catalogue)), values.rng
        sites = [site for site in editor.view.sites if is_edge(site)]
        if has_blank_object(editor.view):
            return mutations.add_argument(editor, Goal(LINE, routine.line, routine.line, ""))
        if editor.view.classes and len(case.parts) < MAX_STEPS and rng.random() < 0.4:
            return mutations.add_step(editor, Goal(LINE, routine.line, routine.line, ""))
        if not (sites := sites or editor.view.sites):
            return None
        site = rng.choice(sites)
        if site.removal and rng.random() < 0.4:
            return mutations.without(case, site.removal)
        if site.node.kind in (nodes.LIST, nodes.DICT) and not site.node.children:
            return editor.put(site, editor.resized(site, 2))
        if type(site.node.value) is str and rng.random() < 0.3:
            return editor.put(site, const(self._text_for(site)))
        return editor.put(site, values.for_slot(site.name, site.hint))

    def _text_for(self, site: Site) -> str:
        samples = real_use(self._catalogue).samples
        texts = [each.text for each in samples if is_generic(site.name)] + [_SENTENCE]
        return str(self._values.rng.choice([g for g in guesses(site.name) if g] or texts))

    def _polished(self, routine: Routine, case: Node, until: float) -> Node:
        """The shrinker puts usual values in place of the search's, and may take nothing away."""
        case = self._without_idle_steps(case)
        drafter, size = self._drafter, _size(case)
        keeps_goals = drafter.keeping_goals(case, self._run(case).mask)

        def holds(other: Node) -> bool:
            worth = self._worth(routine, other) if _size(other) == size else None
            return bool(worth and worth.is_ordinary and worth.tells and keeps_goals(other))

        case = drafter.shrink(case, holds, until)
        callees = self._catalogue.facts(routine.scope).callees
        expected = _spelled(self._run(case), case)
        for site in View(case, self._catalogue).sites if expected else ():
            if type(text := site.node.value) is str and site.node.kind == nodes.CONST:
                changed = nodes.replace(case, site.path, const(_untidy(text, callees)))
                if changed != case and _spelled(self._run(changed), changed) == expected:
                    return changed
        return case

    def _run(self, case: Node) -> Run:
        return self._drafter.run(case, PLAIN, 10 * FUEL)

    def _worth(self, routine: Routine, case: Node) -> Worth | None:
        """None unless its last step calls the function, which returns."""
        if not _calls(case, routine) or self._drafter.ranking.rank(case).smell:
            return None
        run = self._run(case)
        own = run.mask & mask_of(self._lines[routine.scope])
        if run.verdict != outcome.RETURNED or not own:
            return None
        result, spelled = run.results.get(len(case.parts) - 1), _spelled(run, case)
        is_empty = spelled is not None and not (spelled.value or spelled.children)
        is_echo = spelled is not None and spelled in case.last_step.expression.children[1:]
        returns = self._catalogue.facts(routine.scope).returns
        tells = not (is_empty or is_echo or result is None) if returns else self._has_effect(case)
        tells, odd = tells and result is not NotImplemented, self._oddities(case)
        misfits = self._drafter.ordinariness.misfits(View(case, self._catalogue, meant=True))
        return Worth(not odd, tells, -odd - len(misfits), own.bit_count(), -_size(case))

    def _has_effect(self, case: Node) -> bool:
        """To clear what is empty shows nothing. A plain function's effects are too many to ask."""
        return not View(case, self._catalogue).classes or self._drafter.is_telling(case)

    def _oddities(self, case: Node) -> int:
        view = View(case, self._catalogue)
        return self._drafter.ordinariness.edges(view) + has_blank_object(view)


def _calls(case: Node, routine: Routine) -> bool:
    last = case.last_step
    node = last.expression if last.kind == nodes.LET else nodes.NONE
    node = node.children[0] if node.kind == nodes.DRIVE else node
    callee = node.children[0] if node.kind == nodes.CALL else node
    if node.kind == nodes.OPERATOR:
        return bool(node.value == _SPECIAL.get(routine.name))
    if routine.name == "__call__":
        return node.kind == nodes.CALL and callee.kind == nodes.VAR
    if routine.form == forms.FUNCTION and not routine.owner:
        return callee == Node(nodes.REF, routine.reference)
    return callee.kind in (nodes.REF, nodes.ATTR) and last_name(callee.value) == routine.name


def _spelled(run: Run, case: Node) -> Node | None:
    with suppress(Exception):
        return None if run.error else literal(run.results.get(len(case.parts) - 1))
    return None


def _gives_value(run: Run, case: Node) -> bool:
    return run.results.get(len(case.parts) - 1) is not None


def _has_empty_input(case: Node) -> bool:
    arguments = case.last_step.expression.children[1:]
    return any(not each.children and each.value in (None, "", b"") for each in arguments)


def _untidy(text: str, callees: list[str]) -> str:
    """Text on which the function's own tidying has something to do."""
    if not {"lower", "casefold"}.isdisjoint(callees) and text.islower():
        text = text.title()
    return f" {text} " if "strip" in callees else text


def _size(case: Node) -> int:
    return sum(1 for _ in nodes.walk(case))
