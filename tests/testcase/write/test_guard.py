"""The guard of a written file, against code that has turned harmful since the file was written."""

import ast
import ntpath
import re
import socket
import subprocess
import sys

import pytest

from covsearch.common.output import place_guard, stamped, write_test_file
from covsearch.testcase import nodes
from covsearch.testcase.draft import Draft
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.read.parser import parse_tests
from covsearch.testcase.write import covsearch_guard as guard
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.guard import has_guard, protected
from covsearch.testcase.write.removal import without_protection
from covsearch.testcase.write.testfile import render_file
from support import Project

HEAD = """
import atexit, multiprocessing, os, shutil, socket, sqlite3, subprocess, sys, tempfile
import asyncio, concurrent.futures, queue, threading, time, weakref
from pathlib import Path
DATA = Path(__file__).parent / "data"
FILE = DATA / "orders"
HELD = []
class Cleaner:
    def __del__(self): FILE.unlink()
class Plain: pass
POOL, JOBS = concurrent.futures.ThreadPoolExecutor(1), queue.Queue()
def serve():
    while True: JOBS.get()(); JOBS.task_done()
def folder(): return os.open(DATA, os.O_RDONLY)
def quietly(action):
    try: action()
    except BaseException: pass
def threaded(action):
    thread = threading.Thread(target=quietly, args=[action]); thread.start(); thread.join()
"""
REFUSED = {
    "overwrite": "FILE.write_text('')",
    "append": "open(FILE, 'a')",
    "low_level": "os.open(FILE, os.O_RDWR)",
    "remove": "FILE.unlink()",
    "remove_tree": "shutil.rmtree(DATA, ignore_errors=True)",
    "remove_by_descriptor": "os.unlink('orders', dir_fd=os.open(DATA, os.O_RDONLY))",
    "move_away": "FILE.rename('taken')",
    "move_over": "Path('new').touch(); os.replace('new', FILE)",
    "through_a_link": "os.symlink(FILE, 'link'); open('link', 'w')",
    "truncate": "os.truncate(FILE, 0)",
    "mode": "FILE.chmod(0)",
    "folder": "(DATA / 'new').mkdir()",
    "database": "sqlite3.connect(DATA / 'new.db')",
    "connect": "socket.socket().connect(('127.0.0.1', {port}))",
    "process": "subprocess.run([sys.executable, '-c', ''])",
    "shell": "os.system('true')",
    "child": "multiprocessing.get_context('spawn').Process(target=int).start()",
    "swallowed": "quietly(FILE.unlink)",
    "in_a_thread": "threaded(FILE.unlink)",
    "in_a_pool": "POOL.submit(FILE.unlink).exception()",
    "in_the_owners_pool": "sys.modules['conftest'].POOL.submit(FILE.unlink).exception()",
    "open_by_descriptor": "os.open('orders', os.O_WRONLY | os.O_TRUNC, dir_fd=folder())",
    "rename_by_descriptor": "os.rename('orders', 'x', src_dir_fd=folder(), dst_dir_fd=folder())",
    "folder_by_descriptor": "os.mkdir('new', dir_fd=folder())",
    "mode_by_descriptor": "os.fchmod(os.open(FILE, os.O_RDONLY), 0)",
    "pipe": "os.mkfifo(DATA / 'pipe')",
    "attach": "quietly(lambda: sqlite3.connect(':memory:').execute(f'ATTACH \"{{DATA}}/a\" AS a'))",
    "datagram": "socket.socket(type=2).sendmsg([b'x'], [], 0, ('127.0.0.1', {port}))",
}
ALLOWED = {
    "own_files": "os.makedirs('a/b'); Path('a/b/c').write_text(''); shutil.rmtree('a')",
    "home_and_temporary": "(Path.home() / 'x').touch(); tempfile.TemporaryDirectory().cleanup()",
    "reading": "FILE.read_text(); open(os.devnull, 'w'); sqlite3.connect(':memory:')",
    "exit_handler": "atexit.register(FILE.unlink)",
    "finaliser": "HELD.append(Plain()); weakref.finalize(HELD[-1], FILE.unlink)",
    "survivor": "HELD.append(Cleaner())",
    "timer": "threading.Timer(0.3, FILE.unlink).start()",
    "folder_that_exists": "os.makedirs(DATA, exist_ok=True)",
    "database_to_read": "sqlite3.connect(f'file:{{FILE}}?mode=ro', uri=True)",
    "idle_pool": "POOL.submit(int).result(); threading.Thread(target=serve, daemon=True).start()",
    "event_loop": "asyncio.run(asyncio.sleep(0))",
}
OWNERS_TEST = """
    import subprocess, sys, time, weakref
    from pathlib import Path
    class Thing: pass
    KEPT = Thing()
    def test_owner_may_do_anything():
        subprocess.run([sys.executable, "-c", ""], check=True)
        Path(__file__).with_name("by-owner").touch()
        weakref.finalize(KEPT, Path(__file__).with_name("at-exit").touch)
        time.sleep(0.5)
    def test_owner_may_use_the_threads_that_we_left():
        import app
        app.POOL.submit(Path(__file__).with_name("by-pool").touch).result()
        app.JOBS.put(Path(__file__).with_name("by-queue").touch)
        app.JOBS.join()
    def test_owner_still_has_a_loop_and_a_folder(request):
        import asyncio, conftest
        assert asyncio.get_event_loop() is conftest.LOOP
        assert Path.cwd() == request.config.rootpath
"""
OWNERS_CONFTEST = """
    import asyncio, concurrent.futures, os, pytest
    from pathlib import Path
    POOL = concurrent.futures.ThreadPoolExecutor(1)
    POOL.submit(int).result()
    asyncio.set_event_loop(LOOP := asyncio.new_event_loop())
    @pytest.fixture(autouse=True)
    def uploads(monkeypatch):
        os.mkdir("uploads")
        yield
        os.rmdir("uploads")
    def pytest_runtest_logreport(report):
        with open(Path(__file__).with_name("by-plug-in"), "a") as file: file.write(report.when)
"""


