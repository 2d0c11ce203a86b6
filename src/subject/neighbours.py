"""Loads the modules beside the subject whose classes it works on, but never imports."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from .hints import members_of
from .loaded import Subject
from .project import Project
from .shelter import sheltered

FEWEST_METHODS = 3  # in common; one or two may be chance
MOST_LOADED = 2
MOST_FILES = 200  # that are read, as this comes out of the search's time
_PLAIN_MEMBERS = frozenset(name for cls in (str, list, dict, set) for name in dir(cls))


def load_neighbours(subject: Subject) -> None:
    """Without them, tests could pass only stand-ins for those objects."""
    package = subject.name.rpartition(".")[0]
    wanted = _methods_called(subject) if package else set()
    if len(wanted) < FEWEST_METHODS:
        return
    offered = {}
    for path in sorted(Path(subject.path).parent.glob("[!_]*.py"))[:MOST_FILES]:
        if path.stem.isidentifier() and not path.stem.startswith(("test", "conftest")):
            with suppress(OSError):
                methods = re.findall(rb"(?m)^[ \t]+def (\w+)\(self\b", path.read_bytes())
                offered[path.stem] = wanted.intersection(map(bytes.decode, methods))
    for name in sorted(offered, key=lambda each: -len(offered[each]))[:MOST_LOADED]:
        if len(offered[name]) >= FEWEST_METHODS:
            with sheltered(), suppress(Exception, SystemExit):  # then stand-ins will have to do
                import_module(f"{package}.{name}")


def _methods_called(subject: Subject) -> set[str]:
    """On parameters with no annotation, and that no class which is loaded has."""
    parts = list(ast.walk(subject.tree))
    untyped = {p.arg for p in parts if isinstance(p, ast.arg) and not p.annotation}
    called = set()
    for part in parts:
        match part:
            case ast.Call(ast.Attribute(ast.Name(owner), name)) if owner not in ("self", "cls"):
                if owner in untyped and name not in _PLAIN_MEMBERS:
                    called.add(name)
    for module in Project(subject).modules if len(called) >= FEWEST_METHODS else ():
        for value in list(vars(module).values()):
            if issubclass(type(value), type):
                called -= members_of(value)
    return called
