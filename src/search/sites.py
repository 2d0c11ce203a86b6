"""The places in a case that hold a value, each with the name and type that it goes by."""

from __future__ import annotations

from enum import Enum
from functools import cache
from typing import NamedTuple

from ..subject import hints
from ..subject.catalogue import Catalogue
from ..subject.hints import Hint
from ..subject.references import is_standard, last_name, resolve
from ..subject.signatures import Parameter, Signature
from ..testcase import nodes
from ..testcase.givens import kind_of
from ..testcase.nodes import CALL, CONST, DICT, KEYWORD, REF, Node, Path
from .adapters.frameworks import frameworks
from .words import names_in, singular

TEXT = Hint(hints.SCALAR, str)
SPECIAL_METHODS = {
    "+": "__add__", "-": "__sub__", "*": "__mul__", "/": "__truediv__", "//": "__floordiv__",
    "%": "__mod__", "**": "__pow__", "@": "__matmul__", "&": "__and__", "|": "__or__",
    "^": "__xor__", "<<": "__lshift__", ">>": "__rshift__", "==": "__eq__", "!=": "__ne__",
    "<": "__lt__", "<=": "__le__", ">": "__gt__", ">=": "__ge__", "[]": "__getitem__",
    "neg": "__neg__", "pos": "__pos__", "invert": "__invert__",
}  # fmt: skip

_ACTIONS = frozenset({CALL, nodes.TWEAK, nodes.OPERATOR, nodes.ATTR, nodes.DRIVE})
_BUILT = frozenset(
    {nodes.HELPER, CALL, nodes.TWEAK, nodes.STANDIN, REF, nodes.ATTR, nodes.OPERATOR}
)
_HOLDING = (hints.COLLECTION, hints.RECORD, hints.ITERATOR)
_CLASS_MAKERS = ("dataclasses:make_dataclass", "collections:namedtuple", "enum:Enum")
_ANY = Parameter("value")


class Site(NamedTuple):
    path: Path
    node: Node
    name: str
    hint: Hint | None
    removal: Path | None  # what to remove to do without it, if the case can

    @property
    def word(self) -> str:
        """The name as source code would spell it."""
        return self.name.strip("_():[]")


class CallSite(NamedTuple):
    path: Path
    node: Node
    signature: Signature


class ObjectSite(NamedTuple):
    """The construction of a real object, with any attributes that are set on it."""

    path: Path
    node: Node
    cls: type


def conforms(node: Node, hint: Hint | None) -> bool:
    if hint is None or node.kind == nodes.VAR:
        return True
    kind = hint.kind
    if kind == hints.SCALAR:
        if node.kind == REF:  # a member of an `IntEnum` is an `int`
            return isinstance(member := _named(node), Enum) and isinstance(member, hint.cls)
        if node.kind != CONST:
            return hint.cls is str and node.kind == CALL and node.children[0].value == "json:dumps"
        return type(node.value) is hint.cls or (hint.cls is float and type(node.value) is int)
    if kind == hints.UNION:
        return any(conforms(node, option) for option in hint.args)
    if kind == hints.CHOICE:
        return node in hint.args
    if kind == hints.COLLECTION:
        return node.kind == hint.cls.__name__ and all(
            conforms(child, hint.args[0]) for child in node.children
        )
    if kind == hints.RECORD:
        fits = node.kind == nodes.TUPLE and len(node.children) == len(hint.args)
        return fits and all(map(conforms, node.children, hint.args))
    if kind == hints.MAPPING:
        return node.kind == DICT and all(
            all(map(conforms, pair.children, hint.args)) for pair in node.children
        )
    if kind == hints.FIELDS:
        keys = {pair.children[0].value for pair in node.children} if node.kind == DICT else None
        return keys is not None and keys >= hint.cls.__required_keys__
    if kind == hints.FUNCTION:
        return node.kind in (nodes.STUB, REF)
    if kind == hints.INSTANCE and (made := class_of(node)):
        return hint.cls in made.__mro__ or getattr(hint.cls, "_is_protocol", False)
    if hint.kind == hints.INSTANCE and node.kind == REF:
        return hint.cls in type(resolve(node.value)).__mro__
    return node.kind in _BUILT


def narrowed(hint: Hint | None, node: Node) -> Hint | None:
    """Of a union, the option that the node was made for."""
    while hint is not None and hint.kind == hints.UNION:
        hint = next((option for option in hint.args if conforms(node, option)), None)
    return hint


def class_of(node: Node) -> type | None:
    """The class that a node constructs, where its text tells."""
    if node.kind == nodes.TWEAK:
        node = node.children[0]
    if node.kind != CALL or node.children[0].kind not in (REF, nodes.SUBCLASS):
        return None
    return found if isinstance(found := _named(node.children[0]), type) else None


def _named(reference: Node) -> object:
    try:
        return resolve(reference.value)
    except Exception:
        return None


def classes_built(node: Node) -> set[type]:
    return set(filter(None, map(class_of, nodes.walk(node))))


