"""Runs a user's program on some input, and ends it on time with all that it started."""

from __future__ import annotations

import atexit
import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

MOST_OUTPUT = 4_000_000  # bytes; no reply is near it, and a program in a loop must not fill memory
KEPT_ERRORS = 20_000  # bytes, from the end; assistants report their progress there
CHUNK = 65_536
POLL_SECONDS = 0.05
# A child that it left behind may hold its pipes open for good.
LINGER_SECONDS = 0.5
# Between SIGTERM and SIGKILL, for a program that has tools or a container of its own to stop.
GRACE_SECONDS = 0.5


class Ended(NamedTuple):
    status: int | None  # None if we ended it: its time was up, or it printed too much
    output: bytes
    errors: bytes


class Processes:
    """Safe to share between threads. After `close`, none is running and none starts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def run(self, words: Sequence[str], folder: Path, given: bytes, seconds: float) -> Ended:
        """Raises OSError if the program cannot start."""
        with self._lock:
            if self._closed:
                return Ended(None, b"", b"")
            process = subprocess.Popen(
                words,
                cwd=folder,
                env={**os.environ, "PWD": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # a group to end, and no terminal on which to ask things
            )
            if not self._running:  # the threads that wait are daemons, and would leave it behind
                atexit.register(self.close)
            self._running.add(process)
        with process:
            try:
                ended = _converse(process, given, monotonic() + seconds)
            finally:
                _end([process])
                with self._lock:
                    self._running.remove(process)
                    if not (self._running or self._closed):
                        atexit.unregister(self.close)
        # It may have taken our SIGTERM for a reason to exit with 0 and half of its output.
        return ended._replace(status=None) if self._closed else ended

    def close(self) -> None:
        with self._lock:
            self._closed = True
            _end(list(self._running))


def _converse(process: subprocess.Popen[bytes], given: bytes, until: float) -> Ended:
    """`communicate` would keep any amount of output, and wait for whoever holds the pipes."""
    assert process.stdin and process.stdout and process.stderr
    unsent, output, errors = memoryview(given), bytearray(), bytearray()
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, output)
        pipes.register(process.stderr, selectors.EVENT_READ, errors)
        is_last = False
        while pipes.get_map() and not is_last:
            is_last = monotonic() >= until  # one more read, in case it is we who were held up
            for pipe, _ in pipes.select(POLL_SECONDS):
                if pipe.fileobj is process.stdin:
                    unsent = _write(pipe.fd, unsent)
                    if not unsent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(pipe.fd, CHUNK):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fileobj)
            del errors[:-KEPT_ERRORS]
            if len(output) > MOST_OUTPUT:
                return Ended(None, bytes(output), bytes(errors))
            if process.poll() is not None:
                until = min(until, monotonic() + LINGER_SECONDS)
    with suppress(subprocess.TimeoutExpired):
        process.wait(max(0, until - monotonic()))
    return Ended(process.returncode, bytes(output), bytes(errors))


def _write(descriptor: int, unsent: memoryview) -> memoryview:
    """What is still to be written."""
    try:
        return unsent[os.write(descriptor, unsent[:CHUNK]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:  # it need not read its input
        return unsent[:0]


def _end(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        _signal_group(process, signal.SIGTERM)
    until = monotonic() + GRACE_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, until - monotonic()))
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
        os.killpg(process.pid, number)