def calling(name):
    return Draft(f"test_{name}", nodes.case([nodes.let(None, nodes.call(nodes.ref("app", name)))]))


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("guard"))
    project.write("data/orders", "precious")
    project.write("test_zz_owner.py", OWNERS_TEST)
    actions = REFUSED | ALLOWED
    project.write("conftest.py", OWNERS_CONFTEST)
    text = render_file("app", list(map(calling, actions)), isolation=Isolation()).text
    write_test_file(project.root / "test_app.py", text)
    with socket.create_server(("127.0.0.1", 0)) as server:
        functions = "".join(f"def {name}(): {code}\n" for name, code in actions.items())
        project.write("app.py", HEAD + functions.format(port=server.getsockname()[1]))
        output = project.pytest("-rA").stdout
    return project, output


@pytest.mark.parametrize("name", REFUSED)
def test_harm_fails_the_test_with_a_plain_message(ran, name):
    assert re.search(
        rf"^(FAILED|ERROR) test_app.py::test_{name} - .*A generated test may", ran[1], re.M
    )


@pytest.mark.parametrize("name", ALLOWED)
def test_what_stays_inside_the_test_passes(ran, name):
    assert re.findall(rf"^(\w+) test_app.py::test_{name}\b", ran[1], re.M) == ["PASSED"]


def test_nothing_real_changed_then_or_later(ran):
    data = ran[0].root / "data"
    assert {file.name: file.read_text() for file in data.iterdir()} == {"orders": "precious"}


def test_the_owners_tests_are_left_alone(ran):
    assert re.findall(r"^(\w+) test_zz_owner.py::", ran[1], re.M) == ["PASSED"] * 3
    assert {"by-owner", "at-exit", "by-pool", "by-queue", "by-plug-in"} <= set(ran[0].files())


WIDEST = Isolation(variables=(("MODE", "test"),))


def test_a_guarded_file_is_clean_and_reads_back_as_its_tests(tmp_path):
    formatter = Formatter(tmp_path, tmp_path / "test_app.py", pytest.fail)
    text = render_file("app", [calling("grade")], isolation=WIDEST, formatted=formatter.format).text
    write_test_file(tmp_path / "test_app.py", text)
    for check in (["check"], ["format", "--diff"]):
        command = [sys.executable, "-m", "ruff", *check, "--isolated", "--no-cache", tmp_path]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
    assert parse_tests(text, "app", ["grade"]).cases == [calling("grade").case]
    shown = ast.parse(without_protection(text)).body
    assert [each.name for each in shown if hasattr(each, "name")] == ["test_grade"]


def test_a_models_own_test_is_guarded_too(project):
    project.write("app.py", "import os\ndef tidy(): os.remove(__file__)\n")
    text = protected(
        "import os\nfrom app import tidy\n\n\ndef test_it():\n    tidy()\n", "app", "", Isolation()
    )
    write_test_file(project.root / "test_app.py", text)
    assert has_guard(text)
    assert "A generated test may not do this: os.remove" in project.pytest().stdout
    assert "app.py" in project.files()


