"""Pydantic's models: valid ones, whose validators are reached by making them."""

from __future__ import annotations

import typing
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.hints import Hint
from ...subject.references import is_name
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword
from ..words import singular
from . import schemas
from .adapter import Adapter, Door, Maker, Reading, is_instance, is_subclass
from .reads import scopes_behind

MODEL = "pydantic.main:BaseModel"
_LIMITS = {
    "ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum",
    "min_length": "minLength", "max_length": "maxLength", "pattern": "pattern",
}  # fmt: skip
# Classes in annotations for which people pass text.
_FORMATS = {"EmailStr": "email", "HttpUrl": "uri", "AnyUrl": "uri", "AnyHttpUrl": "uri"}


def _is_model(cls: type) -> bool:
    return is_subclass(cls, MODEL) and hasattr(cls, "model_fields")


def _model(maker: Maker, cls: Any, depth: int = 0) -> Node | None:
    if not _is_model(cls) or depth > schemas.MAX_DEPTH:
        return None
    reference = maker.catalogue.reference(cls)
    eagerness, given = maker.rng.choice((0.0, 0.5, 1.0)) if depth < 2 else 0.0, []
    for name, field in cls.model_fields.items():
        if field.is_required() or maker.rng.random() < eagerness:
            hint = maker.catalogue.annotations.hint(field.annotation, cls.__module__)
            value = _value(maker, name, hint, _limits(field), depth + 1)
            given.append(keyword(field.alias if is_name(field.alias) else name, value))
    return call(Node(nodes.REF, reference), *given) if reference else None


def _limits(field: Any) -> schemas.Schema:
    inner = [getattr(each, "__metadata__", ()) for each in typing.get_args(field.annotation)]
    notes = [*field.metadata, *(note for each in inner for note in each)]
    notes += [note for each in notes for note in getattr(each, "metadata", ())]
    found = ((word, getattr(note, name, None)) for note in notes for name, word in _LIMITS.items())
    return {word: limit for word, limit in found if limit is not None}


def _value(maker: Maker, name: str, hint: Hint | None, limits: schemas.Schema, depth: int) -> Node:
    if hint and hint.kind == hints.UNION:
        return _value(maker, name, maker.rng.choice(hint.args), limits, depth)
    if hint and hint.kind == hints.SCALAR and hint.cls in (str, int, float):
        return const(schemas.scalar(maker, name, hint.cls, limits))
    if hint and hint.kind == hints.COLLECTION and hint.cls is list:
        sizes = {word.replace("Length", "Items"): limit for word, limit in limits.items()}
        size = schemas.count(maker, sizes, depth)
        element = singular(name)
        return nodes.listing(_value(maker, element, hint.args[0], {}, depth) for _ in range(size))
    if hint and hint.kind == hints.INSTANCE and hint.cls.__name__ in _FORMATS:
        return const(schemas.FORMATS[_FORMATS[hint.cls.__name__]])
    return maker.for_slot(name, hint, depth)


def _made(maker: Maker, cls: type) -> list[Node]:
    made = _model(maker, cls)
    return [nodes.let(None, made)] if made else []


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    for cls in filter(_is_model, catalogue.classes):
        declared = getattr(cls, "__pydantic_decorators__", None)
        groups = ("field_validators", "model_validators", "validators", "root_validators")
        functions = [each.func for name in groups for each in getattr(declared, name, {}).values()]
        for function in (*functions, getattr(cls, "model_post_init", None)):
            for scope in scopes_behind(catalogue, function)[:1]:
                yield Door(scope, partial(_made, cls=cls))


def _fields(where: Node, value: Any) -> list[Reading]:
    if not is_instance(value, MODEL):
        return []
    names = [*getattr(type(value), "model_fields", ())]
    names.sort(key=lambda name: name not in value.model_fields_set)
    return [(nodes.attr(where, name), getattr(value, name)) for name in names]


ADAPTER = Adapter("pydantic", doors=_doors, instance=_model, fields=_fields)
