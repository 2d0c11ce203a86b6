"""The size of a module that got no suite, from its text alone, so that a gate can count it."""

from __future__ import annotations

import ast
import os
import re
import warnings
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from ..subject.load import MAX_SOURCE_BYTES
from ..subject.locate import Target
from ..verify.counting import is_omitted
from ..verify.measure import Counting
from .choosing import Changes

_BRANCHING = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.match_case)


class Untested(NamedTuple):
    module: str
    goals: int  # lines and branches. coverage.py would take too long over hundreds of modules
    changed: int | None  # statements, with --diff


def untested(targets: list[Target], changes: Changes | None, counting: Counting) -> list[Untested]:
    counted = (t for t in targets if not is_omitted(source_of(t) or "", counting))
    return [_size(target, changes, counting) for target in counted]


def _size(target: Target, changes: Changes | None, counting: Counting) -> Untested:
    path = source_of(target)
    try:
        content = path.read_bytes() if path else b""
    except OSError:
        content = b""
    lines, branches = {n for n, line in enumerate(content.splitlines(), 1) if line.strip()}, 0
    if len(content) <= MAX_SOURCE_BYTES:  # parsing a module that was refused would take long
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree, left_out = ast.parse(content), _excluded(decode_source(content), counting)
            parts = [part for part in ast.walk(tree) if getattr(part, "lineno", 0) not in left_out]
            lines = {p.lineno for p in parts if isinstance(p, ast.stmt) and not _is_docstring(p)}
            branches = 2 * sum(isinstance(part, _BRANCHING) for part in parts)
    if changes is None:
        return Untested(target.module, len(lines) + branches, None)
    changed = changes.get(os.path.realpath(path), frozenset()) if path else frozenset()
    return Untested(target.module, len(lines) + branches, len(lines & changed))


def _excluded(source: str, counting: Counting) -> set[int]:
    from coverage.config import DEFAULT_EXCLUDE
    from coverage.misc import join_regex
    from coverage.parser import PythonParser

    pattern = join_regex(counting.excluded or DEFAULT_EXCLUDE)
    if not re.search(pattern, source, re.MULTILINE):
        return set()
    parser = PythonParser(source, exclude=pattern)
    parser.parse_source()
    return set(parser.excluded)


def source_of(target: Target) -> Path | None:
    stems = (Path(root, *target.module.split(".")) for root in (*target.roots, *target.members))
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return Path(target.file) if target.file else next(filter(Path.is_file, files), None)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
