"""The supervisor's side of the lab: says how a version of the file fares against its tests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ...common.errors import UsageError
from ...sandbox.forks import Gone
from ...sandbox.process import Process
from ...verify.borrowed_tools import lendable
from .edits import Edit
from .messages import ANSWERS, Collected, Example, Run, Screen, Screened, Setting
from .messages import Result as Result
from .watching import RUNTIME_ERROR

_ENTRY = "commands.repair.lab"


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
        cases: Sequence[Example] | None = None,
    ) -> None:
        self.python = python
        self.swaps_code = cases is None  # so `screen` does not see edits outside functions
        self._project = project
        self._setting = Setting(os.path.realpath(path), roots, tests, cases, lendable())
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
        for message in self._ask(Run(source, seconds, watched, until_failure), deadline):
            if isinstance(message, Collected):
                results |= {name: Result(name, RUNTIME_ERROR) for name in message.names}
            elif isinstance(message, Result):
                results[message.name] = message
        cases = self._setting.cases or ()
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
        answers = self._ask(Screen(source, seconds, [edit[:3] for edit in edits], tests), deadline)
        return [edits[each.edit] for each in answers if isinstance(each, Screened) and each.passes]

    def _ask(self, job: Run | Screen, deadline: float) -> Iterator[object]:
        if self._process is None:
            self._process = Process(
                self.python,
                _ENTRY,
                self._project,
                ANSWERS | Gone,
                hash_seed=0,
                keeps_credentials=True,
            )
            self._process.post(self._setting)
        self._process.post(job)
        for message in self._process.listen(deadline):
            if isinstance(message, Gone):
                return
            yield message
        if self._process.has_ended:
            said = (self._process.output().splitlines() or ["it exited"])[-1]
            raise UsageError(f"The tests cannot be run: {said}.\nCheck --python.")
        self.close()  # it is in the middle of something
