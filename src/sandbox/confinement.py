"""Confine this process, and report what it was refused. docs/safety.md has the whole picture."""

from __future__ import annotations

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import _exit, fork, getpid, getppid, kill

from . import landlock, namespaces, seccomp, warden
from .audit import Arguments, Auditor, Refusal, Refused, _locate, _text, is_open
from .environment import SANDBOX_EXEC_VARIABLE
from .seccomp import syscall
from .secrets import REAL_HOME_VARIABLE, Secrets, resolve, within
from .shared_memory import StandIns

__all__ = ["Confinement", "Refusal", "Refused", "confine"]

MEMORY_BYTES = 2 << 30  # room for the large numeric libraries, yet several workers fit a laptop
FILE_BYTES = 256 << 20  # more than a unit test should write, far less than a disk
MAX_DESCRIPTOR = 128  # a worker has a dozen open when it starts to run tests

_SIGKILL = 9
_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38


class Confinement:
    """The handle on a confined process. Only confine() makes one."""

    def __init__(
        self,
        layers: tuple[str, ...],
        auditor: Auditor,
        ledger: warden.Ledger,
        link: warden.Link | None,
        stand_ins: StandIns,
    ) -> None:
        self.layers = layers
        self.kernel_enforced = (
            "warden" in layers or "sandbox-exec" in layers or {"landlock", "seccomp"} <= {*layers}
        )
        self._auditor = auditor
        self._refusals = auditor.refusals
        self._ledger = ledger
        self._latest = ledger.latest
        self._seen = 0
        self._link = link
        self._stand_ins = stand_ins
        self._resolved: dict[str, str] = {}

    @property
    def touched(self) -> list[tuple[str, bool]]:
        """The (path as given, is_write) of each file operation that the audit hook allowed."""
        return self._auditor.touched

    @touched.setter
    def touched(self, paths: list[tuple[str, bool]]) -> None:
        self._auditor.touched = paths

    def reserve_descriptors(self) -> set[int]:
        """Keep the subject off the descriptors that are open now, and any added to the result."""
        self._auditor.reserved = set(filter(is_open, range(MAX_DESCRIPTOR)))
        self._stand_ins.begin_tests()
        return self._auditor.reserved

    def owns_descriptor(self, descriptor: int) -> bool:
        return self._auditor.owns_descriptor(descriptor)

    def take_refusals(self) -> list[Refusal]:
        """Return what this process was refused since the last call, swallowed or not."""
        if self._stand_ins.has_state and self._stand_ins.undo():
            self._refusals.append(Refusal("write", "a lasting change to shared memory", ()))
        latest = self._latest[0]
        if latest == self._seen and not self._refusals:
            return []
        taken = self._refusals[:]
        del self._refusals[: len(taken)]
        if latest != self._seen:
            for serial, kind, detail in self._ledger.read(getpid(), self._seen):
                taken.append(Refusal(kind, detail, ()))
                latest = max(latest, serial)
            self._seen = latest
        return taken

    @contextmanager
    def only_trying(self) -> Iterator[None]:
        """What is refused meanwhile is nobody's fault, and is forgotten."""
        earlier = self.take_refusals()
        yield
        self.take_refusals()
        self._refusals[:0] = earlier

    def restrict(self, folder: str | None) -> None:
        """Have the audit hook allow writes only in `folder`, or with None in all of scratch."""
        scratch = self._auditor.scratch
        if folder is None:
            self._auditor.folder = scratch
            return
        if folder not in self._resolved:
            real = resolve(folder if folder.startswith("/") else f"{scratch}/{folder}")
            if not within(real, scratch):
                raise ValueError(f"{folder} is not inside {scratch}")
            self._resolved = {folder: real}  # the same folder serves test after test
        self._auditor.folder = self._resolved[folder]

    def fork(self) -> int:
        """Like os.fork. The child stays confined, and dies with the thread that forked it."""
        parent = getpid()
        pid = self._permitted_fork()
        if pid == 0:
            if seccomp.SUPPORTED:
                syscall("prctl", _PR_SET_PDEATHSIG, _SIGKILL)
            if getppid() != parent:
                _exit(1)
            if self._link:
                self._link.admit()
            self._refusals.clear()
            self._seen = self._latest[0]
        return pid

    def _permitted_fork(self) -> int:
        while True:
            try:
                if self._link:
                    self._link.announce_fork()
                self._auditor.permit = "os.fork"
                return fork()
            except InterruptedError:  # a signal came while the warden was being asked
                continue
            finally:
                self._auditor.permit = ""

    def kill(self, pid: int) -> None:
        """Send SIGKILL to a child made by fork(). Does nothing once it has been waited for."""
        if pid <= 0:
            raise ValueError(f"{pid} is not the id of a child")
        with suppress(ChildProcessError, ProcessLookupError):
            if seccomp.SUPPORTED:
                # Raises unless it is still our child, so a reused id is never hit.
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                syscall("kill", pid, _SIGKILL, seccomp.ENGINE_MARK)
            else:
                self._auditor.permit = "os.kill"
                kill(pid, _SIGKILL)


