"""Puts probes into expressions: atomic conditions, watched values, lambdas, comprehensions."""

from __future__ import annotations

import ast
from typing import NamedTuple

from . import emit
from .goals import LINE, OPERAND, Goal
from .ledger import Ledger
from .sites import LINK, WATCH, Condition, Sites, Watch

_OPERATORS: dict[type[ast.cmpop], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}

# Calls whose arguments show the search what shape of input the code expects.
# fmt: off
WATCHED_METHODS = frozenset({
    "split", "rsplit", "splitlines", "partition", "rpartition", "startswith", "endswith", "find",
    "rfind", "index", "count", "replace", "strip", "lstrip", "rstrip", "removeprefix",
    "removesuffix", "join", "get", "pop", "setdefault", "isdigit", "isdecimal", "isnumeric",
    "isalpha", "isalnum", "isupper", "islower", "isspace", "isidentifier", "match", "fullmatch",
    "search", "findall", "finditer", "sub", "subn", "fromisoformat", "isnan", "isinf", "isfinite",
})
WATCHED_FUNCTIONS = frozenset({
    "len", "int", "float", "hasattr", "getattr", "callable", "list", "tuple", "next", "iter",
    "enumerate", "zip", "str", "repr",
})
# fmt: on

_Ids = tuple[int, ...]
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Decision(NamedTuple):
    """A rewritten condition, with the goals that end it and that push it each way."""

    node: ast.expr
    ends_true: _Ids
    ends_false: _Ids
    for_true: _Ids = ()
    for_false: _Ids = ()


