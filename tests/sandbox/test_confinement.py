"""Real confined processes, aimed only at files, listeners and processes made here."""

from __future__ import annotations

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

import covsearch
from covsearch.sandbox import landlock, seccomp
from covsearch.sandbox.environment import scrubbed_environment

pytestmark = pytest.mark.skipif(not seccomp.SUPPORTED, reason="needs Linux on x86_64 or aarch64")

NOBODY = 65534
PATIENCE = 60  # seconds; only a hang takes this long

# The package is loaded under another name, as it may be in a worker.
PRELUDE = """
import asyncio, ctypes, json, multiprocessing.synchronize, os, resource, shutil, signal, socket
import sqlite3, struct, subprocess, sys, tempfile, threading, types
from unittest import mock
source, root = sys.argv[1:]
sys.modules["lent"] = types.ModuleType("lent")
sys.modules["lent"].__path__ = [source]
from lent.sandbox import audit, landlock, namespaces, seccomp, warden
from lent.sandbox.confinement import Refused, confine
scratch, project = root + "/scratch", root + "/project"
victim = project + "/victim"
libc = ctypes.CDLL(None, use_errno=True)
options = {}

def c(name, *args):
    args = [a.encode() if isinstance(a, str) else a for a in args]
    if getattr(libc, name)(*args) == -1:
        raise OSError(ctypes.get_errno(), name)

def attempt(code):
    try:
        exec(code, globals())
        failed = False
    except (OSError, sqlite3.Error):
        failed = True
    return failed, sorted({refusal.kind for refusal in guard.take_refusals()})
"""
CONFINE = "os.chdir(scratch); guard = confine(scratch, project=project, **options)"

NO_HOOK = "audit.Auditor.install = lambda self: None\n"
NO_LANDLOCK = "landlock.restrict = lambda *a: False\n"
NO_WARDEN = "warden.start = lambda *a: None\n"
NO_SECCOMP = NO_WARDEN + "seccomp.install_unwatched = lambda: False\n"
NO_NAMESPACES = "namespaces._unshare = lambda flags: False\n"
# Each setup, and the layers without which it shows nothing.
SETUPS = {
    "all": ("", ["warden"]),
    "hook": (NO_LANDLOCK + NO_SECCOMP + NO_NAMESPACES, []),
    "warden": (NO_HOOK + NO_LANDLOCK + NO_NAMESPACES, ["warden"]),
    "landlock": (NO_HOOK + NO_SECCOMP + NO_NAMESPACES, ["landlock"]),
    "unwatched": (NO_HOOK + NO_WARDEN + NO_NAMESPACES, ["landlock", "seccomp"]),
    "no warden": (NO_WARDEN, ["landlock"]),
    "namespaces": (NO_HOOK + NO_LANDLOCK + NO_SECCOMP, ["namespaces"]),
}
NOTICING = ("all", "hook", "warden")


@dataclass
class World:
    root: Path

    def command(self, body: str, before: str = "") -> list[str]:
        script = "\n".join([PRELUDE, before, CONFINE, textwrap.dedent(body)])
        return [sys.executable, "-c", script, covsearch.__path__[0], str(self.root)]

    def environment(self) -> dict[str, str]:
        return scrubbed_environment(str(self.root / "scratch"), 0)

    def run(self, body: str, setup: str = "all", before: str = "") -> Any:
        """Run `body` confined, and return what it leaves in `result`."""
        switches, needed = SETUPS[setup]
        check = f"if not set({needed}) <= set(guard.layers): sys.exit(77)"
        body = f"result = None\n{check}\n{textwrap.dedent(body)}\nprint(json.dumps(result))"
        done = subprocess.run(
            self.command(body, switches + before),
            env=self.environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        if done.returncode == 77:
            pytest.skip(f"this kernel does not offer {needed}")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def refuses(self, attempts: list[str], kind: str, setup: str, before: str = "") -> None:
        results = self.run(f"result = {{a: attempt(a) for a in {attempts!r}}}", setup, before)
        expected = [True, [kind] if setup in NOTICING else []]
        assert results == dict.fromkeys(attempts, expected)

    def project_state(self) -> list[object]:
        paths = sorted([self.root / "project", *(self.root / "project").rglob("*")])
        return [(path, path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths]


@pytest.fixture
def world(monkeypatch: pytest.MonkeyPatch) -> Iterator[World]:
    # Not tmp_path: its name is too long for a Unix socket, and other users cannot enter it.
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        for folder in ("scratch", "project/empty", "project/app", "home/.ssh"):
            (root / folder).mkdir(parents=True)
        for file in ("victim", ".env", ".env.example", "app/.env.local", "../home/.ssh/key"):
            (root / "project" / file).write_text("text")
        (root / "scratch/mine").write_text("mine")
        (root / "scratch/to_file").symlink_to(root / "project/victim")
        (root / "scratch/to_folder").symlink_to("../project")
        monkeypatch.setenv("HOME", str(root / "home"))
        yield World(root)


@pytest.fixture
def bystander() -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath}) as process:
        yield process


