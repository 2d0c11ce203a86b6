"""What the source reads of some data: a request, a reply's JSON, a frame. Then data to fit."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.evidence import Function, definitions, dotted_name
from ...subject.hints import Hint
from ...subject.references import lookup
from ...subject.signatures import functions_behind
from ...testcase import nodes
from ...testcase.nodes import Node, const
from .. import words
from .adapter import Maker

MAX_CALL_DEPTH = 3  # of the module's functions through which data is followed
MAX_EXAMPLES = 12  # of one table
_CONVERSIONS: dict[str, type] = {"int": int, "float": float, "Decimal": float, "round": float}
_LOOKUPS = ("get", "pop", "getlist")
_TEXT_METHODS = frozenset(dir(str)) - frozenset(dir(list))
_QUANTITIES = frozenset(
    "amount balance cost id page price qty quantity rate revenue salary score stock temp"
    " temperature units value weight year".split()
)


@dataclass(eq=False)
class Shape:
    keys: dict[str, Shape] = field(default_factory=dict)
    item: Shape | None = None  # if it is a list
    examples: list[object] = field(default_factory=list)  # its defaults, and what it is compared to
    kind: type | None = None
    is_required: bool = False
    is_fixed: bool = False  # nothing but its examples would be accepted
    uses: set[ast.AST] = field(default_factory=set)
    tests: set[ast.AST] = field(default_factory=set)  # the uses that only ask whether it is true

    def key(self, name: str) -> Shape:
        return self.keys.setdefault(name, Shape())

    def element(self) -> Shape:
        self.item = self.item or Shape()
        return self.item


@lru_cache(1)
def functions_of(catalogue: Catalogue) -> dict[str, Function]:
    return dict(definitions(catalogue.subject.tree))


@lru_cache(256)
def words_in(catalogue: Catalogue, scope: str) -> frozenset[str]:
    """The names in the source of a function, or of the whole class if it is a method or a class."""
    outermost = scope.partition(".")[0]
    found = [each for each in catalogue.subject.tree.body if getattr(each, "name", "") == outermost]
    own = functions_of(catalogue).get(scope) if "<locals>" in scope else None
    return frozenset(re.findall(r"\w+", " ".join(map(ast.unparse, [own] if own else found))))


def scopes_behind(catalogue: Catalogue, thing: object) -> list[str]:
    """Those of the module's functions that a decorated object runs, the innermost first."""
    codes = [each.__code__ for each in functions_behind(thing)]
    lines = [code.co_firstlineno for code in codes if code.co_filename == catalogue.subject.path]
    by_line = _scopes_by_first_line(catalogue)
    return [by_line[line] for line in reversed(lines) if line in by_line]


@lru_cache(1)
def _scopes_by_first_line(catalogue: Catalogue) -> dict[int, str]:
    return {
        min(part.lineno for part in (function, *function.decorator_list)): scope
        for scope, function in definitions(catalogue.subject.tree)
    }


def constants(catalogue: Catalogue, node: ast.AST) -> list[object]:
    """The value of a literal or of a module's constant; or its members, if it has any."""
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        value = lookup(catalogue.subject.module, dotted_name(node) or "")
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    members = list(value)[:MAX_EXAMPLES] if isinstance(value, (list, tuple, dict)) else [value]
    return [each for each in members if type(each) in (str, int, float, bool)]


