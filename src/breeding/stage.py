"""Runs one authored test, or a variant in its place, inside the set-up that pytest gives it."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
import os
import re
import shutil
import signal
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from textwrap import indent
from types import CodeType, FunctionType
from typing import Any

import pytest

from ..execution.mutant_switch import MutantSwitch
from ..execution.state import Snapshot
from ..instrument.goals import ids_of
from ..instrument.tracing import Entry
from ..sandbox.confinement import Confinement
from ..subject.loaded import Subject
from ..subject.project import Project
from ..subject.references import fields_of
from ..verify.hashing import Hashing
from .facts import Fact, Facts, is_response
from .scripts import LOOK, OPEN, Steps, name_called, passing_names

UNLIMITED = sys.maxsize  # fuel
MAX_VARIABLES = 3  # of a script, whose state at its end is looked at
THOROUGH_EVERY = 200  # runs between comparisons of the whole project's state
_HOOKS = "__covsearch_script__"  # the global through which a variant reports
STATE = -1  # in place of a step's number: the fact is about a variable at the end

Key = tuple[int, str]  # of a fact: its step and its place


class TooSlow(BaseException):
    pass


@dataclass
class Outcome:
    """What one run of a script showed."""

    error: BaseException | None = None
    step: int = -1  # that was running last; none, if the set-up failed
    facts: dict[Key, str] = field(default_factory=dict)
    untouched: dict[Key, str] = field(default_factory=dict)  # which no test should look at
    types: dict[str, type] = field(default_factory=dict)  # of its variables
    is_spoilt: bool = False  # it was refused something, or ran out of time or fuel
    acts: bool = False  # its own steps ran some of the module, and not only its fixtures
    goals: frozenset[int] = frozenset()
    trail: list[int] = field(default_factory=list)
    distances: dict[int, float] = field(default_factory=dict)
    log: list[Entry] = field(default_factory=list)
    hits: list[bytes] = field(default_factory=list)  # as each step but the first began

    def first_step_at(self, goal: int) -> int:
        return next((n for n, each in enumerate(self.hits) if each[goal]), len(self.hits))


class Stage:
    """Between any two runs, the test's own fixtures are torn down and shared state is put back.

    Wider fixtures stay for as long as the next test has them too, as in a run of pytest's own.
    """

    def __init__(
        self, subject: Subject, items: list[pytest.Function], confinement: Confinement, folder: str
    ) -> None:
        """`folder` is what `tmp_path` gives."""
        self.subject, self.items, self.project = subject, items, Project(subject)
        self.switch = MutantSwitch(subject)
        self.own_names = {n for goal in subject.goals.items for n in goal.scope.split(".") if n}
        self.runs = self.fuel_burnt = 0  # the second by the latest run
        self.on_run: Callable[[], None] = lambda: None
        self.has_failed_report = False  # a subtest's, which raises nothing
        self.ours: object = None  # the module of our own file
        self._confinement, self._folder, self._home = confinement, folder, os.getcwd()
        self._hashing = Hashing()
        self._hashing.install()
        self._with_real_hashes: set[pytest.Function] = set()
        self._facts: dict[object, Facts] = {}
        self._snapshot: Snapshot | None = None
        self._wider = {item: _wider_scopes(item) for item in items}
        if not any(self._wider.values()):
            self.note_state()

    def note_state(self) -> None:
        """Once, when the fixtures that last for the whole run have made their changes."""
        if self._snapshot is None:
            modules = [*self.project.modules, *dict.fromkeys(item.module for item in self.items)]
            self._snapshot = Snapshot(list(dict.fromkeys(modules)), self.project.has_module)

    def facts_for(self, item: pytest.Function) -> Facts:
        if item.module not in self._facts:
            text = "".join(linecache.getlines(item.module.__file__))
            self._facts[item.module] = Facts(vars(item.module), self.project.has_module, text)
        return self._facts[item.module]

    def use_real_hashes(self, item: pytest.Function) -> bool:
        """Returns whether its latest run had quick ones."""
        if self._hashing.is_used:
            self._with_real_hashes.add(item)
        return self._hashing.is_used

    def original(self, item: pytest.Function, seconds: float, fuel: int) -> Outcome:
        outcome = Outcome()
        self._run(item, outcome, seconds, fuel, tracing=False)
        return outcome

    def variant(
        self, item: pytest.Function, steps: Steps, seconds: float, fuel: int, tracing: bool = False
    ) -> Outcome:
        function, outcome = function_of(item), Outcome()
        real = function.__code__
        try:
            function.__code__ = _compiled(real, steps)
        except (SyntaxError, ValueError):  # the second, if it has a closure
            return Outcome(is_spoilt=True)
        function.__globals__[_HOOKS] = _Hooks(
            outcome, self.facts_for(item), self.subject, passing_names(steps)
        )
        try:
            self._run(item, outcome, seconds, fuel, tracing)
        finally:
            function.__code__ = real
        return outcome

    @contextmanager
    def with_mutants(self, *mutants: int) -> Iterator[set[int]]:
        """With none, the set fills with those that are reached."""
        with self.switch.code(planted=True):
            reached = self.switch.record()
            if mutants:
                self.switch.switch_on(*mutants)
            yield reached

    def _run(
        self, item: pytest.Function, outcome: Outcome, seconds: float, fuel: int, tracing: bool
    ) -> None:
        recorder, confinement = self.subject.recorder, self._confinement
        self.runs += 1
        self.on_run()
        self._enter(item)
        recorder.begin(fuel, tracing)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
                _call(item)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            outcome.error = outcome.error or error
        if not outcome.goals:  # a variant has taken them before its variables were looked at
            _take_probes(outcome, self.subject)
        self.fuel_burnt = fuel - recorder.fuel_left
        is_late = recorder.starved or isinstance(outcome.error, TooSlow)
        outcome.is_spoilt = is_late or bool(confinement.take_refusals())
        recorder.begin(UNLIMITED)
        self._leave(item, outcome)

    def _enter(self, item: pytest.Function) -> None:
        is_ours = item.module is self.ours
        self.subject.shelter.shadow.is_on = not is_ours
        os.chdir(self._folder if is_ours else self._home)
        self.has_failed_report = self._hashing.is_used = False
        self._hashing.is_quick = item not in self._with_real_hashes
        self._confinement.take_refusals()
        self._confinement.touched = []
        signal.signal(signal.SIGALRM, _too_slow)

    def _leave(self, item: pytest.Function, outcome: Outcome) -> None:
        try:
            signal.setitimer(signal.ITIMER_REAL, 10)
            _tear_down(item)
        except BaseException as error:
            outcome.error = outcome.error or error
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if self.has_failed_report:
            outcome.error = outcome.error or AssertionError("a subtest failed")
        if any(is_write for _, is_write in self._confinement.touched):
            os.chdir(self._home)
            shutil.rmtree(self._folder, ignore_errors=True)
            os.makedirs(self._folder, exist_ok=True)
        if self._snapshot and self._wider[item] <= {"session"}:
            self._snapshot.restore(thorough=not self.runs % THOROUGH_EVERY or self.runs < 20)


class _Hooks:
    def __init__(self, outcome: Outcome, facts: Facts, subject: Subject, hidden: set[str]) -> None:
        self._outcome, self._facts, self._subject = outcome, facts, subject
        self._hidden = hidden  # variables
        self._set_up = b""  # what the fixtures reached
        self._fields: dict[str, dict[str, str | None]] = {}  # of each object, before the action
        self._action = ""

    def acting(self, variables: dict[str, object], action: str) -> None:
        """The last step that calls anything is about to run."""
        self._action = action
        self._fields = {n: self._facts.fields(v) for n, v in _with_own(variables).items()}

    def at(self, step: int) -> None:
        self._outcome.step = step
        hits = self._subject.recorder.hits
        if step:
            self._outcome.hits.append(bytes(hits))
        else:
            self._set_up, hits[:] = bytes(hits), bytes(len(hits))

    def look(self, value: object) -> None:
        step, recorder = self._outcome.step, self._subject.recorder
        # Draining an iterator is part of the test. Reading an object's every property is not.
        hits, taken = bytes(recorder.hits), len(recorder.trail)
        self._note(step, self._facts.of(value))
        if not hasattr(type(value), "__next__"):
            recorder.hits[:] = hits
            del recorder.trail[taken:]

    def end(self, variables: dict[str, object], error: BaseException | None = None) -> None:
        outcome = self._outcome
        _take_probes(outcome, self._subject)
        outcome.acts = bool(outcome.goals)
        outcome.goals |= frozenset(ids_of(int.from_bytes(self._set_up, "little")))
        variables = _with_own({n: v for n, v in variables.items() if n not in self._hidden})
        outcome.error, outcome.types = error, {name: type(v) for name, v in variables.items()}
        telling = [
            name
            for name, value in variables.items()
            if self._facts.is_projects(value) or type(value) in (list, dict) or is_response(value)
            if not hasattr(type(value), "__next__")
        ]
        for name in telling[-MAX_VARIABLES:] if error is None else ():
            idle = tuple(f"{name}.{each}" for each in self._untouched(name, variables[name]))
            for place, expected in self._facts.of(variables[name], name):
                is_idle = not {*idle}.isdisjoint(re.findall(rf"\b{re.escape(name)}\.\w+", place))
                (outcome.untouched if is_idle else outcome.facts)[STATE, place] = expected

    def _untouched(self, name: str, value: object) -> list[str]:
        """Its fields that neither the action nor any of the authors' checks is about."""
        after = self._facts.fields(value)
        is_built = name not in self._fields and f"{type(value).__name__}(" in self._action
        before = after if is_built else self._fields.get(name, {})
        return [n for n, was in before.items() if after.get(n) == was and n not in self._facts.read]

    def _note(self, step: int, facts: list[Fact]) -> None:
        self._outcome.facts.update({(step, place): expected for place, expected in facts})


