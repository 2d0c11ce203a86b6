"""Reads why a traced run failed, and changes the one input that is most likely to blame."""

from __future__ import annotations

import linecache
import re
from collections.abc import Callable
from types import FrameType

from ...execution import outcome, spies
from ...execution.outcome import Run, frames_of
from ...testcase import nodes
from ...testcase.nodes import STAND_INS, Node, const
from ..editor import Clue, Editor, with_keyword
from ..ranking import Ranking
from ..sites import ObjectSite, Site, class_of
from ..words import ends_the_program, names_in
from . import patches, surroundings, usage

Remedy = tuple[float, Callable[[], Node | None]]  # how likely it is to be right, and the edit

_TYPE_NAMES = {
    nodes.LIST: "list", nodes.TUPLE: "tuple", nodes.SET: "set", nodes.DICT: "dict",
    nodes.STANDIN: "StandIn", nodes.STUB: "Stub", nodes.REF: "type",
}  # fmt: skip
_WANTED = {
    "bytes": bytes, "encoded": bytes, "buffer": bytes, "integer": int, "int": int, "number": int,
    "float": float, "list": list, "iterable": list, "dict": dict, "mapping": dict, "tuple": tuple,
    "dictionary": dict, "set": set, "type": type, "class": type, "BaseException": ValueError,
}  # fmt: skip


