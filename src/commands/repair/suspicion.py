"""Ranks lines by how much their running goes with failure (Ochiai)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .oracle import Result


def suspicious_lines(results: Sequence[Result]) -> dict[int, float]:
    """Each line that a failing test runs, the most suspicious first."""
    lines = sorted({line for result in results if not result.passed for line in result.lines})
    ran = np.array([np.isin(lines, result.lines) for result in results], dtype=float)
    failed = np.array([not result.passed for result in results], dtype=float)
    scores = failed @ ran / np.sqrt(failed.sum() * ran.sum(axis=0)) if lines else np.zeros(0)
    return {lines[index]: float(scores[index]) for index in np.argsort(-scores, kind="stable")}
