"""Turns "this value should have been that" into a change of the case that supplied it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from ..execution.folders import is_inside
from ..execution.trace import Trace
from ..subject.evidence import defined_in
from ..subject.references import is_name, last_name
from ..subject.signatures import NO_DEFAULT
from ..testcase import nodes
from ..testcase.givens import PATHS
from ..testcase.nodes import COLLABORATORS, CONST, PREPARED, STAND_INS, Node, const
from .inputs.setting_up import with_state
from .inputs.values import Values
from .sites import CallSite, ObjectSite, Site, View, conforms, narrowed
from .words import singular

MAX_LENGTH = 300  # of a string or list that is grown to satisfy a comparison
MAX_TEXT = 2000  # a longer string makes a test unreadable
_EMPTY_FIELD = re.compile(r"(?<!\w)(?!\w)")

Where = TypeVar("Where")


class Clue(NamedTuple):
    """Something that a traced run showed, and an edit that acts on it. Edits may be random."""

    kind: str
    line: int
    goal: int  # the goal that the edit aims at, or -1
    edit: Callable[[], Node | None]
    error: BaseException | type | None = None  # the exception that it explains


class Editor:
    """Edits one case, and never changes it: cases are immutable.

    Every method returns the edited case, or None if it finds nothing to edit. No edit puts a
    value where an annotation forbids it.
    """

    def __init__(self, values: Values, view: View, trace: Trace | None = None) -> None:
        self.values = values
        self.rng = values.rng
        self.catalogue = values.catalogue
        self.view = view
        self.case = view.case
        self.trace = trace or Trace()

    def put(self, site: Site, node: Node | None) -> Node | None:
        if node is None or not conforms(node, site.hint):
            return None
        if node.kind == CONST and type(node.value) in (str, bytes) and len(node.value) > MAX_TEXT:
            return None
        return nodes.replace(self.case, site.path, node)

    def site_of(self, value: object) -> Site | None:
        """The site that made this very object."""
        return self.view.site_of(self.trace.origin(value))

    def object_of(self, value: object) -> ObjectSite | None:
        node = self.trace.origin(value)
        return next((made for made in self.view.objects if made.node is node), None)

    def pick(self, sites: list[Site], names: Iterable[str] = ()) -> Site | None:
        """One of the sites, and most often one whose name is among `names`."""
        if not sites:
            return None
        wanted = {name.lstrip("_") for name in names}
        named = [site for site in sites if site.word in wanted] if wanted else []
        return self.rng.choice(named if named and self.rng.random() < 0.85 else sites)

    def constants(self, accepts: Callable[[Any], bool]) -> list[Site]:
        return [s for s in self.view.sites if s.node[0] == CONST and accepts(s.node[1])]

    def text_holding(self, part: object) -> tuple[Site, int, int] | None:
        """The string that `part` was cut from, perhaps with its case changed, and where."""
        site = self.site_of(part)
        if site and site.node.kind == CONST:
            return site, 0, len(site.node.value)
        wanted = _as_text(part).lower()
        best: list[tuple[int, Site, int]] = []
        for site in self.constants(lambda value: type(value) in (str, bytes)):
            text = _as_text(site.node.value).lower()
            start = text.find(wanted) if wanted or not text else -1
            while start >= 0 and len(best) < 20:
                end = start + len(wanted)
                whole = (
                    not text[max(start - 1, 0) : start].isalnum()
                    and not text[end : end + 1].isalnum()
                )
                best.append((whole + (text == wanted), site, start))
                start = text.find(wanted, end + 1)
        if not best:
            return None
        top = max(score for score, _, _ in best)
        _, site, start = self.rng.choice([found for found in best if found[0] >= min(top, 1)])
        return site, start, start + len(wanted)

    def rewrite(self, old: object, new: object) -> Node | None:
        """Put the text `new` where the text `old` came from."""
        found = self.text_holding(old)
        if found is None:
            old, new = _as_text(old), _as_text(new)
            return self._rename(old, new) or self._rewrite_wrapped(old, new)
        site, start, end = found
        text = _as_text(site.node.value)
        if end - start > 1 and type(old) is not bytes and self.rng.random() < 0.3:
            return self._rewrite_everywhere(text[start:end], _as_text(new))
        whole = end - start == len(text)
        if type(new) is not bytes and self.rng.random() < 0.15:  # a parser wanted it here as well
            end, new = start, _as_text(new) + self.rng.choice(("", " ", f" {self.values.word()}"))
        changed = text[:start] + _as_text(new) + text[end:]
        keeps_bytes = type(site.node.value) is bytes or (
            whole and type(new) is bytes and not site.hint
        )
        return self.put(
            site, const(changed.encode("latin-1", "replace") if keeps_bytes else changed)
        )

    def _rename(self, old: str, new: str) -> Node | None:
        """The text was the name of a file that the code found by listing a folder."""
        for index, part in enumerate(self.case.parts):
            if part.kind in PATHS and old and old in part.value:
                head, _, tail = part.value.rpartition(old)
                if _is_file_name(path := head + new + tail):
                    return nodes.replace(self.case, (index,), part._replace(value=path))
        return None

    def _rewrite_everywhere(self, old: str, new: str) -> Node:
        """Inputs that were equal stay equal."""
        case = self.case
        for site in self.constants(lambda value: type(value) is str and old in value):
            changed = const(site.node.value.replace(old, new)[:MAX_TEXT])
            if conforms(changed, site.hint):
                case = nodes.replace(case, site.path, changed)
        return case

    def _rewrite_wrapped(self, old: str, new: str) -> Node | None:
        """The code put its own text round one of ours; or ours came out empty."""
        sites = self.constants(lambda value: type(value) is str and (value in old or not old))
        site = self.pick([site for site in sites if site.node.value] or sites)
        if site is None:
            return None
        gaps = [] if old else list(_EMPTY_FIELD.finditer(site.node.value))
        if gaps and self.rng.random() < 0.6:
            at = gaps[int(len(gaps) * self.rng.random() ** 3)].start()
            return self.put(site, const(site.node.value[:at] + new + site.node.value[at:]))
        if not old:
            return self.put(site, const(self.rng.choice((site.node.value + new, new))))
        before, _, after = old.partition(site.node.value or old)
        return self.put(site, const(new.removeprefix(before).removesuffix(after)))

    def resized(self, site: Site, size: int) -> Node | None:
        node = site.node
        if not 0 <= size <= MAX_LENGTH:
            return None
        if node.kind == CONST and type(node.value) in (str, bytes):
            return const(self.padded(node.value, size))
        if node.kind not in (*nodes.SEQUENCES, nodes.DICT):
            return None
        hint = narrowed(site.hint, node)
        children = list(node.children[:size])
        while len(children) < size:
            inner = hint.args if hint and hint.args else (None, None)
            value = self.values.for_slot(singular(site.name), inner[-1])
            if node.kind == nodes.DICT:
                value = nodes.pair(self.values.for_slot(f"{site.name} key", inner[0]), value)
            elif children and self.rng.random() < 0.3:
                value = children[-1]
            children.append(value)
        return nodes.with_children(node, children)

    def padded(self, text: str | bytes, size: int) -> str | bytes:
        filler = _as_text(text)
        if len(set(filler)) == 1 and not filler.isalnum():  # a run of marks, or an indent
            filler *= size
        while len(filler) < size:
            filler += "1234567890" if filler[-1:].isdigit() else self.values.word()
        return filler[:size].encode("latin-1") if isinstance(text, bytes) else filler[:size]

    def with_key(self, site: Site, key: object, value: Node | None = None) -> Node | None:
        """The site as a dictionary that has the key."""
        key_node = self.values.literal(key)
        hint = narrowed(site.hint, site.node)
        inner = hint.args[-1] if hint and hint.args else None
        name = key_node.value if type(key_node.value) is str else singular(site.name)
        kept = site.node.children if site.node.kind == nodes.DICT else ()
        if value is None and kept and self.rng.random() < 0.2:  # a table's columns are alike
            value = self.rng.choice(kept).children[1]
        entry = nodes.pair(key_node, value or self.values.for_slot(name, inner))
        others = [pair for pair in kept if pair.children[0] != key_node]
        return self.put(site, Node(nodes.DICT, None, (*others, entry)))

    def member(self, name: str, line: int = 0) -> Node:
        """A value for an attribute: a stub if the line's function calls something of that name."""
        called = name in self.catalogue.facts(self.catalogue.scope_at(line)).callees
        if called and self.values.rung >= STAND_INS:
            return Node(nodes.STUB, None, (nodes.answer(self.values.answer(name, line), line),))
        return self.values.for_slot(name)

    def tweak(self, made: ObjectSite, name: str, value: Node) -> Node | None:
        """Set an attribute on a real object, but never in place of the module's own code."""
        existing = next((vars(base)[name] for base in made.cls.__mro__ if name in vars(base)), None)
        if not is_name(name) or name.endswith("__") or defined_in(existing, self.catalogue.subject):
            return None
        if callable(existing) and not isinstance(existing, type):
            return None  # that would be a patch by another name
        if self.values.is_clean and self.values.smells.is_poked(made.cls, name):
            return with_state(self.values, self.case, made, name, value)
        node = made.node if made.node.kind == nodes.TWEAK else Node(nodes.TWEAK, None, (made.node,))
        return nodes.replace(self.case, made.path, with_keyword(node, name, value))

    def pass_argument(self, site: CallSite, name: str, value: Node) -> Node | None:
        declared = site.signature.named(name)
        if not is_name(name) or not (declared or site.signature.options):
            return None
        if declared and not conforms(value, declared.hint):
            return None
        if declared in site.signature.positional:
            index = site.signature.positional.index(declared) + 1
            given = sum(child.kind != nodes.KEYWORD for child in site.node.children)
            if index < given:
                return nodes.replace(self.case, (*site.path, index), value)
        return nodes.replace(self.case, site.path, with_keyword(site.node, name, value))

    def assign(self, names: Iterable[str], value: Callable[[str], Node], line: int) -> Node | None:
        """Supply a value that the case has so far left to a default or to a constructor."""
        options: list[Callable[[], Node | None]] = []
        facts = self.catalogue.facts(self.catalogue.scope_at(line))
        own, names = facts.own_attributes, dict.fromkeys(names)
        for name in names:
            for site in self.view.calls:
                declared = site.signature.named(name) or site.signature.named(name.lstrip("_"))
                if declared and declared.default is not NO_DEFAULT:
                    options += [_later(self.pass_argument, site, declared.name, value)] * 2
            for made in self.view.objects:
                if name in self.catalogue.members(made.cls) or (
                    name in own and len(made.path) == 2
                ):
                    options.append(_later(self.tweak, made, name, value))
        if self.values.rung >= COLLABORATORS:
            options += [
                _later(self._patch_data, used.reference, last_name(used.reference), value)
                for used in facts.collaborators
                if not used.is_called and last_name(used.reference) in names
            ]
        return self.rng.choice(options)() if options else None

    def _patch_data(self, reference: str, name: str, value: Node) -> Node | None:
        return None if nodes.uses_variables(value) else self.give(nodes.PATCH, reference, value)

    def give(self, kind: str, name: str | None, value: Node | None = None) -> Node | None:
        if self.values.rung < PREPARED:
            return None
        if kind in PATHS and not _is_file_name(name):
            return None
        given = Node(kind, name, (value,) if value else ())
        if self.values.is_clean and self.values.smells.of_part(given):
            return None
        rivals = PATHS if kind in PATHS else (kind,)
        others = [p for p in self.case.parts if not (p.kind in rivals and p.value == name)]
        return nodes.case([*others, given])


def with_keyword(node: Node, name: str, value: Node) -> Node:
    others = [c for c in node.children if not (c.kind == nodes.KEYWORD and c.value == name)]
    return nodes.with_children(node, (*others, nodes.keyword(name, value)))


def _is_file_name(path: str | None) -> bool:
    return bool(
        path and is_inside(path) and path.isprintable() and path.strip("./") and len(path) < 100
    )


def _later(
    edit: Callable[[Where, str, Node], Node | None],
    site: Where,
    name: str,
    value: Callable[[str], Node],
) -> Callable[[], Node | None]:
    return lambda: edit(site, name, value(name))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return str.__str__(value)[:]
    return bytes(value).decode("latin-1") if isinstance(value, (bytes, bytearray)) else str(value)