class Diagnosis:
    def __init__(self, editor: Editor, ranking: Ranking, run: Run, folder: str) -> None:
        self._editor, self._ranking, self._run, self._folder = editor, ranking, run, folder
        self._rng, self._values = editor.rng, editor.values
        error = run.error
        # A project's own exception is often a plain failure in wrapping.
        while error and error.__context__ and run.verdict == outcome.RAISED:
            error = error.__context__
        self._error = error
        self._frames = [f for f in frames_of(error) if not outcome.is_engine(f[0])]
        path = editor.catalogue.subject.path
        own = [line for frame, line in self._frames if frame.f_code.co_filename == path]
        self.line = own[-1] if own else 0
        self._outside = bool(self._frames) and self._frames[-1][0].f_code.co_filename != path
        self._names: list[str] = []
        for frame, line in self._frames[-1:] + [f for f in self._frames if f[1] == self.line][:1]:
            self._names += names_in(linecache.getline(frame.f_code.co_filename, line))
        self._message = outcome.describe(error)

    def remedies(self, clues: list[Clue], use_types: bool, use_world: bool) -> list[Remedy]:
        editor, run, error = self._editor, self._run, self._error
        blocked = run.verdict == outcome.REFUSED
        found: list[Remedy] = []
        if use_world:
            weight = 20 if blocked else 3 if self._outside else 0.6
            found.append((weight, lambda: patches.culprit(editor, self._ranking, run)))
            if blocked or isinstance(error, OSError):
                found.append((20, lambda: surroundings.repair(editor, run, self._folder)))
        explained = [clue for clue in clues if clue.error is error and error is not None]
        explained += [c for c in clues if c.error is type(error) and c.line == self.line][-2:]
        found += [(12 / len(explained), clue.edit) for clue in explained]
        # A stub that gave one line the answer meant for another often fails just after.
        borrowed = [
            c for c in clues if c.kind.startswith(spies.UNANSWERED) and 0 <= self.line - c.line < 8
        ]
        found += [(6, clue.edit) for clue in borrowed[-1:]]
        nearby = [clue for clue in clues if clue.line == self.line][-6:]
        found += [(1.5 / len(nearby), clue.edit) for clue in nearby]
        if use_types and error is not None and not blocked:
            found += self._by_error(0.2 if explained else 1)
        if use_world and (stopped := self._stop_at_stub()):
            found.append((10, lambda: stopped))
        return found

    def _stop_at_stub(self) -> Node | None:
        """The code ran on past a stub for something that never returns, such as `exit`."""
        editor = self._editor
        for request in reversed(editor.trace.requests):
            site = editor.view.site_of(request.node) if request.what == spies.ANSWERED else None
            if site and ends_the_program(site.name) and not _raises(site.node):
                leave = nodes.call(nodes.ref("builtins", "SystemExit"), const(1))
                stub = nodes.stub(Node(nodes.RAISES, None, (leave,)))
                return nodes.replace(editor.case, site.path, stub)
        return None

    def _by_error(self, scale: float) -> list[Remedy]:
        error = self._error
        found: list[Remedy] = [(scale, self._vary_suspect)]
        if isinstance(error, AttributeError):
            found += [(10 * scale, self._missing_attribute), (4 * scale, self._mistaken_for_text)]
        elif isinstance(error, TypeError):
            found += [(8 * scale, self._wrong_type), (8 * scale, self._wrong_arguments)]
        elif isinstance(error, ValueError):
            found.append((6 * scale, self._wrong_value))
        elif isinstance(error, KeyError) and error.args:
            found.append((3 * scale, self._missing_key))
        elif isinstance(error, NotImplementedError):
            found.append((20, self._implement))
        elif isinstance(error, IndexError):
            found.append((3 * scale, self._too_short))
        return found

    def _locals(self) -> list[object]:
        return [value for frame, _ in self._frames[-3:] for value in frame.f_locals.values()]

    def _suspect(self, sites: list[Site]) -> Site | None:
        """Prefers a value that the failing frames hold."""
        held = self._locals()
        origins = {id(self._editor.trace.origin(value)) for value in held}
        plain = {type(value) for value in held}
        close = [
            s
            for s in sites
            if id(s.node) in origins or (s.node.kind == nodes.CONST and type(s.node.value) in plain)
        ]
        named = [site for site in sites if site.word in [name.lstrip("_") for name in self._names]]
        pools = [pool for pool in ([s for s in close if s in named], named, close, sites) if pool]
        return self._rng.choice(pools[int(len(pools) * self._rng.random() ** 3)]) if pools else None

    def _vary_suspect(self) -> Node | None:
        site = self._suspect(self._editor.view.sites)
        if site is None or self._rng.random() < 0.15:
            return self._editor.assign(self._names, self._values.for_slot, self.line)
        return self._editor.put(site, self._values.for_slot(site.name, site.hint))

    def _missing_attribute(self) -> Node | None:
        editor = self._editor
        found = re.search(r"has no attribute '(\w+)'", self._message)
        if not found:  # a read-only attribute that the case tried to set, perhaps
            return self._wrong_type()
        name, owner = found[1], getattr(self._error, "obj", None)
        made = editor.object_of(owner) if owner is not None else None
        site = editor.site_of(owner) if owner is not None else None
        if made and (not site or site.hint or self._rng.random() < 0.4):
            return editor.tweak(made, name, editor.member(name, self.line))
        if site:
            return usage.with_attribute(editor, site, name, self.line)
        return self._retype(lambda site: usage.with_attribute(editor, site, name, self.line))

    def _mistaken_for_text(self) -> Node | None:
        """A guessed string had a method of the right name, whose result was of no use."""
        editor = self._editor
        used = [r for r in editor.trace.requests if r.what == spies.TEXT]
        site = editor.view.site_of(used[-1].node) if used else None
        if site is None or site.hint or editor.site_of(getattr(self._error, "obj", None)):
            return None
        return usage.with_attribute(editor, site, used[-1].detail[0], used[-1].line, builtin=False)

    def _retype(self, edit: Callable[[Site], Node | None]) -> Node | None:
        """Edit a value of the type that the message names, or supply one that was left out."""
        named = set(names_in(self._message))
        named |= {"StandIn"} if named & {"SimpleNamespace", "SpyStandIn"} else set()
        named |= {name[3:].lower() for name in named if name.startswith("Spy")}
        named |= {"Stub"} if "SpyStub" in named else set()
        site = self._suspect(
            [s for s in self._editor.view.sites if not s.hint and _type_name(s.node) in named]
        )
        unnamed = site is None or site.name.lstrip("_") not in [n.lstrip("_") for n in self._names]
        if (
            unnamed
            and (site is None or self._rng.random() < 0.6)
            and (supplied := self._supply(named))
        ):
            return supplied
        return edit(site) if site else None

    def _supply(self, type_names: set[str]) -> Node | None:
        """The bad value is a default, or an attribute that a constructor left empty."""
        editor = self._editor
        options: list[tuple[ObjectSite | None, str]] = []
        for frame, _ in self._frames[-3:]:
            for name, value in frame.f_locals.items():
                if type(value).__name__ in type_names:
                    options += [(None, name)] * (1 + 3 * (name in self._names))
                elif made := editor.object_of(value):
                    options += [
                        (made, n)
                        for n in _attributes_used(frame, value, type_names)
                        for _ in range(1 + 5 * (n in self._names))
                    ]
        if not options:
            return editor.assign(self._names, self._values.for_slot, self.line)
        made, name = self._rng.choice(options)
        passed = editor.assign([name], self._values.for_slot, self.line)
        if made is None or (passed and self._rng.random() < 0.6):
            return passed
        return editor.tweak(made, name, self._values.for_slot(name))

    def _wrong_type(self) -> Node | None:
        return self._retype(self._retyped)

    def _retyped(self, site: Site) -> Node | None:
        values, own = self._values, _type_name(site.node)
        if own == "list" and "not 'list'" in self._message and self._rng.random() < 0.5:
            texts = [
                c.value
                for c in site.node.children
                if type(c.value) is str and c.kind == nodes.CONST
            ]
            return self._editor.put(site, const("".join(texts) or values.word()))  # keeps `in` true
        if "not callable" in self._message:
            return self._editor.put(site, values.function(site.name))
        wanted = [
            _WANTED[word] for word in names_in(self._message) if word in _WANTED and word != own
        ]
        if own != "str" and (not wanted or self._rng.random() < 0.7):
            return self._editor.put(site, values.token())
        if wanted and self._rng.random() < 0.85:
            cls = self._rng.choice(wanted)
            if cls is bytes and own == "str" and site.node.kind == nodes.CONST:
                return self._editor.put(site, const(site.node.value.encode("utf-8", "replace")))
            return self._editor.put(site, values.of_class(cls, site.name))
        return self._editor.put(site, values.anything(site.name))

    def _wrong_arguments(self) -> Node | None:
        """The case itself made the bad call."""
        editor = self._editor
        calls = [call for call in editor.view.calls if call.path[0] == self._run.step]
        if ("argument" not in self._message and "abstract" not in self._message) or not calls:
            return None
        site = calls[0] if self._rng.random() < 0.7 else self._rng.choice(calls)
        callee, *arguments = site.node.children
        positional = [argument for argument in arguments if argument.kind != nodes.KEYWORD]
        keywords = arguments[len(positional) :]
        if (
            "abstract" in self._message
            and (cls := class_of(site.node))
            and self._values.rung >= STAND_INS
        ):
            callee = self._values.subclass(cls, callee.value)
        elif "missing" in self._message:
            positional += [
                self._values.for_slot(name) for name in re.findall(r"'(\w+)'", self._message)
            ]
        elif "keyword" in self._message or "multiple values" in self._message:
            keywords = [k for k in keywords if f"'{k.value}'" not in self._message]
        elif "given" in self._message or "takes no" in self._message:
            positional = positional[:-1]
        else:
            return None
        return nodes.replace(editor.case, site.path, nodes.call(callee, *positional, *keywords))

    def _wrong_value(self) -> Node | None:
        editor = self._editor
        if count := re.search(
            r"unpack \(expected (?:at least )?(\d+)|(2) is required", self._message
        ):
            iterated = [r.node for r in editor.trace.requests if r.what == spies.ITERATE]
            site = editor.view.site_of(iterated[-1]) if iterated else None
            site = site or self._suspect(
                [s for s in editor.view.sites if s.node.kind in nodes.SEQUENCES]
            )
            size = int(count[1] or count[2])
            return site and editor.put(site, usage.as_sequence(editor, site, size, nodes.TUPLE))
        quoted = re.findall(r"'([^']*)'", self._message)
        if quoted and re.search("int|float|number|literal", self._message):
            return editor.rewrite(
                quoted[-1].removesuffix("\\n"), str(abs(self._values.scalar(int)))
            )
        return editor.rewrite(quoted[-1], self._values.text()) if quoted else None

    def _implement(self) -> Node | None:
        """A method that is there to be overridden was called: pass a subclass that does so."""
        frame = self._frames[-1][0]
        name, receiver = frame.f_code.co_name, next(iter(frame.f_locals.values()), None)
        cls = receiver if isinstance(receiver, type) else type(receiver)
        made = next((made for made in self._editor.view.objects if made.cls in cls.__mro__), None)
        if made is None or self._values.rung < STAND_INS or not hasattr(cls, name):
            return None
        path = (*made.path, 0, 0) if made.node.kind == nodes.TWEAK else (*made.path, 0)
        callee = nodes.at(self._editor.case, path)._replace(kind=nodes.SUBCLASS)
        value = self._values.for_slot(f"{name}()")
        member = nodes.stub(value) if callable(getattr(cls, name)) else value
        return nodes.replace(self._editor.case, path, with_keyword(callee, name, member))

    def _missing_key(self) -> Node | None:
        assert self._error is not None
        key = self._error.args[0]
        site = self._suspect([s for s in self._editor.view.sites if s.node.kind == nodes.DICT])
        open_calls = [call for call in self._editor.view.calls if call.signature.options]
        if open_calls and isinstance(key, str) and (not site or self._rng.random() < 0.4):
            value = self._values.for_slot(key[:])
            return self._editor.pass_argument(self._rng.choice(open_calls), key[:], value)
        if site and self._rng.random() < 0.8:
            return self._editor.with_key(site, key)
        entry = nodes.mapping([(self._values.literal(key), self._values.token())])
        return self._editor.assign(self._names, lambda name: entry, self.line)

    def _too_short(self) -> Node | None:
        editor = self._editor
        site = self._suspect([s for s in editor.view.sites if s.node.kind in nodes.SEQUENCES])
        if site and self._rng.random() < 0.7:
            return editor.put(site, editor.resized(site, len(site.node.children) + 1))
        return editor.assign(
            self._names, lambda name: nodes.listing([self._values.token()]), self.line
        )


def _raises(stub: Node) -> bool:
    return any(answer.children[0].kind == nodes.RAISES for answer in stub.children)


def _type_name(node: Node) -> str:
    if node.kind == nodes.CONST:
        return type(node.value).__name__
    cls = class_of(node)
    return cls.__name__ if cls else _TYPE_NAMES.get(node.kind, "")


def _attributes_used(frame: FrameType, owner: object, type_names: set[str]) -> list[str]:
    """Attributes of `owner` that the frame's code names, and whose value has one of the types."""
    spaces = [getattr(owner, "__dict__", {}), *map(vars, type(owner).__mro__)]
    found = []
    for name in frame.f_code.co_names:
        space = next((space for space in spaces if name in space), None)
        if space is not None and not name.endswith("__"):
            if type(space[name]).__name__ in type_names or isinstance(space[name], property):
                found.append(name)
    return found
