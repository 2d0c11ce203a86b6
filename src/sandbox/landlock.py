"""Landlock: the kernel's own limits on writing, executing, reading secrets, TCP and signals."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from .seccomp import syscall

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


def restrict(writable: Sequence[str], secrets: Sequence[str]) -> bool:
    """Allow changes only under `writable` and reads of all but `secrets`. False if unavailable."""
    try:
        abi = syscall("landlock_create_ruleset", 0, 0, _ASK_VERSION)
    except OSError:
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
        for path in _all_but(secrets):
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


def _all_but(secrets: Sequence[str]) -> Iterator[str]:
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
