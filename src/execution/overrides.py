"""Finds what an import took from the world, and decides what a test has in its place."""

from __future__ import annotations

import atexit
import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import _lru_cache_wrapper, partial
from inspect import signature
from pathlib import PurePath
from socket import socket
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..sandbox.confinement import Refusal
from ..subject import shadow
from ..subject.databases import Database, schema_in, schema_of
from ..subject.loaded import Subject
from ..subject.mentions import Mentions
from ..subject.project import Project
from ..subject.references import is_name, literal, reference_to
from ..subject.shelter import EXIT_HANDLER, VARIABLE
from ..subject.taint import Taint
from ..testcase import nodes
from ..testcase.isolation import ALWAYS, Entry, Isolation, Override, in_test_folder
from ..testcase.nodes import Node, call, const, ref
from .places import Places

MAX_DEPTH = 4  # below a module's globals; settings are seldom nested deeper
MAX_MEMBERS = 200  # of a container that is searched; a larger one is a lookup table
MAX_SETTINGS = 24  # under one name; more are a table that the import happened to read
SHORTEST_STAND_IN = 8  # characters; a shorter one may equal a constant by chance

_SCHEME = re.compile(r"[a-z][\w+]*:///?(?=/)")  # sqlite:////data/app.db, file:///data
_MADE_FROM_TEXT = ("pydantic", "ipaddress", "yarl")  # URLs, addresses and secrets


class _Place(NamedTuple):
    """Where a value is, and how a test would replace it."""

    name: str
    owner: Node
    key: str | int
    node: Node  # that reads it
    file: str  # in which the value was bound
    is_tainted: bool
    depth: int = 0
    is_item: bool = False

    def attribute(self, key: str, name: str = "") -> _Place:
        if self.node.kind == nodes.REF:
            node = Node(nodes.REF, f"{self.node.value}.{key}".replace(":.", ":"))
        else:
            node = nodes.attr(self.node, key)
        return self._inner(name or key, key, node, is_item=False)

    def item(self, key: str | int) -> _Place:
        node = Node(nodes.OPERATOR, "[]", (self.node, const(key)))
        return self._inner(self.name, key, node, is_item=True)

    def _inner(self, name: str, key: str | int, node: Node, is_item: bool) -> _Place:
        where = self.file, self.is_tainted, self.depth + 1, is_item
        return _Place(name, self.node, key, node, *where)


def isolation_for(subject: Subject, places: Places, refusals: Sequence[Refusal]) -> Isolation:
    """`refusals` are those of the import."""
    return _Finder(subject, places, refusals).find()


