"""Every message comes back as it was sent, and whatever else arrives is refused."""

import json
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from covsearch.commands.repair import messages as repair
from covsearch.commands.strategies.messages import Gathered
from covsearch.commands.strategies.plan import Plan
from covsearch.sandbox.wire import decode, decode_message, encode, encode_message
from covsearch.search.link import Discovery, Inbox, Rank
from covsearch.testcase import nodes
from covsearch.verify import messages as verify
from covsearch.worker import messages as worker

MESSAGES = (
    *get_args(worker.WORKER_SAYS | worker.FORK_SAYS | worker.ORDERS | verify.RESULTS),
    *(*get_args(repair.ANSWERS), worker.Confirmed, Inbox, Gathered, Plan, verify.Measured),
)
QUICK = settings(
    max_examples=8, derandomize=True, database=None, deadline=None, phases=[Phase.generate]
)
CASE = nodes.case([nodes.let("x", nodes.call(nodes.ref("shop", "rate"), nodes.const(b"\xff")))])
PLAIN = {
    str: ["", "é", chr(0xD83D) + chr(0xDE00)],  # JSON would join those halves
    int: [0, -1, 1 << 200],
    float: [0.5, float("inf")],
    bool: [False, True],
    NoneType: [None],
    nodes.Node: [CASE, nodes.NONE],
    Any: [["path", [3]]],
    object: [["path", [3]]],
}
JUNK = [None, True, -1, 0.5, "text", [], {}, [[]], ["int", 5], ["float", "00"], {"a": 1}]


def make(annotation, random):
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in PLAIN:
        return random.choice(PLAIN[annotation])
    if origin in (Union, UnionType):
        return make(random.choice(parts), random)
    if origin in (list, Sequence) or ... in parts:
        items = [make(parts[0], random) for _ in range(random.randrange(3))]
        return items if origin is list else tuple(items)
    if origin:
        row = tuple(make(part, random) for part in parts)
        return dict([row]) if origin is dict else row
    return annotation(**{n: make(hint, random) for n, hint in get_type_hints(annotation).items()})


def spoil(data, random):
    if not (data and isinstance(data, list | dict)) or random.random() < 0.1:
        return random.choice(JUNK)
    key = random.choice(list(data) if isinstance(data, dict) else range(len(data)))
    data[key] = spoil(data[key], random)
    return data


def sent(message):
    return json.loads(json.dumps(encode_message(message), allow_nan=False))


@pytest.mark.parametrize("kind", MESSAGES, ids=lambda kind: kind.__name__)
@QUICK
@given(random=st.randoms(use_true_random=True))
def test_a_message_comes_back_and_a_spoiled_one_is_refused_or_sound(kind, random):
    message = make(kind, random)
    assert repr(decode_message(sent(message), kind)) == repr(message)
    for _ in range(5):
        try:
            accepted = decode_message(spoil(sent(message), random), kind)
        except ValueError:
            continue
        assert repr(decode_message(sent(accepted), kind)) == repr(accepted)


@pytest.mark.parametrize(
    ("field", "data", "cause"),
    [
        ("goals", [1, True], "Discovery.goals: expected int, not bool"),
        ("rank", [0, 0, 1], "Discovery.rank: expected"),
        ("case", ["ref", "no colon"], "Discovery.case: .* a well-formed ref"),
        ("origin", None, "Discovery.origin: expected str, not NoneType"),
        ("other", 1, "expected the fields of Discovery"),
    ],
)
def test_an_error_names_the_field(field, data, cause):
    found = encode(worker.Found(Discovery(CASE, (1,), Rank(0, False, 1, 0, 4), "search"), 7))
    found["discovery"][field] = data
    with pytest.raises(ValueError, match=f"^Found.discovery: {cause}"):
        decode(found, worker.Found)


@pytest.mark.parametrize("mask", [0, -5, 1 << 70, 1 << 400_000 | 1 << 8], ids=range(4))
def test_a_mask_of_any_size_comes_back_and_stays_short(mask):
    text = json.dumps(encode(Rank(0, False, 1, 0, mask)))
    assert decode(json.loads(text), Rank).size == mask
    assert len(text) < 1000
