"""A case is made as small and as plain as its goals allow."""

import pytest
from snippet import expect

from covsearch.testcase import nodes as n

GUARDED_PAIR = """
    import zlib

    def left(word: str) -> str:
        return "in" if zlib.crc32(word.encode()) == 3223628115 else "out"

    def right(word: str) -> str:
        return "in" if zlib.crc32(word.encode()) == 1060382008 else "out"
"""


@pytest.mark.parametrize(
    ("parameters", "condition", "given", "shrunk"),
    [
        ("n: int", "n > 50", "73519", "(100)"),
        ("n: int", "n > 50000", "73519", "(70000)"),
        ("n: int", "n == 73519", "73519", "(73519)"),
        ("v: float", "v > 1", "88.12345", "(1.5)"),
        ("s: str", "'@' in s", "'qq zz@kk ww'", '("hello@world")'),
        ("xs: list[int]", "len(xs) > 1", "[913, 77, 5012, 64]", "([1, 2])"),
        ("n: int, spare: int = 0", "n", "4, spare=9", "(1)"),
    ],
)
def test_values_become_the_plainest_that_take_the_branch(parameters, condition, given, shrunk):
    source = f"def f({parameters}):\n    if {condition}:\n        return 'in'\n    return 'out'"
    expect(source, start=f"def test():\n    f({given})", has=[f"result = f{shrunk}\n"])


def test_steps_that_add_nothing_go():
    source = """
        class Bag:
            def __init__(self):
                self.items = []

            def add(self, item: int):
                self.items.append(item)
    """
    start = "def test():\n    bag = Bag()\n    Bag()\n    bag.add(5)\n    bag.add(6)"
    text = expect(source, start=start, covered=True).text
    assert (text.count("Bag()"), text.count(".add(")) == (1, 1)


def test_unrelated_calls_of_a_seed_become_separate_tests():
    start = "def test_both():\n    left('swordfish')\n    right('marlin')"
    tests = expect(GUARDED_PAIR, start=start, mocks="never").text.split("\ndef ")
    (left,), (right,) = ([test for test in tests if word in test] for word in ("swordf", "marlin"))
    assert "right(" not in left
    assert "left(" not in right


def test_a_complex_number_stays_only_where_it_matters():
    source = """
        def show(value: int | complex) -> str:
            return f"<{value}>"

        def turn(value: complex) -> complex:
            return value * 1j
    """
    start = "def test():\n    show(complex(100.0, 0.0))\n    turn(complex(100.0, 0.0))"
    expect(source, start=start, has=["show(1)", "turn(2j)"])


def test_an_abstract_method_is_filled_with_something_callable():
    source = """
        import abc

        class Shape(abc.ABC):
            @abc.abstractmethod
            def area(self): ...

            def label(self) -> str:
                return "shape"
    """
    square = n.Node(n.SUBCLASS, "subject:Shape", (n.keyword("area", n.const("x")),))
    start = n.case(
        [n.let("shape", n.call(square)), n.let(None, n.call(n.attr(n.var("shape"), "label")))]
    )
    expect(source, start=[start], has=["area = mock.Mock("])
