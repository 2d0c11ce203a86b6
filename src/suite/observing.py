"""Describes what one run left behind, as checks that a test could make."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, NamedTuple
from warnings import WarningMessage

from ..execution import spies
from ..execution.doubles import StandIn, Stub
from ..execution.folders import is_inside
from ..execution.outcome import Run
from ..execution.world import World
from ..subject.catalogue import GETTER, Catalogue
from ..subject.provenance import ENGINE_FOLDER
from ..subject.references import is_name, is_private, literal
from ..testcase import nodes
from ..testcase.isolation import TEST_FOLDER, with_test_folder
from ..testcase.nodes import Node, call, const, ref

MAX_DEPTH = 3  # of attributes and items below a result; the last mostly serves to kill mutants
MAX_OBSERVATIONS = 120  # after which no more are sought that deep
MAX_PARTS = 6  # attributes or items of one value
MAX_LITERAL_NODES = 60
MAX_MESSAGE = 60

# What a check is about, in the order that the test lists them.
RETURNED, CHANGED, PRINTED, WARNED, WRITTEN, CALLED = range(6)
# How much it says. Weaker ones are made only when a test has nothing better.
STRONG, TYPE_ONLY, PRIVATE, TRIVIAL = range(4)

# Addresses, and the names that the search's doubles and the written test's mocks do not share.
_INCIDENTAL = r"0x[0-9a-f]{6,}|\bStub\b|SpyStub|StandIn|Mock|_covsearch|Concrete[A-Z]|__main__"
_RESPONSE_FIELDS = ("status_code", "content", "body", "data", "url")


class Observation(NamedTuple):
    check: Node
    key: str  # unlike equality of nodes, this tells 1 from True, and NaN from nothing
    about: int
    strength: int = STRONG
    within: str | None = None  # the key of a check that says all this and more


def _key(node: Node) -> str:
    return f"{node[0]} {node[1]!r}({','.join(map(_key, node[2]))})"


def _is(left: Node, operator: str, right: Node) -> Node:
    return Node(nodes.OPERATOR, operator, (left, right))


def _builtin(name: str, *arguments: Node) -> Node:
    return call(ref("builtins", name), *arguments)


def _is_blank(value: Any) -> bool:
    return type(value) in (type(None), bool, int, str, list, tuple, dict, set) and not value


class Observer:
    def __init__(self, catalogue: Catalogue, world: World) -> None:
        self._catalogue, self._world = catalogue, world
        places = [
            os.path.dirname(world.folder),
            catalogue.subject.package_root,
            ENGINE_FOLDER,
            sys.prefix,
            sys.base_prefix,
        ]
        self._incidental = re.compile(
            "|".join([_INCIDENTAL, *(re.escape(p) for p in places if len(p) > 4)])
        )
        self._found: list[Observation] = []
        self._names: dict[int, Node] = {}

    def observe(
        self, case: Node, run: Run, result: str | None, warned: Sequence[WarningMessage]
    ) -> list[Observation]:
        self._found = []
        variables = {n: v for n, v in run.variables.items() if is_name(n) and not n.startswith("_")}
        self._names = {
            id(v): nodes.var(n) for n, v in variables.items() if n != result and literal(v) is None
        }
        if result in variables:
            self._value(nodes.var(result), variables[result], RETURNED, 0, None, STRONG)
        for part in case.children:
            if part.kind == nodes.LET and part.value != result and part.value in variables:
                self._contents(
                    nodes.var(part.value), variables[part.value], CHANGED, 0, None, STRONG
                )
        self._output()
        self._warnings(warned)
        self._files(run)
        self._calls(case, run)
        return self._found

    def message(self, error: BaseException) -> str:
        """The start of an exception's message, up to the first thing that could vary."""
        try:
            text = str(error).strip().partition("\n")[0]
        except Exception:
            return ""
        if found := self._incidental.search(text):
            text = (
                text[: found.start()]
                .rpartition(" ")[0]
                .partition("<")[0]
                .partition("namespace(")[0]
            )
        return text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE].rpartition(" ")[0]

    def _add(self, check: Node, about: int, within: str | None, strength: int) -> str:
        self._found.append(Observation(check, _key(check), about, strength, within))
        return self._found[-1].key

    def _spelled(self, value: Any) -> Node | None:
        if id(value) in self._names:
            return self._names[id(value)]
        node = literal(value, self._catalogue.subject.module)
        if node is None:
            return None
        node = with_test_folder(node, self._world.folder)
        parts = list(nodes.walk(node))
        for part in parts:
            if isinstance(part.value, (str, bytes)) and self._incidental.search(repr(part.value)):
                return None
            if type(part.value) is float and math.isnan(part.value):
                return None
        return node if len(parts) <= MAX_LITERAL_NODES else None

    def _value(
        self, where: Node, value: Any, about: int, depth: int, within: str | None, strength: int
    ) -> None:
        if isinstance(value, (Stub, StandIn, SimpleNamespace)) and id(value) not in self._names:
            if depth == 0:
                self._add(_is(where, "is not", nodes.NONE), about, within, TRIVIAL)
            return
        if type(value) is float and not math.isinf(value):
            close = _is(where, "==", call(ref("pytest", "approx"), const(value)))
            exact = _is(where, "==", const(value))
            check = (
                call(ref("math", "isnan"), where)
                if math.isnan(value)
                else exact
                if round(value, 2) == value
                else close
            )
            within = self._add(check, about, within, strength)
        elif spelled := self._spelled(value):
            by_identity = (
                value is None or type(value) is bool or spelled.kind in (nodes.VAR, nodes.REF)
            ) and spelled != TEST_FOLDER
            if spelled.kind == nodes.REF and callable(value) and not isinstance(value, type):
                by_identity = False
            trivial = value is None and about == RETURNED
            within = self._add(
                _is(where, "is" if by_identity else "==", spelled),
                about,
                within,
                max(strength, TRIVIAL * trivial),
            )
            if value is None or spelled.kind == nodes.VAR:
                return
        elif type(value) is datetime and value.tzinfo is not None:
            text = call(nodes.attr(where, "isoformat"))
            within = self._add(_is(text, "==", const(value.isoformat())), about, within, strength)
        elif type(value).__name__ == "ndarray" and (spelled := self._spelled(value.tolist())):
            within = self._add(
                _is(call(nodes.attr(where, "tolist")), "==", spelled), about, within, strength
            )
        if depth == 0 or (about == RETURNED and depth == 1):
            self._kind(where, value, about, within, strength, depth)
        self._parts(where, value, about, depth, within, strength)

    def _kind(
        self, where: Node, value: Any, about: int, within: str | None, strength: int, depth: int
    ) -> None:
        cls = type(value)
        reference = self._catalogue.reference(cls)
        own = self._catalogue.project.has_module(str(cls.__module__))
        weight = max(strength, STRONG if own and not depth else TYPE_ONLY)
        if reference and not self._incidental.search(reference):
            self._add(
                _builtin("isinstance", where, Node(nodes.REF, reference)), about, within, weight
            )
        elif callable(value):
            self._add(_builtin("callable", where), about, within, max(strength, TYPE_ONLY))
        if depth == 0:  # always, or a mutant whose result has another type would seem to fail it
            self._add(_is(where, "is not", nodes.NONE), about, within, TRIVIAL)

    def _contents(
        self, where: Node, value: Any, about: int, depth: int, within: str | None, strength: int
    ) -> None:
        """Of something that the test passed in, which it already knows the identity of."""
        if (
            type(value) in (list, dict, set, bytearray)
            and (spelled := literal(value))
            and self._spelled(value)
        ):
            within = self._add(_is(where, "==", spelled), about, within, strength)
        elif type(value).__name__ in ("StringIO", "BytesIO") and not value.closed:
            self._value(
                call(nodes.attr(where, "getvalue")), value.getvalue(), about, 1, within, strength
            )
        self._parts(where, value, about, depth, within, strength)

    def _parts(
        self, where: Node, value: Any, about: int, depth: int, within: str | None, strength: int
    ) -> None:
        if depth == MAX_DEPTH - 1:
            is_element = about == RETURNED and where.value == "[]" and hasattr(value, "__dict__")
            strength = max(strength, STRONG if is_element else TYPE_ONLY)
            depth += len(self._found) > MAX_OBSERVATIONS
        if depth >= MAX_DEPTH or (
            callable(value) and not self._catalogue.project.has_module(type(value).__module__)
        ):
            return
        if isinstance(value, (list, tuple, set, frozenset, dict, str, bytes)):
            self._members(where, value, about, depth, within, strength)
        if type(value).__module__ == "builtins" or isinstance(value, PurePath):
            return
        shown = 0
        for name, member in self._attributes(value):
            if shown < MAX_PARTS or about == CHANGED:
                shown += not is_private(name)
                # Most attributes of a new object are blank, whatever the input.
                is_default = about == RETURNED and _is_blank(member)
                weight = max(strength, PRIVATE * is_private(name), TYPE_ONLY * is_default)
                self._value(nodes.attr(where, name), member, about, depth + 1, within, weight)

    def _members(
        self, where: Node, value: Any, about: int, depth: int, within: str | None, strength: int
    ) -> None:
        if isinstance(value, (list, tuple)) and all(
            type(item) is type(value[0]) in (str, int) for item in value
        ):
            if spelled := self._spelled(sorted(value)):
                within = self._add(
                    _is(_builtin("sorted", where), "==", spelled), about, within, strength
                )
        length = _is(_builtin("len", where), "==", const(len(value)))
        if not isinstance(value, (str, bytes)):
            self._add(length, about, within, strength)
        elif not self._incidental.search(repr(value)):
            self._add(length, about, within, max(strength, TYPE_ONLY))
        keys: list[Any] = []
        if isinstance(value, dict):
            keys = [key for key in value if type(key) in (str, int) and self._spelled(key)]
        elif isinstance(value, tuple) or (
            isinstance(value, list) and not all(type(v) in (str, int) for v in value)
        ):
            keys = list(range(len(value)))[: MAX_PARTS if isinstance(value, tuple) else 2]
        for key in keys[: None if about == CHANGED else MAX_PARTS]:
            self._value(
                _is(where, "[]", const(key)), value[key], about, depth + 1, within, strength
            )

    def _attributes(self, value: Any) -> list[tuple[str, Any]]:
        cls = type(value)
        names = [
            *getattr(value, "__dict__", ()),
            *(n for b in cls.__mro__ for n in vars(b).get("__slots__", ())),
        ]
        names += [
            t.name
            for t in self._catalogue.targets
            if t.form == GETTER
            and t.owner in cls.__mro__
            and isinstance(vars(t.owner).get(t.name), property)
        ]
        if hasattr(cls, "status_code") or "status_code" in names:  # a web framework's response
            if not self._catalogue.project.has_module(str(cls.__module__)):
                names = list(_RESPONSE_FIELDS)
        found = []
        for name in dict.fromkeys(names):
            if is_name(name) and not name.startswith("__"):
                try:
                    found.append((name, getattr(value, name)))
                except Exception:
                    continue
        return sorted(found, key=lambda member: (member[1] is None, _is_blank(member[1])))

    def _output(self) -> None:
        text = self._world.printed[0].decode("utf-8", "replace")
        captured = nodes.attr(call(nodes.attr(nodes.var("capsys"), "readouterr")), "out")
        if text and (spelled := self._spelled(text)):
            self._add(_is(captured, "==", spelled), PRINTED, None, STRONG)
        elif text and (spelled := self._spelled(text.strip().partition("\n")[0])):
            self._add(_is(spelled, "in", captured), PRINTED, None, STRONG)

    def _warnings(self, warned: Sequence[WarningMessage]) -> None:
        for first in [each for each in warned if each.category is not ResourceWarning][:1]:
            category = self._catalogue.reference(first.category)
            if category and (text := self._spelled(str(first.message))):
                caught = call(nodes.attr(nodes.var("recwarn"), "pop"), Node(nodes.REF, category))
                said = _builtin("str", nodes.attr(caught, "message"))
                self._add(_is(said, "==", text), WARNED, None, STRONG)

    def _files(self, run: Run) -> None:
        written = [
            path.removeprefix(f"{self._world.folder}/") for path, wrote in run.touched if wrote
        ]
        given = dict(self._world.isolator.layout)  # these are there whatever the code does
        written = [path for path in written if path not in given]
        for path in list(dict.fromkeys(filter(is_inside, written)))[:MAX_PARTS]:
            place = call(ref("pathlib", "Path"), const(path))
            check = call(nodes.attr(place, "is_dir" if os.path.isdir(path) else "exists"))
            if not os.path.exists(path):
                check = Node(nodes.OPERATOR, "not", (check,))
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    data = file.read(1024)
                plain = data.isascii() and b"\r" not in data
                if spelled := self._spelled(data.decode() if plain else data):
                    check = _is(
                        call(nodes.attr(place, "read_text" if plain else "read_bytes")),
                        "==",
                        spelled,
                    )
            self._add(check, WRITTEN, None, STRONG)

    def _calls(self, case: Node, run: Run) -> None:
        assert run.trace is not None
        calls: dict[int, list[Any]] = {}
        for request in run.trace.requests:
            if request.what == spies.ANSWERED:
                calls.setdefault(id(request.node), []).append(request.detail[2:])
        for part in case.children:
            if part.kind in (nodes.LET, nodes.PATCH) and part.value:
                for where, stub in _stubs_in(nodes.var(part.value), part.children[0]):
                    self._called(where, calls.get(id(stub), []))

    def _called(self, where: Node, calls: list[Any]) -> None:
        if not calls:
            self._add(call(nodes.attr(where, "assert_not_called")), CALLED, None, PRIVATE)
            return
        arguments, keywords = calls[-1]
        spelled = [self._spelled(value) for value in (*arguments, *keywords.values())]
        known = [node for node in spelled if node is not None]
        within = None
        if (
            len(known) == len(spelled)
            and sum(1 for n in known for _ in nodes.walk(n)) <= MAX_LITERAL_NODES // 2
        ):
            named = map(nodes.keyword, keywords, known[len(arguments) :])
            method = "assert_called_once_with" if len(calls) == 1 else "assert_called_with"
            if all(map(is_name, keywords)):
                check = call(nodes.attr(where, method), *known[: len(arguments)], *named)
                within = self._add(check, CALLED, None, STRONG if known else TYPE_ONLY)
        count = _is(nodes.attr(where, "call_count"), "==", const(len(calls)))
        self._add(
            call(nodes.attr(where, "assert_called_once")) if len(calls) == 1 else count,
            CALLED,
            within,
            TYPE_ONLY,
        )


def _stubs_in(where: Node, node: Node) -> list[tuple[Node, Node]]:
    """Each stub that a test can name by attributes, starting from `where`."""
    if node.kind == nodes.STUB:
        single = node.children[0].children[0] if len(node.children) == 1 else nodes.NONE
        return [(where, node), *_stubs_in(nodes.attr(where, "return_value"), single)]
    if node.kind not in (nodes.STANDIN, nodes.TWEAK):
        return []
    members = [
        c
        for c in node.children
        if c.kind == nodes.KEYWORD and is_name(c.value) and not c.value.startswith("__")
    ]
    return [
        found for m in members for found in _stubs_in(nodes.attr(where, m.value), m.children[0])
    ]
