"""From the archive to drafts: select, shrink, settle, check and name. Runs in a worker."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from time import monotonic
from typing import Protocol

from ..instrument import goals as kinds
from ..instrument.goals import Goal, ids_of, mask_of
from ..sandbox.executor import FUEL, MAX_FUEL, OBSERVED, PLAIN, Executor
from ..sandbox.folders import is_inside
from ..sandbox.outcome import Run
from ..search.link import Discovery
from ..search.ranking import Ranking
from ..subject.catalogue import Catalogue
from ..subject.references import is_name, last_name, literal
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from . import settling
from .checks import Checker
from .naming import name_for
from .observing import Observer
from .selection import Candidate, Choice, select
from .shrinking import Shrinker

# Checking a test takes several traced runs: about this many plain ones, and this long besides.
RUNS_TO_CHECK = 14
SECONDS_TO_CHECK = 0.004
MAX_CONSTANTS = 8  # checked in a module that has nothing to call


class Progress(Protocol):
    def beat(self) -> None: ...

    def starting(self, index: int) -> None: ...


def finish(
    catalogue: Catalogue,
    executor: Executor,
    discoveries: list[Discovery],
    deadline: float,
    skip: Collection[int],
    link: Progress,
) -> Iterator[Draft]:
    catalogue.subject.recorder.revive_all()
    finisher = _Finisher(catalogue, executor, link)
    choices = finisher.choose(discoveries, skip)
    reserve = sum(map(finisher.time_to_check, choices))
    drafted = False
    for done, choice in enumerate(choices):
        if monotonic() > deadline:
            break
        link.starting(choice.candidate.number)
        share = (deadline - monotonic() - reserve) / (len(choices) - done)
        reserve -= finisher.time_to_check(choice)
        # Most tests need less than their share, so a slow one may borrow.
        if draft := finisher.draft(choice, monotonic() + share * min(2, len(choices) - done)):
            drafted = True
            yield draft
    if not drafted:
        yield _import_test(catalogue)


def in_source_order(catalogue: Catalogue, drafts: list[Draft]) -> list[Draft]:
    lines = {name: targets[0].line for name, targets in catalogue.by_name.items()}
    lines |= {t.owner.__name__: t.line for t in reversed(catalogue.targets) if t.owner}
    by_scope = {target.scope: target.line for target in catalogue.targets}

    def line(draft: Draft) -> int:
        owner = ""
        found = 0
        for node in nodes.walk(draft.case.children[-1]) if draft.case.children else ():
            if node.kind in (nodes.REF, nodes.ATTR) and last_name(node.value) in lines:
                found = found or lines[last_name(node.value)]
                owner = owner or last_name(node.value)
        for part in draft.case.children[:-1]:
            for node in nodes.walk(part):
                if (
                    node.kind == nodes.REF
                    and (scope := f"{last_name(node.value)}.{owner}") in by_scope
                ):
                    return by_scope[scope]
                if node.kind == nodes.REF and not owner:
                    found = found or lines.get(last_name(node.value), 0)
        return found

    return sorted(drafts, key=lambda draft: (line(draft), draft.raises is not None, draft.name))


class _Finisher:
    def __init__(self, catalogue: Catalogue, executor: Executor, link: Progress) -> None:
        self._catalogue, self._executor, self._link = catalogue, executor, link
        self._goals = catalogue.subject.goals.items
        self._ranking = Ranking(catalogue)
        self._checker = Checker(Observer(catalogue, executor.world), executor, link.beat)
        self._seconds: dict[int, float] = {}
        self._times_hit = [0] * len(self._goals)

    def _run(self, case: Node, mode: int = PLAIN, fuel: int = MAX_FUEL) -> Run:
        self._link.beat()
        return self._executor.run(case, mode, fuel)

    def choose(self, discoveries: list[Discovery], skip: Collection[int]) -> list[Choice]:
        candidates = []
        for number, discovery in enumerate(discoveries):
            if number not in skip:
                self._link.starting(number)
                began = monotonic()
                run = self._run(discovery.case)
                self._seconds[number] = monotonic() - began
                if run.writable:
                    candidates.append(Candidate(number, discovery, run.mask))
        wanted = mask_of(goal for discovery in discoveries for goal in discovery.goals)
        operands = mask_of(i for i, goal in enumerate(self._goals) if goal.kind == kinds.OPERAND)
        wanted &= ~self._catalogue.subject.covered_at_import
        choices = select(candidates, wanted & ~operands, wanted & operands)
        for choice in choices:
            for goal in ids_of(choice.candidate.mask):
                self._times_hit[goal] += 1
        return choices

    def time_to_check(self, choice: Choice) -> float:
        return SECONDS_TO_CHECK + RUNS_TO_CHECK * min(self._seconds[choice.candidate.number], 0.01)

    def draft(self, choice: Choice, shrink_until: float) -> Draft | None:
        discovery = choice.candidate.discovery
        case = settling.unshared(self._shrink(discovery.case, choice.required, shrink_until))
        run = self._run(case, OBSERVED)
        if not run.writable:
            return None
        case = nodes.with_children(case, case.children[: run.step + 1])
        case = settling.with_drives(settling.with_answers_in_order(case, run), run)
        case = settling.with_variables_unset(case, run, self._catalogue.constants)
        last = case.children[-1]
        case, named = settling.with_named_arguments(case, self._catalogue)
        behaviour = self._checker.behaviour(case, last.value if last.kind == nodes.LET else None)
        if behaviour is None:
            return None
        run, checks, message = behaviour
        raises = self._nameable(run.error) if run.error is not None else None
        if not (checks or raises) or run.step < len(case.children) - 1:
            return None
        assert run.trace is not None
        case = settling.without_idle_names(case, named, checks)
        return Draft(
            name_for(case, self._reasons(choice.required, run), run.error, message),
            case,
            checks,
            raises,
            message,
            min(discovery.rung, self._ranking.rank(case)[2]),
            "files" in run.trace.unsteady
            or any(wrote or is_inside(path) for path, wrote in run.touched),
            tuple(dict.fromkeys(run.changed)),
        )

    def _shrink(self, case: Node, required: int, until: float) -> Node:
        first = self._run(case)
        fuel = max(FUEL, 2 * (MAX_FUEL - self._catalogue.subject.recorder.fuel_left))

        def holds(smaller: Node) -> bool:
            if smaller.children[-1].kind in nodes.GIVENS:
                return False
            run = self._run(smaller, PLAIN, fuel)
            same_end = run.error is None or (
                type(run.error) is type(first.error) and run.step == len(smaller.children) - 1
            )
            return run.verdict <= first.verdict and same_end and not required & ~run.mask

        return Shrinker(self._catalogue, holds, lambda: monotonic() < until).shrink(case)

    def _nameable(self, error: BaseException) -> Node | None:
        references = filter(None, map(self._catalogue.reference, type(error).__mro__))
        return Node(nodes.REF, next(references))

    def _reasons(self, required: int, run: Run) -> list[Goal]:
        """Conditions that few other tests meet tell this one apart best."""
        goals = self._catalogue.subject.goals
        telling = [
            number
            for number in ids_of(run.mask)
            if goals.items[number].text
            and (goals.items[number].kind != kinds.BRANCH or not goals.deciders[number])
            and (goals.items[number].kind != kinds.LINE or required >> 8 * number & 1)
        ]
        telling.sort(
            key=lambda n: (
                -self._times_hit[n],
                required >> 8 * n & 1,
                goals.items[n].outcome is not False,
                n,
            )
        )
        return [goals.items[number] for number in telling]


def _import_test(catalogue: Catalogue) -> Draft:
    """With nothing to call, what the module defines is what there is to check."""
    subject = catalogue.subject
    module = nodes.let("module", nodes.ref(subject.name))
    checks: list[Node] = []
    for name, value in vars(subject.module).items():
        if is_name(name) and name[0] != "_" and len(checks) < MAX_CONSTANTS and not callable(value):
            spelled = literal(value)
            if (
                spelled
                and spelled.kind != nodes.REF
                and "/" not in repr(spelled)
                and len(repr(spelled)) < 900
            ):
                operator = "is" if value is None or type(value) is bool else "=="
                checks.append(
                    Node(nodes.OPERATOR, operator, (nodes.attr(nodes.var("module"), name), spelled))
                )
    named = Node(
        nodes.OPERATOR,
        "==",
        (nodes.attr(nodes.var("module"), "__name__"), nodes.const(subject.name)),
    )
    return Draft("test_module_defines", nodes.case([module]), (*checks, named))
