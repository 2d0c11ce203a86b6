"""Single edits of a case, and the order of cases for one goal."""

import textwrap
from random import Random

import pytest
from snippet import MODULE, loaded

from covsearch.search.editor import Editor
from covsearch.search.inputs.values import Values
from covsearch.search.ranking import Ranking
from covsearch.search.sites import View
from covsearch.testcase import nodes
from covsearch.testcase.nodes import const
from covsearch.testcase.read.parser import parse_tests

SOURCE = """
    import time

    class Cart:
        def __init__(self, owner: str):
            self.owner = owner

    def price(code: str, counts: list[int], rate: float = 0.2):
        return _net(code) * sum(counts) * rate

    def label(cart):
        return cart.owner

    def _net(code):
        return len(code)
"""


@pytest.fixture
def catalogue():
    with loaded(SOURCE) as (found, _):
        yield found


def case_of(catalogue, body):
    source = "from unittest.mock import Mock, patch\nimport subject\nfrom subject import *\n"
    source += f"def test(monkeypatch):\n{textwrap.indent(body, '    ')}"
    return parse_tests(source, MODULE, vars(catalogue.subject.module)).cases[0]


def editing(catalogue, body="price('ab-12', [1, 2])"):
    editor = Editor(Values(catalogue, Random(0)), View(case_of(catalogue, body), catalogue))
    return editor, {site.name: site for site in reversed(editor.view.sites)}


def test_an_edit_makes_a_new_case_and_keeps_to_annotations(catalogue):
    editor, sites = editing(catalogue)

    assert editor.put(sites["code"], const("x")) == case_of(catalogue, "price('x', [1, 2])")
    assert editor.put(sites["code"], const(5)) is None
    assert editor.case == case_of(catalogue, "price('ab-12', [1, 2])")


def test_a_part_of_a_text_is_rewritten_where_it_came_from(catalogue):
    editor, _ = editing(catalogue)

    edits = {editor.rewrite("12", "99") for _ in range(20)}

    assert case_of(catalogue, "price('ab-99', [1, 2])") in edits


def test_a_list_grows_by_members_of_its_type(catalogue):
    editor, sites = editing(catalogue)

    grown = editor.resized(sites["counts"], 5).children

    assert grown[:2] == (const(1), const(2))
    assert [type(each.value) for each in grown] == [int] * 5


@pytest.mark.parametrize(("text", "padded"), [("#", "###"), ("4", "412"), ("abcd", "abc")])
def test_a_text_is_padded_in_its_own_kind(catalogue, text, padded):
    assert editing(catalogue)[0].padded(text, 3) == padded


def test_only_a_declared_argument_of_the_right_type_is_added(catalogue):
    editor, _ = editing(catalogue)
    call = editor.view.calls[-1]

    added = editor.pass_argument(call, "rate", const(0.5))

    assert added == case_of(catalogue, "price('ab-12', [1, 2], rate=0.5)")
    assert editor.pass_argument(call, "rate", const("high")) is None
    assert editor.pass_argument(call, "tax", const(0.5)) is None


def test_real_values_rank_before_fakes_however_long_and_internals_last(catalogue):
    bodies = [
        "label(Cart('Ann'))",
        "label(Cart('Annabel Leigh, of the kingdom by the sea, and all her kinsmen'))",
        "monkeypatch.setenv('A', 'b')\nlabel(Cart('Ann'))",
        "label(Mock(owner='Ann'))",
        "subject._net('a')",
    ]
    ranks = [Ranking(catalogue).rank(case_of(catalogue, body)) for body in bodies]

    assert ranks == sorted(set(ranks))
    assert [rank.rung for rank in ranks[1:4]] == [nodes.REAL, nodes.PREPARED, nodes.STAND_INS]


def test_a_library_s_complaint_ranks_after_a_test_that_returns(catalogue):
    ranking, case = Ranking(catalogue), case_of(catalogue, "label(Cart('Ann'))")

    assert ranking.rank(case) < ranking.rank(case, complains=True)
