"""A verifier: a fresh confined process that runs real pytest, with no probes in the subject."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from ..sandbox.channel import Channel, Message
from ..sandbox.confinement import Confinement
from ..subject.locate import Target, make_importable
from .borrowed_tools import borrow
from .clock import move_clock
from .measure import Meter

PYTEST_ARGUMENTS = (
    *("-q", "--tb=line", "--no-header", "-o", "addopts=", "-o", "log_file="),
    # These write to the project, reorder tests, or reseed `random` and so hide what varies.
    *("-p", "no:cacheprovider", "-p", "no:randomly", "-p", "no:random_order"),
    *("-o", "required_plugins=", "-o", "strict_config=false"),
    *("-W", "ignore::pytest.PytestConfigWarning", "-p", f"{__package__}.import_mode"),
    *("-p", f"{__package__}.odd_paths"),
)


def serve(supervisor: Channel, confinement: Confinement, order: Message) -> None:
    borrow("pytest", order["lendable"])
    plugin = import_module(".pytest_plugin", __package__)
    if order["clock"]:
        move_clock(order["clock"])
    meter = None
    if order["measure"]:
        borrow("coverage", order["lendable"])
        meter = Meter(order["path"])
    make_importable(Target(order["module"], tuple(order["roots"])))
    arguments = [*PYTEST_ARGUMENTS, f"--basetemp={order['scratch']}/pytest", order["anchor"]]
    if meter:  # the other runs keep pytest's import hook, which a subject's imports can upset
        arguments.append("--assert=plain")
    if order["bare"]:
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        arguments += ["--noconftest", "-c", os.devnull, f"--rootdir={order['anchor']}"]
    sys.argv[1:] = [] if meter else ["tests", "--verbose"]  # no test may depend on these
    plugin.run(arguments, supervisor, confinement, meter, order)
    sys.stdout.flush()  # pytest returns only if it could not start, and has printed why
    sys.stderr.flush()
