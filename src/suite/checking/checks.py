"""Decides what a test asserts: what its last step did, and does every time."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from logging import LogRecord
from typing import NamedTuple

from ...execution.executor import GLANCED, MAX_FUEL, OBSERVED, Executor
from ...execution.outcome import RAISED, Run
from ...execution.readings import Variation, varied
from ...execution.trace import Trace
from ...testcase import nodes
from ...testcase.helpers import is_fixture_node
from ...testcase.nodes import Node
from ...testcase.pins import PROCESS, SEED
from ..observing.logged import listening
from ..observing.scene import (
    CHANGED,
    ECHO,
    FOREGONE,
    MINOR,
    OWN_TYPE,
    PRIVATE,
    RETURNED,
    STRONG,
    TYPE_ONLY,
    UNCHANGED,
    UNRELATED,
    Heard,
    Observation,
)
from ..observing.table import KINDS, Observer
from .gains import as_gains
from .steadying import steadied

OTHER_TICK = 0.013
OTHER_SEEDS = 3
RANDOM_REPEATS = 12  # a coin that is tossed agrees with itself this often once in 2,000 tests
MAX_WEAK_CHECKS = 3  # of one kind
MAX_REPEATED_NODES = 6  # a value this small fits on its line, and is clearer than a name


class Behaviour(NamedTuple):
    case: Node  # with what it reads of the clock, randomness and the process pinned
    run: Run
    checks: list[Observation]
    spare: list[Observation]  # all that is steady, the checks included
    message: str | None


class Purpose(NamedTuple):
    """What the source says of the call that a test is about."""

    is_construction: bool
    is_procedure: bool
    attributes: frozenset[str]


class Checker:
    def __init__(self, observer: Observer, executor: Executor, beat: Callable[[], None]) -> None:
        self._observer, self._executor, self._beat = observer, executor, beat
        self._may_warn = "warn(" in executor.subject.source  # a library's warnings are not its own

    def behaviour(self, case: Node, result: str | None, purpose: Purpose) -> Behaviour | None:
        """None if the case does not end the same way each time."""
        run, seen, message = self._observe(case, result, thorough=True)
        if not run.writable or run.trace is None:
            return None
        if (found := steadied(case, self._executor, run, self._beat)) is None:
            return None
        if found.case != case:
            case = found.case
            run, seen, message = self._observe(case, result, thorough=True)
        assert run.trace is not None
        repeats = RANDOM_REPEATS if "threads" in run.trace.unsteady else 1
        # How often a clock is read depends on such things as the level of logging.
        for variation in (*[Variation(tick=OTHER_TICK)] * repeats, *found.variations):
            with varied(variation):
                again, seen_again, other = self._observe(case, result)
            if type(again.error) is not type(run.error) or not again.writable:
                return None
            keys = {observation.key for observation in seen_again}
            seen = [observation for observation in seen if observation.key in keys]
            message = message if other == message else ""
        steady = _steadiness(run)
        if run.error is not None:
            # The wording of Python's errors, and of a library's, changes with their versions.
            is_steady = message and run.verdict == RAISED and steady(nodes.const(message))
            # An exit status alone does not tell one complaint from another.
            said = [o for o in seen if isinstance(run.error, SystemExit) and steady(o.check)][:1]
            return Behaviour(case, run, said, said, message if is_steady else None)
        seen = [o for o in seen if steady(o.check)]
        if any(each.group == SEED for each in run.readings):
            seen = self._chance_last(case, result, seen)
        seen = self._weighed(case, seen, purpose)
        checks = _best(seen)
        spare = [
            o for o in seen if (o.strength < PRIVATE and o.strength != UNRELATED) or o in checks
        ]
        return Behaviour(case, run, checks, spare, None)

    def is_telling(self, case: Node, result: str | None, purpose: Purpose) -> bool:
        """A quick guess at whether the case would get a check of what its last step did."""
        seen = self._weighed(case, self.glance(case, result, MAX_FUEL)[1], purpose)
        return any(observation.strength <= MINOR for observation in seen)

    def _weighed(self, case: Node, seen: list[Observation], purpose: Purpose) -> list[Observation]:
        """With less strength for those that would hold whatever the last step did."""
        seen = [o._replace(strength=FOREGONE) if _is_foregone(o, purpose) else o for o in seen]
        if all(o.about == RETURNED for o in seen):
            return seen
        *steps, last = case.parts
        asked_for = (nodes.let(None, each) for each in nodes.walk(last) if is_fixture_node(each))
        set_up = nodes.with_children(case, [*steps, *asked_for])
        before = self._observe(set_up, None, whole=case)[1]
        same = {o.key for o in before if KINDS[o.about].if_changed}
        # Then what stayed the same is not what the step is about.
        does_more = any(o.about == CHANGED and o.key not in same for o in seen)
        does_more |= MINOR < _strongest(seen, RETURNED) < FOREGONE
        return [
            _as_unchanged(o, case, purpose, does_more) if o.key in same else o
            for o in as_gains(seen, before)
            if not (o.key in same and KINDS[o.about].only_if_changed)
        ]

    def _chance_last(
        self, case: Node, result: str | None, seen: list[Observation]
    ) -> list[Observation]:
        """A value that only this seed gives also changes when the code draws in another way."""
        keys = {observation.key for observation in seen}
        for seed in range(1, OTHER_SEEDS + 1):
            with varied(Variation(seed=seed)):
                again, seen_again, _ = self.glance(case, result, MAX_FUEL)
            if again.error is None:
                keys &= {observation.key for observation in seen_again}
        return [o if o.key in keys else o._replace(strength=max(o.strength, MINOR)) for o in seen]

    def glance(
        self, case: Node, result: str | None, fuel: int
    ) -> tuple[Run, list[Observation], str]:
        """One quick run: its observations, or else its error's message."""
        return self._observe(case, result, mode=GLANCED, fuel=fuel)

    def _observe(
        self,
        case: Node,
        result: str | None,
        thorough: bool = False,
        mode: int = OBSERVED,
        fuel: int = MAX_FUEL,
        whole: Node | None = None,
    ) -> tuple[Run, list[Observation], str]:
        seen: list[Observation] = []
        records: list[LogRecord] = []
        message = ""

        def inspect(run: Run) -> None:
            nonlocal message
            if run.error is not None:
                message = self._observer.message(run.error)
            if run.writable:
                heard = Heard(warned, records[:])
                self._observer.observe(case, whole or case, run, result, heard, seen)

        self._beat()
        with warnings.catch_warnings(record=True) as warned, listening(records):
            if self._may_warn:
                warnings.simplefilter("always")
            run = self._executor.run(case, mode, fuel, thorough=thorough, inspect=inspect)
        return run, seen, message


