"""A percentage counts the modules that got no suite, and says what it is of."""

import pytest

from covsearch.generation.untested import untested
from covsearch.subject.locate import Target
from covsearch.verify.fitting import why_uncollected
from covsearch.verify.measure import Counting
from support import GRADES

BROKEN = "import absent_library\n" + "".join(f"x{n} = {n}\n" for n in range(9))


def test_a_module_that_does_not_load_counts_as_uncovered(project):
    project.write("school/__init__.py", "")
    project.write("school/grades.py", GRADES)
    project.write("school/broken.py", BROKEN)
    flags = ("--fail-under", 90, "--markdown", "summary.md", "--html", "page", "--no-mutation")
    outcome = project.run("school", *flags)
    assert outcome.status == 1
    assert (outcome.report["coverage"], outcome.report["total_coverage"]) == (100, 50)
    basis = "of the lines and branches of 2 modules, 1 of them with no suite"
    for text in (
        outcome.stderr,
        *((project.root / f).read_text() for f in ("summary.md", "page/index.html")),
    ):
        assert basis in text
        assert "50.0" in text
    assert "10  no suite could be made for school.broken. Install absent_library," in outcome.stdout


def test_a_module_with_nothing_to_test_is_not_blamed_on_the_search(project):
    project.write("about.py", '__version__ = "1.0"\n')
    outcome = project.run("about")
    assert "there is nothing to call or check in about." in outcome.stdout


@pytest.mark.parametrize(
    ("text", "goals", "changed"), [('"""Doc."""\nif a:\n  b\n', 4, 1), ("def (\n\nx\n", 2, 2)]
)
def test_an_untested_module_is_measured_from_its_text(tmp_path, text, goals, changed):
    (file := tmp_path / "app.py").write_text(text)
    changes = {str(file.resolve()): frozenset({1, 3})}
    (found,) = untested([Target("app", (str(tmp_path),))], changes, Counting())
    assert (found.goals, found.changed) == (goals, changed)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("", None),
        ("testpaths = tests", None),
        ("testpaths = src", "testpaths"),
        ("python_files = *_test.py", "python_files"),
        ("norecursedirs = gen*", "norecursedirs"),
        ("addopts = --ignore tests/generated", "addopts"),
    ],
)
def test_a_folder_that_pytest_passes_over_is_known(tmp_path, setting, said):
    (tmp_path / "src").mkdir()
    (tmp_path / "pytest.ini").write_text(f"[pytest]\n{setting}\n")
    reason = why_uncollected(tmp_path, tmp_path / "tests/generated")
    assert said in reason if said else reason is None
