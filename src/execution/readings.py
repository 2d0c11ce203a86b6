"""Gives the subject the same clock, randomness and process in every run, and notes each reading.

A reading is pinned if the code names the source through a module, where a written test can replace
it. One through a reference that was taken earlier, such as a default argument, is loose: it gets
the same answer here, but the written test will meet the real thing.
"""

from __future__ import annotations

import datetime
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from sys import _getframe
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..subject.provenance import ENGINE_PACKAGE, is_installed
from ..subject.references import is_standard, resolve_owner
from ..subject.replacing import Function, Replacement, replace, set_on_builtin
from ..testcase import nodes, pins
from ..testcase.nodes import Node
from ..testcase.pins import CLOCK, PROCESS, SEED
from .interception import Interception
from .reading_places import Reading, readings_by

# These time their own waits or label their own records, which no test looks at.
_PLUMBING = frozenset(
    "logging threading queue asyncio selectors subprocess concurrent multiprocessing tempfile"
    " importlib socket platform argparse sqlalchemy requests httpx httpx2 anyio _strptime".split()
)
_GO_BETWEENS = ("random", "shutil")  # whoever called these is the one who reads
# With this many arguments that are not None, the caller has said which time or seed it means.
_TOLD_BY = {
    **dict.fromkeys(("time:localtime", "time:gmtime", "time:ctime", "time:asctime"), 1),
    "time:strftime": 2,
    "random:seed": 1,
    "random:Random.seed": 2,
}
# An import compares these with the owners of real files, or chooses a library by them.
_REAL_AT_IMPORT = ("uid", "gid", "groups", "uname", "system", "release", "machine", "platform")
IMPORT_LEAD = 1.0  # seconds by which the import comes before the tests
_UTC = datetime.timezone.utc


def seconds_at(moment: str) -> float:
    return datetime.datetime.fromisoformat(moment).replace(tzinfo=_UTC).timestamp()


START = seconds_at(pins.MOMENT)
_DAY = 86_400
_DAYS = 366
# Every day of a leap year, in an order that soon shows each weekday, month and hour. Four years
# hold 1,461 days, so the dates stay as the years run from 2000 to 2096.
OTHER_TIMES = [
    seconds_at("2000-01-01 00:00:00")
    + (n * 11 % 25 * 1461 + n * 151 % _DAYS) * _DAY
    + (n * 7 % 24 * 3600 + n * 13 % 60 * 60 + n * 17 % 60)
    for n in range(_DAYS)
]


class Variation(NamedTuple):
    """A way in which the written test's world could differ from the search's."""

    tick: float = pins.TICK
    shift: float = 0.0  # seconds, of the pinned clock
    loose_at: float | None = None  # what a loose reading of the clock sees
    unpinned: bool = False  # every reading of the clock is loose
    seed: int = 0  # is added to the case's
    loose_is_real: bool = False  # for randomness and the process


class Generator(NamedTuple):
    """One that outlives a test. Nothing tells of a draw from it but its state."""

    live: object
    reading: Reading
    state: Callable[[], object]
    seed: Callable[[int], object]


