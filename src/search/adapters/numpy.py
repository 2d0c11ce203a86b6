"""NumPy's arrays."""

from __future__ import annotations

from random import Random

from ...subject.references import literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, ref
from .adapter import Adapter


def _array(rng: Random) -> Node:
    numbers = rng.choice(((0, 1, 2, -3), (0.0, 0.5, -1.5, 2.0), (0,), (0.0,)))

    def block(shape: list[int]) -> object:
        return [block(shape[1:]) for _ in range(shape[0])] if shape else rng.choice(numbers)

    shape = [rng.choice((0, 1, 2, 2, 3)) for _ in range(rng.choice((1, 1, 2, 2, 3)))]
    return call(ref("numpy", "array"), literal(block(shape)) or nodes.NONE)


def _as_lists(where: Node, value: object) -> tuple[Node, object] | None:
    if type(value).__name__ == "ndarray" and hasattr(value, "tolist"):
        return call(nodes.attr(where, "tolist")), value.tolist()
    return None


ADAPTER = Adapter(
    recipes={"numpy.ndarray": _array},
    telltales={"numpy.ndarray": "shape ndim dtype astype reshape tolist mean"},
    as_plain=_as_lists,
)
