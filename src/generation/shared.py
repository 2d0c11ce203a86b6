"""What the modules of one run have in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..testcase.nodes import Node
from .lessons import Lessons

if TYPE_CHECKING:
    from ..llm_seed.suites import Suites
    from .existing import Existing


@dataclass
class Shared:
    existing: Existing | None = None
    samples: list[Node] = field(default_factory=list)
    changes: dict[str, frozenset[int]] | None = None  # lines by real path, with --diff
    files: dict[Path, str] = field(default_factory=dict)  # the module that has taken each
    refusals: set[str] = field(default_factory=set)  # at import, that the user has been told of
    exported: set[str] = field(default_factory=set)  # modules whose prompts have been written
    unfinished: dict[str, list[Node]] = field(default_factory=dict)  # archives, for a second turn
    asked_ahead: dict[str, Suites] = field(default_factory=dict)  # by the label of each module
    lessons: Lessons = field(default_factory=Lessons)
