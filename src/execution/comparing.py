"""Runs each case on two versions of the module. A difference is a goal like any other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from random import Random
from traceback import format_exc
from typing import NoReturn

from ..instrument.goals import BRANCH, LINE, Goal, mask_of
from ..sandbox.confinement import Confinement
from ..sandbox.twin import Twin
from ..subject.load import load
from ..subject.loaded import Subject
from ..subject.locate import LoadError, Rival, Target, make_importable
from ..testcase import nodes
from ..testcase.nodes import Node
from . import outcome
from .executor import FUEL, MAX_FUEL, PLAIN, Executor
from .mutant_switch import MutantSwitch
from .outcome import Run
from .readings import pinning
from .surface import Alteration, alterations
from .witness import Behaviour, Departure, Witness, departure

MAX_HANGS = 20  # looked into; each takes a full tank of fuel
MAX_HANGING_NUMBER = MAX_FUEL // 10  # with a larger input, one version may just be the slower
ANSWER_SECONDS, IMPORT_SECONDS = 1.5, 120.0  # the first is less than a worker waits for its fork
# A line's faults are tried with every case at first, and then ever more seldom.
EAGER_TRIES, LATER_TRIES = 40, 3
ENOUGH_SHOWN = 3  # cases, since the search may keep none of the first two
_ACCIDENTS = {outcome.COMPLAINED, outcome.CRASHED}
# These give what is the process's own.
_OF_THE_PROCESS = {(nodes.ATTR, "fileno"), (nodes.REF, "builtins:id")}


class Changed:
    """An objective that only the comparing executor meets. Running more of its lines is nearer."""

    is_crash = False

    def __init__(self, subject: Subject, scope: str, lines: Collection[int], text: str) -> None:
        """With no scope it is about the whole module."""
        items = subject.goals.items
        inside = [
            n
            for n, g in enumerate(items)
            if g.scope and f"{g.scope}.".startswith(f"{scope}." * bool(scope))
        ]
        on_lines = [n for n in inside if items[n].kind == LINE]
        self.lines = [
            n for n in on_lines if any(items[n].line <= x <= items[n].end_line for x in lines)
        ]
        self.lines = self.lines or on_lines
        self.steps, self.mask = inside, mask_of(self.lines)
        first = items[self.lines[0]] if self.lines else Goal(LINE, 1, 1, scope, None, "")
        self.goal = Goal(BRANCH, first.line, first.end_line, scope, True, text)

    def distance(self, run: Run, trail: Sequence[int]) -> float:
        reached = (run.mask & self.mask).bit_count()
        return 2 - reached / len(self.lines) / 2 if reached else 3.0

    def progress(self, run: Run, trail: Sequence[int]) -> tuple[int, str]:
        return self.goal.line, "both versions agree"


class Differing(Changed):
    """That a case which runs one function's changed lines behaves differently."""


class Showing(Changed):
    """That the versions agree on a case in which a fault on one changed line would have shown."""


def objectives_of(subject: Subject, rival: Rival) -> list[Changed]:
    """One for each cause, in their order, and then one for each line that needs evidence."""
    found: list[Changed] = [
        Differing(subject, cause.scope, cause.lines, "the versions differ")
        for cause in rival.causes
    ]
    for cause in rival.causes:
        for line in cause.lines * cause.needs_evidence:
            showing = Showing(subject, cause.scope, [line], "a fault here would show")
            items = subject.goals.items
            if any(items[n].line <= line <= items[n].end_line for n in showing.lines):
                showing.steps = showing.lines = showing.lines[-1:]
                found.append(showing)
    return found


def serve_as_twin(twin: Twin, target: Target, confinement: Confinement, scratch: str) -> NoReturn:
    """`target` is the other version's."""
    try:
        make_importable(target)
        pinning.begin_import(target.module)
        witness = Witness(load(target), confinement, scratch)
    except BaseException as error:
        said = str(error).partition("\n")[0] if isinstance(error, LoadError) else format_exc()
        twin.serve(lambda question: said, lambda: None)

    def answer(question: list[str] | tuple[Node, int]) -> object:
        if isinstance(question, list):
            return witness.surface(question)
        try:
            return witness.behaviour(*question)[1]
        finally:
            witness.wait_for_next()

    twin.serve(answer, witness.enter)


