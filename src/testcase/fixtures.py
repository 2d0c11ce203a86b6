"""The autouse fixtures that keep a written file's tests apart from each other and the machine."""

from __future__ import annotations

from collections.abc import Sequence

from . import draft as kinds
from . import nodes
from .draft import Draft, Restore
from .expressions import Helpers, Writer
from .imports import Imports, dotted, with_modules
from .layout import Layout, format_statements
from .literals import quoted
from .pins import pin_fixtures
from .process_state import LOGGERS, MODULES, RESTORE_LOGGERS, TABLES, TIME_ZONE, undo_for
from .wrapping import INDENT

_COPIES = {kinds.MUTATED: "copy:copy", kinds.MUTATED_DEEPLY: "copy:deepcopy"}


def fixture_blocks(drafts: Sequence[Draft], imports: Imports, helpers: Helpers) -> list[list[str]]:
    blocks = []
    restores = list(dict.fromkeys(item for draft in drafts for item in draft.restores))
    restores = [item for item in restores if item.how != kinds.COLLECTED]
    if Restore(kinds.EVENT_LOOP) in restores:
        restores.remove(Restore(kinds.EVENT_LOOP))
        blocks.append(_event_loop(Writer(imports, helpers)))
    if Restore(kinds.SETTING, None, LOGGERS) in restores:
        restores.remove(Restore(kinds.SETTING, None, LOGGERS))
        blocks.append(with_modules(RESTORE_LOGGERS, imports).split("\n"))
    if restores:
        blocks.append(_pristine_state(restores, Writer(imports, helpers)))
    return blocks + pin_fixtures(drafts, imports, helpers)


def _event_loop(writer: Writer) -> list[str]:
    name = writer.imports.name
    writer.emit(f"loop = {name('asyncio:new_event_loop')}()")
    for line in ("{}(loop)", "yield", "{}(None)", "loop.close()"):
        writer.emit(line.format(name("asyncio:set_event_loop")))
    return autouse_fixture("current_event_loop", "Give each test an event loop of its own.", writer)


def _pristine_state(restores: Sequence[Restore], writer: Writer) -> list[str]:
    # One line for each place: a deep copy also does for a copy, and a copy for a rebinding.
    strength = [kinds.ADDED, kinds.MUTATED_DEEPLY, kinds.MUTATED, kinds.REBOUND]
    for how, owner_node, name in restores:
        stronger = strength[: strength.index(how)] if how in strength else []
        if owner_node is None or any((s, owner_node, name) in restores for s in stronger):
            continue
        owner = f"({writer.source(owner_node)})"
        value, place = dotted(owner, [name]), f"{owner}, {quoted(name)}"
        if owner_node.kind == nodes.CALL:  # vars(owner), where setattr would run the owner's code
            value = f"{owner}[{quoted(name)}]"
            if how in _COPIES:
                value = f"{writer.imports.name(_COPIES[how])}({value})"
            value = "None" if how == kinds.ADDED else value
            writer.emit(f"{writer.fixture('monkeypatch')}.setitem({place}, {value})")
            if how == kinds.ADDED:
                writer.emit(f"monkeypatch.delitem({place})")
        elif how == kinds.CACHED:
            writer.emit(f"{value}.cache_clear()")
        elif how == kinds.ADDED:
            # Setting it first is what makes monkeypatch remove it afterwards.
            writer.emit(f"{writer.fixture('monkeypatch')}.setattr({place}, None, raising=False)")
            writer.emit(f"monkeypatch.delattr({place})")
        else:
            if how in _COPIES:
                value = f"{writer.imports.name(_COPIES[how])}({value})"
            writer.emit(f"{writer.fixture('monkeypatch')}.setattr({place}, {value})")
    _afterwards(restores, writer)
    return autouse_fixture(
        "pristine_state", "Keep what one test changes from reaching the next.", writer
    )


def _afterwards(restores: Sequence[Restore], writer: Writer) -> None:
    """What monkeypatch cannot undo. Each line is undone before those above it."""
    name = writer.imports.name
    settings = [item.name for item in restores if item.how == kinds.SETTING]
    settings.sort(key=lambda each: (each not in (TIME_ZONE, MODULES), each))
    lines = [
        f"undo.callback({with_modules(undo.rstrip(','), writer.imports)})"
        for undo in filter(None, map(undo_for, settings))
    ]
    tables = [each for each in TABLES if each in settings]
    tables += ["os:environ"] * (Restore(kinds.ENVIRONMENT) in restores)
    lines += [f"undo.enter_context({writer.mock('patch.dict')}({name(each)}))" for each in tables]
    lines += [
        f"undo.callback({dotted(f'({writer.source(owner)})', [cache])}.cache_clear)"
        for how, owner, cache in restores
        if how == kinds.CACHED and owner is not None and owner.kind != nodes.CALL
    ]
    if lines:
        body = "".join(f"\n {line}" for line in (*lines, "yield"))
        writer.emit(f"with {name('contextlib:ExitStack')}() as undo:{body}")


def autouse_fixture(name: str, purpose: str, writer: Writer) -> list[str]:
    decorator = f"@{writer.imports.name('pytest:fixture')}(autouse=True)"
    parameters = ", ".join(sorted(writer.fixtures, reverse=True))
    header = format_statements(f"{decorator}\ndef {writer.imports.claim(name)}({parameters}): pass")
    body = [line.text for line in Layout().block(writer.take(), 1)]
    return [*header[:-1], f'{INDENT}"""{purpose}"""', *body]
