"""The public names, elsewhere in the project, through which its users may reach the target.

This reads names and calls nothing, so it gives candidates. The search finds out which do reach it.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import NamedTuple

from ..instrument.source import codes_in
from .loaded import Subject
from .project import Project
from .references import fields_of, is_name
from .signatures import functions_behind

# Calls from the target. From further off, an input says little about what the target gets.
MAX_DISTANCE, MAX_INNER_DISTANCE = 7, 2
MAX_UNITS = 3000  # functions, classes and objects whose names are followed
_PROGRAMS = frozenset({"main", "run", "cli", "app"})  # they take no input but the whole world


class Export(NamedTuple):
    reference: str
    thing: object  # a function, a class or a callable object


def exports_near(subject: Subject, project: Project) -> list[Export]:
    """Each under its shortest name. The nearest come first."""
    named: dict[int, Export] = {}
    for module in sorted(project.modules, key=lambda each: each.__name__.count(".")):
        if module is not subject.module and _is_public(module.__name__):
            for name, thing in _exported(module, project):
                if _home(thing) != subject.name or _is_object(thing):
                    named.setdefault(id(thing), Export(f"{module.__name__}:{name}", thing))
    top = f"{subject.name.partition('.')[0]}:"
    distances = _distances([each.thing for each in named.values()], subject, project)
    near = sorted((key for key in named if key in distances), key=distances.__getitem__)
    found = [named[key] for key in near if named[key].reference.startswith(top)]
    # Where the package's own exports lead here, other modules are its inner workings.
    found = found or [named[key] for key in near if distances[key] <= MAX_INNER_DISTANCE]
    # Plug-ins are found by strings and tables, which no reading of names can follow.
    others = (export for key, export in named.items() if key not in distances)
    return found + [e for e in others if e.reference.startswith(top) and not _is_class(e.thing)]


def _is_class(thing: object) -> bool:
    """Without asking the thing, which may be a proxy."""
    return issubclass(type(thing), type)


def _is_public(module: str) -> bool:
    return not any(part.startswith(("_", "test", "conftest")) for part in module.split("."))


def _exported(module: ModuleType, project: Project) -> Iterator[tuple[str, object]]:
    members = dict(vars(module))
    listed = members.get("__all__")
    is_package = "__path__" in members
    for name, thing in members.items():
        if not is_name(name) or name[0] == "_" or name in _PROGRAMS or not callable(thing):
            continue
        if isinstance(listed, (list, tuple)) and name not in listed:
            continue
        home = _home(thing)
        is_offered = is_package or home == module.__name__ or _is_object(thing)
        is_error = _is_class(thing) and issubclass(thing, BaseException)
        is_retired = "deprecated" in home or "__deprecated__" in fields_of(thing)
        if is_offered and project.has_module(home) and not (is_error or is_retired):
            yield name, thing


def _home(thing: object) -> str:
    """The module that holds its code."""
    if type(thing) is MethodType:
        thing = thing.__func__
    if _is_object(thing):
        thing = next(functions_behind(thing), type(thing))
    return str(thing.__module__)


def _is_object(thing: object) -> bool:
    return not _is_class(thing) and not any(functions_behind(thing))


def _distances(starts: list[object], subject: Subject, project: Project) -> dict[int, int]:
    """By id, for whatever names the target's code, or names something that does."""
    users: dict[int, list[int]] = {}
    units = {id(thing): thing for thing in starts}
    pending = list(starts)
    for thing in pending:
        for used in _named_by(thing, subject, project) if len(units) < MAX_UNITS else ():
            users.setdefault(id(used), []).append(id(thing))
            if id(used) not in units:
                units[id(used)] = used
                pending += [used] * (used is not subject.module)
    near = [key for key, thing in units.items() if thing is subject.module]
    distances = dict.fromkeys(near, -1)
    for key in near:
        for user in users.get(key, ()):
            if user not in distances and distances[key] < MAX_DISTANCE:
                distances[user] = distances[key] + 1
                near.append(user)
    return distances


def _named_by(thing: object, subject: Subject, project: Project) -> Iterator[object]:
    """The project's functions, classes and objects that it uses; the module for the target's."""
    if _home(thing) == subject.name:
        yield subject.module
        return
    found: list[object] = []
    members = [thing]
    if isinstance(thing, type):
        members = list(vars(thing).values())
        found += [*thing.__bases__, *(each for each in members if isinstance(each, type))]
    elif type(thing) is MethodType:
        found.append(thing.__self__)
    elif _is_object(thing):
        found += [type(thing), *fields_of(thing).values()]
    for function in (each for member in members for each in functions_behind(member)):
        names = dict.fromkeys(n for code in codes_in(function.__code__) for n in code.co_names)
        if any(subject.name.endswith(f".{name}") and "." in name for name in names):
            yield subject.module  # imported inside the function
        found += _looked_up(function, list(names), project)
    for each in found:
        if type(each) is not ModuleType and project.has_module(_home(each)):
            yield each


def _looked_up(function: FunctionType, names: list[str], project: Project) -> list[object]:
    found, spaces = [], [function.__globals__]
    for space in spaces:
        for value in (space[name] for name in names if name in space):
            if type(value) is not ModuleType:
                found.append(value)
            elif project.has_module(value.__name__) and all(vars(value) is not s for s in spaces):
                spaces.append(vars(value))
    return found


def public_methods(cls: type, project: Project) -> Iterator[tuple[str, object]]:
    """Those that the project defines, the class's own first."""
    seen: set[str] = set()
    for base in (each for each in cls.__mro__ if project.has_module(str(each.__module__))):
        for name, member in vars(base).items():
            is_wanted = name == "__call__" or (is_name(name) and name[0] != "_")
            is_method = type(member) in (FunctionType, classmethod, staticmethod)
            if is_wanted and is_method and name not in seen:
                yield name, member
            seen.add(name)
