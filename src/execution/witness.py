"""Runs a case on one version of a module, and notes all that its caller could see."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..sandbox.confinement import Confinement
from ..subject.loaded import Subject
from ..subject.overlay import NotThere
from ..subject.project import Project
from ..subject.references import lookup, reference_to
from ..testcase import nodes
from ..testcase.nodes import Node
from . import doubles, outcome
from .builder import Builder
from .executor import PLAIN, Executor
from .outcome import Run
from .portraits import HOLE, Painter, Portrait, contrast

ENDLESS, RAISES, RETURNS = "does not end", "raises", "returns"
MAX_FILE_BYTES = 1 << 16
_MISSING = object()
_OF_LIBRARIES = DeprecationWarning, ResourceWarning  # which Python does not show to users


class Behaviour(NamedTuple):
    """Of one run. It holds nothing of the project's, so another process can read it."""

    aspects: dict[str, Portrait]  # such as RETURNS, or a variable's name
    calls: dict[int, set[str]]  # the arguments that each stub got, by its place in the case
    verdict: int
    step: int
    error: str = ""  # the reference of its class
    is_wrong_type: bool = False
    is_outside: bool = False  # the error never entered the project
    is_void: bool = False  # it was refused something, or met a name that its version lacks

    @property
    def is_endless(self) -> bool:
        return ENDLESS in self.aspects


class Departure(NamedTuple):
    """How the new version's behaviour differs from the old's."""

    aspect: str
    place: str  # with HOLE for the aspect's whole value
    old: str
    new: str


def departure(old: Behaviour, new: Behaviour) -> Departure | None:
    first, second = next(iter(old.aspects), ""), next(iter(new.aspects), "")
    if first != second:
        said = (f"{a} {b.aspects[a].text}".strip() for a, b in ((first, old), (second, new)))
        return Departure("", HOLE, *said)
    if first == RAISES and old.error == new.error and old.verdict != new.verdict:
        return None  # one of the two messages is Python's own
    for aspect, portrait in old.aspects.items():
        if aspect in new.aspects and (found := contrast(portrait, new.aspects[aspect])):
            return Departure(aspect, *found)
    # How often, and in what order, is the module's own business.
    for stub in old.calls.keys() & new.calls.keys():
        before, now = old.calls[stub] - new.calls[stub], new.calls[stub] - old.calls[stub]
        if before and now:
            return Departure("calls a mock with", HOLE, min(before), min(now))
    return None


class _Recording(Builder):
    """Keeps the arguments of the latest call, which that call may change, and each stub."""

    passed: Sequence[object] = ()
    stubs: list[doubles.Stub]

    def _call(self, node: Node) -> object:
        function, *arguments = (self.build(c) for c in node[2] if c[0] != nodes.KEYWORD)
        keywords = self._attributes(tuple(c for c in node[2] if c[0] == nodes.KEYWORD))
        self.passed = [*arguments, *keywords.values()]
        return function(*arguments, **keywords)

    def _stub(self, node: Node) -> doubles.Stub:
        stub = super()._stub(node)
        stub.received = []
        self.stubs.append(stub)
        return stub


class Witness(Executor):
    def __init__(self, subject: Subject, confinement: Confinement, scratch: str) -> None:
        super().__init__(subject, confinement, scratch)
        self._project = Project(subject)
        self._builder = self._recording = _Recording(self._is_own_code)
        self._recording.overridden, self._recording.stubs = self.world.isolation.keys, []

    def behaviour(
        self, case: Node, fuel: int, is_wanted: Callable[[Run], bool] = lambda run: True
    ) -> tuple[Run, Behaviour]:
        aspects: dict[str, Portrait] = {}
        calls: dict[int, set[str]] = {}
        self._recording.passed, self._recording.stubs = (), []

        def look(run: Run) -> None:
            if is_wanted(run):
                with suppress(Exception):  # a `__repr__` or a property of the subject's
                    self._describe(
                        case,
                        run,
                        aspects,
                        calls,
                        [
                            str(each.message)
                            for each in warned
                            if each.category not in _OF_LIBRARIES
                        ],
                    )

        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            run = Executor.run(self, case, PLAIN, fuel, inspect=look)
        is_void = bool(run.refusals) or isinstance(run.error, NotThere) or not aspects
        seen = Behaviour(aspects, calls, run.verdict, run.step, is_void=is_void)
        if run.error is None:
            return run, seen
        files = (frame.f_code.co_filename for frame, _ in outcome.frames_of(run.error))
        return run, seen._replace(
            error=reference_to(type(run.error)) or "",
            is_wrong_type=isinstance(run.error, outcome.WRONG_TYPE),
            is_outside=not any(map(self._project.has_file, files)),
        )

    def surface(self, names: Sequence[str]) -> dict[str, Portrait | inspect.Signature | None]:
        """What each of those names in the module is, if it is there. None is for a class."""
        found: dict[str, Portrait | inspect.Signature | None] = {}
        painter = Painter(self._project.has_module)
        for name in names:
            owner, _, last = name.rpartition(".")
            holder = lookup(self.subject.module, owner) if owner else self.subject.module
            member = inspect.getattr_static(holder, last, _MISSING)
            with suppress(Exception):  # a descriptor may want an instance
                value = getattr(holder, last, member)
                if value is _MISSING or (owner and member is vars(object).get(last, _MISSING)):
                    continue
                found[name] = None
                if inspect.isroutine(value):
                    found[name] = _plain_signature(value, painter)
                elif not (isinstance(value, type | property) or inspect.ismodule(value)):
                    found[name] = painter.paint(value)
        return found

    def _describe(
        self,
        case: Node,
        run: Run,
        seen: dict[str, Portrait],
        calls: dict[int, set[str]],
        warned: list[str],
    ) -> None:
        if run.starved or run.timed_out or isinstance(run.error, RecursionError | MemoryError):
            seen[ENDLESS] = Portrait("")
            return
        paint = Painter(self._project.has_module).paint
        if run.error is not None:
            said = outcome.describe(run.error) if run.verdict == outcome.RAISED else ""
            seen[RAISES] = Portrait(type(run.error).__name__ + f"({paint(said).text})" * bool(said))
            return
        result = run.results.get(len(case.parts) - 1)
        seen[RETURNS] = paint(result)
        for name, value in run.variables.items():
            if name.isidentifier() and name[0] != "_" and value is not result:
                seen[name] = paint(value)
        seen["arguments"] = paint(list(self._recording.passed))
        seen["prints"] = paint(self.world.printed[0].decode(errors="replace"))
        seen["warns"] = paint(set(warned))
        written = (path for path, is_write in run.touched if is_write and path[:1] != "/")
        seen["writes"] = paint({path: _content(path) for path in written})
        for number, stub in enumerate(self._recording.stubs):
            for given, options in stub.received or ():
                texts = [paint(each).text for each in given]
                texts += sorted(f"{name}={paint(each).text}" for name, each in options.items())
                calls.setdefault(number, set()).add(f"({', '.join(texts)})")


def _plain_signature(function: Callable[..., object], painter: Painter) -> inspect.Signature:
    """With each default as its text, and no annotation."""
    return inspect.Signature(
        [
            inspect.Parameter(
                each.name,
                each.kind,
                default=each.empty
                if each.default is each.empty
                else painter.paint(each.default).text,
            )
            for each in inspect.signature(function).parameters.values()
        ]
    )


def _content(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES)
    return None
