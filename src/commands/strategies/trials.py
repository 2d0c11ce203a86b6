"""Call one callable with drawn arguments, and say what came of each call."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from time import monotonic
from typing import NamedTuple, TypeVar

from ...execution import outcome
from ...execution.executor import Executor
from ...execution.interception import MAX_ASKED_PATHS, Interception
from ...subject.catalogue import Catalogue
from ...subject.provenance import is_installed
from ...testcase import draft, nodes
from ...testcase.nodes import Node
from .callees import Callee
from .plan import BEFORE, RESULT, Code, Property
from .sampling import Sampler, Undrawable

T = TypeVar("T")

ACCEPTED, REJECTED, BROKEN = "accepted", "rejected", "broken"
FUEL = 20_000  # a hundred draws that each burn this much are still a quick test
_CHECKED = "_checked"
_COPY = ("copy:deepcopy",)
_NEVER_DELIBERATE = (Exception, BaseException)  # allowing these would allow every crash


class Trial(NamedTuple):
    verdict: str
    mask: int = 0
    result: object = None
    error: str = ""  # the reference of a deliberate exception's class
    held: bool | None = None  # the property, unless checking it raised


def _is_code(path: object) -> bool:
    """Or what is installed beside it, which a lazy import or a search for plug-ins reads."""
    if type(path) is not str or not path.startswith("/"):
        return False
    return path.endswith((".py", ".pyc", ".so")) or path in sys.path or is_installed(path)


class Trials:
    def __init__(
        self, callee: Callee, catalogue: Catalogue, executor: Executor, sampler: Sampler
    ) -> None:
        self.callee = callee
        self.deadline = 0.0
        self.errors: dict[str, None] = {}  # every deliberate exception that was seen
        self.hazard = ""  # what any call did that a test must not do outside the sandbox
        self._catalogue = catalogue
        self._executor = executor
        self._sampler = sampler

    @property
    def is_late(self) -> bool:
        return monotonic() > self.deadline

    def draws(
        self, shape: Node, count: int, claim: Property | None = None
    ) -> Iterator[tuple[Node, Trial]]:
        for _ in range(count):
            try:
                row = self._sampler.arguments(shape)
            except Undrawable:
                yield shape, Trial(BROKEN)
            else:
                yield row, self.run(row, claim)

    def run(self, row: Node, claim: Property | None = None) -> Trial:
        steps = list(map(nodes.let, self.callee.variables, row.children))
        if claim and claim.remembers:
            steps.append(_step(BEFORE, Code(f"{nodes.placeholder(0)}({claim.remembers})", _COPY)))
        call = len(steps)
        steps.append(_step(RESULT, self.callee.call()))
        if claim:
            steps.append(
                _step(_CHECKED, claim.check._replace(source=f"not not ({claim.check[0]})"))
            )
        run = self._executor.run(Node(nodes.CASE, None, tuple(steps)), fuel=FUEL)
        hazard = _hazard(run)
        if claim is None:
            self.hazard = self.hazard or hazard
        if run.step < call or (claim and hazard):
            return Trial(BROKEN)
        if run.step > call or run.verdict == outcome.RETURNED:
            held = run.variables.get(_CHECKED) if run.verdict == outcome.RETURNED else None
            return Trial(ACCEPTED, run.mask, run.variables.get(RESULT), held=held)
        kind = type(run.error)
        error = self._catalogue.reference(kind) if run.writable else None
        if error is None or kind in _NEVER_DELIBERATE:
            return Trial(BROKEN)
        self.errors[error] = None
        return Trial(REJECTED, run.mask, error=error)


def _step(variable: str, code: Code) -> Node:
    references = tuple(Node(nodes.REF, reference) for reference in code.references)
    return Node(nodes.VERBATIM, f"{variable} = {code.source}", references)


def _hazard(run: outcome.Run) -> str:
    if run.refusals:
        return f"it reaches outside the process ({run.refusals[0].kind})"
    asked = Interception.asked_paths  # asking whether a file exists often comes before harm
    has_asked = len(asked) == MAX_ASKED_PATHS or not all(map(_is_code, asked))
    if has_asked or any(wrote or not _is_code(path) for path, wrote in run.touched):
        return "it uses files"
    if any(change[0] != draft.CACHED for change in run.changed):
        return "it changes shared state"
    return ""
