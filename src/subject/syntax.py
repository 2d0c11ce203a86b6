"""Parses the project's source in the supervisor, whose Python may be older than the project's.

What ours cannot parse goes to the project's interpreter, which runs this file as a script and
sends the tree back as JSON. It only parses: none of the project's code is run.
"""

from __future__ import annotations

import ast
import json
import subprocess
import sys
from functools import cache, lru_cache
from typing import Any

PARSING_SECONDS = 20.0  # the largest module that covsearch accepts takes a few
REMEMBERED_SOURCES = 64  # callers parse one text several times


def parse(source: str, python: str | None) -> ast.Module:
    """Raises what `ast.parse` does. Newer nodes can be walked, but not unparsed or compiled."""
    try:
        return ast.parse(source)
    except SyntaxError:
        answer = _ask(python, source) if python and python != sys.executable else None
        if not answer:
            raise
    found = json.loads(answer, object_hook=_decoded)
    if isinstance(found, list):
        raise SyntaxError(found[0], ("<unknown>", found[1], None, None))
    assert isinstance(found, ast.Module)
    return found


def parsed(source: str, python: str | None) -> ast.Module | None:
    try:
        return parse(source, python)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(REMEMBERED_SOURCES)
def _ask(python: str, source: str) -> bytes | None:
    command, text = [python, "-I", "-S", __file__], json.dumps(source).encode()
    try:
        done = subprocess.run(command, input=text, capture_output=True, timeout=PARSING_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout


def _encoded(value: object) -> dict[str, object]:
    if not isinstance(value, ast.AST):  # bytes, a complex number or `...`
        return {"literal": "..." if value is ... else repr(value).replace("infj", "1e999j")}
    kind = type(value)
    names = (*kind._fields, *kind._attributes)
    parts = {name: getattr(value, name, None) for name in names}
    return {"node": [kind.__name__, kind.__bases__[0].__name__, kind._fields], **parts}


def _decoded(data: dict[str, Any]) -> object:
    if "literal" in data:
        return ast.literal_eval(data["literal"])
    name, base, fields = data.pop("node")
    kind = _node_class(name, base, tuple(fields))
    node = kind.__new__(kind)
    vars(node).update(data)
    # Fields that we lack, such as type parameters, are walked too. Empty ones are left out, so
    # that a piece of this tree is dumped like the same piece from our own parser.
    newer = [field for field in fields if field not in kind._fields and data[field]]
    vars(node)["_fields"] = (*kind._fields, *newer)
    return node


@cache
def _node_class(name: str, base: str, fields: tuple[str, ...]) -> type[ast.AST]:
    known: type[ast.AST] | None = getattr(ast, name, None)
    return known or type(name, (getattr(ast, base, ast.AST),), {"_fields": fields})


if __name__ == "__main__":
    try:
        json.dump(ast.parse(json.load(sys.stdin)), sys.stdout, default=_encoded)
    except SyntaxError as error:
        json.dump([error.msg, error.lineno], sys.stdout)
