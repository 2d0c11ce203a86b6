"""A written file's import changes nothing that existed, whatever branch it takes on the day."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from covsearch.common.output import write_test_file
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.write.guard import protected
from support import Project

HEAD = """
import atexit, io, logging, logging.handlers, os, shutil, sqlite3, subprocess, sys, threading
import time, weakref
from pathlib import Path
DATA = Path(__file__).parent / "data" / __name__
FILE, DB = DATA / "orders", DATA / "shop.db"
"""
# Each leaves SEEN true if the import found the world as it had just made it.
IMPORTS = {
    "clear": "shutil.rmtree(DATA); DATA.mkdir(); SEEN = os.listdir(DATA) == []",
    "clear_each": "[f.unlink() for f in DATA.iterdir()]; SEEN = not list(os.scandir(DATA))",
    "overwrite": "FILE.write_text('new'); SEEN = FILE.read_text() == 'new'",
    "in_place": "open(FILE, 'r+b', 0).write(b'P'); SEEN = FILE.read_text()[:2] == 'Pr'",
    "append": "f = open(FILE, 'a'); f.write('started'); SEEN = True",
    "truncate": "os.truncate(FILE, 1); SEEN = FILE.stat().st_size == 1",
    "rotate": "FILE.rename(DATA / 'old'); SEEN = (DATA / 'old').exists() and not FILE.exists()",
    "rollover": "logging.handlers.RotatingFileHandler(FILE, backupCount=1).doRollover(); SEEN = 1",
    "swap_in": "(t := DATA / 't').write_text('n'); t.replace(FILE); SEEN = FILE.read_text() == 'n'",
    "copy_over": "shutil.copy(__file__, FILE); SEEN = 'SEEN' in FILE.read_text()",
    "mode": "FILE.chmod(0o600); SEEN = FILE.stat().st_mode & 0o777 == 0o600",
    "rows": "C = sqlite3.connect(DB); C.execute('update t set n = 0'); C.commit(); SEEN = True",
    "drop": "sqlite3.connect(f'file:{DB}', uri=True).executescript('drop table t'); SEEN = True",
    "raw": "try: io.FileIO(FILE, 'w')\nexcept PermissionError: SEEN = True",
    "program": "try: subprocess.run(['rm', FILE])\nexcept FileNotFoundError: SEEN = True",
    "at_exit": "SEEN = atexit.register(FILE.unlink)",
    "finaliser": "class A: pass\nSEEN = weakref.finalize(KEPT := A(), FILE.unlink)",
    "deleter": "class A:\n def __del__(self, f=FILE.unlink): f()\nSEEN = A()",
    "thread": "SEEN = threading.Timer(0.2, FILE.unlink); SEEN.start()",
}


def write_tests(project, module, body="assert app.SEEN"):
    text = f"import {module} as app\ndef test_it():\n    {body}\n"
    path = project.root / "out" / f"test_{module}.py"
    write_test_file(path, protected(text, module, "", Isolation()))


def lay_out(project, module, code):
    project.write(f"{module}.py", f"{HEAD}{code}\n")
    folder = project.write(f"data/{module}/orders", "precious").parent
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("create table t (n); insert into t values (7)")
    write_tests(project, module)


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mode) for file in folder.iterdir()}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("imports"))
    for name, code in IMPORTS.items():
        lay_out(project, f"m_{name}", code)
    before = {name: contents(project.root / "data" / f"m_{name}") for name in IMPORTS}
    return project, before, project.pytest("-rA").stdout


@pytest.mark.parametrize("name", IMPORTS)
def test_the_import_works_and_nothing_real_changes(ran, name):
    project, before, output = ran
    assert f"PASSED out/test_m_{name}.py::test_it" in output
    assert contents(project.root / "data" / f"m_{name}") == before[name]


def test_a_kill_during_the_import_loses_nothing(project):
    lay_out(project, "app", "FILE.write_text(''); shutil.rmtree(DATA); os._exit(9)")
    before = contents(project.root / "data/app")
    assert project.pytest().returncode == 9
    assert contents(project.root / "data/app") == before


LOGGING = """
    import logging, os
    os.makedirs("new/logs", exist_ok=True)
    logging.basicConfig(filename="app.log", force=True, format="%(message)s")
    logging.error("imported")
    SEEN = True
"""
OWNERS_TESTS = """
    import logging, os, sqlite3
    import logged, stateful
    def test_log():
        logging.error("by the owner")
        assert open("app.log").read().endswith("by the owner\\n")
        assert os.path.isdir("new/logs")
    def test_state():
        assert stateful.FILE.read_text() == "new"
        stateful.C.execute("insert into t values (1)")
        stateful.C.commit()
        assert sqlite3.connect(stateful.DB).execute("select min(n) from t").fetchone() == (1,)
"""


@pytest.mark.parametrize("order", [("out", "own"), ("own", "out")])
def test_the_owners_tests_get_the_import_that_they_would_have_had(project, order):
    project.write("logged.py", LOGGING)
    project.write("app.log", "earlier\n")
    write_tests(project, "logged")
    lay_out(project, "stateful", "FILE.write_text('new'); SEEN = C = sqlite3.connect(DB)")
    write_tests(project, "stateful", "assert __import__('stateful') is app")
    project.write("own/test_own.py", OWNERS_TESTS)
    done = project.pytest(*order)
    assert done.returncode == 0, done.stdout
    assert (project.root / "app.log").read_text().startswith("earlier\n")


def test_an_import_that_fails_leaves_the_owners_alone(project):
    lay_out(project, "app", "raise ValueError")
    project.write("own/test_own.py", "open('made', 'w').close()\nopen('made', 'w').write('a')\n")
    command = [sys.executable, "-B", "-m", "pytest", "out", "own", "-p", "no:cacheprovider"]
    subprocess.run(command, cwd=project.root, capture_output=True, env=os.environ)
    assert (project.root / "made").read_text() == "a"
