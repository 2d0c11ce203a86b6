"""Feeds comparisons back: where part of an input met another value, that value takes its place."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from ..sandbox import spies
from ..subject.evidence import dotted_name
from ..subject.references import SCALARS, literal, lookup
from ..testcase import nodes
from ..testcase.nodes import NONE, Node, const
from . import usage
from .editor import MAX_LENGTH, Clue, Editor
from .sites import Site
from .words import names_in

MAX_MEMBERS = 50  # of a container, looked at for a value to use
NEARBY_LINES = 8  # how far above a condition its value is usually looked up

_ORDERS = frozenset({"==", "!=", "<", "<=", ">", ">=", "is", "is not"})
_SPLITS = frozenset({"split", "rsplit", "partition", "rpartition", "splitlines"})
_FINDS = frozenset("find rfind index count replace strip lstrip rstrip".split())
_PREDICATES = {
    "isdigit": "42", "isdecimal": "42", "isnumeric": "42", "isalpha": "word", "isalnum": "word1",
    "isupper": "WORD", "islower": "word", "isspace": " ", "isidentifier": "name",
}  # fmt: skip
_SPECIAL_FLOATS = {"isnan": math.nan, "isinf": math.inf, "isfinite": math.inf}
_CONTAINERS = (list, tuple, set, frozenset, dict, range, type({}.keys()), type({}.values()))
_TEXTS = (str, bytes, bytearray)
_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?|\d+")


def clues(editor: Editor) -> Iterator[Clue]:
    feedback = _Feedback(editor)
    for index, (what, line, goal, first, second) in enumerate(editor.trace.log):
        failed = _fails(what, first, second)
        if what == "call":
            what = f"call {getattr(first, '__name__', '')}"
        if what in ("item", "unpack", "iterate") and not (failed or isinstance(first, Mapping)):
            continue
        yield Clue(what, line, goal, partial(feedback.respond, index), failed)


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


def _has_blank_line(value: Any) -> bool:
    return type(value) is str and ("\n\n" in value or value.startswith("\n"))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e18


class _Feedback:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._rng = editor.rng
        self._values = editor.values
        self._index = self._line = 0
        self._names: list[str] = []

    def respond(self, index: int) -> Node | None:
        what, self._line, goal, first, second = self._editor.trace.log[index]
        goals = self._editor.catalogue.subject.goals
        self._index = index
        self._names = names_in(
            goals.items[goal].text if goal >= 0 else self._editor.catalogue.source_line(self._line)
        )
        if what in _ORDERS:
            if self._rng.random() < (0.15 if not self._editor.site_of(second) else 0.5):
                first, second = second, first
            return self._compare(what, first, second) or self._compare(what, second, first)
        if what in ("in", "not in"):
            return self._membership(first, second)
        if what == "truth":
            return self._flip(first)
        if what == "isinstance":
            site = self._site(first)
            if site:
                return usage.as_instance(self._editor, site, second)
            made = self._values.of_class(second[0] if type(second) is tuple else second)
            return self._fill_gap(made) or self._supply(made)
        if what == "issubclass":
            return self._substitute(
                first, self._values.literal(second[0] if type(second) is tuple else second)
            )
        if what == "match":
            return self._substitute(first, self._example(second))
        if what == "item":
            return self._item(first, second)
        if what == "call":
            return self._call(first, second)
        if what == "iterate" and second:
            first = next(iter(first), None)
        return self._unpack(first, second)

    def _site(self, value: Any) -> Site | None:
        editor = self._editor
        if found := editor.site_of(value):
            return found
        if type(value) in SCALARS:
            equal = editor.constants(lambda other: type(other) is type(value) and other == value)
            return editor.pick(equal, self._names)
        if type(value) in (dict, list, tuple, set) and (spelled := literal(value)):
            return editor.pick([s for s in editor.view.sites if s.node == spelled], self._names)
        return None

    def _supply(self, node: Node) -> Node | None:
        return self._editor.assign(self._names, lambda name: node, self._line)

    def _fill_gap(self, value: Node | None) -> Node | None:
        """The value was a default for a key that the case left out: put it under that key."""
        editor = self._editor
        missed = [
            request
            for request in editor.trace.requests
            if request.what == spies.ITEM and request.node.kind == nodes.DICT
        ]
        named = [r for r in missed if r.line == self._line or r.detail in self._names]
        recent = [r for r in missed if 0 < self._line - r.line <= NEARBY_LINES][-3:]
        if not (named or (recent and self._rng.random() < 0.5)):
            return None
        request = self._rng.choice(named or recent)
        site = editor.view.site_of(request.node)
        return site and editor.with_key(site, request.detail, value)

    def _substitute(self, old: Any, new: Node) -> Node | None:
        editor = self._editor
        site = self._site(old)
        if not editor.site_of(old) and self._rng.random() < 0.7 and (filled := self._fill_gap(new)):
            return filled
        certain = site is not None and (editor.site_of(old) or site.name in self._names)
        if not certain and self._rng.random() < 0.6 and (supplied := self._supply(new)):
            if not isinstance(old, _TEXTS) or not editor.text_holding(old):
                return supplied
        if site and (changed := editor.put(site, new)):
            return changed
        if isinstance(old, _TEXTS) and new.kind == nodes.CONST and isinstance(new.value, _TEXTS):
            return editor.rewrite(old, new.value) or self._supply(new)
        return self._supply(new)

    def _compare(self, what: str, mine: Any, other: Any) -> Node | None:
        rng = self._rng
        if _is_number(mine) and _is_number(other):
            exact = what in ("==", "!=") and mine != other
            step = rng.choice((1, 0.01)) if type(mine) is float else 1
            return self._number(mine, other if exact else other + step * rng.choice((-1, 0, 1)))
        if isinstance(mine, type) and isinstance(other, type) and rng.random() < 0.7:
            sites = self._editor.constants(lambda value: issubclass(mine, type(value)))
            if site := self._editor.pick(sites, self._names):  # type(x) is ...
                return self._editor.put(site, self._values.of_class(other, site.name))
        same = mine is other or (
            isinstance(mine, SCALARS) and isinstance(other, SCALARS) and mine == other
        )
        if same:
            if isinstance(mine, str):
                return self._substitute(mine, self._values.token())
            site = self._site(mine)
            return self._substitute(
                mine, self._values.for_slot(site.name if site else "", site and site.hint)
            )
        wanted = literal(other, self._editor.catalogue.subject.module)
        if wanted is None and (wanted := self._editor.trace.origin(other)) is None:
            return None
        return self._substitute(mine, wanted)

    def _number(self, mine: Any, wanted: Any) -> Node | None:
        editor, rng = self._editor, self._rng
        for what, _, _, function, arguments in reversed(
            editor.trace.log[max(self._index - 3, 0) : self._index]
        ):
            if (
                what == "call"
                and function is len
                and isinstance(arguments[0], _TEXTS + _CONTAINERS)
            ):
                if len(arguments[0]) == mine and type(wanted) is int:
                    return self._resize(arguments[0], wanted)
        if rng.random() < 0.85 and (site := self._site(mine)):
            if site.name in self._names or rng.random() < 0.6:
                return editor.put(site, const(wanted))
        options = [self._numeral(mine, wanted), self._supply(const(wanted))]
        if site := editor.pick(editor.constants(_is_number), self._names):
            options.append(editor.put(site, const(site.node.value + wanted - mine)))
            options.append(editor.put(site, const(wanted)))
        if type(mine) is int and (
            site := editor.pick(
                editor.constants(lambda v: type(v) is bytes and mine in range(256) and mine in v)
            )
        ):
            if wanted in range(256):
                options.append(
                    editor.put(
                        site, const(site.node.value.replace(bytes([mine]), bytes([int(wanted)]), 1))
                    )
                )
        found = [option for option in options if option]
        return found[int(len(found) * rng.random() ** 2)] if found else None

    def _numeral(self, mine: Any, wanted: Any) -> Node | None:
        """The number was read out of a string."""
        places = [
            (site, found)
            for site in self._editor.constants(lambda value: type(value) is str)
            for found in _NUMERAL.finditer(site.node.value)
            if abs(float(found[0])) == abs(mine)
        ]
        if not places:
            return None
        site, found = self._rng.choice(places)
        start = found.start() + (found[0][0] == "-" and mine >= 0)
        digits = str(wanted).zfill(found.end() - start if found[0].lstrip("-")[0] == "0" else 0)
        return self._editor.put(
            site, const(found.string[:start] + digits + found.string[found.end() :])
        )

    def _resize(self, value: Any, size: int) -> Node | None:
        editor = self._editor
        if not 0 <= size <= MAX_LENGTH:
            return None
        if site := editor.site_of(value):
            if site.node.kind == nodes.CONST and not site.hint and self._rng.random() < 0.4:
                return editor.put(site, usage.as_sequence(editor, site, min(size, 9)))
            return editor.put(site, editor.resized(site, size))
        if isinstance(value, _TEXTS):
            return editor.rewrite(value, editor.padded(value, size))
        if isinstance(value, (list, tuple)) and (resplit := self._resplit(value, size)):
            return resplit
        site = self._site(value) or editor.pick(
            [s for s in editor.view.sites if s.node.kind in (*nodes.SEQUENCES, nodes.DICT)],
            self._names,
        )
        return site and editor.put(
            site, editor.resized(site, max(len(site.node.children) + size - len(value), 0))
        )

    def _resplit(self, fields: Any, size: int) -> Node | None:
        """The list came from splitting one of our strings, so that string needs more fields."""
        for what, _, _, function, arguments in reversed(self._editor.trace.log[: self._index]):
            text = getattr(function, "__self__", None) if what == "call" else None
            if isinstance(text, _TEXTS) and function.__name__ in _SPLITS:
                if all(isinstance(field, _TEXTS) and field in text for field in fields):
                    return self.split_into(text, function.__name__, arguments, size)
        return None

    def split_into(
        self, text: Any, method: str, arguments: tuple[Any, ...], size: int
    ) -> Node | None:
        separator = (
            arguments[0] if arguments and arguments[0] else "\n" if method == "splitlines" else " "
        )
        if not isinstance(text, str):
            text = bytes(text).decode("latin-1")
        separator = separator if isinstance(separator, str) else bytes(separator).decode("latin-1")
        core = text.strip("\n") if separator != "\n" else text
        if not core and (site := self._editor.pick(self._editor.constants(_has_blank_line))):
            return self._editor.put(site, const(re.sub(r"(?m)^\n", "", site.node.value)))
        fields = core.split(separator)[:size] if core else []
        while len(fields) < size:
            # A wide row needs more distinct values than there are words, and numbers also parse.
            numeric = size > 8 or self._rng.random() < 0.25
            fields.append(str(100 + len(fields)) if numeric else self._values.word())
        return self._editor.rewrite(core, separator.join(fields))

    def _unpack(self, value: Any, count: int) -> Node | None:
        editor = self._editor
        if site := editor.site_of(value):
            if site.node.kind in nodes.SEQUENCES:
                return editor.put(site, editor.resized(site, count))
            return editor.put(site, usage.as_sequence(editor, site, count, nodes.TUPLE))
        if isinstance(value, str) and (found := editor.text_holding(value)):
            inner = usage.as_sequence(editor, found[0], count, nodes.TUPLE)
            return editor.put(found[0], nodes.listing([inner]))
        return self._resize(value, count) if isinstance(value, (list, tuple)) else None

    def _members(self, container: Any) -> list[Any]:
        base = next((cls for cls in _CONTAINERS if issubclass(type(container), cls)), None)
        members = list(islice(base.__iter__(container), MAX_MEMBERS)) if base else []  # type: ignore[attr-defined]
        return (
            sorted(members, key=repr)
            if base in (set, frozenset) and all(type(m) in SCALARS for m in members)
            else members
        )

    def _membership(self, item: Any, container: Any) -> Node | None:
        editor, rng = self._editor, self._rng
        site = editor.site_of(container)
        if isinstance(container, _TEXTS) and isinstance(item, _TEXTS):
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
            changed := self._substitute(item, self._values.literal(rng.choice(members)))
        ):
            return changed
        return self._add_key(container, item)

    def _add_key(self, container: Any, key: Any) -> Node | None:
        """The container is a copy of one of ours, the keywords of a call, or an attribute."""
        editor, rng = self._editor, self._rng
        wanted = self._values.literal(key)
        if not isinstance(container, Mapping):
            return self._supply(nodes.listing([wanted]))
        value = self._values.for_slot(str(wanted.value))
        options = [self._supply(nodes.mapping([(wanted, value)]))]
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

    def _item(self, container: Any, key: Any) -> Node | None:
        if not isinstance(container, Mapping):
            if type(key) is not int:
                return None
            if len(container) and self._rng.random() < 0.3 and (site := self._site(key)):
                return self._editor.put(site, const(0))
            return self._resize(container, key + 1 if key >= 0 else -key)
        members = self._members(container)
        if members and (self._editor.site_of(key) or self._rng.random() < 0.5):
            if changed := self._substitute(key, self._values.literal(self._rng.choice(members))):
                return changed
        site = self._editor.site_of(container)
        return self._editor.with_key(site, key) if site else self._add_key(container, key)

    def _flip(self, value: Any) -> Node | None:
        site, values = self._site(value), self._values
        empty = value is None or (isinstance(value, (*SCALARS, *_CONTAINERS)) and not value)
        if not empty:
            plain = next(
                (cls for cls in (bool, int, float, *_TEXTS, list, dict) if isinstance(value, cls)),
                None,
            )
            nothing = values.literal(plain()) if plain and self._rng.random() < 0.7 else NONE
            return self._substitute(value, nothing)
        if isinstance(value, _CONTAINERS) and (grown := self._resize(value, 1)):
            if site or self._rng.random() < 0.5:
                return grown
        if type(value) is bool:
            return self._substitute(value, const(True))
        if isinstance(value, str):
            return self._substitute(value, values.token())
        if site and site.name in self._names:
            return self._editor.put(site, values.for_slot(site.name, site.hint))
        if self._rng.random() < 0.7 and (
            supplied := self._editor.assign(self._names, values.for_slot, self._line)
        ):
            return supplied
        return site and self._editor.put(site, values.for_slot(site.name, site.hint))

    def _call(self, function: Any, arguments: tuple[Any, ...]) -> Node | None:
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        first = arguments[0] if arguments else None
        if isinstance(owner, _TEXTS):
            return self.text_method(owner, name, arguments)
        if isinstance(owner, Mapping) and arguments:
            return self._item(owner, first)
        if name in _SPECIAL_FLOATS:
            return self._substitute(first, const(_SPECIAL_FLOATS[name]))
        if function in (int, float) and isinstance(first, _TEXTS):
            return self._editor.rewrite(first, str(self._values.scalar(int)))
        if function is callable:
            return self._substitute(first, self._values.function(""))
        if function in (hasattr, getattr) and isinstance(arguments[1], str):
            attribute = str.__str__(arguments[1])[:]
            if self._editor.site_of(arguments[1]) and self._rng.random() < 0.7:
                known = [n for n in dir(type(first)) if not n.startswith("__")] or ["__doc__"]
                return self._substitute(arguments[1], const(self._rng.choice(known)))
            if made := self._editor.object_of(first):
                return self._editor.tweak(
                    made, attribute, self._editor.member(attribute, self._line)
                )
            site = self._site(first)
            return site and usage.with_attribute(self._editor, site, attribute, self._line)
        return None

    def text_method(self, text: Any, name: str, arguments: tuple[Any, ...]) -> Node | None:
        editor, rng = self._editor, self._rng
        if name in _SPLITS:
            return self.split_into(text, name, arguments, rng.choice((2, 2, 3, 4)))
        if name in _PREDICATES:
            return editor.rewrite(text, _PREDICATES[name] if rng.random() < 0.8 else "?")
        part = arguments[0] if arguments else None
        part = rng.choice(part) if type(part) is tuple and part else part
        if not isinstance(part, _TEXTS) or isinstance(part, str) != isinstance(text, str):
            return None
        if editor.site_of(part) and rng.random() < 0.5:
            return editor.rewrite(part, text)
        if name in ("startswith", "removeprefix"):
            if not editor.text_holding(text) and (supplied := self._supply(const(part[:]))):
                return supplied
            return editor.rewrite(text, text[len(part) :] if text.startswith(part) else part + text)
        if name in ("endswith", "removesuffix") or name in _FINDS:
            tail = text[:1] if name in _FINDS and rng.random() < 0.5 else text[:0]
            return editor.rewrite(text, text + part + tail)
        return None

    def _example(self, pattern: ast.pattern) -> Node:
        values, module = self._values, self._editor.catalogue.subject.module

        def value_of(node: ast.expr) -> Any:
            name = dotted_name(node)
            return lookup(module, name) if name else ast.literal_eval(node)

        if isinstance(pattern, ast.MatchValue):
            return values.literal(value_of(pattern.value))
        if isinstance(pattern, ast.MatchSingleton):
            return const(pattern.value)
        if isinstance(pattern, ast.MatchOr):
            return self._example(self._rng.choice(pattern.patterns))
        if isinstance(pattern, ast.MatchAs) and pattern.pattern:
            return self._example(pattern.pattern)
        if isinstance(pattern, ast.MatchSequence):
            return nodes.listing(map(self._example, pattern.patterns))
        if isinstance(pattern, ast.MatchMapping):
            keys = [values.literal(value_of(key)) for key in pattern.keys]
            wanted = nodes.mapping(zip(keys, map(self._example, pattern.patterns), strict=True))
            subject = self._editor.trace.log[self._index][3]
            site = self._editor.site_of(subject)
            if (
                site
                and site.node.kind == nodes.DICT
                and pattern is self._editor.trace.log[self._index][4]
            ):
                kept = [pair for pair in site.node.children if pair.children[0] not in keys]
                return nodes.extended(wanted, *kept)
            return wanted
        if isinstance(pattern, ast.MatchClass):
            cls = value_of(pattern.cls)
            if cls in SCALARS or not (pattern.patterns or pattern.kwd_patterns):
                return values.of_class(cls)
            keywords = map(
                nodes.keyword, pattern.kwd_attrs, map(self._example, pattern.kwd_patterns)
            )
            return nodes.call(values.literal(cls), *map(self._example, pattern.patterns), *keywords)
        return values.token()
