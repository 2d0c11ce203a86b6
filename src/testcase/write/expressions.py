"""Expression nodes to source, with the statements that must come before them.

The source is parsed again before it is printed, so spare parentheses here do no harm.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Iterable, Sequence

from .. import nodes as n
from ..helpers import filled, is_cached, is_fixture, is_requested, name_of
from ..literals import as_name, is_name, quoted, snake_case, spell, unused
from ..nodes import Node
from ..verbatim import names_read
from .imports import FIXTURES, Imports, dotted

# How much of an endless iterator "iterate some" takes; the executor takes as much.
SOME = 20
# An answer given this often at the end is given in a loop, whose length may be this machine's.
OPEN_ENDED = 3
# Mock's constructor takes these for itself instead of setting them as attributes.
_MOCK_KEYWORDS = frozenset(
    {"name", "parent", "spec", "spec_set", "wraps", "unsafe", "self"}
    | {"_spec_state", "_new_name", "_new_parent", "_spec_as_instance", "_eat_self"}
)
_AS_FUNCTIONS = {"==": "eq", "!=": "ne", "is": "is_", "is not": "is_not"}
_NEGATIONS = {"in": "not in", "is": "is not"}
HELPERS = {
    "await": ("wait_for", "(awaitable):\n    return await awaitable"),
    "async iterate": ("collect", "(items):\n    return [item async for item in items]"),
    "async enter": ("enter", "(manager):\n    async with manager as value:\n        return value"),
}


class Helpers:
    """What a file defines for its tests: HELPERs, and coroutines that drive results."""

    def __init__(self, imports: Imports) -> None:
        self._imports = imports
        self._names: dict[str, str] = {}
        self._defined: dict[Node, tuple[str, str]] = {}  # name and source

    def name(self, drive: str) -> str:
        if drive not in self._names:
            self._names[drive] = self._imports.claim(HELPERS[drive][0])
        return self._names[drive]

    def define(self, helper: Node) -> str:
        if is_requested(helper):
            return name_of(helper)
        if helper not in self._defined:
            writer = Writer(self._imports, self)
            children = [writer.source(child) for child in helper.children]
            name = self._imports.claim(name_of(helper))
            source = filled(helper.value, children, name, sorted(writer.fixtures))
            if is_fixture(helper.value):
                source = f"@{self._imports.name('pytest:fixture')}\n{source}"
            elif is_cached(helper.value):
                source = f"@{self._imports.name('functools:cache')}\n{source}"
            self._defined[helper] = name, source
        return self._defined[helper][0]

    def sources(self) -> list[str]:
        drivers = [f"async def {name}{HELPERS[drive][1]}" for drive, name in self._names.items()]
        return [*drivers, *(source for _, source in self._defined.values())]


class Writer:
    """Spells the expressions of one test."""

    def __init__(
        self,
        imports: Imports,
        helpers: Helpers,
        own: Collection[str] = (),
        fixed: Iterable[str] = (),
    ) -> None:
        """`own` are the test's variables; the `fixed` ones occur in text, so cannot be renamed."""
        self.imports = imports
        self.statements: list[ast.stmt] = []
        self.fixtures: set[str] = set()
        self.variables = {name: name for name in fixed}
        self._helpers = helpers
        self._own = own
        self._locals = set(self.variables)

    def emit(self, source: str) -> ast.stmt:
        self.statements += ast.parse(source).body
        return self.statements[-1]

    def take(self) -> list[ast.stmt]:
        statements, self.statements = self.statements, []
        return statements

    def fixture(self, name: str) -> str:
        self.fixtures.add(name)
        return name

    def fresh(self, hint: str, *others: Collection[str]) -> str:
        name = as_name(hint)
        if name in self.imports.taken or name in (*FIXTURES, "l", "O", "I"):
            name = f"the_{name}" if name.islower() else f"{name}_value"
        name = unused(name, self._locals, self.imports.taken, set(self._own) - {hint}, *others)
        self._locals.add(name)
        return name

    def bind(self, name: str) -> str:
        if name not in self.variables:
            self.variables[name] = self.fresh(name)
        return self.variables[name]

    def release(self, name: str) -> None:
        """Lets the value that a variable is about to get be built under that very name."""
        self._own = set(self._own) - {name}

    def source(self, node: Node, hint: str = "") -> str:
        """`hint` names the variable, should the value need one."""
        kind, value, children = node
        if kind == n.CONST:
            return self._constant(value)
        if kind == n.REF:
            return self.imports.name(value)
        if kind == n.VAR:
            if value in FIXTURES and value not in self.variables:
                return self.fixture(value)
            return self.bind(value)
        if kind == n.HELPER:
            name = self._helpers.define(node)
            return self.fixture(name) if is_fixture(value) else name
        if kind == n.ATTR:
            return dotted(f"({self.source(children[0])})", [value])
        if kind == n.CALL:
            return f"({self.source(children[0])})({self._arguments(children[1:])})"
        if kind == n.SET and not children:
            return f"{self.imports.name('builtins:set')}()"
        if kind in n.SEQUENCES or kind == n.DICT:
            member = hint[:-1] if hint.endswith("s") and not hint.endswith("ss") else ""
            ends = {n.LIST: "[]", n.TUPLE: "()"}.get(kind, "{}")
            return ends[0] + "".join(f"{self.source(c, member)}, " for c in children) + ends[1]
        if kind == n.PAIR:
            return f"{self.source(children[0])}: {self.source(children[1])}"
        if kind == n.OPERATOR:
            return self._operator(node)
        if kind == n.STUB:
            return f"{self.mock('AsyncMock' if value else 'Mock')}({self.answers(node)})"
        if kind in (n.ANSWER, n.RAISES):
            return self.source(children[0], hint)
        if kind == n.DRIVE:
            return self._drive(node, hint)
        if kind == n.SUBCLASS:
            return self._subclass(node)
        if kind == n.STANDIN:
            return self._standin(node, hint)
        if kind == n.TWEAK:
            return self._configured(self.source(children[0]), children[1:], hint, _role(node))
        raise ValueError(f"a {kind} is not an expression")

    def mock(self, name: str) -> str:
        return self.imports.name(f"unittest.mock:{name}")

    def answers(self, stub: Node) -> str:
        """The keyword that makes a mock answer as the STUB does."""
        return "=".join(self._behaviour(stub))

    def assign(self, owner: str, name: str, value: str) -> None:
        if is_name(name):
            self.emit(f"({owner}).{name} = {value}")
        else:
            self.emit(f"setattr({owner}, {quoted(name)}, {value})")

    def _behaviour(self, stub: Node) -> tuple[str, str]:
        results = [answer.children[0] for answer in stub.children] or [n.NONE]
        if len(results) > OPEN_ENDED and len(set(results[-OPEN_ENDED:])) == 1:
            last = results.pop()
            while results and results[-1] == last:
                results.pop()
            chain, repeat = (self.imports.name(f"itertools:{f}") for f in ("chain", "repeat"))
            firsts = ", ".join(map(self.source, results))
            return "side_effect", f"{chain}([{firsts}], {repeat}({self.source(last)}))"
        if len(results) > 1:
            return "side_effect", f"[{', '.join(map(self.source, results))}]"
        setting = "side_effect" if results[0].kind == n.RAISES else "return_value"
        return setting, self.source(results[0])

    def _constant(self, value: object) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return f'{self.imports.name("builtins:float")}("{value}")'
        if isinstance(value, complex) and not (repr(value)[0].isdigit() and repr(value)[-1] == "j"):
            parts = f"{self._constant(value.real)}, {self._constant(value.imag)}"
            return f"{self.imports.name('builtins:complex')}({parts})"
        return spell(value)

    def _arguments(self, arguments: Sequence[Node]) -> str:
        parts = [self.source(item) for item in arguments if item.kind != n.KEYWORD]
        seen = set()
        for kind, name, children in arguments:
            if kind == n.KEYWORD:
                value = self.source(children[0], name)
                plain = is_name(name) and name not in seen
                parts.append(f"{name}={value}" if plain else f"**{{{quoted(name)}: {value}}}")
                seen.add(name)
        return ", ".join(parts)

    def _operator(self, node: Node) -> str:
        _, sign, children = node
        inner = children[0]
        if sign == "not" and inner.kind == n.OPERATOR and inner.value in _NEGATIONS:
            return self._operator(Node(n.OPERATOR, _NEGATIONS[inner.value], inner.children))
        operands = [self.source(child) for child in children]
        if sign in n.UNARY_OPERATORS:
            return f"{n.UNARY_OPERATORS[sign]}({operands[0]})"
        left, right = operands
        if sign == "[]":
            return f"({left})[{right}]"
        if any(_draws_warning(sign, child) for child in children):
            return f"{self.imports.name(f'operator:{_AS_FUNCTIONS[sign]}')}({left}, {right})"
        return f"({left}) {sign} ({right})"

    def _drive(self, node: Node, hint: str) -> str:
        how, lazy = node.value, node.children[0]
        source = self.source(lazy)
        if how == "enter":
            name = self._hoisted(hint, "entered")
            self.emit(f"with ({source}) as {name}: pass")
            return name
        if how == "iterate some":
            source = f"{self.imports.name('itertools:islice')}({source}, {SOME})"
        if how.startswith("iterate"):
            return f"{self.imports.name('builtins:list')}({source})"
        # `asyncio.run` takes coroutines only, not every awaitable.
        if how != "await" or lazy.kind != n.CALL or _role(lazy, raw=True)[:1].isupper():
            source = f"{self._helpers.name(how)}({source})"
        return f"{self.imports.name('asyncio:run')}({source})"

    def _hoisted(self, hint: str, role: str) -> str:
        name = (hint if is_name(hint) else role).lstrip("_") or role
        if name in self._own or (name in self._locals and name.islower()):
            name = f"inner_{name}"
        return self.fresh(unused(name, self._own))

    def _configured(self, source: str, settings: Sequence[Node], hint: str, role: str) -> str:
        if not settings:
            return source
        name = source
        if name not in self._locals:
            name = self._hoisted(hint, role)
            self.emit(f"{name} = {source}")
        for _, attribute, (value,) in settings:
            if attribute in ("__iter__", "__aiter__") and value.kind == n.STUB and "Mock" in source:
                # MagicMock's own method accepts any iterable as its answer.
                self.assign(f"{name}.{attribute}", *self._behaviour(value))
            else:
                self.assign(name, attribute, self.source(value, attribute))
        return name

    def _standin(self, node: Node, hint: str) -> str:
        settings = {setting.value: setting for setting in node.children}
        magic = any(map(_is_special_method, settings.values()))
        parts = [f"spec={self.imports.name(node.value)}"] if node.value else []
        if "__class__" in settings:  # it passes for that class, yet has only what it is given
            special = [quoted(name) for name, each in settings.items() if _is_special_method(each)]
            parts = [f"spec=[{', '.join(special)}]"]
        later = [name for name in settings if not is_name(name)]
        if magic or node.value:
            maker = self.mock("MagicMock" if magic else "Mock")
            later += [name for name in settings if name in _MOCK_KEYWORDS]
            later += [name for name in settings if name in ("__iter__", "__aiter__")]
        else:
            maker = self.imports.name("types:SimpleNamespace")
        for name, (_, _, (value,)) in settings.items():
            if name == "__call__" and value.kind == n.STUB:
                maker = self.mock("AsyncMock") if value.value else maker
                parts.append(self.answers(value))
            elif name not in later:
                word = "side_effect" if name == "__call__" else name
                parts.append(f"{word}={self.source(value, name)}")
        source = f"{maker}({', '.join(parts)})"
        return self._configured(source, [settings[name] for name in later], hint, _role(node))

    def _subclass(self, node: Node) -> str:
        base = self.imports.name(node.value)
        members = {setting.value for setting in node.children}
        body, later = [], []
        for setting in node.children:
            member = setting.value
            if not is_name(member) or (member.startswith("__") and not member.endswith("__")):
                later.append(setting)
                continue
            value = self.source(setting.children[0], f"{member}_value")
            # In a class body, a member's name would hide the variable or import of that name.
            if names_read(ast.parse(value)) & members:
                outside = self.fresh(f"{member}_value", members)
                self.emit(f"{outside} = {value}")
                value = outside
            body.append(f"{member} = {value}")
        name = self._hoisted("", f"Concrete{_role(node, raw=True).lstrip('_')}")
        self.emit(f"class {name}({base}): {'; '.join(body) or 'pass'}")
        return self._configured(name, later, "", "")


def _draws_warning(sign: str, operand: Node) -> bool:
    """Linters reject `== None` and `is 1`, but a case may mean exactly that."""
    singleton = operand.kind == n.CONST and (operand.value is None or type(operand.value) is bool)
    if sign in ("==", "!="):
        return singleton
    literal = operand.kind in n.SEQUENCES | {n.CONST, n.DICT} and operand.value is not ...
    return sign in ("is", "is not") and literal and not singleton


def _is_special_method(setting: Node) -> bool:
    name = setting.value
    dunder = name.startswith("__") and name.endswith("__")
    return name == "__call__" or (dunder and setting.children[0].kind == n.STUB)


def _role(node: Node, *, raw: bool = False) -> str:
    """What to call a value, going by what made it."""
    while node.kind in (n.CALL, n.TWEAK):
        node = node.children[0]
    named = node.kind in (n.REF, n.ATTR, n.STANDIN, n.SUBCLASS) and node.value
    name = node.value.replace(":", ".").rpartition(".")[2] if named else ""
    return name if raw else snake_case(name).strip("_") or "stand_in"
