"""What an adapter may say about its library. It imports nothing of that library."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from ...subject.references import literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, ref

Recipe = Callable[[Random], Node]


class Adapter(NamedTuple):
    recipes: Mapping[str, Recipe] = {}  # by the top-level package and the name of the class
    telltales: Mapping[str, str] = {}  # for each of those, attributes that give it away
    parameters: Mapping[str, str] = {}  # the recipe for an unannotated parameter, by its name
    # Given an expression and its value: one for the same as plain data, and that data.
    as_plain: Callable[[Node, object], tuple[Node, object] | None] = lambda where, value: None
    # Given a library's class and its instance's attributes: the only ones worth checking, if any.
    fields: Callable[[type, Sequence[str]], Sequence[str]] = lambda cls, names: ()


def wrapping(module: str, name: str, *samples: object) -> Recipe:
    """Calls it with one of the samples."""
    return lambda rng: call(ref(module, name), literal(rng.choice(samples)) or nodes.NONE)