class ComparingExecutor(Witness):
    """A difference counts only if each version, asked again, does just as it did."""

    def __init__(
        self, subject: Subject, confinement: Confinement, scratch: str, twin: Twin, rival: Rival
    ) -> None:
        super().__init__(subject, confinement, scratch)
        self.counts: Callable[[Node], bool] = lambda case: True  # whether users could do the same
        self.is_meant: Callable[[Node], bool] = lambda case: True  # whether its types are
        self.is_misuse: Callable[[Node], bool] = lambda case: False  # against an annotation
        self.latest: tuple[Behaviour, Departure] | None = None  # the old one's, where they differed
        self._twin, self._rival = twin, rival
        self._switch = MutantSwitch(subject)
        accepted = (Changed(subject, each.scope, each.lines, "") for each in rival.accepted)
        self._accepted = mask_of(line for each in accepted for line in each.lines)
        self._tries, self._shown = Counter[int](), Counter[int]()
        self._rng, self._hangs = Random(0), 0

    @property
    def changed(self) -> int:
        """The mask of the lines that the search should keep to."""
        return mask_of(n for each in self.objectives.values() for n in vars(each)["lines"])

    def altered(self) -> list[Alteration]:
        """Raises LoadError if the other version cannot be imported."""
        names = list(self._rival.names)
        old = self._twin.ask(names, IMPORT_SECONDS)
        if not isinstance(old, dict):
            cause = (old or "its process ended").strip().splitlines()[-1]
            raise LoadError(f"The other version of {self.subject.name} cannot be imported: {cause}")
        return list(alterations(old, self.surface(names)))

    def run(
        self,
        case: Node,
        mode: int = PLAIN,
        fuel: int = FUEL,
        *,
        thorough: bool = False,
        inspect: Callable[[Run], None] | None = None,
    ) -> Run:
        if mode != PLAIN or inspect or not case.parts or not _is_portable(case):
            return Executor.run(self, case, mode, fuel, thorough=thorough, inspect=inspect)
        run, new = self.behaviour(case, fuel, lambda run: any(self._met(run, Differing)))
        if (
            new.is_void
            or run.mask & self._accepted
            or (new.is_endless and self._hangs >= MAX_HANGS)
        ):
            return run
        if not (old := self._other(case, fuel)) or old.is_void:
            return run
        goals: list[int] = []
        if not departure(old, new):
            goals = list(self._shown_by(case, run, new, fuel)) if run.writable else []
        elif self._is_real(case, old, new):
            goals = list(self._met(run, Differing))
            goals = [goal for goal in goals if self.objectives[goal].goal.scope] or goals
            run.verdict, run.starved = outcome.RAISED if run.error else outcome.RETURNED, False
            if {old.verdict, new.verdict} & _ACCIDENTS:
                run.verdict = outcome.COMPLAINED  # so that a plainer case takes its place
        for goal in goals:
            run.mask |= 1 << 8 * goal
            run.distances.pop(goal, None)
        return run

    def _met(self, run: Run, kind: type[Changed]) -> Iterator[int]:
        for goal, objective in self.objectives.items():
            if isinstance(objective, kind) and run.mask & objective.mask:
                yield goal

    def _other(self, case: Node, fuel: int) -> Behaviour | None:
        origins = self._rival.origins
        found = self._twin.ask((_moved(case, origins) if origins else case, fuel), ANSWER_SECONDS)
        return found if isinstance(found, Behaviour) else None

    def _shown_by(self, case: Node, run: Run, seen: Behaviour, fuel: int) -> Iterator[int]:
        goals = [goal for goal in self._met(run, Showing) if self._shown[goal] < ENOUGH_SHOWN]
        goals = [
            g
            for g in goals
            if self._tries[g] < EAGER_TRIES or self._rng.random() < LATER_TRIES / self._tries[g]
        ]
        if not goals or (_meddles(case) and not self.counts(case)):
            return
        self._tries.update(goals)
        with self._switch.code(planted=True):
            reached = self._switch.record()
            self.behaviour(case, fuel, lambda run: False)
            for goal in goals:
                span = self.objectives[goal].goal
                mutants = [
                    m
                    for m in sorted(reached)
                    if span.line <= self._switch.mutants[m].line <= span.end_line
                ]
                if not mutants or any(
                    self._is_noticed(mutant, case, seen, fuel) for mutant in mutants
                ):
                    self._shown[goal] += 1
                    yield goal

    def _is_noticed(self, mutant: int, case: Node, seen: Behaviour, fuel: int) -> bool:
        self._switch.switch_on(mutant)
        return departure(seen, self.behaviour(case, fuel)[1]) is not None

    def _is_real(self, case: Node, other: Behaviour, own: Behaviour) -> bool:
        """Not if both reject a guessed input, nor if either would not do the same again."""
        is_reversed = self._rival.is_newer
        old, new = (own, other) if is_reversed else (other, own)
        verdicts = {old.verdict, new.verdict}
        if all(each.is_endless or each.verdict in _ACCIDENTS for each in (old, new)):
            if outcome.CRASHED in verdicts:
                return False
        if self.is_misuse(case):
            return False
        kinds = {part.kind for part in nodes.walk(case)}
        if (
            nodes.PATCH in kinds and old.error and new.error
        ):  # each may trip over the fake elsewhere
            return False
        if not self.counts(case) and (verdicts & _ACCIDENTS or _meddles(case)):
            return False  # a private call may find the way, but only if both versions take it
        # Which error a wrong type ends in, or that it once got through, is not behaviour.
        if new.is_wrong_type and new.verdict == outcome.CRASHED and not self.is_meant(case):
            return False
        if old.is_wrong_type and old.is_outside:
            return False  # the case uses something that only the new version has
        if new.error == "builtins:AttributeError" and new.is_outside:
            return False  # what has gone is told by its name, if callers could count on it
        self._hangs += old.is_endless or new.is_endless
        runs = [(self._other(case, MAX_FUEL), self.behaviour(case, MAX_FUEL)[1])]
        other, own = runs[0][0] or other, runs[0][1]
        if other.is_endless or own.is_endless:
            is_steady = not _has_large_number(case)
        else:
            again = self._other(case, MAX_FUEL), self.behaviour(case, MAX_FUEL)[1]
            is_steady = bool(again[0]) and runs[0] == again
        old, new = (own, other) if is_reversed else (other, own)
        found = departure(old, new) if is_steady and not (old.is_void or new.is_void) else None
        if found and not (_hashes(case) and found.old.lstrip("-").isdigit()):
            self.latest = old, found
            return True
        return False


