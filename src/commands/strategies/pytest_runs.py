"""In the verifier: runs the chosen tests of each job in a fork, with Hypothesis seeded."""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import hypothesis
import pytest

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...subject.locate import Target, make_importable
from ...subject.shelter import sheltered
from ...verify.harness import StrictHarness, relay, without_project
from ...verify.messages import Finished
from .messages import Job

TEST_SECONDS = 20.0  # a hundred draws take well under one, so this is a hang


def run_jobs(supervisor: Channel, confinement: Confinement, scratch: str, target: Target) -> None:
    make_importable(target)
    with sheltered():
        exec(target.preamble, {})
        import_module(target.module)
    os.chdir(scratch)
    _prepare_hypothesis()
    while isinstance(job := supervisor.receive(Job), Job):
        fork = Fork(confinement, supervisor).run(partial(_run, confinement, scratch, job))
        supervisor.send(relay(fork, supervisor, set(), TEST_SECONDS, TEST_SECONDS) or Finished())


def _prepare_hypothesis() -> None:
    """Its tables of characters take a second to build, and every fork would build them."""
    # Shrinking and explaining a failure would only delay the news of it.
    phases = (hypothesis.Phase.explicit, hypothesis.Phase.generate)
    hypothesis.settings.register_profile("covsearch", database=None, phases=phases)
    hypothesis.settings.load_profile("covsearch")
    hypothesis.given(hypothesis.strategies.from_regex("a.", fullmatch=True))(lambda text: None)()


def _run(confinement: Confinement, scratch: str, job: Job, channel: Channel) -> None:
    folder = Path(f"run_{os.getpid()}").resolve()
    folder.mkdir()
    for name, text in job.files.items():
        (folder / name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(folder))
    os.chdir(folder)
    harness = _Seeded(channel, confinement, scratch)
    harness.job = job
    harness.run(["--tb=no", "--assert=plain", *without_project(str(folder)), job.file])
    channel.send(Finished())


class _Seeded(StrictHarness):
    job: Job

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        by_name = {item.name: item for item in items}
        items[:] = [by_name[name] for name in self.job.tests if name in by_name]
        for item in items:
            hypothesis.seed(self.job.seed)(item.obj)
