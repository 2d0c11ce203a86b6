"""What counts as a change, and as a difference, with no process."""

import ast
from inspect import signature
from textwrap import dedent

import pytest

from covsearch.commands.compare.changes import change_between
from covsearch.commands.compare.statements import Version
from covsearch.execution.portraits import Painter, contrast
from covsearch.execution.surface import alterations

OLD = dedent("""\
    LIMIT = 5
    _RATE = 2

    def fee(n):
        base = n * _RATE
        extra = n + 1
        if n > LIMIT:
            return 0
        return base - extra
""")


def changed(new):
    change = change_between(Version(ast.parse(OLD)), Version(ast.parse(new)))
    return {each.scope: each.lines for each in change.causes if each.needs_evidence}, change


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("fee(n):", "fee(n: int) -> int:  # cents", None),
        ("base", "start", None),
        ("    if n >", "    log.debug(n)\n    if n >", None),
        ("extra\n", "extra\n\ndef new(n):\n    return n", None),
        ("n > LIMIT", "n >= LIMIT", [7]),
        ("base - extra", "extra - base", [9]),
        ("_RATE = 2", "_RATE = 3", [5]),
        ("    if n > LIMIT:\n        return 0\n", "", [7]),
        ("fee(n)", "fee(n=1)", [5]),
    ],
)
def test_only_what_can_alter_behaviour_needs_evidence(before, after, lines):
    assert changed(OLD.replace(before, after))[0] == ({"fee": lines} if lines else {})


def test_a_public_constant_is_compared_and_a_code_lasts_until_the_next_change():
    assert changed(OLD.replace("= 5", "= 6"))[1].names == ["LIMIT"]
    texts = OLD.replace("0", "1"), "\n\n" + OLD.replace("0", "1"), OLD.replace("0", "2")
    first, moved, other = (changed(text)[1].ids["fee"] for text in texts)
    assert first == moved != other


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda a, b="30", c="1": 0, False),
        (lambda a, b="None": 0, False),
        (lambda a, b="3": 0, True),
        (lambda a, c="30": 0, True),
        (lambda a, *, b="30": 0, True),
        (lambda a, b: 0, True),
    ],
)
def test_a_signature_differs_if_an_old_call_would(new, breaks):
    old = {"f": signature(lambda a, b="30": 0)}
    assert bool(list(alterations(old, {"f": signature(new)}))) == breaks


class Box:
    def __init__(self, size, secret=0):
        self._size, self._secret = size, secret

    @property
    def size(self):
        return self._size


def test_an_object_is_seen_by_what_is_public():
    def differs(old, new):
        return contrast(
            *(Painter(lambda name: name == __name__).paint(each) for each in (old, new)), "x"
        )

    assert differs([Box(1)], [Box(2)]) == ("x[0].size", "1", "2")
    assert differs(Box(0.1 + 0.2), Box(0.3, secret=9)) is None
    assert differs({"a": 1, "b": 2}, {"b": 2, "a": 1}) is None
    assert differs([1], (1,)) == ("x", "[1]", "(1,)")
