"""A confined process that imports the subject, and studies each callable in a fork."""

from __future__ import annotations

import gc
import os
from functools import partial
from time import monotonic

from ...execution.executor import Executor
from ...execution.interception import prepare_process
from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork, Gone
from ...subject.catalogue import Catalogue
from ...subject.load import load
from ...subject.locate import Target, make_importable
from .callees import chosen_targets
from .gathering import Gatherer
from .messages import Examine, Gather, Gathered, Ready, Start, Unable
from .plan import Plan
from .study import NoStrategy, Study

OVERRUN_SECONDS = 3.0  # a study keeps its own time, so this far past it is a hang in C code


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: Start) -> None:
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
    _Lab(supervisor, confinement, scratch, order.target).run()


class _Lab:
    def __init__(
        self, supervisor: Channel, confinement: Confinement, scratch: str, target: Target
    ) -> None:
        prepare_process()
        make_importable(target)
        subject = load(target)
        self._supervisor = supervisor
        self._confinement = confinement
        self._catalogue = Catalogue(subject)
        self._executor = Executor(subject, confinement, scratch)
        self._targets = chosen_targets(self._catalogue, target.only)
        gc.freeze()

    def run(self) -> None:
        """Every order gets exactly one answer."""
        supervisor = self._supervisor
        supervisor.send(Ready(list(self._targets)))
        while order := supervisor.receive(Gather | Examine):
            answer: object = order  # an Error, if it holds a case that is malformed
            if isinstance(order, Gather | Examine):
                fork, seconds = Fork(self._confinement, supervisor), order.seconds + OVERRUN_SECONDS
                answer = fork.answer(partial(self._do, order), Gathered | Plan | Unable, seconds)
            if isinstance(answer, Gone):
                how = "hung" if answer.has_hung else f"ended the process, which {answer.how}"
                answer = Unable(f"a call of it {how}")
            supervisor.post(answer)

    def _do(self, order: Gather | Examine) -> Gathered | Plan | Unable:
        self._executor.enter()
        return self._gather(order) if isinstance(order, Gather) else self._study(order)

    def _gather(self, order: Gather) -> Gathered:
        gatherer = Gatherer(self._targets, self._executor)
        for case in order.cases:
            gatherer.read(case)
        deadline = monotonic() + order.seconds
        for case in order.watched:
            if monotonic() < deadline:
                gatherer.watch(case)
        return Gathered(gatherer.calls)

    def _study(self, order: Examine) -> Plan | Unable:
        target = self._targets[order.name]
        study = Study(target, self._catalogue, self._executor, order.seed, order.seconds)
        try:
            return study.plan(order.calls, order.proposed, order.cautious)
        except NoStrategy as reason:
            return Unable(str(reason))
