"""What one execution of a case came to."""

from __future__ import annotations

import dis
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from traceback import walk_tb
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

from ..subject.provenance import ENGINE_FILES

if TYPE_CHECKING:
    from ..sandbox.confinement import Refusal
    from ..testcase.draft import Restore
    from ..testcase.nodes import Node
    from .reading_places import Reading
    from .trace import Trace

RETURNED = 0
RAISED = 1  # by a `raise` or `assert` of the project
COMPLAINED = 2  # a library's ordinary complaint: a test, if nothing better reaches its goals
CRASHED = 3
REFUSED = 4  # or timed out, or ran out of fuel or memory: never written as it stands

MAX_MESSAGE = 300  # one line of a report or a prompt
MAX_VERDICTS = 5000  # remembered; forgetting them keeps memory flat

_RAISE = dis.opmap["RAISE_VARARGS"]
_WRONG_SHAPE = re.compile("unpack|dictionary update sequence")
# The first three are PEP 249's, and so every database driver's.
_OF_SET_UP = re.compile(
    "^(Operational|Programming|Interface)Error|Configur|NotReady|^UnboundExec|Credentials|^NoRegion"
    "|^Template(NotFound|DoesNotExist)|^BuildError|^NoReverseMatch|^(ModuleNotFound|Import)Error"
)
_TEST_CLIENT = re.compile(r"-packages/\w+/test(ing|client)?(\.py|/)")
WRONG_TYPE = (TypeError, AttributeError, NameError)
# Raised by Python itself, these mean a slip in the code, and not a complaint about its input.
MISTAKES = (*WRONG_TYPE, IndexError, KeyError, ZeroDivisionError, OverflowError, StopIteration)
_NEVER_EXPECTED = (MemoryError, RecursionError, KeyboardInterrupt, GeneratorExit)


class Abandoned(BaseException):
    """Ends a test that must not go on. Not an Exception, so that few handlers swallow it."""


@dataclass(slots=True, init=False, repr=False, eq=False)  # the executor fills it in as it goes
class Run:
    mask: int
    verdict: int
    error: BaseException | None
    step: int  # index among the case's children of the step that raised
    results: dict[int, Any]  # by the same index
    drives: dict[int, str]  # how each lazy result was made to run
    variables: dict[str, Any]
    fixtures: dict[Node, object]
    refusals: list[Refusal]
    touched: list[tuple[str, bool]]
    trail: list[int]
    acted_at: int  # where in the trail the last step began
    distances: dict[int, float]
    trace: Trace | None
    starved: bool
    timed_out: bool
    seconds: float
    readings: set[Reading]  # of the clock, randomness and the process
    changed: list[Restore]  # the shared state that had to be put back

    @property
    def writable(self) -> bool:
        return self.verdict <= COMPLAINED


def frames_of(error: BaseException | None) -> list[tuple[FrameType, int]]:
    """Each frame that the error passed through and its line there, outermost first."""
    traceback = error.__traceback__ if error else None
    return [(frame, line or 0) for frame, line in walk_tb(traceback)]


def located(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int, str]]:
    """The file, line and function of each."""
    return [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]


def places_of(run: Run) -> list[tuple[str, int, str]]:
    """The file, line and function of each call that led from the case to a refusal or error."""
    if run.refusals and run.refusals[0].frames:
        places = list(run.refusals[0].frames[::-1])
    else:
        places = located(frames_of(run.error))
    first = next((i for i, place in enumerate(places) if place[0].startswith(ENGINE_FILES)), 0)
    return [place for place in places[first:] if not place[0].startswith(ENGINE_FILES)]


def is_engine(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(ENGINE_FILES)


def describe(error: BaseException | None) -> str:
    """The error's message, without running any `__str__` of the subject's."""
    arguments = BaseException.args.__get__(error) if error else ()  # type: ignore[attr-defined]
    return next((str.__str__(a)[:MAX_MESSAGE] for a in arguments if isinstance(a, str)), "")


def underlying(error: BaseException) -> BaseException:
    """What a validator raised, if pydantic has put its own error in the place of that."""
    if type(error).__module__.startswith("pydantic_core") and hasattr(error, "errors"):
        causes = [each.get("ctx", {}).get("error") for each in error.errors()]
        if len(causes) == 1 and isinstance(causes[0], BaseException):
            return causes[0]
    return error


def innermost(error: BaseException) -> TracebackType | None:
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    return traceback


class Judge:
    """Remembers its verdicts: every look at a frame goes through the audit hook."""

    def __init__(self, path: str, is_project_file: Callable[[str], bool], stubs_file: str) -> None:
        self._surroundings = path, is_project_file, stubs_file
        self._verdicts: dict[tuple[type | int, ...], int] = {}

    def __call__(self, error: BaseException) -> int:
        error = underlying(error)
        route: list[type | int] = [type(error)]
        traceback = error.__traceback__
        while traceback:
            route += traceback.tb_lineno, traceback.tb_lasti
            traceback = traceback.tb_next
        key = tuple(route)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = _judge(error, *self._surroundings)
        return verdict


def lacks_set_up(error: BaseException) -> bool:
    """Whether a library's error says that a context, a table, a setting or a login is missing."""
    return type(error) is RuntimeError or bool(_OF_SET_UP.search(type(error).__name__))


def _is_thrown_in(origin: TracebackType) -> bool:
    """The test itself raised it, to see what a context manager or a decorator makes of that."""
    code = origin.tb_frame.f_code
    return (
        code.co_filename == "<test>"
        and "failed" in code.co_consts
        and (code.co_code[origin.tb_lasti] == _RAISE)
    )


def _judge(
    error: BaseException, path: str, is_project_file: Callable[[str], bool], stubs_file: str
) -> int:
    if isinstance(error, _NEVER_EXPECTED):
        return REFUSED
    origin = innermost(error)
    if origin and _is_thrown_in(origin) and not isinstance(error, AssertionError):
        return RAISED
    if origin is None or not any(frame.f_code.co_filename == path for frame, _ in frames_of(error)):
        return CRASHED  # the case failed on its own, before or after the module ran
    code = origin.tb_frame.f_code
    # Jinja puts any error in a template down to a `raise` there.
    by_raise = code.co_code[origin.tb_lasti] == _RAISE and code.co_filename.endswith((".py", ">"))
    if (by_raise and is_project_file(code.co_filename)) or isinstance(error, SystemExit):
        return RAISED
    if isinstance(error, WRONG_TYPE):
        return CRASHED
    if code.co_filename == stubs_file:
        return COMPLAINED
    files = [frame.f_code.co_filename for frame, _ in frames_of(error)]
    if any(map(_TEST_CLIENT.search, files[: files.index(path)])):
        return CRASHED  # its user would see a status of 500, or a traceback
    if lacks_set_up(error):
        return CRASHED
    if isinstance(error, ValueError):
        return CRASHED if _WRONG_SHAPE.search(str(error.args[:1])) else COMPLAINED
    if isinstance(error, OSError):
        return COMPLAINED
    if isinstance(error, StopIteration) or is_engine(origin.tb_frame):
        return CRASHED
    return COMPLAINED if by_raise or not isinstance(error, MISTAKES) else CRASHED
