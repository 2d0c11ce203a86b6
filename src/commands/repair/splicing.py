"""Puts the code of a model's reply into a file, and leaves the rest of the file as it is."""

from __future__ import annotations

import ast
import textwrap

from ...llm_client.client import without_thinking
from ...subject.evidence import Function, definitions
from ...subject.syntax import parsed
from ...testcase.read.recovery import code_blocks
from ...testcase.verbatim import first_line
from .edits import lines_in

_IMPORT = ast.Import | ast.ImportFrom


def spliced(
    source: str, reply: str, python: str | None = None, *, is_program: bool = False
) -> str | None:
    """Functions replace their namesakes. A program, or an unparsable file, is replaced whole."""
    blocks = [
        textwrap.dedent(block).strip("\n") + "\n" for block in code_blocks(without_thinking(reply))
    ]
    ending = "\r\n" if "\r\n" in source else "\n"
    own = parsed(source, python)
    for block in reversed(blocks):  # an explanation may quote the old code first
        tree = parsed(block, python)
        if not (tree and tree.body):
            continue
        is_whole = not all(isinstance(s, ast.FunctionDef | _IMPORT) for s in tree.body)
        if own is None or (is_program and is_whole):
            return block.replace("\n", ending)
        if (changed := _with_functions(source, own, block, tree, ending)) is not None:
            return changed
    return None


def _with_functions(
    source: str, own: ast.Module, block: str, tree: ast.Module, ending: str
) -> str | None:
    known = {scope: node for scope, node in definitions(own) if "<" not in scope}
    lines, new_lines = lines_in(source), lines_in(block)
    changes: dict[tuple[int, int], str] = {}
    helpers = []
    for scope, function in definitions(tree):
        text = textwrap.dedent("".join(new_lines[function.lineno - 1 : function.end_lineno]))
        namesakes = [node for name, node in known.items() if f".{name}".endswith(f".{scope}")]
        old = known.get(scope) or (namesakes[0] if len(namesakes) == 1 else None)
        if old is not None:
            span = old.lineno - 1, old.end_lineno or 0
            if _meaning(old) == _meaning(function):
                changes[span] = "".join(lines[slice(*span)])
            else:
                indent = lines[old.lineno - 1][: old.col_offset]
                changes[span] = textwrap.indent(text, indent).replace("\n", ending)
        elif "." not in scope and not scope.startswith("test"):
            helpers.append(f"{ending * 2}{text.replace(chr(10), ending)}")
    if not changes:
        return None
    present = set(map(ast.dump, own.body))
    imports = [s for s in tree.body if isinstance(s, _IMPORT) and ast.dump(s) not in present]
    used = [s for s in imports if not any(alias.name in known for alias in s.names)]
    first = next(s for s in own.body if not isinstance(s, _IMPORT | ast.Expr))
    top = first_line(first) - 1
    for (start, end), text in sorted(changes.items(), reverse=True):
        lines[start:end] = [text]
    lines[top:top] = [ast.unparse(statement) + ending for statement in used]
    return "".join([*lines, *helpers])


def _meaning(function: Function) -> list[str]:
    return [ast.dump(part) for part in (function.args, *function.body)]
