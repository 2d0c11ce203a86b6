"""What a test could assert of a value, as source."""

from __future__ import annotations

import builtins
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from inspect import getattr_static
from itertools import islice
from typing import Any, NamedTuple

from ..execution.portraits import is_pickle
from ..subject.references import fields_of

MAX_SPELLED = 150  # characters of an expected value; a longer one is checked by its parts
MAX_PARTS = 12  # attributes or entries of one value that are looked at
MAX_START = 50  # characters that are checked of a long message
MAX_DRAWN = 30  # of an iterator, which may be endless
MAX_DEPTH = 2  # of attributes inside attributes
HOLE = "\0"  # where the value stands in a fact's place

_SCALARS = (type(None), bool, int, str, bytes)
_OF_THIS_RUN = re.compile(r"0x[0-9a-f]{6}|/covsearch-|\d{14}")  # an address, or a scratch folder
# Standard values whose repr is source, given their module or their class.
_SPELT_BY_REPR = frozenset({"datetime", "decimal", "fractions", "uuid", "ipaddress"})
# What a user reads of a response or a command's result, of whichever library.
_SERVERS_HEADER = re.compile(
    r"(?i)date|expires|last-modified|etag|set-cookie|content-length|server|vary|location"
)
_RESPONSE_PARTS = ("status_code", "exit_code", "location", "json", "output", "text", "content")


class Fact(NamedTuple):
    place: str  # an expression, with HOLE for the value
    expected: str


class Facts:
    """Reads values in the words of one test file."""

    def __init__(
        self, names: Mapping[str, object], in_project: Callable[[str], bool], text: str = ""
    ) -> None:
        """`text` is that file's. What it never reads of an object may be no part of its use."""
        self.read = frozenset(re.findall(r"\.(\w+)", text)) | {*re.findall(r"\b(repr|str)\(", text)}
        self._names, self._in_project = names, in_project
        self._classes: dict[type, str] = {}

    def of(self, value: Any, place: str = HOLE, depth: int = 0) -> list[Fact]:
        """The most telling first. Looking may run the project's code, and drain an iterator."""
        if type(value) is bytes and is_pickle(value):
            return []
        if (text := self._spelled(value)) is not None and len(text) <= MAX_SPELLED:
            return [] if _OF_THIS_RUN.search(text) else [Fact(place, text)]
        found: list[Fact] = []
        with suppress(Exception):  # the project's own methods may raise anything
            for inner, part in self._parts(value, place, depth) if depth <= MAX_DEPTH else ():
                found += self.of(part, inner, depth + 1)[: MAX_PARTS >> depth]
        return found

    def fields(self, value: object) -> dict[str, str | None]:
        """Those of one of the project's objects, as source. None of its code is run."""
        found = fields_of(value) if self.is_projects(value) else {}
        return {name: self._spelled(part) for name, part in found.items()}

    def is_projects(self, value: object) -> bool:
        return any(self._in_project(str(cls.__module__)) for cls in type(value).__mro__[:-1])

    def name_of(self, cls: type) -> str:
        """Empty unless the file can name it already."""
        if cls not in self._classes:
            name = cls.__name__
            homes = {"": self._names, **{f"{n}.": fields_of(v) for n, v in self._names.items()}}
            prefixes = [p for p, names in homes.items() if names.get(name) is cls and p[:1] != "@"]
            prefixes += [""] * (getattr(builtins, name, None) is cls)
            self._classes[cls] = prefixes[0] + name if prefixes else ""
        return self._classes[cls]

    def _parts(self, value: Any, place: str, depth: int) -> Iterator[tuple[str, object]]:
        kind = type(value)
        if isinstance(value, Enum):
            yield f"{place}.name", value.name
        elif hasattr(kind, "__next__"):
            drawn = list(islice(value, MAX_DRAWN + 1)) if not depth else None
            if drawn is not None and len(drawn) <= MAX_DRAWN:
                members = self._members(drawn, place) if self._spelled(drawn) is None else ()
                yield from members or [(f"list({place})", drawn)]
        elif kind is dict:
            plain = [key for key in value if type(key) in _SCALARS][:MAX_PARTS]
            yield from ((f"{place}[{key!r}]", value[key]) for key in plain)
            yield f"list({place})", list(value)
        elif kind in (list, tuple):
            yield from self._members(value, place)
            if not place.startswith("["):
                yield f"len({place})", len(value)
            if value and not depth:
                yield f"{place}[{-1 if value[1:] else 0}]", value[-1]
        elif kind in (str, bytes):
            lines = value.splitlines()[:MAX_PARTS] if not depth else []
            yield from ((f"{place}.splitlines()[{n}]", x) for n, x in enumerate(lines) if lines[1:])
        elif is_response(value):
            yield from _of_response(value, place)
            yield from _beside_body(value, place)
        elif self.is_projects(value) or kind.__module__ in ("argparse", "types", "collections"):
            yield from self._of_object(value, place, depth)

    def _of_object(self, value: Any, place: str, depth: int) -> Iterator[tuple[str, object]]:
        kind, is_inner = type(value), "." in place.removeprefix("self.")
        is_result = place in (HOLE, "each")
        if isinstance(value, Mapping):
            yield f"dict({place})", dict(value)
        elif _has_own(kind, "__str__") or (_has_own(kind, "__repr__") and place == "each"):
            yield f"str({place})", str(value)
        elif isinstance(value, list | tuple):
            yield f"list({place})", list(value)
        elif _has_own(kind, "__repr__") and not hasattr(kind, "__dataclass_fields__"):
            if is_result or "repr" in self.read:
                yield f"repr({place})", repr(value)
        if depth < MAX_DEPTH and not callable(value):
            for name, part in self._attributes(value):
                if not is_inner or name in self.read:
                    yield f"{place}.{name}", part

    def _attributes(self, value: object) -> Iterator[tuple[str, object]]:
        classes = [cls for cls in type(value).__mro__ if self._in_project(str(cls.__module__))]
        properties = (n for cls in classes for n, v in vars(cls).items() if isinstance(v, property))
        names = [n for n in dict.fromkeys((*fields_of(value), *properties)) if n[:1].isalpha()]
        for name in names[:MAX_PARTS]:
            with suppress(Exception):
                yield name, getattr(value, name)

    def _members(self, members: Any, place: str) -> list[tuple[str, object]]:
        """Objects, by the first few things that can be said of each."""
        if not members or len(members) > MAX_DRAWN or type(members[0]) in _SCALARS:
            return []
        parts = [dict(self._parts(each, "each", MAX_DEPTH - 1)) for each in members]
        shared = [inner for inner in parts[0] if all(inner in each for each in parts)]
        return [(f"[{inner} for each in {place}]", [p[inner] for p in parts]) for inner in shared]

    def _spelled(self, value: Any, depth: int = 0) -> str | None:
        kind = type(value)
        if kind in _SCALARS or kind is bytearray:
            return repr(value) if kind is not int or value.bit_length() < 400 else None
        if kind is float:
            return repr(value) if math.isfinite(value) else None
        if kind in (list, tuple, set, frozenset, dict):
            if depth > 4 or len(value) > MAX_DRAWN:
                return None
            return self._display(value, depth + 1)
        if isinstance(value, Enum):
            name = self.name_of(kind)
            return f"{name}.{value.name}" if name and str(value.name).isidentifier() else None
        if isinstance(value, type):
            return self.name_of(value) or None
        if kind.__module__ in _SPELT_BY_REPR and (name := self.name_of(kind)):
            arguments = repr(value).partition("(")[2]
            return f"{name}({arguments}" if "(" not in arguments and "=d" not in arguments else None
        return None

    def _display(self, value: Any, depth: int) -> str | None:
        members = (
            [each for pair in value.items() for each in pair] if type(value) is dict else value
        )
        texts = []
        for member in members:
            if (text := self._spelled(member, depth)) is None:
                return None
            texts.append(text)
        if type(value) is dict:
            return "{" + ", ".join(map("{}: {}".format, texts[::2], texts[1::2])) + "}"
        if type(value) is list:
            return f"[{', '.join(texts)}]"
        if type(value) is tuple:
            return f"({', '.join(texts)}{',' * (len(texts) == 1)})"
        return "{" + ", ".join(sorted(texts)) + "}" if texts else "set()"