def confine(scratch: str, *, project: str, memory_bytes: int = MEMORY_BYTES) -> Confinement:
    """Confine this process for good. Call it once, before any thread or subject code runs."""
    scratch, project = os.path.realpath(scratch), os.path.realpath(project)
    if not os.path.isdir(scratch):
        raise NotADirectoryError(f"the scratch folder {scratch} does not exist")
    sys.dont_write_bytecode = True  # or every import would count as a refused write
    secrets = Secrets(scratch, project)
    os.environ.pop(REAL_HOME_VARIABLE, None)
    ledger = warden.Ledger()
    if seccomp.SUPPORTED:
        layers, link = _confine_linux(scratch, project, secrets, ledger, memory_bytes)
    else:
        layers, link = ["sandbox-exec"] if os.environ.pop(SANDBOX_EXEC_VARIABLE, "") else [], None
        _limit_resources(memory_bytes)
    # Without a warden the filter refuses chmod and its like everywhere, so the hook must say so.
    metadata = link is not None or "seccomp" not in layers
    auditor = Auditor(scratch, secrets, warden=link is not None, metadata=metadata)
    auditor.install()
    if "landlock" in layers and link is None and landlock.forbids_moves():
        sys.addaudithook(partial(_refuse_moves, auditor))
    stand_ins = StandIns(scratch)
    stand_ins.install()
    return Confinement((*layers, "rlimits", "audit"), auditor, ledger, link, stand_ins)


def _confine_linux(
    scratch: str, project: str, secrets: Secrets, ledger: warden.Ledger, memory_bytes: int
) -> tuple[list[str], warden.Link | None]:
    # The order matters. The warden shares the worker's view of files and its few powers, but
    # stays outside Landlock, and the filter comes last because it forbids the other steps.
    isolation = namespaces.isolate([scratch, project, sys.prefix])
    syscall("prctl", _PR_SET_NO_NEW_PRIVS, 1)
    link = warden.start(ledger, scratch, secrets, isolation.private_shared_memory)
    _limit_resources(memory_bytes)
    writable = [scratch, namespaces.SHARED_MEMORY] if isolation.private_shared_memory else [scratch]
    layers = ["landlock"] if landlock.restrict(writable, secrets.paths) else []
    if link and link.install_filter():
        layers += ["seccomp", "warden"]
    else:
        link = None
        if seccomp.install_unwatched():
            layers.append("seccomp")
    if isolation.namespaces:
        layers.append("namespaces")
    return layers, link


def _limit_resources(memory_bytes: int) -> None:
    mapped = 0
    with suppress(OSError), open("/proc/self/statm", "rb") as statm:
        mapped = int(statm.read().split()[0]) * resource.getpagesize()
    limits = {
        resource.RLIMIT_AS: mapped + memory_bytes,
        resource.RLIMIT_FSIZE: FILE_BYTES,
        # Linux pipes a core dump to its crash reporter under any limit but exactly 1.
        resource.RLIMIT_CORE: int(sys.platform == "linux"),
    }
    for which, limit in limits.items():
        hard = resource.getrlimit(which)[1]
        if hard != resource.RLIM_INFINITY:
            limit = min(limit, hard)
        with suppress(OSError, ValueError):  # macOS does not accept a limit on memory
            resource.setrlimit(which, (limit, limit))


def _refuse_moves(auditor: Auditor, event: str, args: Arguments) -> None:
    """With no warden to make the move, a test must not take its failure for the code's own."""
    if event in ("os.rename", "os.link"):
        source, target = (_locate(_text(args[n]), args[n + 2], follow=False) for n in (0, 1))
        if source.rpartition("/")[0] != target.rpartition("/")[0]:
            auditor._refuse("write", f"{event} {target}")
