"""A steered strategy gives only what it could have given itself."""

from types import SimpleNamespace

import pytest
from hypothesis import given, seed, settings, strategies

from covsearch.breeding.domains import Steering

ODD = [-1, 0, 10, 1.5, True, None, "", "A", "ab", "a b", "abcdef", b"ab", [], [1, 1], [99], (1, "")]
STRATEGIES = {
    "st.integers(0, 9)": [0],
    "st.floats(0, 2)": [1.5],
    "st.text('ab', min_size=1, max_size=3)": ["ab"],
    "st.text(st.characters(categories=['Lu']), min_size=1)": ["A"],
    "st.from_regex(r'[a-z]+ [a-z]+', fullmatch=True)": ["a b"],
    "st.lists(st.integers(0, 9), unique=True)": [[]],
    "st.tuples(st.integers(), st.text())": [(1, "")],
    "st.one_of(st.none(), st.binary(), st.sampled_from([10, 20]))": [10, None, b"ab"],
}


def steered(source):
    steering, st = Steering(), SimpleNamespace(**vars(strategies))
    steering.install(st)
    strategy = eval(source, {"st": st})
    return steering, strategy, steering._known[id(strategy)].admits


@pytest.mark.parametrize("source", STRATEGIES)
def test_a_domain_has_its_strategys_draws_and_no_other_values(source):
    _, strategy, admits = steered(source)
    assert list(map(repr, filter(admits, ODD))) == list(map(repr, STRATEGIES[source]))

    @seed(0)
    @settings(max_examples=25, database=None, deadline=None)
    @given(strategy)
    def draw(value):
        assert admits(value)

    draw()


def test_a_planned_value_is_given_only_if_it_is_legal():
    steering, strategy, _ = steered("st.integers(0, 10**9)")
    seen = []

    @seed(0)
    @settings(max_examples=10, database=None, deadline=None)
    @given(strategy.map(str))
    def draw(text):
        seen.append(text)
        steering.plan = {place: [123456 if len(seen) % 2 else -5] for place in steering.drawn}

    draw()
    assert "123456" in seen and "-5" not in seen
