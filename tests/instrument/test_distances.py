"""Properties of distances over seeded random values."""

import ast
import math
import random

import pytest

from covsearch.instrument.distances import MEASURES, call_distance, truth_distance
from covsearch.instrument.patterns import pattern_distance

ROUNDS = 2000
touched = []


def touch(self, *args):
    touched.append(args)
    return 1


class Meta(type):
    __eq__ = __hash__ = touch


class Touchy(list, metaclass=Meta):
    __eq__ = __lt__ = __hash__ = __len__ = __bool__ = __iter__ = __sub__ = __getitem__ = touch


SCALARS = [
    *(0, 1, -7, True, 10**400, -(10**400), 2**53 + 1, float(2**53), 5e-324, 1.7e308, -1.7e308),
    *(math.nan, math.inf, -math.inf, 1j, None, range(0), range(10**30), range(9, 0, -2)),
    *("", "a", "ab", "\U0010ffff", "x" * 500, "x" * 499 + "y", b"", b"a", b"ab", Touchy()),
]


def value(rng, depth=3):
    shape = rng.randrange(10) if depth else 9
    if shape > 4:
        return rng.choice(SCALARS)
    keys = rng.sample(SCALARS, rng.randrange(4))
    items = [value(rng, depth - 1) for _ in keys]
    mapping = dict(zip(keys, items, strict=True))
    return [items, tuple(items), set(keys), mapping, bytearray(b"a")][shape]


@pytest.mark.parametrize("operator", MEASURES)
def test_distances_are_positive_finite_and_run_no_user_code(operator):
    rng = random.Random(operator)
    for _ in range(ROUNDS):
        a, b = value(rng), value(rng)
        touched.clear()
        distances = [measure(a, b) for measure in MEASURES[operator]]
        distances += [truth_distance(a), call_distance("ab".startswith, (a,))]
        assert not touched
        assert all(type(d) is float and 0 < d < math.inf for d in distances)


def test_values_that_contain_themselves():
    a, b = [], []
    a.append(a)
    b.append(b)
    assert all(measure(a, b) > 0 for pair in MEASURES.values() for measure in pair)


def test_a_step_towards_a_string_is_always_nearer():
    rng, equal = random.Random(0), MEASURES["=="][0]
    for _ in range(ROUNDS):
        target, text = ("".join(rng.choices("abcxyz", k=rng.randrange(1, 9))) for _ in range(2))
        place = rng.randrange(min(len(text) + 1, len(target)))
        better = text[:place] + target[place] + text[place + 1 :]
        if better not in (text, target):
            assert equal(better, target) < equal(text, target)


@pytest.mark.parametrize(
    "pattern",
    ["-7 | 'a' | None", "[_, *_, 1]", "[*_]", "{'a': _, 1: int()}", "str('ab')", "(x, [])"],
)
def test_a_pattern_is_at_zero_exactly_when_it_fits(pattern):
    source = f"match subject:\n    case {pattern}: fits = True"
    code, node = compile(source, "", "exec"), ast.parse(source).body[0].cases[0].pattern
    rng = random.Random(pattern)
    for _ in range(ROUNDS):
        names = {"subject": value(rng)}
        touched.clear()
        distance = pattern_distance(node, names["subject"])
        assert not touched and 0 <= distance < math.inf
        if is_plain(names["subject"]):
            exec(code, names)
            assert (distance == 0) == ("fits" in names)


def is_plain(subject):
    """Ranges and subclasses fit sequence patterns too, but distances do not look into them."""
    parts = subject if type(subject) is list or type(subject) is tuple else ()
    return not any(isinstance(part, (Touchy, range)) for part in (subject, *parts))


@pytest.mark.parametrize("unlike", [None, 7, b"admin", ["admin"], object()])
def test_a_wrong_value_is_nearer_than_a_wrong_type(unlike):
    to_equal, _ = MEASURES["=="]
    assert to_equal("x" * 500, "admin") < to_equal(unlike, "admin")