def _with_own(variables: dict[str, object]) -> dict[str, object]:
    """With a test method's attributes in the place of its `self`."""
    found = {name: value for name, value in variables.items() if name != "self"}
    own = fields_of(variables.get("self"))
    return found | {f"self.{name}": value for name, value in own.items() if name[0] != "_"}


def _take_probes(outcome: Outcome, subject: Subject) -> None:
    recorder = subject.recorder
    outcome.goals = frozenset(ids_of(int.from_bytes(recorder.hits, "little")))
    outcome.trail, outcome.log = recorder.trail[:], recorder.log[:]
    outcome.distances = recorder.distances.copy()


def function_of(item: pytest.Function) -> FunctionType:
    """The one that its author wrote, inside any decorators."""
    found = getattr(getattr(item.function, "hypothesis", None), "inner_test", item.function)
    function: FunctionType = inspect.unwrap(getattr(found, "__func__", found))
    return function


def _compiled(real: CodeType, steps: Steps) -> CodeType:
    lines, margin = [], "  "
    action = next((each for each in reversed(steps) if _acts(each.tree)), None)
    for number, each in enumerate(steps):
        if each is action:
            lines.append(f"{margin}{_HOOKS}.acting(locals(), {each.text!r})")
        text = f"{_HOOKS}.look(({each.text}))" if each.kind == LOOK else each.text
        lines += [f"{margin}{_HOOKS}.at({number})", indent(text, margin)]
        margin += " " * (each.kind == OPEN)
    parameters = ", ".join(real.co_varnames[: real.co_argcount + real.co_kwonlyargcount])
    head = "async " * bool(real.co_flags & inspect.CO_COROUTINE) + f"def test({parameters}):"
    ending = f"{margin}{_HOOKS}.end(locals())\n except BaseException as _error:"
    source = "\n".join([head, " try:", *lines, ending, f"  {_HOOKS}.end(locals(), _error)"])
    module = compile(source, "<variant>", "exec", dont_inherit=True)
    return next(each for each in module.co_consts if isinstance(each, CodeType))


