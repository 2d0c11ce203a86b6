"""Runs scripts, with and without mutants, and says whether two runs would look alike to a test."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ..execution import outcome as verdicts
from .facts import HOLE
from .parents import Parent
from .scoring import limits_of
from .scripts import CELL, HELPED, Steps
from .stage import STATE, Key, Outcome, Stage

_REQUEST = re.compile(r"client\w*(\(\))?\.(get|post|put|patch|delete|open)\(f?['\"]/|\(reverse\(")


@dataclass(eq=False)
class Script:
    """The steps of an authored test or of a variant, with what they gave when they were run."""

    parent: Parent
    steps: Steps
    outcome: Outcome
    mutants: set[int] = field(default_factory=set)  # that it reaches

    @property
    def edits(self) -> int:
        return sum(each.edits for each in self.steps)


class Trials:
    """A place whose value has once differed between two runs of a script is never a fact again."""

    def __init__(self, stage: Stage, in_time: Callable[[], bool]) -> None:
        self.stage, self.in_time = stage, in_time
        self._judge = verdicts.Judge(stage.subject.path, stage.project.has_file, "")
        self._unsteady: set[str] = set()

    def run(self, parent: Parent, steps: Steps, tracing: bool = False) -> Script:
        outcome = self.stage.variant(parent.item, steps, *limits_of(parent.test), tracing)
        if self._unsteady:
            outcome.facts = {k: v for k, v in outcome.facts.items() if k[1] not in self._unsteady}
        return Script(parent, steps, outcome)

    def again(self, script: Script, *mutants: int) -> Outcome:
        if not mutants:
            return self.run(script.parent, script.steps).outcome
        with self.stage.with_mutants(*mutants):
            return self.run(script.parent, script.steps).outcome

    def study(self, script: Script) -> bool:
        """Notes what it compares and which mutants it reaches. Returns whether it repeats."""
        first, again = script.outcome, self.run(script.parent, script.steps, tracing=True).outcome
        first.log = again.log
        if differing := {key[1] for key in differences(first, again) if key[1] != HOLE}:
            self._unsteady |= differing
            first.facts = {k: v for k, v in first.facts.items() if k[1] not in differing}
        with self.stage.with_mutants() as reached:
            self.again(script)
        script.mutants = set(reached)
        return not shows(first, again)

    def showing(self, script: Script, mutants: Sequence[int]) -> list[int]:
        """Those of the mutants on which it would fail."""
        if not shows(script.outcome, self.again(script, *mutants)):
            return []
        if len(mutants) == 1:
            return list(mutants)
        if not self.in_time():
            return []
        half = len(mutants) // 2
        return self.showing(script, mutants[:half]) + self.showing(script, mutants[half:])

    def is_sound(self, script: Script) -> bool:
        """Whether it makes a test: it checks something, and any error is a deliberate one."""
        steps, outcome = script.steps, script.outcome
        if outcome.is_spoilt or not steps or outcome.step != len(steps) - 1:
            return False
        if steps[-1].kind == CELL or any(server_errors(outcome)):
            return False
        if outcome.error is None:
            return steps[-1].kind == HELPED or bool(outcome.facts)
        is_named = type(outcome.error).__qualname__.isidentifier()
        is_assertion = isinstance(outcome.error, AssertionError)
        return self.is_deliberate(script) and is_named and not is_assertion

    def is_deliberate(self, script: Script) -> bool:
        """Of its error. One that escapes from a request is a 500 to the server's users."""
        assert script.outcome.error is not None
        return self.is_raised(script.outcome.error) and not is_request(script)

    def is_raised(self, error: BaseException) -> bool:
        """Whether the project raised it on purpose."""
        return self._judge(error) == verdicts.RAISED


def is_request(script: Script) -> bool:
    """Whether it fails in a request to a test client."""
    return any(server_errors(script.outcome)) or bool(_REQUEST.search(script.steps[-1].text))


def server_errors(outcome: Outcome) -> Iterator[Key]:
    return (key for key, value in outcome.facts.items() if "status" in key[1] and value == "500")


def differences(first: Outcome, other: Outcome) -> list[Key]:
    """The facts of the first that a test would find untrue of the other, its results first."""
    if other.error:
        return []
    known = other.untouched | other.facts
    keys = (key for key, value in first.facts.items() if known.get(key) != value)
    return sorted(keys, key=lambda key: key[0] == STATE)


def shows(first: Outcome, other: Outcome) -> bool:
    """Whether a test that expects the first would fail on the other."""
    if first.error or other.error:
        is_same = isinstance(other.error, type(first.error)) and other.step == first.step
        return not is_same
    return bool(differences(first, other))
