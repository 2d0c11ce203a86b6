"""What can be called in the target, and with what."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from types import FunctionType
from typing import Any, NamedTuple

from . import evidence, hints, signatures
from .dispatching import Overload, overload_of
from .entrances import exports_near, public_methods
from .evidence import Facts
from .hints import class_hint, members_of
from .loaded import Subject
from .parameter_types import Meanings
from .project import Project
from .references import is_name, is_private, is_standard, last_name, lookup, reference_to, resolve
from .signatures import Signature, functions_behind

FUNCTION = "function"  # called through its reference; class and static methods too
CONSTRUCTOR = "constructor"
METHOD = "method"
GETTER = "getter"
SETTER = "setter"
DELETER = "deleter"

MAX_ENTRANCES = 40  # each takes a few runs to try
MAX_METHODS = 8  # of one class, as entrances
MAX_HEIRS = 4  # public subclasses through which a private class is tested

_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__", "__attrs_post_init__"})


class Routine(NamedTuple):
    scope: str
    form: str
    name: str
    reference: str  # of the function, or of the class for every other form
    owner: type | None
    signature: Signature
    line: int  # 0 for an entrance
    is_inherited: bool = False  # from a private class, by `owner`, which is public

    @property
    def private(self) -> bool:
        outer = [] if self.is_inherited else self.scope.split(".")[:-1]
        return any(map(is_private, (*outer, self.name)))


class Catalogue:
    """What the module offers to call, read once after its import. It calls none of it."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.project = Project(subject)
        self.annotations = Meanings()
        self._definitions: dict[str, list[evidence.Function]] = {}
        self._facts: dict[str, Facts] = {}
        self._signatures: dict[object, Signature] = {}
        self._having: dict[str, list[type]] = {}
        self._factories: dict[type, list[Routine]] = {}
        self._lines = subject.source.split("\n")
        self.routines: list[Routine] = []
        for scope, definition in evidence.definitions(subject.tree):
            self._definitions.setdefault(scope, []).append(definition)
            if "<locals>" not in scope and (routine := self._routine(scope, definition)):
                self.routines.append(routine)
        self.routines += [heir for routine in self.routines for heir in self._inherited(routine)]
        self.products: dict[tuple[object, ...], type] = {}  # by `sites.making`
        # Classes that the project was seen to put together itself, out of its other objects.
        self.inner_parts: set[type | None] = set()
        self.by_scope: dict[str, list[Routine]] = {}
        self.by_class_name: dict[str, list[Routine]] = {}
        self.by_name: dict[str, list[Routine]] = {}
        for routine in self.routines:
            self.by_scope.setdefault(routine.scope, []).append(routine)
            self.by_name.setdefault(routine.name, []).append(routine)
            if "." in routine.scope:
                self.by_class_name.setdefault(routine.scope.partition(".")[0], []).append(routine)
            if routine.form == FUNCTION:
                self._signatures.setdefault(routine.reference, routine.signature)

    def knows(self, qualified_name: str) -> bool:
        prefix = f"{qualified_name}."
        return any(f"{scope}.".startswith(prefix) for scope in self._definitions)

    def facts(self, scope: str) -> Facts:
        if scope not in self._facts:
            facts = self._facts[scope] = Facts()
            for definition in self._definitions.get(scope, ()):
                for name, found in vars(evidence.gather(self.subject, scope, definition)).items():
                    getattr(facts, name).extend(found)
        return self._facts[scope]

    def scope_at(self, line: int) -> str:
        return self._scopes_by_line.get(line, "")

    def source_line(self, line: int) -> str:
        return self._lines[line - 1] if 0 < line <= len(self._lines) else ""

    def is_annotated(self, line: int) -> bool:
        routines = self.by_scope.get(self.scope_at(line), ())
        return any(
            p.hint for t in routines for p in t.signature.positional + t.signature.keyword_only
        )

    def callers(self, scope: str) -> list[Routine]:
        return self._callers.get(scope.rpartition(".")[2], [])

    def signature(self, reference: str) -> Signature:
        if reference not in self._signatures:
            try:
                self._signatures[reference] = self.signature_of(resolve(reference))
            except Exception:
                self._signatures[reference] = signatures.UNKNOWN
        return self._signatures[reference]

    def signature_of(self, thing: object) -> Signature:
        if isinstance(thing, type):
            if thing not in self._signatures:
                self._signatures[thing] = signatures.constructor_signature(thing, self.annotations)
            return self._signatures[thing]
        return signatures.read_signature(thing, self.annotations)

    def method_signature(self, cls: type | None, name: str) -> Signature:
        """With no class known, any method of that name in the module will do."""
        key = (cls, name)
        if key not in self._signatures:
            found = signatures.UNKNOWN
            bases = cls.__mro__ if cls else ()
            owner = next((base for base in bases if name in vars(base)), None)
            own = [t for t in self.by_name.get(name, ()) if owner in (None, t.owner)]
            if own:
                found = max(own, key=lambda routine: routine.form == SETTER).signature
            elif owner:
                member = vars(owner)[name]
                bound = not isinstance(member, staticmethod)
                function = getattr(member, "__func__", member)
                found = signatures.read_signature(function, self.annotations, bound=bound)
            self._signatures[key] = found
        return self._signatures[key]

    @cached_property
    def classes(self) -> list[type]:
        """Classes that a test can name: those the module uses first, then the project's."""
        found: dict[int, type] = {}
        for module in self.project.modules:
            for value in list(vars(module).values()):
                if issubclass(type(value), type) and id(value) not in found:
                    home = str(value.__module__)
                    near = module is self.subject.module and not is_standard(home)
                    if (near or self.project.has_module(home)) and self.reference(value):
                        found[id(value)] = value
        return list(found.values())

    def classes_with(self, attribute: str) -> list[type]:
        if attribute not in self._having:
            self._having[attribute] = [
                cls for cls, names in self._members.items() if attribute in names
            ]
        return self._having[attribute]

    def members(self, cls: type) -> frozenset[str]:
        return self._members.get(cls) or members_of(cls)

    def subclasses(self, cls: type) -> list[type]:
        return self._subclasses.get(cls, [])

    def reference(self, thing: object) -> str | None:
        return reference_to(thing, self.subject.module)

    @cached_property
    def entrances(self) -> list[Routine]:
        """What else of the project's is public and may lead here, the likeliest first."""
        found: list[list[Routine]] = []
        with suppress(Exception):  # looking at the project's objects may run their code
            for export in exports_near(self.subject, self.project)[:MAX_ENTRANCES]:
                found.append(list(islice(self._entrances_of(*export), MAX_METHODS)))
        found.sort(key=lambda routines: any(routine.owner for routine in routines))
        return [routine for routines in found for routine in routines][:MAX_ENTRANCES]

    def _entrances_of(self, reference: str, thing: object) -> Iterator[Routine]:
        name = last_name(reference)
        if not isinstance(thing, type):
            yield Routine(name, FUNCTION, name, reference, None, self.signature(reference), 0)
            return
        for method, member in public_methods(thing, self.project):
            scope, whole = f"{name}.{method}", f"{reference}.{method}"
            if type(member) is not FunctionType:
                yield Routine(scope, FUNCTION, method, whole, thing, self.signature(whole), 0)
            elif member.__code__.co_filename != self.subject.path:
                signature = self.method_signature(thing, method)
                yield Routine(scope, METHOD, method, reference, thing, signature, 0)

    def factories(self, cls: type) -> list[Routine]:
        """The public functions and class methods that say that they return one."""
        if cls not in self._factories:
            functions = (t for t in (*self.routines, *self.entrances) if t.form == FUNCTION)
            self._factories[cls] = [t for t in functions if not t.private and self._makes(t, cls)]
            for routine in self._factories[cls]:
                self.products.setdefault((None, routine.reference), cls)
        return self._factories[cls]

    def _makes(self, routine: Routine, cls: type) -> bool:
        parameters = routine.signature.positional
        if any(each.hint and each.hint.cls is cls for each in parameters):
            return False  # it needs one to begin with
        if (result := routine.signature.result) and result.cls is cls:
            return result.kind == hints.INSTANCE
        names = {cls.__name__, "cls"} if routine.owner is cls else {cls.__name__}
        if routine.owner is None:
            own = (each for name in vars(cls) for each in self.by_name.get(name, ()))
            makers = (m for m in own if m.owner is cls and self._makes(m, cls))
            names |= {f"{cls.__name__}.{each.name}" for each in makers}
        made = set()  # variables
        for definition in self._definitions.get(routine.scope, ()) if routine.line else ():
            for part in definition.body:
                match part:
                    case ast.Assign([ast.Name(name)], ast.Call(callee)):
                        if evidence.dotted_name(callee) in names:
                            made.add(name)
                    case ast.Return(ast.Call(callee)) if evidence.dotted_name(callee) in names:
                        return True
                    case ast.Return(ast.Name(name)) if name in made:
                        return True
        return False

    def _inherited(self, routine: Routine) -> Iterator[Routine]:
        """A private class's public method, as each of a few public subclasses has it."""
        base = routine.owner
        if base is None or not routine.private or is_private(routine.name):
            return
        heirs = (cls for cls in self.subclasses(base) if not is_private(cls.__name__))
        for cls in islice(heirs, MAX_HEIRS):
            reference = self.reference(cls)
            if routine.form == CONSTRUCTOR and reference:
                changed = routine._replace(signature=self.signature_of(cls))
            elif next(b for b in cls.__mro__ if routine.name in vars(b)) is base:
                changed = routine
            else:
                continue
            reference = f"{reference}.{routine.name}" if routine.form == FUNCTION else reference
            yield changed._replace(reference=str(reference), owner=cls, is_inherited=True)

    @cached_property
    def constants(self) -> list[Any]:
        return evidence.constants_in(self.subject.tree)

    @cached_property
    def imported(self) -> frozenset[str]:
        """The names that import statements bind, or would if they succeeded."""
        aliases = (node for node in ast.walk(self.subject.tree) if isinstance(node, ast.alias))
        return frozenset(alias.asname or alias.name.partition(".")[0] for alias in aliases)

    @cached_property
    def _subclasses(self) -> dict[type, list[type]]:
        found: dict[type, list[type]] = {}
        for cls in self.classes:
            for base in cls.__mro__[1:]:
                found.setdefault(base, []).append(cls)
        return found

    @cached_property
    def _members(self) -> dict[type, frozenset[str]]:
        return {cls: members_of(cls) for cls in self.classes}

    @cached_property
    def _scopes_by_line(self) -> dict[int, str]:
        return {
            line: scope
            for scope, found in self._definitions.items()
            for definition in found
            for line in range(definition.lineno, (definition.end_lineno or 0) + 1)
        }

    @cached_property
    def _callers(self) -> dict[str, list[Routine]]:
        callers: dict[str, list[Routine]] = {}
        for routine in self.routines:
            for name in dict.fromkeys(self.facts(routine.scope).callees):
                callers.setdefault(name, []).append(routine)
        return callers

    def _routine(self, scope: str, definition: evidence.Function) -> Routine | None:
        module = self.subject.module
        class_name, _, name = scope.rpartition(".")
        owner = lookup(module, class_name) if class_name else None
        if class_name and not isinstance(owner, type):
            if owner is None or type(owner).__qualname__ != class_name:
                return None
            owner = type(owner)  # a decorator left an instance in the class's place
        if owner and name.startswith("__") and not name.endswith("__"):
            name = f"_{owner.__name__.lstrip('_')}{name}"
        if overload := overload_of(owner or module, definition):
            return self._overload(scope, overload, owner, definition.lineno)
        member = vars(owner or module).get(name)
        if member is None or not is_name(name):
            return None
        form, member = _form(member, name, owner, definition)
        inner = self._function_at(member, definition)
        if inner is None and type(member) is FunctionType and not definition.decorator_list:
            return None  # another definition of the name won
        if owner is None and is_private(name):  # as in `parse = _parse_in_python`
            aliases = (alias for alias, value in vars(module).items() if value is member)
            name = next((each for each in aliases if not each.startswith("_")), name)
        reference = f"{self.subject.name}:{class_name}"
        if form == FUNCTION:
            reference = f"{reference}.{name}" if owner else reference + name
        if form == CONSTRUCTOR:
            signature = self.signature_of(owner)
        else:
            bound = owner is not None and not isinstance(member, staticmethod)
            outer = getattr(member, "__func__", member) if owner else member
            outer = outer if type(outer) is FunctionType or inner is None else inner
            signature = signatures.read_signature(outer, self.annotations, bound=bound, inner=inner)
        return Routine(scope, form, name, reference, owner, signature, definition.lineno)

    def _overload(self, scope: str, found: Overload, owner: type | None, line: int) -> Routine:
        signature = signatures.read_signature(found.function, self.annotations, bound=bool(owner))
        if signature.positional:
            first, *rest = signature.positional
            first = first._replace(hint=first.hint or class_hint(found.cls))
            signature = signature._replace(positional=(first, *rest))
        reference = f"{self.subject.name}:{scope.rpartition('.')[0] or found.name}"
        form = METHOD if owner else FUNCTION
        return Routine(scope, form, found.name, reference, owner, signature, line)

    def _function_at(self, member: object, definition: evidence.Function) -> FunctionType | None:
        first = min([definition.lineno, *(part.lineno for part in definition.decorator_list)])
        for function in functions_behind(member):
            code = function.__code__
            if (code.co_filename, code.co_firstlineno) == (self.subject.path, first):
                return function
        return None


def _form(
    member: object, name: str, owner: object, definition: evidence.Function
) -> tuple[str, object]:
    if owner is None:
        return FUNCTION, member
    if name in _CONSTRUCTORS:
        return CONSTRUCTOR, member
    if isinstance(member, (staticmethod, classmethod)):
        return FUNCTION, member
    if isinstance(member, property):
        roles = {part.attr for part in definition.decorator_list if isinstance(part, ast.Attribute)}
        if SETTER in roles:
            return SETTER, member.fset
        return (DELETER, member.fdel) if DELETER in roles else (GETTER, member.fget)
    return (METHOD if callable(member) else GETTER), member
