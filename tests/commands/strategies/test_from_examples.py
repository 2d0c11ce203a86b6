import re
from dataclasses import dataclass

import pytest
from hypothesis import given, seed, settings

from covsearch import strategy_from_examples


@dataclass
class Line:
    sku: str
    quantity: int


def draws(examples):
    drawn = []

    @seed(0)
    @settings(max_examples=100, database=None, deadline=None)
    @given(strategy_from_examples(examples))
    def draw(value):
        drawn.append(value)

    draw()
    return drawn


def test_strings_keep_their_shape():
    drawn = draws(["AB-1234", "XY-0007"])
    assert len(set(drawn)) >= 50
    assert all(re.fullmatch(r"[A-Z]+-\d+", text) for text in drawn)


def test_numbers_become_a_range():
    drawn = set(draws([3, 40]))
    assert {type(number) for number in drawn} == {int}
    assert len(drawn & set(range(3, 41))) > 10


def test_a_key_that_some_examples_lack_is_optional():
    drawn = draws([{"id": 1, "note": "late"}, {"id": 70}])
    assert {tuple(sorted(record)) for record in drawn} == {("id",), ("id", "note")}


def test_dataclasses_are_built_from_their_fields():
    drawn = draws([Line("A1", 2), Line("B7", 30)])
    assert {type(line) for line in drawn} == {Line}
    assert len({(line.sku, line.quantity) for line in drawn}) >= 50


@pytest.mark.parametrize(("examples", "error"), [([], ValueError), ("abc", TypeError)])
def test_bad_examples_are_refused(examples, error):
    with pytest.raises(error, match="example"):
        strategy_from_examples(examples)
