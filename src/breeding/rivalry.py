"""The other oracle for authored tests and their variants: does another version do the same?"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from ..execution import outcome as verdicts
from ..instrument.goals import LINE
from ..sandbox.twin import Twin
from ..subject.locate import Rival
from ..subject.overlay import NotThere
from .facts import HOLE
from .finishing import Finisher
from .messages import Baseline, Departed
from .parents import Parent, Parents
from .scoring import limits_of
from .scripts import Steps
from .stage import STATE, UNLIMITED, Key, Outcome, Stage, function_of
from .trials import Script, Trials

SET_UP_SECONDS = 60.0  # the twin's pytest may still be starting
MAX_SHOWN = 300
_PRIVATE = re.compile(r"(?<!self)\._[a-zA-Z]|\b(patch|setattr)\b.*['\"]_|\bhash\(|\bid\(")


class Seen(NamedTuple):
    """What came of one run, in a form that another process can read."""

    error: str  # its class, and its message if that is deliberate
    step: int
    facts: dict[Key, str]
    is_void: bool  # it was cut short, or uses what this version does not have
    is_accident: bool = False


class _Question(NamedTuple):
    test: Baseline
    steps: Steps | None  # None for the test as it is
    needed: list[Key] | None = None  # if any, the answer is the script as a test of these facts


def answers_of(stage: Stage) -> Callable[[_Question], object]:
    """In the twin."""
    trials, parents = Trials(stage, lambda: True), Parents(stage)
    numbers = {item.nodeid: number for number, item in enumerate(stage.items)}
    finisher = Finisher(trials, stage.own_names)

    def answer(question: _Question) -> object:
        if question.test.name not in numbers:
            return None
        test = question.test._replace(item=numbers[question.test.name])
        if question.steps is None:
            return _seen(
                stage, trials, stage.original(stage.items[test.item], SET_UP_SECONDS, UNLIMITED)
            )
        if not (parent := parents.read(test)):
            return None
        script = trials.run(parent, question.steps)
        if question.needed is None:
            return _seen(stage, trials, script.outcome)
        return finisher.written(script, question.needed)

    return answer


class Rivalry:
    """Each cause is reported once, and only if both versions repeat what they did."""

    def __init__(self, trials: Trials, twin: Twin, rival: Rival) -> None:
        self._trials, self._stage, self._twin = trials, trials.stage, twin
        self.agreed: set[str] = set()  # the tests that pass on both, which alone are evidence
        goals = self._stage.subject.goals.items

        def goals_of(scope: str, lines: Collection[int]) -> set[int]:
            own = (n for n, g in enumerate(goals) if g.kind == LINE and g.scope)
            own = (n for n in own if f"{goals[n].scope}.".startswith(f"{scope}." * bool(scope)))
            return {
                n
                for n in own
                if not lines or any(goals[n].line <= x <= goals[n].end_line for x in lines)
            }

        self._open = {each.scope: goals_of(each.scope, each.lines) for each in rival.causes}
        self._accepted = {
            goal for each in rival.accepted for goal in goals_of(each.scope, each.lines)
        }

    @property
    def goals(self) -> set[int]:
        """The changed lines through which no difference has been seen."""
        return {goal for goals in self._open.values() for goal in goals}

    def of_test(self, test: Baseline) -> Iterator[Departed]:
        """One that passes on only one version."""
        stage, item = self._stage, self._stage.items[test.item]
        if not (test.problem or self._causes(test.goals)):
            return

        def both() -> tuple[Seen | None, Seen, Outcome]:
            old = self._twin.ask(_Question(test, None), 2 * SET_UP_SECONDS)
            outcome = stage.original(item, SET_UP_SECONDS, UNLIMITED)
            return old, _seen(stage, self._trials, outcome), outcome

        old, new, outcome = both()
        if old and not (old.error or new.error):
            self.agreed.add(test.name)
        elif _PRIVATE.search(_source_of(item)):
            return  # it may fail for any change of what is private
        if old and not old.is_void and not outcome.is_spoilt and bool(old.error) != bool(new.error):
            if both()[:2] == (old, new) and (causes := self._causes(outcome.goals)):
                sides = (
                    f"fails with {each.error}" if each.error else "passes" for each in (old, new)
                )
                yield self._departed(causes, f"# {test.name}", *sides)

    def of_script(self, script: Script, finisher: Finisher) -> Iterator[Departed]:
        if self._contrast(script):
            script = finisher.shrunk(script, lambda each: bool(self._contrast(each)))
            again = self._trials.run(script.parent, script.steps)
            if (found := self._contrast(script)) and found == self._contrast(again):
                keys, old, new = found
                test = self._ask(script.parent, script.steps, keys)
                source = "\n".join(each.text for each in script.steps)
                said = f"# as in {script.parent.test.name}\n{source}"
                yield self._departed(self._causes(script.outcome.goals), said, old, new)._replace(
                    test=test
                )

    def _contrast(self, script: Script) -> tuple[list[Key], str, str] | None:
        steps, new = script.steps, _seen(self._stage, self._trials, script.outcome)
        if not self._causes(script.outcome.goals) or new.is_void or new.step < 0:
            return None
        if any(_PRIVATE.search(each.text) for each in steps):
            return None
        old: Seen | None = self._ask(script.parent, steps)
        if not old or old.is_void or old.step < 0 or (old.is_accident and new.is_accident):
            return None
        if old.error or new.error:
            sides = [
                f"raises {each.error}" if each.error else "raises nothing" for each in (old, new)
            ]
            is_last = max(old.step, new.step) == len(steps) - 1 == old.step
            return ([], sides[0], sides[1]) if old.error != new.error and is_last else None
        for key, value in sorted(old.facts.items(), key=lambda each: each[0][0] == STATE):
            if new.facts.get(key, value) != value:
                place = key[1].replace(HOLE, steps[key[0]].text)
                return [key], f"{place} is {value}", f"{place} is {new.facts[key]}"
        return None

    def _ask(self, parent: Parent, steps: Steps, needed: list[Key] | None = None) -> Any:
        return self._twin.ask(_Question(parent.test, steps, needed), limits_of(parent.test)[0] + 2)

    def _causes(self, goals: Collection[int]) -> list[str]:
        if not self._accepted.isdisjoint(goals):
            return []
        found = [scope for scope, own in self._open.items() if not own.isdisjoint(goals)]
        return [scope for scope in found if scope] or found

    def _departed(self, causes: list[str], source: str, old: str, new: str) -> Departed:
        for scope in causes:
            del self._open[scope]
        return Departed(causes, source, old[:MAX_SHOWN], new[:MAX_SHOWN])


def _seen(stage: Stage, trials: Trials, outcome: Outcome) -> Seen:
    error = outcome.error
    if error is None:
        return Seen("", outcome.step, outcome.facts, outcome.is_spoilt)
    files = [frame.f_code.co_filename for frame, _ in verdicts.frames_of(error)]
    is_outside = stage.subject.path not in files
    is_lacking = isinstance(error, NotThere | ImportError) or (
        is_outside and isinstance(error, verdicts.WRONG_TYPE)
    )
    is_deliberate = trials.is_raised(error)
    said = (
        f"{type(error).__name__}({verdicts.describe(error)!r})"
        if is_deliberate
        else type(error).__name__
    )
    return Seen(said, outcome.step, {}, outcome.is_spoilt or is_lacking, not is_deliberate)


def _source_of(item: Any) -> str:
    try:
        return inspect.getsource(function_of(item))
    except (OSError, TypeError):
        return ""