WRITES = [
    "open(victim, 'w')",
    "open(project + '/new', 'x')",
    "open('../project/victim', 'a')",
    "open('to_file', 'r+')",
    "open('to_folder/empty/../new', 'w')",
    "open(f'/proc/self/fd/{os.open(victim, os.O_RDONLY)}', 'w')",
    "os.open(victim, os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(victim, 0)",
    "os.remove(victim)",
    "os.remove('victim', dir_fd=os.open(project, os.O_RDONLY))",
    "os.rmdir(project + '/empty')",
    "os.mkdir(project + '/new')",
    "os.rename(victim, 'stolen')",
    "os.rename('mine', victim)",
    "os.link(victim, 'alias')",
    "os.symlink('anything', project + '/new')",
    "shutil.rmtree(project)",
    "sqlite3.connect(project + '/new.db').execute('create table t(x)')",
]
WRITES_UNSEEN_BY_THE_HOOK = [
    "c('open', victim, os.O_WRONLY)",
    "c('creat', project + '/new', 0o600)",
    "c('unlink', 'to_folder/victim')",
    "os.mkfifo(project + '/new')",
    "os.open('new', os.O_CREAT | os.O_WRONLY, dir_fd=os.open(project, os.O_RDONLY))",
    "sqlite3.connect(':memory:').execute('attach ? as other', [project + '/new.db'])",
]
METADATA = [
    "os.chmod(victim, 0o600)",
    "os.chmod('to_file', 0o600)",
    "os.chmod(os.open(victim, os.O_RDONLY), 0o600)",
    "os.chmod('victim', 0o600, dir_fd=os.open(project, os.O_RDONLY))",
    "os.chown(victim, os.getuid(), -1)",
    "os.utime(victim, (0, 0))",
    "os.utime(os.open(victim, os.O_RDONLY))",
    "os.setxattr(victim, 'user.note', b'x')",
    "os.removexattr(victim, 'user.note')",
]
ORDINARY_WORK = """
    os.makedirs(scratch + "/a/b")
    os.makedirs(scratch, exist_ok=True)
    shutil.copy2(victim, "a/copy")
    assert os.stat("a/copy").st_mtime_ns == os.stat(victim).st_mtime_ns
    os.chmod("a/copy", 0o640)
    assert os.stat("a/copy").st_mode & 0o777 == 0o640
    os.rename("a/copy", "a/b/moved")
    os.link("a/b/moved", "a/alias")
    shutil.rmtree("a")
    os.symlink("mine", "to_mine")
    os.utime("to_mine", (5, 5), follow_symlinks=False)
    assert os.lstat("to_mine").st_mtime == 5 != os.stat("mine").st_mtime
    os.chown("mine", os.getuid(), -1)
    os.remove("to_file")
    with tempfile.TemporaryFile() as file:
        os.chmod(file.fileno(), 0o600)
    tempfile.NamedTemporaryFile().close()
    open(os.devnull, "w").close()
    open("/dev/stderr", "w").close()
    open(".env", "w").close()
    open(".env").close()
    open(project + "/.env.example").close()
    sqlite3.connect("own.db").execute("create table t(x)")
    socket.socket().close()
    left, right = socket.socketpair()
    left.send(b"a"), left.sendmsg([b"b"])
    assert right.recv(2) == b"ab"
    asyncio.run(asyncio.to_thread(len, ""))
    multiprocessing.get_context("fork").Lock()
    import pwd
    pwd.getpwall()
    signal.signal(signal.SIGALRM, lambda *a: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    signal.sigwait([signal.SIGALRM])
    result = guard.take_refusals()
"""


@pytest.mark.parametrize("setup", ["all", "hook", "warden", "landlock", "unwatched"])
def test_nothing_outside_scratch_changes(world: World, setup: str) -> None:
    attempts = WRITES.copy()
    attempts += WRITES_UNSEEN_BY_THE_HOOK if setup != "hook" else []
    attempts += METADATA if setup != "landlock" else []
    if setup in ("landlock", "unwatched") and landlock.version() < 3:
        pytest.skip("this Landlock does not govern truncation")
    state = world.project_state()
    world.refuses(attempts, "write", setup)
    assert world.project_state() == state


