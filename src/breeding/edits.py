"""The small changes by which a variant is made from a script."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from enum import Enum
from functools import lru_cache
from itertools import islice, takewhile
from random import Random
from typing import Any, NamedTuple

from ..instrument.tracing import Entry
from ..search.inputs.awkward import neighbours
from ..search.regexes import sample
from ..subject.references import is_name
from ..suite.naming.phrases import number_words, words
from ..testcase.nodes import const
from .scripts import DO, HELPED, LOOK, Step, Steps, changed, name_called, replaced, step, text_of
from .stock import ELEMENT, ENTRY, VARIABLE, Slot, Stock, owner_of, slots_in

MAX_MEMBERS = 8  # of a display that may still grow
NEAR_SHARE = 0.5  # of the edits, which go to the step that reaches the aim
_FIELD = re.compile(r"(?:^|(?<=[/=]))\d+(?=[/&?]|$)")  # a number that stands by itself
MAX_NAME_WORDS = 3  # that a value may take of a test's name
_PLAIN = (bool, int, float, str, bytes)
# Their arguments say what to replace, or are no inputs of the code under test.
_TOOLS = frozenset(
    "patch object setattr delattr setitem getattr hasattr isinstance importorskip import_module"
    " skip warns approx range sleep raises assertWarns assertLogs at_level set_level".split()
)


class Site(NamedTuple):
    step: int
    tree: ast.expr
    slot: Slot


class Clues(NamedTuple):
    """What is known of the script that is being varied, and of the aim."""

    types: Mapping[str, type]  # of its variables
    log: Sequence[Entry]  # what the code compared near the aim
    constants: Sequence[object]  # of the code near the aim
    step: int | None = None  # the first that gets there


Change = tuple[ast.AST, list[str]]  # what takes a site's place, and words for that


class Editor:
    """Makes one change at a time. A value is only ever replaced by one of its own type."""

    def __init__(
        self, rng: Random, in_project: Callable[[str], bool], own_names: Collection[str]
    ) -> None:
        """`own_names` are those of the module's functions and classes."""
        self._rng, self._in_project, self._own_names = rng, in_project, own_names
        self._edits = {
            self._awkward: 5,
            self._borrowed: 5,
            self._compared: 5,
            self._number_in_text: 3,
            self._nearby: 2,
            self._resized: 3,
            self._keyword: 4,
            self._further_call: 3,
            self._other_callee: 1,
            self._repeated: 1,
        }

    def vary(
        self, steps: Steps, stock: Stock, clues: Clues, is_aimless: bool = False
    ) -> Steps | None:
        """If it `is_aimless`, a value from the code itself would have no reason to be in a test."""
        self._steps, self._stock, self._clues = steps, stock, clues
        self._sites = [
            Site(n, *each)
            for n, s in enumerate(steps)
            for each in _inputs(s.tree)
            if s.kind != LOOK or self._is_given(each[1])
        ]
        near = [each for each in self._sites if each.step == clues.step]
        self._sites = near if near and self._rng.random() < NEAR_SHARE else self._sites
        aimed = (self._compared, self._nearby, self._other_callee) if is_aimless else ()
        weights = [weight * (edit not in aimed) for edit, weight in self._edits.items()]
        for edit in self._rng.choices(list(self._edits), weights, k=4):
            if (made := edit()) is not None:
                return made
        return None

    def _is_given(self, slot: Slot) -> bool:
        """Whether a value in a check goes to the code, and not to what reads its result."""
        holder = next((n for n in re.findall(r"[A-Za-z_]\w*", str(slot))), "None")
        is_reading = holder == "None" or hasattr(builtins, holder) or hasattr(str, holder)
        return slot[0] == ENTRY or holder in self._own_names or not is_reading

    def _awkward(self) -> Steps | None:
        if not (site := self._pick([s for s in self._sites if type(_value(s.tree)) in _PLAIN])):
            return None
        value = _value(site.tree)
        others = [(words(each.said), each.node.value) for each in neighbours(const(value))]
        others = [each for each in others if type(each[1]) is type(value)]
        if type(value) is int:  # far from its author's, a number seldom means anything
            others = [each for each in others if -1 <= each[1] <= max(2 * value, 1)]
            others += [([], value + 1), ([], value - 1)]
        elif type(value) is bytes:  # text in the place of a binary format is only garbage
            others = [each for each in others if {*each[1]} <= {*value}]
        if not (chosen := self._pick(others)):
            return None
        said = [*chosen[0], *self._noun(site)] if chosen[0] and type(value) is not bool else []
        return self._put(site, _constant(chosen[1]), said, is_odd=chosen[0] == ["repeated"])

    def _number_in_text(self) -> Steps | None:
        """As in a URL, where it is often the id of a row, which may be absent or no number."""
        texts = [
            s
            for s in self._sites
            if _FIELD.search(str(_value(s.tree))) and type(_value(s.tree)) is str
        ]
        if not (site := self._pick(texts)):
            return None
        said, other = self._rng.choice((("other", "999"), ("other", "999"), ("word for", "ten")))
        text = _FIELD.sub(other, _value(site.tree), 1)
        return self._put(site, _constant(text), [*said.split(), "number"])

    def _borrowed(self) -> Steps | None:
        """What the author gave in the same place elsewhere, or anything of that type."""
        if not (site := self._pick(self._sites)):
            return None
        if site.slot[0] == VARIABLE and isinstance(site.tree, ast.Call):
            return None  # another object altogether would make it another test
        stock, own = self._stock, self._stock.evaluated(site.tree)
        kind = type(own[0]) if own else self._clues.types.get(ast.unparse(site.tree))
        others = list(stock.by_slot.get(site.slot, ())) if site.slot[0] != "operand" else []
        is_odd = False
        if kind and issubclass(kind, Enum) and isinstance(site.tree, ast.Attribute):
            others = [changed(site.tree, attr=name) for name in kind.__members__]
        elif kind and (not others or (self._is_projects(kind) and self._rng.random() < 0.6)):
            names = (name for name, each in self._clues.types.items() if each is kind)
            others = [*stock.by_type.get(kind, ()), *map(_parsed, names)]
            is_odd = not self._is_projects(kind) and kind not in (bool, int, float)
        if not (other := self._pick(others)):
            return None
        is_odd |= kind in _PLAIN and _value(other) is None  # computed, for another purpose
        return self._put(site, deepcopy(other), is_odd=is_odd)

    def _nearby(self) -> Steps | None:
        if not self._clues.constants:
            return None
        value: Any = self._rng.choice(self._clues.constants)
        site = self._pick([s for s in self._sites if type(_value(s.tree)) is type(value)])
        if site and type(value) is int:
            value += self._rng.choice((-1, 0, 0, 1))
        elif site and type(value) in (str, bytes) and len(value) <= 2:
            old = _value(site.tree)
            at = self._rng.choice((0, len(old), self._rng.randint(0, len(old))))
            value = old[:at] + value + old[at:]
        return site and self._put(site, _constant(value), is_odd=type(value) in (str, bytes))

    def _compared(self) -> Steps | None:
        """Where the code compared an input with something, that input becomes the other."""
        for _ in range(3 if self._clues.log else 0):
            entry = self._rng.choice(self._clues.log)
            with suppress(Exception):  # the entry holds whatever the code had
                wish = self._pick(list(wishes(entry, self._rng)))
                if wish and (made := self._swap(*wish)):
                    return made
        return None

    def _swap(self, seen: Any, wanted: Any) -> Steps | None:
        if isinstance(wanted, Enum):
            names = type(wanted).__members__
            site = self._pick([s for s in self._sites if getattr(s.tree, "attr", "") in names])
            return site and self._put(site, changed(site.tree, attr=wanted.name))
        if type(seen) not in _PLAIN or type(wanted) not in _PLAIN or len(repr(wanted)) > 80:
            return None
        changes: list[tuple[Site, ast.expr]] = []
        for site in self._sites:
            value, members = _value(site.tree), getattr(site.tree, "elts", None)
            if type(value) is type(seen) is type(wanted) and value == seen:
                changes += [(site, _constant(wanted))] * 3
            elif (
                type(value) is type(seen) is type(wanted) in (str, bytes) and seen and seen in value
            ):
                changes.append((site, _constant(value.replace(seen, wanted, 1))))
            elif type(value) is str and type(seen) is int and re.search(rf"\b{seen}\b", value):
                changes.append(
                    (site, _constant(re.sub(rf"\b{seen}\b", str(wanted), value, count=1)))
                )
            elif type(wanted) is int and members and len(members) == seen and wanted <= MAX_MEMBERS:
                changes.append((site, changed(site.tree, elts=(members * MAX_MEMBERS)[:wanted])))
        if type(wanted) is str and is_name(wanted) and wanted[0] != "_":  # `__getattr__` saw it
            for number, each in enumerate(self._steps):
                reads = (p for p in ast.walk(each.tree) if getattr(p, "attr", None) == seen)
                sites = (
                    Site(number, p, ("", "name")) for p in reads if isinstance(p, ast.Attribute)
                )
                changes += [(site, changed(site.tree, attr=wanted)) for site in sites]
        if not changes:  # what the code saw was computed, so any input of that type may be it
            alike = (site for site in self._sites if type(_value(site.tree)) is type(wanted))
            changes = [(site, _constant(wanted)) for site in alike]
        is_glued = type(seen) is type(wanted) is str and _runs_words_together(seen, wanted)
        change = self._pick(changes)
        return change and self._put(change[0], deepcopy(change[1]), is_odd=is_glued)

    def _resized(self) -> Steps | None:
        displays = ast.List | ast.Tuple | ast.Dict
        if not (site := self._pick([s for s in self._sites if isinstance(s.tree, displays)])):
            return None
        of = self._of_dict if isinstance(site.tree, ast.Dict) else self._of_sequence
        change = self._pick(list(of(site)))
        return change and self._put(site, deepcopy(change[0]), [*change[1], *self._noun(site)])

    def _of_sequence(self, site: Site) -> Iterator[Change]:
        members: list[ast.expr] = vars(site.tree)["elts"]
        at = self._rng.randrange(len(members) + 1)
        versions = {"empty": [], "one item in": members[:1], "reversed": members[::-1]}
        versions["fewer items in"] = members[:at] + members[at + 1 :]
        if len(members) < MAX_MEMBERS:
            versions["repeats in"] = members + members[at - 1 : at or None]
            if other := self._pick(self._stock.by_slot.get((ELEMENT, str(site.slot)), ())):
                versions |= {"more items in": [*members[:at], other, *members[at:]]}
                versions |= {"another item in": [*members, other]}
        for said, version in versions.items():
            if version != members:
                yield changed(site.tree, elts=version), said.split()

    def _of_dict(self, site: Site) -> Iterator[Change]:
        tree = site.tree
        assert isinstance(tree, ast.Dict)
        present = [str(getattr(key, "value", "")) for key in tree.keys]
        if present:
            at = self._rng.randrange(len(present))
            keys, values = (each[:at] + each[at + 1 :] for each in (tree.keys, tree.values))
            yield changed(tree, keys=keys, values=values), ["no", *words(present[at])[:2], "in"]
        places = [site.slot, *((ENTRY, key) for key in present)]
        known = [entry for place in places for entry in self._stock.entries.get(place, ())]
        for key, value in self._rng.sample(known, min(4, len(known))):
            if (name := str(getattr(key, "value", ""))) not in present:
                more = changed(tree, keys=[*tree.keys, key], values=[*tree.values, value])
                yield more, [*words(name)[:2], "in"]

    def _keyword(self) -> Steps | None:
        """An option is given that was not, or left out."""
        if not (site := self._pick(self._calls())):
            return None
        call = site.tree
        assert isinstance(call, ast.Call)
        name, given = name_called(call), [each.arg for each in call.keywords]
        if given and self._rng.random() < 0.2:
            gone = self._rng.choice(call.keywords)
            rest = changed(call, keywords=[each for each in call.keywords if each is not gone])
            return self._put(site, rest, ["no", *words(gone.arg or "options")])
        parameters = self._parameters(call)
        given += list(parameters)[: len(call.args)]
        options = [slot[1] for slot in self._stock.by_slot if slot[0] == name and slot[1] != "**"]
        options += [key for key, each in parameters.items() if each.default is not each.empty]
        option = self._pick([each for each in options if type(each) is str and each not in given])
        if not (option and (value := self._value_for(name, str(option), parameters))):
            return None
        more = changed(call, keywords=[*call.keywords, ast.keyword(str(option), value)])
        return self._put(site, more, _with_value(words(str(option)), value))

    def _value_for(
        self, callee: str, name: str, known: Mapping[str, inspect.Parameter]
    ) -> ast.expr | None:
        parameter, slots = known.get(name), self._stock.by_slot
        position = list(known).index(name) if parameter else -1
        values = [*slots.get((callee, name), ()), *slots.get((callee, position), ())]
        values = values or [each for slot in slots if slot[1] == name for each in slots[slot]]
        default = parameter.default if parameter else None
        hint = str(parameter.annotation) if parameter else ""
        if type(default) is bool or (not values and re.search(r"\bbool\b", hint)):
            return ast.Constant(not default)
        if type(default) in (int, float) or (not values and re.search(r"\b(int|float)\b", hint)):
            values += map(_constant, (0, 1, 2, 3))
        if type(default) is str or not values:
            kinds = (str,) if type(default) is str or re.search(r"\bstr\b", hint) else ()
            near = (each for each in self._clues.constants if type(each) in kinds)
            values += [_constant(each) for each in near if " " not in str(each)]  # no message
        chosen: ast.expr | None = self._pick(values)
        return deepcopy(chosen)

    def _further_call(self) -> Steps | None:
        """A method of one of the script's objects is called, before its check or as its check."""
        objects = [(n, kind) for n, kind in self._clues.types.items() if self._is_projects(kind)]
        if not (chosen := self._pick(objects)):
            return None
        name, kind = chosen
        methods = [each for each in _methods(kind, self._in_project) if each in self._own_names]
        if not (method := self._pick(methods)):
            return None
        call = ast.Call(ast.Attribute(_parsed(name), method, ast.Load()), [], [])
        if (known := self._pick(self._stock.calls.get(method, ()))) and self._rng.random() < 0.8:
            call = changed(deepcopy(known), func=call.func)
        else:
            parameters = self._parameters(call)
            for each in parameters.values():
                if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD:
                    if (value := self._value_for(method, each.name, parameters)) is None:
                        return None
                    call.args.append(value)
        steps = self._steps
        if self._rng.random() < 0.5:
            is_replaced = steps[-1].kind == LOOK and self._rng.random() < 0.6
            return (*steps[: len(steps) - is_replaced], step(LOOK, call)._replace(is_added=True))
        added = step(DO, ast.Expr(call))._replace(is_added=True, said=("after", *words(method)))
        return (*steps[:-1], added, steps[-1])

    def _other_callee(self) -> Steps | None:
        if not (site := self._pick(self._calls())):
            return None
        call = site.tree
        assert isinstance(call, ast.Call)
        others = self._stock.callees.get((owner_of(call), len(call.args)), ())
        if not (name := self._pick([each for each in others if each != name_called(call)])):
            return None
        field = "attr" if isinstance(call.func, ast.Attribute) else "id"
        return self._put(site, changed(call, func=changed(call.func, **{field: name})), words(name))

    def _repeated(self) -> Steps | None:
        acts = [
            (number, act)
            for number, each in enumerate(self._steps)
            if each.kind != HELPED
            and isinstance(
                act := getattr(each.tree, "value", 0) if each.kind == DO else each.tree, ast.Call
            )
            and isinstance(act.func, ast.Attribute)
        ]
        if not (chosen := self._pick(acts)):
            return None
        at, call = chosen
        said = "after", "another", *words(name_called(call))
        again = step(DO, ast.Expr(deepcopy(call)))._replace(is_added=True, said=said)
        return (*self._steps[:at], again, *self._steps[at:])

    def _calls(self) -> list[Site]:
        return [
            Site(number, part, ("", ""))
            for number, each in enumerate(self._steps)
            for part in ast.walk(each.tree)
            if isinstance(part, ast.Call) and name_called(part) not in _TOOLS
            if each.kind != LOOK or self._is_given((name_called(part), 0))
        ]

    def _parameters(self, call: ast.Call) -> Mapping[str, inspect.Parameter]:
        """Those of the project's own functions, without `self`."""
        callee, is_unbound = call.func, False
        found = self._stock.evaluated(callee) if _is_dotted(callee) else None
        if not found and isinstance(callee, ast.Attribute):
            kind = self._clues.types.get(ast.unparse(callee.value))
            if not kind and isinstance(callee.value, ast.Call) and _is_dotted(callee.value.func):
                kind = (self._stock.evaluated(callee.value.func) or [None])[0]  # type: ignore[assignment]
            found = (getattr(kind, callee.attr, None),)
            is_unbound = inspect.isfunction(inspect.getattr_static(kind, callee.attr, None))
        if not (found and self._in_project(str(getattr(found[0], "__module__", "")))):
            return {}
        with suppress(TypeError, ValueError):
            parameters = list(_signature(found[0]).parameters.values())[is_unbound:]
            named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
            return {each.name: each for each in named if each.name[0] != "_"}
        return {}

    def _put(
        self, site: Site, new: ast.AST, said: Sequence[str] = (), is_odd: bool = False
    ) -> Steps | None:
        old = self._steps[site.step]
        tree = replaced(old.tree, site.tree, new)
        if (text := text_of(old.kind, tree)) == old.text:
            return None
        phrase = "with", *(said or _with_value(self._noun(site), new))
        # An earlier edit of this step may have been undone, so only the latest is named.
        said = (*takewhile(lambda word: word != "with", old.said), *phrase)
        made = Step(old.kind, tree, text, said, old, old.is_added, is_odd or old.is_odd)
        return (*self._steps[: site.step], made, *self._steps[site.step + 1 :])

    def _noun(self, site: Site) -> list[str]:
        """What the value is given as."""
        holder, place = site.slot
        if type(place) is int and holder not in ("operand", "default"):
            calls = (each.tree for each in self._calls() if each.step == site.step)
            call = next((c for c in calls if site.tree in getattr(c, "args", ())), None)
            known = self._parameters(call).values() if isinstance(call, ast.Call) else ()
            names = [each.name for each in known if each.kind <= each.POSITIONAL_OR_KEYWORD]
            place = names[place] if place < len(names) else ""
        is_named = holder not in (ELEMENT, "index") and type(place) is str
        found = (
            words(str(place))[-2:]
            if is_named and (len(str(place)) > 1 or holder != VARIABLE)
            else []
        )
        return found or ["item" if holder == ELEMENT else "value"]

    def _is_projects(self, kind: type) -> bool:
        return any(self._in_project(str(cls.__module__)) for cls in kind.__mro__[:-1])

    def _pick(self, options: Sequence[Any]) -> Any:
        return self._rng.choice(options) if options else None


