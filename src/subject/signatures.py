"""What a callable takes, seen through its decorators."""

from __future__ import annotations

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from . import hints
from .hints import Hint
from .parameter_types import Meanings, TypeRecord

NO_DEFAULT = inspect.Parameter.empty
MAX_WRAPPERS = 24  # functions looked at behind one decorated name

_WRAPPER_FIELDS = ("__wrapped__", "__func__", "func", "fget", "callback", "function", "fn")


class Parameter(NamedTuple):
    name: str
    hint: Hint | None = None
    default: object = NO_DEFAULT
    record: TypeRecord | None = None  # where there is no annotation

    @property
    def meant(self) -> Hint | None:
        """Evidence, and not a rule."""
        return self.record.meant if self.record else None


class Signature(NamedTuple):
    positional: tuple[Parameter, ...] = ()
    positional_only: int = 0
    keyword_only: tuple[Parameter, ...] = ()
    rest: Parameter | None = None
    options: Parameter | None = None
    result: Hint | None = None

    def named(self, name: str) -> Parameter | None:
        for parameter in self.positional + self.keyword_only:
            if parameter.name == name:
                return parameter
        return None


UNKNOWN = Signature(rest=Parameter("value"))


def functions_behind(thing: object) -> Iterator[FunctionType]:
    """The plain functions that a descriptor or decorated object holds, outermost first."""
    pending = [thing]
    seen: set[int] = set()
    while pending and len(seen) < MAX_WRAPPERS:
        current = pending.pop(0)
        if id(current) in seen or issubclass(type(current), type):
            continue
        seen.add(id(current))
        if type(current) is FunctionType:
            yield current
            for cell in current.__closure__ or ():
                try:
                    if callable(cell.cell_contents):
                        pending.append(cell.cell_contents)
                except ValueError:
                    continue
        for field in _WRAPPER_FIELDS:
            try:
                inner = object.__getattribute__(current, field)
            except Exception:
                continue
            if callable(inner):
                pending.append(inner)


def read_signature(
    thing: Any, annotations: Meanings, *, bound: bool = False, inner: FunctionType | None = None
) -> Signature:
    """`bound` leaves out the receiver. `inner` is the function that a decorator hides."""
    outer = _inspect(thing)
    hidden = _inspect(inner) if inner is not None else None
    if hidden is not None and (outer is None or _passes_everything_on(outer, bound)):
        outer = hidden
    if outer is None:
        return UNKNOWN
    source = inner or thing
    if isinstance(thing, type):
        source = next(functions_behind(thing.__init__), thing)  # type: ignore[misc]
    module = str(getattr(source, "__module__", ""))
    if module not in sys.modules:
        module = str(getattr(thing, "__module__", ""))
    functions = list(functions_behind(source))

    def describe(found: inspect.Parameter) -> Parameter:
        annotation = found.annotation
        if annotation is NO_DEFAULT and hidden and found.name in hidden.parameters:
            annotation = hidden.parameters[found.name].annotation
        hint = None if annotation is NO_DEFAULT else annotations.hint(annotation, module)
        if hint and found.default is None:
            hint = Hint(hints.UNION, None, (hint, Hint(hints.SCALAR, type(None))))
        if annotation is not NO_DEFAULT or found.kind in (found.VAR_POSITIONAL, found.VAR_KEYWORD):
            return Parameter(found.name, hint, found.default)
        own = next((each for each in functions if found.name in _variables(each)), None)
        return Parameter(found.name, None, found.default, annotations.record(own, found.name))

    listed = list(outer.parameters.values())
    if bound and listed and listed[0].kind is not listed[0].VAR_POSITIONAL:
        del listed[0]

    def of_kind(kind: inspect._ParameterKind) -> tuple[Parameter, ...]:
        return tuple(describe(found) for found in listed if found.kind is kind)

    only = of_kind(inspect.Parameter.POSITIONAL_ONLY)
    returns = outer.return_annotation
    options = next(iter(of_kind(inspect.Parameter.VAR_KEYWORD)), None)
    unpacked = _unpacked(options, listed[-1], annotations) if options else ()
    return Signature(
        only + of_kind(inspect.Parameter.POSITIONAL_OR_KEYWORD),
        len(only),
        of_kind(inspect.Parameter.KEYWORD_ONLY) + unpacked,
        next(iter(of_kind(inspect.Parameter.VAR_POSITIONAL)), None),
        None if unpacked else options,
        None if returns is NO_DEFAULT else annotations.hint(returns, module),
    )


