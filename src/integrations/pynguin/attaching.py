"""The plug-in for an algorithm in the caller's process.

The feeder gets a process of its own, since Pynguin forks this one and its tests patch it.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...api_types import Error
from ...campaign.options import RunOptions, find_python
from ...common.errors import ModelSetupError, UsageError
from ...common.events import Observer
from ...llm_client.options import model_options
from ...search.link import HIGHEST_RUNG
from . import release
from .mailbox import Mailbox

STOP_SECONDS = 10.0  # the feeder needs a moment to end its workers and remove their folders


@contextmanager
def attached(
    algorithm: Any, named: dict[str, str | None], mocks: str, python: str | None
) -> Iterator[None]:
    """`named` holds the options that name a model."""
    if problem := release.problem():
        raise Error(problem)
    from pynguin import configuration

    from .plugin import Plugin, is_supported

    if not is_supported(algorithm):
        raise Error(f"The plug-in seeds DynaMOSA and MOSA, not {type(algorithm).__name__}.")
    if mocks not in HIGHEST_RUNG:
        raise Error(f"mocks must be one of {', '.join(HIGHEST_RUNG)}.")
    config = configuration.configuration
    root = os.path.abspath(config.project_path)
    try:
        python = find_python(python or sys.executable, _options(root, named, mocks).project)
    except (UsageError, ModelSetupError) as error:
        raise Error(str(error)) from None
    with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
        mailbox = Mailbox(folder)
        order = [folder, config.module_name, root, python, named, mocks, config.seeding.seed]
        feeder = subprocess.Popen(
            [sys.executable, "-m", __name__, json.dumps(order)],
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the caller, who then stops it in order
        )
        try:
            algorithm.add_search_observer(Plugin(algorithm, mailbox))
            yield
        finally:
            mailbox.ask_to_stop()
            with suppress(subprocess.TimeoutExpired):
                feeder.wait(STOP_SECONDS)
            feeder.kill()
            feeder.wait()


def _options(root: str, named: dict[str, str | None], mocks: str, seed: int = 0) -> RunOptions:
    chosen = model_options(Namespace(**named), Path(root))
    return RunOptions((), mocks=mocks, seed=seed, model=chosen)


class _Warnings(Observer):
    def notice(self, text: str) -> None:
        print(f"covsearch: {text}", file=sys.stderr)

    warning = notice


def _feed(folder: str, module: str, root: str, python: str, *settings: Any) -> None:
    from .feeder import Feeder

    mailbox, caller = Mailbox(folder), os.getppid()

    def has_ended() -> bool:
        return mailbox.is_stopped() or os.getppid() != caller

    with closing(Feeder(mailbox, _Warnings())) as feeder:
        feeder.run(module, root, python, _options(root, *settings), has_ended)


if __name__ == "__main__":
    _feed(*json.loads(sys.argv[1]))
