"""Text from a model, a doctest or an existing suite to cases. None of it is ever run here."""

from __future__ import annotations

import ast
import math
import re
import threading
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import NamedTuple

from .. import nodes as n
from ..nodes import Node, is_literal
from ..write.guard import is_protection
from .conversion import Converter, Inexpressible
from .drives import is_printed_helper
from .flattening import flat_tests
from .reader import read_test
from .recovery import code_blocks, ends_unclosed, parsed, statements
from .scope import Scope

# A model that never stops must not stall the run: these are several times any useful reply.
MAX_CHARACTERS = 200_000
MAX_CASES = 200
MAX_LITERALS = 300
_QUOTED_OR_NUMBER = re.compile(r"""b?"[^"\n]{0,200}"|b?'[^'\n]{0,200}'|-?\b\d{1,30}(?:\.\d+)?\b""")
_WARNINGS_LOCK = threading.RLock()


class Parsed(NamedTuple):
    cases: list[Node]
    literals: list[Node]
    # A case's index, an expression to evaluate after its last step, and the text's value for it.
    expectations: list[tuple[int, Node, Node]]
    error: str  # why there are no cases


def parse_tests(
    text: str, module: str, names: Collection[str], *, header: str = "", deadline: float = math.inf
) -> Parsed:
    """`names` are the module's globals; `header` is a `def` line that the text may continue."""
    result = Parsed([], [], [], "")
    text = text[:MAX_CHARACTERS]
    with _quietly():
        blocks = code_blocks(text)
        body: list[ast.stmt] = []
        try:
            body = [s for block in blocks for s in statements(block, header)]
            _read(
                [s for s in body if not (is_printed_helper(s) or is_protection(s))],
                module,
                names,
                result,
                deadline,
            )
            if result.expectations and ends_unclosed(blocks[-1]):
                result.expectations.pop()  # perhaps only the start of the value that was meant
            error = "" if result.cases else _complaint(blocks, body)
        except Exception as failure:  # whatever the text, the caller keeps what was read so far
            error = "" if result.cases else f"the text could not be read: {failure!r}"
        return result._replace(literals=_literals(body, "" if result.cases else text), error=error)


def parse_expression(tree: ast.expr, module: str, names: Collection[str]) -> Node | None:
    """None if it has free variables, or if nodes cannot express it."""
    try:
        return Converter(Scope(module, names, guessing=False)).node(tree)
    except (Inexpressible, RecursionError):
        return None


@contextmanager
def _quietly() -> Iterator[None]:
    """The compiler warns about odd escapes. The filters are global, hence the lock."""
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


def _read(
    body: Sequence[ast.stmt], module: str, names: Collection[str], result: Parsed, deadline: float
) -> None:
    seen: set[object] = set()
    for count, test in enumerate(flat_tests(body, names)):
        read = read_test(test.body, Scope(module, names, guessing=True))
        for case, expectations in read:
            if (key := _identity(case)) not in seen and len(seen) < MAX_CASES:
                seen.add(key)
                result.expectations.extend((len(result.cases), *item) for item in expectations)
                result.cases.append(case)
        if max(count, len(seen)) >= MAX_CASES or monotonic() > deadline:
            return


def _identity(node: Node) -> object:
    """Nodes alone would take 1, 1.0 and True for the same."""
    return node, tuple(type(part.value) for part in n.walk(node))


def _literals(body: Sequence[ast.stmt], hopeless: str) -> list[Node]:
    trees: list[ast.AST] = [*body]
    trees += filter(None, map(parsed, _QUOTED_OR_NUMBER.findall(hopeless)[:MAX_LITERALS]))
    converter = Converter(Scope("", (), guessing=False))
    found: dict[object, Node] = {}
    for part in (part for tree in trees for part in ast.walk(tree)):
        if isinstance(part, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Set | ast.Dict):
            with suppress(Inexpressible, RecursionError):
                if is_literal(node := converter.node(part)):
                    found[_identity(node)] = node
        if len(found) >= MAX_LITERALS:
            break
    return list(found.values())


def _complaint(blocks: Sequence[str], body: Sequence[ast.stmt]) -> str:
    if not any(block.strip() for block in blocks):
        return "the text is empty"
    if not body:
        try:
            ast.parse(blocks[0].strip())
        except SyntaxError as error:
            return f"no Python was found: {error.msg} (line {error.lineno})"
        except (ValueError, RecursionError, MemoryError):
            return "no Python was found"
    return "no statement calls anything that is defined or imported"
