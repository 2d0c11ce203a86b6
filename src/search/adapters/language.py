"""What Python itself calls: descriptors, class hooks, decorators and context managers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from types import FunctionType

from ...subject import hints
from ...subject.catalogue import FUNCTION, Catalogue, Routine
from ...subject.evidence import Function, dotted_name
from ...subject.references import is_name, literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, let, ref, var
from .adapter import Adapter, Door, Maker
from .reads import functions_of

SHARE = 0.7  # of the ways in; direct calls reach what these plain uses do not
DESCRIBED = "value"  # the attribute that holds a descriptor, where a test defines the class
_HOLE = nodes.placeholder(0)
_DECORATED = ("f", "fn", "func", "function", "method", "handler", "callback", "view")
_DESCRIPTOR = ("__get__", "__set__", "__delete__", "__set_name__")


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    for routine in catalogue.routines:
        function, owner = functions_of(catalogue).get(routine.scope), routine.owner
        if function is None or routine.private:
            continue
        is_hook = bool(
            owner and issubclass(owner, type) and routine.name in ("__new__", "__init__")
        )
        if owner and routine.name in _DESCRIPTOR:
            yield Door(routine.scope, partial(_described, routine=routine), share=SHARE)
        elif is_hook or routine.name == "__init_subclass__":
            bases = "|".join(
                re.escape(catalogue.reference(c) or "") for c in _family(catalogue, routine)
            )
            pattern = f"class ({bases}|{re.escape(routine.reference)})( .*)?"
            yield Door(routine.scope, partial(_subclassed, routine=routine), pattern, SHARE)
        elif routine.form == FUNCTION and (depth := _decorator_depth(function)):
            make = partial(_decorated, routine=routine, depth=depth)
            yield Door(routine.scope, make, f"@ {re.escape(routine.reference)}( .*)?", SHARE)
        elif routine.name == "__exit__" or _handles_errors_of_its_block(function):
            yield Door(routine.scope, partial(_interrupted, routine=routine), share=0.3)


def _verbatim(source: str, *children: Node) -> Node:
    return Node(nodes.VERBATIM, source, children)


def _made(maker: Maker, cls: type) -> Node:
    name = Node(nodes.REF, maker.catalogue.reference(cls) or "builtins:object")
    arguments = maker.arguments(maker.catalogue.signature_of(cls), 1)
    return _with_declared(maker, cls, 1) or call(name, *arguments)


def _declared(catalogue: Catalogue, cls: type) -> dict[str, object]:
    """Its public attributes that are descriptors of the project's own."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if is_name(name) and name[0] != "_" and "__get__" in dir(type(member))
        if catalogue.project.has_module(str(type(member).__module__))
    }


def _with_declared(maker: Maker, cls: type, depth: int) -> Node | None:
    """A class that declares its fields takes them by `**keywords`."""
    catalogue = maker.catalogue
    signature = catalogue.signature_of(cls)
    if not signature.options or not (reference := catalogue.reference(cls)):
        return None
    names = [n for n, each in _declared(catalogue, cls).items() if hasattr(type(each), "__set__")]
    if not names:
        return None
    hint = signature.options.hint
    given = [keyword(n, maker.for_slot(n, hint, depth)) for n in names if not signature.named(n)]
    return call(Node(nodes.REF, reference), *maker.arguments(signature, depth + 1), *given)


def _described(maker: Maker, routine: Routine) -> list[Node]:
    """Through a class of the project's that has such an attribute, or else through a new one."""
    assert routine.owner is not None
    catalogue, rng = maker.catalogue, maker.rng
    users = [
        (cls, name)
        for cls in catalogue.classes
        for name, member in _declared(catalogue, cls).items()
        if routine.owner in type(member).__mro__
    ]
    if users:
        cls, name = rng.choice(users)
        steps, holder = [], Node(nodes.REF, catalogue.reference(cls))
        made = _made(maker, cls)
    else:
        name, holder = DESCRIBED, var("Example")
        steps = [_verbatim(f"class Example:\n    {name} = {_HOLE}", _made(maker, routine.owner))]
        made = call(holder)
    if routine.name == "__get__" and rng.random() < 0.25:
        return [*steps, let(None, nodes.attr(holder, name))]
    place = nodes.attr(var("example"), name)
    steps.append(let("example", made))
    if hasattr(routine.owner, "__set__") and (routine.name == "__set__" or not users):
        setter = catalogue.method_signature(routine.owner, "__set__").positional
        value = maker.for_slot(name, setter[-1].hint if setter else None)
        steps.append(Node(nodes.ASSIGN, None, (place, value)))
    if routine.name == "__delete__":
        steps.append(Node(nodes.DELETE, None, (place,)))
    return [*steps, let(None, place)]


def _family(catalogue: Catalogue, routine: Routine) -> list[type]:
    """The classes that have the routine's class as a base, or as their metaclass."""
    is_meta = bool(routine.owner and issubclass(routine.owner, type))
    return [c for c in catalogue.classes if routine.owner in (type(c) if is_meta else c).__mro__]


