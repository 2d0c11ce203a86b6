"""The JSONL format of --record and --replay, which docs/models.md describes."""

from __future__ import annotations

from pathlib import Path

from ..llm_client.recorded import VERSION
from .questions import GoalMap
from .reply import REWARDS, Reply


def describe(reply: Reply, module: str, goals: GoalMap) -> dict[str, object]:
    crash = next((outcome for outcome in reply.outcomes if outcome.error), None)
    aim = None
    if reply.goal is not None:
        aim = {"line": goals.goals[reply.goal].line, "wanted": goals.wish(reply.goal)}
    return {
        "version": VERSION,
        "module": module,
        "target": reply.target,
        "source": reply.source,
        "style": reply.style,
        "round": reply.round,
        "aim": aim,
        "messages": reply.messages,
        "continues": reply.continues,
        "reply": reply.text,
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
        "cached": reply.cached,
        "outcome": reply.verdict,
        "cases": reply.cases,
        "accepted": sum(outcome.accepted for outcome in reply.outcomes),
        "error": crash.error if crash else reply.problem,
        "error_line": crash.error_line if crash else 0,
        "lines": sorted({line for outcome in reply.outcomes for line in outcome.lines}),
        "goals_gained": len(reply.gained),
        "mended": reply.mended,
        "reward": REWARDS[reply.verdict],
    }


def append(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # One unbuffered write, so that runs which share a file do not interleave their lines.
    with path.open("ab", buffering=0) as file:
        file.write(line.encode() + b"\n")
