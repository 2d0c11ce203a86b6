"""`covsearch strategies`, with its files run by real pytest and Hypothesis."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from llm_seed.loopback import Server, says
from support import COVSEARCH, PATIENCE

STRATEGIES = {"command": (*COVSEARCH, "strategies")}
CODEC = """
    import re

    def dump(numbers: list[int]) -> str:
        return ",".join(str(number) for number in numbers)

    def load(text: str) -> list[int]:
        return [int(part) for part in text.split(",") if part]

    def seat(code: str) -> int:
        if not re.fullmatch(r"[A-F]-[0-9]{2}", code):
            raise ValueError("not a seat")
        return int(code[2:])
"""
DIGEST = hashlib.sha256(b"acme").hexdigest()
LICENCE = f"""
    import hashlib

    def holder(key: str) -> str:
        if hashlib.sha256(key[:4].encode()).hexdigest() != "{DIGEST}":
            raise ValueError("unknown vendor")
        return key[4:]
"""
DRAWING = """
import json, sys
from hypothesis import given, seed, settings
sys.path[:0] = [".", "tests/generated"]
drawn = []

@seed(0)
@settings(max_examples=100, database=None, deadline=None)
@given(getattr(__import__(sys.argv[1]), sys.argv[2]))
def draw(value):
    drawn.append(value)

draw()
print(json.dumps(drawn))
"""


def python(project, *arguments):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run([sys.executable, *arguments], cwd=project.root, **options)


def draws(project, module, name):
    return json.loads(python(project, "-c", DRAWING, module, name).stdout)


def test_inputs_become_strategies_and_properties_that_pass(project):
    project.write("codec.py", CODEC)
    module = project.generate("codec", **STRATEGIES).module
    tests = Path(module["tests_file"]).read_text()
    assert "def test_dump_is_undone_by_load(" in tests
    assert "assert seat(code) == expected" in tests
    assert "isinstance" not in tests and "accepts_its_inputs" not in tests
    assert "unchanged" not in tests  # true, but no planted fault changes the list
    assert "def test_seat_rejects_known_inputs(" in tests and "pytest.raises(error)" in tests
    assert module["seeds"] == 10
    assert python(project, "-m", "pytest", module["tests_file"]).returncode == 0

    seats = draws(project, "strategies_codec", "seat_code")
    assert len(set(seats)) >= 50
    assert all(len(code) == 4 and code[0] in "ABCDEF" for code in seats)


def test_a_models_inputs_become_varied_draws_that_pass_a_hash(project):
    project.write("licence.py", LICENCE)
    reply = (
        "holder('acme-1234')\nholder('acme-jane')\nassert 'acme' + result == key\nassert not result"
    )
    with Server(says(reply)) as server:
        asking = ("--model", "small", "--base-url", server.url)
        module = project.generate("licence", *asking, **STRATEGIES).module
    keys = draws(project, "strategies_licence", "holder_key")
    assert len(set(keys)) >= 50
    assert all(key.startswith("acme") for key in keys)

    assert 'assert "acme" + result == key' in Path(module["tests_file"]).read_text()
    assert [finding["property"] for finding in module["findings"]] == ["not result"]
    assert "1 failed" in python(project, "-m", "pytest", module["findings_file"]).stdout


def test_a_models_law_is_written_only_if_it_holds_and_can_fail(project):
    project.write("codec.py", CODEC)
    head = "@given(st.lists(st.integers()))\ndef test_{}(numbers):\n    assert "
    laws = {
        "round_trip": "load(dump(numbers)) == numbers",
        "is_short": "len(dump(numbers)) < 9",
        "says_nothing": "numbers == numbers",
    }
    reply = "from hypothesis import given, strategies as st\nfrom codec import dump, load\n"
    reply += "\n".join(head.format(name) + law for name, law in laws.items())
    with Server(says(f"```python\n{reply}\n```")) as server:
        asking = ("--model", "big", "--base-url", server.url, "--context-tokens", "200000")
        module = project.generate("codec:dump", *asking, **STRATEGIES).module
    text = project.read("tests/generated/test_codec_laws.py")
    assert [name for name in laws if f"def test_{name}(" in text] == ["round_trip"]
    assert "test_is_short" in [each["property"] for each in module["findings"]]
    assert python(project, "-m", "pytest", "tests/generated/test_codec_laws.py").returncode == 0


def test_a_result_that_is_an_object_is_checked_by_its_attributes(project):
    source = """
        class Seat:
            def __init__(self, row: int):
                self.row, self.is_front = row, row < 3

        def after(row: int) -> Seat:
            return Seat(row + 1 if row > 0 else 1)
    """
    project.write("seats.py", source)
    module = project.generate("seats:after", **STRATEGIES).module
    assert "result.row" in Path(module["tests_file"]).read_text()
    assert python(project, "-m", "pytest", module["tests_file"]).returncode == 0


def test_an_edited_file_is_left_alone(project):
    project.write("codec.py", CODEC)
    mine = project.write("tests/generated/strategies_codec.py", "MINE = 1\n")
    module = project.generate("codec:seat", **STRATEGIES).module
    assert mine.read_text() == "MINE = 1\n"
    assert python(project, "-m", "pytest", module["tests_file"]).returncode == 0


def test_a_missing_module_is_refused(project):
    outcome = project.run("absent", **STRATEGIES)
    assert (outcome.status, project.files()) == (2, [])
    assert "absent" in outcome.stderr
