"""Finds what an import took from the world, in the project's globals and all that they hold."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import _lru_cache_wrapper, partial
from os.path import realpath
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from ..sandbox.confinement import Refusal
from ..subject import shadow
from ..subject.loaded import Subject
from ..subject.mentions import Mentions
from ..subject.project import Project
from ..subject.references import fields_of, has_cached_property, is_name, module_node
from ..subject.shelter import VARIABLE
from ..subject.taint import Taint
from ..testcase.isolation import ALWAYS, Entry, Isolation, Override
from ..testcase.nodes import Node, call, ref
from .places import Places
from .substitutes import MAX_DEPTH, MAX_MEMBERS, Binding, Substitutes, muted_logs

MAX_SETTINGS = 24  # under one name; more are a table that the import happened to read


def isolation_for(subject: Subject, places: Places, refusals: Sequence[Refusal]) -> Isolation:
    """`refusals` are those of the import."""
    return _Finder(subject, places, refusals).find()


class _Finder:
    def __init__(self, subject: Subject, places: Places, refusals: Sequence[Refusal]) -> None:
        self._subject, self._places = subject, places
        self._project = project = Project(subject)
        self._events = [event for event in subject.shelter.events if project.has_file(event.file)]
        self._taint = self._follow_taint(refusals)
        self._mentions = Mentions(project.has_file)
        self._overrides: dict[Node, Override] = {}  # by place
        self._has_finalisers = False
        self._seen: set[tuple[int, bool]] = set()
        self._substitutes = Substitutes(subject, places, refusals, self._taint, self._mentions)

    def find(self) -> Isolation:
        for module in filter(self._is_needed, self._project.modules):
            node, file = module_node(module.__name__), vars(module).get("__file__") or ""
            self._namespace(Binding("", node, "", node, file, is_tainted=False), module)
        own = self._mentions.of_file(self._subject.path)
        made = (e.what for e in self._events if e.kind == shadow.MADE)
        made = (path for path in made if not self._places.is_private(path))  # those have names
        entries = [Entry(ALWAYS, self._places.in_test_folder(path)) for path in made]
        entries += [entry for entry in self._substitutes.databases() if entry.schema]
        needed = self._substitutes.entries
        entries += [e._replace(name=ALWAYS) if e.name in own else e for e in needed]
        counts = Counter(override.name for override in self._overrides.values())
        overrides = [
            override._replace(name=ALWAYS) if override.name in own else override
            for override in self._overrides.values()
            if not override.is_same or counts[override.name] <= MAX_SETTINGS
        ]
        return Isolation(
            (*overrides, *muted_logs()),
            tuple(dict.fromkeys(entry for entry in entries if entry.path)),
            tuple(self._subject.shelter.settings.items()),
            self._has_finalisers,
            tuple(sorted(self._taint.names.get(self._subject.path, ()))),
        )

    def _is_needed(self, module: ModuleType) -> bool:
        """A test names a private module only if the code cannot do without it either."""
        if not self._subject.shelter.private.hides(vars(module).get("__file__") or ""):
            return True
        users = (
            m for m in self._project.modules if not module.__name__.startswith(f"{m.__name__}.")
        )
        return any(value is module for user in users for value in vars(user).values())

    def _follow_taint(self, refusals: Sequence[Refusal]) -> Taint:
        databases = [database.path for database in self._subject.shelter.databases]
        looked = [
            event[2:]
            for event in self._events
            if event.kind == VARIABLE
            or (event.kind == shadow.READ and self._holds_data(event.what))
            or (event.kind == shadow.WROTE and event.what in databases)
        ]
        private = self._subject.shelter.private
        for path, made in list(private.served.items()):
            with open(private.readable(path), encoding="utf-8", errors="replace") as stand_in:
                lines = enumerate(stand_in if path.endswith(".py") else (), 1)
                is_hidden = private.hides(path)
                looked += [(path, n) for n, x in lines if is_hidden or any(m in x for m in made)]
        frames = ([f[:2] for f in each.frames if f[2] == "<module>"][:1] for each in refusals)
        refused = [place for found in frames for place in found]
        taint = Taint()
        # A module is put last in sys.modules when its import ends.
        loaded = (
            [m for m in sys.modules.values() if type(m) is ModuleType] if looked or refused else []
        )
        for file in filter(self._project.has_file, (vars(m).get("__file__") or "" for m in loaded)):
            failed = [line for path, line in refused if path == file]
            with suppress(OSError, SyntaxError, ValueError):
                tainted = [*failed, *(n for path, n in looked if path in (file, realpath(file)))]
                taint.follow(file, private.readable(file), tainted, failed)
        return taint

    def _holds_data(self, path: str) -> bool:
        is_diverted = self._subject.shelter.shadow.for_reading(path) != path
        return is_diverted or not self._places.is_steady(path)

    def _namespace(self, home: Binding, thing: object) -> None:
        if (id(thing), home.is_tainted) in self._seen:
            return
        self._seen.add((id(thing), home.is_tainted))
        setter: object = type(thing).__setattr__
        is_plain = setter is object.__setattr__ and not has_cached_property(type(thing))
        is_plain = is_plain or isinstance(thing, type | ModuleType)
        tainted = self._taint.names.get(home.file, ())
        for name, value in fields_of(thing).items():
            if name == "__file__" and not self._mentions.is_written(name, home.file):
                continue
            if is_name(name) and (name in ("__init__", "__file__") or not name.startswith("__")):
                place = home.attribute(name, home.name if name == "__init__" else name)
                if not is_plain:  # frozen, or it would run the owner's code
                    place = place._replace(
                        owner=call(ref("builtins", "vars"), home.node), is_item=True
                    )
                self._visit(place._replace(is_tainted=home.is_tainted or name in tainted), value)

    def _visit(self, place: Binding, value: Any) -> None:
        kind = type(value)
        if kind is ModuleType or place.depth > MAX_DEPTH:
            return
        if issubclass(kind, type):
            self._class(place, value)
        elif kind in (FunctionType, staticmethod, classmethod, _lru_cache_wrapper):
            self._function(place, value)
        elif issubclass(kind, dict):
            # Another machine's private file may have other keys, so the whole is replaced.
            is_private = place.is_tainted and self._subject.shelter.private.served
            if is_private and kind is dict and self._override(place, value):
                return
            members = list(dict.items(value)) if dict.__len__(value) <= MAX_MEMBERS else []
            for key, member in members:
                if type(key) in (str, int):
                    self._visit(place.item(key), member)
        elif not self._override(place, value):
            self._look_inside(place, value)

    def _look_inside(self, place: Binding, value: Any) -> None:
        kind = type(value)
        if kind is list and len(value) <= MAX_MEMBERS:
            for index, member in enumerate(value):
                if fields_of(member):
                    self._visit(place.item(index), member)
        elif "_sections" in fields_of(value) and place.is_tainted:  # a ConfigParser
            for name in ("_sections", "_defaults"):
                self._override(place.attribute(name, place.name), dict(getattr(value, name)))
        elif kind is partial:
            self._visit(place.attribute("keywords", place.name), value.keywords)
        elif self._project.has_module(str(kind.__module__)) or kind.__name__.endswith("Namespace"):
            self._namespace(place, value)
        elif isinstance(fields_of(value).get("config"), dict):  # a web application
            self._visit(place.attribute("config")._replace(is_tainted=False), value.config)

    def _class(self, place: Binding, cls: type) -> None:
        home = sys.modules.get(str(cls.__module__))
        is_defined_here = home and vars(home).get("__file__") == place.file
        if is_defined_here and not place.is_item and cls.__name__ == place.key:
            finaliser = getattr(getattr(cls, "__del__", None), "__code__", None)
            if finaliser and self._project.has_file(finaliser.co_filename):
                self._has_finalisers = True
            self._namespace(place._replace(is_tainted=False), cls)

    def _function(self, place: Binding, function: Any) -> None:
        if type(function) in (staticmethod, classmethod):
            is_bound, function = type(function) is classmethod, function.__func__
            place = place.attribute("__func__", place.name) if is_bound else place
        if "__wrapped__" in fields_of(function):
            return self._function(place.attribute("__wrapped__", place.name), function.__wrapped__)
        if type(function) is not FunctionType or function.__globals__.get("__file__") != place.file:
            return None
        place = place._replace(depth=0)
        self._override(place.attribute("__defaults__", place.name), function.__defaults__ or ())
        self._visit(place.attribute("__kwdefaults__", place.name), function.__kwdefaults__ or {})
        for index, cell in enumerate(function.__closure__ or ()):
            with suppress(ValueError):  # it is empty
                held = place.attribute("__closure__", place.name).item(index)
                self._override(held.attribute("cell_contents", place.name), cell.cell_contents)
        return None

    def _override(self, place: Binding, value: object) -> bool:
        override = self._mentions.has(place.name) and self._substitutes.override(place, value)
        if override:
            is_open = not isinstance(value, str | PurePath | list | tuple)
            is_risky = not override.is_same and (is_open or self._mentions.is_written(place.name))
            self._overrides.setdefault(place.node, override._replace(is_risky=is_risky))
        return bool(override)