def said_once(checks: list[Node]) -> tuple[Node, ...]:
    """A long value that two variables hold is spelled out for the first only."""
    holders: dict[str, Node] = {}

    def shortened(check: Node) -> Node:
        if check.value != "==" or check.children[0].kind != nodes.VAR:
            return check
        variable, value = check.children
        is_long = sum(1 for _ in nodes.walk(value)) > MAX_REPEATED_NODES
        first = holders.setdefault(repr(value), variable) if is_long else variable
        return check if first == variable else nodes.with_children(check, (variable, first))

    return tuple(map(shortened, checks))


def _as_unchanged(
    observation: Observation, case: Node, purpose: Purpose, does_more: bool
) -> Observation:
    """That a call left something as it was is of interest only if its code mentions it."""
    read = {part.value for part in nodes.walk(observation.check) if part.kind == nodes.ATTR}
    given = {part.value for part in nodes.walk(case) if part.kind == nodes.KEYWORD}
    given |= {step.children[0].value for step in case.parts if step.kind == nodes.ASSIGN}
    is_related = (not read or read & purpose.attributes) and not does_more
    place = observation.check.children[0] if observation.check.children else nodes.NONE
    is_echo = place.value in given if place.kind == nodes.ATTR else bool(read & given)
    strength = ECHO if is_echo else UNCHANGED if is_related else UNRELATED
    return observation._replace(strength=max(strength, observation.strength))


def _is_foregone(observation: Observation, purpose: Purpose) -> bool:
    """That a class makes its instance, or that a function with no `return` gives None."""
    parts = observation.check.children
    if observation.about != RETURNED or not parts[1:]:
        return False
    if purpose.is_construction:
        return parts[0].value == "builtins:isinstance" and parts[1].kind == nodes.VAR
    return purpose.is_procedure and parts[0].kind == nodes.VAR and parts[-1] == nodes.NONE


