"""A model's tests join the file as they were written."""

import json
import time

import pytest

MIRROR = """
    import hashlib
    import subprocess

    def sync(name):
        done = subprocess.run(["rsync", name], capture_output=True)
        if hashlib.md5(done.stdout).hexdigest().startswith("15b29ffd"):
            return "synced " + name
        return "stale"
"""
REPLY = """```python
import os
from types import SimpleNamespace

import pytest

from mirror import sync


class FakeServer:
    def __init__(self):
        self.reply = b""

    def run(self, command, **options):
        return SimpleNamespace(stdout=self.reply)

    def knows(self, word):
        self.reply = word.encode()


@pytest.fixture(autouse=True)
def region(monkeypatch):
    monkeypatch.setenv("REGION", "north")


@pytest.fixture
def server(monkeypatch):
    fake = FakeServer()
    monkeypatch.setattr("subprocess.run", fake.run)
    yield fake
    assert os.environ["REGION"] == "north"


def test_a_wrong_claim_is_not_kept(server):
    server.knows("swordfish")
    assert sync("docs") == "done"


def test_another_word_leaves_it_stale(server):
    server.knows("guess")
    assert sync("docs") == "stale"


@pytest.mark.parametrize("name", ["docs", "logs"])
def test_a_known_word_syncs_the_folder(server, name):
    while not server.reply:
        server.knows("swordfish")
    assert sync(name) == f"synced {name}"
```"""


QUEUE = """
    OPENED = []


    class Queue:
        def __init__(self):
            self.names = []

        def join(self, name):
            if not name.strip():
                raise ValueError("a name cannot be blank")
            self.names.append(_tidy(name))
            return len(self.names)


    def _tidy(name):
        return name.strip().title()


    def open_desk(name):
        OPENED.append(name)
        return len(OPENED)
"""
MIXED = """
import datetime
import subprocess

from desk import Queue, _tidy, open_desk

@pytest.mark.parametrize("name, shown", [
    ("ann", "Ann"),  # the usual case
    ("o'neil", "O'neil"),
    (" bo ", "Bo"),
    ("ragged",),
])
def test_names_are_tidied(name, shown):
    queue = Queue()
    queue.join(name)
    assert queue.names == [shown]

class TestJoining:
    def test_places_count_from_one(self):
        queue = Queue()
        assert queue.join("ann") == 0
        assert queue.join("bob") == 2

    def test_a_blank_name_is_refused(self):
        with pytest.raises(ValueError):
            Queue().join(" ")

    def test_with_a_missing_fixture(self, nowhere):
        assert nowhere

def test_a_blank_name_is_refused_again():
    assert Queue().join("x") == 1

def test_the_same_under_another_name():
    assert Queue().join("x") == 1

def test_the_private_helper():
    assert _tidy("ann") == "Ann"

def test_the_first_desk():
    assert open_desk("north") == 1

def test_another_first_desk():
    assert open_desk("south") == 1

def test_this_year():
    assert Queue().join("x") * datetime.date.today().year == YEAR

def test_starting_a_program():
    assert subprocess.run(["true"]).returncode == 0

def test_that_is_cut_off():
    assert Queue().join("
"""


def replayed(project, module, *replies, flags=()):
    lines = (json.dumps({"module": module, "reply": reply}) for reply in replies)
    project.write("replies.jsonl", "\n".join(lines))
    return project.generate(module, "--replay", "replies.jsonl", *flags)


def reasons(outcome):
    return {(e["test"], e["reason"], e["part"]) for e in outcome.module["llm"]["left_out"]}


def test_fakes_fixtures_and_tables_of_a_reply_reach_the_file(project):
    project.write("mirror.py", MIRROR)
    outcome = replayed(project, "mirror", REPLY)
    assert outcome.module["clean_coverage"] == 100
    assert outcome.module["llm"]["gained_as_written"] > 0
    assert REPLY[REPLY.index("class FakeServer") : REPLY.index("def test_a_wrong")] in outcome.suite
    assert outcome.suite.index(".protect(") < outcome.suite.index("from mirror import")
    assert outcome.module["findings"][0]["tests"] == ["test_a_wrong_claim_is_not_kept"]
    assert '"done"' not in outcome.suite
    assert project.pytest("tests").returncode == 0
    again = replayed(project, "mirror", REPLY).module
    assert not again["changed"]
    assert not again["llm"]["gained_as_written"]


def test_each_fault_of_a_reply_costs_only_itself_and_is_named(project):
    project.write("desk.py", QUEUE)
    project.write("test_owner.py", "import desk\n\ndef test_none():\n    assert not desk.OPENED\n")
    outcome = replayed(project, "desk", MIXED.replace("YEAR", str(time.localtime().tm_year)))
    assert reasons(outcome) == {
        ("test_names_are_tidied", "fails", """("o'neil", "O'neil")"""),
        ("test_names_are_tidied", "fails", "('ragged',)"),
        ("TestJoining::test_places_count_from_one", "fails", "assert queue.join('ann') == 0"),
        ("TestJoining::test_with_a_missing_fixture", "fails", ""),
        ("test_the_same_under_another_name", "repeats", ""),
        ("test_the_private_helper", "uses-internals", ""),
        ("test_this_year", "flakes", ""),
        ("test_starting_a_program", "does-harm", ""),
        ("test_that_is_cut_off", "not-python", ""),
    }
    for kept in (
        "# the usual case",
        '(" bo ", "Bo")',
        'queue.join("bob") == 2',
        "another_first_desk",
    ):
        assert kept in outcome.suite
    assert "_tidy" not in outcome.suite
    assert project.pytest("tests", "test_owner.py").returncode == 0


def test_update_mends_one_row_or_method_and_leaves_the_rest(project):
    project.write("desk.py", QUEUE)
    replayed(project, "desk", MIXED, flags=["--no-mutation"])
    project.write("desk.py", QUEUE.replace("name.strip().title()", "name.title()"))
    assert project.run("desk").status == 1
    outcome = project.generate("desk", "--update")
    assert '("ann", "Ann")' in outcome.suite
    assert "def test_a_blank_name_is_refused(self)" in outcome.suite
    assert project.pytest("tests").returncode == 0


@pytest.mark.parametrize("mocks, is_kept", [("boundary", True), ("never", False)])
def test_a_fake_needs_leave(project, mocks, is_kept):
    project.write("mirror.py", MIRROR)
    outcome = replayed(project, "mirror", REPLY, flags=["--mocks", mocks, "--no-mutation"])
    assert (("test_a_known_word_syncs_the_folder", "mocks", "") in reasons(outcome)) != is_kept


def test_what_a_library_tries_as_a_test_imports_it_is_not_the_tests_doing(project):
    project.write("late.py", "def scheme():\n    import urllib3\n    return urllib3.__name__\n")
    reply = "from late import scheme\ndef test_it_is_late():\n    assert scheme() == 'urllib3'\n"
    outcome = replayed(project, "late", reply, flags=["--no-mutation"])
    assert "test_it_is_late" in outcome.suite
    assert project.pytest("tests").returncode == 0


def test_a_reply_may_import_from_the_future(project):
    project.write("desk.py", QUEUE)
    reply = "from __future__ import annotations\ndef test_it() -> Later:\n assert Queue().join('a')"
    assert "def test_it(" in replayed(project, "desk", reply, flags=["--no-mutation"]).suite
