"""A statement that nodes cannot express to a VERBATIM step, with what can be mutated lifted out."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection

from .. import nodes as n
from ..nodes import Node
from ..verbatim import copied, names_bound, names_imported
from .conversion import Inexpressible, UnknownName, is_template
from .scope import MAGIC_MOCK, Scope

_PLACEHOLDER = re.compile(n.placeholder(0).replace("0", r"\d+"))
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def verbatim_step(
    tree: ast.stmt,
    scope: Scope,
    variables: Collection[str],
    simplify: Callable[[ast.stmt], list[ast.stmt]],
) -> Node:
    """`variables` are all that the test ever binds: a function may use one that comes later.

    `simplify` rewrites each nested statement first.
    """
    lifter = _Lifter(scope, variables, simplify, names_bound(tree) - names_imported(tree))
    source = ast.unparse(ast.fix_missing_locations(lifter.generic_visit(copied(tree))))
    try:
        compile(source, "<step>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:  # such as a `return` outside a function
        raise Inexpressible from error
    return Node(n.VERBATIM, source, tuple(lifter.children))


class _Lifter(ast.NodeTransformer):
    def __init__(
        self,
        scope: Scope,
        variables: Collection[str],
        simplify: Callable[[ast.stmt], list[ast.stmt]],
        bound: set[str],
    ) -> None:
        self.children: list[Node] = []
        self._scope = scope
        self._variables = variables
        self._simplify = simplify
        self._locals = bound
        self._members: set[str] = set()  # of the class whose body this is
        self._functions: list[set[str]] = []
        self._keep_literals = False

    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
        if isinstance(node, ast.stmt):
            return [self.generic_visit(self._shared(part)) for part in self._simplify(node)]
        return node if isinstance(node, ast.pattern) else super().visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        saved = self._locals, self._members, self._functions, self._keep_literals
        if isinstance(node, _FUNCTIONS):
            # Annotations only add names that may be missing.
            for part in (node, *ast.iter_child_nodes(node.args)):
                vars(part).update(dict.fromkeys(vars(part).keys() & {"annotation", "returns"}))
            own = {name for part in ast.iter_child_nodes(node) for name in names_bound(part)}
            own -= names_imported(node)  # imports become children, like those outside
            own -= {name for part in ast.walk(node) for name in getattr(part, "names", ())}
            for name in ("decorator_list", "args"):  # evaluated outside the function
                self._visit_field(node, name)
            self._locals, self._members = self._locals | own, set()
            self._functions = [*self._functions, own]
            self._visit_field(node, "body")
        elif isinstance(node, ast.ClassDef):
            for name in ("decorator_list", "bases", "keywords"):
                self._visit_field(node, name)
            self._members = {name for part in node.body for name in names_bound(part)}
            self._visit_field(node, "body")
        else:
            if isinstance(node, _COMPREHENSIONS):
                self._locals = self._locals.union(*map(names_bound, node.generators))
            self._keep_literals |= isinstance(node, ast.JoinedStr)
            super().generic_visit(node)
        self._locals, self._members, self._functions, self._keep_literals = saved
        if getattr(node, "body", None) == []:
            vars(node).update(body=[ast.Pass()])
        if isinstance(node, ast.Try) and not (node.handlers or node.finalbody):
            node.finalbody = [ast.Pass()]
        return node

    def _visit_field(self, node: ast.AST, name: str) -> None:
        if hasattr(node, name):
            holder = ast.Module(getattr(node, name), [])
            setattr(node, name, vars(super().generic_visit(holder))["body"])

    def _shared(self, node: ast.stmt) -> ast.stmt:
        """The test's own variables are globals when steps run."""
        enclosing = set().union(*self._functions[:-1])
        if isinstance(node, ast.Nonlocal) and enclosing.isdisjoint(node.names):
            return ast.Global(node.names)
        if isinstance(node, ast.Global) and not self._functions:
            return ast.Pass()
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if self._keep_literals or node.value is None or node.value is ...:
            return node
        return self._lift(n.const(node.value))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if _PLACEHOLDER.fullmatch(node.id):
            raise Inexpressible
        meaning = self._meaning(node) if isinstance(node.ctx, ast.Load) else None
        # Builtins such as `super` must be called by name, and none needs an import.
        return node if meaning in (None, n.ref("builtins", node.id)) else self._lift(meaning)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if is_template(node):
            return node
        meaning = self._meaning(node) if isinstance(node.ctx, ast.Load) else None
        return self._lift(meaning) if meaning else self.generic_visit(node)

    def _meaning(self, node: ast.expr) -> Node | None:
        """What to lift out in its place, if anything."""
        if isinstance(node, ast.Attribute):
            owner = self._meaning(node.value)
            member = owner and self._scope.member(owner, node.attr)
            return member if member and member.kind == n.REF else None
        if not isinstance(node, ast.Name) or node.id in self._locals or node.id in self._members:
            return None
        meaning = self._scope.lookup(node.id)
        if meaning:
            return None if meaning == n.var(node.id) else meaning
        if not self._functions:
            raise UnknownName(node.id)
        later = node.id in self._variables and node.id not in self._scope.bindings
        return None if later or node.id == "__class__" else MAGIC_MOCK

    def _lift(self, child: Node | None) -> ast.expr:
        self.children.append(child or n.NONE)
        return ast.Name(n.placeholder(len(self.children) - 1), ast.Load())
