"""A value as its user can see it, in a form that two processes can compare."""

from __future__ import annotations

import enum
import inspect
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

MAX_DEPTH = 5
MAX_MEMBERS = 200
MAX_PARTS = 1500  # of all that one run leaves
FLOAT_DIGITS = 12  # reordering a sum changes the last few, which is no change of behaviour
HOLE = "\0"  # where a value stands, in the expression for one of its parts
_OF_THIS_PROCESS = re.compile(r" at 0x[0-9a-fA-F]+| name=\d+(?=>)| id='\d+'|(?<=/work)-\d+-\d+")
_BRACKETS = {list: "[]", tuple: "()", deque: "[]", set: "{}", frozenset: "{}"}
_TOO_DEEP = "..."


class Portrait(NamedTuple):
    """Equal values have equal portraits. A plain one has no parts, and its text is its source."""

    text: str
    parts: dict[str, Portrait] | None = None  # by their expressions


class Contrast(NamedTuple):
    place: str  # an expression, with HOLE for the whole
    old: str
    new: str


def contrast(old: Portrait, new: Portrait, place: str = HOLE) -> Contrast | None:
    """The first part in which they differ."""
    if _TOO_DEEP in (old.text, new.text):
        return None
    if old.text != new.text or old.parts is None or new.parts is None:
        return Contrast(place, old.text, new.text) if old != new else None
    for name, part in old.parts.items():
        inner = name.replace(HOLE, place)
        if name not in new.parts:
            return Contrast(inner, part.text, "absent")
        if found := contrast(part, new.parts[name], inner):
            return found
    return None


class Painter:
    """For one run. It looks at what is public, which may run the project's code."""

    def __init__(self, in_project: Callable[[str], bool]) -> None:
        self._in_project, self._room = in_project, MAX_PARTS
        self._seen: dict[int, object] = {}  # holding each keeps its id

    def paint(self, value: Any, depth: int = 0) -> Portrait:
        kind = type(value)
        if kind is bytes and is_pickle(value):
            return Portrait("a pickle")
        if kind in (str, bytes, bytearray) or value is NotImplemented:
            return Portrait(_OF_THIS_PROCESS.sub("", repr(value)))
        if kind is float:
            return Portrait(repr(float(f"{value:.{FLOAT_DIGITS}g}")))
        if kind in (type(None), bool, int):
            return Portrait(hex(value) if kind is int and value.bit_length() > 500 else repr(value))
        self._room -= 1
        if depth > MAX_DEPTH or self._room < 0:
            return Portrait(_TOO_DEEP)
        if isinstance(value, enum.Enum):
            return Portrait(f"{kind.__name__}.{value.name}")
        if isinstance(value, type) or (callable(value) and not self._is_projects(kind)):
            return Portrait(value.__name__ if isinstance(value, type) else "a function")
        if isinstance(value, dict) and not self._is_projects(kind):
            return self._of_mapping(value, depth + 1)
        if not self._is_projects(kind) and (
            base := next((b for b in _BRACKETS if isinstance(value, b)), None)
        ):
            return self._of_members(list(islice(value, MAX_MEMBERS)), _BRACKETS[base], depth + 1)
        if id(value) in self._seen:
            return Portrait(_TOO_DEEP)
        self._seen[id(value)] = value
        parts = {}
        for place, look in self._looks(value, depth):
            with suppress(Exception):
                parts[place] = self.paint(look(), depth + 1)
        name = (
            kind.__name__
            if kind.__name__[0] != "_" and not hasattr(kind, "__next__")
            else "an object"
        )
        return Portrait(f"<{name}>", parts)

    def _of_members(self, members: list[Any], brackets: str, depth: int) -> Portrait:
        painted = [self.paint(each, depth) for each in members]
        if brackets == "{}":
            texts = sorted(each.text for each in painted)
            return Portrait("{" + ", ".join(texts) + "}" if texts else "set()")
        comma = "," * (brackets == "()" and len(painted) == 1)
        if all(each.parts is None and each.text != _TOO_DEEP for each in painted):
            return Portrait(brackets[0] + ", ".join(p.text for p in painted) + comma + brackets[1])
        parts = {f"{HOLE}[{index}]": each for index, each in enumerate(painted)}
        return Portrait(f"{brackets[0]}{len(painted)} items{brackets[1]}", parts)

    def _of_mapping(self, value: dict[Any, Any], depth: int) -> Portrait:
        pairs = islice(value.items(), MAX_MEMBERS)
        painted = sorted(
            ((self.paint(k, depth).text, self.paint(v, depth)) for k, v in pairs),
            key=lambda p: p[0],
        )
        if all(each.parts is None and each.text != _TOO_DEEP for _, each in painted):
            return Portrait("{" + ", ".join(f"{key}: {each.text}" for key, each in painted) + "}")
        parts = {f"{HOLE}[{key}]": each for key, each in painted}
        return Portrait("{" + ", ".join(f"{key}: ?" for key, _ in painted) + "}", parts)

    def _looks(self, value: Any, depth: int) -> Iterator[tuple[str, Callable[[], object]]]:
        """Private names are the module's own business, and a refactoring may change them."""
        kind = type(value)
        own = {n: m for cls in kind.__mro__[-2::-1] for n, m in vars(cls).items()}
        is_projects = self._is_projects(kind)
        if (database := _database_of(value)) is not None:
            yield f"list({HOLE}.iterdump())", lambda: list(database.iterdump())
            return
        if "getvalue" in own:
            yield f"{HOLE}.getvalue()", value.getvalue
        elif "__next__" in own:
            yield f"list({HOLE})", lambda: list(islice(value, MAX_MEMBERS * (not depth)))
        elif isinstance(value, Mapping):
            yield f"dict({HOLE})", lambda: dict(islice(value.items(), MAX_MEMBERS))
        if "__str__" in own:
            yield f"str({HOLE})", lambda: str(value)
        names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
        names += (
            n
            for n, m in own.items()
            if is_projects and (inspect.isdatadescriptor(m) or isinstance(m, cached_property))
        )
        for name in sorted({name for name in names if name[:1].isalpha()}):
            yield f"{HOLE}.{name}", lambda name=name: getattr(value, name)  # type: ignore[misc]
        if "__iter__" in own and "__len__" in own and "__next__" not in own:
            yield f"list({HOLE})", lambda: list(islice(value, MAX_MEMBERS))
        # One that is made for a class shows its private fields too.
        is_written = (
            getattr(getattr(own.get("__repr__"), "__code__", None), "co_filename", "")[:1] != "<"
        )
        if "__repr__" in own and (
            not names or (is_projects and is_written and not hasattr(kind, "__dataclass_fields__"))
        ):
            yield f"repr({HOLE})", lambda: repr(value)

    def _is_projects(self, kind: type) -> bool:
        return any(self._in_project(str(cls.__module__)) for cls in kind.__mro__[:-1])


def _database_of(value: Any) -> Any:
    """The SQLite connection that it is or holds, whose rows are the effects of SQL."""
    sqlite, orm = sys.modules.get("sqlite3"), sys.modules.get("sqlalchemy.orm")
    with suppress(Exception):
        if orm and isinstance(value, orm.Session):
            value.flush()
            value = value.connection().connection.driver_connection
    return value if sqlite and isinstance(value, sqlite.Connection) else None


def is_pickle(data: bytes) -> bool:
    """One spells out private state, in a form that changes with Python."""
    return bool(re.fullmatch(rb"(?s)\x80[\x02-\x05].+\.", data))  # its protocol, to its last opcode
