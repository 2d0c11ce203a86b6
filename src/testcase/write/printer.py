"""Single expressions and cases as source, for prompts and findings. Lines may be long."""

from __future__ import annotations

import sys

from .. import nodes as n
from ..draft import Draft
from ..literals import as_name
from ..nodes import Node
from .expressions import Helpers, Writer
from .function import imports_for, write_function
from .imports import Imports
from .unparsing import source_of


def expression_source(node: Node) -> str:
    """One line, unless the value takes statements to build: those come first."""
    imports = Imports()
    writer = Writer(imports, Helpers(imports))
    writer.emit(writer.source(node))
    return source_of(writer.take())


def case_source(case: Node, name: str = "test_case") -> str:
    """Imports and one test function, which needs nothing else but pytest."""
    draft = Draft(as_name(name, "test"), case)
    imports = imports_for(_project(case), [draft])
    imports.claim(draft.name)
    helpers = Helpers(imports)
    # The first pass settles the imports, which the variables then keep clear of.
    write_function(draft, imports, helpers, standalone=True)
    test = write_function(draft, imports, helpers, standalone=True).text
    blocks = ["\n".join(imports.lines()), *helpers.sources(), test]
    return "\n\n\n".join(filter(None, blocks)) + "\n"


def _project(case: Node) -> str:
    modules = [part.value.partition(":")[0] for part in n.walk(case) if part.kind == n.REF]
    known = {*sys.stdlib_module_names, "pytest"}
    return next((name for name in reversed(modules) if name.partition(".")[0] not in known), "")
