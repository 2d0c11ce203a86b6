"""A case that has been tried is not run again, unless to mend it."""

from unittest.mock import MagicMock

from covsearch.search.running.trials import Trials
from covsearch.testcase.nodes import call, case, const, let, ref


def test_only_a_case_that_is_the_same_in_its_types_too_is_a_repeat():
    context = MagicMock()
    context.goals.items, context.rng.random = [], lambda: 0.5
    trials = Trials(context, lambda: None)
    trials.attempt = MagicMock()
    cases = [case([let(None, call(ref("m", "f"), const(v)))]) for v in (1, True, 1.0, b"1", "1")]
    for each in cases * 2:
        trials.offer(each, 0.4)
    assert trials.attempt.call_count == len(cases)
    trials.offer(cases[0], 0.6)
    trials.attempt.assert_called_with(cases[0], 1.0)
