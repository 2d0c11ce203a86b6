"""A nursery: a confined pytest that has collected the authored tests, and runs them on demand.

The module has both our probes and our mutants in it. A fork does the work, and another takes over
whenever a test or a mutant ends it.
"""

from __future__ import annotations

import os
import sys

from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from ..verify.borrowed_tools import borrow
from .messages import Order


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: Order) -> None:
    borrow("pytest", order.lendable)
    from .session import run_session  # it imports pytest

    run_session(supervisor, confinement, scratch, order)
    sys.stdout.flush()  # if pytest could not start, it has printed why
    sys.stderr.flush()
    os._exit(0)
