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
    if reply == "swordfish":
        assert project.generate(*RUN, "--replay", "replies.jsonl").module["coverage"] == 100


def test_a_silent_server_does_not_hold_up_the_suite(project, serve):
    server = serve(silence)
    outcome = project.generate(*RUN, *asking(server), "--max-executions", "5000")
    assert "def test_" in outcome.suite
    assert outcome.report["llm"]["status"] == "no-reply"


@pytest.mark.parametrize(
    ("response", "status", "words"),
    [(says("OK"), 0, "answered in"), (error(401, "No"), 1, "refused the API key")],
)
def test_doctor(serve, capsys, response, status, words):
    before = os.listdir()
    assert main(["doctor", *asking(serve(response))]) == status
    interpreter, sandbox, model = capsys.readouterr().out.splitlines()
    assert "Python 3." in interpreter
    assert sandbox.startswith("Sandbox")
    assert words in model
    assert os.listdir() == before
