"""A module's text as coverage.py sees it: logical lines, and which of them count."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from types import CodeType

# What coverage.py leaves out when it is not configured otherwise.
_EXCLUDED = re.compile(
    r"#\s*(pragma|PRAGMA)[:\s]?\s*(no|NO)\s*(cover|COVER)"
    r"|^[ \t]*(((async )?def .*?)?[\])]+(\s*->.*?)?:\s*)?\.\.\.[ \t]*(#|$)"
    r"|^[ \t]*if (typing\.)?TYPE_CHECKING:",
    re.MULTILINE,  # a stub's `...` may stand on the line below its `def`
)
_BLANK = (tokenize.NL, tokenize.COMMENT, tokenize.ENDMARKER)


class Source:
    """`text` has "\\n" line ends; `code` is that text compiled without probes."""

    def __init__(self, text: str, code: CodeType) -> None:
        self._lines = text.split("\n")
        self._spans: dict[int, tuple[int, int]] = {}
        self.excluded: set[int] = set()
        self._scan(text)
        # The compiler knows best which statements are dead or need no code.
        lines = (line for each in codes_in(code) for _, _, line in each.co_lines() if line)
        self.counted = set(map(self.first, lines)) - self.excluded

    def first(self, line: int) -> int:
        """The first physical line of the logical line that holds `line`."""
        return self._spans.get(line, (line, line))[0]

    def last(self, line: int) -> int:
        return self._spans.get(line, (line, line))[1]

    def exclude_if_hollow(self, line: int, body: list[ast.stmt]) -> None:
        """Like an `else`, a `case _` does not count when nothing in it does."""
        lines = range(body[0].lineno, (body[-1].end_lineno or 0) + 1)
        if self.counted.isdisjoint(lines) and not self.excluded.isdisjoint(lines):
            self.excluded.add(self.first(line))
            self.counted.discard(self.first(line))

    def segment(self, node: ast.expr | ast.pattern) -> str:
        """The source of a node, on one line."""
        if node.end_lineno != node.lineno:
            return ast.unparse(node)
        line = self._lines[node.lineno - 1].encode()  # columns count UTF-8 bytes
        return line[node.col_offset : node.end_col_offset].decode(errors="replace")

    def _scan(self, text: str) -> None:
        marked = _matching_lines(text)
        depth = first = 0
        excluded_depth: int | None = None
        decorators: list[int] = []
        for token in tokenize.generate_tokens(io.StringIO(text + "\n").readline):
            if token.type == tokenize.INDENT:
                depth += 1
            elif token.type == tokenize.DEDENT:
                depth -= 1
            elif token.type == tokenize.NEWLINE and first:
                last = token.start[0]
                self._spans.update(dict.fromkeys(range(first, last + 1), (first, last)))
                # An exclusion takes in the suite below it, and a definition's decorators.
                if excluded_depth is not None and depth <= excluded_depth and not decorators:
                    excluded_depth = None
                if excluded_depth is None and not marked.isdisjoint(range(first, last + 1)):
                    excluded_depth = depth
                if excluded_depth is not None:
                    self.excluded.update(decorators, [first])
                decorates = self._lines[first - 1].lstrip().startswith("@")
                decorators = [*decorators, first] if decorates else []
                first = 0
            elif not first and token.type not in _BLANK and token.type != tokenize.NEWLINE:
                first = token.start[0]


def _matching_lines(text: str) -> set[int]:
    lines: set[int] = set()
    line, position = 1, 0
    for match in _EXCLUDED.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.update(range(line, line + match.group().count("\n") + 1))
    return lines


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """It, and that of every function and class inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)
