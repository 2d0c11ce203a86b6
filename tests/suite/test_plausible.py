"""A written test holds the types that were meant, and values that a colleague would type."""

import pytest
from snippet import expect


def written(source, call, **options):
    return expect(source, start=f"def test():\n    {call}", **options).text


@pytest.mark.parametrize(
    ("source", "given", "wanted"),
    [
        ("def f(tabwidth): return [tabwidth]", "f('alpha')", "f(4)"),
        ("def f(text, loud=False): return text * 2 if loud else text", "f('', 'x')", ", True)"),
        ("def f(a, b):\n if a < b: return a\n return -a - b", "f('a', 'b')", "f(1, 2)"),
        ("def f(price: float): return price * 2", "f(-0.37)", "f(19.99)"),
        ("def parse_date(text): return text[:4]", "parse_date('3372-W94-6')", '("2024-03-15")'),
        ("def f(thing: str): return thing", "f('\\ud800\\x00')", 'f("example")'),
        ("def f(s: str):\n if '\\0' in s: return 1\n return 2", "f('q\\0')", "\\x00"),
        ("def f(s: str):\n if s.endswith('.gz'): return 1\n return 2", "f('xq7.gz')", "hello.gz"),
    ],
)
def test_values_are_swapped_while_the_goals_hold(source, given, wanted):
    assert wanted in written(source, given)


def test_another_type_stays_where_the_code_checks_for_it():
    source = """
        def pad(width):
            if not isinstance(width, int):
                raise TypeError("a number, please")
            return " " * width
    """
    assert 'pad("example")' in written(source, "pad('alpha')")


def test_text_is_passed_where_bytes_would_do_as_well():
    assert 'b"' not in written("def f(value: str | bytes): return len(value)", "f(b'true')")


def test_a_real_object_takes_the_place_of_a_stand_in():
    source = """
        class Account:
            def __init__(self, balance):
                self.balance = balance

        def is_rich(holder):
            if holder.balance > 5000:
                return True
            return False
    """
    text = written(source, "import types; is_rich(types.SimpleNamespace(balance=9000))")
    assert "Account(9000)" in text
    assert "SimpleNamespace" not in text


@pytest.mark.parametrize(("mocks", "wanted"), [("any", "Mock("), ("never", "print")])
def test_a_callback_is_no_built_in_unless_mocks_are_forbidden(mocks, wanted):
    source = "def notify(listener):\n    listener('done')\n    return 1"
    assert wanted in written(source, "notify(print)", mocks=mocks)


SDIST = '''
    def split_name(given: str):
        """Such as "foo-1.0.tar.gz"."""
        if not given.endswith(".tar.gz"):
            return None
        if "--" in given:
            return "doubled"
        return given.rpartition("-")[0]
'''


def test_the_docstring_s_value_replaces_the_search_s():
    assert '("foo-1.0.tar.gz")' in written(SDIST, "split_name('.tar.gz -0.tar.gz')")


def test_a_value_differs_from_the_example_only_where_it_must():
    assert '("foo--' in written(SDIST, "split_name('.tar.gz ---0.tar.gz')")


def test_what_a_person_wrote_stays():
    source = "def total(amounts, unit):\n    return f'{sum(amounts)} {unit}'"
    call = 'total([913, 77, 5012], "Zloty")'
    assert call in written(source, call, authored=True)
    assert "913" not in written(source, call)


def test_the_search_still_reaches_a_check_of_a_type_that_was_only_meant():
    source = """
        def pad(text, width=4):
            if not isinstance(width, int):
                raise TypeError("a number, please")
            return text.ljust(width)
    """
    expect(source, covered=True, has=['pad("hello'])


def test_normal_use_passes_the_type_that_was_meant_where_any_value_would_do():
    source = """
        class Ledger: ...

        class Tag:
            def __init__(self, ledger):
                self.ledger = ledger

            def label(self, text):
                return text.upper()
    """
    start = "def test_it():\n    tag = Tag('sales')\n    tag.label('hello world')"
    expect(source, start=start, normal_use=True, has=["Ledger()"], lacks=['Tag("'])
