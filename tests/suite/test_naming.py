"""A test's name says what is called, what comes of it, and why."""

import pytest
from snippet import expect

from support import GRADES


def test_names_say_the_behaviour():
    names = ["raises_because_score_cannot_be_negative", "returns_b_when_score_below_90"]
    expect(GRADES, has=[f"def test_grade_{name}(" for name in names])


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("return True", "test_f_returns_true"),
        ("return []", "test_f_returns_empty"),
        ("raise KeyError", "test_f_raises_key_error"),
    ],
)
def test_a_call_with_one_outcome_is_named_for_it(body, name):
    expect(f"def f():\n    {body}", start="def test():\n    f()", has=[f"def {name}("])
