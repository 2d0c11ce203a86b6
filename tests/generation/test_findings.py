"""Findings from authored tests, through real processes and real pytest."""

import json

ROUTES = """
    def last_place(stops: list[str], name: str):
        for place in range(len(stops) - 1, 0, -1):
            if stops[place] == name:
                return place
        return None

    def joined(names: list[str]) -> list[str]:
        return [name for n, name in enumerate(names) if n < 2 or name != "as above"]
"""
REPLY = """
from routes import last_place

def test_later():
    assert last_place(["quay", "mill", "quay"], "quay") == 2

def test_first(quay):
    # BUG: `range(len(stops) - 1, 0, -1)` stops before index 0
    assert last_place([quay, "mill"], quay) == 0

def test_guess():
    assert last_place([], "quay") == -1

def test_broken():
    assert nowhere() == 1
"""
LAW = """
from hypothesis import example, given, strategies as st
from routes import joined

@given(st.lists(st.from_regex(r"[a-z ]+", fullmatch=True)))
@example(["ann"])
def test_keeps_names(names):
    assert joined(names) == names
"""
FINDINGS = ".covsearch/findings"


def replayed(project, *replies):
    project.write("routes.py", ROUTES)
    project.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef quay(): return 'quay'")
    lines = (json.dumps({"module": "routes", "reply": each}) for each in replies)
    project.write("replies.jsonl", "\n".join(lines))
    return project.generate("routes", "--replay", "replies.jsonl")


def findings(outcome):
    return {each["tests"][0]: each for each in outcome.module["findings"]}


def test_a_finding_is_shown_is_not_pinned_and_joins_the_suite_once_it_is_fixed(project):
    outcome = replayed(project, REPLY)
    found = findings(outcome)
    assert {name: each["likely"] for name, each in found.items()} == {
        "test_first": True,
        "test_guess": False,
    }
    assert (found["test_first"]["line"], found["test_first"]["came"]) == (2, "None")
    assert outcome.stdout.index("stops before index 0") < outcome.stdout.index("by coverage.py")
    assert "2 failed" in project.pytest(FINDINGS).stdout
    assert list(findings(project.generate("routes"))) == ["test_first"]

    project.write("routes.py", ROUTES.replace("0, -1", "-1, -1"))
    assert project.pytest("tests").returncode == 0
    outcome = project.generate("routes")
    assert "def test_first(quay):\n    assert" in outcome.suite
    assert not findings(outcome)


def test_a_verdict_upholds_or_withdraws_and_a_comment_dismisses(project):
    verdicts = "MISTAKE test_first\nBUG test_guess: `return None` is no place\n"
    found = findings(replayed(project, REPLY, verdicts))
    assert [(name, each["line"], each["likely"]) for name, each in found.items()] == [
        ("test_guess", 5, True)
    ]
    project.write("routes.py", ROUTES.replace("return None", "return None  # covsearch: meant"))
    assert not findings(project.generate("routes"))


def test_a_law_is_broken_by_a_value_that_only_the_code_knows(project):
    outcome = replayed(project, LAW)
    assert not any("joined(None)" in each["expected"] for each in outcome.module["findings"])
    (finding,) = (each for each in outcome.module["findings"] if each["kind"] == "property")
    assert not finding["likely"]
    assert "as above" in finding["expected"]
    assert "hypothesis" not in outcome.suite and "def test_keeps_names" in outcome.suite


def test_a_request_that_crashes_is_a_finding_with_no_model(project):
    project.write(
        "ledger.py",
        """
        class Client:
            def get(self, url):
                return [n for n in (5, 50) if n >= int(url.partition("=")[2])]
        """,
    )
    test = "def test_least():\n    assert client.get('/rows?least=10') == [50]"
    project.write("tests/test_ledger.py", f"from ledger import Client\nclient = Client()\n{test}")
    outcome = project.generate("ledger", "--existing", "tests")
    (finding,) = (each for each in outcome.module["findings"] if each["likely"])
    assert "least=ten" in finding["expected"] and finding["exception"] == "ValueError"
    assert "least=ten" in project.pytest(FINDINGS).stdout