class Pinning:
    def __init__(self) -> None:
        self.readings: set[Reading] = set()
        self.at_import: set[tuple[str, int, str]] = set()  # module, line and group
        self.variation = Variation()
        self.seeded: set[int] = set()  # ids of the generators that this run has seeded
        self._package: str | None = None  # while it is being imported
        self._seconds = self._next = START - IMPORT_LEAD
        self._offset = 0.0
        self._seed = 0
        self._entropy = random.Random(0)
        self._reseed_entropy = self._entropy.seed
        self._reseed_global = random.seed
        self._drawn: set[str] = set()
        self._generators: list[Generator] = []
        self._states: list[object] = []
        self._known: dict[tuple[CodeType, str], tuple[Reading, ...]] = {}
        self._scope: dict[str, object] = {"read": self._read, "entropy": self._entropy, "seed": 0}

    def install(self) -> None:
        """Call before any import of the project or its libraries, which may bind these by name."""
        os.environ["TZ"] = "UTC"
        time.tzset()
        rows = [(g, *row) for g, sources in pins.SOURCES.items() for row in sources.items()]
        homes = {reference.partition(":")[0] for _, reference, _ in rows}
        self._scope |= {home: import_module(home) for home in homes}
        answers = [eval(text, self._scope) for _, _, text in rows]  # while all is still real
        for (group, reference, _), answer in zip(rows, answers, strict=True):
            owner, name = resolve_owner(reference)
            if (real := getattr(owner, name, None)) is not None:
                ask = partial(self._ask, group, reference, answer)
                if isinstance(owner, type):
                    setattr(owner, name, _method(partial(ask, real)))
                else:
                    setattr(owner, name, Replacement(reference, real, ask))
        for name in random.__all__:
            if not isinstance(getattr(random, name), type):
                replace(random, name, self._draw)
        for source, names in ((pins.DATE, "today"), (pins.DATETIME, "today now utcnow")):
            for name in names.split():
                self._stop(source, name)

    def begin_import(self, module: str) -> None:
        self._package = module.partition(".")[0]

    def finish_import(self, generators: list[Generator]) -> None:
        if self._package is not None:
            self._package, self._generators = None, generators
            self._start_generators()

    def begin(self) -> set[Reading]:
        """Call before each run. What it returns will hold the run's readings."""
        self.readings = set()
        self._seconds = self._next = START + self.variation.shift
        self._drawn.clear()
        self.seeded.clear()
        if self._seed != self.variation.seed:
            self._set_seed(0)
        return self.readings

    def give(self, group: str, setting: Any) -> None:
        if group == CLOCK:
            self._seconds = self._next = seconds_at(setting) + self.variation.shift
        elif group == SEED:
            self._set_seed(setting)

    def end(self) -> None:
        """Call once the run's results have been looked at."""
        if self._generators:
            states = zip(self._generators, self._states, strict=True)
            if drawn := [each.reading for each, state in states if each.state() != state]:
                self.readings.update(drawn)
                self._start_generators()

    def note_terminal(self, stream: str) -> bool:
        """A test's own standard streams are asked. Under `pytest -s` they may be terminals."""
        source = f"sys:{stream}.isatty"
        self.readings.add(Reading(PROCESS, source, Node(nodes.REF, source)))
        return False

    def controls(self, generator: object) -> bool:
        own = (self._entropy, vars(random)["_inst"], *(each.live for each in self._generators))
        return id(generator) in self.seeded or any(generator is each for each in own)

    def _set_seed(self, seed: int) -> None:
        self._seed = self._scope["seed"] = seed + self.variation.seed
        self._start_generators()

    def _start_generators(self) -> None:
        active, Interception.active = Interception.active, False
        for generator in self._generators:
            generator.seed(self._seed)
        self._states = [generator.state() for generator in self._generators]
        Interception.active = active

    def _read(self) -> float:
        now, self._next = self._next, self._next + self.variation.tick
        return now + self._offset

    def _draw(self, real: Function, /, *args: object, **kwargs: object) -> object:
        """From `random` itself, where seeding reaches every reference."""
        if "global" not in self._drawn and (Interception.active or self._package):
            self._drawn.add("global")
            self._reseed_global(self._seed)
        if Interception.active:
            self.readings.add(_GLOBAL)
        elif self._package:
            self._note_import(_getframe(2), SEED)
        return real(*args, **kwargs)

    def _ask(
        self,
        group: str,
        source: str,
        answer: Function,
        real: Function,
        /,
        *args: object,
        **kwargs: object,
    ) -> object:
        if not (Interception.active or self._package):
            return real(*args, **kwargs)
        if source == "random:Random.seed":
            self.seeded.add(id(args[0]))
        if source in _TOLD_BY:
            told = [each for each in (*args, *kwargs.values()) if each is not None]
            if len(told) >= _TOLD_BY[source]:
                if source in _ZONED and not _is_plumbing(_getframe(2)):
                    self.readings.add(_ZONE)
                return real(*args, **kwargs)
        if not self._is_pinned(group, source, _getframe(2)):
            return real(*args, **kwargs)
        if group == SEED and "entropy" not in self._drawn:
            self._drawn.add("entropy")
            self._reseed_entropy(self._seed)
        return answer(*args, **kwargs)

    def _stop(self, source: str, name: str) -> None:
        owner = getattr(*resolve_owner(source))
        real = next(vars(base)[name] for base in owner.__mro__ if name in vars(base))
        real = getattr(real, "real", real)

        def method(cls: type[datetime.date], tz: datetime.tzinfo | None = None) -> object:
            zone = () if tz is None else (tz,)
            is_watched = Interception.active or self._package
            if is_watched and self._is_pinned(CLOCK, f"{source}.{name}", _getframe(1)):
                return cls.fromtimestamp(self._seconds + self._offset, *zone)
            return real.__get__(None, cls)(*zone)

        method.__name__ = name
        replacement: Any = classmethod(method)
        replacement.real = real
        set_on_builtin(owner, name, replacement)

    def _is_pinned(self, group: str, source: str, frame: FrameType) -> bool:
        """Notes the reading. False if the caller is to have the real thing."""
        while frame.f_globals.get("__name__", "").startswith(f"{ENGINE_PACKAGE}.instrument"):
            frame = frame.f_back or frame
        if _is_plumbing(frame):
            return False
        self._offset = 0.0
        if not Interception.active:
            return self._note_import(frame, group) and not source.endswith(_REAL_AT_IMPORT)
        key = frame.f_code, source
        if (readings := self._known.get(key)) is None:
            readings = self._known[key] = readings_by(group, source, frame)
        self.readings.update(readings)
        variation, is_loose = self.variation, readings[0].place is None
        if group != CLOCK:
            return not (is_loose and variation.loose_is_real)
        if variation.loose_at is not None and (is_loose or variation.unpinned):
            self._offset = variation.loose_at - self._seconds
        return True

    def _note_import(self, frame: FrameType | None, group: str) -> bool:
        """Whether the module that is being imported is the project's."""
        lines = []
        while frame is not None:
            if not frame.f_code.co_flags & _IS_FUNCTION:
                lines.append((frame.f_globals.get("__name__", ""), frame.f_lineno or 0, group))
                if frame.f_code.co_name == "<module>":
                    name, path = lines[-1][0], frame.f_code.co_filename
                    is_other = is_standard(name) or is_installed(path) or name == "__main__"
                    if is_other and name.partition(".")[0] != self._package:
                        return False
                    self.at_import.update(lines)
                    return True
            frame = frame.f_back
        return False


