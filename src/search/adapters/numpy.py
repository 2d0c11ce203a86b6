"""NumPy's arrays."""

from __future__ import annotations

from random import Random
from typing import Any

from ...subject.references import literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, ref
from .adapter import Adapter, Reading, is_instance, method


def _array(rng: Random) -> Node:
    numbers = rng.choice(((0, 1, 2, -3), (0.0, 0.5, -1.5, 2.0), (0,), (0.0,)))

    def block(shape: list[int]) -> object:
        return [block(shape[1:]) for _ in range(shape[0])] if shape else rng.choice(numbers)

    shape = [rng.choice((0, 1, 2, 2, 3)) for _ in range(rng.choice((1, 1, 2, 2, 3)))]
    return call(ref("numpy", "array"), literal(block(shape)) or nodes.NONE)


def _fields(where: Node, value: Any) -> list[Reading]:
    if is_instance(value, "numpy:generic"):
        return [(where, value.item())] if value.dtype.kind in "iuf" else _as(where, value, "item")
    return _as(where, value, "tolist") if is_instance(value, "numpy:ndarray") else []


def _as(where: Node, value: object, conversion: str) -> list[Reading]:
    return [(method(where, conversion), getattr(value, conversion)())]


ADAPTER = Adapter(
    "numpy",
    recipes={"numpy.ndarray": _array},
    telltales={"numpy.ndarray": "shape ndim dtype astype reshape tolist mean"},
    fields=_fields,
)
