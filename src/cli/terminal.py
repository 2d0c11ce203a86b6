"""What every searching subcommand sets up around its work: the display, and Ctrl-C."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Event

from ..campaign.options import RunOptions
from ..common.errors import OUR_ERROR, EngineError, UsageError
from ..common.output import why_unwritable
from .display import Display


@contextmanager
def terminal(options: RunOptions | None = None) -> Iterator[tuple[Display, Event]]:
    """With `options`, their output folder is checked first."""
    if options and (reason := why_unwritable(options.output_folder)):
        raise UsageError(
            f"Cannot write to {options.output}: {reason}.\nGive --output a writable folder."
        )
    debug = os.environ.get("COVSEARCH_DEBUG", "") not in ("", "0")
    with _interruptible() as interrupt, closing(Display(debug)) as display:
        try:
            yield display, interrupt
        except OSError as error:
            advice = "Check the free space and the permissions there."
            raise UsageError(f"{error}.\n{advice}") from error
        except EngineError as error:
            display.debug(str(error))
            cause = str(error).strip().splitlines()[-1]
            advice = f"{OUR_ERROR} COVSEARCH_DEBUG=1 shows more."
            raise UsageError(f"A worker failed: {cause}.\n{advice}") from error


@contextmanager
def _interruptible() -> Iterator[Event]:
    """The first Ctrl-C asks for what has been found. Other signals leave, after cleaning up."""
    interrupt = Event()

    def handle(number: int, frame: object) -> None:
        if number != signal.SIGINT or interrupt.is_set():
            sys.exit(128 + number)
        interrupt.set()

    previous = {
        number: signal.signal(number, handle)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # under nohup
    }
    try:
        yield interrupt
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
