"""Many modules: choosing them, sharing the budget, and passing together."""

import subprocess
import sys

import pytest
from coverage import CoverageData

from support import GRADES

FAST = ("--no-mutation", "--jobs", "2")


@pytest.fixture
def shop(project):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/grades.py", GRADES)
    project.write("src/shop/labels.py", "def label(n):\n    return f'#{n}'\n")
    project.write("src/shop/migrations/m1.py", "def up():\n    return 1\n")
    project.write("src/shop/tests/helpers.py", "def help():\n    return 1\n")


def modules(outcome):
    return [module["module"] for module in outcome.report["modules"]]


def git(project, *arguments):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    subprocess.run(["git", *who, *arguments], cwd=project.root, check=True, capture_output=True)


def test_a_module_that_cannot_be_imported_does_not_stop_the_rest(project, shop):
    project.write("src/shop/broken.py", "import absent_library")
    project.write("src/shop/legacy/old.py", "def old():\n    return 1\n")
    outcome = project.generate("src/", *FAST, "--exclude", "legacy")
    assert modules(outcome) == ["shop.grades", "shop.labels"]
    (failure,) = outcome.report["failures"]
    assert failure["module"] == "shop.broken"
    assert "absent_library" in failure["reason"]


def test_modules_that_the_budget_does_not_reach_are_named(project, shop):
    outcome = project.generate("shop", "--budget", "0.5")
    assert outcome.report["unreached"] == ["shop.labels"]
    assert "The budget was spent before shop.labels" in outcome.stdout
    assert project.generate("shop", "--budget", "0.5").report["unreached"] == ["shop.grades"]


def test_what_a_shared_pytest_imported_earlier_still_counts_as_covered(project, shop):
    project.write("src/shop/__init__.py", "from . import grades, labels, prices")
    project.write("src/shop/prices.py", "RATE = 2\ndef price(n: int):\n    return RATE * n\n")
    project.write("conftest.py", "import shop.labels")
    report = project.generate("src/", "--no-mutation").report
    assert [(each["coverage"], each["clean_coverage"]) for each in report["modules"]] == [
        (100, 100)
    ] * 3
    assert not report["warnings"]
    assert not list(project.temporary.iterdir())


def test_shards_divide_the_modules(project, shop):
    parts = [project.generate("shop", *FAST, "--shard", f"{n}/3").report for n in (1, 2, 3)]
    found = [module["module"] for part in parts for module in part.get("modules", ())]
    assert sorted(found) == ["shop.grades", "shop.labels"]


def test_names_that_would_clash_get_files_of_their_own(project):
    project.write("a/b_c.py", "def one():\n    return 1\n")
    project.write("a_b/c.py", "def two():\n    return 2\n")
    files = {project.generate(name, *FAST).module["file"] for name in ("a.b_c", "a_b.c")}
    assert len(files) == 2


def test_a_test_that_another_file_upsets_is_taken_out(project):
    project.write("app/__init__.py", "")
    source = "HOOKS = []\ndef count():\n    return len(HOOKS)\ndef name():\n    return 'hooks'\n"
    project.write("app/hooks.py", source)
    project.write("app/plugin.py", "from . import hooks\nhooks.HOOKS.append(1)\nON = True\n")
    outcome = project.generate("app", *FAST, "--mocks", "never")
    assert outcome.module["missing_lines"] == [3]
    for command in (["pytest"], ["ruff", "check", "--no-cache"], ["ruff", "format", "--check"]):
        command = [sys.executable, "-m", *command, "tests"]
        assert subprocess.run(command, cwd=project.root, capture_output=True).returncode == 0


def test_a_pull_request_gets_tests_for_its_changes_alone(project, shop):
    git(project, "init", "-b", "main")
    git(project, "add", ".")
    git(project, "commit", "-m", "start")
    assert "No module is left" in project.generate("--diff", "main").stdout

    added = "\ndef curve(n: int) -> int:\n    if n * n < 0:\n        return 0\n    return n + 5\n"
    with (project.root / "src/shop/grades.py").open("a") as file:
        file.write(added)
    outputs = ("--markdown", "summary.md", "--coverage-file", "data")
    outcome = project.run("--diff", "main", *FAST, *outputs, "--fail-under", "80")
    assert (outcome.status, modules(outcome)) == (1, ["shop.grades"])
    assert "Coverage is 75.00%, below 80%" in outcome.stderr
    assert "curve(" in outcome.suite
    assert "grade(" not in outcome.suite
    assert "75.0% of changed lines" in (project.root / "summary.md").read_text()
    (data := CoverageData(str(project.root / "data"))).read()
    assert {9, 11} <= set(data.lines(outcome.module["source"]))
    assert "git merge-base failed" in project.run("--diff", "absent").stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [("x = 1\n" * 800_000, "more than 4 MB"), ("x = " + "1 + " * 50_000 + "1", "too deeply")],
    ids=["size", "nesting"],
)
def test_a_module_beyond_a_limit_is_refused(project, source, message):
    project.write("huge.py", source)
    outcome = project.run("huge")
    assert outcome.status == 2
    assert message in outcome.stderr
