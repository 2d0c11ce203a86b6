"""Pythons and tools of other versions than our own. `make pythons` runs the oldest tools too."""

import ast
import json
import os
import shutil
import subprocess
import sys
import venv
from contextlib import closing
from pathlib import Path
from time import monotonic

import pytest

from covsearch.campaign.options import RunOptions
from covsearch.cli.main import main
from covsearch.commands.aim.frames import Sources
from covsearch.commands.aim.tracebacks import Frame
from covsearch.commands.repair.edits import edits_at
from covsearch.commands.repair.mending import Mending
from covsearch.commands.repair.oracle import Oracle
from covsearch.commands.repair.splicing import spliced
from covsearch.commands.tasks.slicing import Module, cut
from covsearch.common.events import Observer
from covsearch.generation.existing import run_pytest
from covsearch.subject import syntax
from covsearch.subject.locate import Target
from covsearch.verify import borrowed_tools
from support import GRADES, PATIENCE, ROOT

GENERIC = """
type Scores = list[int]

def best[T](scores: Scores, names: dict[str, T]) -> str:
    if len(scores) < 2:
        return f"{names.get("first")}"
    return "many"
"""


def python_of(version):
    python = shutil.which(f"python{version}")
    asking = [python, "-c", "import sys; print(sys.executable)"]
    variables = {**os.environ, "PYENV_VERSION": version}  # or pyenv's shim would refuse to run
    found = python and subprocess.run(asking, env=variables, capture_output=True, text=True).stdout
    return found.strip() if found else pytest.skip(f"Python {version} is not installed")


