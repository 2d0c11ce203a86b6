"""Examples that the project already holds: doctests, docs, calls made elsewhere, and samples."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ...subject.catalogue import FUNCTION, Catalogue
from ...subject.evidence import dotted_name
from ...subject.real_use import docstrings, real_use
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node
from ...testcase.read.parser import parse_expression, parse_tests
from ..sites import conforms
from ..words import is_generic, words_of
from .values import Values

# Harvesting comes out of the search's time, so it is bounded to a fraction of a second.
MAX_EXAMPLES = 150
SAMPLES_PER_FUNCTION = 3
MAX_DOCTESTS = 60
MAX_NAMED_VALUES = 600

_QUOTED = re.compile(r"""[`'"]{1,2}([^\s`'"][^`'"\n]{0,60})[`'"]""")
_PATH_WORDS = frozenset("path file filename filepath fname".split())


def harvest(values: Values) -> list[Node]:
    """Returns whole examples, and teaches `values` the single arguments that it came across."""
    catalogue = values.catalogue
    subject = catalogue.subject
    names = set(vars(subject.module))
    cases: list[Node] = []
    for text in docstrings(subject.tree):
        if ">>>" in text and len(cases) < MAX_DOCTESTS:
            parsed = parse_tests(text, subject.name, names)
            cases += parsed.cases
            for literal in parsed.literals:
                if literal.kind == nodes.CONST:
                    values.add_constant(literal.value)
        else:
            for quoted in _QUOTED.findall(text):
                values.add_constant(quoted)
    for name, expression in list(_named_values(subject.tree))[:MAX_NAMED_VALUES]:
        if node := parse_expression(expression, subject.name, ()):
            values.suggest(name, node)
    found = real_use(catalogue)
    own = (node for node in ast.walk(subject.tree) if isinstance(node, ast.Call))
    cases += [*_calls_in(values, own, names), *_calls_in(values, found.elsewhere, set())]
    prefix = f"{subject.name}:"
    direct = (
        example.case
        for example in found.calls
        if any(p.kind == nodes.REF and p.value.startswith(prefix) for p in nodes.walk(example.case))
    )
    cases += islice(direct, MAX_EXAMPLES)
    return [*dict.fromkeys(cases), *_with_samples(catalogue)]


def _with_samples(catalogue: Catalogue) -> Iterator[Node]:
    """Each function of one argument is given sample data: as a file, if it asks for a path."""
    for routine in catalogue.routines:
        required = [each for each in routine.signature.positional if each.default is NO_DEFAULT]
        if routine.form != FUNCTION or routine.private or len(required) != 1:
            continue
        name, hint = required[0][:2]
        is_path = not _PATH_WORDS.isdisjoint(words_of(name))
        for file, text in real_use(catalogue).samples[:SAMPLES_PER_FUNCTION]:
            argument = nodes.const(file if is_path else text)
            if is_path and not conforms(argument, hint):
                argument = nodes.call(nodes.ref("pathlib", "Path"), argument)
            if is_path or (is_generic(name) and conforms(argument, hint)):
                call = nodes.let(None, nodes.call(Node(nodes.REF, routine.reference), argument))
                yield nodes.case([*[Node(nodes.FILE, file, (nodes.const(text),))] * is_path, call])


def _named_values(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Tables of examples name their values, as in `{"url": "https://..."}`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(value, ast.Constant):
                    yield str(key.value), value


def _calls_in(values: Values, calls: Iterable[ast.Call], names: set[str]) -> Iterator[Node]:
    catalogue = values.catalogue
    module = catalogue.subject.name
    classes = {t.owner.__name__: [t] for t in catalogue.by_name.get("__init__", ()) if t.owner}
    for node in calls:
        name = (dotted_name(node.func) or "").rpartition(".")[2]
        for routine in catalogue.by_name.get(name) or classes.get(name) or ():
            slots = [parameter.name for parameter in routine.signature.positional]
            given = [
                *zip(slots, node.args, strict=False),
                *((k.arg, k.value) for k in node.keywords),
            ]
            known = {s: v for s, e in given if s and (v := parse_expression(e, module, names))}
            for slot, value in known.items():
                values.suggest(slot, value)
            if routine.form == FUNCTION and not routine.private and len(known) == len(given) > 0:
                positional = [known[slot] for slot in slots[: len(node.args)]]
                keywords = [nodes.keyword(k.arg, known[k.arg]) for k in node.keywords if k.arg]
                call = nodes.call(Node(nodes.REF, routine.reference), *positional, *keywords)
                yield nodes.case([nodes.let(None, call)])