class Expressions(ast.NodeTransformer):
    def __init__(self, ledger: Ledger, sites: Sites) -> None:
        self._ledger = ledger
        self._sites = sites
        self._scope = ""
        self._after: _Ids = ()
        self._in_function = False  # what runs only at import has no input to search for
        self._in_fstring = False

    def enter(self, scope: str, statement: int) -> None:
        """Name the statement that the next expressions belong to."""
        self._scope, self._after, self._in_function = scope, (statement,), bool(scope)

    def value(self, node: ast.expr) -> ast.expr:
        rewritten: ast.expr = self.visit(node)
        return rewritten

    def test(self, node: ast.expr) -> Decision:
        """Rewrite an expression of which only the truth is used."""
        return self._decide(node, tested=True)

    def consumed(self, what: str, node: ast.expr, target: ast.expr) -> ast.expr:
        """Rewrite a value that is iterated over or unpacked into `target`."""
        parts = target.elts if isinstance(target, (ast.Tuple, ast.List)) else []
        starred = any(isinstance(part, ast.Starred) for part in parts)
        return self._watch(Watch(what, node.lineno, len(parts), starred), self.value(node))

    def defaults(self, args: ast.arguments) -> None:
        args.defaults = [self.value(default) for default in args.defaults]
        args.kw_defaults = [default and self.value(default) for default in args.kw_defaults]

    def text(self, node: ast.expr) -> str:
        # Positions inside f-strings are unreliable before Python 3.12.
        return ast.unparse(node) if self._in_fstring else self._ledger.source.segment(node)

    def _decide(self, node: ast.expr, tested: bool, steers: bool = False) -> Decision:
        """`steers`: the value is kept, but `and`, `or` or `not` also looks at its truth."""
        if isinstance(node, ast.BoolOp):
            return self._junction(node, tested, steers)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            inner = self._decide(node.operand, tested, steers=True)
            node.operand = inner.node
            return Decision(
                node, inner.ends_false, inner.ends_true, inner.for_false, inner.for_true
            )
        if not self._in_function or constant_truth(node) is not None:
            return Decision(self._children(node), self._after, self._after)
        if isinstance(node, ast.Compare):
            return self._comparison(node, tested)
        if isinstance(node, ast.Call) and (
            _is_type_check(node) or (tested and _is_watched(node) and _is_positional(node))
        ):
            return self._atom("call", node, [node.func, *node.args], tested)
        if tested:
            return self._atom("truth", node, [node], tested)
        rewritten = self.value(node)
        if steers:
            rewritten = self._watch(Watch("truth", node.lineno), rewritten)
        return Decision(rewritten, self._after, self._after)

    def _children(self, node: ast.expr) -> ast.expr:
        if isinstance(node, (ast.Compare, ast.Call)):
            self.generic_visit(node)
            return node
        return self.value(node)

    def _junction(self, node: ast.BoolOp, tested: bool, steers: bool) -> Decision:
        outer, conjunction = self._after, isinstance(node.op, ast.And)
        parts = []
        for operand in node.values:
            part = self._decide(operand, tested, steers or operand is not node.values[-1])
            self._after = part.ends_true if conjunction else part.ends_false
            parts.append(part)
        self._after = outer
        node.values = [part.node for part in parts]
        return Decision(
            node,
            parts[-1].ends_true if conjunction else tuple(g for p in parts for g in p.ends_true),
            tuple(g for p in parts for g in p.ends_false) if conjunction else parts[-1].ends_false,
            tuple(goal for part in parts for goal in part.for_true),
            tuple(goal for part in parts for goal in part.for_false),
        )

    def _atom(self, what: str, node: ast.expr, operands: list[ast.expr], tested: bool) -> Decision:
        text = self.text(node)
        operands = [self.value(operand) for operand in operands]
        probe, true, false = self._condition(what, node, text, tested)
        call = emit.at(ast.Call(probe, operands, []), node)
        return Decision(call, (true,), (false,), (true,), (false,))

    def _condition(
        self, what: str, node: ast.expr, text: str, tested: bool
    ) -> tuple[ast.expr, int, int]:
        goal = Goal(OPERAND, node.lineno, node.end_lineno or node.lineno, self._scope, text=text)
        true, false = self._ledger.add_outcomes(goal, self._after)
        self._sites.conditions.append(Condition(what, node.lineno, true, tested))
        return emit.probe(len(self._sites.conditions) - 1), true, false

    def _comparison(self, node: ast.Compare, tested: bool) -> Decision:
        operands = [node.left, *node.comparators]
        symbols = [_OPERATORS[type(op)] for op in node.ops]
        if len(symbols) == 1:
            return self._atom(symbols[0], node, operands, tested)
        outer = self._after
        texts = [self.text(operand) for operand in operands]
        values = [self.value(node.left)]
        links = []
        for index, symbol in enumerate(symbols):
            values.append(self.value(operands[index + 1]))
            text = f"{texts[index]} {symbol} {texts[index + 1]}"
            links.append(self._condition(symbol, node, text, tested))
            self._after = (links[-1][1],)
        self._after = outer
        probes, trues, falses = zip(*links, strict=True)
        return Decision(emit.at(_chain(probes, values), node), trues[-1:], falses, trues, falses)

    def _watch(self, watch: Watch, node: ast.expr) -> ast.expr:
        if not self._in_function:
            return node
        self._sites.watches.append(watch)
        return emit.at(emit.call(WATCH, len(self._sites.watches) - 1, node), node)

    def visit_BoolOp(self, node: ast.expr) -> ast.expr:
        return self._decide(node, tested=False).node

    visit_Compare = visit_BoolOp

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return self._decide(node, tested=False).node
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if _is_type_check(node):
            return self._decide(node, tested=False).node
        watched = _is_watched(node)
        self.generic_visit(node)
        if watched:
            node.func = self._watch(Watch("call", node.lineno), node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not isinstance(node.slice, ast.Slice):
            node.value = self._watch(Watch("item", node.lineno), node.value)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        outer, decision = self._after, self.test(node.test)
        node.test = decision.node
        self._after = decision.ends_true
        node.body = self.value(node.body)
        self._after = decision.ends_false
        node.orelse = self.value(node.orelse)
        self._after = outer
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.defaults(node.args)
        body, outer = node.body, (self._after, self._in_function)
        goal = Goal(LINE, body.lineno, body.end_lineno or body.lineno, self._scope)
        entered = self._ledger.add(goal, self._after)
        self._after, self._in_function = (entered,), True
        marked = emit.marking(entered, self.value(body))
        node.body = emit.at(ast.BoolOp(ast.And(), [emit.burn(), marked]), body)
        self._after, self._in_function = outer
        return node

    def visit_ListComp(self, node: _Comprehension) -> ast.expr:
        outer = self._after
        for loop in node.generators:
            loop.iter = self.consumed("iterate", loop.iter, loop.target)
            filters = [emit.at(emit.burn(), loop.target)]
            for condition in loop.ifs:
                decision = self.test(condition)
                filters.append(decision.node)
                self._after = decision.ends_true
            loop.ifs = filters
        if isinstance(node, ast.DictComp):
            node.key = self.value(node.key)
            if node.value is not None:  # `{**each for each in many}`, from Python 3.15
                node.value = self.value(node.value)
        else:
            node.elt = self.value(node.elt)
        self._after = outer
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        outer, self._in_fstring = self._in_fstring, True
        self.generic_visit(node)
        self._in_fstring = outer
        return node


def constant_truth(node: ast.expr) -> bool | None:
    """The truth of a test that is settled at compile time, else None."""
    if isinstance(node, ast.Constant):
        return bool(node.value)
    if isinstance(node, ast.Name) and node.id == "__debug__":
        return __debug__
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        inner = constant_truth(node.operand)
        return None if inner is None else not inner
    if isinstance(node, ast.BoolOp):
        parts = [constant_truth(value) for value in node.values]
        if None not in parts:
            return all(parts) if isinstance(node.op, ast.And) else any(parts)
    return None


def _chain(probes: tuple[ast.expr, ...], values: list[ast.expr]) -> ast.expr:
    """`a < b < c`, in which b is evaluated once and c perhaps not at all."""
    if all(isinstance(value, (ast.Name, ast.Constant)) for value in values[1:-1]):
        # Reading a variable twice is much cheaper than wrapping it.
        pairs = [ast.Call(probe, values[i : i + 2], []) for i, probe in enumerate(probes)]
        return ast.BoolOp(ast.And(), list(pairs))
    links = [
        emit.call(LINK, ast.Tuple([probe, value], ast.Load()))
        for probe, value in zip([*probes, ast.Constant(None)], values, strict=True)
    ]
    return ast.Compare(links[0], [ast.Lt() for _ in probes], links[1:])


def _is_positional(node: ast.Call) -> bool:
    return not node.keywords and not any(isinstance(arg, ast.Starred) for arg in node.args)


def _is_type_check(node: ast.Call) -> bool:
    named = isinstance(node.func, ast.Name) and node.func.id in ("isinstance", "issubclass")
    return named and len(node.args) == 2 and _is_positional(node)


def _is_watched(node: ast.Call) -> bool:
    if isinstance(node.func, ast.Attribute):
        return node.func.attr in WATCHED_METHODS
    return isinstance(node.func, ast.Name) and node.func.id in WATCHED_FUNCTIONS
