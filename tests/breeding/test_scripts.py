"""An authored test's body as scripts, and the changes that are made to them."""

import ast
import pickle
from random import Random
from textwrap import dedent

import pytest

from covsearch.breeding.edits import Clues, Editor
from covsearch.breeding.facts import HOLE, Facts
from covsearch.breeding.scripts import scripts_of
from covsearch.breeding.sense import has_idle_step, is_repeat, is_sensible
from covsearch.breeding.stage import Outcome
from covsearch.breeding.stock import Stock
from covsearch.breeding.writing import action_of


def scripts(body, **cells):
    function = ast.parse(
        "def test(self):\n" + "".join(f"    {x}\n" for x in dedent(body).split("\n"))
    )
    return scripts_of(function.body[0], {k: ast.parse(v).body[0].value for k, v in cells.items()})


def texts(body, **cells):
    return [[step.text for step in steps] for steps in scripts(body, **cells)]


@pytest.mark.parametrize(
    "check, looked_at",
    [
        ("assert total(3) == 4", "total(3)"),
        ("assert 4 == total(3)", "total(3)"),
        ("assert not cart.is_empty", "cart.is_empty"),
        ("assert isinstance(total(3), int)", "total(3)"),
        ("self.assertEqual(total(3), 4)", "total(3)"),
        ("self.assertRaises(ValueError, total, -1)", "total(-1)"),
        ("with pytest.raises(ValueError): total(-1)", "total(-1)"),
    ],
)
def test_a_check_keeps_what_it_looks_at_and_loses_what_it_expects(check, looked_at):
    assert texts(check) == [[looked_at]]


def test_an_earlier_check_stays_only_for_what_it_calls():
    found = texts("q = Queue()\nassert q.size == 0\nassert q.join('a') == 1\nassert q.size == 1")
    assert found[-1] == ["q = Queue()", "q.join('a')", "q.size"]


def test_a_cell_that_holds_the_expected_value_is_no_input():
    assert texts("assert total(n) == want", n="3", want="4") == [["n = 3", "total(n)"]]


@pytest.mark.parametrize("seed", range(20))
def test_an_edit_keeps_the_type_of_each_value_and_every_name(seed):
    source = (
        "def test():\n    assert price('tea', 2, [1.5]) == 3\n    assert price('jam', 7, []) == 0"
    )
    tree, editor = ast.parse(source), Editor(Random(seed), lambda module: False, ())
    stock, steps = Stock(tree, {"price": print}), scripts_of(tree.body[0], {})[0]
    for _ in range(10):
        steps = editor.vary(steps, stock, Clues({}, (), ["soap", 12])) or steps
    name, count, weights = map(ast.literal_eval, steps[-1].tree.args)
    assert steps[-1].edits and steps[-1].tree.func.id == "price"
    assert (type(name), type(count)) == (str, int)
    assert all(type(each) is float for each in weights)


def test_a_value_that_nothing_uses_is_idle():
    (steps,) = scripts("spare = make(1)\nassert make(2) == 2")
    assert has_idle_step(steps, [])
    assert not has_idle_step(steps, ["spare"])


@pytest.mark.parametrize(
    ("edited", "is_kept"), [("'usage!' in manual(1)", False), ("'usage' in manual(0)", True)]
)
def test_a_text_that_is_not_found_must_be_the_authors(edited, is_kept):
    ((authors,),) = scripts("assert 'usage' in manual(1)")
    ((other,),) = scripts(f"assert {edited}")
    outcome = Outcome(facts={(0, HOLE): "False"})
    assert is_sensible((other._replace(before=authors),), outcome, False) is is_kept


def test_a_variant_repeats_its_parent_if_it_has_no_edit_or_gets_its_argument_back():
    ((authors,),) = scripts("assert cached(-2) == 4")
    edited = authors._replace(before=authors)
    assert is_repeat((authors,), Outcome(facts={(0, HOLE): "4"}))
    assert is_repeat((edited,), Outcome(facts={(0, HOLE): "-2"}))
    assert not is_repeat((edited,), Outcome(facts={(0, HOLE): "4"}))


def test_an_error_of_broken_set_up_is_a_test_only_on_new_ground():
    ((made, read),) = scripts("box = Box(a=1)\nassert box.a == 1")
    steps, outcome = (made._replace(before=made), read), Outcome(AttributeError("a"))
    assert not is_sensible(steps, outcome, is_new_ground=False)
    assert is_sensible(steps, outcome, is_new_ground=True)


@pytest.mark.parametrize("value", [None, -1.5, "é", b"x", (1,), [{"a": {2, 1}}], set()])
def test_a_fact_is_source_for_an_equal_value(value):
    ((place, expected),) = Facts({}, lambda module: False).of(value)
    assert (place, eval(expected)) == (HOLE, value)


@pytest.mark.parametrize(
    "value", [repr(object()), pickle.dumps(["line\n"] * 90)], ids=["address", "pickle"]
)
def test_an_address_or_a_pickle_is_no_fact(value):
    assert Facts({}, lambda module: False).of(value) == []


@pytest.mark.parametrize(
    ("check", "action"),
    [
        ("span(1) >= span(2)", "__ge__"),
        ("span(1) | span(2) == 3", "__or__"),
        ("span(1 + 1)", "span"),
    ],
)
def test_an_operator_of_the_module_is_what_its_test_is_about(check, action):
    (steps,) = scripts(f"assert {check}")
    assert action_of(steps, {"", "span", "__ge__", "__or__", "__eq__"}) == action


def test_a_result_that_is_overwritten_unread_goes_unless_its_call_had_an_object():
    assert texts("r = parse('a')\nr = parse('b')\nassert r") == [["r = parse('b')", "r"]]
    steps = texts("box = Box()\nr = box.put(1)\nr = box.take()\nassert r")[0]
    assert "r = box.put(1)" in steps


def test_a_response_has_the_headers_that_its_application_chose():
    class Response:
        status_code, text = 200, "ok"

        def __init__(self):
            self.headers = {"Date": "today", "Cache-Control": "no-store"}

    found = dict(Facts({}, lambda module: False).of(Response(), "reply"))
    assert found == {
        "reply.status_code": "200",
        "reply.text": "'ok'",
        "reply.headers['Cache-Control']": "'no-store'",
    }
