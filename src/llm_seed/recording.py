"""The JSONL format of --record and --replay, which docs/models.md describes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .attempt import REWARDS, Attempt
from .options import ModelSetupError

if TYPE_CHECKING:
    from .aiming import GoalMap

# Raised only when a field changes its meaning. A line without one is read as version 1.
VERSION = 1


def check_replay(path: Path) -> None:
    next(read(path), None)


def read(path: Path) -> Iterator[dict[str, Any]]:
    """Each recorded reply. A damaged line is skipped, as a killed run may leave one."""
    usable = damaged = 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in filter(str.strip, file):
                if entry := _entry(line):
                    if entry.get("version", VERSION) != VERSION:
                        raise ModelSetupError(
                            f"{path} is a version {entry['version']} recording, and this covsearch "
                            f"reads version {VERSION}. Upgrade covsearch, or record it again."
                        )
                    usable += 1
                    yield entry
                else:
                    damaged += 1
    except OSError as error:
        raise ModelSetupError(
            f"Cannot read {path}: {error.strerror}. Give --replay a file that --record wrote."
        ) from None
    if damaged and not usable:
        raise ModelSetupError(
            f"{path} holds no replies. --replay needs a JSON object on each line, "
            'with "module" and "reply".'
        )


def _entry(line: str) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(entry, dict):
        return None
    return entry if all(isinstance(entry.get(key), str) for key in ("module", "reply")) else None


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
