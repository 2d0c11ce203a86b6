"""Whatever the server does, the model's turns end and the user is told why."""

import json
import threading
import time

import pytest

from covsearch.llm_client import faults
from covsearch.llm_client.client import Client
from covsearch.llm_client.endpoint import OPENAI_URL, Endpoint, Response
from covsearch.llm_client.options import ModelOptions
from llm_seed.loopback import Server, error, hang_up, raw, says, silence, trickle
from llm_seed.vault import GUARD, drive, reached, seeder_for

GOOD = says('unlock("swordfish")')
KEY = "sk-test-0123456789abcdefghij"


@pytest.mark.parametrize(
    ("response", "status", "advice"),
    [
        (error(401, "Incorrect API key"), "bad-key", "COVSEARCH_API_KEY"),
        (error(403, "Forbidden"), "bad-key", "COVSEARCH_API_KEY"),
        (error(404, "No", code="model_not_found"), "unknown-model", "--model"),
        (raw(400, {"error": "model 'small' not found"}), "unknown-model", "--model"),
        (error(429, "Pay up", code="insufficient_quota"), "no-quota", "quota"),
    ],
)
def test_a_hopeless_fault_is_not_retried(serve, response, status, advice):
    server = serve(response)
    seeder = seeder_for(server)
    assert drive(seeder) == []
    assert (len(server.requests), seeder.summary()["status"]) == (1, status)
    [notice] = seeder.notices()
    assert advice in notice
    assert seeder.notices() == []


FAULTS = [
    (error(500, "Oops"), "server-error"),
    (error(429, "Slow down"), "rate-limited"),
    (error(400, "Filtered", code="content_filter"), "flagged"),
    (raw(200, "<html>Sign in</html>"), "malformed"),
    (raw(200, '{"choices": [{"mess'), "malformed"),
    (raw(200, ""), "malformed"),
    (raw(200, {"error": {"message": "Overloaded"}}), "malformed"),
    (raw(200, {"choices": []}), "malformed"),
    (raw(200, {"choices": [{"message": {"content": 7}}]}), "malformed"),
    (says(None), "empty"),
    (says("<think>Hmm"), "empty"),
    (hang_up, "unreachable"),
]


@pytest.mark.parametrize(
    ("response", "status"), [*FAULTS, (silence, "timeout"), (trickle, "timeout")]
)
def test_a_lasting_fault_ends_the_models_turns(serve, response, status):
    seeder = seeder_for(serve(response), llm_timeout=0.2 if status == "timeout" else 30)
    assert drive(seeder) == []
    assert seeder.summary()["status"] == status
    assert "goes on without the model" in seeder.notices()[-1]


@pytest.mark.parametrize("response", [response for response, _ in FAULTS])
def test_a_single_fault_is_survived(serve, response):
    seeder = seeder_for(serve(response, GOOD))
    assert drive(seeder, reached)
    assert seeder.summary()["status"] == "ok"


def test_nothing_listening():
    with Server(GOOD) as server:
        pass
    seeder = seeder_for(server)
    drive(seeder)
    assert seeder.summary()["status"] == "unreachable"


@pytest.mark.parametrize("response", [silence, trickle])
def test_the_budget_ends_a_request(serve, response):
    seeder = seeder_for(serve(response), seconds=0.3, llm_timeout=1000)
    assert drive(seeder) == []
    assert seeder.notices()


def test_closing_does_not_wait_for_the_server(serve):
    seeder = seeder_for(serve(silence), seconds=1000, llm_timeout=1000)
    seeder.plateau([GUARD], set())
    assert seeder.collect() == ([], [])
    seeder.close()
    assert not seeder.has_turns
    assert "before the model had answered" in seeder.notices()[0]


def test_retry_after_is_obeyed(serve):
    waits = []

    class Impatient(threading.Event):
        def wait(self, timeout=None):
            waits.append(timeout)
            return False

    server = serve(raw(429, {}, Retry_After="500"), GOOD)
    client = Client(ModelOptions("small", server.url), time.monotonic() + 1000)
    client._closed = Impatient()
    assert client.ask("small", [], 10).text
    assert round(waits[-1], -2) == 500


