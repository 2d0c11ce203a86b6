"""Ordinary modules whose import needs something that covsearch can supply."""

from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from covsearch.subject.locate import find_spec

SCRIPT = """
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("{}", type=int, default=3)
    args = parser.parse_args()

    def shorten(line: str) -> str:
        return line if len(line) <= args.width else line[: args.width]
"""


@pytest.mark.parametrize("argument", ["width", "--width"])
def test_a_script_that_parses_its_arguments_as_it_is_imported_gets_tests(project, argument):
    project.write("tool.py", SCRIPT.format(argument))
    outcome = project.generate("tool")
    assert 'with patch("sys.argv", ["tool"' in outcome.suite
    assert project.pytest(outcome.module["file"]).returncode == 0


def test_a_module_that_was_compiled_in_place_is_read_from_its_source(tmp_path):
    (tmp_path / "grid.py").touch()
    (tmp_path / f"grid{EXTENSION_SUFFIXES[0]}").touch()
    assert find_spec("grid", [str(tmp_path)]).origin == str(tmp_path / "grid.py")
