"""The benchmarks' own arithmetic: a harness that flatters the tool is worse than none."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))  # the benchmarks are not installed

from benchmarks import (  # noqa: E402
    authored,
    cases,
    relay,
    results,
    sample,
    scoring,
    subjects,
    suites,
    summary,
    tour,
    untyped,
)
from benchmarks.results import Generation, Result, Score  # noqa: E402


def measured(**changes: Any) -> dict[str, Any]:
    file = {"summary": {"percent_covered": 80.0}, "missing_lines": [3], "missing_branches": []}
    counts = {"tests": 4, "failed": 0, "xfailed": 0, "accidental": 0}
    return {"status": 0, "file": file, **counts, **changes}


def result(tool: str, module: str, coverage: float, speed: int = 0, problem: str = "") -> Result:
    generation = Generation(executions=speed, search_seconds=1, coverage_by_rung={"1": 50.0})
    return Result(tool, module, generation, Score(coverage=coverage, problem=problem))


def row(text: str, title: str) -> list[str]:
    line = next(line for line in text.splitlines() if line.startswith(f"| {title} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_a_failure_voids_only_our_suite() -> None:
    assert scoring.judge(measured(), strict=True).coverage == 80
    for seen in measured(status=1, failed=1), measured(xfailed=1):
        assert scoring.judge(seen, strict=True).coverage == 0
        assert scoring.judge(seen, strict=False).coverage == 80


def test_a_suite_that_did_not_run_scores_nothing() -> None:
    for seen in measured(status=2), measured(status=5, tests=0), measured(file=None):
        assert scoring.judge(seen, strict=False).coverage == 0


def test_uncovered_lines_and_branches_are_marked() -> None:
    score = Score(missing_lines=[3], missing_branches=[[2, 3]])
    assert scoring.annotate("a = 0\nif a:\n    b()\n", score).splitlines() == [
        "      1 a = 0",
        "??    2 if a:  # never to 3",
        "!!    3     b()",
    ]


SUITE = """
import pytest

def test_deliberate():
    with pytest.raises(TypeError):
        raise TypeError

def test_accident():
    with pytest.raises(TypeError):
        len(1)

def test_accident_raised_again():
    with pytest.raises(AttributeError):
        try:
            None.name
        except AttributeError as error:
            raise error

@pytest.mark.xfail(strict=True)
def test_expected_failure():
    undefined

def test_failure():
    len(1)
"""


def test_the_plugin_tells_accidents_from_deliberate_errors(tmp_path: Path) -> None:
    (tmp_path / "test_sample.py").write_text(SUITE)
    script = (
        "import json, outcomes, pytest; seen = outcomes.Outcomes();"
        f"pytest.main([{str(tmp_path)!r}, '-q', '-p', 'no:cacheprovider'], [seen]);"
        "print(json.dumps(seen.counts()))"
    )
    inside = ROOT / "benchmarks" / "inside"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=inside, text=True)
    counts = json.loads(output.splitlines()[-1])
    assert counts == {"tests": 5, "failed": 1, "xfailed": 1, "accidental": 3}


def test_the_summary_compares_like_with_like() -> None:
    corpus = [
        subjects.Subject("p", name, name != "c", dict.fromkeys(subjects.PUBLISHED, figure))
        for name, figure in {"a": 10.0, "b": 20.0, "c": 90.0, "d": 99.0}.items()
    ]
    records = [
        result("covsearch", "a", 100, speed=3000),
        result("covsearch", "b", 80, speed=1000),
        result("covsearch", "c", 0, problem=scoring.NO_SUITE),
        result("pynguin", "a", 40, speed=100),
        result("pynguin", "b", 60, speed=100),
    ]
    text = summary.render(records, corpus, {})
    assert row(text, "quick, 2 of 3")[:3] == ["90.0 / 90.0", "50.0 / 50.0", "15.0 / 15.0"]
    assert row(text, "all, 3 of 4")[:3] == ["80.0 / 60.0", "-", "20.0 / 40.0"]
    assert row(text[text.index("each rung") :], "all, 3 of 4") == ["33.3"]
    assert "20.0x" in text
    assert "covsearch, no suite: `c`" in text


def test_a_run_cut_off_in_mid_record_can_go_on(tmp_path: Path) -> None:
    first, second = result("covsearch", "a", 1), result("covsearch", "b", 2)
    results.append(tmp_path, first)
    with (tmp_path / "results.jsonl").open("a") as file:
        file.write('\n{"tool": "cov')
    results.append(tmp_path, second)
    assert results.load(tmp_path) == [first, second]


def test_only_the_output_folder_and_our_state_may_change(tmp_path: Path) -> None:
    (tmp_path / "kept.py").touch()
    (tmp_path / "lost.py").touch()
    before = cases.snapshot(tmp_path)
    (tmp_path / "lost.py").unlink()
    for name in "tests/generated/test_kept.py", ".covsearch/state", "stray.txt":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert cases.changes(before, cases.snapshot(tmp_path)) == ["lost.py", "stray.txt"]


def test_only_a_test_that_expects_no_exception_can_be_ill_typed() -> None:
    tests = "def test_a():\n    f(1)\ndef test_b():\n    with pytest.raises(E):\n        f(1)\n"
    tests += "def test_c():\n    g()\n"
    errors = {2: "arg-type", 5: "arg-type", 7: "attr-defined"}
    verdict = "".join(f"out/t.py:{line}: error: no  [{code}]\n" for line, code in errors.items())
    assert untyped.count(tests, verdict) == (2, 1)
    stripped = untyped.without_annotations("def f(a: int = 1, *b: str) -> int:\n    c: int = a")
    assert stripped == "def f(a=1, *b):\n    c: int = a\n"


GIVEN = """\
import pytest
from sign import sign

