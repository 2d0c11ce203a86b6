"""Values that keep to constraints, as a JSON schema states them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...testcase import nodes
from ...testcase.nodes import Node, const
from .. import regexes
from ..words import singular
from .adapter import Maker
from .reads import plain

Schema = Mapping[str, Any]

MAX_DEPTH = 4  # below this a model that holds itself gets only what it requires
_KINDS: dict[str, type] = {"integer": int, "number": float, "boolean": bool}
_CLASS = re.compile(r"\\p\{(\w+)\}")
FORMATS = {
    "date": "2024-03-15", "date-time": "2024-03-15T09:30:00Z", "time": "09:30:00",
    "email": "alice@example.com", "uri": "https://example.com/page", "ipv4": "192.0.2.1",
    "uuid": "12345678-1234-4678-9234-567812345678", "duration": "PT90S",
}  # fmt: skip


def scalar(maker: Maker, name: str, kind: type, limits: Schema) -> object:
    value: Any = plain(maker, name, kind)
    if kind is str:
        if pattern := limits.get("pattern"):
            # pydantic's patterns may have Unicode's classes, which `re` lacks.
            return regexes.sample(
                re.compile(_CLASS.sub(_one_of_class, str(getattr(pattern, "pattern", pattern)))),
                maker.rng,
            )
        value = value.ljust(limits.get("minLength", 0), "x")[: limits.get("maxLength")]
        return FORMATS.get(limits.get("format", ""), value)
    if kind is bool:
        return value
    low, high = limits.get("minimum"), limits.get("maximum")
    if "exclusiveMinimum" in limits:
        low = limits["exclusiveMinimum"] + (1 if kind is int else 0.5)
    if "exclusiveMaximum" in limits:
        high = limits["exclusiveMaximum"] - (1 if kind is int else 0.5)
    if low is not None and high is not None and (maker.rng.random() < 0.5 or value > high):
        value = low + (high - low) / maker.rng.choice((2, 4))
    value = value if low is None else max(value, low)
    return kind(value if high is None else min(value, high))


def _one_of_class(found: re.Match[str]) -> str:
    return {"Lu": "A", "N": "7", "Nd": "7", "P": "!", "Z": " ", "Zs": " "}.get(found[1], "a")


def count(maker: Maker, limits: Schema, depth: int) -> int:
    wanted = 0 if depth > MAX_DEPTH else maker.rng.choice((0, 1, 1, 2, 3))
    return int(min(max(wanted, limits.get("minItems", 0)), limits.get("maxItems", wanted + 9)))


def document(maker: Maker, name: str, schema: Schema, whole: Schema, depth: int = 0) -> Node:
    """JSON for the schema, which is a part of `whole`."""
    rng = maker.rng
    if "$ref" in schema:
        routine = whole
        for step in schema["$ref"].split("/")[1:]:
            routine = routine[step]
        return document(maker, name, routine, whole, depth)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        real = [each for each in options if each.get("type") != "null"]
        return document(maker, name, rng.choice(real), whole, depth)
    if "enum" in schema or "const" in schema:
        return const(rng.choice(schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        item, size = schema.get("items", {}), count(maker, schema, depth)
        return nodes.listing(
            document(maker, singular(name), item, whole, depth + 1) for _ in range(size)
        )
    if schema.get("type") == "object":
        return nodes.mapping(
            (const(key), document(maker, key, inner, whole, depth + 1))
            for key, inner in schema.get("properties", {}).items()
            if key in schema.get("required", ()) or (depth < MAX_DEPTH and rng.random() < 0.5)
        )
    return const(scalar(maker, name, _KINDS.get(schema.get("type", ""), str), schema))
