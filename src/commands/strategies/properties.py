"""Guess at what always holds of a callable's results, and keep the guesses that survive."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from ...execution.mutant_switch import MutantSwitch
from ...subject import catalogue as forms
from ...subject.catalogue import Catalogue, Routine
from ...subject.references import is_private
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node, placeholder
from . import shapes
from .callees import RECEIVER, boundary_use
from .candidates import candidates
from .plan import BEFORE, RESULT, Code, Counterexample, Property
from .trials import ACCEPTED, BROKEN, Trial, Trials

CHECKING_DRAWS = 1000  # ten times what one run of the written test makes
FEWEST_CHECKS = 100  # with fewer, as when time runs out, a property is not written
MOST_LAWS = 3  # of one callable, unless a model proposed more
MUTANT_DRAWS, MOST_MUTANTS = 12, 60  # in which to look for a fault that breaks a property
FEW_RESULTS = 20
MOST_ROUND_TRIPS = 1  # a second inverse says little more
CHANGE_DRAWS = 60  # enough to see whether a callable ever changes its argument
SHRINKING_DRAWS = 200  # in which to look for a smaller counterexample
_MUTABLE = (nodes.LIST, nodes.DICT, nodes.SET)
_VALUES = (int, float, str, bytes, tuple, list, dict, set, frozenset)
# A proposed property ends up in a test that runs unconfined, so it gets only these.
_BUILTINS = frozenset(
    "abs all any bool bytes dict divmod enumerate float frozenset int isinstance len list max min"
    " ord chr range repr reversed round set sorted str sum tuple type zip".split()
)
_MODULES = frozenset({"math", "re"})


class Checker:
    def __init__(
        self, trials: Trials, catalogue: Catalogue, shape: Node, examples: Sequence[Node]
    ) -> None:
        self.counterexamples: list[Counterexample] = []
        self._trials = trials
        self._catalogue = catalogue
        self._shape = shape
        self._examples = examples
        self._first = trials.callee.variables[0]

    def properties(self, seen: Sequence[Trial], proposed: Sequence[str]) -> list[Property]:
        """Those that hold, and that a mutant breaks. `seen` are calls that returned."""
        kinds = list(dict.fromkeys(type(trial.result) for trial in seen))
        checks = (_proposal(text, self._trials, self._catalogue) for text in proposed)
        claims = (
            Property(f"keeps_proposed_rule_{number}", check, proposed=True)
            for number, check in enumerate(checks, 1)
            if check
        )
        found = [claim for claim in claims if self._survives(claim) and self._is_telling(claim)]
        if type(None) not in kinds and self._changes_its_argument():
            found += islice(filter(self._is_law, self._round_trips(kinds)), MOST_ROUND_TRIPS)
            found += filter(self._is_law, self._idempotence(kinds))
        first = self._examples[0].children[0]
        kind = (
            type(first.value)
            if first.kind == nodes.CONST
            else list
            if first.kind == nodes.LIST
            else object
        )
        guesses = candidates(self._trials.callee, kind, kinds) if _vary(seen) else ()
        simple = chain(guesses, self._unchanged())
        return [*found, *islice(filter(self._is_law, simple), max(MOST_LAWS - len(found), 0))]

    def _is_law(self, claim: Property) -> bool:
        trials = self._trials
        is_likely = all(trials.run(row, claim).held for row in self._examples)
        return (
            is_likely and not trials.is_late and self._is_telling(claim) and self._survives(claim)
        )

    def _is_telling(self, claim: Property) -> bool:
        """Whether a planted fault breaks it, other than one that takes the result away."""
        trials, switch = self._trials, self._switch
        rows = [*self._examples, *(row for row, _ in trials.draws(self._shape, MUTANT_DRAWS))]
        rows, errors = [row for row in rows if trials.run(row, claim).held], dict(trials.errors)
        try:
            with switch.code(planted=True):
                for row in rows:
                    reached = switch.record()
                    trials.run(row, claim)
                    for mutant in sorted(reached - self._garbling)[:MOST_MUTANTS]:
                        switch.switch_on(mutant)
                        trial = trials.run(row, claim)
                        if trial.held is False and trial.result is not None:
                            return True
                    if trials.is_late:
                        break
        finally:
            trials.errors = errors
        return False

    @cached_property
    def _switch(self) -> MutantSwitch:
        return MutantSwitch(self._catalogue.subject)

    @cached_property
    def _garbling(self) -> set[int]:
        """Mutants that stick letters to a text, which breaks even an accidental rule about it."""
        source = self._catalogue.subject.source.split("\n")
        faults = (each.describe(source) for each in self._switch.mutants)
        return {number for number, fault in enumerate(faults) if "XX" in fault.replacement}

    def _unchanged(self) -> Iterator[Property]:
        callee = self._trials.callee
        names = [
            variable
            for index, (slot, variable) in enumerate(zip(*callee[1:3], strict=True))
            if "*" not in slot
            and any(row.children[index].kind in _MUTABLE for row in self._examples)
        ]
        if names:
            values = f"({', '.join(names)})"
            what = names[0].strip("_") if len(names) == 1 else "its_arguments"
            yield Property(f"leaves_{what}_unchanged", Code(f"{values} == {BEFORE}"), values)

    def _changes_its_argument(self) -> bool:
        """Or every identity function would be its inverse."""
        claim = Property("", Code(f"{RESULT} != {self._first}"))
        return any(trial.held for _, trial in self._trials.draws(self._shape, CHANGE_DRAWS, claim))

    def _idempotence(self, kinds: list[type]) -> Iterator[Property]:
        callee = self._trials.callee
        # A predicate, or a function with one answer, is idempotent only by accident.
        claim = Property("", Code(f"type({RESULT}) is type({self._first})"))
        draws = [trial for _, trial in self._trials.draws(self._shape, CHANGE_DRAWS, claim)]
        answers = {repr(t.result) for t in draws if t.held and type(t.result) in _VALUES}
        if bool not in kinds and len(answers) > 2 and "*" not in callee.slots[0]:
            again = callee.call(RESULT)
            yield Property("is_idempotent", again._replace(source=f"{again.source} == {RESULT}"))

    def _round_trips(self, kinds: list[type]) -> Iterator[Property]:
        own = self._trials.callee.routine
        for other in self._catalogue.routines:
            if other.private or other.name.startswith("__") or bool in kinds:
                continue
            needs = _required(other)
            if other.form == forms.FUNCTION and needs <= 1 and other.signature.positional:
                back = Code(f"{placeholder(0)}({RESULT})", (other.reference,))
            elif other.form == forms.METHOD and not needs and other.owner in kinds:
                back = Code(f"{RESULT}.{other.name}()")
            else:
                continue
            if not boundary_use(self._catalogue, [other.scope]):
                name = "is_its_own_inverse" if other is own else f"is_undone_by_{other.name}"
                yield Property(name, back._replace(source=f"{back.source} == {self._first}"))

    def _survives(self, claim: Property) -> bool:
        trials, checks = self._trials, 0
        known = ((row, trials.run(row, claim)) for row in self._examples)
        for source in (known, trials.draws(self._shape, CHECKING_DRAWS, claim)):
            for row, trial in source:
                if trial.verdict == BROKEN or (trial.verdict == ACCEPTED and not trial.held):
                    if claim.proposed and trial.held is False:
                        self.counterexamples.append(Counterexample(claim, self._least(claim, row)))
                    return False
                checks += trial.verdict == ACCEPTED
                if checks >= FEWEST_CHECKS and trials.is_late:
                    return True
        return checks >= FEWEST_CHECKS

    def _least(self, claim: Property, row: Node) -> Node:
        draws = self._trials.draws(self._shape, SHRINKING_DRAWS, claim)
        failing = [row, *(other for other, trial in draws if trial.held is False)]
        return min(failing, key=lambda each: (shapes.size(each), len(ascii(each))))


def _vary(seen: Sequence[Trial]) -> bool:
    """Of a handful of results, such as verdicts or check digits, any simple law holds by chance."""
    plain = [trial.result for trial in seen if type(trial.result) in (*_VALUES, bool, type(None))]
    return not plain or len(set(map(repr, plain))) > FEW_RESULTS


def _required(routine: Routine) -> int:
    listed = routine.signature.positional + routine.signature.keyword_only
    return sum(parameter.default is NO_DEFAULT for parameter in listed)


def _proposal(text: str, trials: Trials, catalogue: Catalogue) -> Code | None:
    """A model's expression in our variables, if it uses the result and nothing unsafe."""
    callee, subject = trials.callee, catalogue.subject
    spoken = ("self" if slot == RECEIVER else slot.lstrip("*") for slot in callee.slots)
    variables = {RESULT: RESULT, **dict(zip(spoken, callee.variables, strict=True))}
    try:
        tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError, RecursionError):
        return None
    parts = list(ast.walk(tree))
    local = {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    spelled = {part.id for part in parts if isinstance(part, ast.Name)}
    if RESULT not in spelled and callee.routine.name not in spelled:
        return None
    references: list[str] = []
    for part in parts:
        if isinstance(part, ast.NamedExpr | ast.Lambda | ast.Await | ast.Yield | ast.YieldFrom):
            return None
        if isinstance(part, ast.Attribute) and part.attr.startswith("_"):
            return None
        if not isinstance(part, ast.Name) or part.id in local:
            continue
        name = part.id
        is_own = name in vars(subject.module) and not is_private(name) and name[:2] != "__"
        if name in variables:
            part.id = variables[name]
        elif name in _MODULES or (is_own and _is_harmless(name, catalogue)):
            references.append(f"{name}:" if name in _MODULES else f"{subject.name}:{name}")
            part.id = placeholder(len(references) - 1)
        elif name not in _BUILTINS or is_own:
            return None
    return Code(ast.unparse(tree), tuple(references))


def _is_harmless(name: str, catalogue: Catalogue) -> bool:
    """Whether it is plain data, or is defined in the module and stays within the process."""
    value = vars(catalogue.subject.module)[name]
    if type(value) in _VALUES:
        return True
    is_defined = getattr(value, "__module__", None) == catalogue.subject.name
    return is_defined and not boundary_use(catalogue, [name])
