"""Makes values: by their annotation if there is one, else from what has worked and from names."""

from __future__ import annotations

import inspect
import math
from collections import deque
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import cycle
from random import Random
from typing import Any, NamedTuple, TypeVar

from ...subject import hints
from ...subject.catalogue import Catalogue
from ...subject.evidence import patterns_in
from ...subject.hints import Hint, class_hint
from ...subject.references import SCALARS, is_name, literal
from ...subject.signatures import NO_DEFAULT, Parameter, Signature
from ...testcase import nodes
from ...testcase.nodes import NONE, STAND_INS, Node, call, const, keyword, ref
from .. import regexes, words
from ..adapters.frameworks import frameworks
from ..sites import View, class_of, conforms
from ..smells import Smells
from . import recipes

MAX_DEPTH = 4  # of objects inside objects; deeper ones are grown when the code asks for them
MIN_TOLD_CHARACTERS = 4  # a shorter text could be a mutation's luck
MAX_REMEMBERED = 12  # values that have worked, for each name and each class
MAX_POOL = 400  # constants from the source, examples and replies, for each type
MEANT_SHARE = 0.85  # the evidence for a type can mislead, so others get a turn too

_INTEGERS = (0, 1, 1, 2, 3, 5, 10, -1, 100)
_FLOATS = (0.0, 0.5, 1.0, 1.5, 2.5, -1.0, 100.0)
_ODD_FLOATS = (math.nan, math.inf, -math.inf)
_ODD_TEXTS = (
    "",
    "",
    " ",
    "1",
    "42",
    "A",
    "Two Words",
    "a,b",
    "a.b",
    "a=b",
    "\n",
    "caf\u00e9",
    "_x",
    "\u20ac",
    "\\x80",
    "\ud800",
    "\x00",
    "<b>&",
)
_PLAIN_FUNCTIONS = ("str", "bool", "repr", "len", "int", "dict", "list", "print")
_SIMPLE = (NONE, const(True), const(False), const(0), const(1), const(""), Node(nodes.LIST))
_SOME_TYPES = (int, float, bool, bytes, list, dict, tuple, set, type(None))

T = TypeVar("T")


class Means(NamedTuple):
    """What a value may be made of."""

    rung: int = nodes.REAL  # the highest
    is_clean: bool = False  # only what a clean case may hold
    may_call_private: bool = False


