"""Landlock: the kernel's own limits on writing, executing, reading secrets, TCP and signals."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from .seccomp import syscall
from .secrets import within

_READ_FILE = 1 << 2
_WRITE_FILE = 1 << 1
_TRUNCATE = 1 << 14
_READ_DIR = 1 << 3  # left alone: names are not secrets, and imports list many folders
# Not even in scratch: executing, and making character devices, sockets or block devices.
_NEVER = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 11
_RIGHTS_KNOWN = {1: 13, 2: 14}  # by ABI version; later ones know all 15 that matter here
_TCP_BIND_AND_CONNECT = 3  # from ABI 4
_SCOPE_SOCKETS_AND_SIGNALS = 3  # from ABI 6
_RULE_PATH_BENEATH = 1
_ASK_VERSION = 1
# A rule is tied to an inode, and these make a new one for each lookup: WSL's Windows drives, and
# the folders that Docker Desktop shares with its host.
_RULELESS_FILE_SYSTEMS = (b"9p", b"fakeowner", b"virtiofs", b"fuse.grpcfuse")
_MOUNTS = "/proc/self/mounts"


def version() -> int:
    """Of the kernel's Landlock interface, or 0 if there is none."""
    try:
        return syscall("landlock_create_ruleset", 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def forbids_moves() -> bool:
    """The first version fails every rename or link from one folder to another, with EXDEV."""
    return version() == 1


def restrict(writable: Sequence[str], secrets: Collection[str]) -> bool:
    """Allow changes only under `writable` and reads of all but `secrets`. False if unavailable."""
    abi, ruleless = version(), _ruleless_mounts()
    if not abi or any(within(folder, mount) for folder in writable for mount in ruleless):
        return False
    handled = ((1 << _RIGHTS_KNOWN.get(abi, 15)) - 1) & ~_READ_DIR
    attributes = struct.pack(
        "QQQ",
        handled,
        _TCP_BIND_AND_CONNECT if abi >= 4 else 0,
        _SCOPE_SOCKETS_AND_SIGNALS if abi >= 6 else 0,
    )
    ruleset = syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    try:
        for folder in writable:
            _allow(ruleset, folder, handled & ~_NEVER)
        _allow(ruleset, os.devnull, handled & (_READ_FILE | _WRITE_FILE | _TRUNCATE))
        for path in {_outside(ruleless, path) for path in _all_but(secrets)}:
            with suppress(OSError):  # gone since it was listed, or not ours to open
                _allow(ruleset, path, _READ_FILE)
        syscall("landlock_restrict_self", ruleset, 0)
    except OSError:
        return False
    finally:
        os.close(ruleset)
    return True


def _allow(ruleset: int, path: str, rights: int) -> None:
    # A symlink is not followed: it might lead to a secret, and its target has its own rule.
    fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        rule = struct.pack("=Qi", rights, fd)
        syscall("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, rule, 0)
    finally:
        os.close(fd)


def _ruleless_mounts() -> list[str]:
    try:
        with open(_MOUNTS, "rb") as file:
            rows = [line.split(b" ") for line in file]
    except OSError:
        return []
    escaped = [row[1] for row in rows if row[2] in _RULELESS_FILE_SYSTEMS]
    octal = re.compile(rb"\\([0-7]{3})")
    return [os.fsdecode(octal.sub(lambda m: bytes([int(m[1], 8)]), path)) for path in escaped]


def _outside(mounts: Sequence[str], path: str) -> str:
    """The nearest place where a rule holds. Secrets under it are left to the hook and warden."""
    while path != "/" and any(within(path, mount) for mount in mounts):
        path = os.path.dirname(path)
    return path


def _all_but(secrets: Collection[str]) -> Iterator[str]:
    """Landlock can only allow, so name every sibling on the way down to each secret."""
    above = set()
    for path in secrets:
        while path != "/":
            path = os.path.dirname(path)
            above.add(path)
    pending = ["/"]
    while pending:
        path = pending.pop()
        if path in secrets:
            continue
        if path not in above:
            yield path
            continue
        try:
            names = os.listdir(path)
        except OSError:
            # Its entries cannot be named. Hiding them all could hide Python itself, so the
            # secrets under it are left to the audit hook and the warden.
            yield path
        else:
            pending += [f"{path.rstrip('/')}/{name}" for name in names]
