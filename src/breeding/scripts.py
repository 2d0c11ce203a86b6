"""An authored test's body as scripts: the steps that lead to one check, with no expected value.

What a check looks at is kept, and what it expects is observed again for each variant. Fixtures,
helpers and fakes are only named, so they are never changed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple, TypeVar

from ..testcase.verbatim import names_bound, names_read

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Tree = TypeVar("_Tree", bound=ast.AST)

DO = "do"  # a statement
CELL = "cell"  # an assignment that stands for a cell of the test's table
LOOK = "look"  # an expression whose value is checked
OPEN = "open"  # the head of a `with`, whose block holds all the later steps
HELPED = "helped"  # a call of the author's own helper, which makes its checks itself

MAX_UNROLLED = 6  # turns of a loop over a display that each become scripts
_RAISES = re.compile(r"(?i)(assert_?)?raises(_?regexp?|message)?")
_CHECKS_ONE = re.compile(r"(?i)assert_?(true|false|is_?(not_?)?none|(not_?)?is_?instance)|ok_")
_CHECKS_MEMBER = re.compile(r"(?i)assert_?(not_?)?in")
_CHECKS_TWO = re.compile(
    r"(?i)eq_|assert_?(\w*equals?|is(_?not)?|greater\w*|less\w*|(not_?)?regex\w*|allclose)"
)
_CHECKS_MOCK = re.compile(r"assert_(not_)?(called|any_call|has_calls)\w*")
_HELPS = re.compile(r"(?i)_*(assert|check|verify|expect)")


class Step(NamedTuple):
    kind: str
    tree: ast.AST
    text: str
    said: tuple[str, ...] = ()  # how it differs from its author's, as words for a name
    before: Step | None = None  # what it was made from
    is_added: bool = False
    is_odd: bool = False  # an edit has put a value where it has no meaning

    @property
    def edits(self) -> int:
        return self.is_added + (1 + self.before.edits - self.is_added if self.before else 0)

    @property
    def first(self) -> Step:
        """As it was before any edit."""
        return self.before.first if self.before else self


Steps = tuple[Step, ...]


def step(kind: str, tree: ast.AST) -> Step:
    return Step(kind, tree, text_of(kind, tree))


def text_of(kind: str, tree: ast.AST) -> str:
    text = ast.unparse(ast.fix_missing_locations(tree))
    return text.rpartition("\n")[0] if kind == OPEN else text.strip("\n")


def scripts_of(
    function: Function, cells: Mapping[str, ast.expr], compares: bool = False
) -> list[Steps]:
    """One for each check, with every earlier check that calls something still in it.

    If the module `compares` its own objects, an `==` between two may be what the check is about.
    """
    body = function.body[ast.get_docstring(function) is not None :]
    start = [step(CELL, _assignment(ast.Name(n, ast.Store()), cell)) for n, cell in cells.items()]
    found = list(_scripts(body, start, set(cells)))
    for part in ast.walk(function) if compares else ():
        match part:
            case ast.Assert(ast.Compare(left, [ast.Eq()], [ast.Call()]) as test):
                alike = [each for each in found if each[-1].text == ast.unparse(left)]
                found += [(*each[:-1], step(LOOK, test)) for each in alike[:1]]
    if not found and body and isinstance(body[-1], ast.Expr):
        found = [(*start, *(step(DO, each) for each in body[:-1]), step(LOOK, body[-1].value))]
    given = {each.arg for each in function.args.args}
    found = [without_idle_cells(_without_overwritten(each, given)) for each in found]
    return list({tuple(s.text for s in each): each for each in found}.values())


def _without_overwritten(steps: Steps, given: set[str]) -> Steps:
    """A test often uses one name for several results. Only the latest leads to the check.

    An earlier call stays if it has any of the test's objects, which it may have changed.
    """
    own = {name for each in steps for name in names_bound(each.tree)} | given
    kept: list[Step] = []
    dead: set[str] = set()
    for each in reversed(steps):
        is_plain = isinstance(each.tree, ast.Assign) and all(map(_is_name, each.tree.targets))
        bound = names_bound(each.tree) if is_plain else set()
        read = names_read(
            each.tree.value if isinstance(each.tree, ast.Assign) and is_plain else each.tree
        )
        if not (bound and bound <= dead and read.isdisjoint(own)):
            kept.insert(0, each)
            dead = (dead | bound) - read
    return tuple(kept)


def without_idle_cells(steps: Steps) -> Steps:
    read = {name for each in steps if each.kind != CELL for name in names_read(each.tree)}
    return tuple(each for each in steps if each.kind != CELL or cell_name(each) in read)


def passing_names(steps: Steps) -> set[str]:
    """Those that a loop binds. What they hold after it is an accident."""
    loops = (part for each in steps for part in ast.walk(each.tree) if isinstance(part, ast.For))
    return {name for loop in loops for name in names_bound(loop)}


def cell_name(cell: Step) -> str:
    return cell.text.partition(" ")[0]


def _scripts(body: Sequence[ast.stmt], steps: list[Step], cells: set[str]) -> Iterator[Steps]:
    """`steps` gains what the body does, for the statements that follow it."""
    for statement in body:
        if (attempt := _attempt_in(statement)) is not None:
            *first, last = attempt
            ending = step(LOOK, last.value) if isinstance(last, ast.Expr) else step(DO, last)
            yield (*steps, *(step(DO, each) for each in first), ending)
        elif (place := looked_at(statement, cells)) is not None:
            yield (*steps, look := step(LOOK, place))
            steps += [look] * _calls(place)
        elif isinstance(statement, ast.Expr) and _HELPS.match(name_called(statement.value)):
            yield (*steps, helped := step(HELPED, statement))
            steps.append(helped)
        elif _has_checks(statement):
            yield from _of_block(statement, steps, cells)
            steps += [step(DO, each) for each in _without_checks([statement])]
        elif not isinstance(statement, ast.Pass | ast.Return):
            steps.append(step(DO, statement))


def _of_block(block: ast.stmt, steps: list[Step], cells: set[str]) -> Iterator[Steps]:
    match block:
        case ast.With([item], body) if name_called(item.context_expr) == "subTest":
            yield from _scripts(body, steps[:], cells)
        case ast.With(body=body) | ast.AsyncWith(body=body):
            yield from _scripts(
                body, [*steps, step(OPEN, changed(block, body=[ast.Pass()]))], cells
            )
        case ast.For(target, ast.List(members) | ast.Tuple(members), body):
            for member in members[:MAX_UNROLLED]:
                bound = [
                    step(CELL if _is_name(n) else DO, _assignment(n, v))
                    for n, v in _bound(target, member)
                ]
                yield from _scripts(
                    body, [*steps, *bound], cells | names_read(ast.parse(ast.unparse(target)))
                )
        case ast.For(target, members, [only]) if (place := looked_at(only, cells)) is not None:
            each = ast.comprehension(target, members, [], 0)
            yield (*steps, step(LOOK, ast.ListComp(place, [each])))
        case ast.If(body=body) | ast.Try(body=body):
            yield from _scripts(body, steps[:], cells)


def _bound(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple | ast.List):
        if len(target.elts) == len(value.elts):
            return list(zip(target.elts, value.elts, strict=True))
    return [(target, value)]


def _attempt_in(statement: ast.stmt) -> list[ast.stmt] | None:
    """The statements that are expected to raise."""
    match statement:
        case ast.With([item], body) if _RAISES.fullmatch(name_called(item.context_expr)):
            return body
        case ast.Expr(ast.Call(_, [_, *rest], keywords) as call) if rest:
            if found := _RAISES.fullmatch(name_called(call)):
                callee, *arguments = rest[bool(found[2] and rest[1:]) :]
                if isinstance(callee, ast.Lambda):
                    return [ast.Expr(callee.body)]
                return [ast.Expr(ast.Call(callee, arguments, keywords))]
    return None


def looked_at(statement: ast.stmt, cells: set[str]) -> ast.expr | None:
    """The expression that a check is about. `cells` are names that hold what is expected."""
    match statement:
        case ast.Assert(test):
            return _subject_of(test, cells)
        case ast.Expr(ast.Call(callee, arguments) as call):
            name = name_called(call)
            if _CHECKS_MOCK.fullmatch(name) and isinstance(callee, ast.Attribute):
                calls = f"[call.args for call in {ast.unparse(callee.value)}.call_args_list]"
                return ast.parse(calls, mode="eval").body
            if arguments and _CHECKS_ONE.fullmatch(name):
                return _subject_of(arguments[0], cells)
            if arguments[1:] and _CHECKS_MEMBER.fullmatch(name):
                return ast.Compare(arguments[0], [ast.In()], [arguments[1]])
            if arguments[1:] and _CHECKS_TWO.fullmatch(name):
                relation = ast.Is() if name.lower().endswith(("is", "isnot")) else ast.Eq()
                return _subject_of(ast.Compare(arguments[0], [relation], [arguments[1]]), cells)
    return None


def _subject_of(test: ast.expr, cells: set[str]) -> ast.expr:
    def is_expected(side: ast.expr) -> bool:
        return not _calls(side) and names_read(side) <= cells

    match test:
        case ast.UnaryOp(ast.Not(), inner) | ast.BoolOp(_, [inner, *_]):
            return _subject_of(inner, cells)
        case ast.Call(ast.Name("isinstance"), [inner, _]):
            return inner
        case ast.Compare(left, [ast.In() | ast.NotIn(), *_], [right, *_]):
            return left if is_expected(right) else ast.Compare(left, [ast.In()], [right])
        case ast.Compare(left, [relation, *_], [right, *_]):
            if is_expected(left) and not is_expected(right):
                return right
            if is_expected(right) or isinstance(relation, ast.Eq):
                return left
            positive = {ast.IsNot: ast.Is(), ast.NotEq: ast.Eq()}.get(type(relation), relation)
            return ast.Compare(left, [positive], [right])
    return test


def checks_in(block: ast.AST) -> Iterator[ast.stmt]:
    """The statements that do nothing but check, in its loops and `with` blocks too."""
    for statement in ast.iter_child_nodes(block):
        if isinstance(statement, ast.stmt) and not isinstance(statement, Function | ast.ClassDef):
            is_helped = isinstance(statement, ast.Expr) and _HELPS.match(
                name_called(statement.value)
            )
            if is_helped or _attempt_in(statement) or looked_at(statement, set()):
                yield statement
            else:
                yield from checks_in(statement)


def _has_checks(statement: ast.stmt) -> bool:
    blocks = ast.With | ast.AsyncWith | ast.For | ast.While | ast.If | ast.Try
    return isinstance(statement, blocks) and any(
        isinstance(part, ast.stmt) and (_attempt_in(part) or looked_at(part, set()))
        for part in ast.walk(statement)
    )


def _without_checks(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """What a check calls may matter to the later steps, so that stays."""
    for statement in body:
        if _attempt_in(statement):
            continue
        if (place := looked_at(statement, set())) is not None:
            yield from [ast.Expr(place)] * isinstance(place, ast.Call | ast.Await)
        elif not _has_checks(statement):
            yield statement
        elif inside := list(_without_checks(getattr(statement, "body", ()))):
            yield changed(statement, body=inside)


def name_called(tree: ast.AST) -> str:
    callee = getattr(tree, "func", None)
    return getattr(callee, "attr", None) or getattr(callee, "id", "")


def changed(tree: _Tree, **fields: object) -> _Tree:
    made = copy(tree)
    vars(made).update(fields)
    return made


def replaced(tree: _Tree, old: ast.AST, new: ast.AST) -> _Tree:
    """The tree with `new` in the place of that very node. What is untouched is shared."""
    if tree is old:
        return new  # type: ignore[return-value]
    for field, value in ast.iter_fields(tree):
        parts = value if isinstance(value, list) else [value]
        for index, part in enumerate(parts):
            if isinstance(part, ast.AST) and (made := replaced(part, old, new)) is not part:
                members = [*parts[:index], made, *parts[index + 1 :]]
                return changed(tree, **{field: members if parts is value else made})
    return tree


def _calls(tree: ast.AST) -> bool:
    return any(isinstance(part, ast.Call | ast.Await) for part in ast.walk(tree))


def _is_name(tree: ast.AST) -> bool:
    return isinstance(tree, ast.Name)


def _assignment(target: ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([target], value, lineno=0)
