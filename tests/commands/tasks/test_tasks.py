import json

import pytest

from covsearch.commands.tasks.checking import with_body
from covsearch.commands.tasks.scoring import pass_at
from llm_seed.loopback import Server, says

PRICES = '''
    import socket
    import math
    from .rates import VAT as RATE

    UNUSED = 1

    def _cents(amount):
        return math.ceil(amount)

    def gross(net: int) -> int:
        """The price with tax, or 0 for a refund."""
        if net < 0:
            return 0
        return _cents(net * (1 + RATE))

    def host():
        return socket.gethostname()

    def secret_sauce(n: int) -> int:
        return n

    def nothing(n: int) -> None:
        pass
'''
BOUNDS = ("--budget", "240", "--max-executions", "1500")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_functions_become_tasks_and_solutions_are_scored(project):
    project.write("shop/__init__.py", "")
    project.write("shop/rates.py", "VAT = 0.25\nOTHER = 2\n")
    project.write("shop/prices.py", PRICES)
    built = project.command(
        "tasks", "build", "shop.prices", "--ban", "sauce", "--plant-bugs", bounds=BOUNDS
    )
    for reason in ("needs the network", "banned word sauce", "nothing that a test could check"):
        assert reason in built.stdout
    (task,) = lines_of(project.root / "tasks.jsonl")
    assert (task["instruction"], task["branch_coverage"]) == (
        "The price with tax, or 0 for a refund.",
        100,
    )
    assert "VAT = 0.25" in task["prompt"]
    assert not any(word in task["prompt"] for word in ("UNUSED", "OTHER", "socket", "net < 0"))
    assert "operator" in {bug["kind"] for bug in task["bugs"]}

    body = "    return max(0, _cents(net * 1.25))"
    harmful = f"import os\nos.remove({str(project.root / 'tasks.jsonl')!r})"
    solutions = [task["reference"], body, task["bugs"][0]["code"], harmful, "while True: pass"]
    rows = [json.dumps({"task_id": task["task_id"], "solution": each}) for each in solutions]
    project.write("solutions.jsonl", "\n".join([*rows, '{"task_id": 1}']))
    options = ("--solutions", "solutions.jsonl", "--output", "verdicts.jsonl")
    scored = project.command("tasks", "score", "tasks.jsonl", *options, bounds=BOUNDS)
    assert lines_of(project.root / "verdicts.jsonl")[0]["passed"] == [
        True,
        True,
        False,
        False,
        False,
    ]
    assert "pass@1: 40.0%" in scored.stdout
    assert "line 6, is passed over" in scored.stderr

    with Server(says(f"```python\ndef gross(net):\n{body}\n```")) as server:
        asking = ("--model", "m", "--base-url", server.url)
        scored = project.command("tasks", "score", "tasks.jsonl", *asking, bounds=BOUNDS)
    assert "pass@1: 100.0%" in scored.stdout
    assert "net < 0" not in server.last_words()[0]


def test_a_model_mends_a_function_that_does_not_run_alone(project):
    function = "def double(n: int) -> int:\n    return FACTOR * n\n"
    project.write(
        "list.json", json.dumps([{"context": function, "func_name": "double", "idx": 7}, {}])
    )
    assert "it lacks FACTOR" in project.command("tasks", "build", "list.json", bounds=BOUNDS).stdout
    with Server(says(f"```python\nFACTOR = 2\n{function}```"), says("Doubles n.")) as server:
        asking = ("--model", "m", "--base-url", server.url)
        outcome = project.command("tasks", "build", "list.json", *asking, bounds=BOUNDS)
    (task,) = lines_of(project.root / "tasks.jsonl")
    assert (task["task_id"], task["instruction"]) == ("7", "Doubles n.")
    assert "record 2, is passed over" in outcome.stderr


@pytest.mark.parametrize(
    ("source", "masked"),
    [
        ("def f(): return 1\nx = 2\n", "def f():\n    ...\nx = 2\n"),
        ("def f():\n  # the answer\n  return 1\n", "def f():\n  ...\n"),
        ('def f():\n    """Doc."""\n    return 1\n', 'def f():\n    """Doc."""\n    ...\n'),
    ],
)
def test_masking_keeps_only_the_header_and_the_docstring(source, masked):
    assert with_body(source, "f", "...") == masked


def test_pass_at_k_is_the_unbiased_estimate():
    assert pass_at(2, [True, False, False, False]) == 0.5
    assert pass_at(4, [True, False, False, False]) == 1