def test_a_retry_after_beyond_the_budget_is_not_waited_for(serve):
    server = serve(raw(429, {}, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"))
    seeder = seeder_for(server)
    drive(seeder)
    assert (len(server.requests), seeder.summary()["status"]) == (1, "rate-limited")


@pytest.mark.parametrize("header", ["", "soon", "nan", "inf", "-3"])
def test_a_senseless_retry_after_is_ignored(header):
    assert faults.retry_after(Response(429, "", header)) == 0


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Too much", code="context_length_exceeded"),
        error(400, "'max_tokens' is too large: this model's maximum context length is 512"),
        error(400, "No room", type="exceed_context_size_error"),
        raw(400, {"detail": "The prompt is too long"}),
        raw(413, ""),
    ],
)
def test_an_overflow_shrinks_the_prompt(serve, response):
    server = serve(response, GOOD)
    assert drive(seeder_for(server, prompt_styles=("tests",)), reached)
    first, second = server.last_words()
    assert len(second) < len(first)
    assert "WANTED" in second


def test_rejected_parameters_are_changed_and_remembered(serve):
    server = serve(
        error(400, "Use 'max_completion_tokens'", param="max_tokens"),
        error(400, "Unsupported value", param="temperature"),
        GOOD,
    )
    drive(seeder_for(server, prompt_styles=("tests",)))
    assert set(server.requests[0]) == {"model", "messages", "max_tokens", "temperature"}
    assert len(server.requests) > 3
    for request in server.requests[2:]:
        assert set(request) == {"model", "messages", "max_completion_tokens"}


def test_reasoning_that_ate_the_reply_gets_more_room(serve):
    server = serve(says("", finish="length"), GOOD)
    assert drive(seeder_for(server), reached)
    assert server.requests[1]["max_tokens"] > server.requests[0]["max_tokens"]


def test_missing_usage_is_estimated(serve):
    seeder = seeder_for(serve(says('unlock("x")', usage=None)))
    drive(seeder, reached)
    assert seeder.summary()["tokens"] > 0


@pytest.mark.parametrize("cap", [0, 900, 2500])
def test_the_token_cap_holds_over_all_modules(serve, cap):
    billed = []

    def wordy(handler):
        body = handler.request_body
        usage = sum(len(m["content"]) for m in body["messages"]) // 3, body["max_tokens"]
        billed.extend(usage)
        says('unlock("x")', usage=usage)(handler)

    options = ModelOptions("small", serve(wordy).url, max_llm_tokens=cap)
    for _ in range(2):
        seeder = seeder_for(options=options)
        drive(seeder)
        assert seeder.summary()["status"] == "token-cap"
    assert sum(billed) <= cap
    assert bool(billed) == bool(cap)


def test_the_key_goes_to_the_server_and_nowhere_else(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("COVSEARCH_API_KEY", KEY)
    server = serve(says(f'unlock("{KEY}")'), error(401, f"Bad key {KEY}"))
    seeder = seeder_for(server, tmp_path / "state", record=tmp_path / "record.jsonl")
    seeds = drive(seeder)
    assert server.keys[0] == f"Bearer {KEY}"
    files = [path.read_text() for path in tmp_path.rglob("*.json*")]
    assert len(files) == 2
    assert KEY not in json.dumps([seeds, seeder.summary(), seeder.notices(), files])


@pytest.mark.parametrize(
    ("given", "usual", "key"),
    [
        (None, None, "openai"),
        (OPENAI_URL, None, "openai"),
        (None, "http://127.0.0.1:9/v1", "openai"),
        ("http://127.0.0.1:9/v1/", "http://127.0.0.1:9/v1", "openai"),
        ("http://127.0.0.1:8/v1", "http://127.0.0.1:9/v1", "covsearch"),
        ("http://127.0.0.1:9/v1", None, "covsearch"),
        ("http://127.0.0.1:9/a.azure.com/v1", None, "covsearch"),
        ("https://shop.openai.azure.com/openai/v1/", None, "azure_openai"),
    ],
)
def test_a_key_is_chosen_only_for_its_own_server(monkeypatch, given, usual, key):
    for name in ("openai", "covsearch", "azure_openai"):
        monkeypatch.setenv(f"{name.upper()}_API_KEY", name)
    monkeypatch.setenv("OPENAI_BASE_URL", usual or "")
    assert Endpoint.choose(given).key == key


def test_credentials_in_a_url_are_not_shown():
    endpoint = Endpoint("http://ann:secret@127.0.0.1:9/v1?key=secret", "")
    assert endpoint.shown == "http://127.0.0.1:9/v1"


def test_only_the_hosted_service_needs_a_key():
    assert Endpoint(OPENAI_URL, "").lacks_key
    assert not Endpoint("http://127.0.0.1:9/v1", "").lacks_key
