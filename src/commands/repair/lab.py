"""A confined process that runs tests against versions of one file, each in a fork."""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module

from ...sandbox.channel import Channel, Message
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from ...verify.borrowed_tools import borrow
from . import programs


def serve(supervisor: Channel, confinement: Confinement, setting: Message) -> None:
    """Each order gets any number of answers, and then `end`."""
    sys.path[:0] = setting["roots"]
    is_program = setting["cases"] is not None
    if not is_program:
        borrow("pytest", setting["lendable"])
    runner = programs if is_program else import_module(".pytest_runs", __package__)
    while order := supervisor.receive():
        _relay(confinement, supervisor, partial(runner.run, confinement, setting, order), order)


def _relay(
    confinement: Confinement, supervisor: Channel, job: partial[None], order: Message
) -> None:
    fork = Fork(confinement, supervisor).run(job)
    while message := fork.channel.receive(order["patience"]):
        supervisor.forward(message)
    fork.end()
    supervisor.send("end")
