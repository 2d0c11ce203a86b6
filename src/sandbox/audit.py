"""The audit hook: refuses what Python code attempts, and records where it was attempted."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from errno import EACCES
from fcntl import fcntl
from os import O_CREAT, O_RDWR, O_TRUNC, O_WRONLY, fspath, fstat, getcwd, getpid
from socket import gaierror
from subprocess import CalledProcessError
from sys import _getframe
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from .secrets import Secrets, is_sink, resolve, within

# The hook runs while the subject's patches are in force, so it keeps its own names.
globals()["__builtins__"] = dict(vars(builtins))

MAX_REFUSALS = 64  # one disqualifies a test; a retry loop must not fill the memory
MAX_TOUCHED = 256  # likewise for a walk over a large tree
MAX_FRAMES = 64  # enough to get from deep in an HTTP client back to the subject
MAX_DETAIL = 300  # a detail is one line of a report

WRITE_FLAGS = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC

_ENCODING = sys.getfilesystemencoding()
_MACOS = sys.platform == "darwin"
_F_GETPATH = 50

# Events refused whatever their arguments: the kind, and the argument that says most.
_FORBIDDEN = {
    "os.exec": ("process", 0),
    "os.forkpty": ("process", 0),
    "os.posix_spawn": ("process", 0),
    "os.spawn": ("process", 1),
    "os.system": ("process", 0),
    "pty.spawn": ("process", 0),
    "subprocess.Popen": ("process", 0),
    "_posixsubprocess.fork_exec": ("process", 0),
    "webbrowser.open": ("process", 0),
    "os.killpg": ("signal", 0),
    "socket.bind": ("network", 1),
    "socket.connect": ("network", 1),
    "socket.sendto": ("network", 1),
    "socket.getaddrinfo": ("network", 0),
    "socket.gethostbyaddr": ("network", 0),
    "socket.gethostbyname": ("network", 0),
    "socket.getnameinfo": ("network", 0),
    "syslog.syslog": ("network", 1),
    "socket.sethostname": ("kernel", 0),
    "resource.setrlimit": ("kernel", 0),
}
# Events that change a file's metadata, and which argument holds dir_fd.
_METADATA = {
    "os.chflags": None,
    "os.chmod": 2,
    "os.chown": 3,
    "os.removexattr": None,
    "os.setxattr": None,
    "os.utime": 3,
}

Arguments = tuple[Any, ...]


class Refused(PermissionError):
    """Raised in place of an action that confinement does not allow."""


# An import that manages without a server or a program catches one of these other classes.
class _NoServer(Refused, ConnectionRefusedError, gaierror):
    pass


class _NoProgram(Refused, FileNotFoundError, CalledProcessError):
    returncode, cmd, output, stderr = 1, "", "", ""


_ERRORS: dict[str, type[Refused]] = {"network": _NoServer, "process": _NoProgram}


class Refusal(NamedTuple):
    """One refused action. `frames` are (file, line, function), innermost first, if known."""

    kind: str
    detail: str
    frames: tuple[tuple[str, int, str], ...]


class Auditor:
    """The state behind the hook."""

    def __init__(self, scratch: str, secrets: Secrets, *, warden: bool, metadata: bool) -> None:
        self.scratch = scratch
        self.folder = scratch
        self.refusals: list[Refusal] = []
        self.touched: list[tuple[str, bool]] = []
        self.permit = ""  # the one event that the engine is about to raise itself
        self.reserved: set[int] = set()  # the engine's descriptors, while it runs tests
        self._secrets = secrets
        self._warden = warden
        self._metadata = metadata

    def install(self) -> None:
        handlers: dict[str, Callable[[str, Arguments], None]] = {
            **dict.fromkeys(_FORBIDDEN, self._forbid),
            **dict.fromkeys(_METADATA, self._change_metadata),
            "open": self._open,
            "os.chdir": self._chdir,
            "os.fork": self._fork_or_kill,
            "os.kill": self._fork_or_kill,
            "os.link": self._link_or_rename,
            "os.listdir": self._list,
            "os.mkdir": self._mkdir,
            "os.remove": self._remove,
            "os.rename": self._link_or_rename,
            "os.rmdir": self._remove,
            "os.scandir": self._list,
            "os.symlink": self._symlink,
            "os.truncate": self._truncate,
            "resource.prlimit": self._prlimit,
            "shutil.rmtree": self._rmtree,
            "socket.sendmsg": self._sendmsg,
            "sqlite3.connect": self._sqlite,
        }

        def hook(event: str, args: Arguments) -> None:
            if event in handlers:
                handlers[event](event, args)

        sys.addaudithook(hook)

    def owns_descriptor(self, descriptor: int) -> bool:
        """A guessed number would be some file of pytest's once the test is written."""
        return not self.reserved or (descriptor not in self.reserved and is_open(descriptor))

    def _refuse(self, kind: str, detail: str) -> NoReturn:
        detail = detail[:MAX_DETAIL]
        if len(self.refusals) < MAX_REFUSALS:
            self.refusals.append(Refusal(kind, detail, _frames()))
        raise _ERRORS.get(kind, Refused)(EACCES, f"covsearch refused {detail}")

    def _touch(self, path: str, is_write: bool) -> None:
        if len(self.touched) < MAX_TOUCHED:
            self.touched.append((path, is_write))

    def _read(self, event: str, path: str) -> None:
        real = _locate(path)
        if self._secrets.holds(real, getpid()):
            self._refuse("secret", f"{event} {real}")
        self._touch(path, False)

    def _write(self, event: str, path: str, real: str) -> None:
        if not (within(real, self.folder) or is_sink(real)):
            self._refuse("write", f"{event} {real}")
        self._touch(path, True)

    def _check_entry(self, event: str, path: str, dir_fd: int, follow: bool = False) -> None:
        """Check a name that is to be made or removed, which the folder's own may not be."""
        real = _locate(path, dir_fd, follow)
        if not real.startswith(self.folder + "/"):
            self._refuse("write", f"{event} {real}")

    def _forbid(self, event: str, args: Arguments) -> None:
        kind, index = _FORBIDDEN[event]
        self._refuse(kind, f"{event} {_show(args[index])}" if index < len(args) else event)

    def _chdir(self, event: str, args: Arguments) -> None:
        self._touch(".", False)  # so that the working folder is put back

    def _fork_or_kill(self, event: str, args: Arguments) -> None:
        if self.permit == event:
            self.permit = ""
        elif event == "os.fork":
            self._refuse("process", event)
        else:
            self._refuse("signal", f"{event} {_show(args)}")

    def _prlimit(self, event: str, args: Arguments) -> None:
        if args[2] is not None:
            self._refuse("kernel", f"{event} {_show(args[1])}")

    def _sendmsg(self, event: str, args: Arguments) -> None:
        if args[1] is not None:
            self._refuse("network", f"{event} {_show(args[1])}")

    def _open(self, event: str, args: Arguments) -> None:
        given, mode, flags = args
        if isinstance(given, int):
            if self.owns_descriptor(given):
                return
            self._refuse("descriptor", f"open {given}")
        path = _text(given)
        if not flags & WRITE_FLAGS:
            self._read(event, path)
            return
        real = _locate(path)
        maybe_dir_fd = mode is None and not path.startswith("/")
        if maybe_dir_fd and self._warden and not within(real, self.scratch):
            return  # os.open does not report its dir_fd; the warden sees it and decides
        self._write(event, path, real)

    def _list(self, event: str, args: Arguments) -> None:
        is_import = _getframe(2).f_code.co_name == "_fill_cache"  # it will get stand-ins
        if not (isinstance(args[0], int) or is_import):
            self._read(event, "." if args[0] is None else _text(args[0]))

    def _truncate(self, event: str, args: Arguments) -> None:
        if not isinstance(args[0], int):  # a descriptor was checked when it was opened
            path = _text(args[0])
            self._write(event, path, _locate(path))

    def _mkdir(self, event: str, args: Arguments) -> None:
        path = _text(args[0])
        real = _locate(path, args[2], False)
        # The folder and those above it exist, so makedirs(exist_ok=True) changes nothing there.
        if not (within(real, self.folder) or within(self.folder, real)):
            self._refuse("write", f"{event} {real}")
        self._touch(path, True)

    def _remove(self, event: str, args: Arguments) -> None:
        path = _text(args[0])
        self._check_entry(event, path, args[1])
        self._touch(path, True)

    def _rmtree(self, event: str, args: Arguments) -> None:
        """Even of a folder that is not there: it may be tomorrow."""
        dir_fd = args[1] if len(args) > 1 and args[1] is not None else -1
        real = _locate(_text(args[0]), dir_fd, False)
        if not within(real, self.folder):
            self._refuse("write", f"{event} {real}")

    def _symlink(self, event: str, args: Arguments) -> None:
        self._remove(event, args[1:])  # only the new name matters: uses of it are checked later

    def _link_or_rename(self, event: str, args: Arguments) -> None:
        source, target = _text(args[0]), _text(args[1])
        self._check_entry(event, source, args[2], follow=event == "os.link")
        self._check_entry(event, target, args[3])
        self._touch(source, True)
        self._touch(target, True)

    def _change_metadata(self, event: str, args: Arguments) -> None:
        index = _METADATA[event]
        if isinstance(args[0], int):
            path = real = _locate("", args[0])
        else:
            path = _text(args[0])
            real = _locate(path, -1 if index is None else args[index])
        if not (self._metadata and within(real, self.folder)):
            self._refuse("write", f"{event} {real}")
        self._touch(path, True)

    def _sqlite(self, event: str, args: Arguments) -> None:
        path = _text(args[0])
        query = ""
        if path.startswith("file:"):
            path, _, query = path[len("file:") :].partition("?")
        if path in ("", ":memory:") or "mode=memory" in query:
            return
        if "mode=ro" in query:
            self._read(event, path)
        else:
            self._write(event, path, _locate(path))


