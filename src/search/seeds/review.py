"""A second look at a model's test: where it turned away, and whether the model guessed right."""

from __future__ import annotations

import reprlib
from unittest.mock import NonCallableMock

from ...execution.executor import MAX_FUEL, OBSERVED, PLAIN, Executor
from ...execution.outcome import RETURNED, Run
from ...instrument.goals import Goal, ids_of
from ...testcase import nodes
from ...testcase.nodes import Node
from ..link import Disagreement, Seed, SeedOutcome

MAX_SHOWN = 120  # characters of one value, for a line of a report or a prompt


def reviewed(executor: Executor, seed: Seed, outcome: SeedOutcome) -> SeedOutcome:
    """`seed` must be the case as the model wrote it, or its expectations would not apply."""
    if seed.expected and not outcome.error:
        outcome = outcome._replace(disagreements=disagreements(executor, seed))
    if seed.goal >= 0 and seed.goal not in outcome.gained:
        line, values = _turning(executor, seed.case, executor.subject.goals.items[seed.goal])
        outcome = outcome._replace(turned_at=line, turned_on=values)
    return outcome


def disagreements(executor: Executor, seed: Seed) -> tuple[Disagreement, ...]:
    found = []
    # Named, so that a lazy value is not driven. No identifier can collide with these names.
    steps = [
        nodes.let(f"{side} {index}", node)
        for index, claim in enumerate(seed.expected)
        for side, node in zip(("actual", "expected"), claim, strict=True)
    ]

    def compare(run: Run) -> None:
        goals = executor.subject.goals.items
        if run.verdict != RETURNED or not any(goals[goal].scope for goal in ids_of(run.mask)):
            return
        for index, (place, _) in enumerate(seed.expected):
            actual, expected = run.variables[f"actual {index}"], run.variables[f"expected {index}"]
            if _differs(actual, expected):
                found.append(Disagreement(seed.case, place, _shown(expected), _shown(actual)))

    executor.run(nodes.extended(seed.case, *steps), PLAIN, MAX_FUEL, inspect=compare)
    return tuple(found)


def _differs(actual: object, expected: object) -> bool:
    # What a mock answers says nothing about the module.
    if issubclass(type(actual), NonCallableMock):
        return False
    try:
        return (actual == expected) is False
    except (Exception, SystemExit):
        return False


def _turning(executor: Executor, case: Node, goal: Goal) -> tuple[int, str]:
    """The condition nearest before the goal, in its function, and the values that it saw."""
    found = [(0, "")]

    def look(run: Run) -> None:
        assert run.trace is not None
        goals = executor.subject.goals.items
        seen = [
            entry
            for entry in run.trace.log
            if entry[2] >= 0 and goals[entry[2]].scope == goal.scope and entry[1] <= goal.end_line
        ]
        if seen:
            what, line, _, first, second = max(reversed(seen), key=lambda entry: entry[1])
            values = {"truth": [first], "match": [first], "call": [second]}.get(what)
            found.append((line, f" {what} ".join(map(_shown, values or [first, second]))))

    executor.run(case, OBSERVED, inspect=look)
    return found[-1]


def _shown(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = MAX_SHOWN
    shortener.maxlist = shortener.maxtuple = shortener.maxdict = shortener.maxset = MAX_SHOWN
    try:
        text = shortener.repr(value)
    except (Exception, SystemExit):
        text = f"<{type(value).__name__}>"
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if len(text) <= MAX_SHOWN else f"{text[: MAX_SHOWN - 3]}..."
