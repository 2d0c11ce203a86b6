"""Search-based test generation for Python. docs/api.md says what is public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import generate
    from .api_types import Error, Event, Failure, Finding, Plateau, Result, SeedSource, Suite
    from .commands.strategies.library import strategy_from_examples

__all__ = [
    "Error",
    "Event",
    "Failure",
    "Finding",
    "Plateau",
    "Result",
    "SeedSource",
    "Suite",
    "generate",
    "strategy_from_examples",
]

# Imported on first use, since workers may load only the standard library.
_HOMES = {
    **dict.fromkeys(__all__, "api_types"),
    "generate": "api",
    "strategy_from_examples": "commands.strategies.library",
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
