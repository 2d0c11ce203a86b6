"""What running a module's tests has shown, as their author is told it and answers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..instrument.mutants import Fault

BUG, UNSURE, MISTAKE = "BUG", "UNSURE", "MISTAKE"
_VERDICT = re.compile(rf"(?m)^[^\w#]*({BUG}|{UNSURE}|{MISTAKE})\W+((?:\w+::)*test\w*)\S*(.*)")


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


def verdicts_in(reply: str) -> Iterator[tuple[str, str, str]]:
    """For each test that it judges: the function's name, the verdict, and the reason."""
    for verdict, test, reason in _VERDICT.findall(reply):
        yield test.rpartition("::")[2], verdict, reason.strip(" :-")
