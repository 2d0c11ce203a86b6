"""Runs a task's tests against a version of its code, confined."""

from __future__ import annotations

import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic

from ...testcase.verbatim import first_line
from ..repair.edits import lines_in
from ..repair.oracle import Oracle, Result
from .slicing import function_in

MODULE = "task"  # the name under which the tests import the code
TEST_SECONDS = 3.0
SUITE_SECONDS = 60.0
EMPTY_BODY = "..."


@contextmanager
def checker(tests: str, python: str) -> Iterator[Callable[[str], list[Result]]]:
    with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
        code, file = Path(folder, f"{MODULE}.py"), Path(folder, f"test_{MODULE}.py")
        code.touch()  # the oracle puts each version in its place
        file.write_text(tests, encoding="utf-8")
        oracle = Oracle(python, folder, path=str(code), roots=[folder], tests=[str(file)])
        with closing(oracle):
            yield lambda source: oracle.run(source, TEST_SECONDS, monotonic() + SUITE_SECONDS)


def with_body(source: str, name: str, body: str, python: str | None = None) -> str:
    """The function's body replaced, apart from its docstring."""
    function, lines = function_in(source, name, python), lines_in(source)
    first = function.body[0]
    has_docstring = isinstance(getattr(getattr(first, "value", None), "value", None), str)
    if has_docstring and type(first).__name__ == "Expr":
        head = lines[: first.end_lineno]
    else:
        start = first_line(first)
        head = [*lines[: start - 1], lines[start - 1].encode()[: first.col_offset].decode()]
        while not head[-1].strip() or head[-1].lstrip().startswith("#"):
            head.pop()  # a comment may give the answer away
    indent = " " * (first.col_offset if first.lineno > function.lineno else function.col_offset + 4)
    text = textwrap.indent(textwrap.dedent(body).strip("\n"), indent)
    return "".join(["".join(head).rstrip(), "\n", text, "\n", *lines[function.end_lineno :]])
