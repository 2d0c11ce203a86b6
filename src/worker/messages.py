"""What the supervisor, a worker and its forks say to each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..execution.surface import Alteration
from ..instrument.goals import Goals
from ..search.link import (
    Aim,
    Departed,
    Discovery,
    Drift,
    Finding,
    Obstacle,
    Progress,
    SearchSettings,
    Seed,
    SeedOutcome,
)
from ..subject.locate import Target
from ..suite.score import Score
from ..testcase.draft import Draft
from ..testcase.isolation import Isolation
from ..testcase.nodes import Node


class Load(NamedTuple):
    target: Target
    project: str
    with_probes: bool
    libraries: Sequence[str] | None = None  # given to a host, which imports them before it forks


class Loaded(NamedTuple):
    """What a worker learned by importing the target."""

    path: str
    root: str
    source: str
    goals: Goals
    covered_at_import: int
    names: list[str]
    import_seconds: float
    refusals: list[str]
    layers: list[str]
    kernel_enforced: bool
    changes: list[str]  # the paths that the import writes to outside the sandbox
    isolation: Isolation
    objectives: Sequence[int] = ()  # their goals
    requests: int = 0  # routes, counting each verb
    reads_arguments: bool = False  # whether its import looks at `sys.argv`
    altered: Sequence[Alteration] = ()  # since the version that it is compared with


class Ready(NamedTuple):
    loaded: Loaded
    module: str
    roots: tuple[str, ...]
    needed: Sequence[str]
    has_cycle: bool
    libraries: Sequence[str]  # those that every module of its package loads


class Package(NamedTuple):
    members: list[Target]


class Imported(NamedTuple):
    """The answer to a `Load` without probes."""


class Unloadable(NamedTuple):
    reason: str
    traceback: str = ""
    refusals: Sequence[str] = ()
    cause: str = ""
    entries: Sequence[str] = ()  # the other modules of an import cycle
    may_be_ours: bool = False
    arguments: list[str] | None = None  # that a script asks for as it is imported


class Mail(NamedTuple):
    letter: object  # an encoded Inbox, which only the island opens
    is_answer: bool = False  # to a plateau that the island waits at


class Search(NamedTuple):
    settings: SearchSettings
    controllers: list[list[int]]
    model: str  # "none", "live" or "replay"
    mail: Mail


@dataclass(frozen=True)
class Brief:
    """An order to turn discoveries into drafts."""

    discoveries: list[Discovery]
    findings: Sequence[Finding] = ()
    seconds: float = 0.0  # for the drafts
    all_seconds: float = 0.0  # for those, then findings, then mutants
    mutate: bool = False
    lines: list[int] | None = None  # the only ones to plant mutants on
    normal_use: bool = False  # whether each public function also gets a test of that
    separately: bool = False  # a test for each discovery, however alike they are
    skip: Sequence[int] = ()  # the discoveries that have killed a finisher
    authored: Sequence[Node] = ()  # cases and values from a person or a model
    claims: Sequence[Seed] = ()  # those that say what they expect
    killed: Sequence[int] = ()  # mutants that other tests notice
    may_stub: bool = False
    most_turns: int | None = None  # of the hunt for inputs that kill mutants

    def within(self, seconds: float) -> Brief:
        return replace(self, seconds=seconds, all_seconds=seconds)


class Stop(NamedTuple):
    """From the supervisor to end a fork, or from a fork that has done its job."""

    reason: str


class Ended(NamedTuple):
    reason: str | None
    death: str  # if there is no reason
    progress: Progress
    starting: int  # the discovery that a finisher had come to


class Found(NamedTuple):
    discovery: Discovery
    executions: int


class Frontier(NamedTuple):
    aims: list[Aim]


class Plateau(NamedTuple):
    aims: list[Aim]
    waits: bool


class Drafted(NamedTuple):
    draft: Draft
    discovery: int


class Suite(NamedTuple):
    drafts: list[Draft]
    score: Score | None = None


class Confirm(NamedTuple):
    case: object  # encoded, since only a fresh fork opens it


class Confirmed(NamedTuple):
    mask: int
    imported: Sequence[str] = ()  # what the case was slow to load, the outermost first


class Fetch(NamedTuple):
    """An island asks for its mail."""


class Delivery(NamedTuple):
    mail: Sequence[Mail] = ()


ORDERS = Search | Brief | Mail | Stop
_OF_A_SEARCH = Found | Finding | Obstacle | Drift | SeedOutcome | Frontier | Plateau
NEWS = _OF_A_SEARCH | Departed | Drafted | Suite  # passed on as it is
FORK_SAYS = NEWS | Confirm | Fetch | Stop
WORKER_SAYS = NEWS | Ready | Package | Imported | Unloadable | Progress | Ended
