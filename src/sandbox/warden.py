"""The warden: a small process that answers the seccomp filter and records what it refuses.

The kernel tells only the caller about a refusal, and the caller may swallow it. So the filter
asks the warden first, which leaves a note in memory that it shares with the worker.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import errno
import gc
import mmap
import os
import select
import struct
from collections.abc import Sequence
from contextlib import suppress
from fcntl import ioctl

from . import landlock, seccomp
from .seccomp import syscall
from .secrets import Secrets, is_sink, resolve, within

LEDGER_NOTES = 256  # shared by a worker and its forks; the oldest is overwritten
NOTES_PER_PROCESS = 16  # so that one process in a retry loop cannot push out another's
_NOTE = struct.Struct("QQ240s")  # serial number, pid, text
_PATH_MAX = 4096
_XATTR_MAX = 65536

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_PROCEED = -1  # an answer is this, 0 for "done", or an errno
_PR_SET_PTRACER = 0x59616D61
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = -100, 0x100, 0x400

# libc tries these before /etc/passwd whenever it looks up a user, and manages without them.
_NAME_SERVICES = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/userdb/", "/var/lib/sss/pipes/")

# For calls that make or remove names: the arguments that hold each (dir_fd, path).
_ENTRIES: dict[str, tuple[tuple[int | None, int], ...]] = {
    **dict.fromkeys(("mkdir", "mknod", "rmdir", "unlink"), ((None, 0),)),
    **dict.fromkeys(("mkdirat", "mknodat", "unlinkat"), ((0, 1),)),
    **dict.fromkeys(("link", "rename"), ((None, 0), (None, 1))),
    **dict.fromkeys(("linkat", "renameat", "renameat2"), ((0, 1), (2, 3))),
    "symlink": ((None, 1),),
    "symlinkat": ((1, 2),),
}
# Metadata calls that start with (dir_fd, path), and which argument holds their flags.
_AT_FLAGS = {"fchmodat": None, "futimesat": None, "fchmodat2": 3, "fchownat": 4, "utimensat": 3}


class Ledger:
    """Notes of refusals, written by the warden and read by the processes that it watches."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 8 + LEDGER_NOTES * _NOTE.size)
        self.latest = memoryview(self._memory)[:8].cast("Q")  # the newest serial number

    def _notes(self) -> list[tuple[int, int, bytes]]:
        return list(_NOTE.iter_unpack(self._memory[8:]))

    def write(self, pid: int, kind: str, detail: str) -> None:
        notes = self._notes()
        own = [slot for slot, note in enumerate(notes) if note[1] == pid]
        slots = own if len(own) >= NOTES_PER_PROCESS else range(LEDGER_NOTES)
        offset = 8 + min(slots, key=notes.__getitem__) * _NOTE.size
        serial = self.latest[0] + 1
        _NOTE.pack_into(self._memory, offset, serial, pid, os.fsencode(f"{kind} {detail}"))
        self.latest[0] = serial

    def read(self, pid: int, after: int) -> list[tuple[int, str, str]]:
        """Return the (serial number, kind, detail) of the notes on `pid` later than `after`."""
        found = []
        for serial, owner, text in self._notes():
            if owner == pid and serial > after:
                kind, _, detail = text.rstrip(b"\0").decode(errors="replace").partition(" ")
                found.append((serial, kind, detail))
        return sorted(found)


def start(ledger: Ledger, scratch: str, secrets: Secrets, semaphores: bool) -> Link | None:
    """Start a warden for this process. None if one could not work here."""
    if _kernel_version() < (5, 5) or resolve("/proc/self") != f"/proc/{os.getpid()}":
        return None
    worker = os.getpid()
    ours, theirs = _socket.socketpair()
    middle = os.fork()
    if middle == 0:
        try:
            if os.fork() == 0:  # no child of the worker, so that os.wait() there never sees it
                _run(theirs, worker, _Judge(ledger, scratch, secrets, semaphores))
        finally:
            os._exit(0)
    theirs.close()
    os.waitpid(middle, 0)
    with suppress(OSError, ValueError):
        link = Link(ours, int(ours.recv(32)))
        link.admit()
        ours.send(b"?")
        if ours.recv(1):
            return link
    ours.close()
    return None


class Link:
    """The worker's side of a running warden."""

    def __init__(self, channel: _socket.socket, pid: int) -> None:
        self._channel = channel
        self._pid = pid

    def admit(self) -> None:
        """Let the warden read this process's memory where Yama allows only ancestors to."""
        with suppress(OSError):
            syscall("prctl", _PR_SET_PTRACER, self._pid)

    def install_filter(self) -> bool:
        """Put this process under the warden. If that fails, the warden exits."""
        try:
            listener = seccomp.install_watched()
        except OSError:  # some container runtimes hold the one listener that a process can have
            self._channel.close()
            return False
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
        self._channel.sendmsg([b"!"], [rights], seccomp.HANDOVER_FLAGS)
        self._channel.close()
        os.close(listener)
        seccomp.close_handover()
        return True

    def announce_fork(self) -> None:
        syscall("prctl", seccomp.ENGINE_MARK)


