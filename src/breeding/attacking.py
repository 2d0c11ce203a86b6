"""Tries to break a law: a Hypothesis test, whose draws are steered by what the code compares."""

from __future__ import annotations

import ast
import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from math import inf, nan
from random import Random
from time import monotonic
from typing import Any, NamedTuple

from ..instrument.goals import ids_of
from ..instrument.recorder import OutOfFuel
from ..instrument.tracing import Entry
from ..search.inputs.awkward import neighbours
from ..testcase.nodes import const
from .domains import Drawn, Steering
from .edits import wishes
from .messages import Attacked
from .scoring import turns_of
from .stage import UNLIMITED, Stage, TooSlow

FUEL = 200_000  # for one example; more is a hang, or a draw that is too large to learn from
FRESH_SHARE = 0.3  # of the examples, which are Hypothesis's own
PATIENCE = 1000  # examples in a row that show nothing new, after which the law stands
SHRINKING_PATIENCE = 250
MOST_ROWS, MAX_ROW = 5, 70  # of drawn inputs that are worth a reader's time; their characters
_STANDARD = vars(datetime) | {
    "datetime": datetime,
    "Decimal": Decimal,
    "Fraction": Fraction,
    "nan": nan,
    "inf": inf,
}


class _Over(BaseException):
    """Hypothesis lets it through, and so ends the test."""


class _Example(NamedTuple):
    cells: list[str]  # each argument, as source
    drawn: Drawn
    log: list[Entry]

    @property
    def size(self) -> tuple[int, str]:
        return len(text := ascii(self.cells)), text


def prepare() -> Steering:
    """Before the tests are imported. Hypothesis is never told of a failure, so it only draws."""
    hypothesis, steering = import_module("hypothesis"), Steering()
    phases = hypothesis.Phase.explicit, hypothesis.Phase.generate
    checks = list(hypothesis.HealthCheck)
    options = {"database": None, "deadline": None, "suppress_health_check": checks}
    hypothesis.settings.register_profile("covsearch", max_examples=10**6, phases=phases, **options)
    hypothesis.settings.load_profile("covsearch")
    steering.install(import_module("hypothesis.strategies"))
    return steering


