"""The type that a parameter with no annotation was meant to have.

A stub file or a docstring settles it. Otherwise the default, the callers, the name and each use
vote. Uses are followed into the package's other functions, and through `self.x = x`.
"""

from __future__ import annotations

import ast
import datetime
import inspect
import io
import logging
import pathlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FunctionType, ModuleType

from . import documented, hints, uses
from .hints import Annotations, Hint, class_hint, members_of
from .references import is_private, is_standard, lookup
from .uses import CERTAIN, CLEAR, FAINT, LIKELY, Vote
from .vocabulary import guesses, is_callback, is_coordinate, singular, words_of

MAX_SOURCE_BYTES = 300_000  # parsing comes out of the search's time
MAX_HOPS = 3  # from function to function
MAX_CLASSES = 4  # attributes that more classes than this have say little
MAX_SIGHTINGS = 8  # types of one parameter; with more, nearly anything fits
RUNNER_UP = 0.9  # of a vote, for each option after its first

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_EVERYDAY = (
    *(str, dict, list, set, bytes, int, float, datetime.datetime, datetime.timedelta),
    *(io.StringIO, re.Match, re.Pattern, pathlib.Path, logging.Logger),
)
_PLAIN_DATA = (hints.SCALAR, hints.COLLECTION, hints.MAPPING)
_CALLBACKS = frozenset("func fn function predicate factory".split())
_BINARY = re.compile(r"__r?(eq|ne|lt|le|gt|ge|add|sub|and|or|xor)__")


