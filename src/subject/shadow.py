"""While user code is imported, what it writes goes to a copy of the path inside scratch."""

from __future__ import annotations

import builtins
import errno
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from os import fsdecode, makedirs, stat
from os.path import abspath, basename, dirname
from typing import IO, Any

from .private_files import SHADOW, private_files, upwards
from .replacing import Function, replace

_NEVER_COPIED = ("/dev/", "/proc/", "/sys/")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_MODES = {"w": os.O_TRUNC, "a": os.O_APPEND, "x": os.O_EXCL, "+": os.O_RDWR}

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# What an import did, as told to `Shadow`'s listener.
READ, MADE, WROTE = "read", "made", "wrote"


class Shadow:
    def __init__(self, scratch: str, listener: Callable[[str, str], None]) -> None:
        self.root = f"{scratch}/{SHADOW}"
        self.handles: list[IO[str] | IO[bytes]] = []  # opened for writing
        self._scratch = scratch
        self._listener = listener
        self.is_on = True
        self._private = private_files(scratch)
        self._gone: set[str] = set()  # real paths that the import has deleted

    def install(self, stack: ExitStack) -> None:
        replacements: dict[str, Function] = {
            **dict.fromkeys(("stat", "lstat", "access"), self._look),
            **dict.fromkeys(("listdir", "scandir"), self._list),
            **dict.fromkeys(("chmod", "utime"), self._retouch),
            **dict.fromkeys(("remove", "unlink", "rmdir"), self._delete),
            **dict.fromkeys(("rename", "replace"), self._rename),
            "mkdir": self._mkdir,
            "open": self._open_descriptor,
        }
        for name, instead in replacements.items():
            stack.callback(replace(os, name, self._for_paths(instead)))
        for home in (builtins, io):
            stack.callback(replace(home, "open", self._for_paths(self._open)))
        stack.callback(replace(shutil, "rmtree", self._for_paths(self._delete)))

    def for_reading(self, path: str) -> str:
        copy = self._copy_of(path)
        if copy and self._is_gone(path):
            return copy
        if copy is None or not exists(copy) or (_is_folder(copy) and exists(path)):
            return path
        return copy

    def content_of(self, path: str) -> str:
        """Where to read it: a private file has a stand-in."""
        seen = self.for_reading(path)
        is_real = seen == path or self._private.hides(path)  # asking also notes that it was read
        stand_in = self._private.readable(path) if is_real and not self._is_gone(path) else path
        return seen if stand_in == path else stand_in

    def _is_gone(self, path: str) -> bool:
        return bool(self._gone) and not self._gone.isdisjoint(upwards(path))

    def for_writing(self, path: str, flags: int) -> str:
        existed = exists(self.for_reading(path))
        if not (existed or flags & os.O_CREAT) or _is_folder(self.for_reading(path)):
            return self.for_reading(path)  # which fails as it should, or is a file with no name
        if not exists(self.for_reading(dirname(path))):
            raise _error(errno.ENOENT, path)
        if existed and flags & os.O_EXCL:
            raise _error(errno.EEXIST, path)
        if not path.startswith(_NEVER_COPIED):
            self._listener(WROTE, path)
        if (copy := self._copy_of(path)) is None:
            return path
        makedirs(dirname(copy), exist_ok=True)
        if existed and not exists(copy) and not flags & (os.O_TRUNC | os.O_APPEND):
            with io.FileIO(self._private.readable(path)) as real:
                content = real.read()
            with io.FileIO(copy, "w") as made:
                made.write(content)
        return copy

    def _copy_of(self, path: str) -> str | None:
        is_copied = not f"{path}/".startswith((f"{self._scratch}/", *_NEVER_COPIED))
        return self.root + path if is_copied else None

    def _look(self, real: Function, given: _Path, /, *rest: object, **options: object) -> object:
        self._listener(READ, path := _whole(given))
        seen = self.for_reading(path)
        return real(given if seen == path else seen, *rest, **options)

    def _read(self, real: Function, given: _Path, /, *rest: object, **options: object) -> object:
        self._listener(READ, path := _whole(given))
        seen = self.content_of(path)
        return real(given if seen == path else seen, *rest, **options)

    def _list(self, real: Callable[[_Path], Iterable[Any]], given: _Path, /) -> object:
        """The names of private files are private too."""
        self._listener(READ, path := _whole(given))
        seen = self.for_reading(path)
        if seen == path and self._private.hides(path) and _is_folder(path):
            makedirs(seen := self.root + path, exist_ok=True)
        entries = real(given if seen == path else seen)
        inside = (each for each in (*self._gone, *self._private.hidden) if dirname(each) == seen)
        if not (absent := {basename(each) for each in inside if not exists(self.root + each)}):
            return entries
        left = [each for each in entries if fsdecode(getattr(each, "name", each)) not in absent]
        return left if isinstance(entries, list) else Entries(left)

    def _open(
        self,
        real: Callable[..., IO[str] | IO[bytes]],
        given: _Path,
        /,
        mode: str = "r",
        *rest: object,
        **more: object,
    ) -> object:
        flags = sum(flag for letter, flag in _MODES.items() if letter in mode)
        if not flags or more.get("opener"):
            return self._read(real, given, mode, *rest, **more)
        path = _whole(given)
        place = self.for_writing(path, flags | os.O_CREAT * ("r" not in mode))
        handle = real(given if place == path else place, mode, *rest, **more)
        self.handles += [handle] * place.startswith(self._scratch)
        return handle

    def _open_descriptor(
        self, real: Function, given: _Path, /, flags: int, *rest: object, **options: object
    ) -> object:
        if not flags & _WRITING:
            return self._read(real, given, flags, *rest, **options)
        return real(self.for_writing(_whole(given), flags), flags, *rest, **options)

    def _mkdir(
        self, real: Callable[..., None], given: _Path, /, *rest: object, **options: object
    ) -> None:
        path = _whole(given)
        if path.startswith(f"{self.root}/"):
            return real(given, *rest, **options)
        if exists(self.for_reading(path)):
            self._listener(MADE, path)  # on another day it will have to
            raise _error(errno.EEXIST, path)
        if not exists(self.for_reading(dirname(path))):
            raise _error(errno.ENOENT, path)
        self._listener(MADE, path)
        if copy := self._copy_of(path):
            makedirs(copy)
        else:
            real(given, *rest, **options)

    def _retouch(self, real: Function, given: _Path, /, *rest: object, **options: object) -> object:
        seen = self.for_reading(_whole(given))
        if seen.startswith(self._scratch) or not exists(seen):
            return real(seen, *rest, **options)
        return None

    def _delete(self, real: Function, given: _Path, /, *rest: object, **options: object) -> object:
        path = _whole(given)
        seen, copy = self.for_reading(path), self._copy_of(path)
        if copy and exists(path):
            self._listener(WROTE, path)
            self._gone.add(path)
        if copy and seen == path and exists(path):
            shutil.rmtree(copy, ignore_errors=True)
            return None
        if copy and not exists(seen):  # the sandbox would refuse even the attempt
            makedirs(dirname(seen := copy), exist_ok=True)
        return real(seen, *rest, **options)

    def _rename(self, real: Function, given: _Path, /, dst: _Path, **options: object) -> object:
        source, target = _whole(given), _whole(dst)
        if _is_folder(self.for_reading(source)) and (copy := self._copy_of(source)):
            makedirs(copy, exist_ok=True)  # it arrives empty
        else:
            copy = self.for_writing(source, os.O_RDWR)
        self._gone.update([source] * (copy != source))
        return real(copy, self.for_writing(target, os.O_CREAT | os.O_TRUNC))

    def _for_paths(self, instead: Function) -> Function:
        """Descriptors, and names relative to them, are left to the sandbox."""

        def choose(real: Function, /, *arguments: object, **options: object) -> object:
            if not arguments and "file" in options:
                arguments = (options.pop("file"),)
            is_path = arguments and isinstance(arguments[0], str | bytes | os.PathLike)
            is_inside = any("dir_fd" in key and fd is not None for key, fd in options.items())
            if is_inside or not (self.is_on and is_path and arguments[0]):
                return real(*arguments, **options)
            return instead(real, *arguments, **options)

        return choose


class Entries(nullcontext["Entries"], Iterator[object]):
    """What `os.scandir` gives."""

    def __init__(self, entries: Iterable[object]) -> None:
        super().__init__(self)
        self._entries = iter(entries)

    def __next__(self) -> object:
        return next(self._entries)

    def close(self) -> None:
        self._entries = iter(())


def _whole(path: _Path) -> str:
    return abspath(fsdecode(path))


def _mode(path: str) -> int:
    try:
        return stat(path).st_mode
    except (OSError, ValueError):
        return 0


def exists(path: str) -> bool:
    """Asks the real `stat`, so the question is neither diverted nor noted."""
    return bool(_mode(path))


def _is_folder(path: str) -> bool:
    return _mode(path) & 0o170000 == 0o40000


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
