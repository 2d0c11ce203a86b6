"""A file's life after its first run, with the real command and real pytest."""

import json
import subprocess
import sys
import time

import pytest
from ruff import find_ruff_bin

from support import Project

POST = """
    def postage(grams: int) -> int:
        if grams <= 0:
            raise ValueError("a parcel must have a weight")
        return 120 if grams <= 500 else 340


    def zone(postcode: str) -> str:
        if postcode.startswith("EC"):
            return "city"
        return "mainland"
"""
HEAVY = "\n\ndef is_heavy(grams: int) -> bool:\n    return grams > 20_000\n"
MINE = "\n\ndef test_mine():  # why\n    assert zone( 'N1' )  ==  'mainland'\n"


def change(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def append(file, text):
    file.write_text(file.read_text() + text)


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("first"))
    first.write("post.py", POST)
    return first.generate("post", "--no-mutation").suite


@pytest.fixture
def files(project, committed):
    """On a colleague's clone: the source and its tests, and nothing else."""
    return project.write("post.py", POST), project.write("tests/generated/test_post.py", committed)


def test_new_tests_join_an_edited_file_and_a_deleted_one_stays_away(project, files):
    source, tests = files
    (doomed,) = (part for part in tests.read_text().split("\n\n\n") if "ValueError" in part)
    change(tests, doomed + "\n\n\n", "")
    append(tests, MINE)
    tests.write_bytes(tests.read_bytes().replace(b"\n", b"\r\n"))
    before = tests.read_bytes()
    assert "Unchanged" in project.generate("post").stdout
    assert tests.read_bytes() == before

    append(source, HEAVY)
    change(source, "must have a weight", "cannot be weightless")
    outcome = project.generate("post")
    assert all("is_heavy" in name for name in outcome.module["added"])
    assert "ValueError" not in outcome.suite
    lost = set(before.splitlines(True)) - set(tests.read_bytes().splitlines(True))
    assert lost == {b"from post import postage, zone\r\n"}
    assert list(tests.parent.glob("test_*.py")) == [tests]
    assert project.pytest("tests").returncode == 0


def test_changes_are_shown_then_accepted_but_never_in_the_owners_tests(project, files):
    source, tests = files
    append(tests, MINE)
    change(source, "must have a weight", "cannot be weightless")
    change(source, '"mainland"', '"country"')
    append(source, HEAVY)
    outcome = project.run("post")
    said = " ".join(outcome.stderr.split())
    assert outcome.status == 1
    assert "postage fails with another message (1 test)" in said
    assert "must have a weight now raises ValueError: a parcel cannot be weightless" in said
    assert "before 'mainland' now 'country'" in said
    assert "never changes (1 test) test_mine" in said
    assert "is_heavy" in outcome.suite

    before = tests.read_text()
    outcome = project.run("post", "--update")
    assert outcome.status == 1
    assert MINE in outcome.suite
    assert "returns_mainland" not in outcome.suite
    lost = [line for line in before.split("\n") if line not in outcome.suite.split("\n")]
    assert all("mainland" in line or "weight" in line or "# covsearch" in line for line in lost)
    assert project.pytest("tests", "-k", "not mine").returncode == 0


def test_tests_of_what_is_gone_are_named_and_removed(project, files):
    source, tests = files
    change(source, "def zone(", "def region(")
    change(source, 'raise ValueError("a parcel must have a weight")', "return 0")
    outcome = project.run("post")
    assert "zone is gone" in outcome.stderr
    assert "now    0" in outcome.stderr
    outcome = project.generate("post", "--update")
    assert "removed test_zone" in outcome.stdout
    assert "zone" not in tests.read_text()
    assert outcome.module["coverage"] == 100
    assert project.pytest("tests").returncode == 0


def test_a_fixture_that_sets_what_is_gone_is_mended(project):
    text = "SEEN = []\ndef note(word: str) -> int:\n    SEEN.append(word)\n    return len(word)\n"
    source = project.write("notes.py", text)
    assert "SEEN" in project.generate("notes").suite
    source.write_text(text.replace("SEEN", "WORDS"))
    assert "a fixture sets what is gone" in project.run("notes").stderr
    assert project.generate("notes", "--update").module["coverage"] == 100
    assert project.pytest("tests").returncode == 0


