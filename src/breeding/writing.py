"""A script and what it was seen to give, as a test in the style of its parent."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import unittest
from collections.abc import Collection, Iterator
from copy import deepcopy
from textwrap import indent, shorten

from ..execution.outcome import describe
from ..search.sites import SPECIAL_METHODS
from ..subject.references import is_name
from ..suite.naming.phrases import words
from ..testcase.literals import quoted, unused
from ..testcase.tables import unaliased
from ..testcase.verbatim import names_bound, names_read
from .facts import HOLE, Facts
from .parents import Parent
from .scripts import (
    CELL,
    LOOK,
    OPEN,
    Step,
    Steps,
    cell_name,
    changed,
    looked_at,
    name_called,
    replaced,
    step,
)
from .stage import STATE, Key, Outcome
from .trials import server_errors

MAX_NAME = 80
MAX_INLINED = 50  # characters of a cell that is written where it is used
MAX_MESSAGE = 40  # characters that are matched; the start of a message is enough to know it by
FACTS_OF_A_RESULT = 2  # that are checked even if no mutant needs them
_NEGATIONS = {ast.In: ast.NotIn, ast.Is: ast.IsNot, ast.Eq: ast.NotEq}


def action_of(steps: Steps, own_names: Collection[str] = ()) -> str:
    """The name of what its last check is about. One of the module's `own_names` comes first."""
    trees = [part for each in reversed(steps) for part in _outermost_first(each.tree)]
    last = _outermost_first(steps[-1].tree) if steps else []
    called = [name for name in map(name_called, trees) if name and not hasattr(builtins, name)]
    own = [name for name in called if name in own_names]
    read = [part.attr for part in last if isinstance(part, ast.Attribute)]
    direct = [
        name for part in last if (name := _special_method(part) or name_called(part)) in own_names
    ]
    return next(
        iter([*direct, *(n for n in read if n in own_names), *own, *read, *called]), "value"
    )


def _outermost_first(tree: ast.AST) -> list[ast.AST]:
    """Its parts, without those of a callback."""
    found = [tree]
    for part in found:
        found += [] if isinstance(part, ast.Lambda) else ast.iter_child_nodes(part)
    return found


def _special_method(tree: ast.AST) -> str:
    """That which an operator calls. `==` is how tests check anything, so it has none."""
    if not isinstance(tree, ast.BinOp | ast.Compare):
        return ""
    blank = ast.Name("")
    symbol = ast.unparse(changed(tree, left=blank, right=blank, comparators=[blank])).strip()
    return {**SPECIAL_METHODS, "in": "__contains__", "==": ""}.get(symbol, "")