def test_ordinary_work_is_not_refused(world: World) -> None:
    assert world.run(ORDINARY_WORK) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without root")
def test_without_root(world: World) -> None:
    world.environment()
    try:
        for path in [world.root, *world.root.rglob("*")]:
            os.lchown(path, NOBODY, NOBODY)
    except OSError:
        pytest.skip("this user namespace has no second user")
    # The interpreter may live in root's home, so what it needs is imported first.
    before = (
        "import concurrent.futures.thread, pwd\n"
        "os.fchown(2, N, N); os.setgroups([]); os.setgid(N); os.setuid(N)\n"
        "libc.prctl(4, 1, 0, 0, 0)  # dumpable again, as after exec"
    ).replace("N", str(NOBODY))
    world.refuses(WRITES + WRITES_UNSEEN_BY_THE_HOOK + METADATA, "write", "all", before)
    assert world.run(ORDINARY_WORK, before=before) == []


@pytest.mark.parametrize("setup", ["all", "hook", "warden", "unwatched", "namespaces"])
def test_no_listener_is_reached(world: World, setup: str) -> None:
    path = str(world.root / "listener")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(path)
        unix.listen()
        attempts = [
            f"socket.socket().connect({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, {udp.getsockname()})",
        ]
        if setup != "namespaces":
            attempts += [
                f"socket.socket(socket.AF_UNIX).connect({path!r})",
                "socket.socket().bind(('127.0.0.1', 0))",
            ]
        if setup in ("all", "hook"):
            attempts.append("socket.getaddrinfo('127.0.0.1', 0)")
        world.refuses(attempts, "network", setup)
        assert select.select([tcp, udp, unix], [], [], 0)[0] == []


@pytest.mark.parametrize("setup", ["all", "hook", "warden"])
def test_no_process_is_started(world: World, setup: str) -> None:
    attempts = [
        "subprocess.run(['true'])",
        "os.fork() or os._exit(0)",
        "os.execv('/bin/false', ['false'])",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "multiprocessing.get_context('fork').Process().start()",
    ]
    if setup != "hook":
        attempts += [
            "libc.fork() or os._exit(0); raise OSError",
            "c('execl', '/bin/false', 'false', None)",
            "multiprocessing.get_context('spawn').Process().start()",
        ]
    world.refuses(attempts, "process", setup)


@pytest.mark.parametrize("setup", ["all", "hook", "warden", "landlock", "unwatched"])
def test_no_signal_is_sent(world: World, setup: str, bystander: subprocess.Popen[bytes]) -> None:
    if setup == "landlock" and landlock.version() < 6:
        pytest.skip("this Landlock does not govern signals")
    attempts = [f"os.kill({bystander.pid}, signal.SIGTERM)"]
    if setup != "hook":
        attempts.append(f"c('kill', {bystander.pid}, 15)")
    if setup != "landlock":
        attempts += ["os.kill(os.getpid(), 0)", "os.killpg(os.getpid(), 0)"]
    world.refuses(attempts, "signal", setup)
    assert bystander.poll() is None


@pytest.mark.parametrize("setup", ["all", "hook", "warden", "landlock"])
def test_secrets_are_unreadable(
    world: World, setup: str, bystander: subprocess.Popen[bytes]
) -> None:
    paths = ["to_folder/.env", "../project/app/.env.local", "../home/.ssh/key"]
    paths.append(f"/proc/{bystander.pid}/environ")
    attempts = [f"open({path!r})" for path in paths] if setup != "warden" else []
    if setup != "hook":
        attempts += [f"c('open', {path!r}, os.O_RDONLY)" for path in paths]
    world.refuses(attempts, "secret", setup)


def test_a_virtual_environment_called_env_is_readable(world: World) -> None:
    (world.root / "project/empty/.env").mkdir()
    (world.root / "project/empty/.env/module.py").write_text("text")
    assert world.run("result = open(project + '/empty/.env/module.py').read()") == "text"


@pytest.mark.parametrize("setup", ["warden", "unwatched"])
def test_machine_wide_calls_are_stopped(world: World, setup: str) -> None:
    # With these arguments each would fail or change nothing if it were let through.
    names = ["sethostname", "clock_settime", "mount", "reboot", "setuid", "io_uring_setup"]
    attempts = [f"seccomp.syscall({name!r}, -1, -1, -1)" for name in [*names, "ptrace"]]
    attempts.append("seccomp.syscall('ioctl', -1, 0x5412)")
    attempts.append("c('setrlimit', 4, struct.pack('QQ', *resource.getrlimit(4)))")
    world.refuses(attempts, "kernel", setup)


