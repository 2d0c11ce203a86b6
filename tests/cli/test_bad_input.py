"""Bad input: status 2, a cause and a remedy, no traceback, nothing written."""

import pytest

from support import GRADES


def assert_refused(project, arguments, *words):
    before = project.files()
    outcome = project.run(*arguments)
    assert outcome.status == 2
    assert len(outcome.stderr.splitlines()) <= 2, outcome.stderr
    for word in words:
        assert word in outcome.stderr
    assert project.files() == before
    assert not outcome.report
    assert not list(project.temporary.iterdir())


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ndef f(:\n", ["syntax error", "broken.py:2"]),
        ("import absent_library\n", ["absent_library", "broken.py:1", "--python"]),
        ("import sys\nsys.exit(3)\n", ["exits while it is imported", "broken.py:2"]),
        ("import os\nos._exit(3)\n", ["exited with status 3"]),
        ("import ctypes\nctypes.string_at(0)\n", ["SIGSEGV"]),
        ("import os\nos.environ['DATABASE_URL']\n", ["KeyError", "DATABASE_URL"]),
        ("import os; os.system('true')\n", ["sandbox refuses", "os.system"]),
        ("raise ValueError('\\x1b[2J')\n", ["\\x1b[2J"]),
    ],
)
def test_a_module_that_cannot_be_imported(project, source, words):
    project.write("broken.py", source)
    assert_refused(project, ["broken"], *words)


def test_an_import_that_hangs(project):
    project.write("stuck.py", "import time\ntime.sleep(1000)\n")
    assert_refused(project, ["stuck", "--budget", "8"], "did not finish", "stuck.py:2")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent"], ["no module named absent"]),
        (["absent/file.py"], ["no file or folder absent/file.py"]),
        (["my.script.py"], ["cannot be imported"]),
        (["sys"], ["no Python source"]),
        (["grades:absent"], ["absent"]),
        (["grades:"], ["after the colon"]),
        (["grades", "--python", "absent/python"], ["--python absent/python"]),
        (["grades", "--python", "./not-python"], ["cannot run a worker", "--python"]),
        (["grades", "--output", "grades.py/out"], ["Cannot write", "--output"]),
        (["grades", "--report", "."], ["Cannot write", "--report"]),
        (["grades", "--base-url", "http://localhost/v1"], ["--model"]),
    ],
)
def test_bad_arguments(project, arguments, words):
    project.write("grades.py", GRADES)
    project.write("my.script.py", GRADES)
    project.write("not-python", "#!/bin/sh\nexit 0\n").chmod(0o755)
    assert_refused(project, arguments, *words)


@pytest.mark.parametrize("option", [("--budget", "0"), ("--budget", "nan"), ("--jobs", "0")])
def test_bad_numbers(project, option):
    outcome = project.run("grades", *option)
    assert outcome.status == 2
    assert f"argument {option[0]}: must be" in outcome.stderr
