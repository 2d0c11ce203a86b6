"""A module's archive on disk, for the next run to go on from. docs/projects.md has the format."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from ..common.output import make_state_folder, write_atomically
from ..search.link import Discovery
from ..testcase.codec import decode_node, encode_node
from ..testcase.nodes import Node

FORMAT, VERSION = "covsearch-archive", 1
KEPT_SOURCES = 3  # versions of the module; cases for older ones have had their chance to carry over
SYNC_SECONDS = 2.0  # the most that a power cut can take
DIGEST_CHARACTERS = 16


class _Entry(NamedTuple):
    source: str
    goals: list[int]
    case: Node
    line: bytes


class Store:
    """Never fails a run: what it cannot do, it says once."""

    def __init__(self, state: Path, module: str, source: str, warn: Callable[[str], None]) -> None:
        self.path = archive_path(state, module)
        self._state, self._warn = state, warn
        digest = hashlib.sha256(source.encode("utf-8", "replace")).hexdigest()
        self._source = digest[:DIGEST_CHARACTERS]
        self._header = _line({"format": FORMAT, "version": VERSION, "module": module})
        self._known: set[bytes] = set()
        self._is_usable = True
        self._synced = monotonic()

    def open(self) -> list[Node]:
        """The stored cases, the newest first. It also drops those that later ones have replaced."""
        entries: list[_Entry] = []
        with self._trying("read"):
            if self.path.exists():
                with self._locked():
                    entries = self._tidy(self.path.read_bytes())
        self._known = {entry.line for entry in entries}
        return [entry.case for entry in reversed(entries)]

    def add(self, discovery: Discovery) -> None:
        case = encode_node(discovery.case)
        line = _line({"source": self._source, "goals": discovery.goals, "case": case})
        if not self._is_usable or line in self._known:
            return
        self._known.add(line)
        with self._trying("written"), self._locked(), self.path.open("a+b", buffering=0) as file:
            size = file.tell()
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # a writer was killed
                size = file.truncate(os.pread(file.fileno(), size, 0).rfind(b"\n") + 1)
            file.write(line if size else self._header + line)
            if monotonic() > self._synced + SYNC_SECONDS:
                os.fsync(file.fileno())
                self._synced = monotonic()

    def _tidy(self, content: bytes) -> list[_Entry]:
        whole_lines = content[: content.rfind(b"\n") + 1]
        header, *lines = whole_lines.splitlines(keepends=True) or [self._header]
        version = _version(header)
        if version is not None and version > VERSION:
            self._is_usable = False
            self._warn(
                f"{self.path} is from a newer covsearch (format {version}), so this run neither "
                "uses nor changes it. Upgrade covsearch, or delete the file."
            )
            return []
        read = [_entry(line) for line in (lines if version else [header, *lines])]
        entries = _still_useful([entry for entry in read if entry])
        if None in read or not version:
            copy = self.path.with_suffix(f".damaged-{hashlib.sha256(content).hexdigest()[:8]}")
            write_atomically(copy, content)
            self._warn(
                f"{self.path} is damaged. Its {len(entries)} readable tests are used, "
                f"and the file is kept as {copy.name}."
            )
        tidied = self._header + b"".join(entry.line for entry in entries)
        if tidied != content:
            write_atomically(self.path, tidied)
        return entries

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is the folder's, since the file itself gets replaced."""
        make_state_folder(self._state)
        self.path.parent.mkdir(exist_ok=True)
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _trying(self, done: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._is_usable = False
            self._warn(
                f"{self.path.parent} cannot be {done} ({error.strerror}), "
                "so the next run will not go on from this one."
            )


def archive_path(state: Path, module: str) -> Path:
    return state / "archive" / f"{module}.jsonl"


def _line(data: Mapping[str, object]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode("ascii") + b"\n"


def _version(header: bytes) -> int | None:
    try:
        data = json.loads(header)
        return int(data["version"]) if data["format"] == FORMAT else None
    except (ValueError, KeyError, TypeError):
        return None


def _entry(line: bytes) -> _Entry | None:
    try:
        data = json.loads(line)
        case = decode_node(data["case"])
        entry = _Entry(str(data["source"]), list(map(int, data["goals"])), case, line)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return entry if case.kind == "case" and case.parts else None


def _still_useful(entries: list[_Entry]) -> list[_Entry]:
    """For each goal of the latest sources, the last case: each improves on those before."""
    sources = list(dict.fromkeys(entry.source for entry in reversed(entries)))[:KEPT_SOURCES]
    last = {(e.source, goal): e.line for e in entries if e.source in sources for goal in e.goals}
    wanted = set(last.values())
    return list({entry.line: entry for entry in entries if entry.line in wanted}.values())
