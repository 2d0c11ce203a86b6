"""Single expressions and cases as source, for prompts and findings."""

from __future__ import annotations

import ast
import sys

from .. import nodes as n
from ..draft import Draft
from ..literals import as_name
from ..nodes import Node
from .expressions import Helpers, Writer
from .function import function_lines, imports_for
from .imports import Imports
from .layout import Layout, format_statements
from .layout_expressions import expression
from .wrapping import flat


def expression_source(node: Node) -> str:
    """One line, unless the value takes statements to build: those come first."""
    imports = Imports()
    writer = Writer(imports, Helpers(imports))
    text = flat(expression(ast.parse(writer.source(node), mode="eval").body))
    return "\n".join([*(line.text for line in Layout().block(writer.take())), text])


def case_source(case: Node, name: str = "test_case") -> str:
    """Imports and one test function, which needs nothing else but pytest."""
    draft = Draft(as_name(name, "test"), case)
    imports = imports_for(_project(case), [draft])
    imports.claim(draft.name)
    helpers = Helpers(imports)
    # The first pass settles the imports, which the variables then keep clear of.
    function_lines(draft, imports, helpers, standalone=True)
    test = [line.text for line in function_lines(draft, imports, helpers, standalone=True)]
    blocks = [imports.lines(), *map(format_statements, helpers.sources()), test]
    return "\n\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _project(case: Node) -> str:
    modules = [part.value.partition(":")[0] for part in n.walk(case) if part.kind == n.REF]
    known = {*sys.stdlib_module_names, "pytest"}
    return next((name for name in reversed(modules) if name.partition(".")[0] not in known), "")
