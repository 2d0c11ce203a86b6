"""The kinds of given, each with how it is applied, printed and read, and what it costs a test.

A new kind is a name in `nodes.GIVENS` and a record here.
"""

from __future__ import annotations

import io
import logging
import re
import sys
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol

from . import nodes as n
from .literals import quoted
from .nodes import BOUNDARY, PREPARED, Node

# What a test's text does. The reader boils each of the many spellings down to one of these, or to
# the name of a method that is called on a path.
SETS_VARIABLE, REPLACES = "sets variable", "replaces"


class Surroundings(Protocol):
    """Where a worker runs a test. It undoes all of this afterwards."""

    def set_variable(self, name: str, value: str | None) -> None: ...
    def add_file(self, path: str, content: str | bytes) -> None: ...
    def add_folder(self, path: str) -> None: ...
    def patch(self, reference: str, value: object) -> None: ...
    def pin(self, group: str, setting: object) -> None: ...


class Arrangement(Protocol):
    """The first lines of a test that is being printed."""

    def source(self, node: Node) -> str: ...
    def monkeypatch(self, call: str) -> None: ...
    def on_path(self, path: str, call: str) -> None: ...
    def folder(self, path: PurePosixPath) -> None: ...
    def patch(self, given: Node) -> None: ...
    def pin(self, given: Node) -> None: ...
    def log_from(self, level: str) -> None: ...


class Kind(NamedTuple):
    apply: Callable[[Surroundings, str, Any], None]  # the given's name, and a value that it `holds`
    write: Callable[[Arrangement, Node], None]
    # From what the text does, to what, and with which value. None if it is another kind's.
    read: Callable[[str, str, Node], Node | None] = lambda action, name, value: None
    rung: int = PREPARED  # the lowest at which a test may have one
    holds: tuple[type, ...] | None = ()  # its value's types: any if empty, None if never varied
    slot: str = ""  # what its value is called, where the given's name does not say
    is_path: bool = False  # it is named by a path, and is there before the test starts
    is_variable: bool = False  # a VAR of its name stands for its value


def _write_env(test: Arrangement, given: Node) -> None:
    name, value = quoted(given.value), given.children[0]
    if value == n.NONE:
        test.monkeypatch(f"delenv({name}, raising=False)")
    else:
        test.monkeypatch(f"setenv({name}, {test.source(value)})")


def _read_env(action: str, name: str, value: Node) -> Node | None:
    return Node(n.ENV, name, (value,)) if action == SETS_VARIABLE else None


def _write_stdin(test: Arrangement, given: Node) -> None:
    stream = n.call(n.ref("io", "StringIO"), *given.children)
    test.monkeypatch(f"setattr('sys.stdin', {test.source(stream)})")


def _read_stdin(action: str, name: str, value: Node) -> Node | None:
    match value:
        case (n.CALL, _, ((n.REF, "io:StringIO", _), (n.CONST, str(text), _))):
            if _replaces_in_sys("stdin", action, name):
                return Node(n.STDIN, None, (n.const(text),))
    return None


def _write_argv(test: Arrangement, given: Node) -> None:
    test.monkeypatch(f"setattr('sys.argv', {test.source(given.children[0])})")


def _read_argv(action: str, name: str, value: Node) -> Node | None:
    fits = _replaces_in_sys("argv", action, name) and value.kind == n.LIST and n.is_literal(value)
    return Node(n.ARGV, None, (value,)) if fits else None


def _replaces_in_sys(member: str, action: str, reference: str) -> bool:
    """Also by way of a module that imports `sys`."""
    return action == REPLACES and re.split("[:.]", reference)[-2:] == ["sys", member]


def _write_file(test: Arrangement, given: Node) -> None:
    content = given.children[0]
    source = test.source(content)
    text = content.value if content.kind == n.CONST else "\r"
    if isinstance(text, bytes):
        call = f"write_bytes({source})"
    elif re.search("[\ud800-\udfff]", text):
        call = f"write_bytes({text.encode('utf-8', 'surrogatepass')!r})"
    else:
        encoding = "" if text.isascii() else ", encoding='utf-8'"
        newline = ", newline=''" if "\r" in text else ""
        call = f"write_text({source}{encoding}{newline})"
    test.folder(PurePosixPath(given.value).parent)
    test.on_path(given.value, call)


def _read_file(action: str, name: str, value: Node) -> Node | None:
    wanted = {"write_text": str, "write_bytes": bytes}.get(action)
    fits = value.kind == n.CONST and type(value.value) is wanted
    return Node(n.FILE, name, (value,)) if fits else None


def _is_enabled_for(logger: logging.Logger, level: int) -> bool:
    """As if the root's level were DEBUG, which would leave answers in every logger's cache."""
    if logger.disabled or logger.manager.disable >= level:
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return level >= (logger.level if logger.parent else logging.DEBUG)


KINDS = {
    n.ENV: Kind(
        apply=lambda world, name, value: world.set_variable(name, value),
        write=_write_env,
        read=_read_env,
        holds=(str, type(None)),
    ),
    n.STDIN: Kind(
        apply=lambda world, _, text: setattr(sys, "stdin", io.StringIO(text)),
        write=_write_stdin,
        read=_read_stdin,
        holds=(str,),
        slot="stdin",
    ),
    n.ARGV: Kind(
        apply=lambda world, _, words: world.patch("sys:argv", words),
        write=_write_argv,
        read=_read_argv,
        holds=(list,),  # of strings
        slot="argv",
    ),
    n.FILE: Kind(
        apply=lambda world, path, content: world.add_file(path, content),
        write=_write_file,
        read=_read_file,
        holds=(str, bytes),
        slot="content",
        is_path=True,
    ),
    n.FOLDER: Kind(
        apply=lambda world, path, _: world.add_folder(path),
        write=lambda test, given: test.folder(PurePosixPath(given.value)),
        read=lambda action, path, _: Node(n.FOLDER, path) if action == "mkdir" else None,
        holds=None,
        is_path=True,
    ),
    # The reader makes one of each replacement that no other kind reads.
    n.PATCH: Kind(
        apply=lambda world, reference, value: world.patch(reference, value),
        write=lambda test, given: test.patch(given),
        rung=BOUNDARY,
        is_variable=True,
    ),
    n.VERBOSE: Kind(
        apply=lambda world, _, __: world.patch("logging:Logger.isEnabledFor", _is_enabled_for),
        write=lambda test, _: test.log_from("DEBUG"),
        holds=None,
    ),
    # These are never read: a worker finds out afresh what a case must hold still.
    n.PIN: Kind(
        apply=lambda world, group, setting: world.pin(group, setting),
        write=lambda test, given: test.pin(given),
        holds=None,
    ),
}
PATHS = frozenset(name for name, kind in KINDS.items() if kind.is_path)


def kind_of(given: Node) -> Kind:
    if given.kind not in KINDS:
        raise ValueError(f"a {given.kind} is not a given")
    return KINDS[given.kind]


def given_for(action: str, name: str, value: Node) -> Node | None:
    return next(filter(None, (kind.read(action, name, value) for kind in KINDS.values())), None)
