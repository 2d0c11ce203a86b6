import ast
import json
import random
import subprocess

import pytest

from covsearch.commands.repair.edits import edits_at
from covsearch.commands.repair.mending import suspicious_lines
from covsearch.commands.repair.oracle import Result
from covsearch.commands.repair.splicing import spliced
from covsearch.commands.repair.watching import PASSED, TIME_LIMIT, Patience
from llm_seed.loopback import Server, says

STATS = """
    LIMIT = 3

    def mean(numbers):
        if not numbers:
            return 0
        return sum(numbers) / len(numbers)

    def top(scores, count):
        best = sorted(scores, reverse=True)  # é
        return best[: min(count, LIMIT)]

    def countdown(n):
        steps = 0
        while n > 0:
            n -= 1
            steps += 1
        return steps
"""
TESTS = """
    from stats import countdown, mean, top

    def test_mean():
        assert mean([2, 4, 9]) == 5

    def test_mean_of_nothing():
        assert mean([]) == 0

    def test_top():
        assert top([1, 5, 3], 2) == [5, 3]

    def test_top_is_limited():
        assert top([1, 2, 3, 4, 5], 9) == [5, 4, 3]

    def test_countdown():
        assert (countdown(0), countdown(4)) == (0, 4)
"""
HOPELESS = STATS.replace("sum(numbers) / len(numbers)", "numbers.pop() ** 7")
FIX = "It pops.\n```python\ndef mean(numbers):\n    return sum(numbers) / max(len(numbers), 1)\n```"


def repair(project, source, *arguments):
    project.write("stats.py", source)
    project.write("tests/test_stats.py", TESTS)
    return project.command(
        "repair", "stats.py", "--tests", "tests", *arguments, bounds=("--budget", "120")
    )


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("n > 0", "n >= 0"),
        ("/ len(numbers)", "/ (len(numbers) - 1)"),
        ("min(count, LIMIT)", "max(count, LIMIT)"),
        ("return best[", "return scores["),
        ("LIMIT = 3", "LIMIT = 4"),
        ("        if not numbers:\n            return 0\n", ""),
    ],
)
def test_a_small_slip_is_mended_and_the_diff_applies(project, right, wrong):
    outcome = repair(project, STATS.replace(right, wrong))
    assert outcome.status == 0, outcome.stderr
    assert right not in (project.root / "stats.py").read_text() or right in wrong
    subprocess.run(["git", "apply"], input=outcome.stdout.encode(), cwd=project.root, check=True)
    assert (
        "pass already"
        in project.command("repair", "stats.py", "--tests", "tests", bounds=()).stderr
    )


def test_apply_changes_one_character_and_says_what_else_changes(project):
    project.write("tests/test_stats.py", TESTS)
    right = project.write("stats.py", STATS).read_bytes().replace(b"\n", b"\r\n")
    (project.root / "stats.py").write_bytes(right.replace(b"steps += 1", b"steps -= 1"))
    outcome = project.command("repair", "stats.py", "--tests", "tests", "--apply", bounds=())
    assert (project.root / "stats.py").read_bytes() == right
    assert "Against the present code (old):\n    countdown(" in outcome.stderr


def test_with_no_patch_the_suspicious_lines_are_shown(project):
    outcome = repair(project, HOPELESS)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "lines:\n  1.00  stats.py:6  return numbers.pop() ** 7" in outcome.stderr


def test_a_model_is_told_more_at_each_turn(project):
    with Server(says("No idea."), says(FIX.replace("sum", "min")), says(FIX)) as server:
        asking = ("--model", "m", "--base-url", server.url)
        outcome = repair(project, HOPELESS, *asking, "--hint", "the mean", "--spec", "Add up.")
    assert "+    return sum(numbers) / max(len(numbers), 1)" in outcome.stdout
    first, second, third = server.last_words()
    assert ("the mean" in first, "Add up." in first, "First explain" in first) == (
        True,
        False,
        True,
    )
    assert "Add up." in second
    assert "test_mean fails" in third
    assert "numbers = [2, 4, 9]" in third


def test_records_get_outcomes_and_scores(project):
    cases = [{"input": "2 3\r\n", "output": ["5"]}, {"input": "7 1\n", "output": ["8\n"]}]
    start = "a, b = map(int, open(0).read().split())\n"
    endings = {
        "wrong answer": "print(a - b)",
        "passed": "print(a + b)",
        "runtime error": "raise SystemExit(3)",
        "compilation error": "print(a + b",
        "memory limit": "bytearray(1 << 36)",
    }
    records = [
        {
            "src_uid": name,
            "lang": "Python 3",
            "difficulty": 800,
            "source_code": start + ending,
            "testcases": repr(cases),
        }
        for name, ending in endings.items()
    ]
    lines = [*map(json.dumps, records), json.dumps({"src_uid": "x", "lang": "Go"}), "{oops"]
    project.write("records.jsonl", "\n".join(lines))
    outcome = project.command("repair", "records.jsonl", "--report", "r.json", "-k", "2", bounds=())
    report = json.loads((project.root / "r.json").read_text())
    assert all(each["outcomes"] == [each["src_uid"]] * 2 for each in report["records"])
    assert report["scores"][-1] == {
        "difficulty": "all",
        "programs": 4,
        "top_k": 25,
        "avg_k": 25,
        "patch_size": 2,
    }
    assert "Skipped 1 record in Go" in outcome.stderr
    assert "line 7, is passed over" in outcome.stderr


def test_each_hang_halves_the_time_limit_but_leaves_room_for_slow_tests():
    patience, limits = Patience(5), []
    patience.note(PASSED, 0.2)
    for _ in range(4):
        patience.note(TIME_LIMIT, patience.seconds)
        limits.append(patience.seconds)
    assert limits == [2.5, 1.25, 1.15, 1.15]


def test_ochiai():
    results = [Result("a", "wrong answer", [1, 2]), Result("b", "passed", [1, 3])]
    assert suspicious_lines(results) == {2: 1.0, 1: pytest.approx(0.5**0.5)}


def test_edits_keep_to_their_line_whatever_comes_before_them():
    rng = random.Random(0)
    for _ in range(30):
        text, ending = "".join(rng.choices("aé€😀\x0c", k=4)), rng.choice(["\n", "\r\n"])
        source = f"def f(a, b):{ending}    c = '{text}'; return (a) <  (b + 1){ending}"
        changed = {edit.applied(source) for edit in edits_at(source, {2})}
        assert source.replace("<", "<=") in changed
        assert all(
            ast.parse(each) and each.startswith("def f(a, b):" + ending)
            for each in changed
            if "continue" not in each
        )


def test_a_reply_replaces_only_the_method_that_it_gives():
    source = "class A:\n    # kept\n    def f(self):\n        return 1\n"
    source += "\n    def g(self):\n        return 2\n"
    reply = "```python\nimport math\ndef f(self):\n    return math.pi\n```"
    assert spliced(source, reply) == "import math\n" + source.replace("return 1", "return math.pi")
