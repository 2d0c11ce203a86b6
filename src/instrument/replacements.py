"""What a piece of code is replaced with to make a mutant: slips, and things left out.

A real fix mostly adds something: a guard, an operand, a call, an argument, a member. Leaving each
of those out is the nearest that a mutant comes to the bug from before the fix.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from copy import copy
from typing import TypeVar

from .data_mutants import pattern_variants, spread

# Between them, these replacements are as hard to detect as all the others.
_RELATIONS: dict[type, tuple[type[ast.cmpop], ...]] = {
    ast.Lt: (ast.LtE, ast.NotEq, ast.GtE), ast.LtE: (ast.Lt, ast.Eq, ast.Gt),
    ast.Gt: (ast.GtE, ast.NotEq, ast.LtE), ast.GtE: (ast.Gt, ast.Eq, ast.Lt),
    ast.Eq: (ast.NotEq,), ast.NotEq: (ast.Eq,), ast.Is: (ast.IsNot,), ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,), ast.NotIn: (ast.In,),
}  # fmt: skip
_NUMERIC_RELATIONS: dict[type, tuple[type[ast.cmpop], ...]] = {
    ast.Eq: (ast.LtE, ast.GtE),
    ast.NotEq: (ast.Lt, ast.Gt),
}
_OPERATORS: dict[type, tuple[type[ast.operator], ...]] = {
    ast.Add: (ast.Sub, ast.Mult), ast.Sub: (ast.Add, ast.BitXor), ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv), ast.FloorDiv: (ast.Mult, ast.Div),
    ast.Mod: (ast.FloorDiv,), ast.Pow: (ast.Mult,), ast.BitOr: (ast.BitAnd, ast.BitXor),
    ast.BitAnd: (ast.BitOr,), ast.BitXor: (ast.BitOr,), ast.LShift: (ast.RShift,),
    ast.RShift: (ast.LShift,),
}  # fmt: skip
_NEAR_MISSES = {
    "rsplit": "split", "split": "rsplit", "rpartition": "partition", "partition": "rpartition",
    "rfind": "find", "find": "rfind", "strip": "lstrip", "lstrip": "strip", "rstrip": "strip",
    "fullmatch": "match", "match": "search", "search": "match", "casefold": "lower",
    "min": "max", "max": "min", "any": "all", "all": "any", "floor": "ceil", "ceil": "floor",
    "sorted": "list", "round": "int", "deepcopy": "copy",
}  # fmt: skip
_COMMONEST = {
    "Number": "int", "Real": "int", "Sequence": "list", "Iterable": "list", "Mapping": "dict",
}  # fmt: skip
# Methods that give a changed form of their object.
_TIDYING = frozenset(
    "strip lstrip rstrip lower upper title casefold capitalize replace translate expandtabs zfill"
    " ljust rjust center removeprefix removesuffix copy resolve normalize quantize".split()
)
_WITH_OPTIONAL_LAST = {"strip": 1, "lstrip": 1, "rstrip": 1, "split": 2, "rsplit": 2, "get": 2}
# Their result is not a form of their argument, so leaving them out only crashes.
_NO_FILTERS = frozenset(
    "isinstance issubclass len range getattr hasattr super type enumerate zip iter next open any"
    " all min max sum map filter callable divmod ord chr id hash repr vars print cast".split()
)
_PATTERN_USERS = frozenset("compile match search fullmatch sub subn split findall finditer".split())
_MEMBER_TESTS = frozenset({"isinstance", "startswith", "endswith", "strip", "lstrip", "rstrip"})

_Node = TypeVar("_Node", bound=ast.AST)
_Member = TypeVar("_Member")


def replacements(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    if isinstance(parent, ast.If | ast.IfExp) and node is parent.test:
        yield from map(ast.Constant, (False, True))
        yield from _other_tests(node)
    if isinstance(parent, ast.ExceptHandler) and isinstance(node, ast.Name | ast.Attribute):
        yield ast.Tuple([], ast.Load())  # so that it catches nothing
    if _is_pattern(node, parent):
        yield from (_with(node, value=each) for each in pattern_variants(vars(node)["value"], 0))
    else:
        yield from _slips(node, parent)
        yield from _omissions(node, parent)
        yield from _mix_ups(node)


def _slips(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Compare):
        literals = [s for s in (node.left, *node.comparators) if isinstance(s, ast.Constant)]
        numeric = all(map(_is_number, literals))  # or may be
        for index, kind in enumerate(map(type, node.ops)):
            for other in _RELATIONS[kind] + (_NUMERIC_RELATIONS.get(kind, ()) if numeric else ()):
                yield _with(node, ops=[*node.ops[:index], other(), *node.ops[index + 1 :]])
    elif isinstance(node, ast.BinOp | ast.AugAssign):
        operands = (getattr(node, side, None) for side in ("left", "right", "value"))
        most = 1 if any(map(_is_sequence, operands)) else None  # any other just raises as well
        yield from (_with(node, op=other()) for other in _OPERATORS.get(type(node.op), ())[:most])
    elif isinstance(node, ast.BoolOp):
        yield _with(node, op=ast.And() if isinstance(node.op, ast.Or) else ast.Or())
    elif isinstance(node, ast.UnaryOp):
        yield from [node.operand] * (not isinstance(node.op, ast.UAdd))
    elif isinstance(node, ast.Constant):
        yield from (_with(node, value=other) for other in _other_values(node.value))
    elif isinstance(node, ast.Return | ast.Assign):
        if node.value is not None and not isinstance(node.value, ast.Constant):
            yield _with(node, value=ast.copy_location(ast.Constant(None), node))
    elif isinstance(node, ast.Expr | ast.Delete):
        yield ast.Pass()
    elif isinstance(node, ast.Break | ast.Continue):
        yield ast.Break() if isinstance(node, ast.Continue) else ast.Continue()
    elif isinstance(node, ast.expr) and node is getattr(parent, "test", None):
        yield ast.UnaryOp(ast.Not(), node)


def _mix_ups(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.AugAssign(target, _, value):
            yield ast.copy_location(ast.Assign([target], value), node)
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.FloorDiv(), right):
            yield _with(node, left=right, right=left)
        case ast.Call(args=[ast.Name() as first, ast.Name() as second, *rest]):
            is_free = _name_of(node) in _NO_FILTERS or first.id in ("self", "cls", second.id)
            yield from [_with(node, args=[second, first, *rest])] * (not is_free)


def _other_values(value: object) -> tuple[object, ...]:
    if isinstance(value, bool):
        return (not value,)
    if isinstance(value, int | float):
        return value + 1, value - 1
    if isinstance(value, str):
        return (f"XX{value}XX",)
    return (b"XX" + value + b"XX",) if isinstance(value, bytes) else ()


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _is_sequence(node: ast.AST | None) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple)


def _with(node: _Node, **fields: object) -> _Node:
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _other_tests(test: ast.AST) -> Iterator[ast.AST]:
    """None is taken for zero or empty, or the other way round."""
    match test:
        case ast.Compare(left, [ast.Is()], [ast.Constant(None)]):
            yield ast.UnaryOp(ast.Not(), left)
        case ast.Compare(left, [ast.IsNot()], [ast.Constant(None)]):
            yield left
        case ast.Name():
            yield ast.Compare(test, [ast.IsNot()], [ast.Constant(None)])


def _omissions(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BoolOp(values=values):
            for rest in _less_one(values):
                yield _with(node, values=rest) if rest[1:] else rest[0]
        case ast.BinOp(left=left) if not _is_sequence(left):
            yield left
        case ast.Subscript(value, ast.Slice(), ast.Load()):
            yield value
        case ast.AugAssign() | ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield ast.Pass()
        case ast.Assign([ast.Name(name)], value) if _reads(value, name):
            yield ast.Pass()
        case ast.Tuple() | ast.List() | ast.Set() if _is_members(node, parent):
            yield from (_with(node, elts=rest) for rest in _less_one(node.elts))
        case ast.Constant(str(text)) if _is_members(node, parent) and not text.isalpha():
            is_affix = isinstance(parent, ast.Call) and _name_of(parent).endswith("with")
            yield from (
                _with(node, value="".join(each)) for each in _less_one(text * (not is_affix))
            )
        case ast.Call():
            yield from _of_call(node, parent)


def _of_call(call: ast.Call, parent: ast.AST) -> Iterator[ast.AST]:
    callee, name = call.func, _name_of(call)
    if name in _NEAR_MISSES:
        field = "attr" if isinstance(callee, ast.Attribute) else "id"
        yield _with(call, func=_with(callee, **{field: _NEAR_MISSES[name]}))
    if name == "isinstance" and call.args[1:]:
        abstract = getattr(call.args[1], "attr", None) or getattr(call.args[1], "id", "")
        if abstract in _COMMONEST:
            yield _with(call, args=[call.args[0], ast.Name(_COMMONEST[abstract], ast.Load())])
    for keyword in spread([each for each in call.keywords if each.arg]):
        yield _with(call, keywords=[each for each in call.keywords if each is not keyword])
    if _WITH_OPTIONAL_LAST.get(name) == len(call.args):
        yield _with(call, args=call.args[:-1])
    if isinstance(parent, ast.Expr | ast.Await):
        return
    if isinstance(callee, ast.Attribute) and name in _TIDYING and name != "normalize":
        yield callee.value
    elif name in ("sub", "normalize") and call.args[1:]:
        yield call.args[2 if _is_of_re(call) and call.args[2:] else 1]
    elif isinstance(callee, ast.Name) and name.islower() and name not in _NO_FILTERS:
        yield from (
            each
            for each in call.args[:1]
            if isinstance(each, ast.Name | ast.Call | ast.BinOp | ast.Attribute | ast.Subscript)
        )


def _less_one(members: Sequence[_Member]) -> Iterator[list[_Member]]:
    for index in spread(range(len(members))) if members[1:] else ():
        yield [*members[:index], *members[index + 1 :]]


def _is_members(node: ast.AST, parent: ast.AST) -> bool:
    """Whether something is looked for among them."""
    if isinstance(parent, ast.Compare):
        return node is parent.comparators[-1] and isinstance(parent.ops[-1], ast.In | ast.NotIn)
    if isinstance(parent, ast.Call):
        return _name_of(parent) in _MEMBER_TESTS and node in parent.args[-1:]
    return isinstance(parent, ast.ExceptHandler)


def _is_pattern(node: ast.AST, parent: ast.AST) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return (
        is_text and isinstance(parent, ast.Call) and _is_of_re(parent) and node in parent.args[:1]
    )


def _is_of_re(call: ast.Call) -> bool:
    owner = getattr(call.func, "value", None)
    return getattr(owner, "id", "") == "re" and _name_of(call) in _PATTERN_USERS


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _reads(value: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(value))