class Reader:
    """Follows data through variables and calls, whatever the order of the statements."""

    def __init__(self, catalogue: Catalogue, root: Callable[[ast.AST], Shape | None]) -> None:
        """`root` knows the expressions where the data comes from."""
        self._catalogue, self._root = catalogue, root
        self._by_name = {each.name: each for each in functions_of(catalogue).values()}
        self._results: dict[tuple[object, ...], Shape | None] = {}
        self._variables: dict[str, Shape] = {}
        self._loops: dict[str, list[object]] = {}
        self._depth = 0

    def read(self, function: Function, given: Mapping[str, Shape] = {}) -> Shape | None:
        """Returns the part of the data that the function returns."""
        key = (function, *given.items())
        if key not in self._results and self._depth <= MAX_CALL_DEPTH:
            self._results[key] = None
            outer, self._variables = self._variables, dict(given)
            self._depth += 1
            for part in [*ast.walk(function)] * 2:  # a use may come before its variable is known
                self._statement(part)
                if isinstance(part, ast.Return) and part.value:
                    self._results[key] = self._results[key] or self._shape(part.value)
            self._variables, self._depth = outer, self._depth - 1
        return self._results.get(key)

    def _statement(self, part: ast.AST) -> None:
        match part:
            case (
                ast.Assign([ast.Name(name)], value)
                | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
                | ast.NamedExpr(ast.Name(name), value)
            ):
                if shape := self._shape(value):
                    self._variables[name] = shape
                elif isinstance(value, (ast.List, ast.Tuple, ast.Set)):
                    self._loops[name] = constants(self._catalogue, value)
            case ast.For(ast.Name(name), source) | ast.comprehension(ast.Name(name), source):
                self._loops[name] = self._constants(source)
                if (shape := self._shape(source)) and not shape.keys:
                    self._variables[name] = shape.element()
            case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                if shape := self._shape(test):
                    shape.tests.add(test)
            case ast.Compare(left, operators, others):
                for one, operator, other in zip([left, *others], operators, others, strict=False):
                    self._compare(one, operator, other)
            case ast.BinOp(left, ast.Sub() | ast.Mult() | ast.Div(), right):
                for shape in filter(None, map(self._shape, (left, right))):
                    shape.kind = shape.kind or int
        if isinstance(part, ast.expr) and (shape := self._shape(part)):
            shape.uses.add(part)

    def _compare(self, one: ast.expr, operator: ast.cmpop, other: ast.expr) -> None:
        if isinstance(operator, (ast.In, ast.NotIn)) and (owner := self._shape(other)):
            self._keys(owner, one)
            return
        for mine, theirs in ((one, other), (other, one)):
            if shape := self._shape(mine):
                shape.examples += self._constants(theirs)
                if isinstance(operator, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)) and not shape.examples:
                    shape.kind = shape.kind or int

    def _constants(self, node: ast.expr) -> list[object]:
        return self._loops.get(dotted_name(node) or "") or constants(self._catalogue, node)

    def _keys(self, owner: Shape, key: ast.expr) -> Shape | None:
        found = [owner.key(name) for name in self._constants(key) if isinstance(name, str)]
        return found[0] if found else None

    def _shape(self, node: ast.expr) -> Shape | None:
        if shape := self._root(node):
            return shape
        match node:
            case ast.Name(name):
                return self._variables.get(name)
            case ast.Await(value) | ast.BoolOp(ast.Or(), [value, *_]) | ast.NamedExpr(_, value):
                return self._shape(value)
            case ast.Subscript(value, index, ast.Load()) if owner := self._shape(value):
                if isinstance(index, ast.Slice):
                    return owner
                if shape := self._keys(owner, index):
                    shape.is_required = True
                    return shape
                return owner.element() if self._constants(index) else None
            case ast.Subscript(table, index) if shape := self._shape(index):
                shape.examples += self._constants(table)
            case ast.Call():
                return self._call(node)
        return None

    def _call(self, node: ast.Call) -> Shape | None:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if isinstance(node.func, ast.Attribute) and (owner := self._shape(node.func.value)):
            if name in _LOOKUPS and node.args and (shape := self._keys(owner, node.args[0])):
                shape.examples += [each for part in node.args[1:] for each in self._constants(part)]
                for option in node.keywords:
                    shape.kind = _CONVERSIONS.get(dotted_name(option.value) or "", shape.kind)
                return shape
            if name in _TEXT_METHODS:
                owner.kind = owner.kind or str
            return owner if name in ("strip", "lower", "upper", "to_dict", "copy") else None
        passed = [self._shape(argument) for argument in node.args]
        if name in _CONVERSIONS and passed and passed[0]:
            passed[0].kind = _CONVERSIONS[name]
            return passed[0]
        if function := self._by_name.get(name):
            names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
            return self.read(function, {n: s for n, s in zip(names, passed, strict=False) if s})
        return None


def data_for(maker: Maker, shape: Shape, name: str, fullness: float = 1.0) -> Node:
    """`fullness` is the chance of each key that the code can do without."""
    if shape.keys:
        return nodes.mapping(
            (const(key), data_for(maker, inner, key, fullness))
            for key, inner in chosen(maker, shape, fullness)
        )
    if shape.item:
        count = maker.rng.choice((0, 1, 2, 2))
        element = words.singular(name)
        return nodes.listing(data_for(maker, shape.item, element, fullness) for _ in range(count))
    return const(scalar_for(maker, shape, name))


def chosen(maker: Maker, shape: Shape, fullness: float) -> Iterator[tuple[str, Shape]]:
    for key, inner in shape.keys.items():
        if inner.is_required or maker.rng.random() < fullness:
            yield key, inner


def scalar_for(maker: Maker, shape: Shape, name: str) -> object:
    rng = maker.rng
    examples = [each for each in shape.examples if each != ""]
    if examples and shape.is_fixed:
        return rng.choice(examples)
    if examples and rng.random() < 0.7:
        example = rng.choice(examples)
        return example + rng.choice((-1, 0, 1)) if type(example) is int else example
    kind = shape.kind or next(map(type, examples), None) or _kind_by_name(name)
    if kind is None and shape.uses and shape.uses <= shape.tests:
        kind = bool
    return plain(maker, name, kind or str)


def _kind_by_name(name: str) -> type | None:
    if not _QUANTITIES.isdisjoint(words.words_of(name)[-1:]):
        return int
    return next(
        (type(each) for each in words.guesses(name) if type(each) in (int, bool, str)), None
    )


def of_row(table: str, field: str) -> str:
    """A category's `name` is no person's."""
    is_persons = re.search("user|admin|author|person|customer|member", table.lower())
    return f"{words.singular(table)}_{field}" if field == "name" and not is_persons else field


def optional_share(maker: Maker) -> float:
    """The chance that a row sets a field which has a default: low, unless a branch is aimed at."""
    return 0.4 if maker.near else 0.1


def plain(maker: Maker, name: str, kind: type) -> object:
    """An everyday value, which is safe in a URL, a header or JSON."""
    value = maker.for_slot(name, Hint(hints.SCALAR, kind)).value
    usual = [each for each in words.guesses(name) if type(each) is kind]
    if kind is int and not maker.near:  # nothing is being aimed at
        return maker.rng.choice(usual or [1, 2])
    if kind is not str:
        return value if type(value) is not float or math.isfinite(value) else 1.5
    if type(value) is str and value.isascii() and value.isprintable() and len(value.strip()) > 1:
        if maker.near and maker.rng.random() < 0.15:
            return value
    said = " ".join(words.words_of(name)).capitalize()
    own = [f"{said} {which}" for which in ("one", "two")] if said[2:] and said.isascii() else []
    return maker.rng.choice(usual or own or [maker.word()])