class _Source:
    def __init__(self, tree: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.definitions: dict[tuple[str, int], _Definition] = {}
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._reads: dict[ast.AST, dict[str, list[ast.expr]]] = {}
        pending: list[ast.AST] = [tree]
        for node in pending:
            for child in ast.iter_child_nodes(node):
                self.parents[child] = node
                pending.append(child)
            if isinstance(node, _Definition):
                first = min(each.lineno for each in (node, *node.decorator_list))
                self.definitions[node.name, first] = node
            elif isinstance(node, ast.Call):
                self.calls[uses.last_name_of(node.func)].append(node)

    def mentions(self, scope: ast.AST, name: str) -> list[ast.expr]:
        """Of a variable, or of `self.x`."""
        if scope not in self._reads:
            found = self._reads[scope] = defaultdict(list)
            for node in ast.walk(scope):
                if isinstance(node, ast.Name):
                    found[node.id].append(node)
                elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
                    found[f"self.{node.attr}"].append(node)
        return self._reads[scope].get(name, [])


@dataclass
class _Evidence:
    votes: list[Vote | None] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    checked: list[Hint] = field(default_factory=list)  # by `isinstance`
    is_sized: bool = False
    element: Hint | None = None
    followed: set[str] = field(default_factory=set)


class TypeRecord:
    """All that is known of the type of one parameter with no annotation.

    What it was seen to get outranks the guess. Types that its function names stay allowed.
    """

    def __init__(self, guessed: Hint | None = None, named: Hint | None = None) -> None:
        self.guessed, self._named = guessed, named
        self._sightings: list[Hint] = []
        self.seen: Hint | None = None

    @property
    def meant(self) -> Hint | None:
        return self.seen or self.guessed

    @property
    def is_opaque(self) -> bool:
        """Whether it only ever held plain data that nothing looks into, as a cache's values."""
        options = (
            o
            for hint in self._sightings
            for o in (hint.args if hint.kind == hints.UNION else (hint,))
        )
        return self.guessed is None and all(each.kind in _PLAIN_DATA for each in options)

    def note(self, seen: Hint) -> None:
        if seen not in self._sightings and len(self._sightings) < MAX_SIGHTINGS:
            self._sightings.append(seen)
            self._settle()

    def note_passed_on(self, plain: Hint) -> None:
        """Such data may have been made up, so it rules nothing out. It can bear a guess out."""
        if self.guessed and plain in (self.guessed, *self.guessed.args):
            self._named = union([self._named, plain])
            self._settle()

    def _settle(self) -> None:
        is_telling = union(self._sightings) is not None  # None alone is not
        self.seen = union([*self._sightings, self._named]) if is_telling else None


class Meanings(Annotations):
    """Annotations, and what stands in for them where there are none."""

    def __init__(self) -> None:
        super().__init__()
        self._sources: dict[str, _Source | None] = {}
        self._stubs: dict[str, ast.Module | None] = {}
        self.records: dict[tuple[CodeType, str], TypeRecord] = {}
        self._classes: dict[str, dict[type, frozenset[str]]] = {}
        self._hops = 0

    def record(self, function: object, name: str) -> TypeRecord | None:
        if type(function) is not FunctionType or is_standard(function.__module__ or "builtins"):
            return None
        key = function.__code__, name
        if key not in self.records and self._hops < MAX_HOPS:
            self.records[key] = TypeRecord()  # for recursive functions
            self._hops += 1
            try:
                self.records[key] = _Function(self, function).record(name)
            except Exception:  # looking at the project's objects runs its code
                pass
            finally:
                self._hops -= 1
        return self.records.get(key)

    def any_of(self, spellings: Iterable[str], module: str) -> Hint | None:
        return union(self.hint(each, module) for each in spellings)

    def source(self, path: str) -> _Source | None:
        if path not in self._sources:
            tree = _parse(path)
            self._sources[path] = _Source(tree) if tree else None
        return self._sources[path]

    def stub(self, path: str) -> ast.Module | None:
        if path not in self._stubs:
            self._stubs[path] = _parse(f"{path}i")
        return self._stubs[path]

    def classes(self, module: str) -> dict[type, frozenset[str]]:
        """The package's classes with their members, those that the module names first."""
        if module not in self._classes:
            package = module.partition(".")[0]
            near = [m for n, m in list(sys.modules.items()) if n.partition(".")[0] == package]
            spaces = [self._namespace(module), *(vars(m) for m in near if type(m) is ModuleType)]
            found = dict.fromkeys(v for s in spaces for v in s.values() if type in type(v).__mro__)
            self._classes[module] = {
                cls: members_of(cls)
                for cls in found
                if isinstance(cls, type) and not is_standard(str(cls.__module__))
            }
        return self._classes[module]


class _Function:
    def __init__(self, meanings: Meanings, function: FunctionType) -> None:
        self._meanings, self._function = meanings, function
        self._home, self._path = function.__module__, function.__code__.co_filename
        self._module = sys.modules[self._home]
        owner = lookup(self._module, function.__qualname__.rpartition(".")[0])
        self._owner = owner if isinstance(owner, type) else None

    @cached_property
    def _source(self) -> _Source:
        return self._meanings.source(self._path) or _Source(ast.Module([], []))

    def record(self, name: str) -> TypeRecord:
        code = self._function.__code__
        definition = self._source.definitions.get((code.co_name, code.co_firstlineno))
        if definition is None:
            return TypeRecord()
        evidence, default = _Evidence(), _default(self._function, name)
        self._follow(definition, name, evidence)
        found = declared = self._declared(definition, name)
        if found is None:
            is_passed_on = None in evidence.votes
            evidence.votes += [_of_default(default), *self._from_callers(definition, name)]
            if self._owner and _BINARY.fullmatch(code.co_name):
                evidence.votes.append(Vote((Hint(hints.INSTANCE, self._owner),), CLEAR))
            # Then a test of its truth only asks whether there is one.
            if evidence.checked or (default is None and is_passed_on):
                evidence.votes = [v for v in evidence.votes if v and v.weight >= FAINT]
            found = self._elect(name, evidence)
            if definition.name == "__init__" and default is not None and self._is_own_kind(found):
                found = None  # a wrapper passes for what it wraps, and the first could not be built
        options = [found, *evidence.checked]
        if "decode" in evidence.attributes and any(each.cls is bytes for each in evidence.checked):
            options.insert(0, class_hint(str))  # it wants text, and puts up with bytes
        optional = [uses.NOTHING] if default is None else []
        of_default = vote.options if (vote := _of_default(default)) else ()
        named = [each for each in (declared, *evidence.checked, *of_default, *optional) if each]
        guessed = union([*options, *optional]) if any(options) else None
        return TypeRecord(guessed, union(named) or next(iter(optional), None))

    def _is_own_kind(self, hint: Hint | None) -> bool:
        if hint and hint.kind == hints.UNION:
            return any(map(self._is_own_kind, hint.args))
        return bool(hint and hint.kind == hints.INSTANCE and self._owner in hint.cls.__mro__)

    def _declared(self, definition: _Definition, name: str) -> Hint | None:
        meanings, function = self._meanings, self._function
        for each in ast.walk(definition.args):
            if isinstance(each, ast.arg) and each.arg == name and each.annotation:
                return meanings.hint(ast.unparse(each.annotation), self._home)
        stub = meanings.stub(self._path)
        stubbed = documented.in_stub(stub, function.__qualname__, name) if stub else []
        of_class = self._owner.__doc__ if self._owner and definition.name == "__init__" else ""
        described = documented.in_docstring(name, f"{function.__doc__}\n{of_class}")
        return meanings.any_of(stubbed, self._home) or meanings.any_of(described, self._home)

    def _elect(self, name: str, evidence: _Evidence) -> Hint | None:
        votes = [*evidence.votes, Vote(tuple(evidence.checked), LIKELY), *self._from_name(name)]
        having = self._having(evidence.attributes) if evidence.attributes else None
        if having is not None:
            votes.append(Vote(having[: MAX_CLASSES + 1], CLEAR))
        scores: dict[Hint, float] = defaultdict(float)
        for options, weight in filter(None, votes):
            for place, option in enumerate(options):
                scores[option] += weight * (RUNNER_UP if place else 1)
        if having is not None and not evidence.checked:
            fitting = {_plain(each) for each in having}
            scores = {hint: score for hint, score in scores.items() if _plain(hint) in fitting}
        if evidence.is_sized and not evidence.checked:
            scores = {
                h: s for h, s in scores.items() if h not in (uses.INTEGER, uses.REAL, uses.FLAG)
            }
        best = max(scores, key=scores.__getitem__, default=None)
        if best and best.kind == hints.INSTANCE and having and scores[best] <= CLEAR:
            return union(having) if len(having) <= MAX_CLASSES else None
        if best and best.kind == hints.COLLECTION and best.args == (None,):
            return best._replace(args=(evidence.element,))
        return best

    def _having(self, attributes: set[str]) -> tuple[Hint, ...]:
        everyday = [cls for cls in _EVERYDAY if all(hasattr(cls, each) for each in attributes)]
        own = [c for c, names in self._meanings.classes(self._home).items() if attributes <= names]
        builtin = [cls for cls in everyday if cls.__module__ == "builtins"]
        bases = [cls for cls in own if not set(cls.__mro__[1:]) & set(own)]
        # `.name` and `.parent` are likelier the project's own; `.read` is likelier a file's.
        is_path = everyday == [pathlib.Path] and bases
        ordered = [*bases, *everyday] if is_path else [*(builtin or everyday), *bases]
        return tuple(filter(None, map(class_hint, dict.fromkeys([*ordered, *own][:40]))))

    def _from_name(self, name: str) -> Iterator[Vote]:
        words = words_of(name)
        if not words:
            return
        if is_callback(name):
            yield Vote((uses.FUNCTION,), LIKELY)
            return
        for cls in self._meanings.classes(self._home):
            if words_of(cls.__name__) == words and (hint := class_hint(cls)):
                yield Vote((hint,), LIKELY * RUNNER_UP)
            elif words_of(cls.__name__)[-1:] == words[-1:] and (hint := class_hint(cls)):
                yield Vote((hint,), FAINT / 4)
        code = self._function.__code__
        if is_coordinate(name, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
            yield Vote((uses.INTEGER,), LIKELY)
        elif found := guesses(name):
            yield Vote(tuple(filter(None, [class_hint(type(found[0]))])), LIKELY)
        elif words[-1] in _CALLBACKS:
            yield Vote((uses.FUNCTION,), LIKELY)
        elif words[-1] in ("s", "string", "str", "word", "pattern", "key", "source"):
            yield Vote((uses.TEXT,), FAINT)
        elif singular(words[-1]) == words[-1][:-1]:
            yield Vote((uses.LIST, uses.DICT), FAINT / 2)

    def _from_callers(self, definition: _Definition, name: str) -> Iterator[Vote | None]:
        names = [each.arg for each in (*definition.args.posonlyargs, *definition.args.args)]
        names = names[bool(self._owner) and names[:1] in (["self"], ["cls"]) :]
        is_constructor = self._owner and definition.name == "__init__"
        called = self._owner.__name__ if self._owner and is_constructor else definition.name
        seen: set[Hint | None] = set()
        for call in self._source.calls.get(called, ()):
            if self._callee(call.func) is self._function:
                given = dict(zip(names, call.args, strict=False))
                given.update((each.arg or "", each.value) for each in call.keywords)
                seen.add(self._type_of(given[name]) if name in given else None)
        return (uses.like(each, CLEAR) for each in sorted(seen, key=str))

    def _type_of(self, node: ast.expr) -> Hint | None:
        callee = node.func if isinstance(node, ast.Call) else None
        if callee and isinstance(made := self._resolve(callee), type):
            return None if is_private(made.__name__) else class_hint(made)  # a special value
        if isinstance(node, (ast.Name, ast.Attribute)) and ast.unparse(node).isupper():
            constant = self._resolve(node)
            return None if constant is None else class_hint(type(constant))
        return uses.evident_type(node)

    def _follow(self, scope: ast.AST, name: str, evidence: _Evidence) -> None:
        if name in evidence.followed:
            return
        evidence.followed.add(name)
        mentions, last = self._source.mentions(scope, name), sys.maxsize
        for node in mentions:
            step = self._source.parents[node]
            if isinstance(step, ast.Assign) and node in step.targets:
                value = step.value
                keeps = isinstance(value, (ast.BoolOp, ast.IfExp))
                if self._source.parents[step] is scope and not keeps and step.lineno < last:
                    is_alias = isinstance(value, ast.Name)  # and this is where it gets its value
                    last = last if is_alias else step.end_lineno or step.lineno
                elif not self._source.mentions(value, name):
                    evidence.votes.append(uses.like(self._type_of(value), LIKELY))
        for node in mentions:
            if node.lineno <= last:  # from there on the name holds something else
                self._use(scope, node, evidence)

    def _use(self, scope: ast.AST, node: ast.expr, evidence: _Evidence) -> None:
        parent = self._source.parents[node]
        match parent:
            case ast.Attribute(attr=attribute):
                evidence.attributes.add(attribute)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if value is node:
                self._assigned(scope, target, evidence)
                if isinstance(parent, ast.AnnAssign):
                    declared = self._meanings.hint(ast.unparse(parent.annotation), self._home)
                    evidence.votes.append(uses.like(_without_none(declared), CLEAR))
            case ast.BoolOp(ast.Or(), [first, other]) if first is node and self._type_of(other):
                evidence.votes.append(uses.like(self._type_of(other), CLEAR))
                self._use(scope, parent, evidence)
            case ast.IfExp(test, body, other) if test is not node:
                other = other if body is node else body
                evidence.votes.append(uses.like(self._type_of(other), LIKELY))
                self._use(scope, parent, evidence)
            case ast.keyword(str(keyword)) if isinstance(
                c := self._source.parents[parent], ast.Call
            ):
                evidence.votes.append(self._passed(c, keyword))
            case ast.Call(callee, arguments) if callee is not node:
                if uses.last_name_of(callee) == "isinstance" and arguments[0] is node:
                    evidence.checked += self._classes_in(arguments[-1])
                evidence.is_sized |= uses.last_name_of(callee) == "len"
                evidence.votes.append(self._passed(parent, arguments.index(node)))
            case _:
                evidence.votes.append(uses.in_operation(node, parent))
                if isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is node:
                    evidence.element = evidence.element or self._element(parent, evidence)

    def _element(self, loop: ast.For | ast.comprehension, outer: _Evidence) -> Hint | None:
        if not isinstance(loop.target, ast.Name) or loop.target.id in outer.followed:
            return None
        evidence = _Evidence(followed=set(outer.followed))
        scope = loop if isinstance(loop, ast.For) else self._source.parents[loop]
        self._follow(scope, loop.target.id, evidence)
        evidence.votes = [vote for vote in evidence.votes if vote and vote.weight >= FAINT]
        return union([self._elect(loop.target.id, evidence), *evidence.checked])

    def _assigned(self, scope: ast.AST, target: ast.expr, evidence: _Evidence) -> None:
        if isinstance(target, ast.Name):
            self._follow(scope, target.id, evidence)
        elif isinstance(target, ast.Tuple):
            record = Hint(hints.RECORD, tuple, (None,) * len(target.elts))
            evidence.votes.append(Vote((record,), CERTAIN))
        elif isinstance(target, ast.Attribute) and self._owner:
            declared = self._meanings.fields(self._owner).get(target.attr)
            evidence.votes.append(uses.like(_without_none(declared), CLEAR))
            while scope in self._source.parents and not isinstance(scope, ast.ClassDef):
                scope = self._source.parents[scope]
            self._follow(scope, ast.unparse(target), evidence)

    def _passed(self, call: ast.Call, place: int | str) -> Vote | None:
        callee = self._callee(call.func)
        if callee is None:
            known = self._resolve(call.func)
            name = known.__name__ if isinstance(known, type) else uses.last_name_of(call.func)
            return uses.as_argument(call, name, place) if isinstance(place, int) else None
        if isinstance(place, int):
            names = callee.__code__.co_varnames[: callee.__code__.co_argcount]
            is_unbound = call.args and getattr(call.args[0], "id", "") == "self" and place
            place += names[:1] in (("self",), ("cls",)) and not is_unbound
            if place >= len(names):
                return None
            place = names[place]
        record = self._meanings.record(callee, place)
        found = _without_none(record.guessed if record else None)
        if found is None:
            return None
        return Vote(found.args if found.kind == hints.UNION else (found,), LIKELY + FAINT)

    def _callee(self, node: ast.expr) -> FunctionType | None:
        """Only the package's own: another's source may be any size."""
        found = self._resolve(node)
        found = inspect.getattr_static(found, "__init__") if isinstance(found, type) else found
        found = inspect.unwrap(getattr(found, "__func__", found)) if callable(found) else None
        if type(found) is not FunctionType:
            return None
        is_near = str(found.__module__).partition(".")[0] == self._home.partition(".")[0]
        return found if is_near else None

    def _resolve(self, node: ast.expr) -> object:
        if not isinstance(node, (ast.Name, ast.Attribute)):
            return None
        first, _, rest = (dotted := ast.unparse(node)).partition(".")
        if self._owner and first == "cls" and not rest:
            return self._owner
        if self._owner and (first in ("self", "cls") or first.startswith("super(")):
            bases = self._owner.__mro__[first.startswith("super(") :]
            return next((getattr(base, rest) for base in bases if rest in vars(base)), None)
        return lookup(self._module, dotted)

    def _classes_in(self, node: ast.expr) -> list[Hint]:
        if isinstance(node, ast.BinOp):
            return self._classes_in(node.left) + self._classes_in(node.right)
        if isinstance(node, ast.Tuple):
            return [each for part in node.elts for each in self._classes_in(part)]
        found = self._resolve(node)
        classes = found if isinstance(found, tuple) else (found,)
        return [hint for cls in classes if isinstance(cls, type) and (hint := class_hint(cls))]


def union(options: Iterable[Hint | None]) -> Hint | None:
    """Of those that are known."""
    known = (hint for hint in options if hint)
    flat = (each for hint in known for each in (hint.args if hint.kind == hints.UNION else (hint,)))
    found = tuple(dict.fromkeys(flat))
    if not set(found) - {uses.NOTHING}:
        return None
    return found[0] if len(found) == 1 else Hint(hints.UNION, None, found)


def _without_none(hint: Hint | None) -> Hint | None:
    if hint and hint.kind == hints.UNION:
        return union(option for option in hint.args if option != uses.NOTHING)
    return hint


def _plain(hint: Hint) -> tuple[str, object]:
    return hint.kind, hint.cls


def _default(function: FunctionType, name: str) -> object:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    return {**defaults, **(function.__kwdefaults__ or {})}.get(name, ...)


def _of_default(default: object) -> Vote | None:
    cls = type(default)
    if default is None or default is ... or cls is object:
        return None
    if inspect.isroutine(default) or isinstance(default, type):
        return Vote((uses.CLASS if isinstance(default, type) else uses.FUNCTION,), CERTAIN)
    is_marker = re.search("missing|sentinel|unset|default|undefined", cls.__name__, re.IGNORECASE)
    return None if is_marker else uses.like(class_hint(cls), CERTAIN)


def _parse(path: str) -> ast.Module | None:
    try:
        with open(path, "rb") as file:
            source = file.read(MAX_SOURCE_BYTES + 1)
        return ast.parse(source) if len(source) <= MAX_SOURCE_BYTES else None
    except (OSError, SyntaxError, ValueError):
        return None
