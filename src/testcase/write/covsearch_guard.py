"""Keeps the tests that covsearch wrote in this folder from doing harm. It needs only pytest.

Each such file calls `protect` before its imports. From there:

- Its import may make new files and folders. Whatever else it would change, it changes in a copy,
  and it finds no server and no program. If any of that happened, the modules that it loaded are
  kept to our files, so that other tests import them afresh, as they would have without us.
- Each of its tests gets `tmp_path` as the working, home and temporary folder. The test fails if it
  or a fixture of its file changes anything elsewhere, connects, or starts a process.
- Nothing else is touched: no other test, no fixture from another file, and no plug-in.

A test that must do such things can say `@pytest.mark.usefixtures("unguarded")`.
"""

from __future__ import annotations

import asyncio
import atexit
import builtins
import concurrent.futures
import contextlib
import errno
import functools
import gc
import io
import linecache
import multiprocessing.process
import os
import pathlib
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from os import fsdecode, lstat
from os.path import abspath, basename, dirname, join, normcase, realpath
from time import monotonic, sleep
from types import FrameType, ModuleType
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import pytest

with contextlib.suppress(ImportError):  # a Python may be built without it
    import sqlite3

Function = Callable[..., Any]

THREAD_SECONDS = 1.0  # that a test's threads get to end by themselves
_MARK = "__covsearch_guard__"  # in the globals of each file that is guarded
_TEMPORARY = normcase(realpath(tempfile.gettempdir()))
_STANDARD = dirname(os.__file__) + os.sep


def protect(namespace: dict[str, Any], subject: str) -> None:
    """Guard the file that has these globals: the rest of its import, and its tests."""
    if not _Session.packages:
        sys.addaudithook(_audit)
    _Session.packages.add(subject.partition(".")[0])
    # pytest starts a file's automatic fixtures in the order of their names.
    namespace.update({_MARK: True, "_apart": _apart, "_guard": _guard, "unguarded": unguarded})
    here = str(pathlib.Path(namespace["__file__"]).parent)
    while sys.path.count(here) > 1 and sys.path[-1] == here:  # each file has added it
        sys.path.pop()
    _Import.begin()


class _Session:
    """What lasts for the whole run of pytest."""

    packages: ClassVar[set[str]] = set()  # under test, even if installed
    free: ClassVar[set[str]] = set()  # temporary files and folders that this process made
    refused: list[str] | None = None  # by the test that is running, if it is one of ours
    threads: ClassVar[list[tuple[threading.Thread, _Errand]]] = []  # started by our code


# Whose code is running


class _Errand:
    """Marks a thread that guarded code started, or a job that it gave to a pool."""

    is_idle = False  # it was left waiting for work, which anyone may now give it


_ERRAND: ContextVar[_Errand | None] = ContextVar("covsearch_errand", default=None)


def _guarded(function: Function, errand: _Errand | None = None) -> Function:
    def run_guarded(*args: Any, **kwargs: Any) -> Any:
        before = _ERRAND.set(errand or _Errand())
        try:
            return function(*args, **kwargs)
        finally:
            _ERRAND.reset(before)

    return run_guarded


def _frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    frame = frame or sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _is_guarded() -> bool:
    for frame in _frames():
        names = frame.f_globals
        if names.get(_MARK):
            return True
        function = frame.f_code.co_name if names is globals() else ""
        if function == "run_guarded":
            break
        if function == "_unwatched" or names.get("__name__") == "_pytest.fixtures":
            return False  # the guard's own work, or a fixture of another file
    errand = _ERRAND.get()
    is_our_turn = _Session.refused is not None or _Import.current is not None
    return errand is not None and (is_our_turn or not errand.is_idle)


def _is_projects(names: dict[str, Any]) -> bool:
    """Whether a module with these globals is the project's own, and not a library's."""
    file = str(names.get("__file__") or _STANDARD)
    is_library = file.startswith(_STANDARD) or re.search(r"[\\/](site|dist)-packages[\\/]", file)
    is_named = str(names.get("__name__")).partition(".")[0] in _Session.packages
    return is_named or not (is_library or names is globals())


