"""What a traced run records, beyond the goals that it covers."""

from __future__ import annotations

import re
from types import CodeType
from typing import Any, NamedTuple

from ..instrument.tracing import Entry
from ..subject.provenance import ENGINE_FILES
from ..testcase.nodes import Node

Failure = Exception | type[TypeError] | None  # the class, if Python is left to raise one
Pattern = re.Pattern[str] | re.Pattern[bytes]


class Request(NamedTuple):
    node: Node
    what: str
    detail: Any
    error: Failure
    line: int  # in the module under test


class LibraryCall(NamedTuple):
    reads: str
    values: list[Any]  # its arguments; for a built-in, the caller's variables
    pattern: Pattern | None
    line: int


class Trace:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.origins: dict[int, tuple[Node, object]] = {}  # by id; holding the value keeps the id
        self.log: list[Entry] = []  # the probes' own
        self.library_calls: list[LibraryCall] = []
        self.unsteady: set[str] = set()
        self.codes: set[CodeType] = set()  # all that ran
        self.variables: set[str] = set()  # of the environment, unless Python itself read them
        self.variables_set: set[str] = set()  # those of them that had a value
        self.settings: set[str] = set()  # of the whole process, whose setters were called
        self.calls = 0  # a measure of cost that, unlike time, is the same in every run

    def names(self) -> set[str]:
        """Every global and attribute that the code which ran mentions."""
        own = (code for code in self.codes if not code.co_filename.startswith(ENGINE_FILES))
        return {name for code in own for name in code.co_names}

    def origin(self, value: object) -> Node | None:
        found = self.origins.get(id(value))
        return found[0] if found else None
