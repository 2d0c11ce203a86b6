"""Ends a test that takes too long and burns no fuel."""

from __future__ import annotations

from _signal import getsignal  # type: ignore[import-not-found]  # the public one is far slower
from signal import ITIMER_REAL, SIGALRM, setitimer, signal
from types import FrameType

from .interception import Interception
from .outcome import Abandoned

IMPORT_SECONDS = 1.5  # a late import happens once, and is left broken if it is interrupted
# A process's first test fills caches for all the rest, and a model's test is worth waiting for.
PATIENT_SECONDS = 1.5
# Setting the timer costs as much as a quick test, so one setting serves those that start within
# this share of the timeout.
SLACK = 0.15


class Alarm:
    def __init__(self) -> None:
        self.rang = self.was_replaced = self.is_patient = False
        self._handler = self._ring
        self._timeout = self._good_until = self._waited = 0.0

    def install(self) -> None:
        self._good_until = 0.0
        signal(SIGALRM, self._handler)

    def start(self, now: float, timeout: float) -> None:
        if self.is_patient:
            self.is_patient, timeout = False, max(timeout, PATIENT_SECONDS)
        if now > self._good_until or timeout != self._timeout:
            self._timeout, self._good_until = timeout, now + SLACK * timeout
            setitimer(ITIMER_REAL, timeout, timeout)
        self.rang, self._waited = False, 0.0
        Interception.slept, Interception.active = 0.0, True

    def stop(self) -> None:
        Interception.active = False
        if getsignal(SIGALRM) is not self._handler:  # the subject has a timeout of its own
            self.was_replaced = True
            setitimer(ITIMER_REAL, 0)
            self.install()

    def _ring(self, number: int, frame: FrameType | None) -> None:
        self._good_until = 0.0
        if not Interception.active:
            setitimer(ITIMER_REAL, 0)
            return
        self._waited += self._timeout
        while frame and self._waited < IMPORT_SECONDS:
            if frame.f_code.co_name == "_find_and_load":
                return
            frame = frame.f_back
        self.rang = True
        raise Abandoned