def _kernel_version() -> tuple[int, ...]:
    parts = os.uname().release.replace("-", ".").split(".")[:2]
    return tuple(int(part) for part in parts if part.isdigit())


def _run(channel: _socket.socket, worker: int, judge: _Judge) -> None:
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(number, _signal.SIG_IGN)  # it ends when the worker does, and no sooner
    gc.freeze()  # an inherited file object, if collected, would close a reused descriptor
    # A copy of the worker's pipes held here would hide the worker's death from the supervisor.
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd != channel.fileno():
            with suppress(OSError):
                os.close(fd)
    lifeline = syscall("pidfd_open", worker)
    channel.send(b"%d" % os.getpid())
    channel.recv(1)
    _peek(worker, id(None), 1)  # raises where memory is off limits, and the worker goes on alone
    channel.send(b"!")
    (listener,) = struct.unpack("i", channel.recvmsg(1, _socket.CMSG_SPACE(4))[1][0][2])
    with suppress(OSError):  # from Linux 6.6: wake each other on the same CPU, which is quicker
        ioctl(listener, _SET_FLAGS, 1)
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(lifeline, select.POLLIN)
    while lifeline not in (ready := dict(waiting.poll())) and not ready[listener] & select.POLLHUP:
        if not ready[listener] & select.POLLIN:  # the kernel's own wait was interrupted
            continue
        request = bytearray(_REQUEST.size)
        with suppress(OSError):  # the caller was interrupted or killed meanwhile
            ioctl(listener, _RECEIVE, request)
            key, thread, _, number, _, _, *args = _REQUEST.unpack(request)
            answer = judge.answer(thread, number, args)
            ioctl(listener, _SEND, _RESPONSE.pack(key, 0, -max(answer, 0), answer == _PROCEED))


class _Judge:
    """Decides one system call at a time."""

    def __init__(self, ledger: Ledger, scratch: str, secrets: Secrets, semaphores: bool) -> None:
        self._ledger = ledger
        self._scratch = scratch
        self._secrets = secrets
        self._writable = (scratch + "/", "/dev/shm/sem.") if semaphores else (scratch + "/",)
        self._names = {number: name for name, number in seccomp.NUMBERS.items()}
        self._forking: set[int] = set()
        self._makes_moves = landlock.forbids_moves()

    def answer(self, thread: int, number: int, args: Sequence[int]) -> int:
        name = self._names[number]
        try:
            if name in _ENTRIES:
                return self._entries(thread, name, args)
            if name in seccomp.FILE_CALLS:
                return self._open(thread, name, args)
            if name in seccomp.METADATA_CALLS:
                return self._metadata(thread, name, args)
            return self._other(thread, name, args)
        except Exception:  # a call that cannot be understood is not let through
            return self._refuse(thread, name, "with unreadable arguments")

    def _refuse(self, thread: int, name: str, what: str = "", kind: str = "") -> int:
        self._ledger.write(_process(thread), kind or seccomp.KINDS[name], f"{name} {what}".strip())
        return errno.EACCES

    def _entries(self, thread: int, name: str, args: Sequence[int]) -> int:
        follow = name == "linkat" and bool(args[4] & _AT_SYMLINK_FOLLOW)
        places = []
        for fd, path in _ENTRIES[name]:
            real = _locate(thread, _AT_FDCWD if fd is None else args[fd], args[path], follow)
            if name.startswith("mkdir") and within(self._scratch, real):
                return errno.EEXIST
            if not real.startswith(self._writable):
                return self._refuse(thread, name, real)
            places.append(real)
        if self._makes_moves and len(set(map(os.path.dirname, places))) == 2:
            return _move(name, places, args[4] if name == "renameat2" else 0)
        if name.startswith("mknod") and args[path + 1] & 0o170000 not in (0, 0o10000, 0o100000):
            return self._refuse(thread, name, real)  # neither a pipe nor a plain file
        return _PROCEED

    def _open(self, thread: int, name: str, args: Sequence[int]) -> int:
        fd, path, flags = args[:3] if name.startswith("openat") else (_AT_FDCWD, *args[:2])
        if name == "openat2":
            (flags,) = struct.unpack("Q", _peek(thread, flags, 8))
        real = _locate(thread, fd, path, True)
        if name in ("creat", "truncate") or flags & seccomp.OPEN_FOR_WRITING:
            if not (real.startswith(self._writable) or real == self._scratch or is_sink(real)):
                return self._refuse(thread, name, real)
        elif self._secrets.holds(real, thread) and self._secrets.holds(real, _process(thread)):
            return self._refuse(thread, name, real, "secret")
        return _PROCEED

    def _metadata(self, thread: int, name: str, args: Sequence[int]) -> int:
        """Make the change here, on a pinned file: Landlock would not catch a swapped path."""
        follow = not name.startswith("l")
        if name in _AT_FLAGS:
            fd, path, *rest = args
            flags = _AT_FLAGS[name]
            follow = flags is None or not args[flags] & _AT_SYMLINK_NOFOLLOW
        elif name.startswith("f"):
            fd, path, rest = args[0], 0, list(args[1:])
        else:
            fd, path, rest = _AT_FDCWD, args[0], list(args[1:])
        if path and fd == _AT_FDCWD and not _string(thread, path):
            return errno.ENOENT  # as the kernel would: it is not a name for the working folder
        real = _locate(thread, fd, path, follow)
        if not within(real, self._scratch):
            return self._refuse(thread, name, real)
        try:
            if path:
                pinned = os.open(real, os.O_PATH | os.O_NOFOLLOW)
            else:  # by descriptor, so the file may have no name
                pinned = os.open(_starting_point(thread, fd), os.O_PATH)
            try:
                handle = f"/proc/self/fd/{pinned}"
                if not within(os.readlink(handle), self._scratch):
                    return self._refuse(thread, name, real)
                _change_metadata(thread, name, handle.encode(), rest)
            finally:
                os.close(pinned)
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    def _other(self, thread: int, name: str, args: Sequence[int]) -> int:
        if name == "prctl":
            self._forking.add(thread)
            return 0
        if name in ("clone", "fork") and thread in self._forking:
            self._forking.remove(thread)
            return _PROCEED
        if name in seccomp.SELF_CALLS and os.path.exists(f"/proc/{thread}/task/{args[0]}"):
            return _PROCEED
        if name == "sendmsg" and not any(_peek(thread, args[1], 8)):
            return _PROCEED  # no address, so this is one end of a socketpair
        if name == "execve":
            return self._refuse(thread, name, _string(thread, args[0]))
        if name == "connect" and _peek(thread, args[1], 2) == struct.pack("H", _socket.AF_UNIX):
            path = _string(thread, args[1] + 2)
            if path.startswith(_NAME_SERVICES):
                return errno.ENOENT
            return self._refuse(thread, name, path)
        return self._refuse(thread, name)