def wishes(entry: Entry, rng: Random) -> Iterator[tuple[Any, Any]]:
    """Each value that the code saw, with one that would take it the other way."""
    what, _, _, first, second = entry
    if what in ("in", "not in", "item"):
        member, container = (second, first) if what == "item" else (first, second)
        if type(container) in (str, bytes):
            yield container, container + member
        if type(container) in (str, list, tuple, set, frozenset, dict):
            members = sorted(islice(container, 50), key=repr)
            yield from ((member, each) for each in rng.sample(members, min(2, len(members))))
    elif what == "call":
        owner, name = getattr(first, "__self__", None), getattr(first, "__name__", "")
        if isinstance(owner, re.Pattern):
            yield second[-1], sample(owner, rng)
        elif name in ("startswith", "endswith"):
            affix = rng.choice(second[0]) if type(second[0]) is tuple else second[0]
            yield owner, affix + owner if name == "startswith" else owner + affix
    elif what != "truth":
        for mine, other in ((first, second), (second, first)):
            is_number = type(other) in (int, float)
            yield mine, other + rng.choice((-1, 0, 0, 1)) if is_number else other


@lru_cache(4096)
def _inputs(tree: ast.AST) -> list[tuple[ast.expr, Slot]]:
    return [(part, slot) for part, slot in slots_in(tree) if slot[0] not in _TOOLS]


