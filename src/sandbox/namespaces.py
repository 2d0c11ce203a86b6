"""Cut a process off from the machine: private namespaces, and none of root's powers over it."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from ctypes import create_string_buffer
from typing import NamedTuple

from .seccomp import syscall
from .secrets import within

SHARED_MEMORY = "/dev/shm"
SHARED_MEMORY_OPTIONS = b"size=16m"  # it holds only semaphores, a page each

_USER = 0x10000000
_NETWORK_IPC_HOSTNAME_MOUNTS = 0x40000000 | 0x08000000 | 0x04000000 | 0x00020000
_RECURSIVELY_PRIVATE = 0x4000 | 0x40000
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
# CHOWN, DAC_OVERRIDE, FOWNER. Root keeps these, to read a project that another user owns and to
# see in scratch what the written tests will see. The other layers bound where they apply.
_FILE_CAPABILITIES = 1 << 0 | 1 << 1 | 1 << 3


class Isolation(NamedTuple):
    namespaces: bool
    private_shared_memory: bool


def isolate(needed: Sequence[str]) -> Isolation:
    """Enter new namespaces where that is allowed, keeping `needed` paths in view."""
    kept = _capabilities() & _FILE_CAPABILITIES
    entered = _unshare(_NETWORK_IPC_HOSTNAME_MOUNTS) or _enter_as_user()
    private = (
        entered
        and not any(within(path, SHARED_MEMORY) for path in needed)
        and _replace_shared_memory()
    )
    if _capabilities():
        header = create_string_buffer(_CAPABILITY_HEADER)
        syscall("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
    return Isolation(entered, private)


def _capabilities() -> int:
    sets = create_string_buffer(24)
    syscall("capget", create_string_buffer(_CAPABILITY_HEADER), sets)
    low, _, _, high, _, _ = struct.unpack("6I", sets.raw)
    return int(high << 32 | low)


def _unshare(flags: int) -> bool:
    try:
        syscall("unshare", flags)
    except OSError:
        return False
    return True


def _enter_as_user() -> bool:
    if os.geteuid() == 0:
        return False  # in a user namespace, root could no longer read other users' projects
    # Some systems allow the namespace but not its id map, and there is no way back out of one.
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            status = 0 if _unshare_and_map() else 1
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0 and _unshare_and_map()


def _unshare_and_map() -> bool:
    uid, gid = os.geteuid(), os.getegid()
    if not _unshare(_USER | _NETWORK_IPC_HOSTNAME_MOUNTS):
        return False
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    return True


def _replace_shared_memory() -> bool:
    """Give the semaphores that compiled libraries make at import a place to live."""
    try:
        syscall("mount", 0, b"/", 0, _RECURSIVELY_PRIVATE, 0)  # or the host would get the mount
        syscall("mount", b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", 0, SHARED_MEMORY_OPTIONS)
    except OSError:
        return False
    return True