def _meddles(case: Node) -> bool:
    kinds = nodes.PATCH, nodes.TWEAK, nodes.ASSIGN, nodes.STANDIN, nodes.VERBATIM
    return any(part.kind in kinds for part in nodes.walk(case))


def _moved(node: Node, origins: dict[str, str]) -> Node:
    """With each name as the other version has it."""
    if node.kind in (nodes.REF, nodes.SUBCLASS, nodes.PATCH):
        module, _, name = node.value.partition(":")
        home = origins.get(f"{module}:{name.partition('.')[0]}") or origins.get(module, module)
        node = node._replace(value=f"{home}:{name}")
    return nodes.with_children(node, (_moved(child, origins) for child in node.children))


def _is_portable(case: Node) -> bool:
    """A stub that tells callers apart by their line would answer the other version differently."""
    for part in nodes.walk(case):
        if part.kind == nodes.STUB and len({answer.value for answer in part.children}) > 1:
            return False
        if part.kind in (nodes.ATTR, nodes.REF) and part[:2] in _OF_THE_PROCESS:
            return False
    return True


def _hashes(case: Node) -> bool:
    """A hash may come from an address, and its value is never promised."""
    names = (part.value for part in nodes.walk(case) if part.kind in (nodes.REF, nodes.ATTR))
    return any(name in ("builtins:hash", "__hash__") for name in names)


def _has_large_number(case: Node) -> bool:
    numbers = (part.value for part in nodes.walk(case) if part.kind == nodes.CONST)
    return any(type(each) in (int, float) and abs(each) > MAX_HANGING_NUMBER for each in numbers)
