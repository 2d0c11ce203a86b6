"""Tells a fault in the module from a fault in the input, so that findings are worth reading."""

from __future__ import annotations

import ast
import re
from functools import cached_property

from ...execution import outcome
from ...execution.outcome import Run, frames_of
from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.evidence import definitions
from ...subject.hints import Hint
from ...testcase import nodes
from ...testcase.nodes import PREPARED, STAND_INS, Node
from ..link import CRASH, HANG, Finding
from ..ranking import Ranking
from ..sites import View, conforms

# What Python's protocols expect of these methods.
_PROTOCOL_ERRORS = {
    AttributeError: ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__get__"),
    KeyError: ("__getitem__", "__delitem__", "__missing__", "__delattr__", "pop", "remove"),
    IndexError: ("__getitem__", "__setitem__", "__delitem__", "pop"),
    StopIteration: ("__next__", "next"),
}
# Any instance of these is a sound value. Other libraries' objects can be in states that types hide.
_VALUE_MODULES = ("builtins", "collections", "datetime", "decimal", "fractions", "pathlib", "uuid")
MAX_HANGING_NUMBER = 100  # a larger input may simply take long


def _takes_function(hint: Hint) -> bool:
    members = hint.args if hint.kind == hints.UNION else (hint,)
    return any(each and each.kind == hints.FUNCTION for each in members)


def last_line(error: BaseException | None, catalogue: Catalogue) -> int:
    """The module's innermost line that the error passed through, or 0."""
    path = catalogue.subject.path
    return [0, *(line for frame, line in frames_of(error) if frame.f_code.co_filename == path)][-1]


class Crashes:
    def __init__(self, catalogue: Catalogue, ranking: Ranking) -> None:
        self._catalogue, self._ranking = catalogue, ranking

    def finding(self, case: Node, run: Run) -> Finding | None:
        """`run` crashed or ran out of fuel."""
        line = last_line(run.error, self._catalogue)
        if not line or run.refusals:
            return None
        if type(run.error) is NameError and self._is_plain(case, STAND_INS):
            is_own = frames_of(run.error)[-1][0].f_code.co_filename == self._catalogue.subject.path
            return Finding(case, "NameError", outcome.describe(run.error), line) if is_own else None
        if not self._is_allowed(case, run):
            return None
        if run.starved:
            numbers = [p.value for p in nodes.walk(case) if type(p.value) in (int, float)]
            loops = [first for first, last in self._loops if first <= line <= last]
            if loops and all(abs(number) <= MAX_HANGING_NUMBER for number in numbers):
                return Finding(case, "Hang", "the loop does not end", loops[0], HANG)
        elif self._is_mistake(run):
            return Finding(case, type(run.error).__name__, outcome.describe(run.error), line, CRASH)
        return None

    def _is_plain(self, case: Node, highest_rung: int) -> bool:
        rank = self._ranking.rank(case)
        return rank.is_plain and rank.rung <= highest_rung

    def _is_allowed(self, case: Node, run: Run) -> bool:
        """Whether annotations vouch for every input, and the case uses only what is public."""
        catalogue = self._catalogue
        path = catalogue.subject.path
        entry = next(n for frame, n in frames_of(run.error) if frame.f_code.co_filename == path)
        view = View(case, catalogue)
        references = [part.value for part in nodes.walk(case) if part.kind == nodes.REF]
        homes = {each.partition(":")[0] for each in references}
        # A mixin is not meant to stand alone, and nothing checks what a function passed in returns.
        if any(each.endswith("Mixin") for each in references) or any(
            site.hint and site.node.kind == nodes.REF and _takes_function(site.hint)
            for site in view.sites
        ):
            return False
        return (
            catalogue.is_annotated(entry)
            and all(site.hint and conforms(site.node, site.hint) for site in view.sites)
            and not any(call.signature.options for call in view.calls)
            and all(home in _VALUE_MODULES or catalogue.project.has_module(home) for home in homes)
            and self._is_plain(case, PREPARED)
            and not any(part.kind in (nodes.ARGV, nodes.TWEAK) for part in nodes.walk(case))
        )

    def _is_mistake(self, run: Run) -> bool:
        """Not if a library objected to its input, or if the error is part of the contract."""
        error, frames = run.error, frames_of(run.error)
        if not isinstance(error, outcome.MISTAKES):
            return False
        if not self._catalogue.project.has_file(frames[-1][0].f_code.co_filename):
            return False
        text = self._catalogue.source_line(last_line(run.error, self._catalogue))
        if text.lstrip().startswith("assert "):  # it was checking its input anyway
            return False
        # A key is missing from the module's own table. Other dictionaries may be the caller's job.
        members = vars(self._catalogue.subject.module)
        tables = [members.get(name) for name in re.findall(r"(?<![\w.])(\w+)\[", text)]
        if isinstance(error, KeyError) and not any(isinstance(each, dict) for each in tables):
            return False
        expected = _PROTOCOL_ERRORS.get(type(error), ())
        scopes = [self._catalogue.scope_at(line) for _, line in frames]
        return not (
            any(frame.f_code.co_name in expected for frame, _ in frames)
            or any(type(error).__name__ in self._docstrings.get(scope, "") for scope in scopes)
        )

    @cached_property
    def _docstrings(self) -> dict[str, str]:
        found = definitions(self._catalogue.subject.tree)
        return {scope: ast.get_docstring(function) or "" for scope, function in found}

    @cached_property
    def _loops(self) -> list[tuple[int, int]]:
        """The lines of each loop that is meant to end: not `while True`, nor one that waits."""
        waits = (ast.Yield, ast.YieldFrom, ast.Await)
        return [
            (node.lineno, node.end_lineno or node.lineno)
            for node in ast.walk(self._catalogue.subject.tree)
            if isinstance(node, ast.While) and not isinstance(node.test, ast.Constant)
            if not any(isinstance(part, waits) for part in ast.walk(node))
        ]
