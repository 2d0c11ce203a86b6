"""Replaces collaborators, and makes stubs fail or answer differently. Rungs 4 and 5."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from inspect import iscoroutinefunction
from linecache import getline
from types import FrameType, ModuleType

from ...execution.outcome import Run, frames_of, is_engine, located, places_of
from ...execution.readings import is_numeric
from ...instrument.goals import Goal
from ...subject.catalogue import Catalogue
from ...subject.evidence import Collaborator, Handler, defined_in
from ...subject.references import is_standard, last_name, resolve
from ...subject.signatures import functions_behind
from ...testcase import nodes
from ...testcase.nodes import BOUNDARY, STAND_INS, Node, call, const, ref
from ..adapters.adapter import is_subclass
from ..adapters.frameworks import frameworks
from ..editor import Editor
from ..ranking import Ranking
from ..words import names_in

_BINARY_MODE = re.compile(r"""["'][rwax]\+?b""")


def is_permitted(catalogue: Catalogue, reference: str) -> bool:
    """The functions and classes of the module under test are never patched."""
    try:
        return not defined_in(resolve(reference), catalogue.subject)
    except Exception:
        return last_name(reference) in ("open", "input", "print")


def patch(
    editor: Editor, ranking: Ranking, reference: str, value: Node | None = None, line: int = 0
) -> Node | None:
    with suppress(Exception):  # it may be absent
        home = resolve(reference).__module__
        if made := frameworks(editor.catalogue).patch(editor.values, home):
            return editor.give(nodes.PATCH, made.value, made.children[0])
    if ranking.patch_rung(reference) > editor.values.rung:
        return None
    if value is None and any(part.value == reference for part in editor.case.parts):
        return None
    return editor.give(nodes.PATCH, reference, value or _stub_for(editor, reference, line=line))


def _stub_for(editor: Editor, reference: str, result: Node | None = None, line: int = 0) -> Node:
    values, name = editor.values, last_name(reference)
    if name == "open":
        text = f"{values.word()}\n"
        stream = call(ref("io", "StringIO"), const(text))
        if _BINARY_MODE.search(getline(editor.catalogue.subject.path, line)):
            stream = call(ref("io", "BytesIO"), const(text.encode()))
        return nodes.stub(result or stream)
    try:
        original = resolve(reference)
    except Exception:
        original = None
    if result is None and is_numeric(original):
        result = const(editor.rng.choice((0, 1, values.scalar(int))))
    if result is None:
        hint = None if isinstance(original, type) else editor.catalogue.signature(reference).result
        result = values.for_slot(f"{name}()", hint) if hint else values.answer(name, line)
    stub = Node(nodes.STUB, None, (nodes.answer(result, line),))
    return stub._replace(value=nodes.ASYNC) if iscoroutinefunction(original) else stub


def culprit(editor: Editor, ranking: Ranking, run: Run) -> Node | None:
    """Patch the call through which the module ran into an error or a refusal."""
    catalogue, path = editor.catalogue, editor.catalogue.subject.path
    frames = [found for found in frames_of(run.error) if not is_engine(found[0])]
    places = located(frames)
    if run.refusals and run.refusals[0].frames:
        places, frames = list(reversed(run.refusals[0].frames)), []
    inside = [index for index, place in enumerate(places) if place[0] == path]
    blocked = bool(run.refusals) or run.timed_out
    if not inside:
        file, _, function = next(iter(places_of(run)), ("", 0, ""))
        if function == "__init__" and (patched := _inherited_constructor(editor, ranking, file)):
            return patched
        return _any_reached(editor, ranking, run) if blocked else None
    index = inside[-1] if editor.rng.random() < 0.9 else editor.rng.choice(inside)
    line = places[index][1]
    entered = places[index + 1][2] if index + 1 < len(places) else ""
    entered = "" if entered == "__getitem__" else entered
    if (name := _foreign_name(editor, run, line)) and editor.rng.random() < 0.5:
        return patch(editor, ranking, f"{catalogue.subject.name}:{name}", editor.values.token())
    called = [c for c in _on_lines(catalogue, line, line) if c.is_called]
    data = [c for c in _on_lines(catalogue, line, line) if not c.is_called]
    if data and not entered and (not called or editor.rng.random() < 0.6):
        chosen = editor.rng.choice(data).reference
        return patch(editor, ranking, chosen, _other_than(editor, resolve(chosen)))
    options = [c.reference for c in called if last_name(c.reference) == entered]
    if (
        not options
        and frames[index + 1 :]
        and (found := _method_in(catalogue, frames[index + 1][0]))
    ):
        if not found[1]:
            return patch(editor, ranking, found[0], editor.values.for_slot(entered))
        options = [found[0]]
    options = options or [c.reference for c in called]
    if not options:
        return None
    reference = editor.rng.choice(options)
    if run.refusals:
        ranking.learn_boundary(reference)
    return patch(editor, ranking, reference, line=line)


def _foreign_name(editor: Editor, run: Run, line: int) -> str:
    """An optional import that is absent, or an imported object whose attribute failed."""
    catalogue = editor.catalogue
    members = vars(catalogue.subject.module)
    if type(run.error) is NameError:
        name = getattr(run.error, "name", "") or ""
        return name if name in catalogue.imported and name not in members else ""
    if any(c.is_called or run.refusals for c in _on_lines(catalogue, line, line)):
        return ""
    owners = re.findall(r"(?<![\w.])(\w+)\.\w", catalogue.source_line(line))
    for name in filter(catalogue.imported.__contains__, owners):
        thing = members.get(name)
        home = thing.__name__ if type(thing) is ModuleType else getattr(thing, "__module__", "")
        if name in members and not is_standard(str(home)):
            return str(name)
    return ""


