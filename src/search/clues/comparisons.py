"""Feeds comparisons back: where part of an input met another value, that value takes its place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from ...subject.references import SCALARS, literal
from ...testcase import nodes
from ...testcase.nodes import NONE, Node, const
from ..editor import Clue, Editor
from . import decimals, usage
from .blame import CONTAINERS, TEXTS, Blame
from .match_patterns import matching
from .quantities import SPLITS, Quantities, is_number

MAX_MEMBERS = 50  # of a container, looked at for a value to use

_ORDERS = frozenset({"==", "!=", "<", "<=", ">", ">=", "is", "is not"})
_FINDS = frozenset("find rfind index count replace strip lstrip rstrip".split())
_PREDICATES = {
    "isdigit": "42", "isdecimal": "42", "isnumeric": "42", "isalpha": "word", "isalnum": "word1",
    "isupper": "WORD", "islower": "word", "isspace": " ", "isidentifier": "name",
}  # fmt: skip
_SPECIAL_FLOATS = {"isnan": math.nan, "isinf": math.inf, "isfinite": math.inf}


def clues(editor: Editor) -> Iterator[Clue]:
    for index, (what, line, goal, first, second) in enumerate(editor.trace.log):
        failed = _fails(what, first, second)
        if what == "call":
            what = f"call {getattr(first, '__name__', '')}"
        if what in ("item", "unpack", "iterate") and not (failed or isinstance(first, Mapping)):
            continue
        yield Clue(what, line, goal, partial(_respond, editor, index), failed)


def _fails(what: str, first: Any, second: Any) -> type | None:
    """The class of exception that this use of a plain container ends in, if it does."""
    try:
        if what == "item" and isinstance(first, dict):
            return None if dict.__contains__(first, second) else KeyError
        if what == "item" and isinstance(first, (list, tuple, str, bytes)) and type(second) is int:
            return None if -len(first) <= second < len(first) else IndexError
        if what == "unpack" and isinstance(first, (list, tuple, str)):
            return None if len(first) == second else ValueError
        if what == "iterate" and second and isinstance(first, (list, tuple, str, dict)):
            sizes = [len(item) for item in islice(first, MAX_MEMBERS)]
            return None if all(size == second for size in sizes) else ValueError
    except TypeError:
        return TypeError
    return None


def _respond(editor: Editor, index: int) -> Node | None:
    what, _, _, first, second = editor.trace.log[index]
    return _Feedback(Blame(editor, index)).respond(what, first, second)


class _Feedback:
    def __init__(self, blame: Blame) -> None:
        self._blame, self._editor, self._quantities = blame, blame.editor, Quantities(blame)
        self._rng, self._values = blame.editor.rng, blame.editor.values

    def respond(self, what: str, first: Any, second: Any) -> Node | None:
        if what in _ORDERS:
            if self._rng.random() < (0.15 if not self._editor.site_of(second) else 0.5):
                first, second = second, first
            return self._compare(what, first, second) or self._compare(what, second, first)
        if what in ("in", "not in"):
            return self._membership(first, second)
        if what == "truth":
            return self._flip(first)
        if what == "isinstance":
            site = self._blame.site(first)
            if site:
                return usage.as_instance(self._editor, site, second)
            made = self._values.of_class(second[0] if type(second) is tuple else second)
            return self._blame.fill_gap(made) or self._blame.supply(made)
        if what == "issubclass":
            return self._blame.substitute(
                first, self._values.literal(second[0] if type(second) is tuple else second)
            )
        if what == "match":
            return self._blame.substitute(first, matching(self._editor, second, first))
        if what == "item":
            return self._item(first, second)
        if what == "call":
            return self._call(first, second)
        if what == "iterate" and second:
            first = next(iter(first), None)
        return self._quantities.unpack(first, second)

    def _compare(self, what: str, mine: Any, other: Any) -> Node | None:
        rng = self._rng
        if decimals.are_amounts(mine, other) and rng.random() < 0.7:
            if changed := decimals.moved(self._editor, what, mine, other):
                return changed
        if is_number(mine) and is_number(other):
            exact = what in ("==", "!=") and mine != other
            step = rng.choice((1, 0.01)) if type(mine) is float else 1
            return self._quantities.number(
                mine, other if exact else other + step * rng.choice((-1, 0, 1))
            )
        if isinstance(mine, type) and isinstance(other, type) and rng.random() < 0.7:
            sites = self._editor.constants(lambda value: issubclass(mine, type(value)))
            if site := self._editor.pick(sites, self._blame.names):  # type(x) is ...
                return self._editor.put(site, self._values.of_class(other, site.name))
        same = mine is other or (
            isinstance(mine, SCALARS) and isinstance(other, SCALARS) and mine == other
        )
        if same:
            if isinstance(mine, str):
                return self._blame.substitute(mine, self._values.token())
            site = self._blame.site(mine)
            return self._blame.substitute(
                mine, self._values.for_slot(site.name if site else "", site and site.hint)
            )
        wanted = literal(other, self._editor.catalogue.subject.module)
        if wanted is None and (wanted := self._editor.trace.origin(other)) is None:
            return None
        return self._blame.substitute(mine, wanted)

    def _members(self, container: Any) -> list[object]:
        base = next((cls for cls in CONTAINERS if issubclass(type(container), cls)), None)
        members = list(islice(base.__iter__(container), MAX_MEMBERS)) if base else []
        return (
            sorted(members, key=repr)
            if base in (set, frozenset) and all(type(m) in SCALARS for m in members)
            else members
        )

    def _membership(self, item: object, container: Any) -> Node | None:
        editor, rng = self._editor, self._rng
        site = editor.site_of(container)
        if isinstance(container, TEXTS) and isinstance(item, TEXTS):
            if isinstance(container, str) != isinstance(item, str):
                text = container if editor.site_of(container) else item
                return editor.rewrite(text, text.encode()) if isinstance(text, str) else None
            if item in container:
                return (
                    editor.rewrite(container, container.replace(item, item[:0])) if item else None
                )
            if container and not editor.text_holding(container):
                start = rng.randrange(len(container))
                return editor.rewrite(item, container[start : start + max(len(item), 1)])
            if not site or site.hint:
                return editor.rewrite(
                    container,
                    rng.choice(
                        (container + item, item + container, container + item + container[:1])
                    ),
                )
        members = self._members(container)
        if site and (not members or rng.random() < 0.7):
            return usage.with_item(editor, site, item, False)
        if members and (
            changed := self._blame.substitute(item, self._values.literal(rng.choice(members)))
        ):
            return changed
        return self._add_key(container, item)

    def _add_key(self, container: Any, key: object) -> Node | None:
        """The container is a copy of one of ours, the keywords of a call, or an attribute."""
        editor, rng = self._editor, self._rng
        wanted = self._values.literal(key)
        if not isinstance(container, Mapping):
            return self._blame.supply(nodes.listing([wanted]))
        value = self._values.for_slot(str(wanted.value))
        options = [self._blame.supply(nodes.mapping([(wanted, value)]))]
        for call in editor.view.calls:
            if call.signature.options and isinstance(key, str):
                options += [editor.pass_argument(call, wanted.value, value)] * 2
        known = {k for k in container if isinstance(k, str)}
        for site in editor.view.sites:
            if site.node.kind == nodes.DICT:
                keys = {pair.children[0].value for pair in site.node.children}
                if keys & known or not keys:
                    options.append(editor.with_key(site, key))
        found = [option for option in options if option]
        return rng.choice(found) if found else None

    def _item(self, container: Any, key: object) -> Node | None:
        if not isinstance(container, Mapping):
            if type(key) is not int:
                return None
            if len(container) and self._rng.random() < 0.3 and (site := self._blame.site(key)):
                return self._editor.put(site, const(0))
            return self._quantities.resize(container, key + 1 if key >= 0 else -key)
        members = self._members(container)
        if members and (self._editor.site_of(key) or self._rng.random() < 0.5):
            if changed := self._blame.substitute(
                key, self._values.literal(self._rng.choice(members))
            ):
                return changed
        site = self._editor.site_of(container)
        return self._editor.with_key(site, key) if site else self._add_key(container, key)

    def _flip(self, value: object) -> Node | None:
        site, values = self._blame.site(value), self._values
        empty = value is None or (isinstance(value, (*SCALARS, *CONTAINERS)) and not value)
        if not empty:
            plain = next(
                (cls for cls in (bool, int, float, *TEXTS, list, dict) if isinstance(value, cls)),
                None,
            )
            nothing = values.literal(plain()) if plain and self._rng.random() < 0.7 else NONE
            return self._blame.substitute(value, nothing)
        if isinstance(value, CONTAINERS) and (grown := self._quantities.resize(value, 1)):
            if site or self._rng.random() < 0.5:
                return grown
        if type(value) is bool:
            return self._blame.substitute(value, const(True))
        if isinstance(value, str):
            return self._blame.substitute(value, values.token())
        if site and site.name in self._blame.names:
            return self._editor.put(site, values.for_slot(site.name, site.hint))
        if self._rng.random() < 0.7 and (
            supplied := self._editor.assign(self._blame.names, values.for_slot, self._blame.line)
        ):
            return supplied
        return site and self._editor.put(site, values.for_slot(site.name, site.hint))

    def _call(self, function: object, arguments: tuple[Any, ...]) -> Node | None:
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        first = arguments[0] if arguments else None
        if isinstance(owner, TEXTS):
            return self._text_method(owner, name, arguments)
        if isinstance(owner, Mapping) and arguments:
            return self._item(owner, first)
        if name in _SPECIAL_FLOATS:
            return self._blame.substitute(first, const(_SPECIAL_FLOATS[name]))
        if function in (int, float) and isinstance(first, TEXTS):
            return self._editor.rewrite(first, str(self._values.scalar(int)))
        if function is callable:
            return self._blame.substitute(first, self._values.function(""))
        if function in (hasattr, getattr) and isinstance(arguments[1], str):
            attribute = str.__str__(arguments[1])[:]
            if self._editor.site_of(arguments[1]) and self._rng.random() < 0.7:
                known = [n for n in dir(type(first)) if not n.startswith("__")] or ["__doc__"]
                return self._blame.substitute(arguments[1], const(self._rng.choice(known)))
            if made := self._editor.object_of(first):
                return self._editor.tweak(
                    made, attribute, self._editor.member(attribute, self._blame.line)
                )
            site = self._blame.site(first)
            return site and usage.with_attribute(self._editor, site, attribute, self._blame.line)
        return None

    def _text_method(self, text: Any, name: str, arguments: tuple[Any, ...]) -> Node | None:
        editor, rng = self._editor, self._rng
        if name in SPLITS:
            return self._quantities.split_into(text, name, arguments, rng.choice((2, 2, 3, 4)))
        if name in _PREDICATES:
            return editor.rewrite(text, _PREDICATES[name] if rng.random() < 0.8 else "?")
        part = arguments[0] if arguments else None
        part = rng.choice(part) if type(part) is tuple and part else part
        if not isinstance(part, TEXTS) or isinstance(part, str) != isinstance(text, str):
            return None
        if editor.site_of(part) and rng.random() < 0.5:
            return editor.rewrite(part, text)
        if name in ("startswith", "removeprefix"):
            if not editor.text_holding(text) and (supplied := self._blame.supply(const(part[:]))):
                return supplied
            return editor.rewrite(text, text[len(part) :] if text.startswith(part) else part + text)
        if name in ("endswith", "removesuffix") or name in _FINDS:
            tail = text[:1] if name in _FINDS and rng.random() < 0.5 else text[:0]
            return editor.rewrite(text, text + part + tail)
        return None
