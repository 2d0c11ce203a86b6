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


def test_a_collaborator_that_is_refused_only_at_first_is_done_without(project):
    registry = """
        import os
        class Registry:
            plugins = None
            def __init__(self):
                if Registry.plugins is None and not hasattr(os, "has_looked"):
                    os.has_looked = True
                    try:
                        os.mkdir("/no-such-plugins")
                    except OSError:
                        pass
    """
    project.write("shop/registry.py", registry)
    source = """
        from shop.registry import Registry
        def price(registry: Registry, grams: int) -> int:
            return 120 if grams < 500 else 340
    """
    project.write("shop/post.py", source)
    project.write("shop/__init__.py", "")
    assert project.generate("shop.post", "--no-mutation").module["coverage"] == 100
