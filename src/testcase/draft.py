"""A case on its way into the written file: named, with what it checks."""

from __future__ import annotations

from typing import NamedTuple

from .nodes import Node, const

# How a piece of shared state is put back after each test.
REBOUND = "rebound"  # owner.name is assigned or deleted
ADDED = "added"  # owner.name does not exist until a test sets it
MUTATED = "mutated"  # owner.name is a container that is changed in place
MUTATED_DEEPLY = "mutated deeply"  # so are containers inside it
COPIED = "copied"  # owner.name is a buffer that is written to, so each test gets a copy
OBJECTS = "objects"  # and objects of the package with this name; no owner
CACHED = "cached"  # owner.name has a cache_clear()
ENVIRONMENT = "environment"  # os.environ is written to; no owner or name
EVENT_LOOP = "event loop"  # the thread's current one is used; no owner or name
COLLECTED = "collected"  # owner.name is a class that pytest would run, were it imported by name
SETTING = "setting"  # of the whole process; no owner, and the name is from process_state.py


class Restore(NamedTuple):
    how: str
    owner: Node | None = None
    name: str = ""


class Draft(NamedTuple):
    """Checks are expressions that hold after the last step.

    A check that calls a mock's `assert_...` method is a statement of its own. In a check, a VAR
    may also be `capsys`, `caplog`, `recwarn`, or the value of a PATCH, for its replacement.
    """

    name: str
    case: Node
    checks: tuple[Node, ...] = ()
    raises: Node | None = None  # the exception class that the last step raises
    message: str | None = None  # plain text that the exception's message contains
    rung: int = 1
    mentions: tuple[str, ...] | None = None  # the overridden names that its code uses, if known
    variables: tuple[str, ...] = ()  # those of the environment that its code reads
    restores: tuple[Restore, ...] = ()
    parameters: tuple[str, ...] = ()  # the positional ones of the last call, to name columns by
    absent: tuple[str, ...] = ()  # what is patched and does not otherwise exist
    fallback: tuple[Node, ...] = ()  # in case no check holds in pytest; the last is the safest
    comment: str = ""  # one line that explains the test
    skipped: str = ""  # why pytest must not run it
    is_posix: bool = False  # it expects a path that Windows spells otherwise
    is_bug: bool = False  # the test fails on `raises`, and passes however else the step ends
    is_clean: bool = True  # it checks a value, and uses the code as its users would
    is_odd: bool = False  # beside an author's tests, a reader would frown at it
    reached: int = 0  # the mask of its goals
    # Each mutant, after the check that kills it. Its message stands for the way that it ends.
    kills: tuple[tuple[Node, int], ...] = ()

    @property
    def killed(self) -> list[int]:
        """By what is left of it, once verification has taken out what did not hold."""
        left = (*self.checks, const(self.message))
        return [mutant for check, mutant in self.kills if check in left]