def environment_of(folder, **modules):
    venv.create(folder / "env", symlinks=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    for name, text in modules.items():
        (packages / f"{name}.py").write_text(text)
    return str(folder / "env")


def test_a_tree_survives_the_trip_from_another_interpreter():
    for source in (
        (ROOT / "src/commands/repair/edits.py").read_text(),
        "b'a', 2j, 1e999, ..., '\\ud800'",
    ):
        tree = json.loads(syntax._ask(sys.executable, source), object_hook=syntax._decoded)
        assert ast.dump(tree, True, True) == ast.dump(ast.parse(source), True, True)


def test_syntax_newer_than_ours_is_read(tmp_path):
    python = python_of("3.12")
    (path := tmp_path / "scores.py").write_text(GENERIC)
    frame = Frame("/app/scores.py", 90, "best", "if len(scores) < 2:")
    assert Sources([str(tmp_path)], python).locate(frame).first == 5
    assert "<=" in [edit.text.strip() for edit in edits_at(GENERIC, {5}, python)]
    assert (
        cut(Module("scores", GENERIC + "x = 1\n", python=python), "best").split() == GENERIC.split()
    )
    assert "type Scores" in spliced(GENERIC, "def best[T](scores, names):\n    return 1", python)
    with pytest.raises(SyntaxError, match="line 8"):
        syntax.parse(path.read_text() + "1 +\n", python)


def test_a_generic_function_is_repaired(project):
    wrong = project.write("scores.py", GENERIC.replace("< 2", "<= 2"))
    test = "from scores import best\ndef test_two(): assert best([1, 2], {}) == 'many'"
    tests, root = [str(project.write("test_scores.py", test))], str(project.root)
    oracle = Oracle(python_of("3.12"), root, path=str(wrong), roots=[root], tests=tests)
    with closing(oracle):
        mending = Mending(wrong.read_text(), oracle, Observer(), monotonic() + PATIENCE)
        patches = mending.by_edits(monotonic() + PATIENCE)
    assert GENERIC.lstrip() in [patch.source for patch in patches]


def test_a_task_is_made_of_newer_syntax(project):
    project.write("scores.py", GENERIC)
    bounds = ("--budget", "120", "--max-executions", "300", "--python", python_of("3.12"))
    outcome = project.command("tasks", "build", "scores.py", *bounds, bounds=())
    assert "scores:best: 100% of branches" in outcome.stdout, outcome.stderr


def test_versions_with_newer_syntax_are_compared(project):
    project.write("old.py", GENERIC)
    project.write("scores.py", GENERIC.replace("< 2", "< 3"))
    outcome = project.command("compare", "old.py", "scores.py", "--python", python_of("3.12"))
    assert "best differs" in outcome.stdout, outcome.stderr


def test_annotations_that_only_a_type_checker_can_evaluate(project):
    project.write(
        "money.py", "class Money:\n    def __init__(self, cents: int): self.cents = cents"
    )
    source = """
        from dataclasses import dataclass
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from money import Money

        @dataclass
        class Bill:
            total: Money
            lines: list[Money]

        def tip(bill: Bill, extra: Money | dict[str, int], percent: int):
            if percent > 20 and bill.total.cents > 100:
                return "generous"
            return "usual"
    """
    project.write("tips.py", source)
    outcome = project.generate("tips", "--python", python_of("3.14"), "--no-mutation")
    assert outcome.report["coverage"] == 100
    assert "Money(" in outcome.suite


def test_unpacking_in_comprehensions(project):
    source = """
        def merge(tables: list[dict[str, int]]):
            return {**table for table in tables if table}, [*table for table in tables]
    """
    project.write("merging.py", source)
    assert project.generate("merging", "--python", python_of("3.15")).report["coverage"] == 100


def test_tools_that_are_too_old_are_replaced(project):
    old = {"coverage": "__version__ = '7.5.4'", "pytest": "__version__ = '6.2.5'"}
    project.write("grades.py", GRADES)
    python = environment_of(project.root, **old)
    assert project.generate("grades", "--python", python, "--no-mutation").report["coverage"] == 100


def test_doctor_names_a_tool_that_does_not_work(tmp_path, capsys):
    broken = "__version__ = '7.99'\ndef Coverage(**options): raise RuntimeError('no tracer here')"
    assert main(["doctor", "--python", environment_of(tmp_path, coverage=broken)]) == 1
    (line,) = [each for each in capsys.readouterr().out.splitlines() if "failed" in each]
    assert line.startswith("Generation")
    assert "no tracer here" in line


def test_a_compiled_part_that_cannot_be_lent_is_named(tmp_path):
    (tmp_path / "hypothesis").mkdir()
    (tmp_path / "hypothesis/__init__.py").write_text("import hypothesis._native")
    (tmp_path / "hypothesis/_native.cpython-39-x86_64-linux-gnu.so").touch()
    script = (
        "from borrowed_tools import borrow\n"
        f"borrow('hypothesis', {{'hypothesis': {str(tmp_path)!r}}})"
    )
    variables = {"PYTHONPATH": os.path.dirname(borrowed_tools.__file__)}
    command = [sys.executable, "-S", "-B", "-c", script]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.stderr.endswith("linux-gnu.so is compiled for another version of Python\n")


# pytest 9 tells of a subtest only through these hooks, and the test's own report passes.
SUBTESTS = """
    import pytest

    @pytest.fixture
    def subtest(request):
        def run(check):
            call = pytest.CallInfo.from_call(check, "call")
            hooks, item = request.node.ihook, request.node
            report = hooks.pytest_runtest_makereport(item=item, call=call)
            hooks.pytest_runtest_logreport(report=report)
            if report.failed:
                hooks.pytest_exception_interact(node=item, call=call, report=report)
        return run
"""
GRADE_TEST = """
    from grades import grade

    def test_grade(subtest):
        def check():
            assert grade(90) == "A"
        subtest(check)
"""


def test_a_failing_subtest_fails_its_test(project):
    path = project.write("grades.py", GRADES)
    project.write("tests/conftest.py", SUBTESTS)
    project.write("tests/test_grades.py", GRADE_TEST)
    root, right = str(project.root), path.read_text()
    oracle = Oracle(sys.executable, root, path=str(path), roots=[root], tests=[f"{root}/tests"])
    with closing(oracle):
        for source in (right.replace(">= 90", "> 90"), right):
            (result,) = oracle.run(source, PATIENCE, monotonic() + PATIENCE)
            assert result.passed == (source == right)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pytest.ini", "[pytest]\naddopts = -x\n  --import-mode importlib\n"),
        ("pyproject.toml", '[tool.pytest.ini_options]\naddopts = ["--import-mode=importlib"]'),
    ],
)
def test_existing_tests_keep_their_import_mode_and_count_once(project, name, settings):
    project.write("grades.py", GRADES)
    project.write(name, settings)
    project.write("tests/conftest.py", SUBTESTS)
    project.write("tests/unit/test_grades.py", GRADE_TEST)
    project.write("tests/whole/test_grades.py", GRADE_TEST)
    target = Target("grades", (str(project.root),))
    options = RunOptions((), project=project.root)
    files = list(map(str, project.root.glob("tests/*/test_grades.py")))
    ran = run_pytest(options, sys.executable, [target], files, PATIENCE, 1)
    assert ran.outcomes == {"passed": 2}


def test_an_import_that_shares_a_counter(project):
    source = """
        import multiprocessing

        CALLS = multiprocessing.Value("i", 0)

        def ticket(is_urgent: bool) -> int:
            with CALLS.get_lock():
                CALLS.value += 1
            if is_urgent:
                return -CALLS.value
            return CALLS.value
    """
    project.write("tickets.py", source)
    outcome = project.generate("tickets")
    assert outcome.report["coverage"] == 100
    assert "== -1" in outcome.suite
    written = outcome.module["file"]
    again = [sys.executable, "-B", "-m", "pytest", "--keep-duplicates", written, written]
    done = subprocess.run(again, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + Path(written).read_text()