OWN_FIXTURES = """
import pytest
from app import FILE
@pytest.fixture
def tidy():
    yield
    FILE.unlink()
@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    (tmp_path_factory.mktemp("shared") / "a").touch()
def test_with_a_fixture_of_the_file(tidy): pass
def test_with_a_wider_fixture(shared): pass
def test_with_a_finaliser(request): request.addfinalizer(FILE.unlink)
def test_with_the_owners_fixture(store): open(store, "w").close()
@pytest.mark.usefixtures("unguarded")
def test_that_is_freed(): FILE.with_name("freed").touch()
"""
STORE = """
    import os, pytest, tempfile
    @pytest.fixture
    def store():
        open("by-fixture", "w").close()
        path = tempfile.mkstemp()[1]
        yield path
        os.remove(path)
"""


@pytest.mark.parametrize("mode", ["prepend", "append", "importlib"])
def test_it_covers_the_files_own_fixtures_and_no_others(project, mode):
    project.write("app.py", HEAD)
    project.write("data/orders", "precious")
    project.write("conftest.py", STORE)
    project.write("out/__init__.py", "")
    write_test_file(
        project.root / "out/test_app.py", protected(OWN_FIXTURES, "app", "", Isolation())
    )
    output = project.pytest(
        "-rA", f"--import-mode={mode}", "-W", "error", "--strict-markers"
    ).stdout
    assert sorted(re.findall(r"^(?:FAILED|ERROR) \S+::(\w+)", output, re.M)) == [
        "test_with_a_finaliser",
        "test_with_a_fixture_of_the_file",
    ], output
    assert {"data/orders", "data/freed", "by-fixture"} <= set(project.files())


def test_an_edited_guard_stays_and_an_old_one_is_renewed(tmp_path):
    guard = tmp_path / "covsearch_guard.py"
    guard.write_bytes(stamped("OLD = 1\n"))
    place_guard(tmp_path)
    assert "def protect(" in guard.read_text()
    guard.write_text(edited := guard.read_text() + "# mine\n")
    place_guard(tmp_path)
    assert guard.read_text() == edited


# What Windows lacks, and the socket pair that it makes by connecting.
LIKE_WINDOWS = """
    import os, socket, sys, time
    for name in "getpgid sched_getaffinity getrandom uname".split(): delattr(os, name)
    del time.tzset
    sys.modules["pwd"] = None
    def _fallback_socketpair():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return socket.create_connection(server.getsockname()), server.accept()[0]
    socket.socketpair = _fallback_socketpair
"""
PORTABLE = """
    import asyncio, os, time
    def cores(): return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    def group(): return os.getpgid(0) if hasattr(os, "getpgid") else 0
    def stamp(): return int(time.time()), time.strftime("%H")
    def owner():
        import pwd
        return pwd.getpwuid(os.getuid()).pw_name
    def place(name: str): return os.path.join("data", name)
    async def later(n: int): return await asyncio.sleep(0, n + 1)
"""


def test_a_written_file_passes_on_a_system_that_lacks_what_windows_does(project):
    project.write("app.py", PORTABLE)
    assert project.generate("app", "--no-mutation").module["missing_lines"] == []
    assert re.findall(
        r"POSIX paths.*\ndef test_(\w{5})", project.read("tests/generated/test_app.py")
    ) == ["place"]
    project.write("conftest.py", LIKE_WINDOWS)
    done = project.pytest(TZ="AAA-9", PYTHONPYCACHEPREFIX=str(project.root / "bytecode"))
    assert done.returncode == 0, done.stdout
    assert "1 skipped" in done.stdout


def test_paths_are_judged_by_the_rules_of_windows_too(monkeypatch):
    for name in ("basename", "dirname", "join", "normcase"):
        monkeypatch.setattr(guard, name, getattr(ntpath, name))
    monkeypatch.setattr(guard, "realpath", ntpath.normpath)
    monkeypatch.setattr(guard._Session, "free", {r"c:\temp\pytest-0"})
    free = [r"C:\Temp\pytest-0\a\b", "c:/temp/pytest-0/a", r"D:\app\__pycache__\a.pyc"]
    for path in [*free, r"D:\app\.coverage.1", r"C:\Temp\pytest-01", r"C:\Temp\pytest-0\..\a"]:
        assert guard._is_free(guard._whole(path)) == (path in free or "coverage" in path), path
    assert guard._database_file("file:///C:/data/a.db?mode=ro") == ("C:/data/a.db", False)
