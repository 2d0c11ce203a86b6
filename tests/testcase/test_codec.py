import json
import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covsearch.testcase import nodes as n
from covsearch.testcase.codec import MAX_DEPTH, decode_node, encode_node

QUICK = settings(max_examples=150, derandomize=True, database=None, deadline=None)


def through_json(data):
    return json.loads(json.dumps(data, allow_nan=False))


@pytest.mark.parametrize(
    "value",
    [None, True, 1, 1.0, -0.0, math.nan, -math.inf, complex(-0.0, math.nan), b"\xff", ..., "é"],
)
def test_constants_come_back_exactly(value):
    assert repr(decode_node(through_json(encode_node(n.const(value)))).value) == repr(value)


@pytest.mark.parametrize("value", [-(10**9000), chr(0xD83D) + chr(0xDE00)], ids=["huge", "halves"])
def test_values_that_json_would_spoil_come_back(value):
    assert decode_node(through_json(encode_node(n.const(value)))) == n.const(value)


@pytest.mark.parametrize(
    "data",
    [
        [],
        ["nonsense", None],
        ["ref", "no colon"],
        ["call", None],
        ["operator", "; import os", ["const", 1], ["const", 1]],
        ["list", None, ["pair", None, ["const", 1], ["const", 1]]],
        ["const", ["float", "00"]],
        ["assign", None, ["const", 1], ["const", 1]],
    ],
)
def test_malformed_nodes_are_refused(data):
    with pytest.raises(ValueError):
        decode_node(data)


def test_deep_trees_are_refused():
    data = ["const", 1]
    for _ in range(MAX_DEPTH + 1):
        data = ["list", None, data]
    with pytest.raises(ValueError, match="shallower"):
        decode_node(data)


@QUICK
@given(
    st.recursive(
        st.sampled_from([None, 1, {}, "const", "list", "call", "int", "ff", "a:b", "ref"]), st.lists
    )
)
def test_any_data_is_decoded_or_refused(data):
    with suppress(ValueError):
        assert encode_node(decode_node(data))
