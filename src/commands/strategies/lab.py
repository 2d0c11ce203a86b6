"""A confined process that imports the subject, and studies each callable in a fork."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from functools import partial
from time import monotonic

from ...execution.executor import Executor
from ...execution.interception import prepare_process
from ...sandbox.channel import Channel, Message
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...subject.catalogue import Catalogue
from ...subject.load import load
from ...subject.locate import decode_target, make_importable
from ...testcase.codec import decode_node, encode_node
from . import plan
from .callees import chosen_targets
from .gathering import Gatherer
from .study import NoStrategy, Study

OVERRUN_SECONDS = 3.0  # a study keeps its own time, so this far past it is a hang in C code


def serve(supervisor: Channel, confinement: Confinement, order: Message) -> None:
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
    _Lab(supervisor, confinement, order).run()


class _Lab:
    def __init__(self, supervisor: Channel, confinement: Confinement, order: Message) -> None:
        target = decode_target(order["target"])
        prepare_process()
        make_importable(target)
        subject = load(target)
        self._supervisor = supervisor
        self._confinement = confinement
        self._catalogue = Catalogue(subject)
        self._executor = Executor(subject, confinement, order["scratch"])
        self._targets = chosen_targets(self._catalogue, target.only)
        gc.freeze()

    def run(self) -> None:
        """Every order gets exactly one answer."""
        self._supervisor.send("ready", names=list(self._targets))
        jobs: dict[str, Callable[[Message], Message]] = {
            "gather": self._gather,
            "study": self._study,
        }
        while order := self._supervisor.receive():
            fork = Fork(self._confinement, self._supervisor).run(partial(self._do, jobs, order))
            answer = fork.channel.receive(order["seconds"] + OVERRUN_SECONDS)
            has_hung = not fork.channel.ended
            how = fork.end()
            how = "hung" if has_hung else f"ended the process, which {how}"
            self._supervisor.forward(answer or {"kind": "none", "reason": f"a call of it {how}"})

    def _do(
        self, jobs: dict[str, Callable[[Message], Message]], order: Message, channel: Channel
    ) -> None:
        self._executor.enter()
        answer = jobs[order["kind"]](order)
        channel.send(answer.pop("kind"), **answer)

    def _gather(self, order: Message) -> Message:
        gatherer = Gatherer(self._targets, self._executor)
        for case in map(decode_node, order["cases"]):
            gatherer.read(case)
        deadline = monotonic() + order["seconds"]
        for case in map(decode_node, order["watched"]):
            if monotonic() < deadline:
                gatherer.watch(case)
        calls = {
            name: [{slot: encode_node(value) for slot, value in bound.items()} for bound in found]
            for name, found in gatherer.calls.items()
        }
        return {"kind": "calls", "calls": calls}

    def _study(self, order: Message) -> Message:
        calls = [{slot: decode_node(v) for slot, v in bound.items()} for bound in order["calls"]]
        target = self._targets[order["name"]]
        study = Study(target, self._catalogue, self._executor, order["seed"], order["seconds"])
        try:
            made = study.plan(calls, order["proposed"], order["cautious"])
        except NoStrategy as reason:
            return {"kind": "none", "reason": str(reason)}
        return {"kind": "plan", "plan": plan.encode(made)}
