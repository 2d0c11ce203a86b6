"""Light equivalents of the mocks that a case prints as. A real Mock takes longer than a test."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from sys import _getframe
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from ..testcase import nodes
from ..testcase.nodes import Node
from .outcome import Abandoned

# A loop outside the module, which burns no fuel, could call a stub for ever.
MAX_STUB_CALLS = 200
MAX_CACHED_CLASSES = 512

# Classes whose stand-in lacked a member of theirs. `Mock(spec=...)` would have made one up.
lacking: set[type] = set()


class Reply(NamedTuple):
    answer: Node
    value: Any  # an exception, if it raises
    raises: bool


class Stub:
    """Answers each calling line on its own, so that a changed branch shifts no other answer."""

    __slots__ = ("_by_line", "_calls", "_is_async", "_turns", "received")

    def __init__(self, node: Node, build: Callable[[Node], object]) -> None:
        self._by_line: dict[int, list[Reply]] = {}
        self._turns: dict[int, int] = {}
        self._calls = 0
        self.received: list[tuple[tuple[object, ...], dict[str, object]]] | None = None  # if asked
        self._is_async = node.value == nodes.ASYNC
        for answer in node.children:
            result = answer.children[0]
            raises = result.kind == nodes.RAISES
            value = build(result.children[0] if raises else result)
            self._by_line.setdefault(answer.value, []).append(Reply(answer, value, raises))

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        if self.received is not None:
            self.received.append((args, kwargs))
        return self._give(self._next(_getframe(1).f_lineno))

    def _next(self, line: int) -> Reply | None:
        self._calls += 1
        if self._calls > MAX_STUB_CALLS:
            raise Abandoned
        by_line = self._by_line
        if line not in by_line:
            if not by_line:
                return None
            line = nodes.ANY_LINE if nodes.ANY_LINE in by_line else next(iter(by_line))
        replies = by_line[line]
        if len(replies) == 1:
            return replies[0]
        turn = self._turns[line] = self._turns.get(line, -1) + 1
        return replies[min(turn, len(replies) - 1)]

    def _give(self, reply: Reply | None) -> object:
        return _later(reply) if self._is_async else _now(reply)


def _now(reply: Reply | None) -> object:
    if reply is None:
        return None
    if reply.raises:
        raise reply.value
    return reply.value


async def _later(reply: Reply | None) -> object:
    return _now(reply)


class StandIn:
    """An object with just the attributes that it was given."""


def make_standin(attributes: dict[str, object], spec: type | None, base: type | None = None) -> Any:
    special = tuple(name for name in attributes if name[:2] == "__" and callable(attributes[name]))
    if not (special or spec or base):
        return SimpleNamespace(**attributes)
    made: object = object.__new__(_standin_class(special, spec, base or StandIn))
    vars(made).update(attributes)
    return made


@lru_cache(MAX_CACHED_CLASSES)
def _standin_class(special: tuple[str, ...], spec: type | None, base: type) -> type:
    members: dict[str, object] = {name: _Forward(name) for name in special}
    if spec is not None:
        members["__class__"] = property(lambda self: spec)
        if base is StandIn:
            members["__getattr__"] = _lack
    if "__enter__" in special:
        members.setdefault("__exit__", lambda self, *error: False)
    if "__aenter__" in special:
        members.setdefault("__aexit__", lambda self, *error: _later(None))
    return type("StandIn", (base,), members)


def _lack(standin: object, name: str) -> NoReturn:
    if not name.startswith("__") and any(name in vars(base) for base in standin.__class__.__mro__):
        lacking.add(standin.__class__)
    raise AttributeError(f"'StandIn' object has no attribute {name!r}", name=name, obj=standin)


class _Forward:
    """Python looks special methods up on the class; this sends it on to the instance."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> object:
        return self if instance is None else vars(instance)[self._name]