def is_response(value: object) -> bool:
    is_library = type(value).__module__ != "builtins" and "Mock" not in type(value).__name__
    return is_library and any(
        getattr_static(value, n, None) is not None for n in _RESPONSE_PARTS[:2]
    )


def _beside_body(response: Any, place: str) -> Iterator[tuple[str, object]]:
    """The headers that an application chooses, and what it gave its template."""
    for name, value in getattr(response, "headers", {}).items():
        if not _SERVERS_HEADER.fullmatch(name):
            yield f"{place}.headers[{name!r}]", value
    given = getattr(response, "context_data", None) or {}
    yield from (
        (f"{place}.context_data[{k!r}]", v) for k, v in given.items() if type(v) in _SCALARS
    )


def _of_response(response: Any, place: str) -> Iterator[tuple[str, object]]:
    """Its body is read in the first way that works."""
    for name in _RESPONSE_PARTS:
        with suppress(Exception):  # it has no such part, or its body is not JSON
            part, inner = getattr(response, name), f"{place}.{name}"
            part, inner = (part(), f"{inner}()") if callable(part) else (part, inner)
            if part is not None:
                is_long = type(part) in (str, bytes) and len(part) > MAX_SPELLED
                is_prose = is_long and part[:1].isalpha()  # and not a page
                yield (f"{inner}[:{MAX_START}]", part[:MAX_START]) if is_prose else (inner, part)
                if name not in _RESPONSE_PARTS[:2]:
                    return
        if name == "status_code" and "Location" in getattr(response, "headers", ()):
            yield f"{place}.headers['Location']", response.headers["Location"]
            return


def _has_own(kind: type, method: str) -> bool:
    return any(method in vars(cls) and cls.__module__ != "builtins" for cls in kind.__mro__)
