"""A slower way to run a case, which records how each input was used."""

from __future__ import annotations

import builtins
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ..sandbox.audit import Refusal
from ..subject.provenance import ENGINE_FILES
from ..subject.references import is_standard
from ..testcase import nodes
from ..testcase.nodes import Node
from . import spies
from .builder import Builder
from .doubles import make_standin
from .process_state import SETTERS
from .readings import pinning
from .trace import Failure, LibraryCall, Pattern, Request, Trace

# Enough to see every distinct use; a loop only repeats them.
MAX_REQUESTS = 400
MAX_LIBRARY_CALLS = 80
MAX_MATCHES = 4  # of one pattern from one line, or a library's own loop would crowd out the rest

JSON_TEXT = nodes.ref("json", "dumps")

# Library functions that read a format or the world: (module, function) -> what they read.
_READERS = {
    ("json", "loads"): "json",
    ("_strptime", "_strptime"): "strptime",
    ("urllib.parse", "urlsplit"): "url",
    ("urllib.parse", "urlparse"): "url",
    ("urllib.parse", "parse_qsl"): "query",
    ("ast", "parse"): "python",
    ("ast", "literal_eval"): "literal",
    ("configparser", "_read"): "ini",
    ("argparse", "parse_known_args"): "arguments",
    ("optparse", "parse_args"): "arguments",
    ("ipaddress", "_ip_int_from_string"): "address",
    ("uuid", "__init__"): "uuid",
    ("base64", "b64decode"): "base64",
    ("xml.etree.ElementTree", "XML"): "xml",
    ("csv", "__next__"): "csv",
    ("os", "__getitem__"): "environment",
    ("genericpath", "exists"): "path",
    ("genericpath", "isfile"): "file",
    ("genericpath", "isdir"): "folder",
    ("genericpath", "getsize"): "file",
    ("pathlib", "stat"): "path",
    ("pathlib._local", "stat"): "path",
    ("glob", "iglob"): "glob",
}
_ENVIRONMENT_READERS = ("os", "posixpath", "collections.abc")
_READER_NAMES = frozenset(name for _, name in _READERS)
_BUILTIN_READERS = {"fromisoformat": "iso", "reader": "csv"}
_SEARCHES = frozenset({"match", "fullmatch", "search", "findall", "finditer", "sub", "split"})
# Built-in functions whose results differ from one run or machine to the next.
_UNSTEADY = {
    **dict.fromkeys(("time", "time_ns", "monotonic", "perf_counter", "now", "utcnow"), "clock"),
    **dict.fromkeys(("today", "process_time"), "clock"),
    **dict.fromkeys(("mktime", "fromtimestamp", "astimezone", "timestamp"), "zone"),
    **dict.fromkeys(("random", "getrandbits", "urandom"), "random"),
    **dict.fromkeys(("start_new_thread", "start_joinable_thread"), "threads"),
    **dict.fromkeys(("getpid", "getuid", "geteuid", "getgid", "gethostname"), "machine"),
    **dict.fromkeys(("uname", "getlogin", "cpu_count", "getpwuid", "getgrgid"), "machine"),
}
_UNCONCERNED = ("logging", "importlib", f"{__package__}.readings", Refusal.__module__)
_SETTER_NAMES = frozenset(setter.rpartition(".")[2] for setter in SETTERS)


def _is_for_the_project(frame: FrameType | None) -> bool:
    while frame and (module := frame.f_globals.get("__name__")) in _ENVIRONMENT_READERS:
        frame = frame.f_back
    return not is_standard(str(module))


