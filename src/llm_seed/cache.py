"""Replies kept on disk, so that a rerun on unchanged code costs nothing.

A prompt holds the closest test, which differs from run to run, so it would be a poor key. The key
is the source, the branch or the part of the module, and how many times the run has asked about it.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from ..common.output import write_atomically
from .reply import Reply

VERSION = 1  # entries of another version are passed over, and stay where they are
_TEXTS = ("target", "reply", "source", "style")  # stored names of the first fields of a Reply


class ReplyCache:
    def __init__(self, folder: Path | None, *identity: object) -> None:
        self._folder = folder
        self._identity = hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]

    def _path(self, goal: int | str, turn: int) -> Path | None:
        return self._folder / f"{self._identity}-{goal}-{turn}.json" if self._folder else None

    def get(self, goal: int | str, turn: int) -> Reply | None:
        if path := self._path(goal, turn):
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
                stored = json.loads(path.read_bytes())
                texts, messages = [stored[name] for name in _TEXTS], stored["messages"]
                every = [*texts, *(message["content"] for message in messages)]
                if stored["version"] == VERSION and all(isinstance(text, str) for text in every):
                    return replace(Reply(*texts), messages=messages, cached=True)
        return None

    def everything(self) -> dict[tuple[str, int], Reply]:
        """By goal and turn, the earliest turn first."""
        paths = self._folder.glob(f"{self._identity}-*-*.json") if self._folder else ()
        keys = (path.stem.split("-")[1:] for path in paths)
        turns = sorted((int(turn), goal) for goal, turn, *_ in keys if turn.isdecimal())
        return {(goal, turn): found for turn, goal in turns if (found := self.get(goal, turn))}

    @property
    def is_on(self) -> bool:
        return self._folder is not None

    def put(self, goal: int | str, turn: int, reply: Reply) -> None:
        if path := self._path(goal, turn):
            texts = zip(_TEXTS, (reply.target, reply.text, reply.source, reply.style), strict=True)
            stored = {"version": VERSION, **dict(texts), "messages": reply.messages}
            # A cache that cannot be written costs only a repeated request.
            with contextlib.suppress(OSError):
                write_atomically(path, json.dumps(stored).encode())