@lru_cache(4096)
def _acts(tree: ast.AST) -> bool:
    return any(name and not hasattr(builtins, name) for name in map(name_called, ast.walk(tree)))


def _is_plain(item: Any) -> bool:
    """Whether pytest would do nothing but call it, which is many times quicker without pytest."""
    if "is_plain" not in vars(item):
        given = set(getattr(getattr(item, "callspec", None), "params", ()))
        defined = item._fixtureinfo.name2fixturedefs
        is_direct = all(d[-1].func.__module__.startswith("_pytest") for d in defined.values())
        is_function = type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj)
        item.is_plain = is_function and is_direct and given >= set(item.fixturenames)
    return bool(item.is_plain)


def take_long_way(item: Any) -> bool:
    """Returns whether it was called directly so far. A plug-in may have to prepare its values."""
    was_plain, item.is_plain = _is_plain(item), False
    return was_plain


def _call(item: Any) -> None:
    item.session._setupstate.teardown_exact(item)
    if _is_plain(item):
        function = getattr(item.cls(), item.originalname) if item.cls else item.obj
        function(**getattr(getattr(item, "callspec", None), "params", {}))
        return
    if not item._request:
        item._initrequest()
    item.ihook.pytest_runtest_setup(item=item)
    item.ihook.pytest_runtest_call(item=item)
    if failures := vars(item).pop("_excinfo", None):  # unittest keeps them for the report
        raise failures[0].value


def _tear_down(item: Any) -> None:
    if not _is_plain(item):
        try:
            item.ihook.pytest_runtest_teardown(item=item, nextitem=item.parent)
        finally:
            item._request, item.funcargs = False, None
            item._report_sections.clear()
            if item.cls:  # each run gets an instance of its own
                vars(item).pop("_instance", None)
                item._obj = None


def _wider_scopes(item: Any) -> set[str]:
    """Those of its fixtures that outlast it, and may have changed the project's state."""
    definitions = [found[-1] for found in item._fixtureinfo.name2fixturedefs.values()]
    scopes = {each.scope for each in definitions if each.baseid and "_unittest" not in each.argname}
    with suppress(AttributeError):
        if item.cls.setUpClass.__func__ is not vars(unittest.TestCase)["setUpClass"].__func__:
            scopes.add("class")
    return scopes - {"function"}


def _too_slow(*_: object) -> None:
    raise TooSlow
