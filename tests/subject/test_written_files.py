"""Written files pass under a plain pytest, with nothing added to its path."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import GRADES

QUICK = ("--no-mutation", "--max-executions", "600")
REPORT = """
    from helpers import Item

    def label(item: Item) -> str:
        import marks
        return marks.MARK if item.size > 3 else "small"
"""
HELPERS = "import dataclasses\n@dataclasses.dataclass\nclass Item:\n    size: int\n"


def assert_passes(project, *arguments):
    """The `pytest` command, unlike `python -m pytest`, does not put the project on the path."""
    command = [Path(sys.executable).with_name("pytest"), "-q", *arguments]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ran = subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def ruff(project, *arguments):
    command = [sys.executable, "-m", "ruff", *arguments, "--no-cache", "tests/generated"]
    return subprocess.run(command, cwd=project.root).returncode


@pytest.mark.parametrize(("name", "adds_path"), [("circular-imports", True), ("monorepo", False)])
def test_applications(project, name, adds_path):
    shutil.copytree(Path(__file__).with_name("apps") / name, project.root, dirs_exist_ok=True)
    case = json.loads((project.root / "case.json").read_text())
    outcome = project.generate(case["target"], "--no-mutation")
    assert outcome.module["coverage"] >= case["min_coverage"]
    assert (outcome.suite.count("sys.path") > 1) == adds_path  # one is for the guard
    sorting = ("--select", "I,F401", "--config", "lint.isort.force-sort-within-sections=true")
    assert ruff(project, "check", "--fix", "--ignore-noqa", *sorting) == 0
    assert_passes(project)


def test_scripts_of_one_name_test_themselves_and_leave_the_owners_tests_alone(project):
    for folder in ("my-scripts", "tools/daily"):
        project.write(f"{folder}/report.py", REPORT)
        project.write(f"{folder}/helpers.py", HELPERS)
        project.write(f"{folder}/marks.py", f"MARK = {folder!r}\n")
    owners = """
        import sys
        sys.path.append("my-scripts")
        import report
        def test_mine():
            assert report.label(report.Item(9)) == "my-scripts"
    """
    project.write("tests/test_mine.py", owners)
    arguments = (".", *QUICK, "--exclude", "helpers", "--exclude", "marks", "--mocks", "never")
    outcome = project.generate(*arguments)
    assert not outcome.report["warnings"]
    for module in outcome.report["modules"]:
        folder = Path(module["source"]).parent.relative_to(project.root)
        assert f'== "{folder}"' in Path(module["file"]).read_text()
    assert [module["coverage"] for module in outcome.report["modules"]] == [100, 100]
    assert ruff(project, "check") == ruff(project, "format", "--check") == 0
    project.root = project.root.rename(project.root.with_name("moved"))
    assert_passes(project)


def test_a_script_whose_name_is_no_identifier_is_imported_by_that_name(project):
    project.write(
        "scripts/01-label.py", "def label(n: int):\n    return 'many' if n > 1 else 'one'\n"
    )
    outcome = project.generate("scripts", *QUICK)
    assert Path(outcome.module["file"]).name == "test_scripts_01_label.py"
    assert "script.label(" in outcome.suite
    assert_passes(project)


def test_odd_characters_in_the_project_and_the_output(project):
    project.root = project.root.rename(project.root.with_name("[work] sh*p é?"))
    project.write("src/größe.py", GRADES)
    project.write("out [1] ü/conftest.py", "")
    mine = "import größe\ndef test_b():\n    assert größe.grade(1) == 'B'\n"
    existing = project.write("mine [2]/test_mine.py", mine)
    outcome = project.generate("src", *QUICK, "--output", "out [1] ü", "--existing", existing)
    assert 0 < outcome.module["coverage_before"] < 100
    existing.unlink()
    assert (outcome.module["coverage"], outcome.report["warnings"]) == (100, [])
    assert "Run: python -m pytest . -k 'test_größe.py'" in outcome.stdout
    assert_passes(project, ".", "-k", "test_größe.py")


@pytest.mark.parametrize(
    "command", [("reach", "lettings/rent.py:8"), ("strategies", "lettings.rent:amount_due")]
)
def test_other_commands_import_as_generate_does(project, command):
    project.root = project.root / "[x] é"
    shutil.copytree(Path(__file__).with_name("apps") / "circular-imports", project.root)
    outcome = project.command(*command, "--max-executions", "600")
    assert outcome.status == 0, outcome.stderr
    assert_passes(project, ".")
