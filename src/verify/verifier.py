"""A verifier: a fresh confined process that runs real pytest, with no probes in the subject."""

from __future__ import annotations

import sys

from ..sandbox.channel import Channel
from ..sandbox.confinement import Confinement
from .borrowed_tools import borrow
from .messages import RunFiles, Start


def serve(
    supervisor: Channel, confinement: Confinement, scratch: str, order: Start | RunFiles
) -> None:
    borrow("pytest", order.lendable)
    if isinstance(order, RunFiles):  # both import pytest, so neither can be imported earlier
        from .file_runs import run_files

        run_files(supervisor, confinement, scratch, order)
    else:
        from .text_runs import run_texts

        run_texts(supervisor, confinement, scratch, order)
    sys.stdout.flush()  # if pytest could not start, it has printed why
    sys.stderr.flush()