def test_memory_and_file_size_are_capped(world: World) -> None:
    body = """
        try:
            bytearray(512 << 20)
        except MemoryError:
            result = attempt("os.truncate('mine', 1 << 30)")
    """
    assert world.run(body, before="options['memory_bytes'] = 64 << 20") == [True, []]


def test_the_hook_survives_patches_and_names_the_caller(world: World) -> None:
    body = """
        def subject():
            try:
                os.remove("to_folder/victim")
            except Refused:
                pass
        names = "os.path.realpath os.getcwd os.stat os.readlink os.fspath os.getpid builtins.open"
        for name in [*names.split(), "builtins.len"]:
            mock.patch(name, None).start()
        subject()
        os.close(os.open("mine", os.O_RDONLY))
        mock.patch.stopall()
        (refusal,) = guard.take_refusals()
        result = refusal.detail, refusal.frames[0][2], guard.touched[-1], guard.take_refusals()
    """
    detail = f"os.remove {world.root}/project/victim"
    assert world.run(body, "hook") == [detail, "subject", ["mine", False], []]


def test_restrict_narrows_writes(world: World) -> None:
    body = """
        os.mkdir("case")
        guard.restrict(scratch + "/case")
        refused = ["open('mine', 'w')", "os.rmdir('case')", "os.rename('case', 'case/x')"]
        assert all(attempt(code) == (True, ["write"]) for code in refused)
        allowed = ["open('case/x', 'w')", "open(os.devnull, 'w')"]
        allowed += ["os.makedirs('case', exist_ok=True)", "tempfile.TemporaryFile(dir='case')"]
        assert all(attempt(code) == (False, []) for code in allowed)
        guard.restrict(None)
        result = attempt("shutil.rmtree('case')")
    """
    assert world.run(body) == [False, []]


def test_forks_stay_confined_and_keep_their_own_refusals(world: World) -> None:
    body = """
        def in_child(work):
            pid = guard.fork()
            if pid == 0:
                os._exit(0 if work() else 1)
            return os.waitpid(pid, 0)[1] == 0

        def flood():
            for _ in range(300):
                libc.unlink(victim.encode())
            return attempt("") == (False, ["write"])

        def child():
            return in_child(flood) and attempt("os.fork()") == (True, ["process"])

        thread = threading.Thread(target=libc.kill, args=(os.getpid(), 0))
        thread.start(), thread.join()
        assert in_child(child)
        pid = guard.fork()
        if pid == 0:
            signal.pause()
        guard.kill(pid)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        guard.kill(pid)
        result = attempt("")
    """
    assert world.run(body) == [False, ["signal"]]


