"""Inside a confined process: children that do the risky work, so that it stays as it is."""

from __future__ import annotations

import signal
from collections.abc import Callable
from contextlib import suppress
from os import _exit, waitpid, waitstatus_to_exitcode
from traceback import format_exc

from . import seccomp
from .channel import Channel, Message, channel_pair
from .confinement import Confinement, confine

_PR_SET_PDEATHSIG = 1


def serve_confined(
    serve: Callable[[Channel, Confinement, Message], None], supervisor: Channel
) -> None:
    """Every entry point starts here, so none can run anything before it is confined."""
    order = supervisor.receive()
    if order is None:
        return
    try:
        confinement = confine(order["scratch"], project=order["project"])
        if seccomp.SUPPORTED:  # a process stuck in an import would never see its channel end
            seccomp.syscall("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL))
        serve(supervisor, confinement, order)
    except BaseException:
        supervisor.send("error", traceback=format_exc())


class Fork:
    """Like os.fork, this returns twice. In each process `channel` leads to the other."""

    def __init__(self, confinement: Confinement, *private: Channel) -> None:
        ours, theirs = channel_pair()
        self._confinement = confinement
        self._pid = confinement.fork()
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
                self.channel.send("error", traceback=format_exc())
            finally:
                _exit(0)
        return self

    def end(self) -> str:
        """Kill the child if need be, keep its last messages, and say how it ended."""
        self._confinement.kill(self._pid)
        status = 0
        with suppress(ChildProcessError):  # the subject may have asked to ignore SIGCHLD
            status = waitstatus_to_exitcode(waitpid(self._pid, 0)[1])
        last = []
        while message := self.channel.receive(0):
            last.append(message)
        self.channel.inbox.extend(last)
        self.channel.close()
        return describe_exit(status)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"
