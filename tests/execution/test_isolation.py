"""Written tests leave the real world alone even without their guard, and imports need no flags."""

import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from covsearch.common.output import write_test_file

UNGUARDED = "import sys\nsys.addaudithook = lambda hook: None\n"
QUICK = ("--no-mutation", "--max-executions", 600)

PATHS = """
    import atexit, functools, os, shutil, subprocess, tempfile, weakref
    from atexit import register
    from dataclasses import dataclass
    from pathlib import Path
    from places import SHARED, cache_folder

    def wipe(folder): shutil.rmtree(folder, ignore_errors=True)
    HOME = Path.home() / ".app"
    TEMPORARY = os.path.join(tempfile.gettempdir(), "app")
    DATA = os.environ.get("DATA_DIR", "data")
    XDG = Path(os.getenv("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "app"
    WORKING = os.getcwd() + "/build"
    UPLOADS = Path(__file__).parent / "uploads"
    FOLDERS = {"spool": Path(os.environ["SPOOL_DIR"])}
    try:
        ROOT = subprocess.check_output(["git", "rev-parse", "--show-toplevel"], text=True).strip()
    except subprocess.CalledProcessError:
        ROOT = "."
    atexit.register(lambda: wipe(Path(__file__).parent / "session"))

    def clear_home(): wipe(HOME)
    def clear_temporary(): wipe(TEMPORARY)
    def clear_data(): wipe(DATA)
    def clear_state(): wipe(XDG)
    def clear_build(): wipe(WORKING)
    def clear_spool(): wipe(FOLDERS["spool"])
    def clear_output(): wipe(os.path.join(ROOT, "output"))
    def clear_shared(): wipe(SHARED)
    def clear_cache(): wipe(cache_folder())
    def clear_default(*, folder=Path.home() / "default"): wipe(folder)
    def purge_uploads(): return len([file.unlink() for file in UPLOADS.glob("*.pdf")])
    def purge_inbox(): return len([f.unlink() for f in Path(__file__).with_name("inbox").glob("*")])
    def later(): return bool(register(wipe, WORKING))

    class Workspace:
        FOLDER = Path.home() / "workspace"
        def __init__(self): self.on_change = self.title
        def title(self): return "workspace"
        def __del__(self): wipe(self.FOLDER)

    @dataclass(frozen=True)
    class Job:
        folder: Path = Path.home() / "jobs"
    JOB = Job()
    def clear_jobs(): wipe(JOB.folder), wipe(Job().folder)
"""
PLACES = """
    import os
    from pathlib import Path
    SHARED = Path.home() / "shared"
    def cache_folder(): return Path(os.environ.get("XDG_CACHE_HOME", "cache")) / "app"
"""
PRECIOUS = [
    *(f"home/{name}" for name in (".app", "shared", "default", "workspace", "jobs")),
    *("tmp/app", "real/data", "real/state/app", "real/spool", "real/cache/app"),
    *("build", "output", "session"),
]


def precious(project):
    return sorted(str(path) for path in project.root.rglob("*.pdf") if path.read_text() == "kept")


def test_paths_that_the_import_fixed_lead_into_the_tests_own_folder(project):
    project.write("app.py", PATHS)
    project.write("places.py", PLACES)
    subprocess.run(["git", "init", "-q", project.root], check=True)
    for folder in PRECIOUS:
        project.write(f"{folder}/a.pdf", "kept")
    (project.root / "uploads").mkdir()
    names = {"HOME": "home", "TMPDIR": "tmp", "DATA_DIR": "real/data", "SPOOL_DIR": "real/spool"}
    names |= {"XDG_STATE_HOME": "real/state", "XDG_CACHE_HOME": "real/cache"}
    world = {name: str(project.root / folder) for name, folder in names.items()}
    assert project.generate("app", *QUICK, **world).module["missing_lines"] == []

    for folder in ("uploads", "inbox"):  # they have filled since
        project.write(f"{folder}/a.pdf", "kept")
    before = precious(project)
    assert len(before) == len(PRECIOUS) + 2
    for conftest in ("", UNGUARDED):
        project.write("conftest.py", conftest)
        done = project.pytest("tests", **world)
        assert done.returncode == 0, done.stdout
        assert precious(project) == before


