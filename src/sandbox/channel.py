"""Whole, typed messages over a pair of pipes. What arrives is data, never code."""

from __future__ import annotations

import resource
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fcntl import F_DUPFD_CLOEXEC, fcntl
from json import JSONDecoder, JSONEncoder
from os import close, pipe, read, set_blocking, write
from select import POLLIN, POLLOUT, poll
from time import monotonic
from types import UnionType
from typing import NamedTuple

from .wire import decode_message, encode_message

Expected = type | UnionType  # the classes of the messages that may arrive

MAX_MESSAGE_BYTES = 32 << 20  # holds the largest archive; anything longer is a corrupt length
_HEADER_BYTES = 4
_READ_BYTES = 1 << 16  # a pipe's capacity
# Generated calls pass small numbers to os.close and os.write, so our descriptors keep away.
_HIGH_DESCRIPTOR = 811
_DESCRIPTOR_ROOM = 50

_encode = JSONEncoder(separators=(",", ":")).encode
_decode = JSONDecoder().decode


class Error(NamedTuple):
    """A fault of ours at the other end, which may arrive in the place of any message."""

    traceback: str


class Channel:
    """One end. Sending never blocks: what the pipe cannot take goes out during `wait`."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        self.ended = False  # the other end has gone, or sent something that is not a message
        self.inbox: deque[object] = deque()  # not yet decoded
        self.replacements: dict[str, str] = {}  # for texts that must not get in
        self._received = bytearray()
        self._unsent = bytearray()
        self._closed = False
        set_blocking(incoming, False)
        set_blocking(outgoing, False)

    def post(self, message: object) -> None:
        body = _encode(encode_message(message)).encode("ascii")
        if len(body) > MAX_MESSAGE_BYTES:
            raise ValueError(f"a {type(message).__name__} of {len(body)} bytes is too long to send")
        self._post(body)

    def take_over(self, messages: Iterable[object]) -> None:
        """Post what lay in another channel's inbox, unread."""
        for message in messages:
            self._post(_encode(message).encode("ascii"))

    def send(self, message: object) -> None:
        """Post, and wait until the message has left this process."""
        self.post(message)
        while self._unsent and not self.ended:
            wait([self], None)

    def receive(self, expected: Expected, timeout: float | None = None) -> object:
        """The next message, or None if the time passes or the channel ends first."""
        deadline = None if timeout is None else monotonic() + timeout
        while not self.inbox and not self.ended:
            wait([self], None if deadline is None else deadline - monotonic())
            if deadline is not None and monotonic() >= deadline:
                break
        return next(self.arrived(expected), None)

    def arrived(self, expected: Expected) -> Iterator[object]:
        """The messages that need no waiting for. A malformed one becomes an `Error`."""
        while self.inbox:
            try:
                message = decode_message(self.inbox.popleft(), expected | Error)
            except ValueError as error:
                message = Error(f"a malformed message arrived: {error}")
            yield message

    def read_rest(self) -> None:
        """Take in all that a dead process has left in the pipe."""
        while not self.ended and self._read():
            pass

    def close(self) -> None:
        if not self._closed:
            self._closed = self.ended = True
            for descriptor in (self.incoming, self.outgoing):
                with suppress(OSError):
                    close(descriptor)

    def _post(self, body: bytes) -> None:
        if not self.ended:
            self._unsent += len(body).to_bytes(_HEADER_BYTES, "little") + body
            self._write()

    def _write(self) -> None:
        try:
            del self._unsent[: write(self.outgoing, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the reader has gone, but its last words may still be unread

    def _read(self) -> bool:
        try:
            chunk = read(self.incoming, _READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        self._received += chunk
        if not (chunk and self._split()):
            self.ended = True
        return True

    def _split(self) -> bool:
        received = self._received
        while len(received) >= _HEADER_BYTES:
            length = int.from_bytes(received[:_HEADER_BYTES], "little")
            if length > MAX_MESSAGE_BYTES:
                return False
            end = _HEADER_BYTES + length
            if len(received) < end:
                break
            try:
                text = received[_HEADER_BYTES:end].decode("ascii")
                for old, new in self.replacements.items():
                    text = text.replace(_encode(old)[1:-1], _encode(new)[1:-1])
                message = _decode(text)
            except (ValueError, RecursionError):
                return False
            del received[:end]
            self.inbox.append(message)
        return True


def wait(channels: Iterable[Channel], timeout: float | None) -> None:
    """Move bytes in both directions, once some can move or the timeout has passed."""
    poller = poll()
    actions: dict[int, Callable[[], object]] = {}
    for channel in channels:
        if channel.ended:
            continue
        poller.register(channel.incoming, POLLIN)
        actions[channel.incoming] = channel._read
        if channel._unsent:
            poller.register(channel.outgoing, POLLOUT)
            actions[channel.outgoing] = channel._write
    if actions:
        for descriptor, _ in poller.poll(None if timeout is None else max(timeout, 0) * 1000):
            actions[descriptor]()


def out_of_reach(descriptor: int) -> int:
    """Move a descriptor to a number that the subject is unlikely to come up with."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    lowest = _HIGH_DESCRIPTOR if limit < 0 else min(_HIGH_DESCRIPTOR, limit - _DESCRIPTOR_ROOM)
    moved = fcntl(descriptor, F_DUPFD_CLOEXEC, max(lowest, 3))
    close(descriptor)
    return moved


def channel_pair() -> tuple[Channel, Channel]:
    down_read, down_write, up_read, up_write = map(out_of_reach, (*pipe(), *pipe()))
    return Channel(up_read, down_write), Channel(down_read, up_write)