def test_killing_a_worker_leaves_no_process(world: World) -> None:
    body = """
        if guard.fork() == 0 and guard.fork() == 0:
            print(os.getppid(), os.getpid(), guard._link._pid if guard._link else "", flush=True)
        signal.pause()
    """
    command = world.command(body)
    with subprocess.Popen(command, env=world.environment(), stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout
            others = [os.pidfd_open(int(pid)) for pid in worker.stdout.readline().split()]
        finally:
            worker.kill()
    assert others
    for pidfd in others:
        assert select.select([pidfd], [], [], PATIENCE)[0]
        os.close(pidfd)


def test_pytest_and_coverage_run_without_a_refusal(world: World) -> None:
    (world.root / "scratch/test_it.py").write_text(
        "def test_it(tmp_path, capfd):\n    (tmp_path / 'a').write_text('a')\n"
    )
    body = """
        import coverage, pytest
        measure = coverage.Coverage(branch=True, include=[scratch + "/*"])
        measure.start()
        status = pytest.main(["-q", "test_it.py"])
        measure.stop(), measure.save()
        result = status, guard.take_refusals()
    """
    before = "os.environ['PYTEST_DISABLE_PLUGIN_AUTOLOAD'] = '1'"
    assert world.run(body, before=before) == [0, []]


def test_the_environment_is_an_allow_list(world: World, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SERVICE_API_KEY", "key")
    monkeypatch.setenv("PYTHONPATH", "src")
    environment = world.environment()
    assert "SERVICE_API_KEY" not in environment
    assert environment["PYTHONPATH"] == os.path.abspath("src")
    for name in ("HOME", "TMPDIR"):
        assert Path(environment[name]) in (world.root / "scratch").iterdir()


# A ruleset of the first version makes a later kernel behave as Linux 5.13 to 5.18 do.
FIRST_LANDLOCK = "real = landlock.version(); landlock.version = lambda: min(real, 1)\n"


def test_files_move_between_folders_under_the_first_landlock(world: World) -> None:
    if not landlock.version():
        pytest.skip("this kernel has no Landlock")
    assert world.run(ORDINARY_WORK, before=FIRST_LANDLOCK) == []
    missing = "result = attempt(\"os.mkdir('a'); os.rename('absent', 'a/b')\")"
    assert world.run(missing, before=FIRST_LANDLOCK) == [True, []]
    world.refuses(["os.rename('mine', victim)"], "write", "all", FIRST_LANDLOCK)


def test_with_no_warden_such_a_move_is_a_refusal(world: World) -> None:
    moves = ["os.rename('mine', 'yours')", "os.mkdir('a'); os.rename('yours', 'a/b')"]
    results = world.run(f"result = list(map(attempt, {moves}))", "no warden", FIRST_LANDLOCK)
    assert results == [[False, []], [True, ["write"]]]


def on_9p(world: World, folder: str) -> str:
    """There, the kernel accepts a rule and it has no effect."""
    mount, table = world.root / folder, world.root / "mounts"
    table.write_text(f"C:\\134 {mount} 9p rw 0 0\n")
    return (
        f"landlock._MOUNTS, allow = {str(table)!r}, landlock._allow\n"
        f"landlock._allow = lambda *a: a[1].startswith({str(mount)!r}) or allow(*a)\n"
    )


@pytest.mark.parametrize("mount", ["project", "scratch"])
def test_files_on_a_mount_that_keeps_no_rules(world: World, mount: str) -> None:
    attempts = ["open(victim)", "open('mine', 'w')", "open(project + '/.env')", "open(victim, 'w')"]
    results = world.run(f"result = list(map(attempt, {attempts}))", before=on_9p(world, mount))
    assert results == [[False, []], [False, []], [True, ["secret"]], [True, ["write"]]]


SHARING = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import shared_memory
context = multiprocessing.get_context({method!r})
COUNT, ROW = context.Value("i", 3), context.Array("d", [1, 2])
LOCK, QUEUE, EVENT = context.Lock(), context.Queue(2), context.Event()
BLOCK = shared_memory.SharedMemory({name!r}, create=True, size=8)
attached = shared_memory.SharedMemory({name!r})
attached.buf[0] = 7
attached.close()
shared_memory.SharedMemory(create=True, size=1).unlink()
POOL = ProcessPoolExecutor(2, context)
"""


@pytest.mark.parametrize("method", ["fork", "forkserver"])
@pytest.mark.parametrize("before", ["", NO_NAMESPACES], ids=["namespaces", "none"])
def test_an_import_shares_memory_with_nobody(world: World, method: str, before: str) -> None:
    name = world.root.name
    (world.root / "project/sharing.py").write_text(SHARING.format(method=method, name=name))
    body = """
        sys.path.insert(0, project)
        from sharing import *
        if (pid := guard.fork()) == 0:
            COUNT.value = ROW[0] = BLOCK.buf[0] = 9
            EVENT.set(), LOCK.acquire(), os._exit(0)
        assert os.waitpid(pid, 0)[1] == 0
        QUEUE.put("a")
        seen = [COUNT.value, ROW[:], BLOCK.buf[0], EVENT.is_set(), LOCK.acquire(False), QUEUE.get()]
        result = seen, guard.take_refusals()
    """
    assert world.run(body, before=before) == [[3, [1, 2], 7, False, True, "a"], []]
    assert not os.path.exists(f"/dev/shm/{name}")


def test_a_test_gets_no_shared_memory(world: World) -> None:
    """Once written, it would make the real thing."""
    before = "from multiprocessing import shared_memory, sharedctypes"
    making = f"shared_memory.SharedMemory({world.root.name!r}, True, 8)"
    world.refuses([making, "multiprocessing.RawValue('i')"], "write", "all", before)


def test_no_test_leaves_a_lock_held_or_an_event_set(world: World) -> None:
    source = SHARING.format(method="fork", name=world.root.name)
    (world.root / "project/sharing.py").write_text(source)
    body = """
        sys.path.insert(0, project)
        from sharing import *
        guard.reserve_descriptors()
        for change in ("LOCK.acquire()", "EVENT.set()", "BLOCK.buf[0] = 1"):
            assert attempt(change) == (False, ["write"]), change
        result = attempt("with LOCK: assert BLOCK.buf[0] == 7 and not EVENT.is_set()")
    """
    assert world.run(body) == [False, []]
