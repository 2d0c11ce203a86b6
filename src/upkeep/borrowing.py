"""Variants of an owner's tests as a file of their own, which borrows the owner's set-up."""

from __future__ import annotations

import ast
import builtins
import os
import re
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

from ..breeding.messages import Variant
from ..testcase.literals import quoted
from ..testcase.verbatim import names_bound, names_read
from ..testcase.write.guard import BORROWING_MODULE
from .suite_file import SuiteFile

# pytest runs these for each test of a file, though no test names them.
_UNNAMED = (
    "setup_module teardown_module setup_function teardown_function setUpModule tearDownModule"
)


def further_name(owner: str) -> str:
    """For the class that holds the variants of that one's tests."""
    return f"{owner.rpartition('.')[2]}Further"


class Borrower:
    """Imports are repeated. Fixtures, helpers and base classes are only named, and never copied."""

    def __init__(self, source: Path, home: Path) -> None:
        """`source` is the owner's test file, and `home` is ours."""
        self._source, self._home = source, home
        with tokenize.open(source) as file:
            self._tree = ast.parse(file.read())
        self._modules: dict[str, Path] = {}

    def file_of(self, variants: Sequence[Variant]) -> SuiteFile:
        tests = "\n\n\n".join(self._tests(variants))
        tree = ast.parse(tests)
        given = {part.arg for part in ast.walk(tree) if isinstance(part, ast.arg)}
        read = names_read(tree) - given
        imports = [line for each in variants for line in each.needs]
        borrowed = [*self._fixtures(variants)]
        for statement in self._tree.body:
            for name in sorted(names_bound(statement) & {*read, *_UNNAMED.split()}):
                if line := self._import_of(statement, name):
                    imports.append(line)
                elif not any(each.startswith(f"{name} = ") for each in borrowed):
                    borrowed.append(f"{name} = {self._name_of(self._source)}.{name}")
        stars = (s for s in self._tree.body if "*" in names_bound(s))
        known = {*names_bound(self._tree), *names_bound(tree, nested=True), *vars(builtins)}
        for name in (
            sorted(read - known - {*self._modules, "set_up_of", "pytest"}) if any(stars) else ()
        ):
            borrowed.append(f"{name} = {self._name_of(self._source)}.{name}")
        imports += ["import pytest"] * ("pytest" in read)
        used = ["module_at"] * bool(self._modules) + ["set_up_of"] * ("set_up_of" in read)
        imports += [f"from {BORROWING_MODULE} import {', '.join(used)}"] * bool(used)
        modules = [
            f"{name} = module_at(__file__, {quoted(os.path.relpath(path, self._home.parent))})"
            for name, path in self._modules.items()
        ]
        head = "\n".join([*dict.fromkeys(imports), "", *modules, *dict.fromkeys(borrowed)])
        return SuiteFile(f"{head}\n\n\n{tests}\n")

    def _tests(self, variants: Sequence[Variant]) -> Iterator[str]:
        marks = "".join(f"@{ast.unparse(each)}\n" for each in self._marks())
        for owner in dict.fromkeys(each.owner for each in variants):
            sources = [each.source for each in variants if each.owner == owner]
            if owner:
                base = f"set_up_of({self._name_of(self._source)}.{owner})"
                methods = indent("\n\n".join(sources), "    ")
                yield f"{marks}class {further_name(owner)}({base}):\n{methods}"
            else:
                yield from (marks + source for source in sources)

    def _marks(self) -> list[ast.expr]:
        values = (
            s.value
            for s in self._tree.body
            if isinstance(s, ast.Assign) and names_bound(s) == {"pytestmark"}
        )
        return [mark for value in values for mark in getattr(value, "elts", [value])]

    def _fixtures(self, variants: Sequence[Variant]) -> Iterator[str]:
        """Those of a conftest.py above our file are visible as they are."""
        for _, file, attribute in (fixture for each in variants for fixture in each.fixtures):
            path = Path(file)
            if not (path.name == "conftest.py" and path.parent in self._home.parents):
                yield f"{attribute} = {self._name_of(path)}.{attribute}"

    def _import_of(self, statement: ast.stmt, name: str) -> str:
        """Empty if it would not work from our folder."""
        if not isinstance(statement, ast.Import | ast.ImportFrom) or vars(statement).get("level"):
            return ""
        aliases = [each for each in statement.names if name in names_bound(each)]
        top = (getattr(statement, "module", None) or aliases[0].name).partition(".")[0]
        folder = self._source.parent
        is_beside = (folder / f"{top}.py").exists() or (folder / top).is_dir() or top == folder.name
        return (
            ""
            if is_beside
            else ast.unparse(type(statement)(**{**vars(statement), "names": aliases}))
        )

    def _name_of(self, path: Path) -> str:
        stem = (
            f"{path.parent.name}_{path.stem}" if path.stem in ("conftest", "tests") else path.stem
        )
        name = "_" + re.sub(r"\W", "_", stem)
        self._modules[name] = path
        return name
