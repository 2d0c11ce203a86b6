import _multiprocessing
import os
import random

import pytest

from covsearch.sandbox.shared_memory import SemLock


def outcome(lock, method, *arguments):
    try:
        return getattr(lock, method)(*arguments)
    except (AssertionError, ValueError) as error:
        return repr(error)


@pytest.mark.parametrize("shape", [(0, 1, 1), (1, 1, 1), (1, 2, 3), (1, 0, SemLock.SEM_VALUE_MAX)])
def test_the_stand_in_lock_behaves_as_the_real_one(shape):
    arguments = (*shape, f"/covsearch-test-{os.getpid()}", True)
    real, ours, rng = _multiprocessing.SemLock(*arguments), SemLock(*arguments), random.Random(0)
    calls = [("acquire", False), ("acquire", True, -1), ("release",), ("release",)]
    calls += [("_count",), ("_is_mine",), ("_is_zero",)]
    for call in rng.choices(calls, k=500):
        assert outcome(ours, *call) == outcome(real, *call), call