def _inherited_constructor(editor: Editor, ranking: Ranking, path: str) -> Node | None:
    """A class of the module cannot be made, and the fault lies in another module's `__init__`."""
    catalogue = editor.catalogue
    for made in editor.view.objects:
        for base in made.cls.__mro__ if defined_in(made.cls, catalogue.subject) else ():
            functions = functions_behind(vars(base).get("__init__"))
            if any(f.__code__.co_filename == path for f in functions):
                home = not is_standard(base.__module__) and catalogue.reference(base)
                stub = nodes.stub(nodes.NONE)
                return patch(editor, ranking, f"{home}.__init__", stub) if home else None
    return None


def _any_reached(editor: Editor, ranking: Ranking, run: Run) -> Node | None:
    """A refusal with no frames: try a collaborator on one of the lines that ran."""
    goals = editor.catalogue.subject.goals.items
    hits = run.mask.to_bytes(len(goals), "little")
    lines = {goal.line for goal, hit in zip(goals, hits, strict=True) if hit}
    found = [
        c for line in sorted(lines) for c in _on_lines(editor.catalogue, line, line) if c.is_called
    ]
    found = [c for c in found if c.on_boundary] or found
    return patch(editor, ranking, editor.rng.choice(found).reference) if found else None


def _on_lines(catalogue: Catalogue, first: int, last: int) -> list[Collaborator]:
    collaborators = catalogue.facts(catalogue.scope_at(first)).collaborators
    return [c for c in collaborators if c.first_line <= last and first <= c.last_line]


def _method_in(catalogue: Catalogue, frame: FrameType) -> tuple[str, bool] | None:
    """The reference of the method that a frame is running, and whether it is one to call."""
    code = frame.f_code
    receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    for base in (receiver if isinstance(receiver, type) else type(receiver)).__mro__:
        member = vars(base).get(code.co_name)
        if any(function.__code__ is code for function in functions_behind(member)):
            home = catalogue.reference(base)
            if home and not is_standard(base.__module__) and not code.co_name.endswith("__"):
                if not defined_in(member, catalogue.subject):
                    return f"{home}.{code.co_name}", not isinstance(member, property)
    return None


def aim_at(editor: Editor, ranking: Ranking, goal: Goal) -> Node | None:
    """Take control of something that the goal's function consults, best just before the goal."""
    catalogue, rng, values = editor.catalogue, editor.rng, editor.values
    facts = catalogue.facts(goal.scope)
    guarding = [h for h in facts.handlers if h.line == goal.line or 0 <= goal.line - h.line <= 1]
    if guarding and rng.random() < 0.9:
        return _fail_within(editor, ranking, rng.choice(guarding))
    named = set(names_in(goal.text))
    earlier = [c for c in facts.collaborators if c.first_line <= goal.end_line]
    options = [c for c in earlier if last_name(c.reference) in named and c.last_line >= goal.line]
    if not options or rng.random() < 0.15:
        options = sorted((c for c in earlier if c.is_called), key=lambda c: -c.first_line)
    if not options or values.rung < BOUNDARY:
        return None
    chosen = options[int(len(options) * rng.random() ** 3)]
    if chosen.is_called:
        return patch(editor, ranking, chosen.reference, line=chosen.first_line)
    return patch(editor, ranking, chosen.reference, _other_than(editor, resolve(chosen.reference)))


def _other_than(editor: Editor, current: object) -> Node:
    if type(current) is bool:
        return const(not current)
    if current is None:
        return editor.values.token()
    if isinstance(current, Mapping):
        return Node(nodes.DICT)
    return nodes.NONE if callable(current) else editor.values.of_class(type(current))


def _fail_within(editor: Editor, ranking: Ranking, handler: Handler) -> Node | None:
    """Have something that the `try` block calls raise what the handler catches."""
    rng, values, catalogue = editor.rng, editor.values, editor.catalogue
    if values.rung < STAND_INS:
        return None
    cls = rng.choice(handler.exceptions)
    cls = RuntimeError if cls in (Exception, BaseException) else cls
    error = values.instance(cls, 1, exact=True)
    if issubclass(cls, OSError) and cls.__module__ == "builtins":
        number = rng.choice((2, 13, 17, 32))  # the errnos that handlers most often single out
        error = (
            call(values.literal(cls), const(number), const("failed")) if cls is OSError else error
        )
    elif issubclass(cls, UnicodeError) and cls is not UnicodeError:
        text = const(b"x" if cls is UnicodeDecodeError else "x")
        error = call(values.literal(cls), const("ascii"), text, const(0), const(1), const("failed"))
    elif is_subclass(cls, "botocore.exceptions:ClientError") and error.kind == nodes.CALL:
        code = nodes.mapping([(const("Code"), const(values.constant(str) or "AccessDenied"))])
        error = call(error.children[0], nodes.mapping([(const("Error"), code)]), const("Request"))
    failure = Node(nodes.RAISES, None, (error,))
    first, last = handler.first_guarded, handler.last_guarded
    stubs = [
        (request.node, request.detail[0])
        for request in editor.trace.requests
        if request.what == "answered" and first <= request.line <= last
    ]
    called = [c for c in _on_lines(catalogue, first, last) if c.is_called]
    if stubs and (not called or rng.random() < 0.7):
        stub, line = rng.choice(stubs)
        site = editor.view.site_of(stub)
        kept = [answer for answer in stub.children if answer.value != line]
        return site and nodes.replace(
            editor.case, site.path, nodes.with_children(stub, (*kept, nodes.answer(failure, line)))
        )
    if not called:
        return None
    reference = rng.choice(called).reference
    return patch(editor, ranking, reference, _stub_for(editor, reference, failure))
