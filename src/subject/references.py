"""Between live objects and the nodes that name or spell them."""

from __future__ import annotations

import builtins
import enum
import importlib
import keyword
import sys
from types import ModuleType
from typing import Any

from ..testcase import nodes
from ..testcase.nodes import Node
from .provenance import ENGINE_PACKAGE

SCALARS = (type(None), bool, int, float, complex, str, bytes)
# A literal beyond these is no longer something that a person would read in a test.
MAX_ELEMENTS = 24
MAX_DEPTH = 4
MAX_TEXT = 400
MAX_INT_BITS = 256

_SEQUENCE_KINDS = {list: nodes.LIST, tuple: nodes.TUPLE, set: nodes.SET}
# Standard classes whose repr is a call with literal arguments, and the fields of that call.
_SPELLED_BY_FIELDS = {
    "datetime:date": ("year", "month", "day"),
    "datetime:datetime": ("year", "month", "day", "hour", "minute", "second", "microsecond"),
    "datetime:time": ("hour", "minute", "second", "microsecond"),
    "datetime:timedelta": ("days", "seconds", "microseconds"),
    "fractions:Fraction": ("numerator", "denominator"),
    "builtins:range": ("start", "stop", "step"),
}
_SPELLED_BY_TEXT = {"Decimal": "decimal", "UUID": "uuid", "PosixPath": "pathlib"}


def resolve(reference: str) -> Any:
    module, _, dotted = reference.partition(":")
    found = sys.modules.get(module) or importlib.import_module(module)
    for name in filter(None, dotted.split(".")):
        try:
            found = getattr(found, name)
        except AttributeError:
            if not isinstance(found, ModuleType):
                raise
            if hasattr(found, "__path__"):
                found = importlib.import_module(f"{found.__name__}.{name}")
            else:
                raise
    return found


def resolve_owner(reference: str) -> tuple[Any, str]:
    """The object that holds the last name of a reference, and that name."""
    module, _, dotted = reference.partition(":")
    owner, _, name = dotted.rpartition(".")
    return resolve(f"{module}:{owner}"), name


def member_of(owner: Node, name: str) -> Node:
    """The node that reads an attribute: still a reference, if its owner is one."""
    if owner.kind != nodes.REF:
        return nodes.attr(owner, name)
    return Node(nodes.REF, f"{owner.value}.{name}".replace(":.", ":"))


def item_of(owner: Node, key: str | int) -> Node:
    return Node(nodes.OPERATOR, "[]", (owner, nodes.const(key)))


def fields_of(thing: object) -> dict[str, object]:
    """A copy of its `__dict__`, read without running its code: it may be a proxy."""
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except (AttributeError, TypeError, ValueError):
        return {}


def last_name(reference: str) -> str:
    return reference.replace(":", ".").rstrip(".").rpartition(".")[2]


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def reference_to(thing: Any, home: ModuleType | None = None) -> str | None:
    """How a test can import `thing`, by its most public name; `home` is also searched."""
    if issubclass(type(thing), ModuleType):
        name = fields_of(thing).get("__name__")  # one that was never initialised has none
        return f"{name}:" if name else None
    if callable(thing) and (found := _by_own_name(thing)):
        return found
    if home is not None:
        for name, value in vars(home).items():
            if value is thing and is_name(name) and not name.startswith("__"):
                return f"{home.__name__}:{name}"
    return None


def _by_own_name(thing: Any) -> str | None:
    try:
        module, name = thing.__module__, thing.__qualname__
    except Exception:
        return None
    if not (isinstance(module, str) and isinstance(name, str)) or "<" in name:
        return None
    parts = module.split(".")
    if parts[0] == ENGINE_PACKAGE:  # such as a spy's class
        return None
    homes = [module]
    if any(part.startswith("_") for part in parts):
        homes = [*(".".join(parts[:n]) for n in range(1, len(parts))), module.lstrip("_"), module]
        homes[:0] = ["pydantic"] * (parts[0] == "pydantic_core")
    for candidate in homes:
        try:
            if candidate in sys.modules and resolve(f"{candidate}:{name}") is thing:
                return f"{candidate}:{name}"
        except Exception:
            continue
    return None


