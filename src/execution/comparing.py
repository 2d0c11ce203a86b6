"""Runs each case against two versions of the module. A difference is a goal like any other."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from difflib import SequenceMatcher

from ..instrument.goals import BRANCH, LINE, Goal
from ..sandbox.confinement import Confinement
from ..subject.evidence import Function, definitions
from ..subject.loaded import Subject
from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.nodes import Node
from . import outcome
from .builder import Builder
from .executor import FUEL, MAX_FUEL, PLAIN, Executor
from .fingerprints import fingerprint
from .old_version import NoLongerThere, OldVersion
from .outcome import Run
from .state import Snapshot

ENDLESS = "does not end"
MAX_HANGS = 20  # looked into; each takes a full tank of fuel
MAX_HANGING_NUMBER = MAX_FUEL // 10  # with a larger input, one version may just be the slower
_ACCIDENTS = {outcome.COMPLAINED, outcome.CRASHED}
_OF_THE_PROCESS = nodes.ATTR, "fileno"
Behaviour = dict[str, str]  # by aspect, such as "returns"


class Difference:
    """The objective that calls which begin in one function behave differently."""

    is_crash = False

    def __init__(
        self, subject: Subject, scope: str, changed: Sequence[str], lines: Collection[int]
    ) -> None:
        """`changed` are the scopes that differ, and `lines` their lines that do."""
        items = subject.goals.items
        inside = tuple(f"{each}." for each in (scope, *changed))
        self.steps = [n for n, goal in enumerate(items) if f"{goal.scope}.".startswith(inside)]
        first = next(items[n] for n in self.steps if items[n].scope == scope)
        self._lines = [n for n in self.steps if items[n].kind == LINE]
        self._lines = [n for n in self._lines if items[n].line in lines] or self._lines
        self._entry = items.index(first)
        self.goal = Goal(BRANCH, first.line, first.end_line, scope, True, "the versions differ")

    def distance(self, run: Run, trail: Sequence[int]) -> float:
        """Never 0: only the comparing executor can tell. Running more changed code is nearer."""
        if not run.mask >> 8 * self._entry & 1:
            return 3.0
        return 2 - sum(run.mask >> 8 * line & 1 for line in self._lines) / len(self._lines) / 2

    def progress(self, run: Run, trail: Sequence[int]) -> tuple[int, str]:
        return self.goal.line, "both versions agree"


def differences_for(subject: Subject, old_source: str) -> list[Difference]:
    """One for each function of both versions that a change may affect."""
    before, after = _working_part(old_source), _working_part(subject.source)
    old = {scope: ast.dump(node) for scope, node in definitions(before)}
    new = dict(definitions(after))
    outer = [scope for scope in new if "<locals>" not in scope]
    names = _reimported(before, after)
    changed = [s for s in outer if ast.dump(new[s]) != old.get(s) or _mentions(new[s], names)]
    if not changed or _outside_functions(after) != _outside_functions(before):
        changed = outer
    affected = list(changed)
    for scope in affected:  # a class's methods share its state
        owner, _, name = scope.rpartition(".")
        affected += [
            other
            for other in outer
            if other not in affected
            if (owner and other.startswith(f"{owner}.")) or _mentions(new[other], (name, owner))
        ]
    has_goals = {goal.scope for goal in subject.goals.items}
    wanted = [scope for scope in affected if scope in old and scope in has_goals]
    inside, lines = changed if changed is not outer else (), _new_lines(old_source, subject.source)
    return [Difference(subject, scope, inside, lines) for scope in wanted]


def _new_lines(old: str, new: str) -> set[int]:
    """Those that are new, or that follow some which have gone."""
    before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
    edits = SequenceMatcher(None, before, after).get_opcodes()
    spans = (range(start, max(end, start + 1)) for how, _, _, start, end in edits if how != "equal")
    return {index + 1 for span in spans for index in span}


def _working_part(source: str) -> ast.Module:
    """Without docstrings and the annotations of functions, which change no behaviour."""
    tree = ast.parse(source)
    for part in ast.walk(tree):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, Function):
            part.returns = None
        if isinstance(part, Function | ast.ClassDef | ast.Module) and ast.get_docstring(part):
            del part.body[0]
    return tree


def _outside_functions(tree: ast.AST) -> list[str]:
    """Imports aside, whose changes `_reimported` follows."""
    found: list[str] = []
    for part in getattr(tree, "body", ()):
        if isinstance(part, ast.ClassDef):
            found += map(ast.dump, (*part.bases, *part.decorator_list))
            found += _outside_functions(part)
        elif not isinstance(part, Function | ast.Import | ast.ImportFrom):
            found.append(ast.dump(part))
    return found


def _reimported(before: ast.Module, after: ast.Module) -> list[str]:
    """The names that both versions import, from different places."""
    old, new = (
        {
            alias.asname or alias.name: (getattr(part, "module", None), alias.name)
            for part in tree.body
            if isinstance(part, ast.Import | ast.ImportFrom)
            for alias in part.names
        }
        for tree in (before, after)
    )
    return [name for name in new if old.get(name, new[name]) != new[name]]


def _mentions(function: ast.AST, names: Sequence[str]) -> bool:
    parts = ast.walk(function)
    return any((getattr(p, "id", None) or getattr(p, "attr", None)) in names for p in parts)


class _Recording(Builder):
    """Keeps the arguments of the latest call, which that call may change."""

    passed: Sequence[object] = ()

    def _call(self, node: Node) -> object:
        function, *arguments = (self.build(c) for c in node[2] if c[0] != nodes.KEYWORD)
        keywords = self._attributes(tuple(c for c in node[2] if c[0] == nodes.KEYWORD))
        self.passed = [*arguments, *keywords.values()]
        return function(*arguments, **keywords)


class ComparingExecutor(Executor):
    def __init__(
        self, subject: Subject, confinement: Confinement, scratch: str, old_source: str
    ) -> None:
        super().__init__(subject, confinement, scratch)
        self.counts: Callable[[Node], bool] = lambda case: True  # whether users could do the same
        self.is_meant: Callable[[Node], bool] = lambda case: True  # whether its types are
        self.latest: tuple[Behaviour, Behaviour] = ({}, {})  # old and new, where they last differed
        self.old = OldVersion(subject, old_source)
        self._old_state = Snapshot([self.old.module], lambda name: name == subject.name)
        self._new_builder = self._builder = _Recording(self._is_own_code)
        self._old_builder = _Recording(self._is_own_code)
        self._new_builder.overridden = self._old_builder.overridden = self.world.isolation.keys
        self._hangs = 0

    def run(
        self,
        case: Node,
        mode: int = PLAIN,
        fuel: int = FUEL,
        *,
        thorough: bool = False,
        inspect: Callable[[Run], None] | None = None,
    ) -> Run:
        if mode != PLAIN or inspect or not case.children or _answers_by_line(case):
            return super().run(case, mode, fuel, thorough=thorough, inspect=inspect)
        run, new = self._behaviour(case, fuel, is_old=False)
        goal = self._goal_of(case, run, run.step)
        if goal is None or run.refusals or (run.starved and self._hangs >= MAX_HANGS):
            return run
        before, old = self._behaviour(case, fuel, is_old=True)
        if old != new and self._is_real(case, before, run):
            if before.step < run.step:  # the old version did not get as far
                goal = self._goal_of(case, run, before.step) or goal
            run.mask |= 1 << 8 * goal
            run.distances.pop(goal, None)
            run.verdict, run.starved = outcome.RAISED if run.error else outcome.RETURNED, False
        return run

    def _goal_of(self, case: Node, run: Run, index: int) -> int | None:
        """That of the function which the step calls, or else of any that ran."""
        entered = [goal for goal in self.objectives if run.distances.get(goal, 3) < 3]
        step = case.children[index]
        names = {last_name(p.value) for p in nodes.walk(step) if p.kind in (nodes.REF, nodes.ATTR)}
        called = (g for g in entered if last_name(self.objectives[g].goal.scope) in names)
        return next(called, entered[0] if entered else None)

    def _is_real(self, case: Node, before: Run, after: Run) -> bool:
        """Not if both reject a guessed input, nor if either would not do the same again."""
        verdicts = {before.verdict, after.verdict}
        if before.refusals or (verdicts <= _ACCIDENTS and outcome.CRASHED in verdicts):
            return False
        if any(part[:2] == _OF_THE_PROCESS for part in nodes.walk(case)):
            return False
        is_patched = any(part.kind == nodes.PATCH for part in case.children)
        if is_patched and before.error and after.error:  # each may trip over the fake elsewhere
            return False
        if isinstance(before.error, NoLongerThere) or not self.counts(case):
            return False
        # Which error a wrong type ends in, or that it once got through, is not behaviour.
        if isinstance(after.error, outcome.WRONG_TYPE) and after.verdict == outcome.CRASHED:
            if not self.is_meant(case):
                return False
        if before.verdict == outcome.CRASHED and isinstance(before.error, outcome.WRONG_TYPE):
            if not any(
                f.f_code.co_filename == self.subject.path
                for f, _ in outcome.frames_of(before.error)
            ):
                return False  # the case uses something that only the new version has
        if before.starved or after.starved:
            self._hangs += 1
            if min(before.verdict, after.verdict) == outcome.REFUSED:
                return False
        old, new = (self._behaviour(case, MAX_FUEL, is_old)[1] for is_old in (True, False))
        if old == new or (ENDLESS in {**old, **new} and _has_large_number(case)):
            return False
        for seen, is_old, earlier in ((old, True, before), (new, False, after)):
            hung_twice = ENDLESS in seen and earlier.starved  # and a third time would be slow
            if not hung_twice and seen != self._behaviour(case, MAX_FUEL, is_old)[1]:
                return False
        self.latest = old, new
        return True

    def _behaviour(self, case: Node, fuel: int, is_old: bool) -> tuple[Run, Behaviour]:
        seen: Behaviour = {}
        builder = self._builder = self._old_builder if is_old else self._new_builder
        builder.passed = ()

        def look(run: Run) -> None:
            with suppress(Exception):  # a `__repr__` or a property of the subject's
                self._describe(case, run, builder.passed, seen)
            self.old.step_aside()  # or it would pass for state that the case has changed

        self.world.forget_owners()
        try:
            with self.old.in_place() if is_old else nullcontext():
                run = super().run(case, PLAIN, fuel, inspect=look)
        finally:
            self._builder = self._new_builder
            if is_old:
                self.world.forget_owners()
                self._old_state.restore()
        return run, seen

    def _describe(self, case: Node, run: Run, passed: Sequence[object], seen: Behaviour) -> None:
        if run.starved or run.timed_out or isinstance(run.error, RecursionError | MemoryError):
            seen[ENDLESS] = ""
            return
        if run.error is not None:
            said = outcome.describe(run.error) if run.verdict == outcome.RAISED else ""
            seen["raises"] = f"{type(run.error).__name__}({said and fingerprint(said)})"
            return
        seen["returns"] = fingerprint(run.results.get(len(case.children) - 1))
        for name, value in run.variables.items():
            if name.isidentifier() and name[0] != "_":
                seen[f"leaves {name} as"] = fingerprint(value)
        seen["leaves the arguments as"] = fingerprint(tuple(passed))
        seen["prints"] = repr(self.world.printed[0].decode(errors="replace"))
        seen["writes"] = fingerprint(
            {p: _content(p) for p, is_write in run.touched if is_write and p[:1] != "/"}
        )


def _has_large_number(case: Node) -> bool:
    numbers = (part.value for part in nodes.walk(case) if part.kind == nodes.CONST)
    return any(type(each) in (int, float) and abs(each) > MAX_HANGING_NUMBER for each in numbers)


def _content(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(1 << 16)
    return None


def _answers_by_line(case: Node) -> bool:
    """A stub that tells callers apart by their line would answer the other version differently."""
    stubs = (part for part in nodes.walk(case) if part.kind == nodes.STUB)
    return any(len({answer.value for answer in stub.children}) > 1 for stub in stubs)
