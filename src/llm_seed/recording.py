"""The JSONL format of --record and --replay, which docs/models.md describes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model.recorded import VERSION
from .reply import REWARDS, Attempt

if TYPE_CHECKING:
    from .questions import GoalMap


def describe(attempt: Attempt, module: str, goals: GoalMap) -> dict[str, Any]:
    crash = next((outcome for outcome in attempt.outcomes if outcome.error), None)
    aim = None
    if attempt.goal is not None:
        aim = {"line": goals.goals[attempt.goal].line, "wanted": goals.wish(attempt.goal)}
    return {
        "version": VERSION,
        "module": module,
        "target": attempt.target,
        "source": attempt.source,
        "style": attempt.style,
        "round": attempt.round,
        "aim": aim,
        "messages": attempt.messages,
        "continues": attempt.continues,
        "reply": attempt.reply,
        "prompt_tokens": attempt.prompt_tokens,
        "completion_tokens": attempt.completion_tokens,
        "cached": attempt.cached,
        "outcome": attempt.verdict,
        "cases": attempt.cases,
        "accepted": sum(outcome.accepted for outcome in attempt.outcomes),
        "error": crash.error if crash else attempt.problem,
        "error_line": crash.error_line if crash else 0,
        "lines": sorted({line for outcome in attempt.outcomes for line in outcome.lines}),
        "goals_gained": len(attempt.gained),
        "mended": attempt.mended,
        "reward": REWARDS[attempt.verdict],
    }


def append(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # One unbuffered write, so that runs which share a file do not interleave their lines.
    with path.open("ab", buffering=0) as file:
        file.write(line.encode() + b"\n")
