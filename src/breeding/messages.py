"""What is said to and by a nursery: the confined pytest in which authored tests are bred."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..instrument.mutants import Fault
from ..subject.locate import Target

# What became of each mutant. It is one byte, which outlasts a fork that a mutant has killed.
UNTRIED, KILLED, SURVIVED, SHOWN, OUT_OF_REACH = range(5)


class Order(NamedTuple):
    target: Target
    paths: Sequence[str]  # the owner's test files
    only: Sequence[str]  # their functions that run any of the module, each after its file and `::`
    file: str  # ours, which need not exist yet
    text: str  # of our file; empty if it has no tests
    lendable: dict[str, str]
    shared: dict[str, str]  # the path of each module that our files call on
    ends_at: float  # by the monotonic clock
    seed: int = 0
    lines: Sequence[int] | None = None  # the only ones that count, if any
    known_killed: Sequence[int] = ()  # mutants
    known_goals: Sequence[int] = ()  # that need no variant
    leaning: Sequence[str] = ()  # our tests that use internals, which get the last turn at a mutant
    parents: Sequence[str] = ()  # those of our file's tests that have an author
    explores: bool = True  # whether to keep variants that only show new behaviour
    plants: bool = True  # mutants
    breeds: bool = True
    attacks: bool = False  # our file has only laws, and nothing else is done
    most_runs: int | None = None
    bare: bool = False  # without the project's conftest.py, settings and plug-ins


class Beat(NamedTuple):
    """A sign of life."""

    runs: int


class Began(NamedTuple):
    item: int


class Baseline(NamedTuple):
    """One test as its author wrote it."""

    item: int
    name: str  # pytest's id
    is_ours: bool
    problem: str = ""  # why it does not count
    seconds: float = 0.0
    fuel: int = 0
    goals: Sequence[int] = ()
    mutants: Sequence[int] = ()  # that it reaches
    turns: Sequence[int] = ()  # hashes of its pairs of successive branches

    @property
    def is_usable(self) -> bool:
        """One that passes only the first time has its goals, and a problem."""
        return bool(self.goals and not self.problem)

    @property
    def function(self) -> str:
        """With its classes, and without its file or its row."""
        return self.name.partition("::")[2].partition("[")[0]


class Unsteady(NamedTuple):
    """A test failed with no mutant on, so the fork's state is spoilt."""

    item: int


class Scored(NamedTuple):
    seconds: float


class Credit(NamedTuple):
    """A test that leans on internals is the only one to kill a mutant."""

    name: str


class Support(NamedTuple):
    """A fixture that a variant needs, and the project's file that has it."""

    name: str
    file: str
    attribute: str


class Variant(NamedTuple):
    """A test that was bred from another, as the source of a function."""

    source: str
    action: str  # the function that it is about
    parent: str  # the name of the function that it was bred from
    owner: str  # that function's class, if the variant needs it
    file: str  # that function's, or empty if it is ours
    goals: Sequence[int]  # that no authored test reaches
    kills: Sequence[int]
    novelty: int  # pairs of branches, and kinds of result, that no test had
    edits: int
    purpose: str = ""  # one sentence, for its docstring
    row: str = ""  # the same as a row of its parent's table
    fixtures: Sequence[Support] = ()
    needs: Sequence[str] = ()  # import statements that its parent's file lacks
    is_odd: bool = False  # it has a value that its author would not have thought of as one
    error: str = ""  # with `line`: a crash that it shows. Such a variant fails
    line: int = 0
    is_request: bool = False  # the crash is of a server, so any of its users can cause it
    reached: Sequence[int] = ()  # all of its goals


class Attacked(NamedTuple):
    """What a law was tried on. Each input is a row of cells, which are source."""

    test: str
    columns: Sequence[str]
    rows: Sequence[list[str]]  # its author's examples, and short inputs that reach further
    breaking: list[str]  # empty if it held
    examples: int


class Departed(NamedTuple):
    """An authored test, or a script from one, on which two versions differ."""

    causes: list[str]  # the scopes of the changes that it runs
    source: str
    old: str  # what that version does
    new: str
    test: Variant | None = None  # which expects what the old one does


class Judged(NamedTuple):
    fault: Fault
    verdict: int
    is_reached: bool
    is_sampled: bool  # it is among those that give a fair score


class Done(NamedTuple):
    mutants: Sequence[Judged] = ()
    runs: int = 0
    scoring_seconds: float = 0.0
    unseen: int = 0  # tests that there was no time to run at all


FORK_SAYS = (
    Beat | Began | Baseline | Unsteady | Scored | Credit | Variant | Attacked | Departed | Done
)
NURSERY_SAYS = Attacked | Departed | Baseline | Credit | Variant | Done
