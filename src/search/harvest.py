"""Examples that the project already holds: doctests, docstrings, and calls made elsewhere."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from ..subject.catalogue import FUNCTION, Catalogue
from ..subject.evidence import dotted_name
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_expression, parse_tests
from .inputs.values import Values

# Harvesting comes out of the search's time, so it is bounded to a fraction of a second.
MAX_FILES_READ = 600
MAX_BYTES_PARSED = 100_000
MAX_DOCTESTS = 60
MAX_NAMED_VALUES = 600

_QUOTED = re.compile(r"""[`'"]{1,2}([^\s`'"][^`'"\n]{0,60})[`'"]""")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "venv", "build")


def harvest(values: Values) -> list[Node]:
    """Returns whole examples, and teaches `values` the single arguments that it came across."""
    catalogue = values.catalogue
    subject = catalogue.subject
    names = set(vars(subject.module))
    cases: list[Node] = []
    for text in _docstrings(subject.tree):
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
    for tree in (subject.tree, *_users(catalogue)):
        cases += _calls_in(values, tree, names if tree is subject.tree else set())
    return cases


def _docstrings(tree: ast.Module) -> Iterator[str]:
    pending: list[ast.AST] = [tree]
    for node in pending:
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            pending += node.body
            if text := ast.get_docstring(node):
                yield text


def _named_values(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Tables of examples name their values, as in `{"url": "https://..."}`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(value, ast.Constant):
                    yield str(key.value), value


def _users(catalogue: Catalogue) -> Iterator[ast.Module]:
    """The project's other files that import the target."""
    subject = catalogue.subject
    stem = re.escape(subject.name.rpartition(".")[2]).encode()
    imports = re.compile(rb"^\s*(?:from|import) [^\n]*\b" + stem + rb"\b", re.MULTILINE)
    room, files = MAX_BYTES_PARSED, MAX_FILES_READ
    if not catalogue.project.has_file(f"{subject.package_root}/any.py"):
        return
    for folder, subfolders, names in os.walk(subject.package_root):
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and s not in _SKIPPED_FOLDERS)
        for path in sorted(f"{folder}/{name}" for name in names if name.endswith(".py")):
            files -= 1
            if files < 0:
                return
            try:
                with open(path, "rb") as file:
                    source = file.read(room + 1)
                # Our own earlier output would make a rerun differ from the first run.
                if path == subject.path or b"covsearch" in source[:200] or len(source) > room:
                    continue
                if stem in source and imports.search(source):
                    room -= len(source)
                    yield ast.parse(source)
            except (OSError, SyntaxError, ValueError, RecursionError):
                continue


def _calls_in(values: Values, tree: ast.Module, names: set[str]) -> Iterator[Node]:
    catalogue = values.catalogue
    module = catalogue.subject.name
    classes = {t.owner.__name__: [t] for t in catalogue.by_name.get("__init__", ()) if t.owner}
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call):
            continue
        name = (dotted_name(node.func) or "").rpartition(".")[2]
        for target in catalogue.by_name.get(name) or classes.get(name) or ():
            slots = [parameter.name for parameter in target.signature.positional]
            given = [
                *zip(slots, node.args, strict=False),
                *((k.arg, k.value) for k in node.keywords),
            ]
            known = {s: v for s, e in given if s and (v := parse_expression(e, module, names))}
            for slot, value in known.items():
                values.suggest(slot, value)
            if target.form == FUNCTION and not target.private and len(known) == len(given) > 0:
                positional = [known[slot] for slot in slots[: len(node.args)]]
                keywords = [nodes.keyword(k.arg, known[k.arg]) for k in node.keywords if k.arg]
                call = nodes.call(Node(nodes.REF, target.reference), *positional, *keywords)
                yield nodes.case([nodes.let(None, call)])
