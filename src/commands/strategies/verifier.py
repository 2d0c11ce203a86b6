"""A confined process that runs the written files under real pytest and Hypothesis."""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ...sandbox.channel import Channel, Message
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...subject.locate import decode_target, make_importable
from ...subject.shelter import sheltered
from ...verify.borrowed_tools import borrow

TEST_SECONDS = 20.0  # a hundred draws take well under one, so this is a hang
MAX_REASON_CHARACTERS = 300


def serve(supervisor: Channel, confinement: Confinement, order: Message) -> None:
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(order["scratch"], ".hypothesis")
    try:
        borrow("pytest", order["lendable"])
        borrow("hypothesis", order["lendable"])
    except ImportError as error:
        supervisor.send("lacking", reason=str(error))
        return
    supervisor.send("equipped")
    target = decode_target(order["target"])
    make_importable(target)
    with sheltered():
        exec(target.preamble, {})
        import_module(target.module)
    os.chdir(order["scratch"])
    _prepare_hypothesis()
    while job := supervisor.receive():
        _watch(Fork(confinement, supervisor).run(partial(_run, confinement, job)), supervisor)


def _prepare_hypothesis() -> None:
    """Its tables of characters take a second to build, and every fork would build them."""
    hypothesis = import_module("hypothesis")
    # Shrinking and explaining a failure would only delay the news of it.
    phases = (hypothesis.Phase.explicit, hypothesis.Phase.generate)
    hypothesis.settings.register_profile("covsearch", database=None, phases=phases)
    hypothesis.settings.load_profile("covsearch")
    hypothesis.given(hypothesis.strategies.from_regex("a.", fullmatch=True))(lambda text: None)()


def _watch(fork: Fork, supervisor: Channel) -> None:
    """Pass on the results. Each job ends with `finished`, even if a test ended its process."""
    test = None
    while message := fork.channel.receive(TEST_SECONDS):
        test = message["test"] if message["kind"] == "running" else None
        if test is None:
            supervisor.forward(message)
    fork.end()
    if test:
        supervisor.post("result", test=test, failure="it hung or ended its process")
    supervisor.send("finished")


def _run(confinement: Confinement, job: Message, channel: Channel) -> None:
    folder = Path(f"run_{os.getpid()}").resolve()
    folder.mkdir()
    for name, text in job["files"].items():
        (folder / name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(folder))
    os.chdir(folder)
    arguments = ["-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "--noconftest"]
    arguments += ["-c", os.devnull, f"--rootdir={folder}", job["file"]]
    import_module("pytest").main(arguments, plugins=[_Plugin(confinement, job, channel)])


class _Plugin:
    def __init__(self, confinement: Confinement, job: Message, channel: Channel) -> None:
        self._confinement = confinement
        self._job = job
        self._channel = channel

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._channel.send("broken", reason=report.longreprtext)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        order = {name: index for index, name in enumerate(self._job["tests"])}
        items[:] = sorted((i for i in items if i.name in order), key=lambda i: order[i.name])

    def pytest_runtest_setup(self, item: Any) -> None:
        import_module("hypothesis").seed(self._job["seed"])(item.obj)
        self._confinement.take_refusals()
        self._channel.send("running", test=item.name)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when == "call" or call.excinfo:
            refusals = [
                f"it was refused {each.detail}" for each in self._confinement.take_refusals()
            ]
            failure = call.excinfo.exconly() if call.excinfo else next(iter(refusals), "")
            self._channel.send("result", test=item.name, failure=failure[:MAX_REASON_CHARACTERS])
