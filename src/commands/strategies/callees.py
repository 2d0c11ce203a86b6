"""Which callables get strategies, and how each is called with a row of arguments."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Mapping, Sequence
from keyword import iskeyword
from typing import NamedTuple

from ...subject import catalogue as forms
from ...subject.catalogue import Catalogue, Routine
from ...subject.references import literal
from ...subject.signatures import NO_DEFAULT, Parameter
from ...testcase import nodes
from ...testcase.literals import snake_case
from ...testcase.nodes import Node
from ...testcase.write.imports import FIXTURES
from .plan import ARGUMENTS, BEFORE, RESULT, Code

RECEIVER = "<receiver>"
Bound = dict[str, Node]  # by parameter name, with stars as in a signature

# The written files use these names, or pytest and Hypothesis give them a meaning.
_TAKEN = frozenset(
    {RESULT, BEFORE, ARGUMENTS, *FIXTURES, "request", "self", "cls", "l", "O", "I"}
    | {"st", "draw", "given", "example", "settings", "reject", "copy", "contextlib"}
)
# These vary or wait, but harm nothing.
_HARMLESS = frozenset({"random", "time", "uuid", "platform", "locale", "_locale", "sys"})
_HARMFUL_METHODS = frozenset({"unlink", "rmdir", "mkdir", "write_text", "write_bytes", "chmod"})


class Callee(NamedTuple):
    routine: Routine
    slots: tuple[str, ...]  # the keys of a Bound, in the order of a row
    variables: tuple[str, ...]
    wrapper: str = ""  # the reference of what makes a lazy result run

    def call(self, first: str = "") -> Code:
        """`first` is passed in place of the first argument."""
        routine = self.routine
        values = dict(zip(self.slots, self.variables, strict=True))
        values[self.slots[0]] = first or self.variables[0]
        receiver = values.pop(RECEIVER, None)
        positional = [parameter.name for parameter in routine.signature.positional]
        parts = []
        for index, (slot, variable) in enumerate(values.items()):
            stars = slot[: slot.count("*")]
            in_place = stars or positional[index : index + 1] == [slot]
            parts.append(stars + variable if in_place else f"{slot}={variable}")
        references: tuple[str, ...] = () if receiver else (routine.reference,)
        source = f"{receiver}.{routine.name}" if receiver else nodes.placeholder(0)
        if routine.form != forms.GETTER:
            source += f"({', '.join(parts)})"
        if self.wrapper:
            source = f"{nodes.placeholder(len(references))}({source})"
            references += (self.wrapper,)
        return Code(source, references)

    def row(self, bound: Bound) -> Node | None:
        """None if it leaves out an argument that has no default to be spelled."""
        defaults = _defaults(self.routine)
        values = [bound.get(slot) or defaults.get(slot) for slot in self.slots]
        found = [value for value in values if value is not None]
        is_whole = len(found) == len(values) and set(bound) <= set(self.slots)
        return nodes.listing(found, nodes.TUPLE) if is_whole else None


def name_of(routine: Routine) -> str:
    return routine.scope.rpartition(".")[0] if routine.form == forms.CONSTRUCTOR else routine.scope


def chosen_targets(catalogue: Catalogue, only: str | None) -> dict[str, Routine]:
    """The public callables that take something, or those that the user named."""
    found: dict[str, Routine] = {}
    for routine in catalogue.routines:
        is_special = routine.name.startswith("__") and routine.form != forms.CONSTRUCTOR
        is_named = only is None or f"{routine.scope}.".startswith(f"{only}.")
        is_wanted = routine.scope == only or (is_named and not routine.private and not is_special)
        if is_wanted and routine.form not in (forms.SETTER, forms.DELETER) and parameters(routine):
            found.setdefault(name_of(routine), routine)
    return found


def parameters(routine: Routine) -> dict[str, Parameter]:
    signature = routine.signature
    has_receiver = routine.form in (forms.METHOD, forms.GETTER)
    found = {RECEIVER: Parameter(RECEIVER)} if has_receiver else {}
    if routine.form == forms.GETTER:
        return found
    found.update((parameter.name, parameter) for parameter in signature.positional)
    if signature.rest:
        found[f"*{signature.rest.name}"] = signature.rest
    found.update((parameter.name, parameter) for parameter in signature.keyword_only)
    if signature.options:
        found[f"**{signature.options.name}"] = signature.options
    return found


def bind(routine: Routine, arguments: Sequence[Node]) -> Bound | None:
    signature = routine.signature
    plain = [each for each in arguments if each.kind != nodes.KEYWORD]
    bound = {p.name: value for p, value in zip(signature.positional, plain, strict=False)}
    if rest := plain[len(bound) :]:
        if signature.rest is None:
            return None
        bound[f"*{signature.rest.name}"] = nodes.listing(rest)
    extra = []
    for _, name, (value,) in (each for each in arguments if each.kind == nodes.KEYWORD):
        if signature.named(name):
            bound[name] = value
        else:
            extra.append((nodes.const(name), value))
    if extra:
        if signature.options is None:
            return None
        bound[f"**{signature.options.name}"] = nodes.mapping(extra)
    return bound


def make_callee(routine: Routine, calls: Sequence[Bound], module_names: Collection[str]) -> Callee:
    """It takes the arguments that any of the calls passes, and that all of them can."""
    defaults = _defaults(routine)
    slots = [
        slot
        for slot, parameter in parameters(routine).items()
        if any(slot in bound for bound in calls)
        and (slot in defaults or parameter.default is NO_DEFAULT or all(slot in b for b in calls))
    ]
    variables: list[str] = []
    for slot in slots:
        owner = snake_case(routine.reference.rpartition(":")[2].rpartition(".")[2]).strip("_")
        name = owner if slot == RECEIVER else slot.lstrip("*")
        if slot == RECEIVER and (not name.isidentifier() or name in slots or _is_word(name)):
            name = "instance"
        while name in _TAKEN or name in module_names or name in variables or _is_word(name):
            name += "_"
        variables.append(name)
    return Callee(routine, tuple(slots), tuple(variables))


def _is_word(name: str) -> bool:
    return hasattr(builtins, name) or iskeyword(name)


def _defaults(routine: Routine) -> Mapping[str, Node]:
    found = {}
    for slot, parameter in parameters(routine).items():
        if slot.startswith("*"):
            found[slot] = Node(nodes.DICT if slot.startswith("**") else nodes.LIST)
        elif parameter.default is not NO_DEFAULT and (value := literal(parameter.default)):
            found[slot] = value
    return found


def boundary_use(catalogue: Catalogue, names: Collection[str]) -> str:
    """Something outside the process that these, or what they call, may use on any branch."""
    pending = list(names)
    seen = set(pending)
    while pending:
        name = pending.pop()
        for scope in (name, f"{name}.__init__", f"{name}.__post_init__"):
            facts = catalogue.facts(scope)
            for used in facts.collaborators:
                module, _, member = used.reference.partition(":")
                home = member.partition(".")[0] if module == catalogue.subject.name else module
                if used.on_boundary and used.is_called and home not in _HARMLESS:
                    return member if home != module else f"{module}.{member}"
            if harmful := _HARMFUL_METHODS.intersection(facts.callees):
                return min(harmful)
            for called in facts.callees:
                scopes = {called, *(each.scope for each in catalogue.by_name.get(called, ()))}
                pending += sorted(scopes - seen)
                seen |= scopes
    return ""
