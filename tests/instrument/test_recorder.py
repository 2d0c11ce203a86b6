"""What a run records: fuel, trail, distances and the log."""

import ast

import pytest

from covsearch.instrument.goals import BRANCH, OPERAND
from covsearch.instrument.recorder import OutOfFuel, paths_of
from covsearch.instrument.tracing import ENTRIES_PER_RUN, ENTRIES_PER_SITE
from instrument.snippets import Snippet


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "for _ in iter(int, 1): pass",
        "[0 for _ in iter(int, 1)]",
        "list(iter(lambda: 0, 1))",
        "f()",
    ],
)
def test_runaways_run_out_of_fuel(body):
    s = Snippet(f"def f():\n    {body}")
    with pytest.raises(OutOfFuel):
        s.run(fuel=50)
    assert s.recorder.starved and s.recorder.fuel_left == 0


def test_swallowed_starvation_is_noticed_and_begin_resets_it():
    s = Snippet("""
        def f(n):
            try:
                for _ in range(n):
                    pass
            except BaseException:
                return "swallowed"
    """)
    assert s.run(100, fuel=5) == "swallowed"
    assert s.recorder.starved
    with pytest.raises(OutOfFuel):
        s.names["f"](0)
    s.run(2, fuel=5)
    assert (s.recorder.starved, s.recorder.fuel_left) == (False, 2)
    more, done = s.goal(BRANCH, 3, True), s.goal(BRANCH, 3, False)
    assert s.recorder.trail == [more, more, done]


def test_paths_are_bounded():
    assert paths_of([]) == set()
    assert paths_of([1, 2]) == {(1, 2)}
    assert paths_of([1, 2, 3, 4]) == {(1, 2, 3), (2, 3, 4)}
    assert len(paths_of(list(range(1000)))) == 62


def test_least_distance_is_kept_until_the_goal_is_taken():
    s = Snippet("def f(xs):\n    return [x for x in xs if x == 10]")
    s.run([3, 8, 20])
    assert s.recorder.distances == {s.goal(OPERAND, "x == 10", True): 2}
    s.run([3, 10, 4])
    assert s.recorder.distances == {}


def test_retired_probes_record_only_while_tracing():
    s = Snippet("def f(x):\n    if x > 3:\n        return 1")
    true, false = s.goal(OPERAND, 2, True), s.goal(OPERAND, 2, False)

    def recorded(tracing=False):
        s.run(0, tracing=tracing)
        assert s.recorder.hits[s.goal(BRANCH, 2, False)]
        return s.recorder.hits[false], dict(s.recorder.distances), len(s.recorder.log)

    s.recorder.retire(false)
    assert recorded() == (0, {}, 0)
    assert recorded(tracing=True) == (1, {true: 4}, 1)
    assert recorded() == (0, {}, 0)
    s.recorder.revive_all()
    assert recorded() == (1, {true: 4}, 0)


@pytest.mark.parametrize(
    ("condition", "nearer_and_nearer"),
    [
        ("x == 'secret'", ["", "zz", "sz", "sd", "se", "secreu"]),
        ("x < 'c'", ["z", "e", "ca", "c"]),
        ("x in (None, 100, 'a')", [0, 50, 99]),
        ("x in range(10, 10**30)", [-5, 9]),
        ("'key=' in x", ["", "zz", "zzzk!!!", "zzzke!!", "zzzkey!"]),
        ("x == [1, {'a': 5}]", [[], [9], [1], [1, {"a": 7}], [1, {"a": 6}]]),
        ("x.endswith(('.py', '.pyi'))", ["", "ay", "apy", "a-py"]),
        ("not x", [[1, 2, 3], [1]]),
        ("x > 10**400", [float("nan"), 10**400 - 5, 10**400]),
    ],
)
def test_distances_have_a_gradient(condition, nearer_and_nearer):
    s = Snippet(f"def f(x):\n    if {condition}:\n        pass")
    assert_falls(s, s.goals.deciders[s.goal(BRANCH, 2, True)][0], nearer_and_nearer)


def test_case_distances_have_a_gradient():
    s = Snippet("""
        def f(x):
            match x:
                case {"op": "add", "args": [int(n), *_]} if n > 5:
                    pass
    """)
    subjects = [None, {}, {"op": "x"}, {"op": "add"}]
    subjects += [{"op": "add", "args": args} for args in (None, [], [1])]
    assert_falls(s, s.goal(BRANCH, 3, True), subjects)


def assert_falls(snippet, goal, values):
    distances = []
    for value in values:
        snippet.run(value)
        distances.append(snippet.recorder.distances[goal])
    assert distances == sorted(set(distances), reverse=True)


def test_the_log():
    s = Snippet("""
        def f(d):
            key, value = d["line"].split("=")
            for a, b in []:
                pass
            if isinstance(key, int) or d.get("x") or value == "1":
                pass
            match key or 0:
                case "k":
                    return key < 1
    """)
    d = {"line": "k=v"}
    with pytest.raises(TypeError):
        s.run(d, tracing=True)
    got = s.goal(OPERAND, 'd.get("x")', True)
    log = s.recorder.log
    assert isinstance(log[-2][4], ast.MatchValue)
    assert log == [
        ("item", 2, -1, d, "line"),
        ("call", 2, -1, d["line"].split, ("=",)),
        ("unpack", 2, -1, ["k", "v"], 2),
        ("iterate", 3, -1, [], 2),
        ("isinstance", 5, s.goal(OPERAND, "isinstance(key, int)", True), "k", int),
        ("call", 5, got, d.get, ("x",)),
        ("truth", 5, got, None, False),
        ("==", 5, s.goal(OPERAND, 'value == "1"', True), "v", "1"),
        ("truth", 7, -1, "k", None),
        ("match", 8, s.goal(BRANCH, 8, True), "k", log[-2][4]),
        ("<", 9, -1, "k", 1),
    ]


@pytest.mark.parametrize(
    ("statement", "good", "bad"),
    [
        ("x[0]", [1], []),
        ("a, b = x", "ab", "abc"),
        ("a, *b = x", "abc", None),
        ("x.index(1)", [1], []),
        ("[_ for _ in x]", [], 5),
    ],
)
def test_a_failure_is_logged_past_the_limit(statement, good, bad):
    s = Snippet(f"def f(xs):\n    for x in xs:\n        {statement}")
    with pytest.raises((LookupError, TypeError, ValueError)):
        s.run([good] * 20 + [bad], tracing=True)
    entries = [entry for entry in s.recorder.log if entry[1] == 3]
    assert len(entries) == ENTRIES_PER_SITE + 1
    assert getattr(entries[-1][3], "__self__", entries[-1][3]) is bad


def test_the_log_is_bounded():
    s = Snippet("def f(x):\n" + "    x[0]\n" * (ENTRIES_PER_RUN + 50))
    s.run([1], tracing=True)
    assert len(s.recorder.log) == ENTRIES_PER_RUN