_IS_FUNCTION = 1  # CO_OPTIMIZED: neither a module's nor a class's body
_ZONED = ("time:localtime", "time:ctime")
_ZONE = Reading(CLOCK, "time:time", nodes.ref("time", "time"))  # pinning any clock pins the zone
_GLOBAL = Reading(SEED, pins.SEEDABLE, Node(nodes.REF, pins.GLOBAL_RANDOM))
pinning = Pinning()  # the sources are replaced once for the process


@contextmanager
def varied(variation: Variation) -> Iterator[None]:
    pinning.variation = variation
    try:
        yield
    finally:
        pinning.variation = Variation()


def is_numeric(function: object) -> bool:
    """Whether it is a clock or a fact of the process that is told as one number."""
    if type(function) is not Replacement:
        return False
    reference = f"{function.__module__}:{function.__name__}"
    text = pins.SOURCES[CLOCK].get(reference) or pins.SOURCES[PROCESS].get(reference, "")
    return text == "read" or text.removeprefix("lambda: ").isdigit()


def _method(ask: Function) -> Function:
    return lambda *args, **kwargs: ask(*args, **kwargs)


def _is_plumbing(frame: FrameType) -> bool:
    while (name := frame.f_globals.get("__name__", "")) in _GO_BETWEENS and frame.f_back:
        frame = frame.f_back
    top = name.partition(".")[0]
    if top == ENGINE_PACKAGE:
        return not name.endswith((".builder", ".tracing", ".witness", ".portraits", ".observing"))
    return top in _PLUMBING and frame.f_code.co_name != "cpu_count"
