"""What the project's import keeps of the clock, randomness and the process: `START = time()`."""

from __future__ import annotations

import ast
import datetime
import linecache
import random
import sys
from collections.abc import Iterator
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..subject.project import Project
from ..subject.references import fields_of, is_name, item_of, literal
from ..testcase import nodes, pins
from ..testcase.nodes import Node
from .reading_places import Reading
from .readings import IMPORT_LEAD, START, Generator

MAX_DEPTH = 3  # of attributes below a module
MAX_ITEMS = 50  # a larger dictionary is a table, not a record of when something began
NEAR_SECONDS = 5.0  # no constant is this close to the pinned time by chance


class KeptReading(NamedTuple):
    name: str  # code that uses it mentions this
    place: Node
    value: Node
    is_time: bool


def generators(project: Project) -> list[Generator]:
    found: dict[int, Generator] = {}
    kinds: tuple[type, ...] = (random.Random,)
    if "numpy" in sys.modules and any(map(_mentions_random, project.modules)):
        numpy = import_module("numpy.random")
        kinds += (numpy.RandomState, numpy.Generator)
        found[0] = _generator(numpy.mtrand._rand, nodes.ref("numpy", "random"))
    for _, place, value in _members(project):
        if issubclass(type(value), kinds) and not isinstance(value, random.SystemRandom):
            found.setdefault(id(value), _generator(value, place))
    return list(found.values())


def _mentions_random(module: ModuleType) -> bool:
    return any("random" in line for line in linecache.getlines(vars(module).get("__file__") or ""))


def _generator(live: Any, place: Node) -> Generator:
    if isinstance(live, random.Random):
        return Generator(live, Reading(pins.SEED, pins.SEEDABLE, place), live.getstate, live.seed)
    if hasattr(live, "seed"):
        reading = Reading(pins.SEED, pins.SEEDABLE, place)
        return Generator(live, reading, lambda: _plain(live.get_state(legacy=False)), live.seed)
    bits = live.bit_generator

    def seed(number: int) -> None:
        bits.state = type(bits)(number).state

    reading = Reading(pins.SEED, pins.BIT_GENERATOR, place)
    return Generator(live, reading, lambda: _plain(bits.state), seed)


def _plain(state: Any) -> object:
    """Arrays do not compare to one truth."""
    if isinstance(state, dict):
        return [_plain(part) for part in state.values()]
    return state.tobytes() if hasattr(state, "tobytes") else state


def kept_readings(project: Project, readings: set[tuple[str, int, str]]) -> list[KeptReading]:
    """`readings` are the module, line and group of each reading during the import."""
    if not readings:
        return []
    derived: dict[str, str] = {}  # reference -> group
    names: dict[str, str] = {}
    for module in reversed(project.modules):  # mostly those that are imported, then their users
        lines = {line: group for name, line, group in readings if name == module.__name__}
        if lines or names.keys() & vars(module).keys():
            imported = {n: g for n, g in names.items() if n in vars(module)}
            derived |= _derived(module, lines, imported)
            names |= {r.partition(":")[2]: group for r, group in derived.items()}
    found = []
    for name, place, value in _members(project):
        group = pins.CLOCK if _is_import_time(value) else derived.get(place.value)
        if type(value) in (int, str) and value in (pins.PID, pins.HOST):
            group = pins.PROCESS
        if group and (spelled := _spelled(value)):
            found.append(KeptReading(name, place, spelled, group == pins.CLOCK))
    return found


def _derived(module: ModuleType, lines: dict[int, str], names: dict[str, str]) -> dict[str, str]:
    """What is assigned by the statements on these lines, or from what they assigned."""
    found: dict[str, str] = {}

    def group_of(*parts: ast.AST | None) -> str | None:
        for part in (each for root in parts if root for each in ast.walk(root)):
            name = getattr(part, "id", None) or getattr(part, "name", "")
            if group := lines.get(getattr(part, "lineno", 0)) or names.get(name):
                return group
        return None

    def visit(body: list[ast.stmt], prefix: str, decided_by: str | None) -> None:
        for statement in body:
            assigned, group = [], decided_by
            if isinstance(statement, ast.ClassDef):
                visit(statement.body, f"{prefix}{statement.name}.", decided_by)
            elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                defaults = (*statement.args.defaults, *statement.args.kw_defaults)
                assigned = [f"{statement.name}.__{kind}defaults__" for kind in ("", "kw")]
                group = group_of(*defaults)
            elif isinstance(statement, ast.If):
                visit(statement.body + statement.orelse, prefix, group or group_of(statement.test))
            elif isinstance(statement, ast.Try):
                handled = [each for handler in statement.handlers for each in handler.body]
                visit(statement.body + handled + statement.orelse, prefix, group)
            elif isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    if alias.name in names:
                        found[f"{module.__name__}:{alias.name}"] = names[alias.name]
            else:
                parts = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
                assigned = [each.id for each in parts if isinstance(each.ctx, ast.Store)]
                group = group or group_of(statement)
            for name in assigned if group else ():
                names[name] = found[f"{module.__name__}:{prefix}{name}"] = group or ""

    try:
        visit(ast.parse("".join(linecache.getlines(module.__file__ or ""))).body, "", None)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    return found


def _members(project: Project) -> Iterator[tuple[str, Node, object]]:
    """What a test can name in the project's modules, classes and objects."""
    seen: set[int] = set()

    def within(thing: object, prefix: str, depth: int) -> Iterator[tuple[str, Node, object]]:
        for name, value in fields_of(thing).items():
            if not is_name(name) or name.startswith("__"):
                continue
            place, kind = Node(nodes.REF, prefix + name), type(value)
            yield name, place, value
            if id(value) in seen or depth == MAX_DEPTH:
                continue
            if type(value) is dict and len(value) <= MAX_ITEMS:
                keys = [key for key in value if type(key) is str]
                yield from ((name, item_of(place, key), value[key]) for key in keys)
            elif kind is FunctionType:
                for field in ("__defaults__", "__kwdefaults__"):
                    if defaults := getattr(value, field):
                        yield name, Node(nodes.REF, f"{place.value}.{field}"), defaults
            elif issubclass(kind, type):
                if value.__module__ == prefix.partition(":")[0]:
                    seen.add(id(value))
                    yield from within(value, f"{place.value}.", depth + 1)
            elif project.has_module(str(kind.__module__)):
                seen.add(id(value))
                yield from within(value, f"{place.value}.", depth + 1)

    for module in project.modules:
        yield from within(module, f"{module.__name__}:", 1)


def _is_import_time(value: object) -> bool:
    if type(value) is datetime.date:
        return pins.MOMENT.startswith(value.isoformat())
    if type(value) is datetime.datetime:
        value = value.timestamp() if value.year == int(pins.MOMENT[:4]) else 0
    if (type(value) is not int and type(value) is not float) or not 0 < value < 1e19:
        return False
    in_seconds = (value / unit for unit in (1, 1e3, 1e9))
    return any(abs(seconds - START + IMPORT_LEAD) < NEAR_SECONDS for seconds in in_seconds)


def _spelled(value: object) -> Node | None:
    """Only plain values. Paths are redirected, not pinned."""
    if type(value) is datetime.datetime and value.tzinfo is not None:
        parse = nodes.ref("datetime", "datetime.fromisoformat")
        return nodes.call(parse, nodes.const(value.isoformat()))
    spelled = literal(value)
    is_plain = spelled and spelled.kind != nodes.REF
    return spelled if is_plain and "/" not in repr(spelled) else None
