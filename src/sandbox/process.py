"""The supervisor's handle on a confined process, and on the scratch folder that it gets."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from time import monotonic

from .channel import Channel, Expected, out_of_reach, wait
from .environment import confined_command, scrubbed_environment
from .forks import Hello, Place
from .privacy.serving import StandInServer

POLL_SECONDS = 0.05  # how soon Ctrl-C, a deadline or a model's reply is noticed
SHARED_MEMORY = "/dev/shm"
MIN_FREE_BYTES = 32 << 20  # half of what a container gets by default
LOG_TAIL_BYTES = 4000  # enough for the traceback that explains a failed start
_BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot.py")


class Process:
    """Runs `entry.serve` under `python`, confined, once it has been posted its first order."""

    _also_says: Expected = Hello

    def __init__(
        self,
        python: str,
        entry: str,
        project: str,
        says: Expected,
        *,
        hash_seed: int,
        in_memory: bool = False,
        environment: Mapping[str, str] | None = None,
        keeps_credentials: bool = False,
    ) -> None:
        """Only a process that runs finished tests `keeps_credentials` in public files."""
        self.scratch = make_scratch(in_memory)
        self.started = monotonic()
        self.version: str | None = None  # of its Python, once that has proved to be one
        self._says = says | Hello | self._also_says
        self._stand_ins = StandInServer(
            self.scratch, project, int(hash_seed > 1), keeps_credentials
        )
        self._log = tempfile.TemporaryFile(dir=self.scratch)  # noqa: SIM115
        their_read, our_write, our_read, their_write = map(out_of_reach, (*os.pipe(), *os.pipe()))
        self.channel = Channel(our_read, our_write)
        self.channel.replacements = self._stand_ins.privacy.replacements
        theirs = their_read, their_write, self._stand_ins.their_end
        cache = "no-cache" if sys.dont_write_bytecode else "cache"
        command = [python, _BOOT, entry, str(their_read), str(their_write), cache]
        try:
            self._popen = subprocess.Popen(
                confined_command(command, self.scratch),
                cwd=project,
                env=scrubbed_environment(self.scratch, hash_seed, python) | dict(environment or {}),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=theirs,
                start_new_session=True,  # Ctrl-C is for the supervisor alone
            )
        except BaseException:
            self._release()
            raise
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self.post(Place(self.scratch, project))

    @property
    def has_ended(self) -> bool:
        return self.channel.ended

    def post(self, message: object) -> None:
        self.channel.post(message)

    def arrived(self) -> Iterator[object]:
        for message in self.channel.arrived(self._says):
            if isinstance(message, Hello):
                self.version = message.version
            else:
                yield message

    def listen(
        self,
        deadline: float,
        tick: Callable[[], object] = lambda: None,
        until: Callable[[], bool] = lambda: False,
    ) -> Iterator[object]:
        """Its messages, until it ends, the deadline passes or `until` holds."""
        yield from self.arrived()
        while not (self.has_ended or monotonic() > deadline or until()):
            wait([self.channel], POLL_SECONDS)
            yield from self.arrived()
            tick()

    def output(self) -> str:
        """The end of what the process printed."""
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), LOG_TAIL_BYTES, max(0, size - LOG_TAIL_BYTES))
        return self._stand_ins.privacy.redacted(tail.decode(errors="replace").strip())

    def kill(self) -> int:
        """End the process and its forks, and return its exit status."""
        if self._popen.returncode is None:
            # It has not been waited for, so the group's id cannot have been reused.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._popen.pid, signal.SIGKILL)
        return self._popen.wait()

    def close(self) -> None:
        self.kill()
        self._release()

    def _release(self) -> None:
        self.channel.close()
        self._log.close()
        self._stand_ins.close()
        remove_tree(self.scratch)


def make_scratch(in_memory: bool) -> str:
    """Tests that use files run several times faster in memory."""
    if in_memory:
        with suppress(OSError):
            if shutil.disk_usage(SHARED_MEMORY).free >= MIN_FREE_BYTES:
                return os.path.realpath(tempfile.mkdtemp(prefix="covsearch-", dir=SHARED_MEMORY))
    return os.path.realpath(tempfile.mkdtemp(prefix="covsearch-"))


def remove_tree(folder: str) -> None:
    """Remove a scratch folder, whatever modes the subject left in it."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.lexists(folder):
            return
        _unlock(folder)
        for parent, children, _ in os.walk(folder):
            for child in children:
                _unlock(os.path.join(parent, child))
        shutil.rmtree(folder, ignore_errors=True)


def _unlock(folder: str) -> None:
    if not os.path.islink(folder):
        with suppress(OSError):
            os.chmod(folder, 0o700)
