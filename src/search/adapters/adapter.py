"""What an adapter may say about its library. It imports nothing of that library."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random
from textwrap import dedent
from typing import NamedTuple, Protocol

from ...subject.catalogue import Catalogue
from ...subject.hints import Hint
from ...subject.references import is_name, literal, resolve
from ...subject.signatures import Parameter, Signature
from ...testcase import nodes
from ...testcase.nodes import Node, Path, call, ref

Recipe = Callable[[Random], Node]
Reading = tuple[Node, object]  # an expression, and the plain data that it gives


class Maker(Protocol):
    """The search's source of values."""

    catalogue: Catalogue
    rng: Random
    rung: int
    near: Sequence[object]  # constants of the function that a search is aiming at

    def word(self) -> str: ...
    def for_slot(self, name: str, hint: Hint | None = None, depth: int = 0) -> Node: ...
    def arguments(self, signature: Signature, depth: int = 0) -> list[Node]: ...


class Door(NamedTuple):
    """How users reach a function that they never call by its name."""

    scope: str
    make: Callable[[Maker], list[Node]]  # givens and steps
    pattern: str = ""  # a regex that tells its steps from others; see `Frameworks.entered`
    share: float = 1.0  # of the ways in; the rest are direct calls
    stores: bool = False  # it may leave something behind for other doors to find
    route: str = ""  # for a request, what its tests are named after


class Slot(NamedTuple):
    """A value that the search may vary, in a call of which the rest must stay as it is."""

    path: Path
    name: str
    hint: Hint | None
    removal: Path | None = None


class Adapter(NamedTuple):
    library: str  # the adapter is active only if the project has loaded this module
    warm_up: Callable[[Catalogue], object] = lambda catalogue: None  # what is slow the first time
    doors: Callable[[Catalogue], Iterable[Door]] = lambda catalogue: ()
    instance: Callable[[Maker, type, int], Node | None] = lambda maker, cls, depth: None
    # For a parameter with no annotation.
    argument: Callable[[Maker, Parameter], Node | None] = lambda maker, parameter: None
    # Givens and steps for a new case to begin with, by the scope that it is for.
    set_up: Callable[[Maker, str, Node], list[Node]] = lambda maker, scope, case: []
    # A patch to use in place of any other of this library.
    patch: Callable[[Maker], Node | None] = lambda maker: None
    slots: Callable[[Catalogue, Node], list[Slot] | None] = lambda catalogue, call: None
    # Given an expression and its value: all that is worth checking, by the public interface.
    fields: Callable[[Node, object], Sequence[Reading]] = lambda where, value: ()
    # The same for what one of the adapter's fixtures holds once the test has run.
    stored: Callable[[Catalogue, Node, object], Sequence[Reading]] = lambda *fixture: ()
    is_slow: bool = False
    recipes: Mapping[str, Recipe] = {}  # by the top-level package and the name of the class
    telltales: Mapping[str, str] = {}  # for each of those, attributes that give it away
    parameters: Mapping[str, str] = {}  # the recipe for an unannotated parameter, by its name


def wrapping(module: str, name: str, *samples: object) -> Recipe:
    """Calls it with one of the samples."""
    return lambda rng: call(ref(module, name), literal(rng.choice(samples)) or nodes.NONE)


def helper(source: str, /, **parts: Node) -> Node:
    """A function for the written file to define. `$name` in its source stands for that part."""
    used = list(dict.fromkeys(re.findall(r"\$(\w+)", source)))
    text = re.sub(r"\$(\w+)", lambda found: nodes.placeholder(used.index(found[1])), source)
    return Node(nodes.HELPER, dedent(text).strip(), tuple(parts[name] for name in used))


def is_named(node: Node, name: str) -> bool:
    """Whether it is a `helper` that defines this name."""
    return node.kind == nodes.HELPER and node.value.startswith(f"def {name}(")


def method(owner: Node, name: str, *arguments: Node) -> Node:
    return call(nodes.attr(owner, name), *arguments)


def is_subclass(cls: type, reference: str) -> bool:
    """Never loads the library, nor runs a check of its own."""
    return reference.partition(":")[0] in sys.modules and resolve(reference) in cls.__mro__


def is_instance(value: object, reference: str) -> bool:
    return is_subclass(type(value), reference)


def class_called(node: Node) -> type | None:
    if node.kind != nodes.CALL or node.callee.kind != nodes.REF:
        return None
    try:
        found = resolve(node.callee.value)
    except Exception:
        return None
    return found if isinstance(found, type) else None


def globals_of(catalogue: Catalogue, reference: str) -> Iterator[tuple[Node, object]]:
    """The project's public objects of that class, each once; the module's own come first."""
    seen: set[int] = set()
    for module in catalogue.project.modules:
        for name, value in list(vars(module).items()):
            if is_name(name) and name[0] != "_" and id(value) not in seen:
                if is_instance(value, reference):
                    seen.add(id(value))
                    yield ref(module.__name__, name), value
