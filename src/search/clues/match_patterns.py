"""Makes a value that a `case` pattern matches."""

from __future__ import annotations

import ast
from functools import partial
from typing import Any

from ...subject.evidence import dotted_name
from ...subject.references import SCALARS, lookup
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..editor import Editor


def matching(editor: Editor, pattern: ast.pattern, subject: object) -> Node:
    """A dictionary that failed to match keeps its other keys: an earlier line may need them."""
    wanted, site = _example(editor, pattern), editor.site_of(subject)
    if not (site and site.node.kind == wanted.kind == nodes.DICT):
        return wanted
    keys = [pair.children[0] for pair in wanted.children]
    return nodes.extended(wanted, *(p for p in site.node.children if p.children[0] not in keys))


def _example(editor: Editor, pattern: ast.pattern) -> Node:
    values, example = editor.values, partial(_example, editor)

    def value_of(node: ast.expr) -> Any:
        name = dotted_name(node)
        return lookup(editor.catalogue.subject.module, name) if name else ast.literal_eval(node)

    if isinstance(pattern, ast.MatchValue):
        return values.literal(value_of(pattern.value))
    if isinstance(pattern, ast.MatchSingleton):
        return const(pattern.value)
    if isinstance(pattern, ast.MatchOr):
        return example(editor.rng.choice(pattern.patterns))
    if isinstance(pattern, ast.MatchAs) and pattern.pattern:
        return example(pattern.pattern)
    if isinstance(pattern, ast.MatchSequence):
        return nodes.listing(map(example, pattern.patterns))
    if isinstance(pattern, ast.MatchMapping):
        keys = [values.literal(value_of(key)) for key in pattern.keys]
        return nodes.mapping(zip(keys, map(example, pattern.patterns), strict=True))
    if isinstance(pattern, ast.MatchClass):
        cls = value_of(pattern.cls)
        if cls in SCALARS or not (pattern.patterns or pattern.kwd_patterns):
            return values.of_class(cls)
        keywords = map(nodes.keyword, pattern.kwd_attrs, map(example, pattern.kwd_patterns))
        return nodes.call(values.literal(cls), *map(example, pattern.patterns), *keywords)
    return values.token()
