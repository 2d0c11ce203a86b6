"""What is said to and by the confined processes that run pytest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..subject.locate import Target
from ..testcase.draft import Restore
from ..testcase.nodes import Node
from .measure import Counting, Figures

SKIPPED = "skipped"


class Failure(NamedTuple):
    stage: str  # check, match, call, setup, teardown, refusal, process, import or SKIPPED
    line: int | None
    reason: str
    actual: str | int | float | None = None  # what a check found, if that is a number or a text
    in_the_way: Sequence[str] = ()  # the project's fixtures, if they kept `tmp_path` from starting
    # The rest is for a file that was written earlier.
    at: int | None = None  # its last line in the traceback
    is_deeper: bool = False  # whether the error came from the project's code
    shown: str = ""  # what a check found, what was returned, or the exception's message
    spelled: str = ""  # source that the file could have for that value, or the exception's class
    lines: Sequence[int] = ()  # all of its lines in the traceback
    rows: dict[str, int] = {}  # noqa: RUF012  # for each column of the test's tables
    inner: int = 0  # the last line of the module in the traceback


class Running(NamedTuple):
    test: str
    rows: dict[str, int]


class Tested(NamedTuple):
    test: str
    failures: list[Failure]


class Broken(NamedTuple):
    """The file as a whole cannot be run."""

    reason: str


class Conduct(NamedTuple):
    """What a file's tests were seen to do, besides passing or failing."""

    restores: Sequence[Restore] = ()  # what they left changed
    rungs: dict[str, int] = {}  # noqa: RUF012  # of the tests that replace or fake something
    leaking: Sequence[str] = ()  # its fixtures that outlast a test, and leave something changed


class Finished(NamedTuple):
    figures: Figures | None = None
    unloaded: Sequence[Failure] = ()  # of the file's own statements; `shown` is an import's name
    conduct: Conduct = Conduct()


class Variant(NamedTuple):
    hash_seed: int
    order: str
    time_zone: str | None = None
    clock: int = 0  # seconds; each offset changes the year, month, weekday, hour and minute
    measure: bool = False


class Start(NamedTuple):
    variant: Variant
    target: Target
    path: str  # of the module
    file: str  # that the texts are for
    anchor: str  # the nearest folder to it that exists
    bare: bool
    lendable: dict[str, str]
    shared: dict[str, str]  # the path of each module that our files call on
    counting: Counting
    draws: bool = False  # whether the texts use Hypothesis
    common: str | None = None  # given to a host: the statements that it runs before it forks


class Ready(NamedTuple):
    cpu_seconds: float


class Job(NamedTuple):
    text: str
    rungs: dict[str, int]
    check_lines: Sequence[int] = ()
    dry: bool = False  # only import the text
    by_test: bool = False
    unclean: Sequence[str] = ()  # tests
    others: Sequence[str] = ()  # functions and classes that only the measured run runs
    skipped: Sequence[str] = ()  # tests that end their process, and its measurements with it
    is_kept: bool = False  # from an earlier run, so any statement of it may fail
    ends_at: float | None = None  # by the monotonic clock; later tests are passed over
    modules: Sequence[
        tuple[str, str]
    ] = ()  # the name and text of those that will stand beside the file
    only: Sequence[str] = ()  # if any, the tests to run, in this order
    seed: int = 0  # of Hypothesis
    has_authored: bool = False  # tests, which may be far slower than any that the search keeps
    is_watched: bool = False  # for its conduct, which takes putting state back after each test


class RunFiles(NamedTuple):
    targets: Sequence[Target]
    measured: Sequence[Target]
    paths: Sequence[str]
    ends_at: float  # by the monotonic clock, which processes share
    lendable: dict[str, str]
    counting: Counting
    are_owners: bool  # so they lack our preamble, and the arguments of their calls are wanted
    has_quick_hashes: bool = False


class Measured(NamedTuple):
    path: str
    figures: Figures
    cases: list[Node]
    tests: dict[str, list[int]]  # that run any of it, by pytest's id; with the lines, if refused


class RanFiles(NamedTuple):
    status: int
    outcomes: dict[str, int]
    files: dict[str, list[str]]  # pytest's ids for the tests of each that were run
    failed: dict[str, list[str]]
    unfinished: list[str]  # files that time did not allow for, in whole or in part
    refused: dict[str, str]  # what each test that failed for the sandbox was refused
    needs_real_hashes: bool = False  # a test failed after it had made a quick one


RESULTS = Tested | Broken | Finished
MAX_REASON_CHARACTERS = 300


def package_folder(order: Start) -> str:
    """The folder of the target's outermost package, or the one that a lone module is in."""
    depth = order.target.module.count(".") + order.path.endswith("/__init__.py")
    return order.path.rsplit("/", max(depth, 1))[0]


def function_of(test: str) -> str:
    """With its classes, and without its row."""
    return test.partition("[")[0]


def owner_of(test: str) -> str:
    """The file's function or class that it belongs to."""
    return function_of(test).partition("::")[0]


def last_error(output: str) -> str:
    """The line of pytest's output that says most about why it failed."""
    lines = output.strip().splitlines() or ["pytest exited"]
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    refusals = [line.partition(": error: ")[2] for line in lines if ": error: " in line]
    return (errors or refusals or lines)[-1][:MAX_REASON_CHARACTERS]
