"""The words sent to a model. The golden files under tests/llm_seed/ show each one in full."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..llm_client.styles import PLAIN, STYLES
from ..llm_client.tokens import estimate
from ..search.link import Aim, SeedOutcome
from ..testcase.write.printer import case_source
from .context import excerpt_at
from .outline import Definition, Outline
from .questions import GoalMap
from .salvage import called_as, focused

# A small model does no better with more, and reading the prompt is most of its time.
SHORT_CONTEXT_TOKENS = 900
# No part other than the module's code may take more of a prompt than this.
LARGEST_SHARE = 0.2
LONGEST_VALUES = 300
# The last lines that ran are the ones that show where a test turned away.
LINES_IN_FEEDBACK = 8

EXPLAIN = "Explain in a few sentences what decides this condition. Write no code yet."
MAKE_PLAN = (
    "Now list numbered steps for a test that gets there, with the exact values to use. "
    "Write no code yet."
)
MORE_PLAN = "That plan is thin. Add the steps and the exact values that it lacks."


class Question(NamedTuple):
    aim: Aim
    function: Definition | None
    style: str


class Prompts:
    def __init__(self, module: str, outline: Outline, goals: GoalMap) -> None:
        self._module = module
        self._outline = outline
        self._goals = goals

    def opening(self, question: Question, tokens: int, example: str = "") -> str:
        aim, function, style = question
        short = STYLES[style].wants_arguments
        if short:
            tokens = min(tokens, SHORT_CONTEXT_TOKENS)
        # Asked for arguments, a small model tends to copy any test or value that it is shown.
        closest = None if short else focused(aim.closest, function)
        conditions = [f"- {self._goals.wish(each)}" for each in self._goals.on_the_way(aim.goal)]
        optional = [
            "\n".join(["On the way there:", *conditions]) if conditions else "",
            f"The closest test so far:\n{fenced(case_source(closest))}" if closest else "",
            "" if short else _values(aim),
            f"A test from the project:\n{fenced(example)}" if example and not short else "",
        ]
        parts = [
            f"No test of `{aim.callable}` yet gets to where {self._goals.wish(aim.goal)}.",
            *(part for part in optional if part and estimate(part) <= tokens * LARGEST_SHARE),
            EXPLAIN if STYLES[style].plans else self.request(question),
        ]
        heading = f"From the Python module `{self._module}`:"
        room = tokens - estimate("\n\n".join([heading, fenced(""), *parts]))
        line = self._goals.goals[aim.goal].line
        code = excerpt_at(self._outline, {line: self._goals.mark(aim.goal)}, line, room)
        return "\n\n".join([f"{heading}\n{fenced(code)}", *parts])

    def request(self, question: Question) -> str:
        function = question.function
        if function is None:  # so there are no arguments to ask for
            return STYLES[PLAIN].request.format(module=self._module)
        names = function.parameters
        inputs = f"values of `{names[0]}`" if len(names) == 1 else f"lists [{', '.join(names)}]"
        request = STYLES[question.style].request
        return request.format(module=self._module, called=called_as(function), inputs=inputs)

    def feedback(self, question: Question, problem: str, outcomes: Iterable[SeedOutcome]) -> str:
        """What went wrong, told from the test that got furthest."""
        aim = question.aim
        best = max(outcomes, key=lambda outcome: len(outcome.lines), default=None)
        if best is None:
            parts = [
                f"That reply held no test that could be run{': ' if problem else '.'}{problem}"
            ]
        else:
            parts = [self._ending(best), self._lines_run(question, best)]
            parts.append(f"It did not get to where {self._goals.wish(aim.goal)}.")
        if best and best.turned_on:
            where = self._outline.text(best.turned_at).strip()
            parts.append(f"Its values at `{where}` were: {best.turned_on[:LONGEST_VALUES]}")
        else:
            parts.append(_values(aim))
        return "\n\n".join([*filter(None, parts), f"Try again. {self.request(question)}"])

    def _ending(self, outcome: SeedOutcome) -> str:
        if not outcome.error:
            return "That ran without an error."
        where = self._outline.text(outcome.error_line).strip()
        return f"That raised {outcome.error[:LONGEST_VALUES]}" + (
            f"\nat `{where}`" if where else ""
        )

    def _lines_run(self, question: Question, outcome: SeedOutcome) -> str:
        function = question.function
        lines = sorted(
            line
            for line in set(outcome.lines)
            if function is None or function.first <= line <= function.last
        )
        if not lines:
            return f"It never entered `{question.aim.callable}`."
        before = [line for line in lines if line <= self._goals.goals[question.aim.goal].line]
        # Those just after the condition show which way it went instead.
        shown = lines[: len(before) + 2][-LINES_IN_FEEDBACK:]
        return "It ran these lines:\n" + fenced("\n".join(map(self._outline.text, shown)))


def _values(aim: Aim) -> str:
    return aim.operands and f"The closest values at that condition: {aim.operands[:LONGEST_VALUES]}"


def fenced(code: str) -> str:
    return f"```python\n{code.rstrip()}\n```"
