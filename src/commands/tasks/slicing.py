"""Cuts a function out of its module with just the definitions that it needs. Nothing is run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import NamedTuple

from ...sandbox.privacy.project import public_source
from ...subject import syntax
from ...subject.evidence import Function
from ...testcase.verbatim import first_line, names_bound, names_read
from ..repair.edits import lines_in

MAX_LINES = 400  # of a task; with more, it is about its context and not about the function
_IMPORTS = (ast.Import, ast.ImportFrom)


class Unusable(Exception):
    """The function cannot be made a task. The message says why."""


class Module(NamedTuple):
    name: str
    source: str
    path: Path | None = None  # without one, its imports cannot be followed
    python: str | None = None  # the project's, for syntax that is newer than ours


def read_module(name: str, path: Path, python: str | None = None) -> Module:
    try:
        return Module(name, public_source(path), path, python)
    except (OSError, SyntaxError, UnicodeError) as error:
        raise Unusable(f"{path.name} cannot be read: {error}") from None


def parse(source: str, python: str | None) -> ast.Module:
    try:
        return syntax.parse(source, python)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Unusable(f"it is not Python: {error}") from None


def function_in(source: str, name: str, python: str | None) -> Function:
    """`name` may be `Class.method`."""
    found: ast.AST = parse(source, python)
    for part in name.split("."):
        members = [s for s in getattr(found, "body", ()) if getattr(s, "name", "") == part]
        found = members[-1] if members else ast.Pass()
    if not isinstance(found, Function):
        raise Unusable(f"there is no function {name}")
    return found


def cut(module: Module, name: str) -> str:
    """Imports from the same project are replaced by what they import."""
    function_in(module.source, name, module.python)
    pieces = list(dict.fromkeys(_Cutter().needed(module, {name.partition(".")[0]})))
    imports = [text for text in pieces if text.startswith(("import ", "from "))]
    imports.sort(key=lambda text: "__future__" not in text)
    rest = [text for text in pieces if text not in imports]
    source = "\n\n\n".join(filter(None, ["\n".join(imports), *rest])) + "\n"
    if source.count("\n") > MAX_LINES:
        raise Unusable(f"it needs more than {MAX_LINES} lines of context")
    return source


class _Cutter:
    def __init__(self) -> None:
        self._done: set[tuple[str, str]] = set()

    def needed(self, module: Module, names: set[str]) -> Iterator[str]:
        wanted = {name for name in names if (module.name, name) not in self._done}
        body, lines = parse(module.source, module.python).body, lines_in(module.source)
        chosen: set[int] = set()
        while new := [n for n, s in enumerate(body) if n not in chosen and wanted & _changes(s)]:
            chosen.update(new)
            wanted |= {name for n in new for name in names_read(body[n])}
            wanted -= {name for home, name in self._done if home == module.name}
        self._done |= {(module.name, name) for name in wanted}
        for number, statement in enumerate(body):
            if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
                yield ast.unparse(statement)
            elif isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
                home = _home(module, statement)
                yield from self.needed(home, set(wanted)) if home else [ast.unparse(statement)]
            elif number in chosen and isinstance(statement, _IMPORTS):
                yield from self._imported(module, statement, wanted)
            elif number in chosen:
                first = first_line(statement)
                yield "".join(lines[first - 1 : statement.end_lineno]).rstrip()

    def _imported(
        self, module: Module, statement: ast.Import | ast.ImportFrom, wanted: set[str]
    ) -> Iterator[str]:
        kept = copy(statement)
        kept.names = [
            a for a in statement.names if (a.asname or a.name).partition(".")[0] in wanted
        ]
        home = _home(module, statement) if isinstance(statement, ast.ImportFrom) else None
        if home is None or any(_is_submodule(home, alias.name) for alias in kept.names):
            yield ast.unparse(kept)
            return
        yield from self.needed(home, {alias.name for alias in kept.names})
        yield from (f"{alias.asname} = {alias.name}" for alias in kept.names if alias.asname)


def _is_submodule(package: Module, name: str) -> bool:
    if package.path is None or package.path.name != "__init__.py":
        return False
    if name in names_bound(parse(package.source, package.python)):
        return False
    return package.path.with_name(f"{name}.py").is_file() or package.path.with_name(name).is_dir()


def _changes(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or whose objects it fills, as `TABLE.update(...)` does."""
    if isinstance(statement, ast.If) and "__name__" in names_read(statement.test):
        return set()
    names = names_bound(ast.Module([statement], []))
    match statement:
        case ast.Assign([ast.Attribute(owner) | ast.Subscript(owner)]):
            return names | names_read(owner)
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            return names_read(owner)
    return names


def _home(module: Module, statement: ast.ImportFrom) -> Module | None:
    """The module of the same project that the statement imports from."""
    if module.path is None:
        return None
    own = module.name.split(".") + ["__init__"] * (module.path.name == "__init__.py")
    parts = own[: -statement.level] * bool(statement.level) + (statement.module or "").split(".")
    parts = list(filter(None, parts))
    place = module.path.parents[len(own) - 1].joinpath(*parts)
    for path in (place.with_suffix(".py"), place / "__init__.py") if parts[:1] == own[:1] else ():
        if path.is_file():
            return read_module(".".join(parts), path, module.python)
    return None