class Writer:
    """Writes one variant. `needed` are the facts that show the mutants which it kills."""

    def __init__(
        self,
        parent: Parent,
        steps: Steps,
        outcome: Outcome,
        needed: Collection[Key],
        facts: Facts,
        own_names: Collection[str],
        entered: str = "",
    ) -> None:
        """It has `entered` that function of the module, which is its subject if it names none."""
        self._entered = entered
        self.needs: list[str] = []  # import statements
        self._parent, self._steps, self._outcome, self._facts = parent, steps, outcome, facts
        self._own_names = own_names  # of the module's functions and classes
        self._is_unittest = issubclass(parent.item.cls or object, unittest.TestCase)
        self._taken = {
            name for each in steps for name in names_bound(each.tree) | names_read(each.tree)
        }
        last = [key for key in outcome.facts if key[0] == len(steps) - 1]
        firsts = {key[0]: key for key in reversed(outcome.facts) if key[0] != STATE}
        wanted = {*needed, *firsts.values(), *last[: max(FACTS_OF_A_RESULT - len(needed), 1)]}
        self._checked = [key for key in outcome.facts if key in wanted]

    def function(self, is_crash: bool = False) -> tuple[str, bool]:
        """Its source, and whether it needs its parent's class. A crash is not expected."""
        function, lines, margin = self._parent.function, [], "    "
        steps = self._steps
        for number, each in _with_cells_inlined(steps):
            if self._outcome.error and number == len(steps) - 1 and not is_crash:
                text = f"with {self._raises()}:\n{indent(each.text, '    ')}"
            else:
                text = (
                    "\n".join(self._checks(number, each.tree)) if each.kind == LOOK else each.text
                )
            lines.append(indent(text, margin))
            margin += "    " * (each.kind == OPEN)
        lines += [margin + self._check(key[1], key) for key in self._checked if key[0] == STATE]
        body = "\n".join(lines)
        used = names_read(ast.parse(f"async def _():\n{body}"))
        decorators = [d for d in function.decorator_list if not self._is_table(d)]
        given = [each.arg for each in function.args.args if each.arg not in self._parent.cells]
        given = [name for name in given if name in used or not self._is_only_a_value(name)]
        owner = self._parent.item.cls
        is_method = bool(owner) and (self._is_unittest or "self" in used or _has_set_up(owner))
        marks = (
            m for m in getattr(owner, "pytestmark", ()) if m.name == "parametrize" and is_method
        )
        given += [name for mark in marks for name in re.findall(r"\w+", str(mark.args[0]))]
        parameters = ", ".join(given[bool(owner) and not is_method :])
        keyword = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
        head = [f"@{ast.unparse(each)}" for each in decorators]
        return "\n".join(
            [*head, f"{keyword} {self._name(is_crash)}({parameters}):", body]
        ), is_method

    def _is_table(self, decorator: ast.expr) -> bool:
        meant = unaliased(decorator, self._parent.stock.constants)
        return name_called(meant) in ("parametrize", "given", "example", "settings")

    def _is_only_a_value(self, fixture: str) -> bool:
        """Whether asking for it does nothing else."""
        *_, last = self._parent.item._fixtureinfo.name2fixturedefs.get(fixture, [None])
        if last is None or not last.baseid:
            return last is not None and last.func.__module__.startswith("_pytest")
        is_read = fixture in names_read(self._parent.function)
        return is_read and not (last.argnames or inspect.isgeneratorfunction(last.func))

    def row(self) -> str:
        """As a row of its parent's table, if only cells differ and the table has its result."""
        parent, steps = self._parent, self._steps
        places = [s for s in parent.function.body if looked_at(s, set(parent.cells)) is not None]
        is_own = any(name_called(each) == "parametrize" for each in parent.function.decorator_list)
        if (
            not is_own
            or len(parent.tables) != 1
            or parent.tables[0].ids
            or len(parent.scripts) != 1
        ):
            return ""
        if [s.text for s in steps if s.kind != CELL] != [
            s.text for s in parent.scripts[0] if s.kind != CELL
        ]:
            return ""
        cells = {cell_name(s): s.text.partition(" = ")[2] for s in steps if s.kind == CELL}
        left = [name for name in parent.tables[0].columns if name not in cells]
        result = len(steps) - 1, HOLE
        if places and len(left) == 1 and self._checked == [result]:
            if re.search(rf"(==|is) {left[0]}$", ast.unparse(places[0])):
                cells[left.pop()] = self._outcome.facts[result]
        elif places or not self._outcome.error or not self._is_raised_by_parent():
            return ""
        values = ", ".join(cells.get(name, "") for name in parent.tables[0].columns)
        return "" if left else f"({values})" if len(cells) > 1 else values

    def _is_raised_by_parent(self) -> bool:
        source, error = ast.unparse(self._parent.function), self._outcome.error
        return bool(re.search(rf"raises\([\w.]*\b{type(error).__name__}\)", source))

    def _checks(self, number: int, tree: ast.AST) -> Iterator[str]:
        keys, text = [key for key in self._checked if key[0] == number], ast.unparse(tree)
        if not keys:
            yield text
        elif keys == [(number, HOLE)] and isinstance(tree, ast.Compare):
            yield self._truth(tree, self._outcome.facts[keys[0]])
            return
        if keys[1:] and not isinstance(tree, ast.Name):
            name = unused("result", self._taken)
            yield f"{name} = {text}"
            text = name
        for key in keys:
            is_bare = key[1] == HOLE or f"({HOLE})" in key[1] or _is_primary(text)
            yield self._check(key[1].replace(HOLE, text if is_bare else f"({text})"), key)

    def _truth(self, test: ast.Compare, holds: str) -> str:
        text = ast.unparse(test)
        if holds not in ("True", "False"):
            return self._equal(f"({text})", holds)
        if self._is_unittest:
            return f"self.assert{holds}({text})"
        if holds == "False" and (opposite := _NEGATIONS.get(type(test.ops[0]))):
            return f"assert {ast.unparse(ast.Compare(test.left, [opposite()], test.comparators))}"
        return f"assert {text}" if holds == "True" else f"assert not ({text})"

    def _check(self, place: str, key: Key) -> str:
        if key in server_errors(self._outcome):
            return f"assert {place} < 500"
        return self._equal(place, self._outcome.facts[key])

    def _equal(self, place: str, expected: str) -> str:
        is_singleton = expected in ("None", "True", "False")
        is_inexact = bool(re.fullmatch(r"-?\d+\.\d{7,}(e-?\d+)?", expected))
        if self._is_unittest:
            method = "Is" if is_singleton else "AlmostEqual" if is_inexact else "Equal"
            return f"self.assert{method}({place}, {expected})"
        expected = f"pytest.approx({expected})" if is_inexact else expected
        is_loose = isinstance(
            ast.parse(place, mode="eval").body, ast.BoolOp | ast.IfExp | ast.Compare
        )
        place = f"({place})" if is_loose else place
        return f"assert {place} {'is' if is_singleton else '=='} {expected}"

    def _raises(self) -> str:
        error = self._outcome.error
        assert error is not None
        if not (name := self._facts.name_of(kind := type(error))):
            name = kind.__name__
            self.needs.append(f"from {kind.__module__} import {name}")
        message = re.split(r"[\n:'\"(<\[/\d]", describe(error))[0].strip()
        message = shorten(message, MAX_MESSAGE, placeholder="")
        is_telling = " " in message and message in str(error)
        pattern = (
            quoted(re.sub(r"([.*+?^$|{}\\])", r"\\\1", message), raw=True) if is_telling else ""
        )
        pattern = pattern.removeprefix("r") if "\\" not in pattern else pattern
        if self._is_unittest:
            return (
                f"self.assertRaisesRegex({name}, {pattern})"
                if pattern
                else f"self.assertRaises({name})"
            )
        return f"pytest.raises({name}, match={pattern})" if pattern else f"pytest.raises({name})"

    def _name(self, is_crash: bool) -> str:
        error, steps = self._outcome.error, self._steps
        said = [word for each in steps for word in each.said]
        if steps[-1].is_added and steps[-1].said[:1] == ("after",):  # nothing comes after it
            said = [word for each in steps[:-1] for word in each.said]
        ending: list[str] = []
        if error:
            ending = [
                *["does", "not"] * is_crash,
                "raise" if is_crash else "raises",
                *words(type(error).__name__),
            ]
        elif is_crash:
            ending = ["is", "no", "server", "error"]
        elif states := [key[1] for key in self._checked if key[0] == STATE]:
            names = re.findall(r"[A-Za-z][\w-]*", states[0].partition(" for ")[0])
            names = [each for each in names if not hasattr(builtins, each)] or names
            is_result = any(names[0] in names_bound(each.tree) for each in steps[-2:])
            part = words(names[-1].replace("-", "_"))
            ending = ["sets", *part] if not is_result else ["gives", *part] * (len(names) > 1)
        plain = tuple(each for _, each in _with_cells_inlined(steps))
        action, earlier = (action_of(each, self._own_names) for each in (plain, plain[:-1]))
        action = action if action in self._own_names else self._entered or action
        if not (said or ending) and earlier not in ("value", action):
            said = ["on" if earlier[0].isupper() else "after", *words(earlier)]
        if said[: len(words(action)) + 1] == ["after", *words(action)]:
            said = ["again"] * (
                "".join(each.text for each in steps).count(f"{action}(") > 1
            ) + said[len(words(action)) + 1 :]
        result = self._outcome.facts.get((len(steps) - 1, HOLE), "")
        if not (said or ending) and re.fullmatch(r"[\w' ]{1,20}", result) and words(result):
            ending = ["gives", *words(result)]
        parts = ["test", *words(action), *ending, *(said or ["result"] * (not ending))]
        while len("_".join(parts)) > MAX_NAME and parts.count("with") + parts.count("after") > 1:
            del parts[max(n for n, word in enumerate(parts) if word in ("with", "after")) :]
        return re.sub(r"(_with_.*?)_with_", r"\1_and_", "_".join(parts))


