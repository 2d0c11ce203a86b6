"""The stored archive: resuming, and what happens when it is cut short, damaged or newer."""

import json
import multiprocessing
import os
import signal
import time

from covsearch.generation.store import Store
from covsearch.search.link import Discovery, Rank
from covsearch.testcase import nodes
from llm_seed.vault import SOURCE

# Written by the first release. It must stay readable.
VERSION_1 = (
    '{"format":"covsearch-archive","version":1,"module":"m"}\n'
    '{"source":"0","goals":[1],"case":["case",null,["let",null,["const",1]]]}\n'
)


def case(number):
    return nodes.case([nodes.let(None, nodes.const(number))])


def store_in(folder, warnings=None, source="source"):
    return Store(folder, "m", source, (warnings if warnings is not None else []).append)


def add(store, number, goal=None):
    store.add(
        Discovery(
            case(number), (number if goal is None else goal,), Rank(0, False, 1, 0, 1), "search"
        )
    )


def with_content(folder, content):
    store = store_in(folder, warnings := [])
    store.path.parent.mkdir()
    store.path.write_text(content)
    return store, warnings


def test_a_killed_run_is_resumed_on_changed_code(project):
    project.write("vault.py", SOURCE)
    project.write("seed.py", "unlock('swordfish')")
    options = ("--mocks", "never", "--seeds", "seed.py", "--max-executions", "100000000")
    process = project.start("vault", *options, "--no-early-stop")
    archive = project.root / ".covsearch/archive/vault.jsonl"
    while not (archive.exists() and "swordfish" in archive.read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()

    project.write("vault.py", "# moved\n" + SOURCE)
    bounds = ("--max-executions", "1500", "--jobs", "1", "--mocks", "never")
    assert project.command("generate", "vault", bounds=bounds).status == 0
    assert "swordfish" in (project.root / "tests/generated/test_vault.py").read_text()
    (project.root / "tests/generated/test_vault.py").unlink()
    assert "swordfish" not in project.generate("vault", *bounds).suite  # --fresh


def test_version_1_is_read(tmp_path):
    store, warnings = with_content(tmp_path, VERSION_1)
    assert (store.open(), warnings) == ([case(1)], [])


def test_a_cut_at_any_byte_loses_only_the_last_line(tmp_path):
    for length in range(len(VERSION_1)):
        (folder := tmp_path / str(length)).mkdir()
        store, warnings = with_content(folder, VERSION_1 + VERSION_1.split("\n")[1][: length % 60])
        add(store, 2)
        assert (store.open(), warnings) == ([case(2), case(1)], [])


def test_damage_is_named_and_kept(tmp_path):
    store, warnings = with_content(tmp_path, VERSION_1 + "\0garbage\n")
    assert store.open() == [case(1)]
    assert "is damaged" in warnings[0]
    (copy,) = store.path.parent.glob("*.damaged-*")
    assert "garbage" in copy.read_text()


def test_a_newer_store_is_left_alone(tmp_path):
    newer = VERSION_1.replace('"version":1', '"version":2')
    store, warnings = with_content(tmp_path, newer)
    assert store.open() == []
    add(store, 2)
    assert store.path.read_text() == newer
    assert "newer covsearch" in warnings[0]


def test_a_full_disk_is_a_warning(tmp_path):
    store = store_in(tmp_path, warnings := [])
    store.path.parent.mkdir()
    store.path.symlink_to("/dev/full")
    add(store, 1)
    assert "No space left" in warnings[0]


def test_only_the_latest_case_for_a_goal_is_kept(tmp_path):
    store = store_in(tmp_path)
    for number in range(5):
        add(store, number, goal=0)
    assert store.open() == [case(4)]


def write_many(folder, first):
    for number in range(first, first + 100):
        store = store_in(folder)
        store.open()
        add(store, number)


def test_two_runs_at_once_lose_nothing(tmp_path):
    context = multiprocessing.get_context("fork")
    writers = [context.Process(target=write_many, args=(tmp_path, first)) for first in (0, 100)]
    for action in ("start", "join"):
        for writer in writers:
            getattr(writer, action)()
    store = store_in(tmp_path)
    assert set(store.open()) == set(map(case, range(200)))
    assert all(map(json.loads, store.path.read_text().splitlines()))