CLIENTS = """
    import socket
    ADDRESS = ("127.0.0.1", {port})
    try:
        cache = socket.create_connection(ADDRESS)
    except ConnectionRefusedError:
        cache = None
    metrics = socket.socket()
    try:
        metrics.connect(ADDRESS)
    except OSError:
        pass
    class Queue:
        def __init__(self):
            try: self.link = socket.create_connection(ADDRESS)
            except OSError: self.link = None
    class Memory:
        def sendall(self, data): return len(data)
    def _store():
        try: return socket.create_connection(ADDRESS)
        except OSError: return Memory()
    queue, store = Queue(), _store()

    def flush(): return cache.sendall(b"FLUSHALL") if cache else "no cache"
    def count():
        try: return metrics.send(b"1")
        except (OSError, AttributeError): return 0
    def publish(): return queue.link.sendall(b"job") if queue.link else "no queue"
    def save(): return store.sendall(b"SET")
"""


def test_a_server_that_answers_the_import_is_sent_nothing(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.write("app.py", CLIENTS.format(port=server.getsockname()[1]))
        suite = project.generate("app", *QUICK).suite
        assert all(f"{name}()" in suite for name in ("flush", "count", "publish", "save"))
        project.write("conftest.py", UNGUARDED)
        done = project.pytest("tests")
        assert done.returncode == 0, done.stdout
        server.settimeout(5)
        for _ in range(4):
            with server.accept()[0] as connection:
                assert connection.recv(20) == b""


SETTINGS = """
    import os
    from typing import Literal
    from dotenv import dotenv_values, load_dotenv
    from pydantic import PostgresDsn, SecretStr
    from pydantic_settings import BaseSettings

    class Settings(BaseSettings, env_file=".env", extra="ignore", frozen=True):
        api_token: SecretStr
        database_url: PostgresDsn
        stage: Literal["local", "staging"]

    settings = Settings()
    VALUES = dotenv_values(".env")
    load_dotenv(override=True)
    PAGE_SIZE = int(os.environ["PAGE_SIZE"])
    GREETING = f"Dear {os.environ['OWNER']}"

    def headers(): return {"Authorization": settings.api_token.get_secret_value()}
    def database(): return str(settings.database_url), settings.stage
    def pages(rows: int): return -(-rows // PAGE_SIZE)
    def greet(): return GREETING, VALUES["OWNER"], os.environ["OWNER"]
    def fresh(): return Settings().api_token.get_secret_value()
"""
REAL = {
    "API_TOKEN": "made-up-4711",
    "DATABASE_URL": "postgresql://bob:hunter2@db.corp/shop",
    "PAGE_SIZE": "902109021090",
    "OWNER": "Ada Quill",
}


def test_settings_come_from_stand_ins_and_no_real_value_is_stored(project):
    project.write("app.py", SETTINGS)
    lines = [f'export {name}="{value}"  # a remark' for name, value in REAL.items()]
    (project.root / ".env").write_bytes("\r\n".join([*lines, "STAGE=staging"]).encode())
    outcome = project.generate("app", *QUICK)
    assert outcome.module["missing_lines"] == []
    assert '{"Authorization": "fake-api-token"}' in outcome.suite
    files = [path for path in project.root.rglob("*") if path.is_file() and path.name != ".env"]
    stored = " ".join([*(path.read_text() for path in files), str(outcome.report), outcome.stdout])
    assert [word for word in (*REAL.values(), "hunter2", "db.corp") if word in stored] == []
    done = project.pytest("tests")
    assert done.returncode == 0, done.stdout


WRITING = """
    import logging, os, sqlite3
    from pathlib import Path
    HERE = Path(__file__).parent
    os.makedirs("logs/old", exist_ok=True)
    log = logging.getLogger("app")
    log.addHandler(logging.FileHandler("logs/app.log"))
    (HERE / "stamp").write_text("started")
    STARTED = (HERE / "stamp").read_text()
    JOURNAL = open("journal.txt", "a")
    connection = sqlite3.connect(HERE / "app.db")
    connection.row_factory = sqlite3.Row
    cursor = connection.cursor()
    cursor.execute("create table if not exists notes (text)")

    def add(name: str) -> int:
        log.error("adding %s", name)
        print(name, file=JOURNAL, flush=True)
        cursor.execute("insert into users values (?)", (name,))
        connection.commit()
        return connection.execute("select count(*) as n from users").fetchone()["n"]

    def archive() -> str:
        Path("logs/old/last").write_text(STARTED)
        return STARTED
"""


def test_an_import_that_writes_leaves_nothing_behind_and_its_tests_keep_off_real_data(project):
    project.write("app.py", WRITING)
    project.write("stamp", "the real stamp")
    with closing(sqlite3.connect(project.root / "app.db")) as real:
        real.executescript("create table users (name); insert into users values ('Ada Quill')")
        before = project.files()
        outcome = project.generate("app", *QUICK, "--output", "out")
        assert project.files() == sorted(
            [*before, ".covsearch", "out", "out/covsearch_guard.py", "out/test_app.py"]
        )
        assert outcome.module["missing_lines"] == []
        assert "assert result == 1" in outcome.suite
        done = project.pytest("out")
        assert done.returncode == 0, done.stdout
        assert (project.root / "stamp").read_text() == "the real stamp"
        project.write("conftest.py", UNGUARDED)
        done = project.pytest("out")
        assert done.returncode == 0, done.stdout
        assert real.execute("select * from users").fetchall() == [("Ada Quill",)]
    contents = [(project.root / name).read_text() for name in ("journal.txt", "logs/app.log")]
    assert contents == ["", ""]


@pytest.mark.parametrize(
    "statement",
    [
        "shutil.rmtree('build', ignore_errors=True)",
        "shutil.rmtree(os.path.expanduser('~/.cache/app'), ignore_errors=True)",
        "sqlite3.connect('app.db').executescript('create table t (a); drop table t')",
    ],
)
def test_an_import_that_deletes_gets_tests_that_do_not(project, statement):
    project.write("app.py", f"import os, shutil, sqlite3\n{statement}\ndef one(): return 1\n")
    kept = [project.write(f"{folder}/a.pdf", "kept") for folder in ("build", "home/.cache/app")]
    assert "one()" in project.generate("app", *QUICK).suite
    assert project.pytest(HOME=str(project.root / "home")).returncode == 0
    assert all(file.exists() for file in kept)


def test_an_import_that_needs_a_file_at_home_is_told_a_way_out(project):
    source = """
        from pathlib import Path
        NAME = (Path.home() / ".app").read_text()
        def greet(): return f"Hello, {NAME}"
    """
    project.write("app.py", source)
    message = " ".join(project.run("app").stderr.split())
    assert "needs ~/.app (app.py:2)" in message
    assert "--env HOME=FOLDER" in message
    project.write("sample/.app", "Ada")
    assert "Hello, Ada" in project.generate("app", *QUICK, "--env", "HOME=sample").suite
    assert project.pytest("tests").returncode == 0


def test_a_rerun_gives_an_older_file_the_guard_and_takes_out_what_did_harm(project):
    source = "import os\ndef grade(score): return 'A'\ndef tidy(): return os.system('true')\n"
    project.write("app.py", source)
    harmless = 'def test_a():\n    assert app.grade(95) == "A"\n'
    text = (
        f'"""Tests for app."""\nimport app\n{harmless}def test_b():\n    assert app.tidy() == 0\n'
    )
    write_test_file(project.root / "tests/generated/test_app.py", text)
    outcome = project.generate("app", *QUICK)
    assert "covsearch_guard" in outcome.suite
    assert harmless in outcome.suite
    assert "removed test_b" in outcome.stdout
    assert project.pytest().returncode == 0


def test_putting_a_cached_property_back_does_not_compute_it(project):
    source = """
        import functools, subprocess
        class Host:
            @functools.cached_property
            def name(self):
                return subprocess.check_output(["hostname"]).decode()
        HOST = Host()
        def greeting():
            return "Hello from " + HOST.name
    """
    project.write("app.py", source)
    project.write(
        "seed.txt", "with patch('subprocess.check_output', return_value=b'ada'): greeting()"
    )
    outcome = project.generate("app", *QUICK, "--seeds", "seed.txt")
    assert "vars(" in outcome.suite
    assert outcome.module["coverage"] == 100


def test_a_module_that_its_package_hides_is_still_isolated(project):
    project.write("tool/__init__.py", "from .store import store")
    source = """
        from pathlib import Path
        FILE = Path.home() / "notes.txt"
        def store(text: str) -> int:
            return FILE.write_text(text)
    """
    project.write("tool/store.py", source)
    project.write("tool/app.py", "from . import store\ndef save(n: int):\n    return store(str(n))")
    assert 'import_module("tool.store"), "FILE"' in " ".join(
        project.generate("tool.app", *QUICK).suite.split()
    )


def test_a_file_that_an_older_guard_left_aside_is_pointed_out(project):
    project.write("app.py", "def one(): return 1\n")
    project.write("results.txt.kept", "precious")
    assert "results.txt.kept may be your real results.txt" in project.generate("app", *QUICK).stderr
