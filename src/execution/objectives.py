"""Goals that no probe marks: an ordered path, or one particular crash. They follow the others."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache
from typing import Any, Protocol

from ..instrument.goals import BRANCH, LINE, Goal, Goals
from ..subject.loaded import Subject
from ..subject.locate import LoadError
from . import doubles, outcome
from .outcome import Run, frames_of

# How each is specified, as JSON: [PATH, lines], and [CRASH, exception, message or None, frames,
# whether a library raised it]. A frame is a real path and the first and last line of a statement.
PATH, CRASH = "path", "crash"
NEAREST_SHOWN = 3
MAX_COMPARED = 200  # characters of a message
_ADDRESS = re.compile(r"0x[0-9a-f]+")

_real_path = cache(os.path.realpath)


class Objective(Protocol):
    goal: Goal
    steps: list[int]  # ordinary goals that lie on the way
    is_crash: bool

    def distance(self, run: Run, trail: Sequence[int]) -> float:
        """0 if the run meets it. `trail` is that of the last step alone."""

    def progress(self, run: Run, trail: Sequence[int]) -> tuple[int, str]:
        """The line at which the run fell short, and how."""


def objectives_for(
    subject: Subject, specs: Sequence[Any], in_project: Callable[[str], bool]
) -> list[Objective]:
    return [
        _Path(subject, spec[1]) if spec[0] == PATH else _Crash(subject, in_project, *spec[1:])
        for spec in specs
    ]


def with_objectives(
    subject: Subject, made: Sequence[Objective]
) -> tuple[Subject, dict[int, Objective]]:
    goals = subject.goals
    extended = replace(
        goals,
        items=(*goals.items, *(each.goal for each in made)),
        after=goals.after + ((),) * len(made),
        rivals=goals.rivals + (-1,) * len(made),
        deciders=(*goals.deciders, *(tuple(each.steps) for each in made)),
    )
    return subject._replace(goals=extended), dict(enumerate(made, len(goals.items)))


def entries_of(subject: Subject) -> dict[int, int]:
    """For the line of each `if`, `elif`, `else`, `for`, `while` and `case`: its block's BRANCH."""
    items, lines = subject.goals.items, subject.source.split("\n")
    found = {g.line: n for n, g in enumerate(items) if g.kind == BRANCH and g.outcome and g.scope}
    headers = {g.line: n for n, g in enumerate(items) if g.kind == LINE and g.scope}
    for node in ast.walk(subject.tree):
        if isinstance(node, ast.While) and node.lineno in headers:  # `while True` has no BRANCH
            found.setdefault(node.lineno, headers[node.lineno])
        if isinstance(node, ast.If) and node.orelse and node.lineno in found:
            between = range(node.body[-1].end_lineno or 0, node.orelse[0].lineno)
            for index in between:
                if re.match(r"\s*else\s*:", lines[index]):
                    found[index + 1] = subject.goals.rivals[found[node.lineno]]
    return found


class _Path:
    is_crash = False

    def __init__(self, subject: Subject, lines: Sequence[int]) -> None:
        self._goals: Goals = subject.goals
        entries = entries_of(subject)
        for line in lines:
            if line not in entries:
                nearest = sorted(sorted(entries, key=lambda n: abs(n - line))[:NEAREST_SHOWN])
                raise LoadError(
                    f"Line {line} does not begin a branch or a loop inside a function.\n"
                    f"The nearest lines that do: {', '.join(map(str, nearest)) or 'none'}."
                )
        self._lines = lines
        self.steps = [entries[line] for line in lines]
        # As text, a run of entries is found by `in`, at the speed of C.
        self._letters = [""] * len(self._goals.items)
        for number in entries.values():
            self._letters[number] = chr(number)
        self._wanted = "".join(map(chr, self.steps))
        first = self._goals.items[self.steps[0]]
        text = f"the blocks at lines {', '.join(map(str, lines))} are entered one after another"
        self.goal = Goal(BRANCH, first.line, first.end_line, first.scope, True, text)

    def distance(self, run: Run, trail: Sequence[int]) -> float:
        start, end = self._longest(trail)
        size = len(self.steps)
        if end - start == size:
            return 0.0
        turn = self.steps[end if end < size else start - 1]
        gaps = [run.distances[d] for d in self._goals.deciders[turn] if d in run.distances]
        # A turn that the run does take, though elsewhere, is nearer than any that it never takes.
        gap = min(gaps, default=1.0) if not run.mask >> 8 * turn & 1 else 0.0
        unseen = sum(not run.mask >> 8 * step & 1 for step in set(self.steps))
        return size - (end - start) - 0.9 + 0.4 * gap / (gap + 1) + 0.4 * unseen / size

    def progress(self, run: Run, trail: Sequence[int]) -> tuple[int, str]:
        start, end = self._longest(trail)
        turn = end if end < len(self.steps) else start - 1
        line = self._goals.items[self.steps[turn]].line
        return line, f"it followed {end - start} of the {len(self.steps)} entries in a row"

    def _longest(self, trail: Sequence[int]) -> tuple[int, int]:
        """The bounds of the longest part of the path that the trail holds unbroken."""
        taken, wanted = "".join(map(self._letters.__getitem__, trail)), self._wanted
        best = (0, 0)
        for start in range(len(wanted)):
            end = start + best[1] - best[0] + 1
            while end <= len(wanted) and wanted[start:end] in taken:
                best, end = (start, end), end + 1
        return best


