"""The supervisor's side of the verifiers: they warm up during the search, then run each text."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import TypeVar

from ..common.output import nearest_existing, shared_modules
from ..sandbox.channel import Error, wait
from ..sandbox.hosts import Guest, Hosts
from ..sandbox.process import POLL_SECONDS, Process
from ..subject.locate import Target
from .borrowed_tools import lendable
from .counting import counting_of
from .measure import Figures
from .messages import (
    RESULTS,
    Broken,
    Conduct,
    Failure,
    Finished,
    Job,
    Ready,
    Start,
    Tested,
    Variant,
    last_error,
    package_folder,
)
from .opening import common_part, opening_for

STARTUP_SECONDS = 20.0  # beyond the import itself, for a conftest.py that does a lot
SILENCE_SECONDS = 60.0  # a verifier limits its forks itself, so this only catches its own hang
_DAY, _HOUR = 86_400, 3_600
_Process = TypeVar("_Process", bound=Process)


def _zone(name: str, spelled_out: str) -> str:
    """By its name where the system knows it, since a project may read TZ and check it."""
    return name if os.path.exists(f"/usr/share/zoneinfo/{name}") else spelled_out


# The first is what the user will run. The first two are required.
VARIANTS = (
    Variant(1, "file", measure=True),
    Variant(2, "reversed", _zone("Pacific/Chatham", "AAA-13:45"), 400 * _DAY + 7 * _HOUR + 811),
    Variant(3, "shuffled", _zone("Pacific/Pago_Pago", "BBB+11"), 1_000 * _DAY + 15 * _HOUR + 1_789),
    Variant(4, "shuffled", "UTC", 555 * _DAY + 11 * _HOUR + 2_417),
)
REQUIRED = 2


@dataclass
class Run:
    """What one verifier made of one text."""

    variant: Variant
    results: dict[str, list[Failure]] = field(default_factory=dict)
    figures: Figures | None = None
    broken: str | None = None  # why the file as a whole could not be run
    unloaded: Sequence[Failure] = ()
    conduct: Conduct = field(default_factory=Conduct)
    over: bool = False


@dataclass
class Verifier:
    variant: Variant
    process: Process
    cpu_seconds: float | None = None  # what its start cost, once it is ready
    failure: str | None = None

    @property
    def is_starting(self) -> bool:
        return self.cpu_seconds is None and self.failure is None


class Verifiers:
    def __init__(
        self, python: str, project: str, target: Target, path: str, file: Path, limit: float
    ) -> None:
        self.members: list[Verifier] = []
        self.bare = False  # without the project's conftest.py, settings and plugins
        self.by_test = False  # whether to measure which test runs each line, which is slower
        self.hosts: Hosts | None = None
        self._variants: Sequence[Variant] = VARIANTS
        self.most = len(VARIANTS)
        self.place = Path(project), file  # which say whose settings format the file
        self._python = python
        self._project = project
        self.preamble = opening_for(target, file.parent, project)
        self._limit = limit + STARTUP_SECONDS
        importable = Target(
            target.module,
            (*target.roots, *target.needed),
            preamble=target.preamble,
            overlay=target.overlay,
            conftests=target.conftests,
        )
        anchor = str(nearest_existing(file.parent))
        tools = lendable(), shared_modules(file.parent), counting_of(Path(project))
        self._order = Start(VARIANTS[0], importable, path, str(file), anchor, False, *tools)

    def use_for_draws(self) -> None:
        """Hypothesis varies its tests itself, and measuring would slow them. One will do."""
        self._variants, self._order = VARIANTS[1:2], self._order._replace(draws=True)

    def grow(self, count: int) -> None:
        for variant in self._variants[len(self.members) : min(count, self.most)]:
            self.members.append(Verifier(variant, self._start(variant, self.hosts)))

    def restart_bare(self) -> None:
        self.close()
        self.bare = True
        self.grow(REQUIRED)

    def close(self) -> None:
        while self.members:
            self.members.pop().process.close()

    def poll(self, timeout: float = 0.0) -> None:
        """Note which verifiers have become ready, or have failed to."""
        starting = [member for member in self.members if member.is_starting]
        wait([member.process.channel for member in starting], timeout)
        for member in starting:
            process = member.process
            for message in process.arrived():
                if isinstance(message, Ready):
                    member.cpu_seconds = message.cpu_seconds
                else:
                    member.failure = _reason(message)
            if member.is_starting and process.has_ended:
                member.failure = last_error(process.output())
            elif member.is_starting and monotonic() > process.started + self._limit:
                member.failure = "pytest did not start in time"
            if member.failure and process.has_ended and isinstance(process, Guest):
                process.close()  # its host may be to blame
                member.process, member.failure = self._start(member.variant, None), None

    def run(self, members: list[Verifier], job: Job, tick: Callable[[], None]) -> list[Run]:
        """Run one text in each of these verifiers, side by side."""
        runs = [Run(member.variant) for member in members]
        for member in members:
            member.process.post(job._replace(by_test=self.by_test))
        heard = monotonic()
        while waiting := [pair for pair in zip(members, runs, strict=True) if not pair[1].over]:
            wait([member.process.channel for member, _ in waiting], POLL_SECONDS)
            for member, run in waiting:
                for message in member.process.arrived():
                    heard = monotonic()
                    _note(run, message)
                is_lost = member.process.has_ended or monotonic() - heard > SILENCE_SECONDS
                if is_lost and not run.over:
                    run.broken = member.failure = "the verifier died"
                    run.over = True
            tick()
        return runs

    def _start(self, variant: Variant, hosts: Hosts | None) -> Process:
        path = f"/absent-{variant.hash_seed}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        where = self._python, "verify.verifier", self._project, Ready | RESULTS
        environment = {"TZ": variant.time_zone, "PATH": path} if variant.time_zone else None

        def begin(kind: type[_Process]) -> _Process:
            return kind(
                *where, hash_seed=variant.hash_seed, environment=environment, keeps_credentials=True
            )

        order = self._order._replace(variant=variant, bare=self.bare)
        process: Process
        if hosts:
            common, target = common_part(order.target)
            order = order._replace(common=common, target=target)
            top = package_folder(order)
            kind = where, variant, self.bare, order.anchor, target.roots, top, common
            process = hosts.guest(kind, lambda: begin(Guest))
        else:
            process = begin(Process)
        process.post(order)
        return process


def _note(run: Run, message: object) -> None:
    if isinstance(message, Tested):
        run.results[message.test] = message.failures
        return
    run.over = True
    if isinstance(message, Finished):
        run.figures, run.unloaded, run.conduct = message
    else:
        run.broken = _reason(message)


def _reason(message: object) -> str:
    return message[0].strip() if isinstance(message, Broken | Error) else repr(message)
