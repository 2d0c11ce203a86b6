"""Refuses or notes, while a test runs, the few calls of concern that raise no audit event."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import PurePath
from traceback import walk_stack
from typing import Any, ClassVar, NoReturn

from ..sandbox.confinement import Refusal
from ..subject.replacing import Function, replace
from .outcome import Abandoned, located

MAX_SLEEP = 0.02  # seconds that a written test may sleep in all
MAX_ASKED_PATHS = 64  # in one test; a walk over a large tree must not fill the memory

# They would change pytest's own process, so a test may only ever patch them.
_PROCESS_WIDE = ("_exit", "abort", "setsid", "closerange", "dup2", "nice", "chroot")


class Interception:
    """The wrappers are installed once for the process, so their state is the class's."""

    active = False
    slept = 0.0
    refusals: ClassVar[list[Refusal]] = []
    asked_paths: ClassVar[list[str]] = []  # whose existence or status the latest test asked for
    owns_descriptor: ClassVar[Callable[[int], bool]] = bool


class CommandLine(list[str]):
    """`sys.argv`, which notes a look at the arguments: in a written test they would be pytest's."""

    asked = False

    def __getitem__(self, index: Any) -> Any:
        CommandLine.asked |= index != 0
        return super().__getitem__(index)

    def __len__(self) -> int:
        CommandLine.asked = True
        return super().__len__()

    def __iter__(self) -> Iterator[str]:
        CommandLine.asked = True
        return super().__iter__()

    def __contains__(self, word: object) -> bool:
        CommandLine.asked = True
        return super().__contains__(word)


def _refuse(kind: str, detail: str) -> NoReturn:
    frames = located(walk_stack(sys._getframe(1)))
    Interception.refusals.append(Refusal(kind, detail, tuple(frames)))
    raise Abandoned


def _sleep(real: Callable[[float], None], seconds: float) -> None:
    if not (Interception.active and seconds > 0):
        return real(seconds)
    Interception.slept += seconds
    if Interception.slept > MAX_SLEEP:
        _refuse("sleep", "time.sleep")


def _on_descriptor(real: Function, fd: int, *rest: object) -> object:
    if Interception.active and type(fd) in (int, bool) and not Interception.owns_descriptor(fd):
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if not caller.startswith(("asyncio", "selectors")):  # collecting an old event loop
            _refuse("descriptor", f"os.{real.__name__} {fd}")
    return real(fd, *rest)


def _on_process(real: Function, /, *arguments: object, **options: object) -> object:
    if Interception.active:
        _refuse("process", f"os.{real.__name__}")
    return real(*arguments, **options)


def _on_path(real: Function, /, *arguments: object, **options: object) -> object:
    path = arguments[0] if arguments else None
    if Interception.active and len(Interception.asked_paths) < MAX_ASKED_PATHS:
        if type(path) is bytes:
            path = os.fsdecode(path)
        if issubclass(type(path), str | PurePath) and not options.get("dir_fd"):
            Interception.asked_paths.append(str(path)[:])
    return real(*arguments, **options)


def prepare_process() -> None:
    """Call before the subject is imported, since it may bind these by name."""
    sys.argv = CommandLine(sys.argv)
    replace(time, "sleep", _sleep)
    for name in ("close", "read", "write"):
        replace(os, name, _on_descriptor)
    for name in _PROCESS_WIDE:
        replace(os, name, _on_process)
    for name in ("stat", "lstat", "access"):
        replace(os, name, _on_path)
