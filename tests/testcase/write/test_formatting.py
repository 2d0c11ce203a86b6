"""The project's ruff settings shape the written file, and nothing that reads it back minds."""

import ast

import pytest

from covsearch.testcase import nodes as n
from covsearch.testcase.draft import Draft
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.write.formatting import Formatter, FormattingError
from covsearch.testcase.write.guard import has_guard
from covsearch.testcase.write.removal import without_protection
from covsearch.testcase.write.testfile import render_file

UNTIDY = "import sys, json\nfrom app import b, a\nimport os\nprint(a, b, os, sys, 'a text')\n"
TIDY = 'import os\nimport sys\n\nfrom app import a, b\n\nprint(a, b, os, sys, "a text")\n'
UNUSUAL = """
line-length = 30
target-version = "py314"
[format]
quote-style = "single"
indent-style = "tab"
line-ending = "cr-lf"
skip-magic-trailing-comma = true
"""
EXCLUDING = """
force-exclude = true
exclude = ["tests"]
[format]
quote-style = "single"
[lint]
unfixable = ["F401", "I"]
per-file-ignores = { "tests/*" = ["F401", "I"] }
"""


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def formatter(tmp_path, warnings):
    (tmp_path / "app.py").touch()
    return Formatter(tmp_path, tmp_path / "tests/generated/test_app.py", warnings.append)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", TIDY),
        ('lint.extend-select = ["ALL"]\nunsafe-fixes = true\nshow-fixes = true', TIDY),
        (EXCLUDING, TIDY.replace('"', "'")),
        ("lint.isort.force-single-line = true", TIDY.replace("a, b\n", "a\nfrom app import b\n")),
    ],
)
def test_the_projects_settings_apply(tmp_path, formatter, warnings, settings, expected):
    (tmp_path / "ruff.toml").write_text(settings)
    assert formatter.format(UNTIDY) == expected
    assert not warnings
    assert {path.name for path in tmp_path.iterdir()} == {"app.py", "ruff.toml"}


@pytest.mark.parametrize("settings", ["line-length = [", 'required-version = "==0.0.1"'])
def test_unusable_settings_give_one_warning_and_the_defaults(
    tmp_path, formatter, warnings, settings
):
    (tmp_path / "ruff.toml").write_text(f'format.quote-style = "single"\n{settings}')
    assert formatter.format(UNTIDY) == formatter.format(UNTIDY + "\n") == TIDY
    assert len(warnings) == 1
    assert "its defaults apply" in warnings[0]


def test_bad_text_is_not_blamed_on_the_settings(formatter, warnings):
    with pytest.raises(FormattingError):
        formatter.format("def (")
    assert not warnings


def test_guard_and_checks_are_found_under_unusual_settings(tmp_path, formatter):
    (tmp_path / "ruff.toml").write_text(UNUSUAL)
    case = n.case([n.let("result", n.call(n.ref("app", "grade"), n.const("x" * 30)))])
    checks = [n.Node(n.OPERATOR, "in", (n.const(c * 30), n.var("result"))) for c in "ab"]
    drafts = [
        Draft("test_grade", case, tuple(checks)),
        Draft("test_bug", case, raises=n.ref("builtins", "KeyError"), is_bug=True),
    ]
    isolation = Isolation(variables=(("MODE", "test"),))
    file = render_file("app", drafts, isolation=isolation, formatted=formatter.format)
    lines = file.text.split("\n")
    second = [lines[line - 1] for line, origin in file.lines.items() if origin == (0, 1)]
    assert second == ["\tassert (", f"\t\t'{'b' * 30}'", "\t\tin result", "\t)"]
    assert has_guard(file.text)
    shown = ast.parse(without_protection(file.text)).body
    assert [ast.unparse(each).partition("(")[0] for each in shown[1:]] == [
        "from app import grade",
        "def test_grade",
        "def test_bug",
    ]


@pytest.mark.parametrize(("target", "is_bracketed"), [("py37", False), ("py312", True)])
def test_the_syntax_suits_the_projects_oldest_python(tmp_path, target, is_bracketed):
    (tmp_path / "ruff.toml").write_text(f'target-version = "{target}"')
    text = f"with open('{'a' * 50}') as a, open('{'b' * 50}') as b: print(a, b)"
    formatted = Formatter(tmp_path, tmp_path / "test_a.py", pytest.fail).format(text)
    assert ("with (" in formatted) == is_bracketed


def test_blacks_line_length_applies(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.black]\nline-length = 20")
    formatter = Formatter(tmp_path, tmp_path / "test_a.py", pytest.fail)
    assert formatter.format("print(111111111, 222222222)").startswith("print(\n")


def test_a_rule_that_has_no_code_is_exempted_by_name_from_settings_above_the_project(tmp_path):
    (tmp_path / "ruff.toml").write_text('preview = true\nlint.select = ["ALL"]')
    (project := tmp_path / "member").mkdir()
    text = "import pytest\n@pytest.fixture(autouse=True)\ndef a(): pass\n"
    formatted = Formatter(project, project / "test_a.py", pytest.fail).format(text)
    assert "file-ignore[pytest-fixture-autouse" in formatted
