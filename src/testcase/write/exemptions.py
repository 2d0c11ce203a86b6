"""ruff's default rules against things that a test does on purpose."""

from __future__ import annotations

import re

_RULES = {
    # These exercise `__getattr__`, `__setattr__` and comparison methods.
    "B009": r"\bgetattr\(",
    "B010": r"(?<!\.)\bsetattr\(",
    "PLR0124": r"\b(\w+) (==|!=|<=?|>=?) \1\b(?![.(\[])",
    # The code under test raises nothing more specific.
    "B017": r"\braises\(\s*(Base)?Exception,?\s*\)",
    # These are inputs, and another spelling would be another value.
    "UP006": r"\btyping\.(List|Dict|Set|FrozenSet|Tuple|Type|Deque|DefaultDict)\b",
    "UP007": r"\bUnion\[",
    "UP045": r"\bOptional\[",
    "FURB157": r'\bDecimal\("-?\d+"\)',
}


def exemptions(code: str) -> list[str]:
    """The comment that the code needs, if any. RUF100 is there since a match may be in a string."""
    rules = [rule for rule, pattern in _RULES.items() if re.search(pattern, code)]
    return [f"# ruff: noqa: {', '.join(rules)}, RUF100"] if rules else []
