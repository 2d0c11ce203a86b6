"""The supervisor's side of the lab: says how a version of the file fares against its tests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from ...campaign.pool import POLL_SECONDS
from ...common.errors import UsageError
from ...sandbox.channel import Message
from ...sandbox.process import Process
from ...verify.borrowed_tools import lendable
from .edits import Edit
from .watching import PASSED, RUNTIME_ERROR

START_SECONDS = 30.0  # for pytest and the project's imports


class Result(NamedTuple):
    name: str
    outcome: str
    lines: Sequence[int] = ()
    detail: str = ""
    seconds: float = 0.0
    raised_at: int = 0

    @property
    def passed(self) -> bool:
        return self.outcome == PASSED


def all_pass(results: Sequence[Result]) -> bool:
    return bool(results) and all(result.passed for result in results)


class Oracle:
    """For a module and pytest `tests`, or for a program and its `cases` of input and output."""

    def __init__(
        self,
        python: str,
        project: str,
        *,
        path: str = "",
        roots: Sequence[str] = (),
        tests: Sequence[str] = (),
        cases: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        self.python = python
        self.swaps_code = cases is None  # so `screen` does not see edits outside functions
        self._start = partial(Process, python, "commands.repair.lab", project, hash_seed=0)
        self._setting = {"project": project, "path": os.path.realpath(path), "roots": roots}
        self._setting |= {"tests": tests, "cases": cases, "lendable": lendable()}  # type: ignore[dict-item]
        self._process: Process | None = None
        self.output = ""  # the end of what the last run printed, if it gave no result

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def run(
        self,
        source: str,
        seconds: float,
        deadline: float,
        watched: bool = False,
        until_failure: bool = False,
    ) -> list[Result]:
        """`seconds` are for each test. One that never reports, as after a crash, has failed."""
        results: dict[str, Result] = {}
        order = {"source": source, "watched": watched, "until_failure": until_failure}
        for message in self._ask("run", deadline, seconds=seconds, **order):
            if message["kind"] == "collected":
                results |= {name: Result(name, RUNTIME_ERROR) for name in message["names"]}
            elif message["kind"] == "result":
                results[message["name"]] = Result(
                    **{k: v for k, v in message.items() if k in Result._fields}
                )
        cases = self._setting["cases"] or ()
        lost = [Result(str(n), RUNTIME_ERROR) for n in range(len(results), len(cases))]
        self.output = self._process.output() if self._process and not results else ""
        return [*results.values(), *lost]

    def screen(
        self,
        source: str,
        edits: Sequence[Edit],
        tests: Sequence[str],
        seconds: float,
        deadline: float,
    ) -> list[Edit]:
        """Those of the edits that pass these tests."""
        order = {"source": source, "edits": [edit[:3] for edit in edits], "tests": tests}
        answers = self._ask("screen", deadline, seconds=seconds, **order)
        return [edits[each["index"]] for each in answers if each.get("passes")]

    def _ask(self, kind: str, deadline: float, **order: Any) -> Iterator[Message]:
        if self._process is None:
            self._process = self._start()
            self._process.channel.post("setting", scratch=self._process.scratch, **self._setting)
        channel = self._process.channel
        channel.post(kind, patience=START_SECONDS + 2 * order["seconds"], **order)
        while monotonic() < deadline:
            message = channel.receive(POLL_SECONDS)
            if message and message["kind"] == "end":
                return
            if message:
                yield message
            elif channel.ended:
                said = (self._process.output().splitlines() or ["it exited"])[-1]
                raise UsageError(f"The tests cannot be run: {said}.\nCheck --python.")
        self.close()  # it is in the middle of something
