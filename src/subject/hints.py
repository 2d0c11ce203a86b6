"""Annotations, reduced to the few shapes that values are made for."""

from __future__ import annotations

import ast
import collections.abc as abc
import dis
import enum
import sys
import types
import typing
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ..testcase.nodes import Node
from .references import SCALARS, literal

SCALAR = "scalar"  # cls is the type
COLLECTION = "collection"  # cls is list, set, frozenset or tuple; args is (element,)
RECORD = "record"  # a tuple of fixed length; args are its elements
MAPPING = "mapping"  # args are (key, value)
FIELDS = "fields"  # a TypedDict; cls is the class
UNION = "union"
CHOICE = "choice"  # args are nodes
FUNCTION = "function"  # args is (result,)
ITERATOR = "iterator"  # args is (element,)
CLASS = "class"  # the class `cls` itself, or a subclass
INSTANCE = "instance"

MAX_NESTING = 6  # a recursive alias would never end


class Hint(NamedTuple):
    """Wherever a hint may be None, None means that anything might do."""

    kind: str
    cls: Any = None
    args: tuple[Any, ...] = ()


_COLLECTIONS: dict[type, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection), list),
    **dict.fromkeys((abc.Container, abc.Reversible, abc.Sized), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
}


class Annotations:
    """Evaluates annotations as a type checker would see them, TYPE_CHECKING imports included."""

    def __init__(self) -> None:
        self._namespaces: dict[str, dict[str, object]] = {}
        self._fields: dict[type, dict[str, Hint | None]] = {}

    def hint(self, annotation: object, module: str, depth: int = 0) -> Hint | None:
        try:
            return self._hint(annotation, module, depth) if depth < MAX_NESTING else None
        except Exception:  # an annotation is any expression, and need not even evaluate
            return None

    def fields(self, cls: type) -> dict[str, Hint | None]:
        """The annotated attributes of a class and its bases."""
        if cls not in self._fields:
            self._fields[cls] = {
                name: self.hint(annotation, base.__module__)
                for base in reversed(cls.__mro__)
                for name, annotation in own_annotations(base).items()
            }
        return self._fields[cls]

    def _hint(self, annotation: Any, module: str, depth: int) -> Hint | None:
        def inner(part: object) -> Hint | None:
            return self.hint(part, module, depth + 1)

        if isinstance(annotation, typing.ForwardRef):
            if sys.version_info >= (3, 14):  # its text may stand for objects that only it holds
                return inner(annotation.evaluate(globals=self._namespace(module)))
            annotation = annotation.__forward_arg__
        if isinstance(annotation, str):
            return inner(eval(annotation, self._namespace(module)))
        if annotation is None:
            return Hint(SCALAR, type(None))
        if isinstance(annotation, typing.TypeVar):
            options = annotation.__constraints__ or (annotation.__bound__ or Any,)
            return _union([inner(option) for option in options])
        for alias in ("__supertype__", "__value__"):
            if not isinstance(annotation, type) and hasattr(annotation, alias):
                return inner(getattr(annotation, alias))
        origin = typing.get_origin(annotation) or annotation
        arguments = typing.get_args(annotation)
        if origin is typing.Literal:
            return _choice(arguments)
        if origin in (typing.Union, types.UnionType):
            return _union([inner(argument) for argument in arguments])
        if origin is typing.Annotated or not isinstance(origin, type):
            return inner(arguments[0]) if arguments else None  # Final, Required and the like
        if origin is abc.Callable:  # type: ignore[comparison-overlap]
            return Hint(FUNCTION, None, (inner(arguments[-1]) if arguments else None,))
        if origin is tuple and arguments and arguments[-1] is not Ellipsis:
            return Hint(RECORD, tuple, tuple(map(inner, arguments)))
        first, second = (*map(inner, arguments[:2]), None, None)[:2]
        return class_hint(origin, first, second)

    def _namespace(self, module: str) -> dict[str, object]:
        if module not in self._namespaces:
            loaded = sys.modules.get(module)
            namespace = {**vars(typing), **(vars(loaded) if loaded else {})}
            if loaded and ("TYPE_CHECKING" in vars(loaded) or "typing" in vars(loaded)):
                _run_checker_imports(getattr(loaded, "__file__", None), namespace)
            self._namespaces[module] = namespace
        return self._namespaces[module]


def class_hint(cls: Any, first: Hint | None = None, second: Hint | None = None) -> Hint | None:
    if cls in (object, Any, abc.Hashable):
        return None
    if cls in SCALARS:
        return Hint(SCALAR, cls)
    if cls is tuple or cls in _COLLECTIONS:
        return Hint(COLLECTION, _COLLECTIONS.get(cls, tuple), (first,))
    if cls in (dict, abc.Mapping, abc.MutableMapping):
        return Hint(MAPPING, dict, (first, second))
    if cls in (abc.Iterator, abc.Generator):
        return Hint(ITERATOR, None, (first,))
    if cls in (abc.Callable, types.FunctionType, types.MethodType):
        return Hint(FUNCTION, None, (None,))
    if cls is type:
        return Hint(CLASS, first.cls if first and first.cls else object)
    if issubclass(cls, enum.Enum) and len(cls):
        return _choice(list(cls))
    if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
        return Hint(FIELDS, cls)
    return Hint(INSTANCE, cls)


def own_annotations(cls: type) -> dict[str, object]:
    found = vars(cls).get("__annotations__")
    if sys.version_info >= (3, 14) and found is None:
        import annotationlib as lazy

        # Not get_annotations(), whose cache in the class would count as a test's doing.
        with suppress(Exception):
            annotate = lazy.get_annotate_from_class_namespace(vars(cls))
            found = lazy.call_annotate_function(annotate, lazy.Format.FORWARDREF, owner=cls)
    return found if isinstance(found, dict) else {}


def members_of(cls: type) -> frozenset[str]:
    """Class attributes, and the attributes that constructors assign."""
    names: set[str] = set()
    for base in cls.__mro__[:-1]:
        members = vars(base)
        names.update(members, own_annotations(base))
        if type(initialiser := members.get("__init__")) is types.FunctionType:
            names.update(_assigned_by(initialiser.__code__))
    return frozenset(names)


@cache
def _assigned_by(code: types.CodeType) -> list[str]:
    return [each.argval for each in dis.get_instructions(code) if each.opname == "STORE_ATTR"]


def _choice(values: typing.Iterable[object]) -> Hint | None:
    choices: list[Node] = [node for node in map(literal, values) if node]
    return Hint(CHOICE, None, tuple(choices)) if choices else None


def _union(options: list[Hint | None]) -> Hint | None:
    if None in options:
        return None
    return options[0] if len(options) == 1 else Hint(UNION, None, tuple(options))


def _run_checker_imports(path: str | None, namespace: dict[str, object]) -> None:
    try:
        with open(path or "", "rb") as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return
    for block in tree.body:
        if isinstance(block, ast.If) and "TYPE_CHECKING" in ast.unparse(block.test):
            for statement in block.body:
                try:
                    exec(compile(ast.Module([statement], []), "<annotations>", "exec"), namespace)
                except Exception:  # a stubs-only module, say; its names stay unknown
                    continue