def _unpacked(
    options: Parameter, declared: inspect.Parameter, annotations: Meanings
) -> tuple[Parameter, ...]:
    """The keywords that `**options: Unpack[SomeTypedDict]` stands for."""
    hint = options.hint
    if (
        not hint
        or hint.kind != hints.FIELDS
        or not re.search(r"Unpack|^\*", str(declared.annotation))
    ):
        return ()
    return tuple(
        Parameter(name, field, NO_DEFAULT if name in hint.cls.__required_keys__ else ...)
        for name, field in annotations.fields(hint.cls).items()
    )


def constructor_signature(cls: type, annotations: Meanings) -> Signature:
    """Follows `__init__(self, *args, **kwargs)` up to the base that names its parameters."""
    own = read_signature(cls, annotations)
    found = (vars(base).get("__init__") for base in cls.__mro__)
    initialisers = [each for each in found if type(each) is FunctionType]
    if own.positional or not own.rest:
        return _with_forwarded(own, initialisers, annotations)
    for index, initialiser in enumerate(initialisers):
        inherited = read_signature(initialiser, annotations, bound=True)
        if inherited.positional or not inherited.rest:
            inherited = _with_forwarded(inherited, initialisers[index:], annotations)
            return inherited._replace(options=own.options)
    return own


def _with_forwarded(
    own: Signature, initialisers: list[FunctionType], annotations: Meanings
) -> Signature:
    """Adds, as keywords, what a base requires and `super().__init__(**kwargs)` must pass on."""
    call = own.options and initialisers[1:] and _forwarding(initialisers[0], own.options.name)
    if not call:
        return own
    base = read_signature(initialisers[1], annotations, bound=True)
    base = _with_forwarded(base, initialisers[1:], annotations)
    passes_self = not isinstance(getattr(call.func, "value", None), ast.Call)
    left = base.positional[max(len(call.args) - passes_self, base.positional_only) :]
    given = {keyword.arg for keyword in call.keywords}
    required = (
        each
        for each in (*left, *base.keyword_only)
        if each.default is NO_DEFAULT and each.name not in given and not own.named(each.name)
    )
    return own._replace(keyword_only=(*own.keyword_only, *required))


def _forwarding(initialiser: FunctionType, options: str) -> ast.Call | None:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(initialiser)))
    except Exception:  # generated, or from a file that has since changed
        return None
    for call in ast.walk(tree):
        if (
            isinstance(call, ast.Call)
            and getattr(call.func, "attr", None) == "__init__"
            and any(not k.arg and getattr(k.value, "id", None) == options for k in call.keywords)
            and not any(isinstance(argument, ast.Starred) for argument in call.args)
        ):
            return call
    return None


def _variables(function: FunctionType) -> tuple[str, ...]:
    return function.__code__.co_varnames


def _inspect(thing: Any) -> inspect.Signature | None:
    try:
        if sys.version_info >= (3, 14):  # annotations are evaluated now, and may name anything
            from annotationlib import Format

            return inspect.signature(thing, annotation_format=Format.FORWARDREF)
        return inspect.signature(thing)
    except Exception:
        return None


def _passes_everything_on(signature: inspect.Signature, bound: bool) -> bool:
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    return inspect.Parameter.VAR_POSITIONAL in kinds[: 1 + bound]