class TracingBuilder(Builder):
    """With `disguise` off, strings and containers stay plain, and only stubs take notes."""

    def __init__(
        self,
        path: str,
        is_project_file: Callable[[str], bool],
        is_protected: Callable[[object, str], bool],
    ) -> None:
        super().__init__(is_protected)
        self._path = path
        self._is_project_file = is_project_file
        self._documents: dict[str, object] = {}
        self._repeats: dict[tuple[Pattern | None, int], int] = {}
        self.disguise = True
        self.trace = Trace()

    def build(self, node: Node) -> Any:
        value = super().build(node)
        kind = node[0]
        if kind == nodes.CONST:
            if type(value) is not str or not self.disguise:
                return value
            value = spies.watch(spies.SpyStr(value), self._notes_for(node))
        elif kind in (nodes.DICT, nodes.LIST) and self.disguise:
            spy = spies.SpyDict if kind == nodes.DICT else spies.SpyList
            value = spies.watch(spy(value), self._notes_for(node))
        elif kind in (nodes.VAR, nodes.ATTR, nodes.HELPER):
            return value
        if kind == nodes.TWEAK or id(value) not in self.trace.origins:
            self.trace.origins[id(value)] = (node, value)
        return value

    def _call(self, node: Node) -> object:
        if node.children[0] != JSON_TEXT or len(node.children) != 2:
            return super()._call(node)
        document = self.build(node.children[1])
        text = json.dumps(document)
        self._documents[text] = document
        return text

    def _standin(self, node: Node) -> object:
        if not self.disguise:
            return super()._standin(node)
        spec = node.value and self.resolve(node.value)
        made = make_standin(self._attributes(node.children), spec, spies.SpyStandIn)
        return spies.watch(made, self._notes_for(node))

    def _stub(self, node: Node) -> spies.SpyStub:
        return spies.watch(spies.SpyStub(node, self.build), self._notes_for(node))

    def _notes_for(self, node: Node) -> spies.Note:
        requests = self.trace.requests

        def note(what: str, detail: object, error: Failure) -> None:
            if len(requests) < MAX_REQUESTS or error is not None:
                requests.append(Request(node, what, detail, error, self._line(sys._getframe(1))))

        return note

    def _line(self, frame: FrameType | None) -> int:
        while frame is not None and frame.f_code.co_filename != self._path:
            frame = frame.f_back
        return frame.f_lineno or 0 if frame else 0

    @contextmanager
    def tracing(self, deep: bool, disguise: bool) -> Iterator[Trace]:
        """A deep trace also sees calls into libraries, wherever they are made."""
        self.trace, self.disguise, self._documents = Trace(), disguise, {}
        self._repeats.clear()
        is_instance, decode = builtins.isinstance, json.JSONDecoder.decode
        origins, documents = self.trace.origins, self._documents

        def noted_isinstance(value: object, classes: Any, /) -> bool:
            found = is_instance(value, classes)
            if not found and id(value) in origins:
                if self._is_project_file(sys._getframe(1).f_code.co_filename):
                    self._notes_for(origins[id(value)][0])(spies.INSTANCE_OF, classes, None)
            return found

        def decode_to_spies(decoder: json.JSONDecoder, text: str, *rest: Any) -> object:
            return documents[text] if text in documents else decode(decoder, text, *rest)

        noted_isinstance.__name__ = "isinstance"
        if disguise:
            builtins.isinstance = noted_isinstance
            json.JSONDecoder.decode = decode_to_spies  # type: ignore[method-assign,assignment]
        if deep:
            sys.setprofile(self._profile)
        try:
            yield self.trace
        finally:
            sys.setprofile(None)
            builtins.isinstance = is_instance
            json.JSONDecoder.decode = decode  # type: ignore[method-assign]

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            self.trace.calls += 1
            code = frame.f_code
            self.trace.codes.add(code)
            if code.co_name in _SETTER_NAMES:
                self._note_setter(frame.f_globals.get("__name__"), code.co_name, frame.f_back)
            if code.co_name == "get_event_loop":  # reached only when no loop is running
                self.trace.unsteady.add("loop")
            elif code.co_name in _READER_NAMES:
                reads = _READERS.get((frame.f_globals.get("__name__", ""), code.co_name))
                if reads == "environment" and _is_for_the_project(frame):
                    self.trace.variables.add(key := str(frame.f_locals.get("key"))[:])
                    if key.isidentifier() and key in os.environ:
                        self.trace.variables_set.add(key)
                if reads:
                    names = code.co_varnames[: code.co_argcount]
                    self._record(reads, [frame.f_locals.get(n) for n in names], None, frame)
        elif event == "c_call":
            name = function.__name__
            if name in _SEARCHES:
                if type(pattern := function.__self__) is re.Pattern:
                    self._record("regex", list(frame.f_locals.values()), pattern, frame)
            elif name in _UNSTEADY:
                if not frame.f_globals.get("__name__", "").startswith(_UNCONCERNED):
                    if not pinning.controls(function.__self__):
                        self.trace.unsteady.add(_UNSTEADY[name])
            elif name in _SETTER_NAMES:
                self._note_setter(function.__module__, name, frame)
            elif name in _BUILTIN_READERS:
                self._record(_BUILTIN_READERS[name], list(frame.f_locals.values()), None, frame)

    def _note_setter(self, module: object, name: str, caller: FrameType | None) -> None:
        if caller and not caller.f_code.co_filename.startswith(ENGINE_FILES):
            self.trace.settings.update(filter(None, [SETTERS.get(f"{module}.{name}")]))

    def _record(
        self, reads: str, values: list[object], pattern: Pattern | None, frame: FrameType
    ) -> None:
        calls = self.trace.library_calls
        if len(calls) < MAX_LIBRARY_CALLS and (line := self._line(frame)):
            repeats = self._repeats[pattern, line] = self._repeats.get((pattern, line), 0) + 1
            if pattern is None or repeats <= MAX_MATCHES:
                calls.append(LibraryCall(reads, values, pattern, line))
