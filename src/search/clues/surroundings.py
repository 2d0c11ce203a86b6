"""Prepares the world that the code looks for: files, folders, environment and standard input."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import partial

from ...execution.folders import is_inside
from ...execution.outcome import Run
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..editor import Clue, Editor

# The sandbox sets these itself, and a written test would find other values in them.
_OWN_VARIABLES = frozenset({"HOME", "TMPDIR", "PATH", "PYTHONPATH", "TZ"})


def clues(editor: Editor, run: Run, folder: str) -> Iterator[Clue]:
    given = {part.value for part in editor.case.parts if part.kind in nodes.GIVENS}
    for call in editor.trace.library_calls:
        if call.reads == "environment":
            name = call.values[1]
            if isinstance(name, str) and name.isidentifier() and name not in given | _OWN_VARIABLES:
                edit = partial(editor.give, nodes.ENV, name[:], editor.values.token())
                yield Clue(f"environment {name}", call.line, -1, edit)
        elif call.reads in ("path", "file", "folder", "glob"):
            if (path := _relative(call.values[0], folder)) and path not in given:
                yield Clue(call.reads, call.line, -1, partial(create, editor, path, call.reads))
    for name, is_write in run.touched[:4]:
        if not is_write and (path := _relative(name, folder)):
            kind = "member" if path in given or path == "." else "path"
            yield Clue(f"opened {kind}", 0, -1, partial(create, editor, path, kind))


def repair(editor: Editor, run: Run, folder: str) -> Node | None:
    """Supply the input or the file whose lack ended the run."""
    if any(refusal.kind == nodes.STDIN for refusal in run.refusals):
        return editor.give(nodes.STDIN, None, const(f"{editor.values.word()}\n"))
    if any(refusal.kind == nodes.ARGV for refusal in run.refusals):
        words = ["program", *(editor.values.word() for _ in range(editor.rng.randrange(3)))]
        return editor.give(nodes.ARGV, None, nodes.listing(map(const, words)))
    error = run.error
    while error is not None and not isinstance(error, OSError):
        error = error.__context__
    if error is None or not (path := _relative(error.filename, folder)):
        return None
    if isinstance(error, NotADirectoryError):
        return create(editor, path, "folder")
    if any(is_write and name == error.filename for name, is_write in run.touched) and "/" in path:
        return create(editor, os.path.dirname(path), "folder")
    return create(editor, path, "file")


def create(editor: Editor, path: str, kind: str) -> Node | None:
    values, rng = editor.values, editor.rng
    if kind == "glob":
        path, kind = path.replace("**", "docs").replace("*", values.word()), "file"
    if kind == "member":  # a folder was listed
        if any(part.kind == nodes.FILE and part.value == path for part in editor.case.parts):
            return None
        ending = values.constant(str) or ""
        name = values.word() + (ending if ending.startswith(".") else ".txt")
        path, kind = os.path.normpath(f"{path}/{name}"), "path"
    if kind == "folder" or (kind == "path" and rng.random() < 0.3):
        return editor.give(nodes.FOLDER, path)
    content = "" if rng.random() < 0.1 else f"{values.word()}\n"
    return editor.give(nodes.FILE, path, const(content))


def _relative(path: object, folder: str) -> str | None:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    text = os.fsdecode(path)[:]
    text = re.sub(rf"^{re.escape(os.path.dirname(folder))}/[^/]+/", "", text)
    return os.path.normpath(text) if is_inside(text) else None
