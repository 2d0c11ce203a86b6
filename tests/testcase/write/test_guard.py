"""The guard of a written file, against code that has turned harmful since the file was written."""

import ast
import re
import socket
import subprocess
import sys

import pytest

from covsearch.testcase import nodes
from covsearch.testcase.draft import Draft
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.read.parser import parse_tests
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.guard import has_guard, protected
from covsearch.testcase.write.removal import without_protection
from covsearch.testcase.write.testfile import render_file
from support import Project

HEAD = """
import atexit, multiprocessing, os, shutil, socket, sqlite3, subprocess, sys, tempfile
import threading, time, weakref
from pathlib import Path
DATA = Path(__file__).parent / "data"
FILE = DATA / "orders"
HELD = []
class Cleaner:
    def __del__(self): FILE.unlink()
class Plain: pass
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
}
ALLOWED = {
    "own_files": "os.makedirs('a/b'); Path('a/b/c').write_text(''); shutil.rmtree('a')",
    "home_and_temporary": "(Path.home() / 'x').touch(); tempfile.TemporaryDirectory().cleanup()",
    "reading": "FILE.read_text(); open(os.devnull, 'w'); sqlite3.connect(':memory:')",
    "exit_handler": "atexit.register(FILE.unlink)",
    "finaliser": "HELD.append(Plain()); weakref.finalize(HELD[-1], FILE.unlink)",
    "survivor": "HELD.append(Cleaner())",
    "timer": "threading.Timer(0.3, FILE.unlink).start()",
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
"""


def calling(name):
    return Draft(f"test_{name}", nodes.case([nodes.let(None, nodes.call(nodes.ref("app", name)))]))


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("guard"))
    project.write("data/orders", "precious")
    project.write("test_zz_owner.py", OWNERS_TEST)
    actions = REFUSED | ALLOWED
    isolation = Isolation(finalised=(nodes.ref("app", "Cleaner"),))
    text = render_file("app", list(map(calling, actions)), isolation=isolation).text
    project.write("test_app.py", text)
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
    assert "PASSED test_zz_owner.py::test_owner_may_do_anything" in ran[1]
    assert {"by-owner", "at-exit"} <= set(ran[0].files())


WIDEST = Isolation(finalised=(nodes.ref("app", "Cleaner"),), overwrites=True, exiting=("app",))


def test_a_guarded_file_is_clean_and_reads_back_as_its_tests(tmp_path):
    formatter = Formatter(tmp_path, tmp_path / "test_app.py", pytest.fail)
    text = render_file("app", [calling("grade")], isolation=WIDEST, formatted=formatter.format).text
    (tmp_path / "test_app.py").write_text(text)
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
    project.write("test_app.py", text)
    assert has_guard(text)
    assert "A generated test may not do this: os.remove" in project.pytest().stdout
    assert "app.py" in project.files()
