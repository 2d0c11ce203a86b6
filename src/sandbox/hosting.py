"""Inside a confined process: a host, which pays for its start once and forks for each module.

Each fork, a guest, starts from the same memory and the same scratch folder as the first. The host
runs nothing of a guest's, and passes messages between it and the supervisor.
"""

from __future__ import annotations

import gc
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from .channel import Channel, wait
from .confinement import Confinement
from .forks import Fork
from .wire import encode_message

_Order = TypeVar("_Order")


class Leave(NamedTuple):
    """To a host: end the guest, and wait for the next order."""


class Left(NamedTuple):
    """The answer. All that follows comes from the next guest."""


class Exited(NamedTuple):
    """The guest has ended by itself, and so does its host."""

    status: int


def host(
    supervisor: Channel, confinement: Confinement, scratch: str, order: _Order
) -> tuple[Fork, _Order]:
    """Fork for this order and for each later one of its kind. Only the forks return."""
    kept = dict(_contents(scratch))
    gc.freeze()  # or each guest's collector would copy every page that it looks at
    while True:
        guest = Fork(confinement, supervisor)
        if guest.is_child:
            return guest, order
        was_told = _relay(guest.channel, supervisor)
        guest.end()
        if not was_told:
            supervisor.take_over(guest.channel.inbox)
            supervisor.send(Exited(guest.status))
            os._exit(0)
        if not _restore(scratch, kept):
            os._exit(0)
        supervisor.post(Left())
        following = supervisor.receive(type(order))
        if not isinstance(following, type(order)):
            os._exit(0)
        order = following


def _relay(guest: Channel, supervisor: Channel) -> bool:
    """Whether it was told to leave, and did not end by itself."""
    leave = encode_message(Leave())
    while not (guest.ended or supervisor.ended):
        while supervisor.inbox:
            if (message := supervisor.inbox.popleft()) == leave:
                return True
            guest.take_over([message])
        wait([guest, supervisor], None)
        supervisor.take_over(guest.inbox)
        guest.inbox.clear()
    return False


def _contents(folder: str) -> Iterator[tuple[str, int | None]]:
    """Each path, and for a file when it last changed."""
    for parent, folders, files in os.walk(folder):
        yield from ((f"{parent}/{name}", None) for name in folders)
        yield from (
            (f"{parent}/{name}", os.lstat(f"{parent}/{name}").st_ctime_ns) for name in files
        )


def _restore(scratch: str, kept: dict[str, int | None]) -> bool:
    """Remove what a guest has added, and say whether the folder is then as it was."""
    for parent, folders, files in os.walk(scratch):
        for path in (f"{parent}/{name}" for name in (*folders, *files)):
            if path not in kept:
                shutil.rmtree(path, ignore_errors=True)
                with suppress(OSError):
                    os.unlink(path)
    return dict(_contents(scratch)) == kept
