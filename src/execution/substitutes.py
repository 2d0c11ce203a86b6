"""Decides what a test has in the place of a value that an import took from the world."""

from __future__ import annotations

import atexit
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import signature
from itertools import chain
from pathlib import PurePath
from socket import socket
from typing import Any, NamedTuple

from ..sandbox.confinement import Refusal
from ..subject.databases import Database, schema_in, schema_of
from ..subject.loaded import Subject
from ..subject.mentions import Mentions
from ..subject.project import Project
from ..subject.references import fields_of, item_of, literal, member_of, reference_to
from ..subject.taint import Taint
from ..testcase import nodes
from ..testcase.isolation import ALWAYS, Entry, Override, in_test_folder
from ..testcase.nodes import Node, call, const, ref
from .places import Places

MAX_DEPTH = 4  # below a module's globals; settings are seldom nested deeper
MAX_MEMBERS = 200  # of a container that is searched; a larger one is a lookup table
SHORTEST_STAND_IN = 8  # characters; a shorter one may equal a constant by chance

_SCHEME = re.compile(r"[a-z][\w+]*:///?(?=/)")  # sqlite:////data/app.db, file:///data
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/bin/", "/sbin/", "/lib", "/usr/")  # nobody's data
_MADE_FROM_TEXT = ("pydantic", "ipaddress", "yarl")  # URLs, addresses and secrets


class Binding(NamedTuple):
    """Where a value is, and how a test would replace it."""

    name: str
    owner: Node
    key: str | int
    node: Node  # that reads it
    file: str  # in which the value was bound
    is_tainted: bool
    depth: int = 0
    is_item: bool = False

    def attribute(self, key: str, name: str = "") -> Binding:
        return self._inner(name or key, key, member_of(self.node, key), is_item=False)

    def item(self, key: str | int) -> Binding:
        return self._inner(self.name, key, item_of(self.node, key), is_item=True)

    def _inner(self, name: str, key: str | int, node: Node, is_item: bool) -> Binding:
        where = self.file, self.is_tainted, self.depth + 1, is_item
        return Binding(name, self.node, key, node, *where)


class Substitutes:
    def __init__(
        self,
        subject: Subject,
        places: Places,
        refusals: Sequence[Refusal],
        taint: Taint,
        mentions: Mentions,
    ) -> None:
        self.entries: list[Entry] = []  # what the substitutes need in a test's folder
        self._shelter, self._project = subject.shelter, Project(subject)
        self._places, self._refusals = places, refusals
        self._taint, self._mentions = taint, mentions
        made = set(subject.shelter.settings.values()).union(
            *subject.shelter.private.served.values()
        )
        self._stand_ins = [value for value in made if len(value) >= SHORTEST_STAND_IN]
        self._replaced: dict[int, Node] = {}  # each connection or cursor, and where its twin is

    def override(self, place: Binding, value: object) -> Override | None:
        """None if the value may stay, or if nothing can be written in its place."""
        replacement, is_changed = self._resource(place, value), True
        if replacement is None:
            replacement, is_changed = self._spelled(place, value)
            if not (is_changed or (place.is_tainted and value != ())):
                return None
        is_same = not is_changed
        if replacement is None or replacement == place.node:
            replacement, is_same = self._fallback(place, value), False
        if replacement is None:
            return None
        is_connection = type(value).__name__ == "Connection" and replacement.kind != nodes.REF
        where = place.name, place.owner, place.key
        return Override(*where, replacement, place.is_item, is_connection, is_same)

    def databases(self) -> Iterator[Entry]:
        """An empty one for each that the import opened."""
        for database in self._shelter.databases:
            try:
                schema = schema_in(database.connection)
            except Exception:  # the import has closed it
                schema = schema_of(database.copy)
            yield Entry(ALWAYS, self._places.in_test_folder(database.path), schema)

    def _resource(self, place: Binding, value: Any) -> Node | None:
        """For something that is open, or that acts later."""
        if fields_of(value).get("__wrapped__") is atexit.register:
            return nodes.stub(nodes.NONE)
        if issubclass(type(value), socket) and value.fileno() >= 0:  # outside, it may be connected
            return nodes.NONE
        if id(value) in self._replaced:
            return self._replaced[id(value)]
        if any(value is handle for handle in self._shelter.shadow.handles):
            is_text = isinstance(value, io.TextIOBase)
            return None if value.closed else call(ref("io", "StringIO" if is_text else "BytesIO"))
        for database in self._shelter.databases:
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
        rows = literal(factory) if (factory := database.connection.row_factory) else None
        return Node(nodes.TWEAK, None, (made, nodes.keyword("row_factory", rows))) if rows else made

    def _fallback(self, place: Binding, value: object) -> Node | None:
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

    def _spelled(self, place: Binding, value: Any, depth: int = 0) -> tuple[Node | None, bool]:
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
        if kind is dict and len(value) <= MAX_MEMBERS and depth < MAX_DEPTH:
            listed, is_changed = self._spelled(place, [*chain(*value.items())], depth)
            flat = iter(listed.children if listed else ())
            return listed and nodes.mapping(zip(flat, flat, strict=True)), is_changed
        if str(kind.__module__).startswith(_MADE_FROM_TEXT) and (maker := literal(kind)):
            with suppress(Exception):
                text = value.get_secret_value() if hasattr(kind, "get_secret_value") else str(value)
                if kind(text) == value:
                    node, is_changed = self._text(place, text)
                    return node and call(maker, node), is_changed
        return literal(value) if place.is_tainted or depth else None, False

    def _text(self, place: Binding, value: str | PurePath) -> tuple[Node | None, bool]:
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

    def _is_redirected(self, place: Binding, path: str, is_surely_path: bool) -> bool:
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
        return not path.startswith(_SYSTEM) and (
            is_surely_path or self._mentions.is_written(place.name)
        )

    def _note_entry(
        self, place: Binding, path: str, relative: str, only_databases: bool = False
    ) -> None:
        """What the code finds there today, it finds empty in a test."""
        is_database_name = path.endswith((".db", ".sqlite", ".sqlite3"))
        if (
            relative.startswith("..")
            or relative == "."
            or (only_databases and not is_database_name)
        ):
            return
        seen = self._shelter.shadow.for_reading(whole := os.path.abspath(path))
        if os.path.isdir(seen):
            self.entries.append(Entry(place.name, relative))
        elif is_database_name and (schema := schema_of(self._shelter.shadow.content_of(whole))):
            self.entries.append(Entry(place.name, relative, schema))
        elif os.path.isdir(os.path.dirname(seen)) and "/" in relative:
            self.entries.append(Entry(place.name, os.path.dirname(relative)))


def muted_logs() -> Iterator[Override]:
    """Handlers that the import set up lead to real files and servers."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [each for logger in loggers for each in getattr(logger, "handlers", ())]
    if any(isinstance(handler, logging.FileHandler) for handler in handlers):
        yield Override(ALWAYS, ref("logging", "FileHandler"), "handle", nodes.stub(nodes.NONE))
    for name in ("SysLogHandler", "SocketHandler", "SMTPHandler", "HTTPHandler"):
        if any(base.__name__ == name for each in handlers for base in type(each).__mro__):
            yield Override(ALWAYS, ref("logging.handlers", name), "handle", nodes.stub(nodes.NONE))
