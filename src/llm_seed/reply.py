"""One reply and what came of it, and what the seeder needs from a source of them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from ..llm_client.summary import ModelSummary
from ..llm_client.tokens import Message
from ..search.link import Aim, SeedOutcome

# Outcomes, worst first, with their rewards. The scale is RLTF's, whose failed test becomes
# a test that ran and gained nothing.
UNPARSED, CRASHED, RAN, GAINED, REACHED = "did-not-parse", "crashed", "ran", "gained", "reached"
UNTRIED = "untried"
REWARDS = {UNPARSED: -1.0, CRASHED: -0.6, RAN: -0.3, GAINED: 0.5, REACHED: 1.0, UNTRIED: None}


@dataclass(eq=False)
class Reply:
    target: str
    text: str
    source: str  # the model, or the tool that a replayed reply was recorded for
    style: str = ""
    continues: str = ""  # a header that the reply is the body of
    goal: int | None = None
    round: int = 0
    messages: list[Message] = field(default_factory=list)
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = False

    ticket: int = 0
    cases: int = 0
    kept: int = 0  # test functions that are in the file as they were written
    has_reached_more: bool = False  # by those
    problem: str = ""
    outcomes: list[SeedOutcome] = field(default_factory=list)
    mended: bool = False  # its goal fell while its seeds were being mutated

    @property
    def tried(self) -> bool:
        return len(self.outcomes) >= self.cases

    @property
    def accepted(self) -> bool:
        return bool(self.kept) or any(outcome.accepted for outcome in self.outcomes)

    @property
    def gained(self) -> set[int]:
        return {goal for outcome in self.outcomes for goal in outcome.gained}

    @property
    def verdict(self) -> str:
        if self.kept and not self.gained:
            return GAINED if self.has_reached_more else RAN
        if self.ticket and not self.cases:
            return UNPARSED
        if not self.outcomes:
            return UNTRIED
        if gained := self.gained:
            return REACHED if self.goal in gained else GAINED
        return CRASHED if all(outcome.error for outcome in self.outcomes) else RAN


class ReplySource(Protocol):
    """No method blocks, and the seeder calls them one at a time."""

    notices: list[str]

    @property
    def has_turns(self) -> bool: ...

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        """`aims` come best first."""

    def poll(self) -> list[Reply]:
        """Replies that have arrived since the last call."""

    def settled(self, reply: Reply) -> None:
        """The reply's seeds have run, and mutation has had its chance with them."""

    def summary(self) -> ModelSummary: ...

    def close(self) -> None: ...