def _is_librarys_doing() -> bool:
    """Libraries look at the machine as they load, and Windows has no socket pairs but its own."""
    for frame in _frames():
        names, function = frame.f_globals, frame.f_code.co_name
        if names.get("__name__") in ("ctypes.util", "platform", "uuid"):
            return True
        if function.endswith("socketpair"):
            return True
        if function == "<module>" or names.get(_MARK):
            return not _is_projects(names) and names.get("__name__") != "__main__"
    return False


# What is refused

_REACHES_OUT = re.compile(
    r"socket\.(bind|connect|getaddrinfo|gethostby|getnameinfo|sendto|sendmsg)|syslog\.syslog"
    r"|subprocess\.|os\.(exec|fork|kill|posix_spawn|spawn|startfile|system)|_winapi\.CreateProcess"
    r"|winreg\.(Create|Delete|Set)"
).match
# For each path that an event changes: its argument, that of the folder it starts from, and
# whether a link there is followed.
_CHANGES: dict[str, tuple[tuple[int, int | None, bool], ...]] = {
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), ((0, 1, False),)),
    **dict.fromkeys(
        ("os.truncate", "os.chflags", "os.setxattr", "os.removexattr"), ((0, None, True),)
    ),
    **dict.fromkeys(("os.chown", "os.utime"), ((0, 3, True),)),
    "os.chmod": ((0, 2, True),),
    "os.mkdir": ((0, 2, False),),
    "os.symlink": ((1, 2, False),),
    "os.link": ((0, 2, True), (1, 3, False)),
    "os.rename": ((0, 2, False), (1, 3, False)),
    "_winapi.CopyFile2": ((1, None, True),),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Python and the tools that trace a test write these from inside it.
_TOOLS_OWN = re.compile(r"[\\/](__pycache__|\.hypothesis)([\\/]|$)|[\\/]\.coverage[^\\/]*$")


class _NoServer(ConnectionRefusedError, socket.gaierror):
    pass


class _NoProgram(FileNotFoundError, subprocess.CalledProcessError):
    returncode, cmd, output, stderr = 1, "", "", ""


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        if args[2] & _WRITING and not isinstance(args[0], int):
            _check_change(event, args[0])
    elif event in _CHANGES:
        for path, folder, follows in _CHANGES[event]:
            start = args[folder] if folder is not None and folder < len(args) else None
            _check_change(event, args[path], start, follows)
    elif event == "sqlite3.connect":
        _check_database(event, args[0])
    elif event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
        if dirname(made := _whole(args[0])) == _TEMPORARY and not _exists(made):
            _Session.free.add(made)
    elif _REACHES_OUT(event) and not (event == "socket.sendmsg" and args[1] is None):
        _check_reach(event, args[:2])


def _check_reach(event: str, what: object) -> None:
    if _is_guarded() and not _is_librarys_doing():
        _refuse(f"{event} {what}", _NoServer if event.startswith("socket") else _NoProgram)


def _check_database(event: str, name: Any) -> None:
    path, is_changed = _database_file(name)
    if path and is_changed:
        _check_change(event, path)


def _check_change(event: str, given: Any, start: int | None = None, follows: bool = True) -> None:
    if not _is_guarded():
        return
    path = _whole(given, start, follows)
    changes_nothing = event in ("os.mkdir", "open") and _is_folder(path)
    if not (changes_nothing or _is_free(path) or (_Import.current and _Import.may_change(path))):
        _refuse(f"{event} {path}", PermissionError)


def _refuse(what: str, error: type[OSError]) -> None:
    message = f"A generated test may not do this: {what}"
    if _Import.current:  # an import may manage without, as it had to in covsearch's sandbox
        _Import.note_difference()
        raise error(errno.EACCES, message)
    if _Session.refused is not None:
        _Session.refused.append(message)
    pytest.fail(message)