class _Finder:
    def __init__(self, subject: Subject, places: Places, refusals: Sequence[Refusal]) -> None:
        self._subject, self._places, self._refusals = subject, places, refusals
        self._project = project = Project(subject)
        self._events = [event for event in subject.shelter.events if project.has_file(event.file)]
        self._settings = subject.shelter.settings
        self._stand_ins = [v for v in self._settings.values() if len(v) >= SHORTEST_STAND_IN]
        self._taint = self._follow_taint(refusals)
        self._mentions = Mentions(project.has_file)
        self._overrides: dict[Node, Override] = {}  # by place
        self._entries: list[Entry] = []
        self._finalised: list[Node] = []
        self._seen: set[tuple[int, bool]] = set()
        self._replaced: dict[int, Node] = {}  # each connection or cursor, and where its twin is

    def find(self) -> Isolation:
        for module in self._project.modules:
            node, file = ref(module.__name__), vars(module).get("__file__") or ""
            self._namespace(_Place("", node, "", node, file, is_tainted=False), module)
        own = self._mentions.of_file(self._subject.path)
        made = (e.what for e in self._events if e.kind == shadow.MADE)
        made = (path for path in made if not self._places.is_private(path))  # those have names
        entries = [Entry(ALWAYS, self._places.in_test_folder(path)) for path in made]
        entries += [e for e in map(self._database, self._subject.shelter.databases) if e.schema]
        entries += [e._replace(name=ALWAYS) if e.name in own else e for e in self._entries]
        counts = Counter(override.name for override in self._overrides.values())
        overrides = [
            override._replace(name=ALWAYS) if override.name in own else override
            for override in self._overrides.values()
            if not override.is_same or counts[override.name] <= MAX_SETTINGS
        ]
        return Isolation(
            (*overrides, *self._muted_logs()),
            tuple(dict.fromkeys(entry for entry in entries if entry.path)),
            tuple(self._settings.items()),
            tuple(dict.fromkeys(self._finalised)),
            any(event.kind == shadow.OVERWROTE for event in self._events),
            tuple(dict.fromkeys(e.what for e in self._events if e.kind == EXIT_HANDLER)),
            tuple(sorted(self._taint.names.get(self._subject.path, ()))),
        )

    def _follow_taint(self, refusals: Sequence[Refusal]) -> Taint:
        looked = [
            event[2:]
            for event in self._events
            if event.kind == VARIABLE
            or (event.kind == shadow.READ and self._holds_data(event.what))
            or (event.kind == shadow.WROTE and event.what in self._database_paths)
        ]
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
                taint.follow(file, [*failed, *(n for path, n in looked if path == file)], failed)
        return taint

    @property
    def _database_paths(self) -> list[str]:
        return [database.path for database in self._subject.shelter.databases]

    def _holds_data(self, path: str) -> bool:
        is_diverted = self._subject.shelter.shadow.for_reading(path) != path
        return is_diverted or not self._places.is_steady(path)

    def _namespace(self, home: _Place, thing: object) -> None:
        if (id(thing), home.is_tainted) in self._seen:
            return
        self._seen.add((id(thing), home.is_tainted))
        try:
            members = dict(object.__getattribute__(thing, "__dict__"))
        except AttributeError:
            return
        setter: object = type(thing).__setattr__
        is_plain = isinstance(thing, type | ModuleType) or setter is object.__setattr__
        tainted = self._taint.names.get(home.file, ())
        for name, value in members.items():
            if name == "__file__" and not self._mentions.is_written(name, home.file):
                continue
            if is_name(name) and (name in ("__init__", "__file__") or not name.startswith("__")):
                place = home.attribute(name, home.name if name == "__init__" else name)
                if not is_plain:  # frozen, or it would run the owner's code
                    place = place._replace(
                        owner=call(ref("builtins", "vars"), home.node), is_item=True
                    )
                self._visit(place._replace(is_tainted=home.is_tainted or name in tainted), value)

    def _visit(self, place: _Place, value: Any) -> None:
        kind = type(value)
        if kind is ModuleType or place.depth > MAX_DEPTH:
            return
        if issubclass(kind, type):
            self._class(place, value)
        elif kind in (FunctionType, staticmethod, classmethod, _lru_cache_wrapper):
            self._function(place, value)
        elif issubclass(kind, dict):
            members = list(dict.items(value)) if dict.__len__(value) <= MAX_MEMBERS else []
            for key, member in members:
                if type(key) in (str, int):
                    self._visit(place.item(key), member)
        elif not self._override(place, value):
            self._look_inside(place, value)

    def _look_inside(self, place: _Place, value: Any) -> None:
        kind = type(value)
        if kind is list and len(value) <= MAX_MEMBERS:
            for index, member in enumerate(value):
                if _fields(member):
                    self._visit(place.item(index), member)
        elif kind is partial:
            self._visit(place.attribute("keywords", place.name), value.keywords)
        elif self._project.has_module(str(kind.__module__)) or kind.__name__.endswith("Namespace"):
            self._namespace(place, value)
        elif isinstance(_fields(value).get("config"), dict):  # a web application
            self._visit(place.attribute("config")._replace(is_tainted=False), value.config)

    def _class(self, place: _Place, cls: type) -> None:
        home = sys.modules.get(str(cls.__module__))
        is_defined_here = home and vars(home).get("__file__") == place.file
        if is_defined_here and not place.is_item and cls.__name__ == place.key:
            finaliser = getattr(getattr(cls, "__del__", None), "__code__", None)
            if finaliser and self._project.has_file(finaliser.co_filename):
                self._finalised.append(place.node)
            self._namespace(place._replace(is_tainted=False), cls)

    def _function(self, place: _Place, function: Any) -> None:
        if type(function) in (staticmethod, classmethod):
            is_bound, function = type(function) is classmethod, function.__func__
            place = place.attribute("__func__", place.name) if is_bound else place
        if "__wrapped__" in _fields(function):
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

    def _override(self, place: _Place, value: object) -> bool:
        if not self._mentions.has(place.name):
            return False
        replacement, is_changed = self._resource(place, value), True
        if replacement is None:
            replacement, is_changed = self._spelled(place, value)
            if not (is_changed or (place.is_tainted and value != ())):
                return False
        is_same = not is_changed
        if replacement is None or replacement == place.node:
            replacement, is_same = self._fallback(place, value), False
        if replacement is None:
            return False
        is_connection = type(value).__name__ == "Connection" and replacement.kind != nodes.REF
        where = place.name, place.owner, place.key
        override = Override(*where, replacement, place.is_item, is_connection, is_same)
        self._overrides.setdefault(place.node, override)
        return True

    def _resource(self, place: _Place, value: Any) -> Node | None:
        """For something that is open, or that acts later."""
        if _fields(value).get("__wrapped__") is atexit.register:
            return nodes.stub(nodes.NONE)
        if issubclass(type(value), socket) and value.fileno() >= 0:  # outside, it may be connected
            return nodes.NONE
        if id(value) in self._replaced:
            return self._replaced[id(value)]
        if any(value is handle for handle in self._subject.shelter.shadow.handles):
            is_text = isinstance(value, io.TextIOBase)
            return None if value.closed else call(ref("io", "StringIO" if is_text else "BytesIO"))
        for database in self._subject.shelter.databases:
            if value is database.connection:
                self._replaced[id(value)] = place.node
                return self._connection(database)
            if type(value).__name__ == "Cursor" and value.connection is database.connection:
                home = self._replaced.get(id(database.connection))
                return home and call(nodes.attr(home, "cursor"))
        return None

    def _connection(self, database: Database) -> Node:
        options = {
            k: literal(v) for k, v in database.options.items() if k not in ("uri", "timeout")
        }
        keywords = [nodes.keyword(name, node) for name, node in options.items() if node]
        path = in_test_folder(self._places.in_test_folder(database.path))
        made = call(ref("sqlite3", "connect"), path, *keywords)
        rows = database.connection.row_factory and literal(database.connection.row_factory)
        return Node(nodes.TWEAK, None, (made, nodes.keyword("row_factory", rows))) if rows else made

    def _database(self, database: Database) -> Entry:
        try:
            schema = schema_in(database.connection)
        except Exception:  # the import has closed it
            schema = schema_of(database.copy)
        return Entry(ALWAYS, self._places.in_test_folder(database.path), schema)

    def _fallback(self, place: _Place, value: object) -> Node | None:
        """Outside the sandbox the statement that bound it may succeed, and bind a live client."""
        is_caught = self._taint.attempted.get(place.file, {}).get(place.name)
        if is_caught is None:
            return None
        if not self._project.has_module(str(type(value).__module__)):
            return nodes.NONE if is_caught else None
        maker = reference_to(type(value))
        if maker and not self._was_refused_in(type(value)):
            with suppress(TypeError, ValueError):
                signature(type(value)).bind()
                return call(Node(nodes.REF, maker))
        return None

    def _was_refused_in(self, cls: type) -> bool:
        """Then it is the client itself and no substitute, and its attributes are what varies."""
        codes = (getattr(m, "__code__", None) for base in cls.__mro__ for m in vars(base).values())
        running = {(frame[0], frame[2]) for each in self._refusals for frame in each.frames}
        return any((code.co_filename, code.co_name) in running for code in codes if code)

    def _spelled(self, place: _Place, value: Any, depth: int = 0) -> tuple[Node | None, bool]:
        """An expression for the value in a test, and whether the value itself calls for one."""
        kind = type(value)
        if kind is str or issubclass(kind, PurePath):
            return self._text(place, value)
        is_named = issubclass(kind, tuple) and hasattr(kind, "_fields")
        if (kind in (list, tuple) or is_named) and len(value) <= MAX_MEMBERS and depth < MAX_DEPTH:
            parts = [self._spelled(place, member, depth + 1) for member in value]
            members = [node for node, _ in parts if node]
            maker = literal(kind) if is_named else None
            whole = call(maker, *members) if maker else nodes.listing(members, kind.__name__)
            is_whole = len(members) == len(parts) and is_named == bool(maker)
            return whole if is_whole else None, any(is_changed for _, is_changed in parts)
        if str(kind.__module__).startswith(_MADE_FROM_TEXT) and (maker := literal(kind)):
            with suppress(Exception):
                text = value.get_secret_value() if hasattr(kind, "get_secret_value") else str(value)
                if kind(text) == value:
                    node, is_changed = self._text(place, text)
                    return node and call(maker, node), is_changed
        return literal(value) if place.is_tainted or depth else None, False

    def _text(self, place: _Place, value: str | PurePath) -> tuple[Node | None, bool]:
        text = str(value)
        scheme = found[0] if (found := _SCHEME.match(text)) else ""
        path = text[len(scheme) :]
        if not path.startswith("/"):
            self._note_entry(
                place, path, os.path.normpath(path), only_databases=not place.is_tainted
            )
        if not self._is_redirected(place, path, isinstance(value, PurePath) or bool(scheme)):
            is_local = path.startswith("/") and self._places.is_in_project(path)
            node = (
                None
                if is_local or (path[:1] == "/" and self._places.is_neutral(path))
                else literal(value)
            )
            return node, any(stand_in in text for stand_in in self._stand_ins)
        relative = self._places.in_test_folder(path)
        self._note_entry(place, path, relative)
        node = in_test_folder(relative)
        if isinstance(value, str):
            node = call(ref("builtins", "str"), node)
            node = Node(nodes.OPERATOR, "+", (const(scheme), node)) if scheme else node
            node = Node(nodes.OPERATOR, "+", (node, const("/"))) if path[-1] == "/" else node
        return node, True

    def _is_redirected(self, place: _Place, path: str, is_surely_path: bool) -> bool:
        places = self._places
        if not path.startswith("/") or "\0" in path or "\n" in path:
            return False
        if places.is_private(path):
            return True
        if places.is_in_project(path):
            return not places.is_steady(path) or self._mentions.is_written(place.name)
        if places.is_steady(path):
            return (
                is_surely_path
                and not places.is_neutral(path)
                and self._mentions.is_written(place.name)
            )
        is_device = path.startswith(("/dev/", "/proc/", "/sys/"))
        return not is_device and (is_surely_path or self._mentions.is_written(place.name))

    def _note_entry(
        self, place: _Place, path: str, relative: str, only_databases: bool = False
    ) -> None:
        """What the code finds there today, it finds empty in a test."""
        is_database_name = path.endswith((".db", ".sqlite", ".sqlite3"))
        if (
            relative.startswith("..")
            or relative == "."
            or (only_databases and not is_database_name)
        ):
            return
        seen = self._subject.shelter.shadow.for_reading(os.path.abspath(path))
        if os.path.isdir(seen):
            self._entries.append(Entry(place.name, relative))
        elif is_database_name and (schema := schema_of(seen)):
            self._entries.append(Entry(place.name, relative, schema))
        elif os.path.isdir(os.path.dirname(seen)) and "/" in relative:
            self._entries.append(Entry(place.name, os.path.dirname(relative)))

    def _muted_logs(self) -> Iterator[Override]:
        """Handlers that the import set up lead to real files and servers."""
        loggers = [logging.root, *logging.root.manager.loggerDict.values()]
        handlers = [each for logger in loggers for each in getattr(logger, "handlers", ())]
        if any(isinstance(handler, logging.FileHandler) for handler in handlers):
            yield Override(ALWAYS, ref("logging", "FileHandler"), "handle", nodes.stub(nodes.NONE))
        for name in ("SysLogHandler", "SocketHandler", "SMTPHandler", "HTTPHandler"):
            if any(base.__name__ == name for each in handlers for base in type(each).__mro__):
                yield Override(
                    ALWAYS, ref("logging.handlers", name), "handle", nodes.stub(nodes.NONE)
                )


def _fields(value: object) -> dict[str, Any]:
    """Without running any of its code: it may be a proxy that needs a request."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError, ValueError):
        return {}
