"""The tables that describe goals, and control dependence."""

import json

import pytest

from covsearch.instrument.dependence import controllers
from covsearch.instrument.goals import BRANCH, LINE, OPERAND, Goals, ids_of, mask_of
from covsearch.instrument.rewrite import instrument
from covsearch.sandbox.wire import decode, encode
from instrument.snippets import Snippet

SAMPLE = """
    class C:
        size = 1
        def f(self, a, b):
            if a > 1 and not b:
                return 3 < len(a) < 7
            try:
                a = int(a)
                b = int(b)
            except ValueError:
                def inner():
                    return lambda: a
"""


def test_after_rivals_and_deciders():
    s = Snippet(SAMPLE)
    after, header = s.goals.after, s.goal(LINE, 4)
    big, small = s.goal(OPERAND, "a > 1", True), s.goal(OPERAND, "a > 1", False)
    assert after[header] == ()
    assert after[big] == after[s.goal(BRANCH, 4, False)] == (header,)
    assert after[s.goal(OPERAND, "b", True)] == (big,)
    assert after[s.goal(OPERAND, "len(a) < 7", False)] == (s.goal(OPERAND, "3 < len(a)", True),)
    assert after[s.goal(LINE, 6)] == (s.goal(BRANCH, 4, False),)
    assert after[s.goal(LINE, "ValueError")] == (s.goal(LINE, 7), s.goal(LINE, 8))
    assert after[s.goal(LINE, 11)] == (s.goal(LINE, 10),)
    assert (s.goals.rivals[big], s.goals.rivals[small], s.goals.rivals[header]) == (small, big, -1)
    assert s.goals.deciders[s.goal(BRANCH, 4, True)] == (big, s.goal(OPERAND, "b", False))
    assert s.goals.deciders[s.goal(BRANCH, 4, False)] == (small, s.goal(OPERAND, "b", True))


def test_scopes_are_qualified_names():
    scopes = {goal.line: goal.scope for goal in Snippet(SAMPLE).goals.items}
    assert [scopes[line] for line in (2, 3, 4, 11)] == ["", "", "C.f", "C.f.<locals>.inner"]


def test_goals_survive_json():
    goals = Snippet(SAMPLE).goals
    assert decode(json.loads(json.dumps(encode(goals))), Goals) == goals


@pytest.mark.parametrize("ids", [[], [0], [1, 2, 700]])
def test_masks(ids):
    hits = bytes(goal in ids for goal in range(800))
    assert mask_of(ids) == int.from_bytes(hits, "little")
    assert ids_of(mask_of(ids)) == ids


def test_controllers():
    s = Snippet("""
        def f(a, b):
            if a:
                return 1
            for i in b:
                if i:
                    break
                try:
                    a = 1 if i else 2
                except KeyError:
                    a = 3
            else:
                if b:
                    return 2
            while True:
                a += 1
                if a > 5:
                    break
                a += 2
    """)
    found = controllers(s.goals)

    def over(*goal):
        return [(s.goals.items[g].line, s.goals.items[g].outcome) for g in found[s.goal(*goal)]]

    assert over(LINE, 2) == over(BRANCH, 2, True) == over(LINE, 9) == []
    assert over(LINE, 3) == [(2, True)]
    assert over(LINE, 4) == over(BRANCH, 4, False) == [(2, False)]
    assert over(LINE, 5) == [(4, True)]
    assert over(LINE, 8) == over(OPERAND, 8, True) == over(LINE, 10) == [(5, False)]
    assert over(LINE, 12) == [(4, False)]
    assert over(LINE, 14) == over(LINE, 15) == [(5, True), (12, False)]
    assert over(LINE, 18) == [(16, False)]


def test_a_long_elif_chain():
    arms = "".join(f"    elif x == {n}:\n        return {n}\n" for n in range(1, 500))
    s = Snippet(f"def f(x):\n    if x == 0:\n        return 0\n{arms}")
    assert s.run(499) == 499
    assert controllers(s.goals)[-1] == [s.goal(BRANCH, "x == 499", True)]


@pytest.mark.parametrize("source", ["", "# only\n", '"""Doc."""', "\ufeffx = 1\r\ny = 'é'\r\n"])
def test_unusual_files(source):
    code, goals, recorder = instrument(source, "m.py")
    exec(code, {})
    assert list(recorder.hits) == [1] * len(goals.items)
    assert controllers(goals) == [[]] * len(goals.items)


@pytest.mark.parametrize(
    "source", ["def f(:", "break", "x = 1\nfrom __future__ import annotations"]
)
def test_syntax_errors_are_the_compilers(source):
    with pytest.raises(SyntaxError) as caught:
        instrument(source, "m.py")
    assert caught.value.filename == "m.py"
