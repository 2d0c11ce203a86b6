"""Runs modules on the workers of a Dask cluster. Only this machine's files are written."""

from __future__ import annotations

import asyncio
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from ..campaign.options import RunOptions, survey_privacy
from ..common import output
from ..common.errors import MISSED, UsageError
from ..common.events import Observer
from ..llm_client.tokens import Ledger
from ..sandbox.hosts import Hosts
from ..subject.locate import Target
from .report import Failed, ModuleResult
from .shared import Shared
from .store import archive_path
from .turn import Job, take_turn

CONNECT_SECONDS = 10
LATE_SECONDS = 2.0  # past the run's deadline, a module that has not come back is given up
MAX_RUNS_HOSTED = 2  # on one Dask worker; a run that was killed never closes its hosts
_HOSTS: dict[str, Hosts] = {}  # on a Dask worker, by run


class _Parcel(NamedTuple):
    """What goes to a worker, and what comes back."""

    test_file: bytes
    archive: bytes
    findings: str = ""
    outcome: ModuleResult | Failed | list[Target] | None = None
    said: tuple[tuple[str, str], ...] = ()


class ClusterRunners:
    def __init__(
        self, options: RunOptions, shared: Shared, observer: Observer, deadline: float
    ) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask.\nInstall it: pip install 'covsearch[dask]'."
            ) from None
        try:
            self._client = Client(options.scheduler, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError, asyncio.TimeoutError) as error:  # no OSError on 3.10
            raise UsageError(
                f"There is no Dask scheduler with a worker at {options.scheduler}: {error}.\n"
                "Start `dask scheduler`, and `dask worker` in the project's root."
            ) from None
        self.options, self.shared, self.observer, self.deadline = (
            options,
            shared,
            observer,
            deadline,
        )

    @property
    def count(self) -> int:
        return max(1, sum(self._client.nthreads().values()))  # type: ignore[no-untyped-call]

    def start(self, job: Job, is_alone: bool) -> _Remote:
        options, module = job.options, job.target.module
        file = output.choose_for(
            module, options.output_folder, self.shared.files, options.project
        ).path
        parcel = _Parcel(_content(file), _content(archive_path(options.state_folder, module)))
        model: dict[str, Any] = {"ledger": None}  # it holds a lock, which cannot travel
        if options.model.max_llm_tokens is not None:
            share = job.seconds / (options.budget * self.count)
            model["max_llm_tokens"] = int(share * options.model.max_llm_tokens)
        options = replace(options, model=replace(options.model, **model), jobs=1, seed_source=None)
        ends_at = time.time() + self.deadline - time.monotonic()
        shared = replace(self.shared, files={}, unfinished={})
        arguments = job._replace(options=options, began=None), shared, parcel, ends_at
        errand = _Errand(*arguments, self._client.id)
        # Wrapped, or Dask would take the tuples apart.
        future = self._client.submit(errand, pure=False)
        return _Remote(self, job, future, file, parcel.test_file)

    def relay(self) -> None:
        """What a worker says arrives with its result."""

    def close(self) -> None:
        with suppress(OSError):  # a worker that is lost has taken its hosts with it
            self._client.run(_close_hosts, self._client.id, on_error="ignore")
        self._client.close()  # type: ignore[no-untyped-call]


class _Remote:
    def __init__(
        self, runners: ClusterRunners, job: Job, future: Any, file: Path, sent: bytes
    ) -> None:
        self._runners, self._job, self._future = runners, job, future
        self._file, self._sent = file, sent

    def done(self) -> bool:
        return bool(self._future.done()) or time.monotonic() > self._runners.deadline + LATE_SECONDS

    def result(self) -> ModuleResult | Failed | list[Target]:
        module = self._job.target.module
        try:
            parcel: _Parcel = self._future.result(timeout=0 if not self._future.done() else None)
        except Exception as error:  # whatever the cluster made of a lost or broken worker
            reason = f"{module} did not come back from the cluster: {error!r}"
            return Failed(module, reason, MISSED)
        for how, text in parcel.said:
            getattr(self._runners.observer, how)(text)
        assert parcel.outcome is not None
        is_suite = isinstance(parcel.outcome, ModuleResult)
        return self._keep(parcel.outcome, parcel) if is_suite else parcel.outcome  # type: ignore[arg-type]

    def _keep(self, result: ModuleResult, parcel: _Parcel) -> ModuleResult | Failed:
        options, module = self._job.options, result.module
        state = options.state_folder
        output.make_state_folder(state)
        if parcel.archive:
            output.write_atomically(archive_path(state, module), parcel.archive)
        if result.findings_file:
            stem = result.findings_file.stem
            result.findings_file = output.choose(
                state / "findings", stem, set(), options.project
            ).path
            output.write_test_file(result.findings_file, parcel.findings)
        if result.file:
            result.file = self._file
            if result.changed and _content(self._file) != self._sent:
                return Failed(module, f"{self._file} was edited meanwhile.\nRun again.", MISSED)
            if result.changed:
                output.write_atomically(self._file, parcel.test_file)
            output.place_guard(self._file.parent, result.suite.text)
        if self._job.target.file:
            result.source, result.import_root = (
                Path(self._job.target.file),
                Path(self._job.target.roots[0]),
            )
        return result


class _Notes(Observer):
    def __init__(self) -> None:
        self.said: list[tuple[str, str]] = []

    def notice(self, text: str) -> None:
        self.said.append(("notice", text))

    def warning(self, text: str) -> None:
        self.said.append(("warning", text))


class _Errand:
    """Runs on a Dask worker, which supervises confined processes just as this machine would."""

    def __init__(self, job: Job, shared: Shared, parcel: _Parcel, ends_at: float, run: str) -> None:
        self._job, self._shared, self._parcel, self._ends_at = job, shared, parcel, ends_at
        self._run = run

    def __call__(self) -> _Parcel:
        job, notes = self._job, _Notes()
        options, target = job.options, job.target
        project = options.project if options.project.is_dir() else Path.cwd()
        if project != options.project:
            moved = (root.replace(str(options.project), str(project), 1) for root in target.roots)
            target = target._replace(roots=tuple(moved), file=None)
        with tempfile.TemporaryDirectory(prefix="covsearch-") as mirror:
            model = replace(options.model, ledger=Ledger())
            options = replace(options, project=project, mirror=Path(mirror), model=model)
            survey_privacy(options)
            file = options.output_folder / f"{output.test_file_stem(target.module)}.py"
            archive = archive_path(options.state_folder, target.module)
            for path, content in ((file, self._parcel.test_file), (archive, self._parcel.archive)):
                if content:
                    output.write_atomically(path, content)
            seconds = min(job.seconds, self._ends_at - time.time())
            job = Job(options, target, seconds)
            hosts = _HOSTS.setdefault(self._run, Hosts(os.cpu_count() or 1))
            for run in list(_HOSTS)[:-MAX_RUNS_HOSTED]:
                _close_hosts(run)
            outcome = take_turn(job, self._shared, notes, Event(), hosts)
            found = getattr(outcome, "findings_file", None)
            findings = output.read_test_file(found) if found else ""
            return _Parcel(_content(file), _content(archive), findings, outcome, tuple(notes.said))


def _close_hosts(run: str) -> None:
    if hosts := _HOSTS.pop(run, None):
        hosts.close()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
