"""Source in; code with probes, its goals and their recorder out."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType

from .goals import Goals
from .ledger import Ledger
from .recorder import Recorder
from .sites import Sites
from .source import Source
from .statements import Statements

# Each `elif` or `+` of a long chain is a level of the tree and a few frames of the rewrite.
_RECURSION_LIMIT = 10_000


def instrument(source: str, path: str) -> tuple[CodeType, Goals, Recorder]:
    """Compile a module with probes, keeping its line numbers and docstrings.

    The probes are installed in builtins, so a process has one instrumented module at a time:
    code from an earlier call must not run after a later one. Raises what `compile` would.
    """
    code, goals, sites = _rewrite(source, path)
    return code, goals, Recorder(len(goals.items), sites)


def goals_of(source: str) -> Goals:
    """Installs nothing, so any process may ask."""
    return _rewrite(source, "<source>")[1]


def _rewrite(source: str, path: str) -> tuple[CodeType, Goals, Sites]:
    text = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    with compiling():
        ledger = Ledger(Source(text, compile(text, path, "exec", dont_inherit=True)))
        sites = Sites()
        tree = ast.parse(text, path)
        Statements(ledger, sites).module(tree)
        code = compile(tree, path, "exec", dont_inherit=True)
    return code, ledger.finish(), sites


@contextmanager
def compiling() -> Iterator[None]:
    """With room for a deep tree, and no warnings: the text is not compiled to lint it."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        sys.setrecursionlimit(limit)
