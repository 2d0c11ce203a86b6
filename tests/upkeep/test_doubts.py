"""A failing test is cut down to what fails, and a law becomes a table."""

import pytest

from covsearch.breeding.messages import Attacked
from covsearch.llm_seed.account import verdicts_in
from covsearch.upkeep.doubts import claim_in, doubts_in, is_broken, with_claim, without_claims
from covsearch.upkeep.laws import as_tables
from covsearch.upkeep.suite_file import SuiteFile
from covsearch.verify.messages import Failure

TESTS = SuiteFile("""\
import pytest
import lacking
from fees import fee

UNUSED = lacking.table()

def doubled(n):
    return 2 * n

@pytest.mark.parametrize("n, cents", [(1, 10), (0, 0), (2, 20)])
def test_fee(n, cents):
    # BUG: `n or 1` takes zero
    # for no number
    assert fee(doubled(n)) == cents
    assert fee(n) >= 0

def test_other():
    assert fee(3) == 15
""")


def test_a_doubt_has_only_its_failing_row_and_check_and_what_those_need():
    failure = Failure("check", 14, "AssertionError", shown="5", lines=[14], rows={"n": 1})
    (doubt,) = doubts_in(TESTS, {"test_fee": {"test_fee[0-0]": [failure]}})
    assert (doubt.check, doubt.row, doubt.came) == ("fee(doubled(n)) == cents", "(0, 0)", "5")
    assert doubt.claim == "`n or 1` takes zero for no number"
    assert "[(0, 0)" in doubt.text and "def doubled" in doubt.text
    assert not any(part in doubt.text for part in ("lacking", ">= 0", "test_other", "(2, 20)"))


@pytest.mark.parametrize(
    ("stage", "reason", "is_deeper", "expected"),
    [
        ("check", "AssertionError", False, False),
        ("call", "NameError: name 'x' is not defined", True, False),
        ("call", "NameError: name 'x' is not defined", False, True),
        ("call", "TypeError: fee() got an unexpected keyword argument 'x'", False, True),
        ("setup", "fixture 'db' not found", False, True),
    ],
)
def test_a_test_is_broken_if_the_fault_is_plainly_its_own(stage, reason, is_deeper, expected):
    assert is_broken(Failure(stage, None, reason, is_deeper=is_deeper)) == expected


def test_a_claim_is_replaced_doubted_or_taken_out():
    assert claim_in(SuiteFile(with_claim(TESTS.text, "it is so")), "test_fee") == "it is so"
    doubted = with_claim(TESTS.text, "")
    assert "takes zero" in doubted and not claim_in(SuiteFile(doubted), "test_fee")
    assert "#" not in without_claims(TESTS, ["test_fee"])


def test_verdicts_are_read_in_any_dress_but_not_from_comments():
    reply = "- **BUG** `TestFee::test_zero[0]`: it drops zero\nMISTAKE test_one\n# BUG: test_no"
    assert list(verdicts_in(reply)) == [
        ("test_zero", "BUG", "it drops zero"),
        ("test_one", "MISTAKE", ""),
    ]


def test_a_law_becomes_a_table_that_needs_no_hypothesis():
    law = SuiteFile(
        "from hypothesis import assume, example, given, strategies as st\n"
        "LOW, HIGH = st.integers(0, 9), st.integers(10)\n\n"
        "@given(LOW, HIGH)\n@example(1, 10)\n"
        "def test_order(a, b):\n    assume(a)\n    assert a < b\n"
    )
    text = as_tables(law, [Attacked("test_order", ["a", "b"], [["1", "10"]], ["9", "10"], 5)]).text
    table = '@pytest.mark.parametrize("a, b", [ (1, 10), (9, 10), ])'
    assert " ".join(text.split()) == f"{table} def test_order(a, b): assert a < b"


@pytest.mark.parametrize(
    "test, text",
    [
        ("test_fee", "@pytest.mark.usefixtures('seeded')\ndef test_fee():\n    assert 0\n"),
        (
            "TestFee::test_fee",
            "@pytest.mark.usefixtures('seeded')\nclass TestFee:\n"
            "    def test_fee(self):\n        assert 0\n",
        ),
    ],
)
def test_a_doubt_keeps_a_fixture_that_a_mark_names(test, text):
    file = SuiteFile(f"import pytest\n@pytest.fixture\ndef seeded():\n    yield\n{text}")
    last = text.count("\n") + 4
    failure = Failure("check", last, "AssertionError", lines=[last])
    (doubt,) = doubts_in(file, {test: {test: [failure]}})
    assert "def seeded" in doubt.text
