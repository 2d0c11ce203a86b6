"""Watches a project's own tests call the targets, and keeps those calls as cases."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType

from ..subject.references import literal, reference_to
from ..testcase import nodes
from ..testcase.nodes import Node

LOOKS_PER_FUNCTION = 40  # later calls mostly repeat these, and each look slows the suite
CASES_PER_FUNCTION = 10
MAX_OBJECTS = 2000  # whose construction is remembered
MAX_HISTORY = 3  # earlier calls on an object, which put it in its state
MAX_NODES = 150
MAX_DEPTH = 4
MAX_FILE_BYTES = 1000
_RECEIVER = "subject"


class Capture:
    """`profile` is for `sys.setprofile`."""

    def __init__(self, is_target: Callable[[str], bool], in_project: Callable[[str], bool]) -> None:
        self.cases: dict[str, dict[str, Node]] = {}  # by file, then by their text
        self.calls_left = 0  # of this stage of a test, after which it is not watched
        self._is_target, self._in_project = is_target, in_project
        self._looks: dict[CodeType, int] = {}
        self._kept: dict[CodeType, int] = {}
        self._made: dict[int, tuple[object, Node, list[Node]]] = {}  # holding it keeps the id
        self._files: dict[str, bytes] = {}

    def profile(self, frame: FrameType, event: str, _: object) -> None:
        if event != "call":
            return
        self.calls_left -= 1
        if self.calls_left < 0:
            sys.setprofile(None)
        code = frame.f_code
        looks = self._looks.get(code)
        if looks is None:
            is_wanted = code.co_name == "__init__" or self._is_target(code.co_filename)
            looks = LOOKS_PER_FUNCTION * (is_wanted and code.co_name.isidentifier())
        self._looks[code] = looks - (code.co_name != "__init__")
        if looks > 0:
            with suppress(Exception):  # looking at a value may run the project's code
                self._look(frame, code)

    def _look(self, frame: FrameType, code: CodeType) -> None:
        names, name = list(code.co_varnames[: code.co_argcount]), code.co_name
        first = frame.f_locals.get(names[0]) if names else None
        self._files = {}
        if name == "__init__":
            self._constructed(first, frame, names[1:])
        elif name.endswith("__"):
            return
        elif names[:1] == ["self"] and id(first) in self._made:
            _, made, history = self._made[id(first)]
            method = nodes.attr(nodes.var(_RECEIVER), name)
            step = nodes.let(None, nodes.call(method, *self._arguments(frame, names[1:])))
            self._keep(code, [nodes.let(_RECEIVER, made), *history, step])
            history += [step] * (len(history) < MAX_HISTORY)
        elif names[:1] == ["cls"] and (owner := reference_to(first)):
            call = nodes.call(
                Node(nodes.REF, f"{owner}.{name}"), *self._arguments(frame, names[1:])
            )
            self._keep(code, [nodes.let(None, call)])
        elif name in frame.f_globals:
            function = nodes.ref(frame.f_globals["__name__"], name)
            self._keep(
                code, [nodes.let(None, nodes.call(function, *self._arguments(frame, names)))]
            )

    def _constructed(self, made: object, frame: FrameType, names: list[str]) -> None:
        if not self._in_project(str(type(made).__module__)):
            if not self._in_project(frame.f_globals.get("__name__", "")):
                self._looks[frame.f_code] = 0
        elif id(made) not in self._made and (reference := reference_to(type(made))):
            if len(self._made) >= MAX_OBJECTS:
                del self._made[next(iter(self._made))]
            call = nodes.call(Node(nodes.REF, reference), *self._arguments(frame, names))
            self._made[id(made)] = made, call, []
            if self._is_target(frame.f_code.co_filename):
                self._keep(frame.f_code, [nodes.let(None, call)])

    def _arguments(self, frame: FrameType, names: list[str]) -> list[Node]:
        """By keyword where Python allows, since those can be left out when a test is shrunk."""
        code, values = frame.f_code, frame.f_locals
        _, rest, options, _ = inspect.getargvalues(frame)
        extra = values[rest] if rest else ()
        count = len(names) if extra else code.co_posonlyargcount - (code.co_argcount - len(names))
        count = max(count, min(len(names), 1))
        only_named = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        named = {name: values[name] for name in (*names[count:], *only_named)}
        named.update(values[options] if options else {})
        return [
            *(self._node(value) for value in (*(values[name] for name in names[:count]), *extra)),
            *(nodes.keyword(name, self._node(value)) for name, value in named.items()),
        ]

    def _node(self, value: object, depth: int = 0) -> Node:
        """A value that cannot be rebuilt becomes a word, which the search will replace."""
        if id(value) in self._made:
            return self._made[id(value)][1]
        if isinstance(value, str | os.PathLike) and os.path.isabs(value) and os.path.isfile(value):
            with open(value, "rb") as file:
                self._files[name := os.path.basename(value)] = file.read(MAX_FILE_BYTES)
            word = nodes.const(name)
            return (
                word if isinstance(value, str) else nodes.call(nodes.ref("pathlib", "Path"), word)
            )
        if spelled := literal(value):
            return spelled
        if (type(value) is list or type(value) is tuple) and depth < MAX_DEPTH:
            members = (self._node(member, depth + 1) for member in value[:MAX_DEPTH])
            return nodes.listing(members, type(value).__name__)
        if type(value) is dict and depth < MAX_DEPTH and len(value) < MAX_NODES:
            pairs = value.items()
            return nodes.mapping(
                (self._node(k, depth + 1), self._node(v, depth + 1)) for k, v in pairs
            )
        return nodes.UNSPELT

    def _keep(self, code: CodeType, steps: list[Node]) -> None:
        files = [
            Node(nodes.FILE, name, (nodes.const(data.decode() if data.isascii() else data),))
            for name, data in self._files.items()
        ]
        case, cases = nodes.case([*files, *steps]), self.cases.setdefault(code.co_filename, {})
        is_small = sum(1 for _ in nodes.walk(case)) <= MAX_NODES
        if is_small and self._kept.get(code, 0) < CASES_PER_FUNCTION and repr(case) not in cases:
            self._kept[code] = self._kept.get(code, 0) + 1
            cases[repr(case)] = case
