"""Records to JSON-able data and back, by their annotations.

Decoding checks all of it, since a confined process is untrusted: anything else is a `ValueError`.
This form lasts for one run only, and nothing is stored in it.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    NamedTuple,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from ..testcase.codec import decode_node, decode_value, encode_node, encode_value, typed
from ..testcase.nodes import Node

_Value = TypeVar("_Value")
PLAIN_BITS = 1 << 16  # a mask of 8,000 goals
MAX_PACKED_BYTES = 1 << 22  # more goals than the largest module has
_SCALARS = (str, int, float, bool)


class _Form(NamedTuple):
    encode: Callable[[Any], object]
    decode: Callable[[object], Any]


def encode(value: object) -> object:
    kind: type = type(value)
    return _form_of(kind).encode(value)


def decode(data: object, kind: type[_Value]) -> _Value:
    value: _Value = _form_of(cast(type, kind)).decode(data)
    return value


def encode_message(message: object) -> object:
    return [type(message).__name__, encode(message)]


def decode_message(data: object, expected: type | UnionType) -> object:
    """A record of one of the expected classes. The sender cannot name any other."""
    name, fields = _sized(data, 2)
    kind = _by_name(expected).get(typed(name, str))
    if kind is None:
        raise ValueError(f"expected {' or '.join(_by_name(expected))}, not {name!r:.40}")
    return decode(fields, kind)


@cache
def _by_name(expected: type | UnionType) -> dict[str, type]:
    kinds = get_args(expected) if isinstance(expected, UnionType) else (expected,)
    return {kind.__name__: kind for kind in kinds}


@cache
def _form_of(annotation: Any) -> _Form:
    """Annotations are read once, so that a message costs only a call for each value in it."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in (Any, object):  # plain JSON, which the receiver passes on or checks itself
        return _Form(lambda value: value, lambda data: data)
    if annotation is Node:
        return _Form(encode_node, decode_node)
    if annotation in _SCALARS:
        return _scalar(annotation)
    if origin in (Union, UnionType):
        return _union(parts)
    if origin in (list, Sequence) or (origin is tuple and parts[-1] is ...):
        return _sequence(_form_of(parts[0]), list if origin is list else tuple)
    if origin is tuple:
        return _row(list(map(_form_of, parts)))
    if origin is dict:
        pairs = _sequence(_row(list(map(_form_of, parts))), tuple)
        return _Form(lambda value: pairs.encode(value.items()), lambda d: dict(pairs.decode(d)))
    if hasattr(annotation, "__match_args__") or is_typeddict(annotation):
        return _record(annotation)
    raise TypeError(f"a message cannot hold a {annotation}")


def _scalar(*kinds: type) -> _Form:
    def read(data: object) -> object:
        return data if type(data) in kinds else typed(decode_value(data), *kinds)

    if kinds == (int,):
        return _Form(_packed, lambda data: _unpacked(data) if type(data) is dict else read(data))
    if kinds in ((float,), (bool,)):  # to a type checker, True is an int and 1 a float
        return _Form(lambda value: encode_value(kinds[0](value)), read)
    return _Form(encode_value, read)


def _union(parts: tuple[type, ...]) -> _Form:
    """Of scalars, or of any one thing and None."""
    kinds = [part for part in parts if part is not NoneType]
    form = _form_of(*kinds) if len(kinds) == 1 else _scalar(*kinds)
    if NoneType not in parts:
        return form
    return _Form(
        lambda value: None if value is None else form.encode(value),
        lambda data: None if data is None else form.decode(data),
    )


def _sequence(item: _Form, make: Callable[[Iterable[object]], object]) -> _Form:
    return _Form(
        lambda values: list(map(item.encode, values)),
        lambda data: make(map(item.decode, typed(data, list))),
    )


def _row(forms: list[_Form]) -> _Form:
    def write(values: Iterable[object]) -> object:
        return [form.encode(value) for form, value in zip(forms, values, strict=True)]

    def read(data: object) -> object:
        items = _sized(data, len(forms))
        return tuple(form.decode(item) for form, item in zip(forms, items, strict=True))

    return _Form(write, read)


def _packed(value: int) -> object:
    """A large module's mask of goals is nearly all zeros, and each of its tests has one."""
    if value < 0 or value.bit_length() <= PLAIN_BITS:
        return encode_value(int(value))
    whole = value.to_bytes((value.bit_length() + 7) // 8, "little")
    return {"packed": zlib.compress(whole, 1).hex()}


def _unpacked(data: dict[str, object]) -> int:
    unpacker = zlib.decompressobj()
    with suppress(zlib.error):
        whole = unpacker.decompress(bytes.fromhex(str(data.get("packed"))), MAX_PACKED_BYTES)
        if unpacker.eof:
            return int.from_bytes(whole, "little")
    raise ValueError("expected a packed number")


def _record(kind: type) -> _Form:
    """A NamedTuple, dataclass or TypedDict. Only the last may leave out a field."""
    forms = {name: _form_of(hint) for name, hint in get_type_hints(kind).items()}
    required = getattr(kind, "__required_keys__", forms.keys())

    def write(record: object) -> object:
        fields = record if isinstance(record, dict) else {n: getattr(record, n) for n in forms}
        return {name: forms[name].encode(value) for name, value in fields.items()}

    def read(data: object) -> object:
        if not (isinstance(data, dict) and required <= data.keys() <= forms.keys()):
            raise ValueError(f"expected the fields of {kind.__name__}")
        fields = {}
        for name, item in data.items():
            try:
                fields[name] = forms[name].decode(item)
            except ValueError as error:
                raise ValueError(f"{kind.__name__}.{name}: {error}") from None
        return kind(**fields)

    return _Form(write, read)


def _sized(data: object, size: int) -> list[object]:
    if not isinstance(data, list) or len(data) != size:
        raise ValueError(f"expected a list of {size}")
    return data
