"""The old version of a module, loaded beside the new, and put in its place for one run."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from inspect import getattr_static
from types import CodeType, FunctionType, ModuleType
from typing import NoReturn

from ..instrument.mutants import with_fuel
from ..subject.evidence import definitions
from ..subject.loaded import Subject
from ..subject.locate import LoadError
from ..subject.project import Project
from ..subject.references import is_private, lookup
from ..subject.shelter import sheltered
from .outcome import Abandoned

_TWINS = "__cs_old__"  # a built-in: the old version's namespace
# Python 3 never calls these, or supplies them itself.
_IDLE_METHODS = frozenset(
    "__nonzero__ __unicode__ __cmp__ __div__ __rdiv__ __getslice__ __setslice__ __delslice__"
    " __long__ __hex__ __oct__ __ne__ __init__ __new__ __post_init__".split()
)


class NoLongerThere(Abandoned):
    """The old version used something that the rest of the project has since dropped."""


def _gone(*arguments: object, **options: object) -> NoReturn:
    raise NoLongerThere


class OldVersion:
    def __init__(self, subject: Subject, source: str) -> None:
        self._subject, self._tree = subject, ast.parse(source)
        self.module = ModuleType(subject.name)
        kept = ("__file__", "__package__", "__spec__", "__path__")
        vars(self.module).update({n: v for n, v in vars(subject.module).items() if n in kept})
        self._load()
        # What other modules have imported from it, so that a front door leads to the old code too.
        ours, theirs = vars(subject.module), vars(self.module)
        twins = {
            id(value): theirs[name]
            for name, value in ours.items()
            if isinstance(value, type | FunctionType) and value.__module__ == subject.name
            if name in theirs
        }
        twins[id(subject.module)] = self.module
        self._imported = [
            (vars(module), name, value, twins[id(value)])
            for module in Project(subject).modules[1:]
            for name, value in vars(module).items()
            if id(value) in twins
        ]
        # An object made at import may hold the new functions too, as a parser holds its plug-ins.
        vars(builtins)[_TWINS] = theirs
        self._forwarded = [
            (value, value.__code__, _forwarding_to(name))
            for name, value in ours.items()
            if type(value) is FunctionType and id(value) in twins and not value.__closure__
        ]

    @contextmanager
    def in_place(self) -> Iterator[None]:
        sys.modules[self._subject.name] = self.module
        for space, name, _, old in self._imported:
            space[name] = old
        for function, _, forwarding in self._forwarded:
            function.__code__ = forwarding
        try:
            yield
        finally:
            sys.modules[self._subject.name] = self._subject.module
            self.step_aside()

    def step_aside(self) -> None:
        for space, name, new, _ in self._imported:
            space[name] = new
        for function, own, _ in self._forwarded:
            function.__code__ = own

    def removed(self) -> list[str]:
        """The public functions and methods that only it has."""
        scopes = {scope for scope, _ in definitions(self._tree) if "<" not in scope}
        public = (s for s in scopes if not any(map(is_private, s.split("."))))
        return sorted(
            s for s in public if _has(self.module, s) and not _has(self._subject.module, s)
        )

    def _load(self) -> None:
        subject = self._subject
        subject.recorder.begin(sys.maxsize)
        sys.modules[subject.name] = self.module
        try:
            with sheltered():
                self._tree.body = list(map(self._without_lost_names, self._tree.body))
                exec(with_fuel(self._tree, subject.path), vars(self.module))
        except BaseException as error:
            message = f"The old version cannot be imported beside the new: {error!r}."
            raise LoadError(message) from error
        finally:
            sys.modules[subject.name] = subject.module

    def _without_lost_names(self, statement: ast.stmt) -> ast.stmt:
        """Only the runs that use such a name are lost with it."""
        if not isinstance(statement, ast.ImportFrom) or statement.module == "__future__":
            return statement
        where = "." * statement.level + (statement.module or "")
        home = import_module(where, self.module.__package__)
        for alias in statement.names[:]:
            if (
                alias.name != "*"
                and not hasattr(home, alias.name)
                and not _imports(home, alias.name)
            ):
                statement.names.remove(alias)
                vars(self.module)[alias.asname or alias.name] = _gone
        return statement if statement.names else ast.copy_location(ast.Pass(), statement)


def _forwarding_to(name: str) -> CodeType:
    source = f"lambda *given, **named: {_TWINS}[{name!r}](*given, **named)"
    return next(c for c in compile(source, "<old>", "eval").co_consts if isinstance(c, CodeType))


def _imports(package: ModuleType, name: str) -> bool:
    try:
        return bool(import_module(f"{package.__name__}.{name}"))
    except ImportError:
        return False


def _has(module: ModuleType, scope: str) -> bool:
    owner, _, name = scope.rpartition(".")
    holder = lookup(module, owner) if owner else module
    if holder is None or name in _IDLE_METHODS:
        return holder is not None
    found = getattr_static(holder, name, None)
    return found is not None and found is not vars(object).get(name)
