"""The autouse fixtures that keep a written file's tests apart from each other and the machine."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .. import draft as kinds
from .. import nodes
from ..draft import Draft, Restore
from ..literals import quoted
from ..nodes import Node
from ..process_state import LOGGERS, MODULES, RESTORE_LOGGERS, TABLES, TIME_ZONE, undo_for
from .expressions import Helpers, Writer
from .imports import Imports, dotted, with_modules
from .pinning import pin_fixtures
from .unparsing import INDENT, source_of

KEPT_DEPTH = 5  # as deep as workers look for changes
_MUTATIONS = (kinds.MUTATED, kinds.MUTATED_DEEPLY)
# In place, not as a copy: other modules and objects may hold the same container.
_KEEP = '''\
def keep(undo, thing):
    """Have `undo` put back what a container now holds."""
    if isinstance(thing, (dict, set, list, bytearray, collections.deque)):
        refill = thing.update if isinstance(thing, (dict, set)) else thing.extend
        undo.callback(refill, dict(thing) if isinstance(thing, dict) else list(thing))
        undo.callback(thing.clear)'''
_KEEP_MEMBERS = """
    if depth and isinstance(thing, (dict, list, tuple)):
        for member in thing.values() if isinstance(thing, dict) else thing:
            keep(undo, member, depth - 1)"""
_KEEP_OBJECTS = """
    elif depth and type(thing).__module__.partition(".")[0] in {{{}}}:
        keep(undo, getattr(thing, "__dict__", None), depth - 1)"""
# By no name, since a cache is the module's own business.
_CLEAR_CACHES = """\
for owner in [{}]:
    for member in list(vars(owner).values()):
        member = member.fget if isinstance(member, property) else member
        member = member.__func__ if isinstance(member, (classmethod, staticmethod)) else member
        if not isinstance(member, type) and hasattr(member, "cache_clear"):
            member.cache_clear()
            undo.callback(member.cache_clear)"""


def fixture_blocks(drafts: Sequence[Draft], imports: Imports, helpers: Helpers) -> list[str]:
    blocks = []
    restores = list(dict.fromkeys(item for draft in drafts for item in draft.restores))
    restores = [item for item in restores if item.how != kinds.COLLECTED]
    if Restore(kinds.EVENT_LOOP) in restores:
        restores.remove(Restore(kinds.EVENT_LOOP))
        blocks.append(_event_loop(Writer(imports, helpers)))
    if Restore(kinds.SETTING, None, LOGGERS) in restores:
        restores.remove(Restore(kinds.SETTING, None, LOGGERS))
        blocks.append(with_modules(RESTORE_LOGGERS, imports))
    keep = ""
    if any(item.how in _MUTATIONS for item in restores):
        keep = imports.claim("keep")
        blocks.append(_keeper(restores, keep, imports))
    if restores:
        blocks.append(_pristine_state(restores, Writer(imports, helpers), keep))
    return blocks + pin_fixtures(drafts, imports, helpers)


def _event_loop(writer: Writer) -> str:
    name = writer.imports.name
    writer.emit(f"loop = {name('asyncio:new_event_loop')}()")
    for line in ("{}(loop)", "yield", "{}(None)", "loop.close()"):
        writer.emit(line.format(name("asyncio:set_event_loop")))
    return autouse_fixture("current_event_loop", "Give each test an event loop of its own.", writer)


def _pristine_state(restores: Sequence[Restore], writer: Writer, keep: str) -> str:
    for how, owner_node, name in restores:
        if owner_node is None or (
            how == kinds.REBOUND and (kinds.ADDED, owner_node, name) in restores
        ):
            continue
        place = f"({writer.source(owner_node)}), {quoted(name)}"
        # The owner is `vars(thing)` where setattr would run the thing's code.
        what = "item" if owner_node.kind == nodes.CALL else "attr"
        if how == kinds.ADDED:
            # Setting it first is what makes monkeypatch remove it afterwards.
            lenient = ", raising=False" * (what == "attr")
            writer.emit(f"{writer.fixture('monkeypatch')}.set{what}({place}, None{lenient})")
            writer.emit(f"monkeypatch.del{what}({place})")
        elif how in (kinds.REBOUND, kinds.COPIED):
            value = _value(owner_node, name, writer)
            lenient = ", raising=False" * value.startswith("getattr(")
            if how == kinds.COPIED:
                value = f"{writer.imports.name('copy:copy')}({value})"
            writer.emit(f"{writer.fixture('monkeypatch')}.set{what}({place}, {value}{lenient})")
    _afterwards(restores, writer, keep)
    purpose = "Keep what one test changes from reaching the next."
    return autouse_fixture("pristine_state", purpose, writer)


def _value(owner: Node, name: str, writer: Writer) -> str:
    source = f"({writer.source(owner)})"
    if name.startswith("_") and owner.kind != nodes.CALL:  # every test would fail, were it to go
        return f"getattr({source}, {quoted(name)}, None)"
    return f"{source}[{quoted(name)}]" if owner.kind == nodes.CALL else dotted(source, [name])


def _keeper(restores: Sequence[Restore], name: str, imports: Imports) -> str:
    """The function that restores containers. It goes into the project's objects if need be."""
    text = _KEEP
    if any(item.how == kinds.MUTATED_DEEPLY for item in restores):
        text = text.replace("(undo, thing)", f"(undo, thing, depth={KEPT_DEPTH})") + _KEEP_MEMBERS
        if packages := sorted(item.name for item in restores if item.how == kinds.OBJECTS):
            text += _KEEP_OBJECTS.format(", ".join(map(quoted, packages)))
    return with_modules(text, imports).replace("keep(", f"{name}(")


