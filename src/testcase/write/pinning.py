"""Prints a case's pins, and the fixtures that they call."""

from __future__ import annotations

from collections.abc import Sequence

from .. import nodes as n
from ..draft import Draft
from ..literals import quoted
from ..nodes import Node
from ..pins import (
    BIT_GENERATOR,
    CLOCK,
    DATE,
    DATETIME,
    IMPORTED,
    NOT_EVERYWHERE,
    PROCESS,
    SEED,
    SEEDABLE,
    SOURCES,
    TICK,
)
from .expressions import Helpers, Writer
from .imports import Imports, with_modules
from .unparsing import INDENT, source_of

_FIXTURES = {CLOCK: "set_clock", SEED: "set_seed"}
# Inside the fixture, since a library that freezes time may have put in a metaclass of its own.
_STAND_IN = """
        class StandsIn(type(datetime.datetime)):
            def __call__(cls, *args, **kwargs):
                return cls.__base__(*args, **kwargs)

            def __instancecheck__(cls, value):
                return isinstance(value, cls.__base__)
"""
_STOPPED = {
    DATETIME: """
        class StoppedDatetime(datetime.datetime, metaclass=StandsIn):
            @classmethod
            def now(cls, tz=None):
                return cls.fromtimestamp(seconds, tz)

            today = utcnow = now
""",
    DATE: """
        class StoppedDate(datetime.date, metaclass=StandsIn):
            @classmethod
            def today(cls):
                return cls.fromtimestamp(seconds)
""",
}
_SET_CLOCK = '''\
@pytest.fixture
def set_clock():
    """Start the clocks that the code reads at a given time, in UTC."""

    def start(moment):
        seconds = datetime.datetime.fromisoformat(moment).timestamp()
{}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield start
    time.tzset()'''
_SET_SEED = '''\
@pytest.fixture
def set_seed():
    """Make the code's random choices the same in every run."""

    def start(seed):
{}

    with pytest.MonkeyPatch.context() as patch:
        yield start'''


def write_pin(given: Node, writer: Writer) -> None:
    """The lines of one test."""
    setting, *places = given.children
    if given.value in _FIXTURES:
        writer.emit(f"{writer.fixture(_FIXTURES[given.value])}({writer.source(setting)})")
        return
    for place, value in (pair.children for pair in places):
        if given.value == IMPORTED:
            text = writer.source(value)
        else:
            text = with_modules(SOURCES[PROCESS][value.value], writer.imports)
        writer.emit(f"{writer.fixture('monkeypatch')}.{_replacing(place, text, writer)}")


def pin_fixtures(drafts: Sequence[Draft], imports: Imports, helpers: Helpers) -> list[str]:
    """One for each group, which replaces every place that any of the tests needs."""
    places: dict[str, dict[Node, str]] = {}
    for given in (part for draft in drafts for part in draft.case.parts if part.kind == n.PIN):
        found = places.setdefault(given.value, {})
        found |= {pair.children[0]: pair.children[1].value for pair in given.children[1:]}
    blocks = [_clock(places[CLOCK], Writer(imports, helpers))] if CLOCK in places else []
    blocks += [_seed(places[SEED], Writer(imports, helpers))] if SEED in places else []
    return blocks


def _clock(places: dict[Node, str], writer: Writer) -> str:
    imports = writer.imports
    places = places or {n.ref("time", "time"): "time:time"}  # only the time zone matters
    classes = [source for source in _STOPPED if source in places.values()]
    texts = [_STAND_IN, *map(_STOPPED.get, classes)] if classes else []
    body = [with_modules(str(text), imports) for text in texts]
    if set(places.values()) - _STOPPED.keys():
        writer.emit(f"read = {imports.name('itertools:count')}(seconds, {TICK}).__next__")
    for place, source in places.items():
        is_class = source in _STOPPED
        text = f"Stopped{source.partition(':')[2].title()}" if is_class else SOURCES[CLOCK][source]
        writer.emit(f"patch.{_replacing(place, with_modules(text, imports), writer)}")
    lines = "".join(body) + "\n" * bool(body) + source_of(writer.take(), 2)
    return with_modules(_SET_CLOCK, imports).format(lines)


def _seed(places: dict[Node, str], writer: Writer) -> str:
    imports = writer.imports
    if any("entropy" in SOURCES[SEED].get(source, "") for source in places.values()):
        writer.emit(f"entropy = {imports.name('random:Random')}(seed)")
    # Generators come first, since seeding them may go through what is replaced.
    for place, source in sorted(places.items(), key=lambda item: item[1] in SOURCES[SEED]):
        if source == SEEDABLE:
            writer.emit(f"{writer.source(place)}.seed(seed)")
        elif source == BIT_GENERATOR:
            writer.emit(f"bits = {writer.source(place)}.bit_generator")
            writer.emit("bits.state = type(bits)(seed).state")
        else:
            text = with_modules(SOURCES[SEED][source], imports)
            writer.emit(f"patch.{_replacing(place, text, writer)}")
    template = _SET_SEED
    if not places.values() & SOURCES[SEED].keys():
        template = template.partition("    with ")[0] + "    return start"
    return with_modules(template, imports).format(
        source_of(writer.take(), 2) or f"{INDENT * 2}pass"
    )


def _replacing(place: Node, text: str, writer: Writer) -> str:
    if place.kind == n.OPERATOR:
        return f"setitem({', '.join(map(writer.source, place.children))}, {text})"
    module, _, path = place.value.partition(":")
    owner, _, name = path.rpartition(".")
    lenient = ", raising=False" * (name in NOT_EVERYWHERE)
    return f"setattr({writer.imports.name(f'{module}:{owner}')}, {quoted(name)}, {text}{lenient})"