def _whole(given: Any, start: int | None = None, follows: bool = True) -> str:
    """The one spelling of a path or a descriptor. `start` is the descriptor of its folder."""
    path = _path_of(given) if isinstance(given, int) else fsdecode(given)
    if start is not None and start >= 0:
        path = join(_path_of(start), path)
    if follows or basename(path) in ("", ".", ".."):
        return normcase(realpath(path))
    return normcase(join(realpath(dirname(path)), basename(path)))


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        if hasattr(fcntl, "F_GETPATH"):
            return fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return f"/proc/self/fd/{descriptor}"


def _upwards(path: str) -> Iterator[str]:
    yield path
    while path != (path := dirname(path)):
        yield path


def _is_free(path: str) -> bool:
    bytecode = sys.pycache_prefix and _whole(sys.pycache_prefix)
    return (
        any(place in _Session.free or place == bytecode for place in _upwards(path))
        or path == _whole(os.devnull)
        or bool(_TOOLS_OWN.search(path))
    )


def _mode(path: str) -> int:
    """Of what is really there, whatever the import has been shown."""
    try:
        return lstat(path).st_mode
    except (OSError, ValueError):
        return 0


def _exists(path: str) -> bool:
    return bool(_mode(path))


def _is_folder(path: str) -> bool:
    return _mode(path) & 0o170000 == 0o040000


def _database_file(name: Any) -> tuple[str, bool]:
    """The file that SQLite would open, if any, and whether it could change it."""
    path, query = fsdecode(name), ""
    if path.startswith("file:"):
        path, _, query = path.removeprefix("file:").partition("?")
        path = re.sub(r"^(//(localhost)?(?=/))?(/(?=[A-Za-z]:))?", "", unquote(path))
    if path == ":memory:" or "mode=memory" in query:
        return "", False
    return path, not re.search(r"\b(mode=ro|immutable=1)\b", query)


# What raises no audit event, or acts later


class _Instead:
    """Takes the place of a function for guarded code. Code may keep it, and it stays right."""

    def __init__(self, real: Function, instead: Function) -> None:
        self.__wrapped__, self._instead = real, instead
        self.__name__ = real.__name__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _is_guarded():
            return self._instead(self.__wrapped__, *args, **kwargs)
        return self.__wrapped__(*args, **kwargs)

    def __get__(self, owner: object, kind: type | None = None) -> Function:
        is_method = owner is not None and hasattr(self.__wrapped__, "__get__")
        return (lambda *args, **kwargs: self(owner, *args, **kwargs)) if is_method else self

    def __eq__(self, other: object) -> bool:  # libraries look it up in `os.supports_fd`
        return bool(self.__wrapped__ == other) or self is other

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


def _replace(patch: pytest.MonkeyPatch, home: object, names: str, instead: Function) -> None:
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10 keeps its own references
    for name in names.split():
        if callable(real := getattr(home, name, None)):
            for each in (home, accessor):
                if real is getattr(each, name, None):
                    patch.setattr(each, name, _Instead(getattr(each, name), instead))


def _watch_the_rest(patch: pytest.MonkeyPatch) -> None:
    _replace(patch, os, "open", _open_from_folder)
    _pin_own_name(patch)
    _replace(patch, os, "mkfifo mknod", _make_node)
    for home in ("sqlite3", "sqlite3.dbapi2"):
        _replace(patch, sys.modules.get(home), "connect", _connect)
    _replace(patch, atexit, "register", _register)
    _replace(patch, threading.Thread, "start", _start_thread)
    _replace(patch, concurrent.futures.ThreadPoolExecutor, "submit", _submit)
    _replace(patch, multiprocessing.process.BaseProcess, "start", _reaching("os.fork"))
    if proactor := getattr(asyncio, "ProactorEventLoop", None):
        _replace(patch, proactor, "sock_connect", _reaching("socket.connect"))