class Values:
    """Makes values within its means, and remembers those that have worked.

    Its means never change. `within` gives another with other means, and the same memory.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        rng: Random,
        without: Sequence[str] = (),
        means: Means = Means(),  # noqa: B008  # a tuple
    ) -> None:
        self.catalogue = catalogue
        self.rng = rng
        self.rung, self.is_clean, self.may_call_private = means
        self.smells = Smells(catalogue)
        self.near: Sequence[object] = ()  # constants of the function being aimed at
        self.samples: list[Sequence[Node]] = []  # real data, by its form
        self._formats = "formats" not in without
        self._by_name: dict[str, list[Node]] = {}
        self._by_class: dict[type, list[Node]] = {}
        self._pool: dict[type, list[Any]] = {}
        self._fresh: deque[object] = deque(maxlen=MAX_REMEMBERED)
        self._told: set[object] = set()  # texts that the search would not have come up with
        self._avoided: set[type] = set()
        self._words = cycle((*words.WORDS[1:], words.WORDS[0]))
        for value in catalogue.constants:
            self.add_constant(value)

    def within(self, means: Means) -> Values:
        other = copy(self)
        other.rung, other.is_clean, other.may_call_private = means
        return other

    def apart(self) -> Values:
        """For another population, which starts from what has worked here and goes its own way."""
        other = copy(self)
        other._by_name = {name: known[:] for name, known in self._by_name.items()}
        other._by_class = {cls: known[:] for cls, known in self._by_class.items()}
        return other

    def aim_at(self, scope: str) -> None:
        """From now on, the constants of that function are tried first."""
        self.near = self.catalogue.facts(scope).constants

    def add_constant(self, value: object, fresh: bool = False) -> None:
        """A fresh constant, from a model, is tried ahead of the rest for a while."""
        pool = self._pool.setdefault(type(value), [])
        if fresh:
            self._fresh.append(value)
            is_long = type(value) is str and len(value) >= MIN_TOLD_CHARACTERS
            if is_long and value not in pool and value not in words.WORDS:
                self._told.add(value)
        if value not in pool:
            self._keep(pool, value, MAX_POOL)

    def was_told(self, case: Node) -> bool:
        """Whether it holds a text that only a model supplied."""
        texts = (p.value for p in nodes.walk(case) if p.kind == nodes.CONST)
        return bool(self._told) and not self._told.isdisjoint(texts)

    def remember(self, view: View, completed: int) -> None:
        """Learn from a case that found something, and whose first `completed` parts ran."""
        for site in view.sites:
            if site.name and not nodes.uses_variables(site.node):
                self.suggest(site.name, site.node)
        for made in view.objects:
            if made.path[0] < completed and not nodes.uses_variables(made.node):
                known = self._by_class.setdefault(made.cls, [])
                if made.node not in known:
                    self._keep(known, made.node, MAX_REMEMBERED)

    def suggest(self, name: str, node: Node) -> None:
        known = self._by_name.setdefault(name, [])
        if node not in known:
            self._keep(known, node, MAX_REMEMBERED)

    def suggestions(self) -> list[tuple[str, Node]]:
        return [(name, node) for name, known in self._by_name.items() for node in known]

    def texts(self) -> list[str]:
        return self._pool.get(str, [])

    def suggest_object(self, cls: type, node: Node) -> None:
        self._keep(self._by_class.setdefault(cls, []), node, MAX_REMEMBERED)

    def remember_answer(self, line: int, node: Node) -> None:
        self.suggest(f"@{line}", node)

    def answer(self, name: str, line: int) -> Node:
        """For a stub called from this line: best, what has already got past it."""
        known = self._by_name.get(f"@{line}")
        if known and self.rng.random() < 0.75:
            return known[-1 - int(len(known) * self.rng.random() ** 2)]
        return self.for_slot(f"{name}()")

    def avoid(self, cls: type) -> None:
        self._avoided.add(cls)
        self._by_class.pop(cls, None)
        for known in self._by_name.values():
            known[:] = [node for node in known if class_of(node) is not cls]

    def _keep(self, pool: list[T], value: T, limit: int) -> None:
        if len(pool) < limit:
            pool.append(value)
        else:
            pool[self.rng.randrange(limit)] = value

    def word(self) -> str:
        return next(self._words)

    def token(self) -> Node:
        """A string that stands for a value of any type until a traced run shows which."""
        return const(self.word())

    def for_slot(self, name: str, hint: Hint | None = None, depth: int = 0) -> Node:
        """The likeliest kind of value for a parameter, attribute or key called `name`."""
        rng = self.rng
        if self.samples and rng.random() < 0.3 and conforms(found := self.sample(), hint):
            return found
        known = self._by_name.get(name)
        if known and rng.random() < (0.3 if hint else 0.55):
            found = rng.choice(known)
            if conforms(found, hint):
                return found
        if hint is not None:
            return self.typed(hint, name, depth)
        guesses = words.guesses(name)
        if guesses and rng.random() < 0.7:
            return self.literal(rng.choice(guesses))
        if made := recipes.for_parameter(name, rng):
            return made
        if words.names_a_type(name) and rng.random() < 0.4:
            return recipes.type_expression(rng)
        named = self._classes_by_word.get(words.snake_case(name))
        if named and depth < MAX_DEPTH - 1 and rng.random() < 0.4:
            return self.instance(rng.choice(named), depth)
        return self.token()

    def sample(self, like: Node | None = None) -> Node:
        """Most often of the form that `like` has, if that is a sample too."""
        alike = [group for group in self.samples if like in group] if like else []
        return self.rng.choice(self.rng.choice(alike * 4 + self.samples))

    def anything(self, name: str = "") -> Node:
        """A value of any type at all, for variety."""
        rng = self.rng
        roll = rng.random()
        if roll < 0.35:
            return rng.choice(_SIMPLE)
        if roll < 0.55 and self.near:
            return const(rng.choice(self.near))
        if roll < 0.7:
            return const(self.text(name))
        if roll < 0.77 and self._named_things:
            return rng.choice(self._named_things)
        if roll < 0.79:
            return recipes.any_library_value(rng)
        if roll < 0.85 and self._own_classes:
            return self.instance(rng.choice(self._own_classes), 1)
        return self.of_class(rng.choice(_SOME_TYPES), name)

    def literal(self, value: object) -> Node:
        return literal(value, self.catalogue.subject.module) or self.token()

    def of_class(self, cls: type, name: str = "", depth: int = 0) -> Node:
        cls = getattr(cls, "__origin__", cls)
        hint = class_hint(cls) if isinstance(cls, type) else None
        return self.typed(hint, name, depth) if hint else self.token()

    def typed(self, hint: Hint, name: str = "", depth: int = 0) -> Node:
        rng, kind = self.rng, hint.kind
        if kind == hints.SCALAR:
            return const(self.scalar(hint.cls, name))
        if kind == hints.CHOICE:
            chosen: Node = rng.choice(hint.args)
            return chosen
        if kind == hints.UNION:
            return self.typed(
                hint.args[-1] if depth > MAX_DEPTH else rng.choice(hint.args), name, depth
            )
        if kind == hints.INSTANCE:
            return self.instance(hint.cls, depth)
        if kind == hints.FUNCTION:
            return self.function(name, hint.args[0], depth)
        if kind == hints.CLASS:
            related = (
                self._own_classes if hint.cls is object else self.catalogue.subclasses(hint.cls)
            )
            return self.literal(rng.choice([str if hint.cls is object else hint.cls, *related]))
        return self._container(hint, name, depth + 1)

    def _container(self, hint: Hint, name: str, depth: int) -> Node:
        rng, element = self.rng, words.singular(name)
        count = range(0 if depth > MAX_DEPTH else rng.choice((0, 1, 1, 1, 2, 2, 3)))
        if hint.kind == hints.RECORD:
            return nodes.listing((self.for_slot("", h, depth) for h in hint.args), nodes.TUPLE)
        if hint.kind == hints.MAPPING:
            keys, values = hint.args
            return nodes.mapping(
                (self.for_slot(f"{name} key", keys, depth), self.for_slot(element, values, depth))
                for _ in count
            )
        if hint.kind == hints.FIELDS:
            return nodes.mapping(
                (const(key), self.for_slot(key, field, depth))
                for key, field in self.catalogue.annotations.fields(hint.cls).items()
                if key in hint.cls.__required_keys__ or rng.random() < 0.5
            )
        elements = [self.for_slot(element, hint.args[0], depth) for _ in count]
        if hint.kind == hints.ITERATOR or hint.cls is frozenset:
            maker = "frozenset" if hint.cls is frozenset else "iter"
            return call(ref("builtins", maker), nodes.listing(elements))
        return nodes.listing(elements, hint.cls.__name__)

    def scalar(self, cls: type, name: str = "") -> Any:
        rng = self.rng
        if cls is str:
            return self.text(name)
        if cls is bool:
            return rng.random() < 0.5
        if cls is type(None):
            return None
        if rng.random() < 0.25 and (found := self.constant(cls)) is not None:
            return found
        if cls is bytes:
            return b"\xff" if rng.random() < 0.05 else self.text(name).encode("utf-8", "replace")
        if (usual := words.guesses(name)) and rng.random() < 0.3:
            if type(found := rng.choice(usual)) in (int, cls):
                return cls(found)
        if cls is int:
            return rng.choice(_INTEGERS)
        return cls(rng.choice(_ODD_FLOATS if rng.random() < 0.08 else _FLOATS))

    def text(self, name: str = "") -> str:
        rng = self.rng
        roll = rng.random()
        guesses = words.guesses(name)
        if roll < 0.4 and guesses and type(guesses[0]) is str:
            return str(rng.choice(guesses))
        if roll < 0.6:
            return self.word()
        if roll < 0.8 and (found := self.constant(str)) is not None:
            return str(found)
        if roll < 0.88 and self._formats and self.patterns:
            sample = regexes.sample(rng.choice(self.patterns), rng)
            return sample if type(sample) is str else sample.decode("latin-1")
        return rng.choice(_ODD_TEXTS)

    def constant(self, cls: type) -> Any:
        rng = self.rng
        if self._fresh and rng.random() < 0.4 and type(found := rng.choice(self._fresh)) is cls:
            return found
        if self.near and rng.random() < 0.7:
            for _ in range(3):
                if type(found := rng.choice(self.near)) is cls:
                    return found
        return rng.choice(self._pool[cls]) if cls in self._pool else None

    def function(self, name: str, result: Hint | None = None, depth: int = 0) -> Node:
        rng = self.rng
        if self.rung >= STAND_INS and rng.random() < 0.85:
            return nodes.stub(self.for_slot(f"{name}()", result, depth + 1))
        if result is not None and result.kind == hints.SCALAR and result.cls is not type(None):
            return ref("builtins", result.cls.__name__)
        if self._named_things and rng.random() < 0.3:
            return rng.choice(self._named_things)
        return ref("builtins", rng.choice(_PLAIN_FUNCTIONS))

    def instance(self, cls: type, depth: int = 0, *, exact: bool = False) -> Node:
        """`exact` rules out stand-ins and unrelated recipes: the object's own code is the aim."""
        rng, catalogue = self.rng, self.catalogue
        stands_in = self.rung >= STAND_INS and not (self.is_clean and self.smells.is_concrete(cls))
        if cls in self._avoided and rng.random() < 0.98:
            return Node(nodes.STANDIN, catalogue.reference(cls)) if stands_in else NONE
        known = self._by_class.get(cls)
        if known and rng.random() < 0.75:
            return rng.choice(known)
        if made := frameworks(catalogue).instance(self, cls, depth):
            return made
        if not exact:
            if made := recipes.make(cls, rng):
                return made
            if cls in SCALARS or ((hint := class_hint(cls)) and hint.kind != hints.INSTANCE):
                return self.of_class(cls, "", depth)
        abstract = inspect.isabstract(cls) or getattr(cls, "_is_protocol", False)
        subclasses = catalogue.subclasses(cls)
        if subclasses and depth < MAX_DEPTH and rng.random() < (0.6 if abstract else 0.15):
            return self.instance(rng.choice(subclasses), depth + 1, exact=exact)
        if depth < 2 and (factories := catalogue.factories(cls)) and rng.random() < 0.3:
            factory = rng.choice(factories)
            made = Node(nodes.REF, factory.reference)
            return call(made, *self.arguments(factory.signature, depth + 1))
        reference = catalogue.reference(cls)
        if stands_in and not exact:
            hard = abstract or depth > 1 or not known
            if depth > MAX_DEPTH or not reference or rng.random() < (0.5 if hard else 0.1):
                protocol = getattr(cls, "_is_protocol", False)
                return Node(nodes.STANDIN, None if protocol else reference)
        if depth > MAX_DEPTH or not reference:
            return NONE
        callee = Node(nodes.REF, reference)
        if abstract and self.rung >= STAND_INS:
            callee = self.subclass(cls, reference, depth)
        arguments = self.arguments(catalogue.signature_of(cls), depth + 1)
        if issubclass(cls, BaseException) and not arguments:
            arguments = [const("failed")]
        return call(callee, *arguments)

    def subclass(self, cls: type, reference: str, depth: int = 0) -> Node:
        members = []
        for name in sorted(getattr(cls, "__abstractmethods__", ())):
            if callable(getattr(cls, name, None)):
                result = self.catalogue.method_signature(cls, name).result
                members.append(
                    keyword(name, nodes.stub(self.for_slot(f"{name}()", result, depth + 1)))
                )
            else:
                members.append(keyword(name, self.for_slot(name, None, depth + 1)))
        return Node(nodes.SUBCLASS, reference, tuple(members))

    def argument(self, parameter: Parameter, depth: int = 0) -> Node:
        rng, default = self.rng, parameter.default
        if parameter.hint is None:
            if made := frameworks(self.catalogue).argument(self, parameter):
                return made
            if type(default) is bool and rng.random() < MEANT_SHARE:
                return const(not default)
            if parameter.meant and rng.random() < MEANT_SHARE:
                return self._meant(parameter.name, parameter.meant, depth)
            if default is not NO_DEFAULT and default is not None and rng.random() < 0.6:
                return self.of_class(type(default), parameter.name, depth + 1)
        return self.for_slot(parameter.name, parameter.hint, depth)

    def _meant(self, name: str, hint: Hint, depth: int) -> Node:
        """What has worked under that name counts for as much as it does with no type known."""
        known = self._by_name.get(name)
        if known and self.rng.random() < 0.35 and conforms(found := self.rng.choice(known), hint):
            return found
        return self.for_slot(name, hint, depth)

    def arguments(self, signature: Signature, depth: int = 0) -> list[Node]:
        rng = self.rng
        eagerness = rng.choice((0.0, 0.0, 0.3, 0.8)) if depth < 2 else 0.0
        positional, keywords = [], []
        for index, parameter in enumerate(signature.positional + signature.keyword_only):
            required = parameter.default is NO_DEFAULT
            if required and index < len(signature.positional):
                positional.append(self.argument(parameter, depth))
            elif required or (index >= signature.positional_only and rng.random() < eagerness):
                keywords.append(keyword(parameter.name, self.argument(parameter, depth)))
        if signature.rest and len(positional) == len(signature.positional):
            for _ in range(rng.choice((0, 1, 1, 2))):
                positional.append(self.argument(signature.rest._replace(name="value"), depth))
        return positional + keywords

    @cached_property
    def patterns(self) -> list[Any]:
        return patterns_in(self.catalogue.subject)

    @cached_property
    def _own_classes(self) -> list[type]:
        name = self.catalogue.subject.name
        return [cls for cls in self.catalogue.classes if cls.__module__ == name]

    @cached_property
    def _classes_by_word(self) -> dict[str, list[type]]:
        found: dict[str, list[type]] = {}
        for cls in self.catalogue.classes:
            found.setdefault(words.snake_case(cls.__name__), []).append(cls)
        return found

    @cached_property
    def _named_things(self) -> list[Node]:
        """Classes and functions as values, for code that takes types or callbacks."""
        subject = self.catalogue.subject
        things = [ref("builtins", name) for name in ("str", "int", "list", "dict", "bool", "float")]
        for name, value in vars(subject.module).items():
            if is_name(name) and name[0] != "_" and callable(value):
                if inspect.isclass(value) or getattr(value, "__module__", "") == subject.name:
                    things.append(ref(subject.name, name))
        return things
