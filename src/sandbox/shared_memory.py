"""Stand-ins for multiprocessing's locks and shared memory, in the process's own memory.

The real ones live in /dev/shm and start a process to clean up after them. Every fork of a worker
would also share them, so that one search could count on another's counter or die holding its lock.
Confined code starts no process, so it has nobody to share them with.
"""

from __future__ import annotations

import errno
import mmap
import os
import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from threading import Condition
from types import FrameType, ModuleType, SimpleNamespace
from weakref import WeakSet

from .namespaces import SHARED_MEMORY

_RECURSIVE_MUTEX = 0
_LOCKS: WeakSet[SemLock] = WeakSet()


class SemLock:
    """What `_multiprocessing.SemLock` does for the threads of one process."""

    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        if value < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self.kind, self.maxvalue, self.handle = kind, maxvalue, id(self)
        self.name = None if unlink else name
        self._value, self._held, self._holder = value, 0, 0
        self._changed = Condition()
        _LOCKS.add(self)

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == _RECURSIVE_MUTEX and self._is_mine()):
                if not self._changed.wait_for(self._get_value, timeout if block else 0):
                    return False
                self._value -= 1
            self._held += 1
            self._holder = get_ident()
            return True

    def release(self) -> None:
        with self._changed:
            if self.kind == _RECURSIVE_MUTEX and not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self._value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self._held -= 1
            if self.kind != _RECURSIVE_MUTEX or not self._held:
                self._value += 1
                self._changed.notify()

    __enter__ = acquire

    def __exit__(self, *details: object) -> None:
        self.release()

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._holder == get_ident()

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return not self._value

    def _after_fork(self) -> None:
        self._held = 0


class _Block(mmap.mmap):
    def __new__(cls, size: int) -> _Block:
        return super().__new__(cls, -1, size, flags=mmap.MAP_PRIVATE)

    def close(self) -> None:
        """Everyone who attaches to a name holds this one mapping."""


class StandIns:
    """Changes each module as it is imported. Importing them here would hide a `secrets.py`."""

    def __init__(self, scratch: str) -> None:
        self._runs_tests = False
        self._saved_locks: list[tuple[SemLock, tuple[int, int, int]]] = []
        self._saved_blocks: list[tuple[_Block, bytes]] = []
        self.has_state = False
        self._scratch = scratch
        self._named: dict[str, int] = {}  # a descriptor of a file with the block's size
        self._blocks: dict[int, _Block] = {}  # by that file's inode
        self._changes: dict[str, Callable[[ModuleType], None]] = {
            "multiprocessing.synchronize": self._change_locks,
            "multiprocessing.heap": self._change_heap,
            "multiprocessing.resource_tracker": self._change_tracker,
            "multiprocessing.shared_memory": self._change_named_blocks,
        }

    def install(self) -> None:
        import _multiprocessing  # type: ignore[import-not-found]

        vars(_multiprocessing)["SemLock"] = SemLock
        self._change_locks(_multiprocessing)
        for name, change in self._changes.items():
            if name in sys.modules:
                change(sys.modules[name])
        sys.meta_path.insert(0, self)

    def begin_tests(self) -> None:
        self._runs_tests = True
        self._saved_locks = [(each, (each._value, each._held, each._holder)) for each in _LOCKS]
        self._saved_blocks = [(each, each[:]) for each in self._blocks.values()]
        self.has_state = bool(self._saved_locks or self._saved_blocks)

    def undo(self) -> bool:
        """Put back locks, events and named blocks, which no written test could. True if need be."""
        locks = [(lock, saved) for lock, saved in self._saved_locks if lock._value != saved[0]]
        for lock, state in locks:
            lock._value, lock._held, lock._holder = state
        blocks = [(block, saved) for block, saved in self._saved_blocks if block[:] != saved]
        for block, content in blocks:
            block[:] = content
        return bool(locks or blocks)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (name in self._changes and (spec := PathFinder.find_spec(name, path))):
            return None
        change = self._changes[name]

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                change(module)

        spec.loader = Loader(name, str(spec.origin))
        return spec

    def _is_import(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        is_module = frame is not None and frame.f_globals.get("__name__") != "__main__"
        return is_module and not self._runs_tests

    def _refuse_tests(self, name: str) -> None:
        """A written test would get the real thing, so the audit hook is told what that does."""
        if not self._is_import():
            sys.audit("open", f"{SHARED_MEMORY}/{name.lstrip('/')}", "w", os.O_RDWR)

    def _change_locks(self, module: ModuleType) -> None:
        vars(module)["sem_unlink"] = lambda name: None

    def _change_heap(self, heap: ModuleType) -> None:
        def allocate(arena: object, size: int) -> None:
            self._refuse_tests("pym")
            vars(arena).update(size=size, fd=-1, buffer=_Block(size))

        heap.Arena.__init__ = allocate

    def _change_tracker(self, tracker: ModuleType) -> None:
        def except_at_import(tell: Callable[[str, str], None]) -> Callable[[str, str], None]:
            return lambda name, kind: None if self._is_import() else tell(name, kind)

        # A finalizer may unregister at any time, and there is never anything to clean up.
        vars(tracker).update(
            register=except_at_import(tracker.register), unregister=lambda *_: None
        )

    def _change_named_blocks(self, module: ModuleType) -> None:
        vars(module).update(
            _posixshmem=SimpleNamespace(shm_open=self._open, shm_unlink=self._unlink),
            mmap=SimpleNamespace(mmap=self._map),
        )

    def _open(self, name: str, flags: int, mode: int = 0o600) -> int:
        self._refuse_tests(name)
        if flags & os.O_CREAT:
            if name in self._named:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)
            from tempfile import mkstemp

            self._named[name], _ = mkstemp(prefix="shared-", dir=self._scratch)
        return os.dup(self._descriptor(name))

    def _unlink(self, name: str) -> None:
        self._refuse_tests(name)
        os.close(self._descriptor(name))
        del self._named[name]

    def _descriptor(self, name: str) -> int:
        if name not in self._named:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        return self._named[name]

    def _map(self, descriptor: int, size: int) -> _Block:
        inode = os.fstat(descriptor).st_ino
        if inode not in self._blocks:
            self._blocks[inode] = _Block(size)
        return self._blocks[inode]
