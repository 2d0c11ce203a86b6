"""Turns one case into a test: shrunk, settled, checked and named. Runs in a worker."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from time import monotonic

from ..execution import doubles, outcome
from ..execution.executor import FUEL, MAX_FUEL, OBSERVED, PLAIN, TRACED, Executor
from ..execution.outcome import Run
from ..execution.trace import Trace
from ..instrument.goals import Goal, ids_of
from ..search.adapters.slots import spelled_out
from ..search.judging.examples import Examples
from ..search.judging.ordinariness import Ordinariness
from ..search.link import DOUBTFUL, Rank
from ..search.observed import seen_types
from ..search.observed.calls import ObservedCall, watching
from ..search.ranking import Ranking
from ..search.running.context import safely
from ..search.sites import View, class_of, classes_built
from ..subject.catalogue import Catalogue
from ..subject.mentions import names_of
from ..subject.references import is_private, last_name
from ..subject.signatures import functions_behind
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.isolation import names_in
from ..testcase.nodes import Node
from .callees import callee_of
from .checking.checks import Checker, Purpose, is_clean, said_once
from .checking.restoring import collected, restores_for
from .naming.circumstances import Phrase, circumstances
from .naming.names import action_of, names_for
from .naming.reasons import Reasons
from .observing.scene import MINOR, OWN_TYPE, RETURNED, TYPE_ONLY, Observation
from .observing.table import Observer
from .ordering import called
from .simplifying import plausible, settling
from .simplifying.retyping import Retyper
from .simplifying.shrinking import MAX_ATTEMPTS, Shrinker

FALLBACK_PARTS = 4


@dataclass(eq=False)
class Test:
    """A draft, and what is needed to go on improving it."""

    source: Node  # the case as the search would have it
    required: int  # the goals that it is in the suite for
    mask: int
    rank: Rank
    draft: Draft  # in which every argument that a check could be about has a name
    named: list[str]
    result: str | None
    error: type[BaseException] | None
    checks: list[Observation]
    spare: list[Observation]  # all that could be checked
    run: Run
    seconds: float
    set_up: int  # the goals that the steps before its last one cover
    killed: dict[int, Observation | None] = field(default_factory=dict)  # by a check, or its end
    is_normal_use: bool = False  # so that it stays as it is
    edge: Phrase = ()  # what is awkward about its input, if it was made to be

    def twin_in(self, tests: Iterable[Test]) -> Test | None:
        """One with the same steps. Nodes take 1, 1.0 and True for equal; their text does not."""
        case, mask = self.draft.case, self.mask
        alike = (each for each in tests if each.mask == mask and each is not self)
        equal = (each for each in alike if each.draft.case == case)
        return next((each for each in equal if repr(each.draft.case) == repr(case)), None)


class _Siblings:
    """What the tests of one call have in common, which is no use in the name of any of them."""

    def __init__(self) -> None:
        self.count = self.returning = 0
        self.has_normal_use = False
        self.inputs: Counter[Phrase] = Counter()
        self.met: Counter[int] = Counter()  # goals, by those that return

    def add(self, test: Test, inputs: list[Phrase]) -> None:
        self.count += 1
        self.has_normal_use |= test.is_normal_use
        self.inputs.update(inputs)
        if not test.error:
            self.returning += 1
            self.met.update(ids_of(test.mask))


def _fallback(test: Test) -> tuple[Node, ...]:
    """Parts of the result, in case one other part varies under pytest; and last, its type."""
    spare = [each for each in test.spare if each.about == RETURNED and each not in test.checks]
    wholes = {each.key for each in test.checks}
    parts = [o.check for o in spare if o.within in wholes and o.strength <= MINOR]
    kinds = [o.check for o in spare if o.strength in (OWN_TYPE, TYPE_ONLY)]
    return (*parts[:FALLBACK_PARTS], *kinds[:1])


def _kills(test: Test, written: tuple[Node, ...]) -> tuple[tuple[Node, int], ...]:
    checks = dict(zip((each.key for each in test.checks), written, strict=True))
    ending = nodes.const(test.draft.message)
    credited = ((checks.get(by.key) if by else ending, n) for n, by in test.killed.items())
    return tuple((check, mutant) for check, mutant in credited if check)


class Drafter:
    """Shrinks and describes cases. A described test ends the same way, with the same checks, in
    every run that it was given here."""

    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        beat: Callable[[], None],
        authored: Sequence[Node] = (),
        may_stub: bool = False,
    ) -> None:
        self.catalogue, self.executor, self.beat = catalogue, executor, beat
        self.ranking = Ranking(catalogue)
        self.examples = Examples(catalogue, authored)
        self.ordinariness = Ordinariness(self.examples)
        self.retyper = Retyper(self.ordinariness, may_stub)
        self._explainer = Reasons(catalogue)
        self._observer = Observer(catalogue, executor.world)
        self.checker = Checker(self._observer, executor, beat)
        self.confirmed: set[type] = set()  # classes that a case has built in a fresh process
        self._refused: set[type] = set()

    def run(self, case: Node, mode: int = PLAIN, fuel: int = MAX_FUEL) -> Run:
        """A constructor that was refused something may answer from a cache from then on."""
        self.beat()
        run = self.executor.run(case, mode, fuel)
        if run.refusals and [name for _, _, name in outcome.places_of(run)[:1]] == ["__init__"]:
            self._refused |= classes_built(case.parts[run.step]) - self.confirmed
        if self._refused and not self._refused.isdisjoint(classes_built(case)):
            run.verdict = outcome.REFUSED
        return run

    def watch(self, case: Node, is_authored: bool = False) -> tuple[Run, list[ObservedCall]]:
        """Runs the case to learn what the module's functions get on the way."""
        with watching(self.catalogue) as observed_calls:
            run = self.run(case)
        if run.verdict == outcome.RETURNED:
            safely(seen_types.learn, self.catalogue, case, observed_calls, is_authored)
            for name, node in seen_types.settings_passed(case, observed_calls):
                self.examples.learn_passed(name, node)
        return run, observed_calls

    def keeping_goals(self, case: Node, required: int) -> Callable[[Node], bool]:
        """Whether another case ends as this one does, and covers what is required of it."""
        first = self.run(case)
        fuel = max(FUEL, 2 * (MAX_FUEL - self.catalogue.subject.recorder.fuel_left))

        def holds(smaller: Node) -> bool:
            run = self.run(smaller, PLAIN, fuel)
            same_end = run.error is None or (
                type(run.error) is type(first.error) and run.step == len(smaller.parts) - 1
            )
            return run.verdict <= first.verdict and same_end and not required & ~run.mask

        return holds

    def shrink(
        self,
        case: Node,
        holds: Callable[[Node], bool],
        until: float,
        attempts: int = MAX_ATTEMPTS,
        settled: Collection[Node] = (),
    ) -> Node:
        """`settled` are parts that come from a test which is shrunk already."""

        def in_time() -> bool:
            return monotonic() < until

        def is_test(smaller: Node) -> bool:
            return smaller.last_step.kind not in nodes.GIVENS and holds(smaller)

        shrinker = Shrinker(self.examples, self.retyper, is_test, in_time, attempts, settled)
        case = settling.unshared(shrinker.shrink(case))
        if in_time():
            view, source = View(case, self.catalogue, meant=True), self.catalogue.subject.source
            case = plausible.with_fitting_types(view, self.run(case, TRACED), source, holds)
        case = plausible.tidied(View(case, self.catalogue), holds)
        return self.with_meaningful_words(case, holds, until)

    def with_meaningful_words(
        self, case: Node, holds: Callable[[Node], bool], until: float
    ) -> Node:
        view = View(case, self.catalogue)
        return plausible.with_meaningful_words(
            view, self.examples, holds, lambda: monotonic() < until
        )

    def describe(self, source: Node, required: int, rung: int) -> Test | None:
        """None if the case is unsteady, or leaves nothing to check."""
        case = settling.unshared(settling.with_hash_compared(settling.without_idle_ending(source)))
        self.beat()
        doubles.lacking.clear()
        first = run = self.executor.run(case, OBSERVED, MAX_FUEL, thorough=True)
        if not run.writable:
            return None
        source = case = nodes.with_children(case, case.parts[: run.step + 1])
        case = spelled_out(settling.with_drives(settling.with_answers_in_order(case, run), run))
        case = settling.with_variables_as_found(case, run, self.catalogue.constants)
        if doubles.lacking:
            case = settling.with_strict_standins(case, doubles.lacking)
        result = settling.result_name(case)
        case, named = settling.with_named_arguments(case, self.catalogue)
        behaviour = self.checker.behaviour(case, result, self._purpose(source, first))
        if behaviour is None:
            return None
        case, run, checks, spare, message = behaviour
        if not (checks or run.error is not None) or run.step < len(case.parts) - 1:
            return None
        assert run.trace is not None
        rank = self.ranking.rank(source, run.verdict == outcome.COMPLAINED)
        mentioned = (p for root in (case, *(o.check for o in spare)) for p in nodes.walk(root))
        draft = Draft(
            name="test",
            case=case,
            raises=None if run.error is None else self._nameable(run.error, message),
            message=message,
            rung=min(max(rung, nodes.STAND_INS), rank.rung),  # a callback may have become a stub
            is_clean=rank.smell <= DOUBTFUL and (run.error is not None or is_clean(checks)),
            mentions=self._mentions(case, run.trace),
            variables=self._variables(case, run.trace),
            restores=restores_for(first, run) + collected(mentioned),
            absent=self._absent(case),
            parameters=self._parameters(source),
        )
        error = None if run.error is None else type(run.error)
        before = source.parts[:-1]
        set_up = self.run(nodes.with_children(source, before)).mask if before else 0
        details = (named, result, error, checks, spare, run, run.seconds, set_up)
        return Test(source, required, run.mask, rank, draft, *details)

    def is_telling(self, source: Node) -> bool:
        """A quick guess at whether the case would get a check of what its last step did."""
        run = self.run(source)
        if run.error is not None or not run.writable:
            return False
        case = settling.with_drives(settling.unshared(source), run)
        result = settling.result_name(case)
        case, _ = settling.with_named_arguments(case, self.catalogue)
        return self.checker.is_telling(case, result, self._purpose(source, run))

    def drafts(self, tests: Iterable[Test]) -> list[Draft]:
        """Each under the first of its names that no earlier one has."""
        tests = list(tests)
        actions = {
            test: action_of(test.draft.case, self.catalogue, test.run.variables) for test in tests
        }
        inputs = {test: circumstances(test.source, test.draft.parameters) for test in tests}
        kin: defaultdict[tuple[str, ...], _Siblings] = defaultdict(_Siblings)
        for test in tests:
            kin[actions[test]].add(test, inputs[test])
        drafts: dict[str, Draft] = {}
        for test in tests:
            siblings = kin[actions[test]]
            checks = said_once([observation.check for observation in test.checks])
            case = settling.without_idle_names(test.draft.case, test.named, checks)
            draft = test.draft._replace(case=case, checks=checks, fallback=_fallback(test))
            draft = draft._replace(kills=_kills(test, checks), reached=test.mask)
            own = [said for said in inputs[test] if siblings.inputs[said] < siblings.count]
            own.sort(key=siblings.inputs.__getitem__)
            is_usual = test.is_normal_use and not test.edge
            reasons = [] if is_usual else self._reasons(test, siblings)
            names = names_for(draft, actions[test], test.checks, reasons, own, test.edge)
            # With nothing after the action, a name stands for normal use.
            is_edge = not test.is_normal_use and siblings.has_normal_use
            bare = "_".join(["test", *actions[test]]) * is_edge
            name = next(name for name in names if name not in drafts and name != bare)
            drafts[name] = draft._replace(name=name)
        return list(drafts.values())

    def _mentions(self, case: Node, trace: Trace) -> tuple[str, ...]:
        overridden = self.executor.world.isolation.names
        ours = (code for code in trace.codes if self.catalogue.project.has_file(code.co_filename))
        return tuple(sorted(overridden & names_in(case).union(*map(names_of, ours))))

    def _variables(self, case: Node, trace: Trace) -> tuple[str, ...]:
        """Those that the case leaves as they are, and that the user's shell may have set."""
        given = settling.variables_given(case, trace)
        settings = dict(self.executor.world.isolation.variables)
        read = (name for name in trace.variables if name in settings or name not in os.environ)
        return tuple(sorted(name for name in read if name.isidentifier() and name not in given))

    def _purpose(self, case: Node, run: Run) -> Purpose:
        catalogue, readers = self.catalogue, self._observer.readers
        last, callee = case.last_step, callee_of(case, run.variables)
        is_construction = bool(last.kind == nodes.LET and class_of(last.expression))
        is_procedure = any(functions_behind(callee)) and not readers.gives_value(callee)
        routine = called(catalogue, case)
        names = readers.names(callee) | set(catalogue.facts(routine.scope).names if routine else ())
        # What reads an attribute that the call mentions stands for that attribute.
        kin = (t for t in catalogue.routines if routine and t.owner and t.owner is routine.owner)
        names |= {
            t.name for t in kin if names.intersection(catalogue.facts(t.scope).own_attributes)
        }
        return Purpose(is_construction, is_procedure, frozenset(names))

    def _nameable(self, error: BaseException, message: str | None) -> Node:
        """Its class, or a public base of it, unless any exception at all would then pass."""
        references = list(filter(None, map(self.catalogue.reference, type(error).__mro__)))
        public = next(each for each in references if not is_private(last_name(each)))
        is_vague = last_name(public) in ("Exception", "BaseException") and not message
        return Node(nodes.REF, references[0] if is_vague else public)

    def _absent(self, case: Node) -> tuple[str, ...]:
        subject = self.catalogue.subject
        missing = self.catalogue.imported - vars(subject.module).keys()
        wanted = {f"{subject.name}:{name}" for name in missing}
        return tuple(p.value for p in case.parts if p.kind == nodes.PATCH and p.value in wanted)

    def _parameters(self, case: Node) -> tuple[str, ...]:
        last = (len(case.parts) - 1, 0)
        call = next((c for c in View(case, self.catalogue).calls if c.path == last), None)
        return tuple(parameter.name for parameter in call.signature.positional) if call else ()

    def _reasons(self, test: Test, siblings: _Siblings) -> list[Goal]:
        if test.error:
            return self._explainer.for_error(test.run)
        routine = called(self.catalogue, test.draft.case)
        return self._explainer.for_result(
            test.run, test.set_up, routine, siblings.met, siblings.returning
        )
