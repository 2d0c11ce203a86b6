import csv
import decimal
import logging
import signal
import sys
import time
from types import ModuleType

import pytest

from covsearch.execution.process_state import CHECK_EVERY, ProcessState
from covsearch.execution.readings import OTHER_TIMES


def lower_precision():
    decimal.getcontext().prec = 3


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lower_precision, "decimal"),
        (lambda: logging.getLogger("never.seen").setLevel(5), "loggers"),
        (lambda: signal.signal(signal.SIGUSR2, print), "signal SIGUSR2"),
        (lambda: csv.register_dialect("pipes", delimiter="|"), "_csv:_dialects"),
        (lambda: sys.modules.update(made_up=ModuleType("made_up")), "module made_up"),
        (lambda: setattr(sys, "displayhook", print), "displayhook"),
    ],
)
def test_a_change_is_named_and_undone_each_time(change, name):
    state = ProcessState("")
    for thorough in (True, False):  # once it has been seen, it is looked for after every run
        change()
        assert name in [restore.name for restore in state.restore(thorough)]
        assert state.restore(thorough=True) == []


def test_a_change_that_the_source_does_not_hint_at_is_found_by_sampling():
    state, before = ProcessState(""), decimal.getcontext().prec
    lower_precision()
    for _ in range(CHECK_EVERY):
        state.restore(thorough=False)
    assert decimal.getcontext().prec == before


def test_the_other_times_hold_every_date_weekday_and_hour():
    times = [time.gmtime(seconds) for seconds in OTHER_TIMES]
    assert len({(each.tm_mon, each.tm_mday) for each in times}) == 366
    assert len({each.tm_wday for each in times[:24]}) == 7
    assert len({each.tm_hour for each in times[:24]}) == 24
