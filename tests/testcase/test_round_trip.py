"""Printing a case in normal form and parsing it gives the case back."""

import ast
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covsearch.testcase import nodes as n
from covsearch.testcase.codec import decode_node, encode_node
from covsearch.testcase.draft import Draft
from covsearch.testcase.nodes import Node
from covsearch.testcase.read.parser import parse_expression, parse_tests
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.printer import case_source, expression_source
from covsearch.testcase.write.testfile import render_file

QUICK = settings(max_examples=80, derandomize=True, database=None, deadline=None)
MODULE = "shop.pricing"
NAMES = ("quote", "Cart", "test_mode", "list")

texts = st.text(st.characters(exclude_categories=()), max_size=30)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
constants = (scalars | texts | st.binary(max_size=8)).map(n.const)
callees = st.sampled_from([n.ref(MODULE, name) for name in NAMES] + [n.ref("json", "dumps")])


def keywords(values):
    named = st.dictionaries(st.sampled_from(["zone", "größe", "items"]), values, max_size=2)
    return named.map(lambda items: tuple(n.keyword(*item) for item in items.items()))


def calls(values):
    parts = st.tuples(callees, st.lists(values, max_size=3), keywords(values))
    return parts.map(lambda part: n.call(part[0], *part[1], *part[2]))


def compounds(values):
    signs = st.sampled_from(["+", "-", "*", "**", "<", "in", "|", "[]"])
    return st.one_of(
        st.builds(n.listing, st.lists(values, max_size=3), st.sampled_from(sorted(n.SEQUENCES))),
        st.lists(st.tuples(values, values), max_size=2).map(n.mapping),
        st.builds(Node, st.just(n.OPERATOR), signs, st.tuples(values, values)),
        keywords(values).map(lambda settings: Node(n.STANDIN, None, settings)),
        st.lists(values, min_size=1, max_size=2).map(lambda results: n.stub(*results)),
        calls(values),
    )


values = st.recursive(constants, compounds, max_leaves=6)
plain_texts = st.text(max_size=10).map(n.const)


@st.composite
def cases(draw):
    givens = [
        Node(n.ENV, "ZONE", (draw(plain_texts | st.just(n.NONE)),)),
        Node(n.STDIN, None, (draw(plain_texts),)),
        Node(n.ARGV, None, (n.listing([draw(plain_texts)]),)),
        Node(n.FILE, "data/rates.csv", (draw(plain_texts),)),
        Node(n.FOLDER, "empty"),
        Node(n.PATCH, f"{MODULE}:requests.get", (n.stub(draw(constants)),)),
        Node(n.PATCH, f"{MODULE}:RATE", (draw(constants),)),
    ]
    last = n.call(n.attr(n.var("cart"), "add"), draw(values))
    drive = draw(st.sampled_from([None, *n.DRIVES]))
    steps = [
        n.let("cart", draw(calls(values))),
        Node(n.ASSIGN, None, (n.attr(n.var("cart"), "owner"), draw(values))),
        n.let(None, Node(n.DRIVE, drive, (last,)) if drive else last),
    ]
    return n.case([part for part in givens if draw(st.booleans())] + steps)


@QUICK
@given(cases())
def test_printed_case_parses_back(case):
    assert repr(parse_tests(case_source(case), MODULE, ()).cases) == repr([case])
    assert repr(decode_node(json.loads(json.dumps(encode_node(case))))) == repr(case)


def test_formatted_file_parses_back(tmp_path):
    (tmp_path / "ruff.toml").write_text("line-length = 40\nformat.quote-style = 'single'")
    formatted = Formatter(tmp_path, tmp_path / "test_it.py", pytest.fail).format

    @settings(QUICK, max_examples=20)
    @given(cases())
    def parses_back(case):
        text = render_file(MODULE, [Draft("test_it", case)], formatted=formatted).text
        assert repr(parse_tests(text, MODULE, ()).cases) == repr([case])

    parses_back()


@QUICK
@given(constants | st.floats().map(n.const) | st.complex_numbers().map(n.const))
def test_printed_constant_evaluates_to_itself(node):
    assert repr(eval(expression_source(node))) == repr(node.value)


def test_expression_with_a_free_variable_is_not_parsed():
    def parse(source):
        return parse_expression(ast.parse(source, mode="eval").body, MODULE, NAMES)

    assert parse("quote(-1)") == n.call(n.ref(MODULE, "quote"), n.const(-1))
    assert parse("quote(price)") is None
    assert parse("lambda: 1") is None
