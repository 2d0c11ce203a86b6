"""What running a module's tests has shown, as their author is told it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..instrument.mutants import Fault


class Failed(NamedTuple):
    test: str
    source: str  # of its function; empty if that would not help
    said: str  # what went wrong, with the real value
    line: int = 0  # of the module, that it seems to be about


class Account(NamedTuple):
    """A live model, a command and a `--prompts` file all get the same."""

    missed: Mapping[int, str] = {}  # for each line, what no clean test makes it do
    survivors: Sequence[Fault] = ()
    failed: Sequence[Failed] = ()
    support: str = ""  # the file's imports, fixtures and helpers, which new tests can use
    tests: Sequence[str] = ()  # the names of its authored tests
    replies: Sequence[str] = ()  # so far, which may have asked to see a definition

    @property
    def is_empty(self) -> bool:
        return not (self.missed or self.survivors or self.failed)
