"""Variants are bred inside their author's own set-up, by real pytest."""

import json

TOLLS = """
    class Gate:
        def __init__(self, register):
            self.register = register

        def toll(self, plate, axles, night=False):
            if not self.register.knows(plate):
                raise LookupError("unknown plate")
            if axles == 13:
                return 4100
            return axles * 100 - (25 if night else 0)
"""
REPLY = """
import pytest
from tolls import Gate

class Register:
    def knows(self, plate):
        return plate.startswith("KL")

@pytest.fixture
def gate():
    return Gate(Register())

@pytest.mark.parametrize("axles, cents", [
    (2, 200),
    (3, 300),
])
def test_toll(gate, axles, cents):
    assert gate.toll("KL-204", axles) == cents
"""


def test_variants_use_the_authors_fixture_and_table(project):
    project.write("tolls.py", TOLLS)
    project.write("replies.jsonl", json.dumps({"module": "tolls", "reply": REPLY}))
    outcome = project.generate("tolls", "--replay", "replies.jsonl")
    assert "    (3, 300),\n" in outcome.suite
    assert "    (13, 4100),\n" in outcome.suite
    assert "night=True" in outcome.suite
    assert outcome.suite.count("class Register") == outcome.suite.count("Gate(") == 1
    assert outcome.module["llm"]["tests_bred"] >= 3
    assert outcome.module["clean_coverage"] == 100
    assert project.pytest("tests").returncode == 0
    project.write("tolls.py", TOLLS.replace("25", "26"))
    assert project.pytest("tests").returncode == 1
