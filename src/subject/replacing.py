"""Puts our own code in the place of a standard function."""

from __future__ import annotations

import ctypes
import gc
import os
import pathlib
from collections.abc import Callable
from types import ModuleType

Function = Callable[..., object]

_CAPABILITIES = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)


class Replacement:
    """Like the built-in function that it replaces, this does not become a method in a class."""

    def __init__(self, reference: str, real: Function, instead: Function) -> None:
        """`instead` gets the real function, then the arguments."""
        self.__module__, _, self.__qualname__ = reference.partition(":")
        self.__name__, self.__wrapped__ = self.__qualname__, real
        self.instead = instead

    def __call__(self, /, *arguments: object, **options: object) -> object:
        return self.instead(self.__wrapped__, *arguments, **options)

    def __reduce__(self) -> str:
        """Like a function, it is pickled by name and is its own copy."""
        return self.__qualname__


def replace(home: ModuleType, name: str, instead: Function) -> Callable[[], None]:
    """Returns what undoes this."""
    real = getattr(home, name)
    replacement = Replacement(f"{home.__name__}:{name}", real, instead)
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10 keeps its own references
    homes = [each for each in (home, accessor) if getattr(each, name, None) is real]
    for each in homes:
        setattr(each, name, replacement)
    for able in _CAPABILITIES:
        able.update([replacement] * (real in able))

    def undo() -> None:
        replacement.instead = _pass_on  # the code may have bound it by name
        for each in homes:
            if getattr(each, name) is replacement:
                setattr(each, name, real)

    return undo


def _pass_on(real: Function, /, *arguments: object, **options: object) -> object:
    return real(*arguments, **options)


def set_on_builtin(owner: type, name: str, value: object) -> None:
    # The real class is changed, because a subclass would differ in its type and its repr.
    gc.get_referents(vars(owner))[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