def _pin_own_name(patch: pytest.MonkeyPatch) -> None:
    """Asking for this machine's own name or address is harmless, and needs no look-up."""

    def own(answer: Function) -> Function:
        def ask(real: Function, host: str = "") -> Any:
            name = socket.gethostname()
            return answer(name) if host in ("", "localhost", "127.0.0.1", name) else real(host)

        return ask

    def entry(name: str) -> tuple[str, list[str], list[str]]:
        return name, [], ["127.0.0.1"]

    answers: dict[str, Function] = {
        "getfqdn": lambda name: name,
        "gethostbyname": lambda name: "127.0.0.1",
        "gethostbyaddr": entry,
        "gethostbyname_ex": entry,
    }
    for function, answer in answers.items():
        patch.setattr(socket, function, functools.partial(own(answer), getattr(socket, function)))


def _reaching(event: str) -> Function:
    def check(real: Function, /, *args: Any) -> Any:
        _check_reach(event, args[-1:])
        return real(*args)

    return check


def _open_from_folder(real: Function, /, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if flags & _WRITING and kwargs.get("dir_fd") is not None:
        _check_change("open", path, kwargs["dir_fd"])
    return real(path, flags, *args, **kwargs)


def _make_node(real: Function, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    _check_change("os.mknod", path, kwargs.get("dir_fd"), follows=False)
    return real(path, *args, **kwargs)


def _connect(real: Function, /, database: Any, *args: Any, **kwargs: Any) -> Any:
    def authorize(action: int, name: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_ATTACH:  # what this raises, SQLite takes for a refusal
            _check_database("sqlite3 ATTACH", os.sep if name is None else name)
        return sqlite3.SQLITE_OK

    connection = real(_Import.database_for(database), *args, **kwargs)
    connection.set_authorizer(authorize)
    return connection


def _start_thread(real: Function, thread: threading.Thread) -> None:
    errand = _Errand()
    vars(thread)["run"] = _guarded(thread.run, errand)
    _Session.threads.append((thread, errand))
    real(thread)


def _submit(real: Function, pool: object, job: Function, /, *args: Any, **kwargs: Any) -> Any:
    return real(pool, _guarded(job), *args, **kwargs)


def _settle_threads(seconds: float) -> None:
    """Wait for those that are at work. One that waits for work is anybody's from now on."""
    deadline = monotonic() + seconds
    while _Session.threads:
        thread, errand = _Session.threads.pop()
        while frame := sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None:
            errand.is_idle = _waits_for_work(frame)
            if errand.is_idle or monotonic() > deadline:
                break
            sleep(0.001)


def _waits_for_work(top: FrameType) -> bool:
    frames = list(_frames(top))
    places = [(frame.f_globals.get("__name__"), frame.f_code.co_name) for frame in frames[:2]]
    # A queue written in C has no frame, so only the line that calls it can tell.
    line = linecache.getline(top.f_code.co_filename, top.f_lineno)
    is_in_queue = bool(re.search(r"\bget\b(\((block=True)?\)|, None\))", line))
    return is_in_queue or ("queue", "get") in places or ("selectors", "select") in places


def _register(real: Function, handler: Function, /, *args: Any, **kwargs: Any) -> Function:
    """The project's exit handlers are dropped. A library's own are for everyone's sake."""
    caller = sys._getframe(2).f_globals
    if caller.get("__name__") == "weakref" or _is_librarys_doing():
        real(handler, *args, **kwargs)
    elif not _is_projects(caller):
        real(_later(handler), *args, **kwargs)
    return handler


def _later(function: Function) -> Function:
    """For clean-up that runs when pytest ends. It goes as far as the guard lets it."""

    def run(*args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(pytest.fail.Exception):
            _guarded(function)(*args, **kwargs)

    return run


def _disarm(things: list[object]) -> None:
    """The project's objects that outlive the guard must not run their `__del__` without it."""
    for thing in things:
        if finaliser := _finaliser_of(type(thing)):
            if not hasattr(finaliser, "spent"):
                finaliser = _sparing(finaliser)
                type.__setattr__(type(thing), "__del__", finaliser)
            vars(finaliser)["spent"].add(id(thing))


def _finaliser_of(cls: type) -> Function | None:
    found = (vars(base)["__del__"] for base in type.mro(cls) if "__del__" in vars(base))
    finaliser = next(found, None) if cls is not type else None
    is_ours = hasattr(finaliser, "spent") or _is_projects(getattr(finaliser, "__globals__", {}))
    return finaliser if is_ours else None


def _sparing(finaliser: Function) -> Function:
    spent: set[int] = set()

    def finalise(thing: object, id: Function = id) -> None:  # built-ins may be gone by then
        if id(thing) in spent:
            spent.remove(id(thing))
        else:
            finaliser(thing)

    vars(finalise)["spent"] = spent
    return finalise


# A test


@pytest.fixture
def unguarded() -> None:
    """Lets one test act on the real world."""


@pytest.fixture(autouse=True)
def _guard(request: Any, tmp_path: pathlib.Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    if "unguarded" in request.fixturenames:
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(vars(request.module), _MARK, False)
            yield
        return
    _Session.free.add(_whole(tmp_path.parent))
    for name in list(request.fixturenames):  # so they start before the guard, and end after it
        if name != request.fixturename and not _needs_the_file(request, name):
            request.getfixturevalue(name)
    refused = _Session.refused = []
    with _own_folders(tmp_path, monkeypatch), pytest.MonkeyPatch.context() as patch:
        node, add = request.node, request.node.addfinalizer
        patch.setitem(vars(node), "runtest", _guarded(node.runtest))
        patch.setitem(vars(node), "addfinalizer", lambda finaliser: add(_guarded(finaliser)))
        _watch_the_rest(patch)
        finalisers = set(weakref.finalize._registry)  # type: ignore[attr-defined]
        if not hasattr(time, "tzset"):
            patch.setattr(time, "tzset", _tzset, raising=False)
        gc.freeze()  # so that the collector sees only what the test makes
        with _event_loop_kept():
            yield
        for thread, _ in _Session.threads:
            if isinstance(thread, threading.Timer):
                thread.cancel()
        _settle_threads(THREAD_SECONDS)
        _guarded(gc.collect)()
        _disarm(gc.get_objects())
        gc.unfreeze()
        _guard_finalisers(finalisers)
    _Session.refused = None
    if refused:  # even if the code caught the error
        pytest.fail(refused[0], pytrace=False)


def _tzset() -> None:
    """Tests that set the clock need it. On Windows, only the C library has it."""
    import ctypes

    ctypes.CDLL("ucrtbase")._tzset() if os.sep == "\\" else ctypes.CDLL(None).tzset()


def _needs_the_file(request: Any, name: str, seen: tuple[str, ...] = ()) -> bool:
    """Whether a fixture is the guarded file's own, or asks for one that is."""
    found = request.node._fixtureinfo.name2fixturedefs.get(name)
    if not found or name in seen:
        return False
    is_own = getattr(found[-1].func, "__module__", "") == request.module.__name__
    return is_own or any(_needs_the_file(request, n, (*seen, name)) for n in found[-1].argnames)


def _guard_finalisers(older: set[object]) -> None:
    for key, entry in list(weakref.finalize._registry.items()):  # type: ignore[attr-defined]
        if key not in older:
            entry.func = _later(entry.func)


@contextlib.contextmanager
def _own_folders(tmp_path: pathlib.Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """A place that another fixture has made temporary already stays as it is."""
    names = ["HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"]
    names += ["APPDATA", "LOCALAPPDATA"] * (os.name == "nt")
    folder, temporary = os.getcwd(), tempfile.tempdir
    before = {name: os.environ.get(name) for name in names}
    if not _is_free(_whole(folder)):
        monkeypatch.chdir(tmp_path)
    for name, value in before.items():
        if not (value and _is_free(_whole(value))):
            monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    # If another fixture asked for monkeypatch first, that is undone only after its teardown.
    os.chdir(folder)
    tempfile.tempdir = temporary
    for name, value in before.items():
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})


@contextlib.contextmanager
def _event_loop_kept() -> Iterator[None]:
    """`asyncio.run` leaves its thread with no current loop, which later tests may need."""
    home = vars(asyncio.events)
    policy = home.get("_event_loop_policy")
    state = vars(policy._local) if policy and hasattr(policy, "_local") else {}
    before = dict(state)
    yield
    home["_event_loop_policy"] = policy
    state.clear()
    state.update(before)


# The import


class _Import:
    """One guarded file's import, from its call of `protect` until pytest goes on.

    Nothing that existed is ever changed: a path is given a copy first, and whatever gets past
    that is refused by the audit hook. So a kill at any moment loses nothing.
    """

    current: _Import | None = None
    copies: ClassVar[dict[str, str]] = {}  # by real path; one that is deleted has no file
    made: ClassVar[set[str]] = set()  # really, where there was nothing
    apart: ClassVar[dict[str, ModuleType]] = {}  # modules that only our files may have
    _folder = ""

    def __init__(self) -> None:
        self._differs = bool(self.apart)  # from an import with no guard
        self._logs: list[tuple[Any, str, str]] = []  # a handle, its copy and its real path
        self._patch = patch = pytest.MonkeyPatch()
        self._modules = set(sys.modules) - set(self.apart)
        self._finalisers = set(weakref.finalize._registry)  # type: ignore[attr-defined]
        _use_own_modules(patch)
        _watch_the_rest(patch)
        for home in (builtins, io):
            _replace(patch, home, "open", _on_paths(_open))
        _replace(patch, os, "open", _on_paths(_open_descriptor))
        _replace(patch, os, "stat lstat access readlink mkdir", _on_paths(_look))
        _replace(patch, os, "listdir scandir", _on_paths(_list))
        _replace(patch, os, "chmod chown utime truncate", _on_paths(_retouch))
        _replace(patch, os, "remove unlink rmdir", _on_paths(_delete))
        _replace(patch, shutil, "rmtree", _on_paths(_delete))
        _replace(patch, os, "rename replace", _on_paths(_move))

    @classmethod
    def begin(cls) -> None:
        cls.end()
        for frame in _frames():
            if frame.f_code.co_name == "_getobj":
                plugins = frame.f_locals["self"].config.pluginmanager
                if not plugins.is_registered(_Plugin):
                    plugins.register(_Plugin, __name__)
                cls.current = cls()
                return

    @classmethod
    def end(cls) -> None:
        this, cls.current = cls.current, None
        if this:
            this._end()

    def _end(self) -> None:
        self._patch.undo()
        _settle_threads(0.05 if _Session.threads else 0)
        _guard_finalisers(self._finalisers)
        for handle, copy, path in self._logs:
            self._reconnect(handle, copy, path)
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._modules}
        own = {name: m for name, m in new.items() if _is_projects(getattr(m, "__dict__", {}))}
        # An extension module cannot be imported twice.
        own = {name: m for name, m in own.items() if str(vars(m).get("__file__")).endswith(".py")}
        values = [value for module in own.values() for value in vars(module).values()]
        classes = {v for v in values if issubclass(type(v), type) and _finaliser_of(v)}
        _disarm([thing for thing in gc.get_objects() if type(thing) in classes] if classes else [])
        for name in own if self._differs else ():
            self.apart[name] = sys.modules.pop(name)
            parent, _, child = name.rpartition(".")
            if parent in sys.modules and parent not in own:
                vars(sys.modules[parent]).pop(child, None)

    def _reconnect(self, handle: Any, copy: str, path: str) -> None:
        """What the import wrote to a log is dropped. What others write later gets there."""
        self.copies.pop(path, None)
        with contextlib.suppress(OSError, ValueError):  # it has been closed
            if not isinstance(handle, int):
                handle.flush()
                handle = handle.fileno()
            if os.path.samestat(os.fstat(handle), os.stat(copy)):
                real = os.open(path, os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0))
                os.dup2(real, handle, inheritable=False)
                os.close(real)

    @classmethod
    def note_difference(cls) -> None:
        if cls.current and not _is_librarys_doing():
            cls.current._differs = True

    @classmethod
    def may_change(cls, path: str) -> bool:
        if not _exists(path):
            cls.made.add(path)
        return not cls.is_real(path)

    @classmethod
    def is_real(cls, path: str) -> bool:
        """Whether it was there before, and is somebody's."""
        path = _whole(path, follows=False)
        return _exists(path) and not _is_free(path) and cls.made.isdisjoint(_upwards(path))

    @classmethod
    def seen(cls, path: str) -> str:
        """Where the import finds this path."""
        above = next((place for place in _upwards(path) if place in cls.copies), None)
        return cls.copies[above] + path[len(above) :] if above else path

    @classmethod
    def divert(cls, path: str, keeps_content: bool, is_news: bool = True) -> str:
        """Where the import may change this path."""
        if cls.seen(path) != path or not cls.is_real(path):
            return cls.seen(path)
        copy = cls.take_over(path)
        if is_news:
            cls.note_difference()
        if keeps_content and _is_folder(path):
            _unwatched(shutil.copytree, path, copy, symlinks=True)
        elif keeps_content:
            _unwatched(shutil.copyfile, path, copy)
        return copy

    @classmethod
    def take_over(cls, path: str) -> str:
        if not cls._folder:
            cls._folder = _unwatched(tempfile.mkdtemp, prefix="covsearch-")
            _Session.free.add(_whole(cls._folder))
            _unwatched(atexit.register, shutil.rmtree, cls._folder, ignore_errors=True)
        cls.copies[path] = join(_unwatched(tempfile.mkdtemp, dir=cls._folder), basename(path))
        return cls.copies[path]

    @classmethod
    def opened(cls, path: str, flags: int, open_at: Function) -> Any:
        if not (cls.current and flags & _WRITING) or flags & os.O_EXCL or _is_folder(path):
            return open_at(cls.seen(path))
        is_log = bool(flags & os.O_APPEND) and cls.seen(path) == path
        is_read = flags & os.O_RDWR or not (is_log or flags & os.O_TRUNC)
        place = cls.divert(path, bool(is_read), is_news=not is_log)
        if place != path and _exists(path) and flags & os.O_TRUNC:
            _unwatched(pathlib.Path(place).touch)
        handle = open_at(place)
        if is_log and place != path:
            cls.current._logs.append((handle, place, path))
        return handle

    @classmethod
    def database_for(cls, name: Any) -> Any:
        """A real database that could be changed gives way to its tables, with no rows."""
        file, is_changed = _database_file(name)
        if not (cls.current and file):
            return name
        path = abspath(file)
        if is_changed and cls.seen(path) == path and cls.is_real(path):
            _unwatched(_copy_tables, path, cls.divert(path, keeps_content=False))
        return name if cls.seen(path) == path else cls.seen(path)


class _Plugin:
    """Ends the import at the first sign that pytest has gone on, however the import ended."""

    @staticmethod
    def pytest_pycollect_makeitem() -> None:
        _Import.end()

    pytest_collectreport = pytest_collectstart = pytest_pycollect_makeitem


@pytest.fixture(autouse=True, scope="module")
def _apart() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        _use_own_modules(patch)
        yield


def _use_own_modules(patch: pytest.MonkeyPatch) -> None:
    for name, module in sorted(_Import.apart.items()):
        patch.setitem(sys.modules, name, module)
        parent, _, child = name.rpartition(".")
        if parent in sys.modules and parent not in _Import.apart:
            patch.setitem(vars(sys.modules[parent]), child, module)


def _unwatched(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """`_is_guarded` knows this frame."""
    return function(*args, **kwargs)


def _on_paths(instead: Function) -> Function:
    """A descriptor, or a name inside one, is left to the audit hook."""

    def choose(real: Function, /, *args: Any, **kwargs: Any) -> Any:
        args = args or tuple(kwargs.pop(key) for key in ("file", "path", "src") if key in kwargs)
        is_path = args and isinstance(args[0], (str, bytes, os.PathLike)) and fsdecode(args[0])
        is_inside = any(key.endswith("dir_fd") and fd is not None for key, fd in kwargs.items())
        if is_inside or not (is_path and _Import.current):
            return real(*args, **kwargs)
        path = abspath(fsdecode(args[0]))

        def at(place: str, *more: Any) -> Any:
            return real(args[0] if place == path else place, *(more or args[1:]), **kwargs)

        return instead(at, path, *args[1:], **kwargs)

    return choose


def _look(at: Function, path: str, /, *_: Any, **__: Any) -> Any:
    return at(_Import.seen(path))


def _list(at: Function, path: str, /) -> Any:
    entries = at(_Import.seen(path))
    changed = {
        basename(each): copy for each, copy in _Import.copies.items() if dirname(each) == path
    }
    gone = {name for name, copy in changed.items() if not _exists(copy)}
    if not gone:
        return entries
    left = [each for each in entries if fsdecode(getattr(each, "name", each)) not in gone]
    return left if isinstance(entries, list) else _Entries(left)


class _Entries(contextlib.nullcontext["_Entries"], Iterator[Any]):
    """What `os.scandir` gives."""

    def __init__(self, entries: list[Any]) -> None:
        super().__init__(self)
        self._entries = iter(entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def close(self) -> None:
        pass


def _open(at: Function, path: str, /, mode: str = "r", *_: Any, **kwargs: Any) -> Any:
    letters = {"w": os.O_TRUNC, "a": os.O_APPEND | os.O_CREAT, "x": os.O_EXCL, "+": os.O_RDWR}
    flags = sum(flag for letter, flag in letters.items() if letter in mode)
    return at(path) if kwargs.get("opener") else _Import.opened(path, flags, at)


def _open_descriptor(at: Function, path: str, /, flags: int, *_: Any, **__: Any) -> Any:
    return _Import.opened(path, flags, at)


def _retouch(at: Function, path: str, /, *_: Any, **__: Any) -> Any:
    is_real_folder = _Import.seen(path) == path and _is_folder(path) and _Import.is_real(path)
    return None if is_real_folder else at(_Import.divert(path, keeps_content=True))


def _delete(at: Function, path: str, /, *_: Any, **__: Any) -> Any:
    if _Import.seen(path) != path or not _Import.is_real(path):
        return _unwatched(at, _Import.seen(path))
    _Import.divert(path, keeps_content=False)
    for inner in [each for each in _Import.copies if path in list(_upwards(each))[1:]]:
        del _Import.copies[inner]
    return None


def _move(at: Function, path: str, /, dst: Any, **_: Any) -> Any:
    target = abspath(fsdecode(dst))
    source = _Import.divert(path, keeps_content=True)
    if source != path and _Import.seen(target) == target and not _Import.is_real(target):
        _Import.take_over(target)
    return _unwatched(shutil.move, source, _Import.divert(target, keeps_content=False))


def _copy_tables(path: str, copy: str) -> None:
    wanted = "SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%'"
    real = sqlite3.Connection(f"file:{quote(path)}?immutable=1", uri=True)
    with contextlib.closing(real), contextlib.closing(sqlite3.Connection(copy)) as made:
        for (statement,) in real.execute(wanted).fetchall():
            with contextlib.suppress(sqlite3.OperationalError):  # a virtual table made it already
                made.execute(statement)