def _subclassed(maker: Maker, routine: Routine) -> list[Node]:
    """A class statement, with some of the attributes that the hook reads or other classes have."""
    catalogue, rng, owner = maker.catalogue, maker.rng, routine.owner
    assert owner is not None
    is_meta = issubclass(owner, type)
    family = _family(catalogue, routine)
    roots = [cls for cls in family if not any(base in family for base in cls.__bases__)]
    base = catalogue.reference(rng.choice(roots) if roots else owner) or routine.reference
    header, children = [_HOLE if roots else f"metaclass={_HOLE}"], [Node(nodes.REF, base)]

    def hole(value: Node) -> str:
        children.append(value)
        return nodes.placeholder(len(children) - 1)

    for each in () if is_meta else maker.arguments(routine.signature._replace(rest=None)):
        unnamed = routine.signature.positional[len(header) - 1 :]
        name, value = (each.value, each.expression) if each.kind == nodes.KEYWORD else ("", each)
        header.append(f"{name or unnamed[0].name}={hole(value)}")
    fullness = rng.choice((0.0, 0.7, 1.0))
    body = [
        f"{name} = {hole(value)}"
        for name, value in _members(maker, routine, [c for c in family if c not in roots]).items()
        if rng.random() < fullness
    ]
    lines = "\n    ".join(body or ["pass"])
    return [_verbatim(f"class Example({', '.join(header)}):\n    {lines}", *children)]


def _members(maker: Maker, routine: Routine, examples: list[type]) -> dict[str, Node]:
    catalogue, found = maker.catalogue, {}
    function = functions_of(catalogue)[routine.scope]
    for part in ast.walk(function):
        match part:
            case ast.Attribute(ast.Name("cls"), str(name), ast.Load()) | ast.Call(
                ast.Name("getattr" | "hasattr"), [ast.Name(), ast.Constant(str(name)), *_]
            ):
                current = getattr(routine.owner, name, None)
                if is_name(name) and name[0] != "_" and type(current) in (type(None), str, int):
                    found[name] = maker.for_slot(name, hints.class_hint(type(current or "")))
    for name, member in vars(maker.rng.choice(examples)).items() if examples else ():
        if is_name(name) and name[0] != "_" and name not in found:
            if type(member) is FunctionType:
                continue
            if catalogue.project.has_module(str(type(member).__module__)):
                found[name] = _made(maker, type(member))
            elif type(member) in (str, int, float, bool) and (value := literal(member)):
                found[name] = value
    return found


def _only_marks(function: Function) -> bool:
    """Whether it takes a function and gives that back, having noted something."""
    match function.args.args, function.body[-1]:
        case [ast.arg(name)], ast.Return(ast.Name(returned)):
            return name == returned and name in _DECORATED
    return False


def _decorator_depth(function: Function) -> int:
    """1 for `@function`, 2 for `@function(...)`, and 0 if it decorates nothing."""
    if _only_marks(function):
        return 1
    inner = [part for part in function.body if isinstance(part, Function)]
    takes = [each.arg for each in function.args.args[:1]]
    for each in inner:
        calls = (part for part in ast.walk(each) if isinstance(part, ast.Call))
        passed_on = (c for c in calls if any(isinstance(a, ast.Starred) for a in c.args))
        if any(dotted_name(part.func) in takes for part in passed_on):
            return 1
    return 2 if any(_decorator_depth(each) == 1 for each in inner) else 0


def _error(maker: Maker, routine: Routine) -> Node:
    """One that the routine handles, if it names any that is built in."""
    function = functions_of(maker.catalogue)[routine.scope]
    names = [part.id for part in ast.walk(function) if isinstance(part, ast.Name)]
    known = [n for n in names if n in ("KeyError", "OSError", "TimeoutError", "ConnectionError")]
    return ref("builtins", maker.rng.choice([*known, "ValueError"]))


def _decorated(maker: Maker, routine: Routine, depth: int) -> list[Node]:
    function, rng = functions_of(maker.catalogue)[routine.scope], maker.rng
    parts = list(ast.walk(function))
    children = [Node(nodes.REF, routine.reference)]
    if depth == 2:
        children = [call(children[0], *maker.arguments(routine.signature))]
    is_async = any(isinstance(part, ast.Await) for part in parts) and rng.random() < 0.8
    body = "return number * 2"
    if any(isinstance(part, ast.Try) for part in parts) and rng.random() < 0.5:
        body = f"raise {nodes.placeholder(1)}('failed')"
        children.append(_error(maker, routine))
    source = f"@{_HOLE}\n{'async ' * is_async}def double(number):\n    {body}"
    use = let(None, call(var("double"), const(3)))
    marks = any(isinstance(part, Function) and _only_marks(part) for part in parts)
    return [_verbatim(source, *children), *[use] * (0 if marks else rng.choice((1, 1, 2, 3)))]


def _handles_errors_of_its_block(function: Function) -> bool:
    names = [dotted_name(each) or "" for each in function.decorator_list]
    is_manager = any(name.rpartition(".")[2] == "contextmanager" for name in names)
    return is_manager and any(isinstance(part, ast.ExceptHandler) for part in ast.walk(function))


def _interrupted(maker: Maker, routine: Routine) -> list[Node]:
    if routine.owner and routine.name == "__exit__":
        manager = _made(maker, routine.owner)
    elif routine.form == FUNCTION:
        manager = call(Node(nodes.REF, routine.reference), *maker.arguments(routine.signature))
    else:
        assert routine.owner is not None
        member = nodes.attr(_made(maker, routine.owner), routine.name)
        manager = call(member, *maker.arguments(routine.signature))
    source = f"with manager:\n    raise {_HOLE}('failed')"
    return [let("manager", manager), _verbatim(source, _error(maker, routine))]


ADAPTER = Adapter("builtins", doors=_doors, instance=_with_declared)