def _with_cells_inlined(steps: Steps) -> Iterator[tuple[int, Step]]:
    """A short value that is used once stands where it is used."""
    pending = list(steps)
    for number, each in enumerate(pending):
        each = pending[number]
        if each.kind == CELL and len(each.text) <= MAX_INLINED + len(cell_name(each)):
            uses = [
                (later, part)
                for later in range(number + 1, len(pending))
                for part in ast.walk(pending[later].tree)
                if isinstance(part, ast.Name) and part.id == cell_name(each)
            ]
            is_in_text = any(
                isinstance(p, ast.JoinedStr) for n, _ in uses for p in ast.walk(pending[n].tree)
            )
            if len(uses) == 1 and isinstance(uses[0][1].ctx, ast.Load) and not is_in_text:
                later, name = uses[0]
                tree = replaced(pending[later].tree, name, vars(each.tree)["value"])
                tree = _Plainer().visit(deepcopy(tree))
                pending[later] = step(pending[later].kind, tree)
                continue
        yield number, each


class _Plainer(ast.NodeTransformer):
    """Writes a call as it would be with no table, once its cells stand in it."""

    def visit_Call(self, call: ast.Call) -> ast.expr:
        self.generic_visit(call)
        spread = (
            getattr(a.value, "elts", [a]) if isinstance(a, ast.Starred) else [a] for a in call.args
        )
        call.args = [each for members in spread for each in members]
        for option in [each for each in call.keywords if not each.arg]:
            keys = [getattr(key, "value", None) for key in getattr(option.value, "keys", [None])]
            if isinstance(option.value, ast.Dict) and all(map(is_name, keys)):
                call.keywords.remove(option)
                call.keywords += map(ast.keyword, keys, option.value.values)
        match call:
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]) if is_name(name):
                return ast.Attribute(owner, name, ast.Load())
        return call


def _has_set_up(cls: type) -> bool:
    """Whether it has anything but tests."""
    members = (name for base in cls.__mro__[:-1] for name in vars(base))
    return any(not name.startswith(("test", "__")) for name in members)


def _is_primary(text: str) -> bool:
    tree = ast.parse(text, mode="eval").body
    return isinstance(tree, ast.Name | ast.Call | ast.Attribute | ast.Subscript | ast.List)