def _text(path: Any) -> str:
    name: str | bytes = fspath(path)
    return name.decode(_ENCODING, "surrogateescape") if isinstance(name, bytes) else name


def _locate(path: str, dir_fd: int = -1, follow: bool = True) -> str:
    if not path.startswith("/"):
        path = f"{_starting_point(dir_fd)}/{path}" if path else _starting_point(dir_fd)
    return resolve(path, follow=follow)


def _starting_point(fd: int) -> str:
    if fd < 0:
        try:
            return getcwd()
        except OSError:  # the subject removed the folder that it was in
            return "/proc/self/cwd"
    if _MACOS:
        return _text(fcntl(fd, _F_GETPATH, bytes(1024)).partition(b"\0")[0])
    return f"/proc/self/fd/{fd}"


def _show(value: object) -> str:
    """Describe an argument without calling any of the subject's methods."""
    if type(value) is tuple:
        return f"({', '.join(map(_show, value))})"
    if isinstance(value, int):
        return int.__repr__(value)
    if type(value) in (str, bytes):
        return _text(value)
    return f"<{type(value).__name__}>"


def is_open(descriptor: int) -> bool:
    try:
        fstat(descriptor)
    except (OSError, OverflowError):
        return False
    return True


def _frames() -> tuple[tuple[str, int, str], ...]:
    frames: list[tuple[str, int, str]] = []
    frame: FrameType | None = _getframe()
    while frame is not None and len(frames) < MAX_FRAMES:
        if frame.f_globals is not globals():
            frames.append((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
        frame = frame.f_back
    return tuple(frames)
