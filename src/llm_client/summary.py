"""The model's part in a run: the report's `llm`, which docs/cli.md describes."""

from __future__ import annotations

from typing import TypedDict


class ModelSummary(TypedDict, total=False):
    """With no model it has only `requests` and `accepted`. A replay has no server's fields."""

    status: str
    error: str
    model: str | None
    endpoint: str
    requests: int
    recorded: int
    prompt_tokens: int
    completion_tokens: int
    tokens: int
    cost: float | None
    faults: dict[str, int]
    styles: dict[str, dict[str, int]]
    unreached: list[dict[str, str | int]]
    replies: int
    cached: int
    accepted: int  # replies with a test in the file, or a seed in the population
    seeds: int
    seeds_accepted: int
    goals_gained: int
    gained_as_written: int  # lines and branches whose first clean test was taken whole from a reply
    tests_kept: int  # functions, as they were written
    tests_bred: int  # rows and functions
    left_out: list[dict[str, str]]
    outcomes: dict[str, int]
    disagreements: list[dict[str, str]]
