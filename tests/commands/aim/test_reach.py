import subprocess
import sys

import pytest

from llm_seed.loopback import Server, says
from llm_seed.vault import SOURCE

MAZE = """
    def walk(steps: list[int]) -> int:
        # a comment
        total = 0
        for step in steps:
            if step > 100:
                total += 1
            elif step < 0:
                total -= 1
            else:
                total *= 2
        if total == 3:
            return -1
        if total * total < 0:
            return -2
        return total

    def islands(grid: list[list[int]], n: int) -> bool:
        if n < 4 or len(grid) != n or any(len(row) != n for row in grid):
            return False
        return True
"""


@pytest.fixture(autouse=True)
def _maze(project):
    project.write("maze.py", MAZE)


def reach(project, *arguments):
    return project.command("reach", "--max-executions", "20000", *arguments)


def only_file(project):
    (file,) = (project.root / "tests/generated").glob("test_*.py")
    return file


@pytest.mark.parametrize(
    ("place", "check"),
    [("maze.py:12", "== -1"), ("maze:11->12", "== -1"), ("maze.py:20", "is True")],
)
def test_one_passing_test_is_written(project, place, check):
    assert reach(project, place).status == 0
    text = only_file(project).read_text()
    assert (text.count("def test_"), f"assert result {check}" in text) == (1, True)
    command = [sys.executable, "-m", "pytest", only_file(project)]
    assert subprocess.run(command, cwd=project.root, capture_output=True).returncode == 0


def test_a_path_is_followed_in_order(project):
    assert reach(project, "maze.py", "--path", "5,4,9,4,7,4,5").status == 0
    steps = only_file(project).read_text().partition("[")[2].partition("]")[0].split(",")
    kinds = ["high" if n > 100 else "low" if n < 0 else "mid" for n in map(int, steps)]
    assert kinds == ["high", "mid", "low", "high"]


def test_a_miss_shows_the_closest_input_and_what_blocked_it(project):
    outcome = reach(project, "maze.py:14")
    assert outcome.status == 1
    assert "Blocked at line 13: `total * total < 0` must be true" in outcome.stdout
    assert "With the closest input: 0 < 0" in outcome.stdout
    assert "walk([" in outcome.stdout
    assert not (project.root / "tests").exists()


def test_the_model_is_asked_about_the_place(project):
    project.write("vault.py", SOURCE)
    with Server(says('unlock("swordfish")')) as server:
        asking = ("--model", "m", "--base-url", server.url, "--max-executions", "300000")
        assert reach(project, "vault.py:15", "--mocks", "never", *asking).status == 0
    assert "def unlock" in server.last_words()[0]
    assert "swordfish" in only_file(project).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["maze.py:2"], "The nearest lines that do: 1, 3, 4."),
        (["maze.py:3->4"], "Line 3 does not branch"),
        (["maze.py:11->15"], "It leads to 12 and 13."),
        (["maze.py:11-"], "the shell took > for a redirection"),
        (["maze.py", "--path", "4,6"], "Line 6 does not begin a branch or a loop"),
        (["maze.py:12", "--via", "run"], "nothing to call that is named run"),
        (["absent.py:1"], "There is no file"),
    ],
)
def test_a_bad_place_is_refused(project, arguments, message):
    outcome = reach(project, *arguments)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_a_variable_is_set_before_the_import_and_in_the_test(project):
    source = "import os\nZONE = os.environ['SHOP_ZONE']\ndef zone():\n    return ZONE"
    project.write("zoned.py", source)
    assert reach(project, "zoned.py:4", "--env", "SHOP_ZONE=north").status == 0
    command = [sys.executable, "-m", "pytest", only_file(project)]
    assert subprocess.run(command, cwd=project.root, capture_output=True).returncode == 0
