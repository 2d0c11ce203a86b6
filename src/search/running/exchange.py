"""Keeps an island in touch with the run around it, between executions."""

from __future__ import annotations

from time import monotonic

from ..link import EXECUTIONS_SPENT, Inbox, Progress
from .context import Context

EXCHANGE_EVERY = 250  # executions
EXCHANGE_SECONDS = 0.25  # when tests are slow
_EMPTY = Inbox()


class Stop(BaseException):
    """Unwinds whichever operator is running when the search must end."""


class Exchange:
    def __init__(self, context: Context) -> None:
        self.unread: list[Inbox] = []
        self.model_has_turns = False
        self._link, self._found = context.link, [context.discoveries]
        self._executions = 0
        self._max_executions = context.settings.max_executions
        self._next, self._due_by = 0, 0.0

    def count(self, context: Context) -> None:
        """Report this population's discoveries too."""
        self._found.append(context.discoveries)

    def before_execution(self) -> None:
        if self._executions == self._max_executions:
            raise Stop(EXECUTIONS_SPENT)
        if self._executions >= self._next or monotonic() > self._due_by:
            self.now()
        self._executions += 1
        self._link.beat()

    def now(self) -> None:
        self._next = self._executions + EXCHANGE_EVERY
        self._due_by = monotonic() + EXCHANGE_SECONDS
        inbox = self.report()
        if inbox.stop:
            raise Stop(inbox.stop)
        self.model_has_turns = inbox.model_has_turns
        if inbox._replace(model_has_turns=False) != _EMPTY:
            self.unread.append(inbox)

    def report(self) -> Inbox:
        estimate = min(max(each.estimate for each in self._found), 1.0)
        paths, plateaus = max(len(each.paths) for each in self._found), self._found[0].plateaus
        subject = sum(each.subject_seconds for each in self._found)
        tracing = sum(each.tracing_seconds for each in self._found)
        progress = Progress(self._executions, paths, plateaus, estimate, subject, tracing)
        return self._link.exchange(progress)
