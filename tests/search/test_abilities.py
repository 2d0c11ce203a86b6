"""The quality of the search. Each run is seeded, and bounded by executions and not by time."""

import os
import subprocess
import sys
import zlib

import pytest

from search import subjects

BOUND = ("--max-executions", "12000")
REAL = ("--mocks", "never")
HARVEST = subjects.HARVEST.format(crc=zlib.crc32(b"SPRING-2291"))


def run(project, source, *options, **variables):
    project.write("subject.py", source)
    return project.generate("subject", *BOUND, "--update", "--no-mutation", *options, **variables)


@pytest.mark.parametrize(
    ("ability", "source", "options"),
    [
        ("usage", subjects.USAGE, ()),
        ("comparisons", subjects.COMPARISONS, REAL),
        ("formats", subjects.REGEX, REAL),
        ("harvest", HARVEST, REAL),
        ("world", subjects.ENVIRONMENT, REAL),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_an_ability_covers_what_the_rest_cannot(project, ability, source, options):
    assert run(project, source, *options).module["coverage"] == 100
    assert run(project, source, *options, COVSEARCH_WITHOUT=ability).module["coverage"] < 100


@pytest.mark.parametrize(
    "name",
    """DATES JSON CSV INI URL ARGPARSE SYNTAX NUMPY PANDAS PYDANTIC ATTRS FILES SEQUENCE CURVE
    LOOP PREAMBLE FORWARDED""".split(),
)
def test_real_values_are_enough(project, name):
    outcome = run(project, getattr(subjects, name), *REAL)
    assert outcome.module["coverage"] == 100
    assert "mock" not in outcome.suite.lower()


def test_a_patched_call_has_its_results_and_errors_searched(project):
    outcome = run(project, subjects.PATCHES, "--mocks", "boundary")
    assert outcome.module["coverage"] == 100
    assert "side_effect=FileNotFoundError" in outcome.suite


def test_an_annotation_is_defied_only_where_the_code_checks_the_type(project):
    outcome = run(project, subjects.TYPE_GUARDS, *REAL)
    assert outcome.module["coverage"] == 100
    assert 'reverse("")' in outcome.suite
    assert "reverse(1)" in outcome.suite
    assert "double(None)" in outcome.suite


def test_an_abstract_class_gets_a_subclass(project):
    outcome = run(project, subjects.ABSTRACT)
    assert outcome.module["coverage"] == 100
    assert "(Report):" in outcome.suite


def test_a_stub_for_something_that_never_returns_raises(project):
    outcome = run(project, subjects.STOPPING)
    assert outcome.module["coverage"] == 100
    assert "side_effect=SystemExit" in outcome.suite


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