class Attack:
    """On one law. Every input that it reports is one that the law's own strategies admit."""

    def __init__(self, stage: Stage, steering: Steering, item: Any, rng: Random) -> None:
        self._stage, self._steering, self._item, self._rng = stage, steering, item, rng
        self._law = item.function.hypothesis.inner_test
        self._columns: list[str] = []
        self._given: list[_Example] = []  # by its author
        self._examples_left = len(getattr(item.function, "hypothesis_explicit_examples", ()))
        self._shortest: dict[int, _Example] = {}  # for each goal
        self._parents: list[_Example] = []
        self._turns: set[int] = set()
        self._closest: dict[int, float] = {}
        self._breaking: _Example | None = None
        self._idle = self._count = 0
        parts = ast.walk(stage.subject.tree)
        self._constants: list[Any] = [
            p.value for p in parts if isinstance(p, ast.Constant) and _is_short(p)
        ]

    def run(self, seconds: float) -> Attacked:
        self._ends_at, function = monotonic() + seconds, self._item.function
        function.hypothesis.inner_test = self._try
        import_module("hypothesis").seed(self._rng.getrandbits(32))(function)
        self._steering.plan, self._steering.drawn = {}, {}
        self._stage.original(self._item, 2 * seconds + 1, UNLIMITED)
        known = [each.cells for each in reversed(self._given)]
        drawn = (
            e for e in self._shortest.values() if e.size[0] <= MAX_ROW and "\\" not in e.size[1]
        )
        further = [each.cells for each in sorted(drawn, key=lambda each: each.size)]
        rows = [list(row) for row in dict.fromkeys(map(tuple, known + further))]
        rows = [row for row in rows if self._is_source(row)][: len(known) + MOST_ROWS]
        breaking = self._breaking.cells if self._breaking else []
        name = self._item.nodeid.partition("::")[2]
        return Attacked(name, self._columns, rows, breaking, self._count)

    def _try(self, *owner: object, **arguments: object) -> None:
        recorder, steering = self._stage.subject.recorder, self._steering
        self._stage.on_run()
        self._columns = [name for name in arguments if name not in self._item.funcargs]
        cells = [repr(arguments[name]) for name in self._columns]
        if vars(self._item.module).get("datetime", datetime) is not datetime:  # it is the class
            cells = [re.sub(r"\bdatetime\.(?=\w+[(.])", "", cell) for cell in cells]
        recorder.begin(FUEL, tracing=True)
        error: BaseException | None = None
        try:
            self._law(*owner, **arguments)
        except (TooSlow, KeyboardInterrupt):
            raise
        except BaseException as raised:  # pytest's own failures are no Exception
            error = raised
        example = _Example(cells, steering.drawn, recorder.log[:])
        self._idle, self._count = self._idle + 1, self._count + 1
        if self._examples_left:
            self._examples_left -= 1
            self._given.append(example)
            self._shortest |= dict.fromkeys(self._goals(), example)
        elif error is None:
            self._learn(example)
        elif not _is_excused(error):
            self._note_break(example)
        recorder.begin(UNLIMITED)
        patience = SHRINKING_PATIENCE if self._breaking else PATIENCE
        if self._idle > patience or (monotonic() > self._ends_at and not self._examples_left):
            raise _Over
        steering.plan, steering.drawn = self._next_plan(), {}

    def _goals(self) -> list[int]:
        return list(ids_of(int.from_bytes(self._stage.subject.recorder.hits, "little")))

    def _learn(self, example: _Example) -> None:
        recorder = self._stage.subject.recorder
        for goal in self._goals():
            best = self._shortest.setdefault(goal, example)
            if best not in self._given and example.size < best.size:
                self._shortest[goal] = example
        turns = turns_of(recorder.trail) - self._turns
        distances = recorder.distances.items()
        closer = {
            g: d for g, d in distances if d < self._closest.get(g, inf) and g not in self._shortest
        }
        if (turns or closer or not self._parents) and not self._breaking:
            self._turns |= turns
            self._closest |= closer
            self._parents.append(example)
            self._idle = 0

    def _note_break(self, example: _Example) -> None:
        is_better = self._breaking is None or example.size < self._breaking.size
        if is_better and self._is_source(example.cells):
            self._breaking, self._idle = example, 0

    def _is_source(self, cells: list[str]) -> bool:
        with suppress(Exception):  # a repr may be anything
            eval(f"({', '.join(cells)},)", _STANDARD | vars(self._item.module))
            return True
        return False

    def _next_plan(self) -> Drawn:
        rng = self._rng
        if not self._breaking and (not self._parents or rng.random() < FRESH_SHARE):
            return {}
        parent = self._breaking or rng.choice(self._parents[-rng.choice((3, 10**6)) :])
        values: Any = list(parent.drawn.values())
        for _ in range(1 if self._breaking else rng.choice((1, 1, 2, 3))):
            if parts := [each for each in _parts(values, ()) if len(each[0]) > 1]:
                changes = [self._simpler(parts)] if self._breaking else self._changes(parts, parent)
                values = _with(values, *rng.choice(changes))
        return {place: list(each) for place, each in zip(parent.drawn, values, strict=True)}

    def _changes(self, parts: list[Part], parent: _Example) -> list[Part]:
        """Towards the other side of something that the code compared, or else to a neighbour."""
        rng = self._rng
        if parent.log and rng.random() < 0.6:
            with suppress(Exception):  # the entry holds whatever the code had
                seen, wanted = rng.choice(list(wishes(rng.choice(parent.log), rng)))
                if found := [(p, new) for p, old in parts for new in _granting(old, seen, wanted)]:
                    return found
                if found := [(path, wanted) for path, old in parts if type(old) is type(wanted)]:
                    return found
        path, old = rng.choice(parts)
        return [(path, new) for new in (old, *self._neighbours(old))]

    def _neighbours(self, old: Any) -> Iterator[Any]:
        rng = self._rng
        if type(old) is list and old:
            at = rng.randrange(len(old))
            yield from (old + old, [*old, old[at]], old[:at] + old[at + 1 :], old[::-1])
        elif type(old) in (int, float, str, bytes, bool):
            yield rng.choice([old, *(each.node.value for each in neighbours(const(old)))])
            alike = rng.choice([old, *(c for c in self._constants if type(c) is type(old))])
            if type(old) in (str, bytes):
                at = rng.randint(0, len(old))
                yield from (alike, old[:at] + alike + old[at:], old[:at] + old[at + 1 :])
            elif type(old) is not bool:
                yield from (alike, alike + 1, alike - 1, old + 1, old - 1, old * alike)

    def _simpler(self, parts: list[Part]) -> Part:
        rng = self._rng
        path, old = rng.choice(parts)
        if type(old) in (list, str, bytes) and old:
            start = rng.randrange(len(old))
            end = rng.choice((start + 1, rng.randint(start + 1, len(old))))
            filler = "a" if type(old) is str and rng.random() < 0.3 else old[:0]
            return path, old[:start] + filler + old[end:]
        if type(old) is dict and old:
            gone = rng.choice(list(old))
            return path, {key: value for key, value in old.items() if key != gone}
        if type(old) in (int, float) and abs(old) < inf:
            return path, type(old)(rng.choice((0, 1, old // 2, old // 10, round(old, 1))))
        return path, old


Path = tuple[Any, ...]  # of indices and keys
Part = tuple[Path, Any]


def _parts(value: Any, path: Path) -> Iterator[Part]:
    yield path, value
    if type(value) in (list, tuple, dict):
        for key, member in value.items() if type(value) is dict else enumerate(value):
            yield from _parts(member, (*path, key))


def _with(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    members = dict(value) if type(value) is dict else list(value)
    members[path[0]] = _with(value[path[0]], path[1:], new)
    return type(value)(members)


def _granting(old: Any, seen: Any, wanted: Any) -> Iterator[Any]:
    """What this part of an input would have to be, if it is where `seen` came from."""
    if type(old) is type(seen) is type(wanted) and old == seen:
        yield wanted
    elif type(old) is type(seen) is type(wanted) in (str, bytes) and seen and seen in old:
        yield old.replace(seen, wanted, 1)
    elif type(old) in (list, str, bytes) and type(wanted) is int and 0 < len(old) == seen:
        yield (old * (min(wanted, 300) // len(old) + 1))[:wanted]


def _is_short(constant: ast.Constant) -> bool:
    return len(repr(constant.value)) < 30


def _is_excused(error: BaseException) -> bool:
    """The law does not apply to this input, or the input is too large to wait for."""
    is_rejected = type(error).__name__ in ("UnsatisfiedAssumption", "Skipped")
    return is_rejected or isinstance(error, OutOfFuel | MemoryError)
