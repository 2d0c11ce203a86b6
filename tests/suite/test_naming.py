"""A test's name says what is called, what comes of it, and why."""

import pytest
from snippet import expect

from support import GRADES


def test_names_say_the_behaviour():
    names = ["raises_because_score_cannot_be_negative", "returns_b_when_score_below_90"]
    start = "".join(f"def test_{n}():\n    grade({n - 1})\n" for n in (0, 26, 101))
    expect(GRADES, start=start, has=[f"def test_grade_{name}(" for name in names])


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


SITES = """
    class Site:
        def domain(self):
            return self.host + ".org"

    class Gitlab(Site):
        host = "gitlab"

        def url(self):
            return "https://" + self.domain()
"""


def test_an_inherited_method_is_named_for_the_class_that_is_used():
    expect(SITES, start="def test():\n    Gitlab().domain()", has=["def test_gitlab_domain("])


def test_an_error_is_named_for_its_cause_and_not_for_the_checks_that_passed():
    source = """
        def level(value: int):
            if value < 1 or value > 9:
                raise ValueError
            return value * 2
    """
    causes = [f"raises_value_error_when_value_{cause}(" for cause in ("below_1", "above_9")]
    expect(source, has=[*causes, "def test_level("], lacks=["at_least", "at_most"])


def test_a_returned_function_is_named_for_what_made_it():
    source = "def adder(a: int):\n    return lambda b: lambda c: a + b + c"
    start = "def test():\n    f = adder(1)\n    g = f(2)\n    g(3)"
    expect(source, start=start, has=["def test_adder("])


def test_a_procedure_is_named_for_its_effect():
    source = "class Door:\n    shut = True\n    def open(self):\n        self.shut = False"
    expect(source, has=["def test_open_updates_shut("])


def test_no_column_row_or_test_is_merely_numbered():
    source = """
        def sort(n: int):
            for limit, word in ((0, "none"), (9, "few")):
                if n == limit:
                    return {"word": word, "at": object(), "size": n}
            if n * n == 16:
                return {"word": "four", "at": object(), "size": n}
            return {"word": "many", "at": object(), "size": n}
    """
    has = ['"expected_word", "expected_size"']
    expect(source, has=has, lacks=["expected_2", "case_", "sort_2"], mutate=True)


@pytest.mark.parametrize(
    ("source", "check"),
    [
        ("DAY = 24 * 60", "def test_constants():\n    assert subject.DAY == 1440"),
        ("import enum\nclass Side(enum.Enum):\n    LEFT = 1", "assert Side.LEFT.value == 1"),
        ("class Lost(KeyError):\n    pass", "assert issubclass(Lost, KeyError)"),
    ],
)
def test_a_module_with_nothing_to_call_has_its_values_checked(source, check):
    expect(source, has=[check], lacks=["__name__"], within=10)


def test_a_module_with_nothing_to_check_gets_no_test():
    assert expect("from os import sep\n_KEPT = 1", within=10).drafts == []