def _move(name: str, places: Sequence[str], flags: int) -> int:
    """Do for the worker what its Landlock would fail. The warden is outside Landlock."""
    source, target = map(os.fsencode, places)
    call = "linkat" if name.startswith("link") else "renameat2"
    try:
        return syscall(call, _AT_FDCWD, source, _AT_FDCWD, target, flags)
    except OSError as error:
        return error.errno or errno.EIO


def _change_metadata(thread: int, name: str, path: bytes, args: Sequence[int]) -> None:
    if "chmod" in name:
        syscall("fchmodat", _AT_FDCWD, path, args[0])
    elif "chown" in name:
        syscall("fchownat", _AT_FDCWD, path, args[0], args[1])
    elif "utime" in name:
        times = args[0] and _peek(thread, args[0], 16 if name == "utime" else 32)
        syscall(name, *((_AT_FDCWD,) if name in _AT_FLAGS else ()), path, times)
    elif "setxattr" in name:
        value = _peek(thread, args[1], min(args[2], _XATTR_MAX))
        os.setxattr(path, _string(thread, args[0]), value, ctypes.c_int(args[3]).value)
    else:
        os.removexattr(path, _string(thread, args[0]))


def _locate(thread: int, fd: int, address: int, follow: bool) -> str:
    path = _string(thread, address) if address else ""
    if not path:
        path, follow = _starting_point(thread, fd), True
    elif not path.startswith("/"):
        path = f"{_starting_point(thread, fd)}/{path}"
    return resolve(path, follow=follow, process=str(thread))


def _starting_point(thread: int, fd: int) -> str:
    fd = ctypes.c_int(fd).value
    return f"/proc/{thread}/cwd" if fd == _AT_FDCWD else f"/proc/{thread}/fd/{fd}"


def _process(thread: int) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        fields = status.read().partition(b"\nTgid:")[2].split()
    if not fields:
        raise ProcessLookupError(thread)
    return int(fields[0])


def _string(thread: int, address: int) -> str:
    return os.fsdecode(_peek(thread, address, _PATH_MAX).partition(b"\0")[0])


def _peek(thread: int, address: int, size: int) -> bytes:
    """Read another process's memory, stopping early where its mapping ends."""
    buffer = ctypes.create_string_buffer(size)
    here = struct.pack("QQ", ctypes.addressof(buffer), size)
    count = syscall("process_vm_readv", thread, here, 1, struct.pack("QQ", address, size), 1)
    return buffer.raw[:count]