def literal(value: Any, home: ModuleType | None = None, depth: int = 0) -> Node | None:
    """An expression that makes an equal value, if a short one exists."""
    kind = type(value)
    if kind in SCALARS:
        if kind in (str, bytes) and len(value) > MAX_TEXT:
            return None
        return None if kind is int and value.bit_length() > MAX_INT_BITS else nodes.const(value)
    if value is NotImplemented:
        return nodes.ref("builtins", "NotImplemented")
    if issubclass(kind, enum.Enum):
        owner = reference_to(kind, home)
        return Node(nodes.REF, f"{owner}.{value.name}") if owner and is_name(value.name) else None
    for base in (str, bytes):
        if issubclass(kind, base):
            return literal(base.__getitem__(value, slice(None)))
    if issubclass(kind, (list, tuple, set, frozenset, dict)):
        return _container(value, home, depth)
    if spelled := _standard_value(value):
        return spelled
    reference = reference_to(value, home)
    return Node(nodes.REF, reference) if reference else None


def _container(value: Any, home: ModuleType | None, depth: int) -> Node | None:
    base = next(b for b in (list, tuple, set, frozenset, dict) if issubclass(type(value), b))
    if depth >= MAX_DEPTH or base.__len__(value) > MAX_ELEMENTS:
        return None
    if base is dict:
        members = [part for item in dict.items(value) for part in item]
    else:
        members = list(base.__iter__(value))
    parts = []
    for member in members:
        if (part := literal(member, home, depth + 1)) is None:
            return None
        parts.append(part)
    if base is dict:
        return nodes.mapping(zip(parts[::2], parts[1::2], strict=True))
    if base in (set, frozenset):
        parts.sort(key=repr)
    if base is frozenset:
        return nodes.call(nodes.ref("builtins", "frozenset"), nodes.listing(parts, nodes.SET))
    return nodes.listing(parts, _SEQUENCE_KINDS[base])


def _standard_value(value: object) -> Node | None:
    kind = type(value)
    if type(value) is bytearray and len(value) <= MAX_TEXT:
        return nodes.call(nodes.ref("builtins", "bytearray"), nodes.const(bytes(value)))
    name, module = kind.__name__, str(kind.__module__)
    if module.partition(".")[0] == _SPELLED_BY_TEXT.get(name):
        maker = nodes.ref(_SPELLED_BY_TEXT[name], name.removeprefix("Posix"))
        return nodes.call(maker, nodes.const(str(value)))
    fields = _SPELLED_BY_FIELDS.get(f"{module}:{name}")
    if fields is None or getattr(value, "tzinfo", None) is not None:
        return None
    numbers = [getattr(value, field) for field in fields]
    while module == "datetime" and len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    return nodes.call(nodes.ref(module, name), *map(nodes.const, numbers))


def lookup(module: ModuleType, dotted: str, missing: object = None) -> Any:
    """What a dotted name means inside the module."""
    first, *rest = dotted.split(".")
    found = vars(module).get(first, vars(builtins).get(first, missing))
    try:
        for name in rest:
            if found is missing:
                break
            found = getattr(found, name)
    except Exception:
        return missing
    return found


def has_cached_property(cls: type) -> bool:
    """Of any make. `monkeypatch.setattr` reads the old value first, which would compute it."""
    kinds = {type(member) for base in cls.__mro__[:-1] for member in vars(base).values()}
    return any(
        kind.__module__ != "builtins" and hasattr(kind, "__get__") and not hasattr(kind, "__set__")
        for kind in kinds
        if not hasattr(kind, "cache_clear")
    )


def module_node(name: str) -> Node:
    """A package may hide its module behind another thing of the same name."""
    package, _, last = name.rpartition(".")
    module = sys.modules.get(name)
    if fields_of(sys.modules.get(package)).get(last, module) is module:
        return nodes.ref(name)
    return nodes.call(nodes.ref("importlib", "import_module"), nodes.const(name))
