"""`covsearch.strategy_from_examples`: generalise values that the caller already holds."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import uuid
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeVar, cast

from hypothesis import strategies as st

from ...execution.builder import Builder
from ...testcase import nodes
from ...testcase.nodes import Node
from .merging import merge
from .spelling import strategy

T = TypeVar("T")

MAX_DEPTH = 30  # deeper than any real record, so a value that gets there contains itself
_SCALARS = (type(None), bool, int, float, str, bytes)
_CONTAINERS: dict[type, str] = {list: nodes.LIST, tuple: nodes.TUPLE, set: nodes.SET}


def strategy_from_examples(examples: Iterable[T]) -> st.SearchStrategy[T]:
    """A Hypothesis strategy for values like these, which can also draw each of them.

    Numbers become ranges, strings become patterns, and containers, dataclasses and named tuples
    are generalised part by part. Any other object is drawn as it is.
    """
    if isinstance(examples, str | bytes | dict) or not isinstance(examples, Iterable):
        raise TypeError(f"examples must be a list of values, not {type(examples).__name__}")
    reader = _Reader()
    described = [reader.node(example, 0) for example in examples]
    if not described:
        raise ValueError("strategy_from_examples needs at least one example")
    builder = Builder(lambda owner, name: False)
    builder.variables = reader.objects
    return cast("st.SearchStrategy[T]", builder.build(strategy(merge(described))))


class _Reader:
    """Describes values as nodes, in which a variable holds whatever has no literal."""

    def __init__(self) -> None:
        self.objects: dict[str, object] = {}

    def node(self, value: Any, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise ValueError(f"an example contains itself, or is nested over {MAX_DEPTH} deep")
        kind, depth = type(value), depth + 1
        if kind in _SCALARS:
            return nodes.const(value)
        if kind in _CONTAINERS:
            return nodes.listing([self.node(each, depth) for each in value], _CONTAINERS[kind])
        if kind is dict:
            items = value.items()
            return nodes.mapping((self.node(k, depth), self.node(v, depth)) for k, v in items)
        if kind is frozenset:
            return nodes.call(self._held(kind), self.node(set(value), depth))
        if (names := _fields(value)) is not None:
            fields = (nodes.keyword(name, self.node(getattr(value, name), depth)) for name in names)
            return nodes.call(self._held(kind), *fields)
        return self._by_numbers(value) or self._held(value)

    def _by_numbers(self, value: Any) -> Node | None:
        """Values that a number or two decide, so that a range of those is a range of them."""
        kind = type(value)
        if kind is datetime.date:
            return nodes.call(self._held(_date), nodes.const(value.toordinal()))
        if kind is datetime.datetime and value.tzinfo is None:
            ticks = (value - datetime.datetime.min) // datetime.timedelta.resolution
            return nodes.call(self._held(_datetime), nodes.const(ticks))
        if kind is Decimal and value.is_finite():
            sign, digits, exponent = value.as_tuple()
            whole = nodes.const(int(Decimal((sign, digits, 0))))
            key = f"exponent {exponent}"
            self.objects[key] = exponent
            return nodes.call(self._held(_decimal), whole, nodes.var(key))
        if kind is uuid.UUID:
            return nodes.call(self._held(_uuid), nodes.const(value.int))
        return None

    def _held(self, value: object) -> Node:
        self.objects[str(id(value))] = value
        return nodes.var(str(id(value)))


def _fields(value: object) -> list[str] | None:
    if isinstance(value, type | enum.Enum):
        return None
    if dataclasses.is_dataclass(value):
        if hasattr(value, "__post_init__"):  # it may refuse values that only look alike
            return None
        return [field.name for field in dataclasses.fields(value) if field.init]
    return list(value._fields) if isinstance(value, tuple) and hasattr(value, "_fields") else None


def _date(ordinal: int) -> datetime.date:
    return datetime.date.fromordinal(min(ordinal, datetime.date.max.toordinal()))


def _datetime(ticks: int) -> datetime.datetime:
    since = min(
        datetime.timedelta.resolution * ticks, datetime.datetime.max - datetime.datetime.min
    )
    return datetime.datetime.min + since


def _decimal(whole: int, exponent: int) -> Decimal:
    return Decimal(f"{whole}E{exponent}")


def _uuid(number: int) -> uuid.UUID:
    return uuid.UUID(int=number % 2**128)
