"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ...breeding.messages import Variant
from ...common.errors import MISSED, UNPROVEN
from ...testcase.draft import Draft

UNREACHED, UNSHOWN, PRIVATE, UNCOMPARED = "unreached", "unshown", "private", "uncompared"
ADVICE = {
    UNREACHED: "No case ran them. Name tests that do with --existing, or add --model NAME.",
    UNSHOWN: "They ran, but a fault there changed nothing that was compared. "
    "Name tests that check their effect with --existing, or read them.",
    PRIVATE: "Only a call of private code was seen to differ. "
    "Read it, or add a test through what is public.",
    UNCOMPARED: "They cannot be compared by running them. Read them.",
}


class Difference(NamedTuple):
    """One input for one cause."""

    module: str
    causes: list[str]  # the functions or names that have changed; none if that is not known
    id: str  # for --accept
    input: str  # source
    old: str  # what that version does
    new: str
    test: Draft | Variant | None = None  # which expects what the old one does


class Gap(NamedTuple):
    """Changed lines for which there is no evidence either way."""

    module: str
    function: str
    lines: list[int]
    reason: str  # a key of ADVICE
    id: str = ""  # for --accept, if it can be accepted
    detail: str = ""


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)  # ids
    modules: list[str] = field(default_factory=list)
    executions: int = 0
    changed_lines: int = 0
    files: list[str] = field(default_factory=list)  # of tests, which were written

    @property
    def status(self) -> int:
        return MISSED if self.differences else UNPROVEN if self.gaps else 0
