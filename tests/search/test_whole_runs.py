"""What the search covers only with the real sandbox or real pytest around it."""

import os
import subprocess
import sys

import pytest

from search import subjects

BOUND = ("--max-executions", "12000")
REAL = ("--mocks", "never")


def run(project, source, *options):
    project.write("subject.py", source)
    return project.generate("subject", *BOUND, "--update", "--no-mutation", *options)


def test_a_patched_call_has_its_results_and_errors_searched(project):
    outcome = run(project, subjects.PATCHES, "--mocks", "boundary")
    assert outcome.module["coverage"] == 100
    assert "side_effect=FileNotFoundError" in outcome.suite


def test_a_base_that_cannot_be_made_is_patched(project):
    project.write("base.py", "class Base:\n    def __init__(self):\n        open('/no/such', 'w')")
    source = "from base import Base\nclass Cache(Base):\n    def key(self, n): return n + 1"
    assert "base.Base.__init__" in run(project, source).suite


@pytest.mark.parametrize(
    "source", [subjects.COMMAND_LINE, subjects.ENVIRONMENT], ids=["argv", "env"]
)
def test_no_test_depends_on_how_pytest_was_started(project, source):
    outcome = run(project, source, *REAL)
    assert outcome.module["coverage"] == 100
    command = [sys.executable, "-m", "pytest", outcome.module["file"]]
    options = {"cwd": project.root, "env": {**os.environ, "SHOP_LANGUAGE": "fr"}}
    assert subprocess.run(command, capture_output=True, **options).returncode == 0


def test_module_state_does_not_leak_between_tests(project):
    outcome = run(project, subjects.COUNTER, *REAL)
    assert outcome.module["coverage"] == 100
    assert outcome.module["verification"]["dropped_tests"] == 0
    twice = [sys.executable, "-m", "pytest", "--keep-duplicates", *[outcome.module["file"]] * 2]
    assert subprocess.run(twice, cwd=project.root, capture_output=True).returncode == 0
