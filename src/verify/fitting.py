"""What the project's pytest set-up means for a new file: its fixtures, and what it collects."""

from __future__ import annotations

import ast
import os
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from ..subject.layout import pytest_setting
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from ..testcase.write.imports import FIXTURES

# pytest's own defaults.
_FILES = ["test_*.py", "*_test.py"]
_PASSED_OVER = "*.egg .* _darcs build CVS dist node_modules venv {arch}".split()


def own_fixtures(module: str, project: Path, file: Path) -> dict[str, Node]:
    """What each plain fixture in reach of the file returns, where that is one call of a name."""
    found: dict[str, Node] = {}
    for folder in reversed([each for each in file.parents if each.is_relative_to(project)]):
        with suppress(OSError, SyntaxError, ValueError):
            body = ast.parse((folder / "conftest.py").read_bytes()).body
            imports = [each for each in body if isinstance(each, ast.Import | ast.ImportFrom)]
            for function in (each for each in body if isinstance(each, ast.FunctionDef)):
                found.pop(function.name, None)  # the nearer one counts
                if (
                    value := _returned(function, imports, module)
                ) and function.name not in FIXTURES:
                    found[function.name] = value
    return found


def _returned(
    function: ast.FunctionDef, imports: list[ast.Import | ast.ImportFrom], module: str
) -> Node | None:
    decorators = [ast.unparse(each).removesuffix("()") for each in function.decorator_list]
    if decorators not in (["pytest.fixture"], ["fixture"]) or function.args.args:
        return None
    match function.body[ast.get_docstring(function) is not None :]:
        case [ast.Return(ast.Call() as call)]:
            text = "\n".join([*map(ast.unparse, imports), f"made = {ast.unparse(call)}"])
            for case in parse_tests(text, module, ()).cases:
                if len(case.children) == 1 and case.children[0].kind == nodes.LET:
                    return case.children[0].children[0]
    return None


def why_uncollected(project: Path, folder: Path) -> str | None:
    """Why a plain `pytest` in the project would not run a generated file in this folder."""

    def setting(name: str, are_paths: bool = False) -> list[str]:
        return pytest_setting(str(project), name, are_paths)

    if not folder.is_relative_to(project):
        return "it is outside the project"
    if not any(fnmatch("test_module.py", each) for each in setting("python_files") or _FILES):
        return "its `python_files` do not include test_*.py"
    places = [folder, *(each for each in folder.parents if each.is_relative_to(project))]
    roots = setting("testpaths", True)
    starts = [place for place in places if any(fnmatch(str(place), root) for root in roots)]
    if roots and not starts and any(map(os.path.exists, roots)):
        return "it is outside its `testpaths`"
    skipped, words = setting("norecursedirs") or _PASSED_OVER, setting("addopts")
    ignored = " ".join(words).replace("--ignore ", "--ignore=").split()
    for place in places[: places.index(starts[0]) if starts else -1]:
        relative = str(place.relative_to(project))
        if any(fnmatch(name, each) for each in skipped for name in (place.name, relative)):
            return f"its `norecursedirs` pass over {relative}"
        if {f"--ignore={relative}", f"--ignore={relative}/"}.intersection(ignored):
            return f"its `addopts` ignore {relative}"
    return None
