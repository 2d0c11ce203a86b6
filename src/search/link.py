"""What an island is told, and what it tells the run around it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ..instrument.goals import Goals
from ..testcase.draft import Draft
from ..testcase.nodes import Node

# Why a search ended.
BUDGET_SPENT = "budget"
EXECUTIONS_SPENT = "max-executions"
ALL_COVERED = "covered"
SATURATED = "saturated"
INTERRUPTED = "interrupted"
STALLED = "stalled"  # only an island ends so, to begin again

# Where a test came from.
FROM_SEARCH = "search"
FROM_SEED = "seed"
FROM_DESCENDANT = "seed-descendant"

# Kinds of finding.
CRASH, HANG, DOCTEST, LAW = "crash", "hang", "doctest", "law"

# How far a case is from clean.
CLEAN = 0
DOUBTFUL = 1  # a stand-in imitates a library's class, or has only members of one that is real
MEDDLING = 2  # it sets fields, or replaces the project's own code or objects
PRIVATE = 3  # it uses a private name

HIGHEST_RUNG = {"never": 2, "boundary": 4, "any": 5}


class SearchSettings(NamedTuple):
    seed: int
    highest_rung: int = 5
    max_executions: int | None = None
    early_stop: bool = True
    only: str | None = None  # a qualified name that the search keeps to
    without: tuple[str, ...] = ()  # abilities switched off, for ablation
    aims: tuple[int, ...] | None = None  # the only goals that are wanted for their own sake
    via: str | None = None  # a qualified name: each test is one call of it
    frontier: bool = False  # whether to say, now and then, where the search is stuck
    wants_clean: bool = False  # whether a goal stays open until a clean case reaches it
    favoured: tuple[str, ...] = ()  # operators that get several times their share
    patience: float = 1.0  # multiplies the length of each stage

    def wanted(self, goals: Goals) -> list[int]:
        """The goals that are wanted for their own sake. Those of the import never are."""
        if self.aims is not None:
            return [number for number in self.aims if goals.items[number].scope]
        only = f"{self.only}." if self.only else ""
        return [i for i, g in enumerate(goals.items) if g.scope and f"{g.scope}.".startswith(only)]


class Rank(NamedTuple):
    """Orders the tests for one goal, field by field. A person would rather keep the lower."""

    smell: int  # from CLEAN to PRIVATE
    is_last_resort: bool  # it expects a library's complaint, or reads a clock that cannot be set
    rung: int
    oddities: int  # see `ordinariness`. 0 until the case is about to be archived, as that is slow
    size: int

    @property
    def grade(self) -> tuple[int, bool, int]:
        """What its means are, whatever its values."""
        return self.smell, self.is_last_resort, self.rung

    @property
    def is_plain(self) -> bool:
        return self.smell == CLEAN and not self.is_last_resort


class Discovery(NamedTuple):
    """A writable test that is the best known for `goals`: for each, the lowest rank wins."""

    case: Node
    goals: tuple[int, ...]
    rank: Rank
    origin: str
    seconds: float = 0.0  # that it takes to run

    @property
    def rung(self) -> int:
        return self.rank.rung

    @property
    def finishes(self) -> bool:
        """Whether it is clean enough for its goals to need no other test."""
        return self.rank.smell <= DOUBTFUL


class Finding(NamedTuple):
    """A crash or hang on input that the annotations allow, a wrong doctest or a broken law."""

    case: Node
    exception: str
    message: str
    line: int
    kind: str = CRASH
    traceback: str = ""
    check: Node | None = None  # what a doctest or a law says holds after the case
    is_likely: bool = True  # to be a bug, and not a misuse


class Obstacle(NamedTuple):
    """An error that many attempts at a goal have ended in."""

    goal: int
    error: str
    attempts: int
    is_set_up: bool  # whether it only says that something was missing


class Drift(NamedTuple):
    """An adapter has failed on the installed release of its library."""

    text: str


class Departed(NamedTuple):
    """A case on which two versions differ."""

    case: Node
    goals: list[int]  # the objectives of the changes that it runs
    old: str  # what that version does
    new: str
    is_public: bool
    test: Draft | None  # which expects what the old one does


class Aim(NamedTuple):
    """An uncovered goal that the search has come next to and is stuck on."""

    goal: int
    callable: str  # the qualified name of the function that holds it
    attempts: int
    closest: Node | None
    operands: str  # the values that the closest test brought to the condition, or ""
    line: int = 0  # of that condition, if it is not the goal's own


class Seed(NamedTuple):
    ticket: int  # names the reply that it came from
    case: Node
    expected: tuple[tuple[Node, Node], ...] = ()  # expressions after its last step, and values
    goal: int = -1  # what the model was asked to reach


class Disagreement(NamedTuple):
    """After the case's last step, `place` held `actual` where the model wrote `expected`."""

    case: Node
    place: Node
    expected: str
    actual: str


class SeedOutcome(NamedTuple):
    ticket: int
    accepted: bool  # it ran some of the module and entered the population
    gained: tuple[int, ...]  # goals that it, or its first repairs, covered for the first time
    error: str  # "ValueError: ...", or ""
    error_line: int  # in the module under test, or 0
    lines: tuple[int, ...]
    turned_at: int = 0  # the line of the last condition on the way to the seed's goal, or 0
    turned_on: str = ""  # the values that it brought there
    disagreements: tuple[Disagreement, ...] = ()


class Progress(NamedTuple):
    executions: int
    paths: int
    plateaus: int
    discovery_estimate: float  # the chance that the next execution finds something new
    # Of the search's seconds. The rest are the engine's own.
    subject_seconds: float = 0.0  # in plain runs
    tracing_seconds: float = 0.0  # in traced runs, and reading them
    confirming_seconds: float = 0.0


class Inbox(NamedTuple):
    seeds: tuple[Seed, ...] = ()
    literals: tuple[Node, ...] = ()  # values from replies, for the pool
    migrants: tuple[Discovery, ...] = ()  # the archive so far, then other islands' discoveries
    starts: tuple[Node, ...] = ()  # cases from existing tests and earlier runs
    samples: tuple[Node, ...] = ()  # real data: a LIST for each form of it
    objects: tuple[Node, ...] = ()  # constructions that work, from other modules' tests
    examples: tuple[Node, ...] = ()  # those tests themselves, which may come in by a front door
    model_has_turns: bool = False  # while true, saturation does not end the search
    stop: str | None = None


class Link(Protocol):
    def beat(self) -> None:
        """Called before every execution, so that a hang is noticed."""

    def confirm(self, case: Node) -> int:
        """The goals, as a mask, that the case covers in a fresh fork. 0 or less if unwritable."""

    def found(self, discovery: Discovery) -> None: ...

    def crashed(self, finding: Finding) -> None: ...

    def hindered(self, by: Obstacle | Drift) -> None: ...

    def tried(self, outcome: SeedOutcome) -> None: ...

    def frontier(self, aims: list[Aim]) -> None: ...

    def plateau(self, aims: list[Aim]) -> None:
        """Never waits for a live model. Replayed seeds are in the very next inbox."""

    def exchange(self, progress: Progress) -> Inbox:
        """Called before the first execution, then every few hundred or after a slow one."""