def test_an_unclean_test_gives_way_to_a_clean_one(project):
    text = """
        import hashlib
        def _prize(points: int) -> int:
            return points * 2
        def claim(word: str) -> int:
            if hashlib.md5(word.encode()).hexdigest().startswith("15b29ffd"):
                return _prize(21)
            return 0
    """
    project.write("prizes.py", text)
    project.write("seed.txt", "_prize(4)")
    first = project.generate("prizes", "--mocks", "never", "--seeds", "seed.txt")
    assert "_prize(" in first.suite
    project.write("seed.txt", "claim('swordfish')")
    second = project.generate("prizes", "--mocks", "never", "--seeds", "seed.txt")
    assert second.module["replaced"]
    assert "_prize(" not in second.suite
    assert second.module["clean_coverage"] == 100


def test_an_edit_during_the_run_is_kept(project, files):
    source, tests = files
    append(source, HEAVY + "def stuck(word: str):\n    if hash(word) == 1:\n        return 1\n")
    running = project.start("post", "--no-early-stop", "--max-executions", 20_000)
    archive = project.root / ".covsearch/archive/post.jsonl"
    while not archive.exists() and running.poll() is None:  # by then the file has been read
        time.sleep(0.01)
    append(tests, MINE)
    suite = project.finish(running).suite
    assert MINE in suite
    assert "is_heavy" in suite


def test_a_file_with_conflict_markers_is_left_alone(project, files):
    _, tests = files
    append(tests, "<<<<<<< HEAD\n")
    before, outcome = tests.read_bytes(), project.run("post", "--update")
    assert outcome.status == 1
    assert "test_post.py stays as it is: it is not valid Python" in outcome.stderr
    assert [file.read_bytes() for file in tests.parent.glob("test_*.py")] == [before]


def test_only_changed_modules_get_a_turn_and_a_gone_ones_file_goes(project):
    project.write("shop/__init__.py", "")
    sources = [project.write(f"shop/{name}.py", POST) for name in "abc"]
    bounds = ("--budget", "60", "--no-mutation", "--report", "report.json")

    def searched(*flags):
        outcome = project.command("generate", "shop", *flags, bounds=bounds)
        modules = json.loads((project.root / "report.json").read_text())["modules"]
        return outcome, [each["module"] for each in modules if each["seconds"]]

    assert searched()[1] == ["shop.a", "shop.b", "shop.c"]
    append(sources[0], HEAVY)
    assert searched()[1] == ["shop.a"]
    sources[2].unlink()
    outcome, modules = searched()
    assert (outcome.status, modules) == (1, [])
    assert "shop.c is gone" in outcome.stderr
    assert searched("--update")[0].status == 0
    assert not (project.root / "tests/generated/test_shop_c.py").exists()


def test_the_file_passes_the_projects_own_checks_and_uses_its_fixture(project):
    settings = """
        [tool.ruff]
        lint.select = ["ALL"]
        format.quote-style = "single"
        [tool.mypy]
        strict = true
        [tool.pytest.ini_options]
        testpaths = ["tests/unit"]
    """
    project.write("pyproject.toml", settings)
    project.write("tests/unit/test_nothing.py", "")
    basket = """
        class Basket:
            def __init__(self, owner: str, items: int) -> None:
                self.items = items
            def total(self) -> int:
                return 3 * self.items
    """
    source = project.write("shop.py", basket)
    fixture = """
        import pytest
        from shop import Basket
        @pytest.fixture
        def full_basket():
            return Basket("Ada", 7)
    """
    project.write("tests/conftest.py", fixture)
    project.write(
        "seed.txt", "def test_total_is_three_an_item():\n assert Basket('Ada', 7).total()"
    )
    outcome = project.generate("shop", "--seeds", "seed.txt")
    assert "(full_basket)" in outcome.suite
    assert "it is outside its `testpaths`" in outcome.stdout
    append(source, HEAVY)
    assert "is_heavy" in project.generate("shop").suite
    ruff, mypy = find_ruff_bin(), (sys.executable, "-m", "mypy")
    for command in ([ruff, "check"], [ruff, "format", "--diff"], mypy):
        done = subprocess.run(
            [*command, "tests/generated"], cwd=project.root, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout


def test_a_test_that_now_hangs_hides_no_other_tests_coverage(project, files):
    source, _ = files
    change(source, 'return "city"', "while True: pass")
    outcome = project.run("post", "--no-mutation")
    assert "now    it hung" in outcome.stderr
    assert outcome.module["added"] == []


def test_only_the_check_of_a_lost_attribute_goes(project):
    text = (
        "class Tin:\n    def __init__(self, size: int):\n        self.a, self.b = size, size + 1\n"
    )
    source = project.write("tins.py", text)
    before = project.generate("tins", "--no-mutation").suite
    source.write_text(text.replace("self.b", "self.c"))
    lost = set(before.split("\n")) - set(project.generate("tins", "--update").suite.split("\n"))
    assert lost and all(".b == " in line for line in lost)
