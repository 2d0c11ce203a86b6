"""Replies kept on disk, so that a rerun on unchanged code costs nothing.

A prompt holds the closest test, which differs from run to run, so it would be a poor key. The key
is the source, the branch and how many times this run has asked about that branch.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path

from .reply import Attempt

VERSION = 1  # entries of another version are passed over, and stay where they are
_STORED = ("target", "reply", "source", "style", "messages")


class ReplyCache:
    def __init__(self, folder: Path | None, *identity: object) -> None:
        self._folder = folder
        self._identity = hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]

    def _path(self, goal: int, turn: int) -> Path | None:
        return self._folder / f"{self._identity}-{goal}-{turn}.json" if self._folder else None

    def get(self, goal: int, turn: int) -> Attempt | None:
        if path := self._path(goal, turn):
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
                stored = json.loads(path.read_bytes())
                texts = [stored[name] for name in _STORED[:-1]]
                texts += [message["content"] for message in stored["messages"]]
                if stored["version"] == VERSION and all(isinstance(text, str) for text in texts):
                    return Attempt(**{name: stored[name] for name in _STORED}, cached=True)
        return None

    def put(self, goal: int, turn: int, attempt: Attempt) -> None:
        if path := self._path(goal, turn):
            # A cache that cannot be written costs only a repeated request.
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                    fields = {name: getattr(attempt, name) for name in _STORED}
                    json.dump({"version": VERSION, **fields}, file)
                os.replace(file.name, path)