def _afterwards(restores: Sequence[Restore], writer: Writer, keep: str) -> None:
    """What monkeypatch cannot undo. Each line is undone before those above it."""
    name = writer.imports.name
    settings = [item.name for item in restores if item.how == kinds.SETTING]
    settings.sort(key=lambda each: (each not in (TIME_ZONE, MODULES), each))
    lines = [_undoing(undo, writer.imports) for undo in filter(None, map(undo_for, settings))]
    tables = [each for each in TABLES if each in settings]
    tables += ["os:environ"] * (Restore(kinds.ENVIRONMENT) in restores)
    lines += [f"undo.enter_context({writer.mock('patch.dict')}({name(each)}))" for each in tables]
    for how, owner, member in restores:
        if owner is not None and how in _MUTATIONS:
            lines.append(f"{keep}(undo, {_value(owner, member, writer)})")
    cached = (item.owner for item in restores if item.how == kinds.CACHED and item.owner)
    holders = (owner.children[1] if owner.kind == nodes.CALL else owner for owner in cached)
    if owners := ", ".join(dict.fromkeys(map(writer.source, holders))):
        lines.append(_CLEAR_CACHES.format(owners).replace("\n", "\n "))
    if lines:
        body = "".join(f"\n {line}" for line in (*dict.fromkeys(lines), "yield"))
        writer.emit(f"with {name('contextlib:ExitStack')}() as undo:{body}")


def _undoing(undo: str, imports: Imports) -> str:
    line = f"undo.callback({with_modules(undo.rstrip(','), imports)})"
    if found := re.search(r"signal\.(setitimer|SIG\w+)", undo):  # Windows has few of these
        return f"if hasattr({imports.name('signal:')}, {quoted(found[1])}): {line}"
    return line


def autouse_fixture(name: str, purpose: str, writer: Writer) -> str:
    decorator = f"@{writer.imports.name('pytest:fixture')}(autouse=True)"
    parameters = ", ".join(sorted(writer.fixtures, reverse=True))
    header = f"def {writer.imports.claim(name)}({parameters}):"
    return "\n".join([decorator, header, f'{INDENT}"""{purpose}"""', source_of(writer.take(), 1)])
