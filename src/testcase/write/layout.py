"""Statements to lines, laid out as `ruff format` would."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .layout_expressions import (
    arguments,
    expression,
    outermost,
    parameters,
    symbol,
    targets,
    unparenthesized,
)
from .wrapping import Doc, Group, brackets, commas, flat, parentheses_if_broken, wrap

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Line(NamedTuple):
    text: str
    mark: int | None = None


@dataclass
class Layout:
    marks: Mapping[ast.stmt, int] = field(default_factory=dict)  # passed on to their own lines
    paragraphs: Sequence[ast.stmt] = ()  # statements that follow an empty line

    def block(self, body: Sequence[ast.stmt], depth: int = 0) -> list[Line]:
        lines: list[Line] = []
        for index, tree in enumerate(body):
            apart = isinstance(tree, _DEFINITIONS) or tree in self.paragraphs
            if index and (apart or _ends_in_definition(body[index - 1])):
                lines.append(Line(""))
            suite: Sequence[ast.stmt] = ()
            for header, following in _clauses(tree):
                if suite and _ends_in_definition(suite[-1]):
                    lines.append(Line(""))
                suite = following
                lines += [Line(text, self.marks.get(tree)) for text in wrap(header, depth)]
                if isinstance(tree, _DEFINITIONS) and _is_ellipsis(suite):
                    lines[-1] = Line(f"{lines[-1].text} ...")
                    continue
                if suite and isinstance(suite[0], _DEFINITIONS) and type(tree) not in _DEFINITIONS:
                    lines.append(Line(""))
                lines += self.block(suite, depth + 1)
        return lines


def format_statements(source: str, depth: int = 0) -> list[str]:
    return [line.text for line in Layout().block(ast.parse(source).body, depth)]


def _is_ellipsis(suite: Sequence[ast.stmt]) -> bool:
    match suite:
        case [ast.Expr(ast.Constant(value))]:
            return value is ...
    return False


def _ends_in_definition(tree: ast.stmt) -> bool:
    if isinstance(tree, _DEFINITIONS):
        return True
    suites = [getattr(tree, name, []) for name in ("finalbody", "orelse", "handlers", "body")]
    return any(_ends_in_definition(suite[-1]) for suite in list(filter(None, suites))[:1])


def _clauses(tree: ast.stmt) -> Iterator[tuple[Doc, Sequence[ast.stmt]]]:
    prefix = "async " if type(tree).__name__.startswith("Async") else ""
    for decorator in getattr(tree, "decorator_list", ()):
        yield ["@", unparenthesized(decorator)], ()
    match tree:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            items = parameters(tree.args)
            inside = commas(items) if len(items) == 1 else Group(commas(items))
            signature = brackets("(", inside, ")") if items else "()"
            returns = f" -> {flat(expression(tree.returns))}" if tree.returns else ""
            yield [f"{prefix}def {tree.name}", signature, returns, ":"], tree.body
        case ast.ClassDef():
            bases = arguments(tree.bases, tree.keywords) if tree.bases or tree.keywords else ""
            yield [f"class {tree.name}", bases, ":"], tree.body
        case ast.With() | ast.AsyncWith():
            yield [f"{prefix}with ", _with_items(tree.items), ":"], tree.body
        case ast.For() | ast.AsyncFor():
            loop: Doc = [f"{prefix}for ", targets(tree.target), " in ", outermost(tree.iter), ":"]
            yield loop, tree.body
        case ast.While():
            yield ["while ", outermost(tree.test), ":"], tree.body
        case ast.If():
            yield ["if ", outermost(tree.test), ":"], tree.body
            while len(tree.orelse) == 1 and isinstance(tree.orelse[0], ast.If):
                tree = tree.orelse[0]
                yield ["elif ", outermost(tree.test), ":"], tree.body
        case ast.Try():
            yield "try:", tree.body
            for handler in tree.handlers:
                caught: Doc = [" ", unparenthesized(handler.type)] if handler.type else ""
                name = f" as {handler.name}" if handler.name else ""
                yield ["except", caught, name, ":"], handler.body
        case _:
            yield from ((line, ()) for line in _simple(tree))
            return
    for word, suite in (("else:", "orelse"), ("finally:", "finalbody")):
        if getattr(tree, suite, None):
            yield word, getattr(tree, suite)


def _with_items(items: Sequence[ast.withitem]) -> Doc:
    form = unparenthesized if len(items) == 1 else expression
    docs: list[Doc] = [
        [
            form(item.context_expr),
            f" as {flat(expression(item.optional_vars))}" if item.optional_vars else "",
        ]
        for item in items
    ]
    return docs if len(docs) == 1 else parentheses_if_broken(commas(docs))


def _simple(tree: ast.stmt) -> Sequence[Doc]:
    match tree:
        case ast.Expr(ast.Call() as value):
            return [unparenthesized(value)]
        case ast.Expr(value):
            return [outermost(value)]
        case ast.Assign(names, value):
            return [[*([targets(name), " = "] for name in names), outermost(value)]]
        case ast.AugAssign(target, operator, value):
            return [[targets(target), f" {symbol(operator)}= ", outermost(value)]]
        case ast.AnnAssign(target, annotation, ast.expr() as value):
            return [[targets(target), ": ", flat(expression(annotation)), " = ", outermost(value)]]
        case ast.Assert(test, message):
            return [["assert ", outermost(test), [", ", outermost(message)] if message else ""]]
        case ast.Return(ast.expr() as value):
            return [["return ", outermost(value)]]
        case ast.Raise(ast.expr() as error, cause):
            return [
                [
                    "raise ",
                    unparenthesized(error),
                    [" from ", unparenthesized(cause)] if cause else "",
                ]
            ]
        case ast.Delete(names):
            return [["del ", ", ".join(flat(expression(name)) for name in names)]]
    return ast.unparse(tree).split("\n")
