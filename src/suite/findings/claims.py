"""Where a seed's author expected another value, and the docstring is on the author's side."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from time import monotonic

from ...search.link import DOCTEST, Finding, Seed
from ...search.seeds.review import disagreements
from ...subject.evidence import definitions
from ...testcase import nodes
from ..drafting import Drafter
from ..observing.scene import operation
from ..ordering import called


def upheld_claims(drafter: Drafter, seeds: Sequence[Seed], until: float) -> Iterator[Finding]:
    catalogue = drafter.catalogue
    functions = dict(definitions(catalogue.subject.tree))
    for seed in seeds:
        routine = called(catalogue, seed.case)
        text = ast.get_docstring(functions[routine.scope]) if routine else None
        if not (routine and text) or monotonic() > until:
            continue
        for each in disagreements(drafter.executor, seed):
            given = (p.value for p in nodes.walk(seed.case.last_step) if p.kind == nodes.CONST)
            is_about_it = ">>>" not in text or all(_says(text, repr(value)) for value in given)
            if is_about_it and _says(text, each.expected) and not _says(text, each.actual):
                message = f"the docstring of {routine.scope} has {each.expected}, not {each.actual}"
                check = operation(each.place, "==", dict(seed.expected)[each.place])
                yield Finding(seed.case, "Docstring", message, routine.line, DOCTEST, check=check)


def _says(text: str, value: str) -> bool:
    bare = value.strip("'\"")
    return bool(bare and re.search(rf"(?<![\w.]){re.escape(bare)}(?!\w|\.\d)", text))
