"""A second confined process, which holds another version of the project and answers about it."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Callable
from contextlib import suppress
from mmap import mmap
from os import _exit, close, getpid, pipe, read, write
from select import select
from time import monotonic
from traceback import format_exc
from typing import Any, NoReturn

from .channel import Channel, Error
from .confinement import Confinement
from .forks import Fork

SLOT_BYTES = 4 << 20  # for a question, and for an answer; only what is written takes memory
WATCH_SECONDS = 0.1
_LENGTH, _DEADLINE = struct.Struct("I"), struct.Struct("d")


class Twin:
    """Like os.fork, making one returns twice. Make it before any of the project is imported.

    Any later fork of its maker may ask, but only one at a time, and each gets a fresh fork of the
    twin. Either side may be killed at any moment, so every answer names its question.
    """

    def __init__(self, confinement: Confinement, supervisor: Channel) -> None:
        self._confinement = confinement
        self._question, self._answer = mmap(-1, SLOT_BYTES), mmap(-1, SLOT_BYTES)
        self._deadline = mmap(-1, _DEADLINE.size)  # of the question in hand; otherwise 0
        (self._asked, self._asking), (self._answered, self._answering) = pipe(), pipe()
        self._count = 0
        self.is_twin = confinement.fork() == 0
        if self.is_twin:
            supervisor.close()
        else:
            close(self._answering)  # so that the twin's end shows

    def ask(self, question: object, seconds: float) -> Any:
        """None if the twin's fork died of it, or took longer."""
        self._count += 1
        name, deadline = (getpid(), self._count), monotonic() + seconds
        if not _put(self._question, (name, seconds, question)):
            return None
        write(self._asking, b".")
        while select([self._answered], [], [], max(deadline - monotonic(), 0))[0]:
            if not read(self._answered, 100):
                break
            if (found := _taken(self._answer)) and found[0] == name:
                if isinstance(found[1], Error):
                    raise RuntimeError(f"the twin failed:\n{found[1].traceback}")
                return found[1]
        return None

    def serve(self, answer: Callable[[Any], object], begin: Callable[[], None]) -> NoReturn:
        """In the twin. `begin` makes each fork ready."""
        while select([self._asked], [], []):
            fork = Fork(self._confinement).run(lambda _: self._answer_one_asker(answer, begin))
            while not (fork.channel.ended or 0 < self._due < monotonic()):
                fork.channel.receive(Error, WATCH_SECONDS)
            fork.end()
            if self._due and (found := _taken(self._question)):
                self._reply(found[0], None)
        _exit(0)

    @property
    def _due(self) -> float:
        return float(_DEADLINE.unpack(self._deadline)[0])

    def _answer_one_asker(self, answer: Callable[[Any], object], begin: Callable[[], None]) -> None:
        asker = None
        while read(self._asked, 100):
            if not (found := _taken(self._question)):
                continue
            name, seconds, question = found
            if asker not in (None, name[0]):
                write(self._asking, b".")  # for the next fork
                return
            self._deadline[:] = _DEADLINE.pack(monotonic() + seconds)
            if asker is None:
                asker = name[0]
                begin()
            try:
                self._reply(name, answer(question))
            except Exception:
                self._reply(name, Error(format_exc()))

    def _reply(self, name: object, answer: object) -> None:
        if not _put(self._answer, (name, answer)):
            _put(self._answer, (name, None))
        self._deadline[:] = _DEADLINE.pack(0)
        write(self._answering, b".")


def _put(slot: mmap, message: object) -> bool:
    with suppress(Exception):  # it is too long or too deep, or holds what only this process has
        data = pickle.dumps(message)
        slot[: _LENGTH.size + len(data)] = _LENGTH.pack(len(data)) + data
        return True
    return False


def _taken(slot: mmap) -> Any:
    """Both sides are confined alike, so neither gains by what it has the other unpickle."""
    with suppress(Exception):  # it was half written, or is being written again
        return pickle.loads(slot[_LENGTH.size : _LENGTH.size + _LENGTH.unpack_from(slot)[0]])
    return None
