"""A confined process that runs the written files under real pytest and Hypothesis."""

from __future__ import annotations

import os

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...verify.borrowed_tools import borrow
from .messages import Ready, Start, Unable


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: Start) -> None:
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(scratch, ".hypothesis")
    try:
        borrow("pytest", order.lendable)
        borrow("hypothesis", order.lendable)
    except ImportError as error:
        supervisor.send(Unable(str(error)))
        return
    supervisor.send(Ready())
    from .pytest_runs import run_jobs

    run_jobs(supervisor, confinement, scratch, order.target)