def making(node: Node) -> tuple[object, ...]:
    """The calls, attributes and items by which a node gets its value, without their arguments."""
    way: list[object] = []
    while node.kind in (CALL, nodes.ATTR, nodes.OPERATOR):
        way.append(node.children[-1] if node.kind == nodes.OPERATOR else node.value)
        node = node.children[0]
    return (*way, node.kind in (REF, nodes.HELPER) and node.value)


class View:
    def __init__(self, case: Node, catalogue: Catalogue, *, meant: bool = False) -> None:
        """With `meant`, the type that a parameter was meant to have counts as its annotation."""
        self.case = case
        self._meant = meant
        self.sites: list[Site] = []
        self.calls: list[CallSite] = []
        self.objects: list[ObjectSite] = []
        self.classes: dict[str, type] = {}  # of variables
        self.catalogue = catalogue
        self._named: dict[str, list[Site]] = {}
        for index, part in enumerate(case.parts):
            self._part((index,), part)

    def site_of(self, node: Node | None) -> Site | None:
        return next((site for site in reversed(self.sites) if site.node is node), None)

    def named_in(self, source: str) -> list[Site]:
        """The sites whose names a piece of source mentions."""
        if source not in self._named:
            names = {name.lstrip("_") for name in names_in(source)}
            self._named[source] = [site for site in self.sites if site.word in names]
        return self._named[source]

    def _hint(self, parameter: Parameter) -> Hint | None:
        return parameter.hint or (parameter.meant if self._meant else None)

    def _part(self, path: Path, part: Node) -> None:
        kind, name, children = part
        if kind == nodes.LET:
            if children[0].kind in _ACTIONS:
                self._inside((*path, 0), children[0], name or "", None)
            else:
                self._value((*path, 0), children[0], name or "", None)
            products = self.catalogue.products
            if name and (cls := class_of(children[0]) or products.get(making(children[0]))):
                self.classes[name] = cls
        elif kind == nodes.ASSIGN:
            place, value = children
            self._inside((*path, 0), place, "", None)
            setter = self._method(place.owner, place.value).positional[:1]
            hint = self._hint(setter[0]) if setter and place.kind == nodes.ATTR else None
            self._value((*path, 1), value, place.value, hint)
        elif kind == nodes.DELETE:
            self._inside((*path, 0), children[0], "", None)
        elif kind == nodes.VERBATIM:
            for index, child in enumerate(children):
                if child.kind != REF:
                    self._value((*path, index), child, "", _own_type(child))
        elif (given := kind_of(part)).holds is not None:
            slot = given.slot or (last_name(name) if given.is_variable else name)
            self._value((*path, 0), children[0], slot, _any_of(given.holds))

    def _value(
        self, path: Path, node: Node, name: str, hint: Hint | None, removal: Path | None = None
    ) -> None:
        if node[0] == nodes.HELPER:
            return
        self.sites.append(Site(path, node, name, hint, removal))
        if node[2]:
            self._inside(path, node, name, narrowed(hint, node))

    def _inside(self, path: Path, node: Node, name: str, hint: Hint | None) -> None:
        kind, _, children = node
        if kind in nodes.SEQUENCES:
            self._elements(path, node, name, hint)
        elif kind == DICT:
            self._entries(path, node, name, hint)
        elif kind == CALL:
            self._call(path, node, name, hint)
        elif kind == nodes.STUB:
            result = hint.args[0] if hint and hint.kind == hints.FUNCTION else None
            for index, answer in enumerate(children):
                if answer.children[0].kind != nodes.RAISES:
                    removal = (*path, index) if len(children) > 1 else None
                    self._value((*path, index, 0), answer.children[0], f"{name}()", result, removal)
        elif kind == nodes.OPERATOR:
            self._operands(path, node)
        elif kind in (nodes.ATTR, nodes.DRIVE):
            self._inside((*path, 0), children[0], name, None)
        elif kind in (nodes.TWEAK, nodes.STANDIN, nodes.SUBCLASS):
            self._attributes(path, node, name, hint)

    def _elements(self, path: Path, node: Node, name: str, hint: Hint | None) -> None:
        element = singular(name)
        fixed = hint is not None and hint.kind == hints.RECORD
        if hint and (hint.kind not in _HOLDING or (fixed and len(hint.args) < len(node.children))):
            hint, fixed = None, False  # a type that was only meant need not fit
        for index, child in enumerate(node.children):
            own = hint.args[index if fixed else 0] if hint and hint.args else None
            slot = f"{name}[{index}]" if node.kind == nodes.TUPLE else element
            self._value((*path, index), child, slot, own, None if fixed else (*path, index))

    def _entries(self, path: Path, node: Node, name: str, hint: Hint | None) -> None:
        typed = hint is not None and hint.kind == hints.FIELDS
        fields = self.catalogue.annotations.fields(hint.cls) if hint and typed else {}
        keys, values = hint.args if hint and hint.kind == hints.MAPPING else (None, None)
        for index, (_, _, (key, value)) in enumerate(node.children):
            slot = key.value if key.kind == CONST and type(key.value) is str else singular(name)
            if not typed:
                self._value((*path, index, 0), key, f"{name} key", keys or _own_type(key))
            removal = (
                None if hint and typed and slot in hint.cls.__required_keys__ else (*path, index)
            )
            self._value((*path, index, 1), value, slot, fields.get(slot, values), removal)

    def _attributes(self, path: Path, node: Node, name: str, hint: Hint | None) -> None:
        cls = class_of(node) or (hint.cls if hint and hint.kind == hints.INSTANCE else None)
        for index, child in enumerate(node.children):
            if child.kind == KEYWORD:
                own = self._member_hint(cls, child) if cls else None
                self._value((*path, index, 0), child.children[0], child.value, own, (*path, index))
            elif child.kind == CALL:
                self._call((*path, index), child, name, hint, tweaked=True)
                if cls:
                    self.objects.append(ObjectSite(path, node, cls))

    def _member_hint(self, cls: type, member: Node) -> Hint | None:
        if member.children[0].kind == nodes.STUB and callable(getattr(cls, member.value, None)):
            result = self.catalogue.method_signature(cls, member.value).result
            return Hint(hints.FUNCTION, None, (result,)) if result else None
        declared = self.catalogue.annotations.fields(cls).get(member.value)
        if declared is None and self._meant:  # a field is likely what the constructor was given
            parameter = self.catalogue.signature_of(cls).named(member.value.lstrip("_"))
            return self._hint(parameter) if parameter else None
        return declared

    def _method(self, owner: Node, name: str) -> Signature:
        cls = self.classes.get(owner.value) if owner.kind == nodes.VAR else class_of(owner)
        return self.catalogue.method_signature(cls, name)

    def _operands(self, path: Path, node: Node) -> None:
        if str(node.children[0].value).startswith("typing:"):
            return
        receiver = 1 if node.value in ("in", "not in") else 0
        special = "__contains__" if receiver else SPECIAL_METHODS.get(node.value, "")
        parameter = (*self._method(node.children[receiver], special).positional, _ANY)[0]
        for index, child in enumerate(node.children):
            if index == receiver and child.kind != CONST:
                self._inside((*path, index), child, "", None)
            elif node.children[receiver].kind == nodes.ATTR and child.kind == CONST:
                continue  # an index on the way down to a part of something
            else:
                self._value((*path, index), child, parameter.name, self._hint(parameter))

    def _call(
        self, path: Path, node: Node, name: str, hint: Hint | None, tweaked: bool = False
    ) -> None:
        if (slots := frameworks(self.catalogue).slots(node)) is not None:
            for at, slot, own, removal in slots:
                removal = removal and (*path, *removal)
                self.sites.append(Site((*path, *at), nodes.at(node, at), slot, own, removal))
            return None
        callee = node.children[0]
        if callee.kind == REF and is_standard(callee.value.partition(":")[0]):
            if not callee.value.startswith(f"{self.catalogue.subject.name}:"):
                return self._library_call(path, node, name, hint)
        if callee.kind in (REF, nodes.SUBCLASS):
            signature = self.catalogue.signature(callee.value)
            if not tweaked and (cls := class_of(node)):
                self.objects.append(ObjectSite(path, node, cls))
        elif callee.kind == nodes.ATTR:
            signature = self._method(callee.children[0], callee.value)
        else:
            signature = self._method(callee, "__call__")
        self._inside((*path, 0), callee, name, None)
        self.calls.append(CallSite(path, node, signature))
        for index, argument in enumerate(node.children[1:], 1):
            place = (*path, index)
            if argument.kind == KEYWORD:
                named = signature.named(argument.value)
                declared = named or signature.options or _ANY
                removal = place if not named or named.default is not _ANY.default else None
                self._value(
                    (*place, 0), argument.expression, argument.value, self._hint(declared), removal
                )
            else:
                extra = index > len(signature.positional)
                declared = signature.rest or _ANY if extra else signature.positional[index - 1]
                slot = singular(declared.name) if extra else declared.name
                self._value(place, argument, slot, self._hint(declared), place if extra else None)

    def _library_call(self, path: Path, node: Node, name: str, hint: Hint | None) -> None:
        """The standard library's arguments keep their types: a recipe chose them."""
        if node.children[0].value in _CLASS_MAKERS:
            return
        iterated = hint is not None and hint.kind == hints.ITERATOR
        for index, argument in enumerate(node.children[1:], 1):
            place: Path = (*path, index)
            if argument.kind == KEYWORD:
                place, argument = (*place, 0), argument.children[0]
            if argument.kind == nodes.VAR:
                continue
            own = Hint(hints.COLLECTION, list, hint.args) if hint and iterated else None
            free = node.children[0].value == "json:dumps"
            self._value(place, argument, f"{name}:", None if free else own or _own_type(argument))


@cache
def _any_of(types: tuple[type, ...]) -> Hint | None:
    """For the value of a given."""
    if len(types) > 1:
        return Hint(hints.UNION, None, tuple(Hint(hints.SCALAR, each) for each in types))
    if types == (list,):
        return Hint(hints.COLLECTION, list, (TEXT,))
    return Hint(hints.SCALAR, types[0]) if types else None


def _own_type(node: Node) -> Hint | None:
    return Hint(hints.SCALAR, type(node.value)) if node.kind == CONST else None
