"""What a written file says so that its tests do no harm outside the sandbox.

Its opening calls on `covsearch_guard.py`, which stands once beside it and refuses what is harmful.
Its `isolated` fixture points the module's own paths and settings away from the real world.
"""

from __future__ import annotations

import ast
import re
from pathlib import Path

from .. import nodes
from ..isolation import Isolation, in_test_folder
from ..literals import quoted
from .expressions import Helpers, Writer
from .fixtures import autouse_fixture
from .imports import Imports
from .unparsing import INDENT

GUARD_MODULE = "covsearch_guard"
BORROWING_MODULE = "covsearch_borrowing"  # for tests that use the set-up of the owner's
SHARED_MODULES = {
    name: Path(__file__).with_name(f"{name}.py") for name in (GUARD_MODULE, BORROWING_MODULE)
}
REFUSAL = "A generated test may not do this"  # how the guard's messages begin
UNGUARDED = "unguarded"  # the guard's fixture that frees a test
GUARD_IMPORTS = ("import sys", "from importlib import import_module", "from pathlib import Path")

_DEFERRING = "Start the project's own fixture after tmp_path, which it would hinder."
_ISOLATED = "Give each test its own folders and settings in place of the real ones."
# A call, since a tool that sorts imports would move an import statement above the first line.
_FIND_GUARD = "sys.path.append(str(Path(__file__).parent))"
_CALL_GUARD = re.compile(rf"""^import_module\(\s*["']{GUARD_MODULE}["']\s*\)\.protect\(""", re.M)
_HARMLESS_IMPORTS = (*GUARD_IMPORTS, "import os", "import pkgutil", "import pytest")


def guard_call(module: str) -> str:
    """It needs `GUARD_IMPORTS`."""
    call = f"import_module({quoted(GUARD_MODULE)}).protect(globals(), {quoted(module)})"
    return f"{_FIND_GUARD}\n{call}"


def protected_preamble(preamble: str, module: str) -> str:
    """The statements that come before a file's imports. The guard is up before any of them acts."""
    lines = preamble.split("\n")
    imports = dict.fromkeys([*GUARD_IMPORTS, *(x for x in lines if x in _HARMLESS_IMPORTS)])
    rest = "\n".join(line for line in lines if line not in imports).strip()
    return "\n\n".join(filter(None, ["\n".join(imports), guard_call(module), rest]))


def protecting_blocks(isolation: Isolation, imports: Imports) -> list[str]:
    """The definitions that a file needs. They go last: the tests matter more."""
    blocks = [
        f"@{imports.name('pytest:fixture')}\ndef {name}(tmp_path, {name}):\n"
        f'{INDENT}"""{_DEFERRING}"""\n{INDENT}return {name}'
        for name in isolation.deferred
    ]
    if isolation.variables or isolation.entries or isolation.overrides:
        blocks.append(_isolated(isolation, Writer(imports, Helpers(imports))))
    return blocks


def protected(text: str, module: str, preamble: str, isolation: Isolation) -> str:
    """A file of tests that someone else wrote, with our protection, ready for formatting."""
    tree = ast.parse(text)
    bound = {part.id for part in ast.walk(tree) if isinstance(part, ast.Name)}
    imports = Imports(module, reserved=bound - {"os", "pytest", "re", "sys"})
    blocks = protecting_blocks(isolation, imports)
    return "\n".join([protected_preamble(preamble, module), *imports.lines(), text, *blocks])


def has_guard(text: str) -> bool:
    return bool(_CALL_GUARD.search(text))


def is_guard_call(statement: ast.stmt) -> bool:
    """Either of its two statements."""
    text = ast.unparse(statement) if isinstance(statement, ast.Expr) else ""
    return text == _FIND_GUARD or has_guard(text)


def is_protection(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef):
        return ast.get_docstring(statement) in (_ISOLATED, _DEFERRING)
    return is_guard_call(statement)


def _isolated(isolation: Isolation, writer: Writer) -> str:
    for name, value in isolation.variables:
        patch = writer.fixture("monkeypatch")
        if value is None:
            writer.emit(f"{patch}.delenv({quoted(name)}, raising=False)")
        else:
            writer.emit(f"{patch}.setenv({quoted(name)}, {quoted(value)})")
    for folder in isolation.folders:
        writer.emit(f"({writer.source(in_test_folder(folder))}).mkdir(exist_ok=True)")
    for path, schema in dict(entry[1:] for entry in isolation.entries if entry.schema).items():
        closing, connect = map(writer.imports.name, ("contextlib:closing", "sqlite3:connect"))
        script = quoted(f"PRAGMA synchronous = OFF; {schema}")
        opened = f"{closing}({connect}({writer.source(in_test_folder(path))}))"
        writer.emit(f"with {opened} as database: database.executescript({script})")
    for override in isolation.overrides:
        owner, key, value = map(
            writer.source, (override.owner, nodes.const(override.key), override.value)
        )
        how = "setitem" if override.is_item else "setattr"
        writer.emit(f"{writer.fixture('monkeypatch')}.{how}({owner}, {key}, {value})")
        if override.is_connection:
            writer.emit(
                f"{writer.fixture('request')}.addfinalizer({writer.source(override.place)}.close)"
            )
    return autouse_fixture("isolated", _ISOLATED, writer)