@lru_cache(1024)
def _methods(kind: type, in_project: Callable[[str], bool]) -> list[str]:
    own = (cls for cls in kind.__mro__ if in_project(str(cls.__module__)))
    found = (n for cls in own for n, value in vars(cls).items() if inspect.isfunction(value))
    return sorted({name for name in found if name[0] != "_"})


_signature: Callable[[Any], inspect.Signature] = lru_cache(1024)(inspect.signature)


def _runs_words_together(old: str, new: str) -> bool:
    """Whether the new text is the old one with letters stuck to one of its own."""
    start, found, end = new.partition(old or new + " ")
    joints = (start[-1:] + old[:1], old[-1:] + end[:1]) if found else ()
    return any(len(joint) == 2 and joint.isalpha() for joint in joints)


def _with_value(noun: list[str], tree: ast.AST) -> list[str]:
    value = _value(tree)
    if type(value) is bool or (isinstance(tree, ast.Constant) and value is None):
        return noun if value else ["no", *noun]
    if type(value) in (int, float):
        return [*noun, *number_words(value)]
    text = value if type(value) is str else getattr(tree, "attr", "")
    if value in ("", b"") or ast.unparse(tree) in ("[]", "{}", "()"):
        return ["empty", *noun]
    said = words(text) if text.isascii() else []
    return [*noun, *said] if 0 < len(said) <= MAX_NAME_WORDS else ["other", *noun]


def _value(tree: ast.AST) -> Any:
    match tree:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def _constant(value: Any) -> ast.expr:
    is_negative = type(value) in (int, float) and value < 0
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if is_negative else ast.Constant(value)


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _is_dotted(tree: ast.AST) -> bool:
    return isinstance(tree, ast.Name) or (
        isinstance(tree, ast.Attribute) and _is_dotted(tree.value)
    )