@pytest.mark.parametrize("number", [2, 3])
def test_positive(number):
    assert sign(number) == 1

class TestOthers:
    def test_wrong(self):
        assert sign(0) == 5

    def test_negative(self):
        assert sign(-2) == -1
"""
SIGN = "def sign(number: int | None):\n    return 1 if number > 0 else -1\n"


def test_only_a_test_that_passed_can_kill_or_notice(tmp_path: Path) -> None:
    (tmp_path / "test_sign.py").write_text(GIVEN)
    (tmp_path / "sign.py").write_text(SIGN)
    endless = "def sign(number):\n    while True: pass\n"
    plan = {
        "source": str(tmp_path.resolve() / "sign.py"),
        "arguments": ["test_sign.py", *scoring.ISOLATED, *scoring.PYTEST_OPTIONS],
        "first": [],
        "old": SIGN.replace("-1", "0"),
        "mutants": [SIGN.replace(">", ">="), SIGN.replace(">", "<"), "raise OSError", endless],
    }
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    command = [sys.executable, ROOT / "benchmarks/inside/try_suite.py", "plan.json", "seen.json"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["failed"] == ["test_sign.py::TestOthers::test_wrong"]
    assert seen["old"] == ["test_sign.py::TestOthers::test_negative"]
    assert seen["killed"] == [False, True, True, True]


def test_a_mutant_is_stored_as_an_edit() -> None:
    for was, now in (">", ">="), ("1 if", "11 if"), ("-1", "1"), ("|", "+"):
        edit = suites.as_edit(SIGN, SIGN.replace(was, now))
        assert suites.applied(SIGN, edit) == SIGN.replace(was, now)
        assert edit["in_annotation"] == (was == "|")


def test_a_name_without_its_checks_is_not_intact() -> None:
    written = suites.without(GIVEN, {"TestOthers::test_wrong"}).replace(
        "assert sign(-2)", "sign(-2)"
    )
    given, written = authored.checks([GIVEN]), authored.checks([written])
    found = authored.kept(given, written, set(written))
    assert found == {"given": 3, "kept": 2, "intact": 1, "lost": ["TestOthers::test_wrong"]}


def test_methods_are_drawn_and_told_from_a_reply(tmp_path: Path) -> None:
    (tmp_path / "test_sign.py").write_text(GIVEN)
    names = [name for _, _, name, _ in sample.tests_in(tmp_path)]
    assert names == ["test_positive", "TestOthers::test_wrong", "TestOthers::test_negative"]
    reply = f"Here:\n```python\n{GIVEN}```\nDone."
    (tmp_path / "replies.jsonl").write_text(json.dumps({"reply": reply}) + "\n")
    assert sample.code_in(reply) == GIVEN
    assert len(sample.names_in(tmp_path / "replies.jsonl")) == 3


def test_a_relayed_command_gives_its_output_and_status(tmp_path: Path) -> None:
    with relay.relayed("tr a b; exit 3", tmp_path) as command:
        done = subprocess.run(shlex.split(command), input="ha", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "hb")


def test_every_suite_has_its_saved_baseline() -> None:
    pairs = list(tour.PAIRS.values())
    chosen = [*authored.chosen("alone", None, pairs), *authored.chosen("owners", None, pairs)]
    assert {suite.key for suite in chosen} == {row["key"] for row in suites.load(suites.SAVED)}


def test_the_sample_marks_a_loss_in_either_direction() -> None:
    before = {"a": {"Noticed": [3, 4], "Alarms ↓": [1, 2], "Reached": [6, 3]}}
    now = {"a": {"Noticed": (2, 4), "Alarms ↓": (0, 2), "Reached": (2, 1)}}
    changes = [line.split("|")[-2].strip() for line in tour.render(now, before).splitlines()[2:]]
    assert changes == ["-1 worse", "-1", ""]