class _Crash:
    is_crash = True

    def __init__(
        self,
        subject: Subject,
        in_project: Callable[[str], bool],
        exception: str,
        message: str | None,
        frames: Sequence[tuple[str, int, int]],
        by_library: bool,
    ) -> None:
        self._in_project, self._frames, self._by_library = in_project, frames, by_library
        self._exception = exception
        self._message = message and _ADDRESS.sub("", message)[:MAX_COMPARED]
        items = subject.goals.items
        self.steps = [
            number
            for path, first, last in frames
            for number, goal in enumerate(items)
            if path == _real_path(subject.path) and goal.kind == LINE and goal.scope
            if goal.line <= last and first <= goal.end_line
        ]
        if not self.steps:
            raise LoadError(f"No line of the traceback is inside a function of {subject.name}.")
        entry, inner = items[self.steps[0]], items[self.steps[-1]]
        self._line = inner.line
        text = f"{exception}{': ' + message if message else ''} is raised through this line"
        self.goal = Goal(BRANCH, entry.line, entry.end_line, entry.scope, True, text)

    def distance(self, run: Run, trail: Sequence[int]) -> float:
        unseen = sum(not run.mask >> 8 * step & 1 for step in self.steps)
        if run.error is None or (run.verdict == outcome.REFUSED and not self._is_recursion(run)):
            return unseen + 3.0
        places = self._places(run)
        matched = self._matched(places)
        if matched < len(self._frames):
            return unseen + 3.0 - 0.5 * matched / len(self._frames)
        if type(run.error).__name__ != self._exception or self._is_planted(run):
            return 2.0
        if self._message is None:
            return 0.0
        said = _ADDRESS.sub("", _said(run.error))[:MAX_COMPARED]
        return 0.0 if said == self._message else 1.5 - _likeness(said, self._message)

    def progress(self, run: Run, trail: Sequence[int]) -> tuple[int, str]:
        ending = "returned" if run.error is None else f"raised {type(run.error).__name__}"
        seen = sum(run.mask >> 8 * step & 1 for step in self.steps)
        return (
            self._line,
            f"it ran {seen} of the traceback's {len(self.steps)} lines here, and {ending}",
        )

    def _is_recursion(self, run: Run) -> bool:
        return isinstance(run.error, RecursionError) and not run.refusals

    def _places(self, run: Run) -> list[tuple[str, int]]:
        found = [(frame.f_code.co_filename, line) for frame, line in frames_of(run.error)]
        return [(_real_path(path), line) for path, line in found if self._in_project(path)]

    def _matched(self, places: list[tuple[str, int]]) -> int:
        """How many frames, from the innermost out, are the report's. Recursion repeats some."""
        count = 0
        for path, first, last in reversed(self._frames):
            size = len(places)
            while places and places[-1][0] == path and first <= places[-1][1] <= last:
                places.pop()
            if len(places) == size:
                break
            count += 1
        return count

    def _is_planted(self, run: Run) -> bool:
        """A stub that is told to raise proves nothing, unless it stands for a library that did."""
        innermost = frames_of(run.error)[-1][0].f_code.co_filename
        return innermost == doubles.__file__ and not self._by_library


def _said(error: BaseException) -> str:
    if type(error).__str__.__class__ is type(BaseException.__str__):  # none of the subject's code
        plain = all(type(each) in (str, int, float, bytes, type(None)) for each in error.args)
        return str(error).partition("\n")[0] if plain else ""
    return outcome.describe(error).partition("\n")[0]


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).quick_ratio()
