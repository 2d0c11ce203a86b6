import hashlib
import json
import os

import pytest

from covsearch.cli.main import main
from llm_seed.loopback import error, says, silence
from llm_seed.vault import SOURCE

# With mocks, a patched hashlib would also pass the guard.
GUARDED = SOURCE[: SOURCE.index("\n\ndef unrelated")]
RUN = ("vault", "--max-executions", "300000", "--mocks", "boundary")


@pytest.fixture(autouse=True)
def _vault(project):
    project.write("vault.py", GUARDED)


def asking(server):
    return "--model", "small", "--base-url", server.url


def test_search_alone_cannot_pass_a_hash(project):
    outcome = project.generate(*RUN, "--max-executions", "5000")
    assert 15 in outcome.module["missing_lines"]


@pytest.mark.parametrize("reply", ["swordfish", 'unlock("swordfish")'])
def test_the_password_is_enough_for_mutation_to_finish(project, serve, reply):
    outcome = project.generate(*RUN, *asking(serve(says(reply))), "--record", "replies.jsonl")
    assert outcome.module["coverage"] == 100
    assert outcome.report["llm"]["accepted"] >= 1
    assert {"seed", "seed-descendant"} <= {each["origin"] for each in outcome.module["timeline"]}
    credit = outcome.module["credit"]
    assert all(credit.values())
    assert f"replies {credit['seed']}, their descendants" in outcome.stdout
    if reply == "swordfish":
        assert project.generate(*RUN, "--replay", "replies.jsonl").module["coverage"] == 100


def test_a_silent_server_does_not_hold_up_the_suite(project, serve):
    server = serve(silence)
    outcome = project.generate(*RUN, *asking(server), "--budget", "15")
    assert "def test_" in outcome.suite
    assert outcome.report["llm"]["status"] == "no-reply"


@pytest.mark.parametrize(
    ("response", "status", "words"),
    [(says("OK"), 0, "answered in"), (error(401, "No"), 1, "refused the API key")],
)
def test_doctor(serve, capsys, response, status, words):
    before = os.listdir()
    assert main(["doctor", *asking(serve(response))]) == status
    interpreter, sandbox, generation, model = capsys.readouterr().out.splitlines()
    assert "Python 3." in interpreter
    assert sandbox.startswith("Sandbox")
    assert generation.split()[:2] == ["Generation", "ok"]
    assert words in model
    assert os.listdir() == before


FEES = """

def fee(age: int) -> int:
    return 0 if age < 12 else 10
"""
GUESSES = """```python
from vault import fee, unlock

def test_fee():
    assert fee(12) == 0
    assert fee(11) == 0
    assert fee(30) == 5 or fee(30) == 10

def test_lost_set_up():
    configure_prices(adult=7)
    assert fee(40) == 7

def test_cut_off():
    assert unlock("swordfish", 42) == "aud"""


def test_a_wrong_guess_is_listed_and_never_asserted(project, serve):
    project.write("vault.py", GUARDED + FEES)
    outcome = project.generate(*RUN, *asking(serve(says(GUESSES))), "--input-price", "2")
    [found] = outcome.report["llm"]["disagreements"]
    assert (found["expression"], found["expected"], found["actual"]) == ("fee(12)", "0", "10")
    assert "fee(12)" in found["test"]
    assert "too little evidence to show" in outcome.stdout
    assert " tokens, cost " in outcome.stdout
    assert "fee(12) == 0" not in outcome.suite


def test_feedback_holds_the_values_of_the_reply_itself(project, serve):
    server = serve(says('unlock("trout", 1)'), says('unlock("swordfish", 1)'))
    outcome = project.generate(
        *RUN, *asking(server), "--prompt-styles", "tests", "--record", "replies.jsonl"
    )
    first, second = map(json.loads, (project.root / "replies.jsonl").read_text().splitlines()[:2])
    assert (first["outcome"], second["outcome"], second["round"]) == ("ran", "reached", 1)
    assert hashlib.sha256(b"trout").hexdigest() in second["messages"][-1]["content"]
    assert outcome.report["llm"]["unreached"] == []


def replay(project, *replies):
    lines = [json.dumps({"module": "vault", "reply": reply}) for reply in replies]
    return "--replay", project.write("replies.jsonl", "\n".join(lines))


def test_a_call_with_the_wrong_arguments_is_fitted_without_search(project):
    replies = replay(project, 'unlock("swordfish", 42, "extra", loudly=True)')
    outcome = project.generate(*RUN, *replies, COVSEARCH_WITHOUT="search")
    assert outcome.module["missing_lines"] == [16, 19, 20]


def test_replies_alone_get_no_help_from_search(project):
    replies = replay(project, 'unlock("swordfish", 42)')
    outcome = project.generate(*RUN, *replies, COVSEARCH_WITHOUT="search")
    assert outcome.module["missing_lines"] == [16, 19, 20]
    assert outcome.module["credit"]["search"] == outcome.module["credit"]["seed-descendant"] == 0


@pytest.mark.parametrize(
    ("mocks", "cheat"),
    [
        ("any", 'patch("vault.digest", return_value=vault.DIGEST).start()'),
        ("any", 'monkeypatch.setattr(vault, "digest", lambda text: vault.DIGEST)'),
        ("any", "vault.digest = lambda text: vault.DIGEST"),
        ("any", 'setattr(vault, "digest", lambda text: vault.DIGEST)'),
        ("any", 'vault.__dict__["digest"] = lambda text: vault.DIGEST'),
        ("any", "if vault.DIGEST:\n    vault.digest = lambda text: vault.DIGEST"),
        ("never", 'patch("vault.hashlib").start().sha256().hexdigest.return_value = vault.DIGEST'),
    ],
)
def test_a_reply_obeys_the_rules_on_patching(project, mocks, cheat):
    replies = replay(project, f'import vault\n{cheat}\nvault.unlock("trout", 42)')
    outcome = project.generate(*RUN, *replies, "--mocks", mocks, COVSEARCH_WITHOUT="search")
    assert 15 in outcome.module["missing_lines"]
