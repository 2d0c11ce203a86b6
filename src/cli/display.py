"""The terminal: a live panel where there is one, and plain lines when piped."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from ..campaign.options import RunOptions
from ..common.errors import MISSED
from ..common.events import SEARCHING, Status
from ..generation.report import RunObserver
from .text import counted, harmless
from .text import say as write_line

if TYPE_CHECKING:
    from rich.live import Live

    from ..generation.report import ModuleResult, RunResult

REDRAW_SECONDS = 0.2  # drawing takes time from the search
LINE_SECONDS = 5.0  # a log needs only enough lines to show that the run is alive
BAR_WIDTH = 28


class Display(RunObserver):
    def __init__(self, debug: bool) -> None:
        self._debug = debug
        self._is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._live: Live | None = None
        self._shown = 0.0 if self._is_terminal else monotonic()

    def status(self, status: Status) -> None:
        if monotonic() - self._shown < (REDRAW_SECONDS if self._is_terminal else LINE_SECONDS):
            return
        if self._is_terminal:
            self._draw(status)
        elif status.phase == SEARCHING:
            self.say(f"{status.module}: {status.coverage:.1f}%, {', '.join(_figures(status))}")
        self._shown = monotonic()

    def notice(self, text: str) -> None:
        self.say(text, "dim")

    def warning(self, text: str) -> None:
        self.say(f"warning: {text}", "yellow", sys.stderr)

    def debug(self, text: str) -> None:
        if self._debug and text:
            self.say(f"debug: {text.rstrip()}", "dim", sys.stderr)

    def failed(self, module: str, reason: str) -> None:
        self.say(f"covsearch: {reason}", "red", sys.stderr)

    def verdict(self, unverified: str | None, options: RunOptions) -> int:
        """The exit status for a written file. `unverified` is why the project's pytest failed."""
        if not unverified:
            return 0
        from ..verify.verification import unverified_message

        said = unverified_message(unverified, options.accepts_unverified)
        self.warning(said) if options.accepts_unverified else self.failed("", said)
        return 0 if options.accepts_unverified else MISSED

    def finished(self, result: ModuleResult, is_alone: bool) -> None:
        from .summary import module_line, module_summary

        self.say_each(module_summary(result) if is_alone else [(module_line(result), "")])

    def total(self, result: RunResult) -> None:
        from .summary import run_summary

        self.say_each(run_summary(result))

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, text: str, style: str = "", stream: TextIO | None = None) -> None:
        stream = stream or sys.stdout
        self.close()  # the next status draws the panel again, below this text
        if self._is_terminal and stream.isatty():
            from rich.console import Console
            from rich.text import Text

            Console(file=stream).print(Text(harmless(text, stream), style), soft_wrap=True)
        else:
            write_line(text, stream)

    def say_each(self, lines: Iterable[tuple[str, str]]) -> None:
        for text, style in lines:
            self.say(text, style)

    def _draw(self, status: Status) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        headline = Table.grid(padding=(0, 1))
        headline.add_row(
            Text(harmless(status.module, sys.stdout), "bold"),
            ProgressBar(completed=status.coverage, width=BAR_WIDTH, complete_style="green"),
            Text(f"{status.coverage:.1f}%", "bold"),
            Text(status.phase, "cyan"),
        )
        if self._live is None:
            self._live = Live(
                auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Group(headline, Text(", ".join(_figures(status)), "dim")), refresh=True)


def _figures(status: Status) -> list[str]:
    rate = status.executions / status.search_seconds if status.search_seconds else 0
    return [
        f"{rate:,.0f} tests/s",
        counted(status.plateaus, "plateau"),
        counted(status.model_requests, "model call"),
        f"{max(0, status.seconds_left):.0f} s left",
    ]