def _steadiness(run: Run) -> Callable[[Node], bool]:
    """Rules out what a rerun here cannot show to vary: set order, dates, this machine."""
    assert run.trace is not None
    unsteady = run.trace.unsteady
    if any(each.group == PROCESS and each.place is None for each in run.readings):
        unsteady = unsteady | {"machine"}
    sets = list(_iterated_sets(run.trace))
    year = str(time.gmtime().tm_year)

    def varies(part: Node) -> bool:
        if part.kind == nodes.CONST and type(part.value) in (str, int, float):
            if "machine" in unsteady and part.value:
                return True
            if "clock" in unsteady and year in str(part.value):
                return True
        is_text = part.kind == nodes.CONST and type(part.value) is str
        if not (is_text or part.kind in (nodes.LIST, nodes.TUPLE)):
            return False
        if "threads" in unsteady and len(part.children) > 1:
            return True
        return any(sum(member in repr(part) for member in members) > 1 for members in sets)

    def steady(check: Node) -> bool:
        if any(part.value == "builtins:sorted" for part in nodes.walk(check)):
            # What an object keeps inside may differ in more than order, as a list with gaps does.
            is_kept = any(part.kind == nodes.ATTR for part in nodes.walk(check))
            return "machine" not in unsteady and not (sets and is_kept)
        return not any(map(varies, nodes.walk(check)))

    return steady


def _iterated_sets(trace: Trace) -> Iterator[list[str]]:
    """The members of each set whose order the run may have used, unless all are numbers."""
    for what, _, _, first, second in trace.log:
        used = second if what == "call" and first is not len else ()
        for value in (first,) if what in ("iterate", "unpack") else used:
            if isinstance(value, (set, frozenset)):
                if not all(isinstance(member, (int, float)) for member in value):
                    yield [str(each) for each in value if isinstance(each, (str, int, float))]


def is_clean(checks: list[Observation]) -> bool:
    """Whether they check a value that the call has a say in."""
    return any(check.strength <= UNCHANGED for check in checks)


def _strongest(seen: list[Observation], about: str) -> int:
    return min((o.strength for o in seen if o.about == about), default=ECHO)


def _best(seen: list[Observation]) -> list[Observation]:
    """The strongest of the result and of the effects, without those that another already makes."""
    of_result = _strongest(seen, RETURNED)
    if of_result <= TYPE_ONLY:  # that says little, but it is about the call
        seen = [o for o in seen if o.strength != UNRELATED]
    of_effects = min((o.strength for o in seen if o.about != RETURNED), default=ECHO)
    strongest = min(of_result, of_effects)
    # A bare "no" leaves room for the message that explains it.
    is_refusal = any(o.about == RETURNED and _is_bare_no(o.check) for o in seen)

    def is_wanted(observation: Observation) -> bool:
        strength = observation.strength
        if observation.about != RETURNED:
            return (
                strength
                == of_effects
                <= (MINOR if is_refusal and of_result <= MINOR else strongest)
            )
        return strength == OWN_TYPE or strength == of_result <= max(strongest, TYPE_ONLY)

    implied: set[str | None] = set()
    kept: dict[str, list[Observation]] = {about: [] for about in KINDS}
    for observation in seen:
        if observation.within in implied:
            implied.add(observation.key)
        elif is_wanted(observation):
            implied.add(observation.key)
            kept[observation.about].append(observation)
    best = []
    for about, kind in KINDS.items():
        checks = _asked_once(kept[about][::-1] if kind.latest_first else kept[about])
        is_strong = (of_result if about == RETURNED else of_effects) == STRONG
        best += checks[: kind.most if is_strong else min(kind.most, MAX_WEAK_CHECKS)]
    return best


def _asked_once(checks: list[Observation]) -> list[Observation]:
    """Of the methods that give the same answer, one is enough."""
    firsts: dict[str, Observation] = {}
    for each in checks:
        is_answer = each.check.value == "==" and each.check.children[0].kind == nodes.CALL
        is_long = is_answer and not isinstance(each.check.children[1].value, (int, float))
        firsts.setdefault(repr(each.check.children[1]) if is_long else each.key, each)
    return list(firsts.values())


def _is_bare_no(check: Node) -> bool:
    if check.value != "is" or check.children[0].kind != nodes.VAR:
        return False
    return check.children[1].kind == nodes.CONST and not check.children[1].value
