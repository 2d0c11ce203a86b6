"""Inside a confined process: children that do the risky work, so that it stays as it is."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from os import _exit, waitpid, waitstatus_to_exitcode
from traceback import format_exc
from typing import NamedTuple, TypeVar, get_type_hints

from ..subject.private_files import private_files
from . import seccomp
from .channel import Channel, Error, Expected, channel_pair
from .confinement import Confinement, confine

_PR_SET_PDEATHSIG = 1
_Order = TypeVar("_Order")


class Hello(NamedTuple):
    version: str  # of Python


class Place(NamedTuple):
    scratch: str
    project: str


class Gone(NamedTuple):
    """What is heard from a fork that has ended, or has been silent for too long."""

    how: str
    has_hung: bool


def serve_confined(
    serve: Callable[[Channel, Confinement, str, _Order], None], supervisor: Channel
) -> None:
    """Every entry point starts here, so none can run anything before it is confined.

    `serve` gets the scratch folder, and the first message, which its `order` is annotated with.
    """
    supervisor.send(Hello(sys.version.split()[0]))
    try:
        kind: type[_Order] = get_type_hints(serve)["order"]
        place, order = supervisor.receive(Place), supervisor.receive(kind)
        if not (isinstance(place, Place) and isinstance(order, kind)):
            raise ValueError(f"there is no order to start with: {order}")
        confinement = confine(place.scratch, project=place.project)
        private_files(place.scratch).divert_imports()
        if seccomp.SUPPORTED:  # a process stuck in an import would never see its channel end
            seccomp.syscall("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL))
        serve(supervisor, confinement, place.scratch, order)
    except BaseException:
        supervisor.send(Error(format_exc()))


class Fork:
    """Like os.fork, this returns twice. In each process `channel` leads to the other."""

    def __init__(self, confinement: Confinement, *private: Channel) -> None:
        ours, theirs = channel_pair()
        self._confinement = confinement
        self._pid = confinement.fork()
        self._how = ""  # it ended
        self.status = 0
        self.is_child = self._pid == 0
        self.channel = theirs if self.is_child else ours
        for unused in (ours, *private) if self.is_child else (theirs,):
            unused.close()

    def run(self, job: Callable[[Channel], None]) -> Fork:
        """In the child, do the job and exit. In the parent, just return."""
        if self.is_child:
            try:
                job(self.channel)
            except MemoryError:
                pass  # the subject's doing, and the parent sees the channel end
            except BaseException:
                self.channel.send(Error(format_exc()))
            finally:
                _exit(0)
        return self

    def hear(self, expected: Expected, seconds: float) -> object:
        """The child's next message. If none comes in time, it is ended, and this is `Gone`."""
        message = self.channel.receive(expected, seconds)
        if message is not None:
            return message
        has_hung = not self.channel.ended
        return Gone(self.end(), has_hung)

    def answer(self, job: Callable[[], object], expected: Expected, seconds: float) -> object:
        """What the job returns in the child, else an `Error` or `Gone`."""
        answer = self.run(lambda channel: channel.send(job())).hear(expected, seconds)
        self.end()
        return answer

    def end(self) -> str:
        """Kill the child if need be, keep its last messages, and say how it ended."""
        if self._how:  # its id may be another's by now
            return self._how
        self._confinement.kill(self._pid)
        with suppress(ChildProcessError):  # the subject may have asked to ignore SIGCHLD
            self.status = waitstatus_to_exitcode(waitpid(self._pid, 0)[1])
        self.channel.read_rest()
        self.channel.close()
        self._how = describe_exit(self.status)
        return self._how


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"
