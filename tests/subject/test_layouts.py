"""From a path or a name to the module, its folders, and what its test file must do first."""

import os
from pathlib import Path

import pytest

from covsearch.subject.layout import Layout, imported_names
from covsearch.subject.locate import parse_target
from covsearch.verify.opening import opening_for, with_entry

CODE = "def f():\n    return 1\n"


def targets(project, text, files):
    for name, source in files.items():
        project.write(name, source)
    return parse_target(text, str(project.root))


def named(project, found):
    return [(each.module, os.path.relpath(each.roots[0], project.root)) for each in found]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["a b", "c%"]'),
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = \"'a b' c%\""),
        ("pyproject.toml", '\ufeff[tool.pytest]\r\npythonpath = ["a b", "c%"]\r\n'),
        ("pytest.toml", '[pytest]\npythonpath = ["a b", "c%"]'),
        ("pytest.ini", '[pytest]\npythonpath = "a b" c%'),
        ("tox.ini", '[tox]\n[pytest]\npythonpath =\n  "a b"\n  ./c%\n'),
        ("setup.cfg", '[tool:pytest]\npythonpath = "a b" c%'),
    ],
)
def test_pythonpath_is_read_from_each_of_pytests_files(project, name, text):
    project.write("pyproject.toml", "[project]\nname = 'x'\n")
    project.write(name, text)
    assert Layout(str(project.root)).declared == (f"{project.root}/a b", f"{project.root}/c%")


def test_only_the_file_that_pytest_would_read_counts(project):
    project.write("pytest.ini", "")
    project.write("tox.ini", "[pytest]\npythonpath = lib")
    assert Layout(str(project.root)).declared == ()


@pytest.mark.parametrize("text", ["[tool.pytest", "tool = 3", "[tool.pytest]\npythonpath = 3"])
def test_broken_settings_are_left_to_pytest(project, text):
    project.write("pyproject.toml", text)
    assert Layout(str(project.root)).declared == ()


@pytest.mark.parametrize(
    ("text", "files", "expected"),
    [
        (".", {"my-scripts/a.py": CODE, ".hidden/b.py": CODE}, [("a", "my-scripts")]),
        (".", {"lambda/a.py": CODE, "code/b.py": CODE}, [("b", "code"), ("a", "lambda")]),
        ("bin", {"bin/a.py": "import os, b", "bin/b.py": CODE}, [("a", "bin"), ("bin.b", ".")]),
        ("src", {"src/a.py": CODE}, [("a", "src")]),
        ("src/t/a.py", {"src/t/a.py": "import b", "src/t/b.py": CODE}, [("a", "src/t")]),
        (
            "src/n/t/a.py",
            {"src/n/t/a.py": "from . import b", "src/n/t/b.py": CODE},
            [("n.t.a", "src")],
        ),
        ("src/n", {"src/n/json.py": "import json"}, [("n.json", "src")]),
        ("libs", {"libs/x-y/src/acme/x/__init__.py": CODE}, [("acme.x", "libs/x-y/src")]),
        ("acme", {"acme/x/__init__.py": CODE}, [("acme.x", ".")]),
        ("s/app/a.py", {"s/app/a.py": "from app import b", "s/app/b.py": ""}, [("app.a", "s")]),
        (
            "lib/",
            {"lib/acme/x/__init__.py": CODE, "pytest.ini": "[pytest]\npythonpath = lib"},
            [("acme.x", "lib")],
        ),
    ],
)
def test_modules_get_the_names_that_import_them(project, text, files, expected):
    assert named(project, targets(project, text, files)) == expected


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (["a-1/run.py", "b-1/run.py"], ["a_1.run", "b_1.run"]),
        (["a-1/run.py", "run.py"], ["a_1.run", "run"]),
        (["a/run.py", "b/run.py"], ["a.run", "b.run"]),
        (["a/src/app/run.py", "b/src/app/run.py"], ["a.src.app.run", "b.src.app.run"]),
        (["a/src/acme/a.py", "b/src/acme/b.py"], ["acme.a", "acme.b"]),
        (["old-1/run.py", "src/run.py"], ["old_1.run", "run"]),
    ],
)
def test_modules_of_one_name_get_labels_of_their_own(project, files, labels):
    assert [each.label for each in targets(project, ".", dict.fromkeys(files, CODE))] == labels


@pytest.mark.parametrize("other", ["my-bin/calendar.py", "tests/a.py"])
def test_a_folder_that_would_hide_other_modules_is_kept_apart(project, other):
    (target,) = targets(project, "my-bin/a.py", {"my-bin/a.py": CODE, other: CODE})
    assert (target.has_namesakes, target.label) == (True, "a")


def test_a_script_named_like_a_standard_module_is_kept_apart(project):
    (target,) = targets(project, "src", {"src/calendar.py": CODE})
    assert target.has_namesakes


def test_import_lines_are_read_in_all_their_forms(project):
    source = "import a.b as c, d\nfrom .. import (e,  # f\n    g as h)\nif x:\n    from .i import *"
    found = imported_names(str(project.write("m.py", source)), "p.q")
    assert list(found) == ["a.b", "d", "p", "p.e", "p.g", "p.q.i"]


@pytest.mark.parametrize(
    ("files", "is_needed"),
    [
        ({}, True),
        ({"conftest.py": ""}, False),
        ({"tests/conftest.py": ""}, True),
        ({"tests/__init__.py": "", "tests/generated/__init__.py": ""}, False),
        ({"conftest.py": "", "pytest.ini": "[pytest]\naddopts = --import-mode=importlib"}, True),
    ],
)
def test_the_path_is_not_given_what_pytest_adds_itself(project, files, is_needed):
    (target,) = targets(project, "a.py", {"a.py": CODE, **files})
    target = target._replace(needed=target.roots)
    opening = opening_for(target, project.root / "tests/generated", str(project.root))
    assert bool(opening) == is_needed


def test_an_opening_finds_its_folder_from_the_file_and_keeps_the_order(project, monkeypatch):
    folder = 'it\'s "é" [1]'
    (target,) = targets(project, folder, {f"{folder}/a.py": CODE})
    target = with_entry(target._replace(needed=target.roots[:1]), "json")
    opening = opening_for(target, project.root / "out", str(project.root))
    monkeypatch.setattr("sys.path", path := [])
    exec(opening, {"__file__": "/moved/out/test_a.py"})
    assert path == [str(Path("/moved", folder))]
    assert opening.endswith('import_module("json")')
