"""A confined process that runs tests against versions of one file, each in a fork."""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork, Gone
from ...verify.borrowed_tools import borrow
from . import programs
from .messages import ANSWERS, Run, Screen, Setting

START_SECONDS = 30.0  # for pytest and the project's imports


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: Setting) -> None:
    """Each job gets any number of answers, and then `Gone`."""
    sys.path[:0] = order.roots
    is_program = order.cases is not None
    if not is_program:
        borrow("pytest", order.lendable)
    runner = programs if is_program else import_module(".pytest_runs", __package__)
    while isinstance(job := supervisor.receive(Run | Screen), Run | Screen):
        fork = Fork(confinement, supervisor)
        fork.run(partial(runner.run, confinement, scratch, order, job))
        message = None
        while not isinstance(message, Gone):
            message = fork.hear(ANSWERS, START_SECONDS + 2 * job.seconds)
            supervisor.post(message)
