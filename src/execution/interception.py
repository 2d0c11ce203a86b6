"""Refuses, while a test runs, the few harmful calls that raise no audit event."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar, NoReturn

from ..sandbox.confinement import Refusal
from .outcome import Abandoned

MAX_SLEEP = 0.02  # seconds that a written test may sleep in all

# They would change pytest's own process, so a test may only ever patch them.
_PROCESS_WIDE = ("_exit", "abort", "setsid", "closerange", "dup2", "nice", "chroot")


class Interception:
    """The wrappers are installed once for the process, so their state is the class's."""

    active = False
    slept = 0.0
    refusals: ClassVar[list[Refusal]] = []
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
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    Interception.refusals.append(Refusal(kind, detail, tuple(frames)))
    raise Abandoned


def _wrap(module: Any, name: str, during_test: Callable[..., Any]) -> None:
    real = getattr(module, name)

    class Intercepted:
        """Not a function, which a class that holds it would turn into a method."""

        __name__ = name

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            if Interception.active:
                return during_test(real, *args, **kwargs)
            return real(*args, **kwargs)

    Intercepted.__module__ = module.__name__
    setattr(module, name, Intercepted())


def _sleep(real: Callable[[float], None], seconds: float) -> None:
    if not seconds > 0:
        return real(seconds)
    Interception.slept += seconds
    if Interception.slept > MAX_SLEEP:
        _refuse("sleep", "time.sleep")


def _on_descriptor(real: Callable[..., Any], descriptor: int, *rest: Any) -> Any:
    if type(descriptor) in (int, bool) and not Interception.owns_descriptor(descriptor):
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if not caller.startswith(("asyncio", "selectors")):  # collecting an old event loop
            _refuse("descriptor", f"os.{real.__name__} {descriptor}")
    return real(descriptor, *rest)


def _never(real: Callable[..., Any], *args: Any, **kwargs: Any) -> NoReturn:
    _refuse("process", f"os.{real.__name__}")


def prepare_process() -> None:
    """Call before the subject is imported, since it may bind these by name."""
    sys.argv = CommandLine(sys.argv)
    _wrap(time, "sleep", _sleep)
    for name in ("close", "read", "write"):
        _wrap(os, name, _on_descriptor)
    for name in _PROCESS_WIDE:
        _wrap(os, name, _never)
