"""What is learnt from a refusal: another endpoint, and how much room a reply may have."""

import time

import pytest

from covsearch.llm_client import client, faults
from covsearch.llm_client.asking import Model
from covsearch.llm_client.faults import Fault
from covsearch.llm_client.options import ModelOptions
from covsearch.llm_client.tokens import assistant, user
from llm_seed.loopback import error, raw, says

ONLY_RESPONSES = "This model is only supported in v1/responses and not in v1/chat/completions."
WINDOW = "This model's maximum context length is {window} tokens. However, you requested "
AT_LEAST = WINDOW + "{limit} output tokens and your prompt contains at least {bound} input tokens"
UNMARKED = "You passed {bound} input tokens. However, the model's context length is only {window}"
OPENROUTER = WINDOW + "about {total} tokens ({prompt} of text input, {limit} in the output)."
QUOTA = "Request too large for big on tokens per min (TPM): Limit {window}, Requested {total}."


def model_at(server, thinks=False, **options):
    model = Model(ModelOptions("big", server.url, **options), time.monotonic() + 100)
    if thinks:
        model.dialect("big").leave_room_to_think()
    return model


def responds(text, **fields):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]}
    usage = {"input_tokens": 30, "output_tokens": 500, "total_tokens": 530}
    body = {"status": "completed", "error": None, "output": [thought, message], "usage": usage}
    return raw(200, body | fields)


def with_room_for(window, wording, status=400, characters_per_token=3):
    def respond(handler):
        body = handler.request_body
        prompt = int(len(body["messages"][0]["content"]) / characters_per_token)
        limit = body["max_tokens"]
        if prompt + limit <= window:
            return says("OK")(handler)
        sizes = {"prompt": prompt, "total": prompt + limit, "bound": max(0, window - limit) + 1}
        return error(status, wording.format(window=window, limit=limit, **sizes))(handler)

    return respond


@pytest.mark.parametrize(
    "refusal",
    [
        error(404, ONLY_RESPONSES),
        error(404, "This is not a chat model. Did you mean to use v1/completions?"),
        error(400, "The chatCompletion operation does not work with the specified model, big."),
    ],
)
def test_a_model_that_has_only_responses_is_asked_there_from_then_on(serve, refusal):
    server = serve(refusal, error(400, "Unsupported parameter: 'temperature'"), responds("OK"))
    model, chat = model_at(server, reasoning_effort="low"), [user("a"), assistant("b"), user("c")]
    assert model.ask("big", chat, 700) == ("OK", 30, 500, False)
    assert Model(model.options, time.monotonic() + 100).answer(chat, 700) == "OK"
    assert server.paths == ["/v1/chat/completions", *["/v1/responses"] * 3]
    assert server.requests[-1] == {
        "model": "big",
        "input": chat,
        "store": False,
        "max_output_tokens": 25_700,
        "reasoning": {"effort": "low"},
    }


def test_a_response_says_that_it_was_cut_off(serve):
    cut = responds("def", status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert model_at(serve(error(404, ONLY_RESPONSES), cut)).ask("big", [user("a")], 9).cut_off


@pytest.mark.parametrize(
    ("second", "kind", "requests"),
    [
        (error(404, "Not Found"), faults.OTHER_ENDPOINT, 2),
        (error(400, "'big' is not supported with the Responses API."), faults.OTHER_ENDPOINT, 2),
        (responds("half", status="failed", error={"message": "oops"}), faults.MALFORMED, 4),
    ],
)
def test_responses_may_fail_too(serve, second, kind, requests):
    server = serve(error(404, ONLY_RESPONSES), second)
    with pytest.raises(Fault) as caught:
        model_at(server).answer("a", 700)
    assert (caught.value.kind, len(server.requests)) == (kind, requests)


@pytest.mark.parametrize(
    ("response", "thinks", "most_requests", "least_limit"),
    [
        (with_room_for(8192, AT_LEAST), False, 2, 4000),
        (with_room_for(8192, UNMARKED), False, 2, 4000),
        (with_room_for(32_768, AT_LEAST), True, 2, 28_000),
        (with_room_for(8192, AT_LEAST, characters_per_token=2), True, 4, 2000),
        (with_room_for(8192, "max_tokens cannot be over max_model_len={window}"), True, 2, 4000),
        (with_room_for(16_384, OPENROUTER), True, 2, 12_000),
        (with_room_for(30_000, QUOTA, status=429), True, 2, 26_000),
    ],
)
def test_the_limit_that_fits_is_soon_found(serve, response, thinks, most_requests, least_limit):
    server = serve(response)
    model = model_at(server, thinks)
    assert model.answer("x" * 3 * 3550, 6000) == "OK"
    asked = len(server.requests)
    assert asked <= most_requests
    assert server.requests[-1]["max_tokens"] >= least_limit
    assert (model.answer("x" * 3 * 3550, 6000), len(server.requests)) == ("OK", asked + 1)


def test_a_long_prompt_does_not_cut_the_replies_to_short_ones(serve):
    server = serve(with_room_for(8192, OPENROUTER))
    model = model_at(server)
    assert [model.answer(prompt, 6000) for prompt in ("x" * 3 * 7500, "x")] == ["OK", "OK"]
    assert server.requests[-1]["max_tokens"] == 6000


@pytest.mark.parametrize(("wording", "status"), [(AT_LEAST, 400), (OPENROUTER, 400), (QUOTA, 429)])
def test_a_prompt_that_cannot_fit_is_an_overflow_at_once(serve, wording, status):
    server = serve(with_room_for(8192, wording, status))
    model = model_at(server, thinks=True)
    assert model.answer("x" * 3 * 9000, 6000) == ""
    assert (model.fault.kind, len(server.requests)) == (faults.OVERFLOW, 1)


def test_no_wording_makes_a_loop(serve):
    server = serve(error(429, QUOTA.format(window=30_000, total=30_001)))
    assert model_at(server).answer("a", 6000) == ""
    assert len(server.requests) == client.MOST_LESSONS + 1


def test_a_rate_of_tokens_takes_back_half_of_the_room_to_think(serve):
    server = serve(error(429, "Requests have exceeded token rate limit of your tier."), says("OK"))
    assert model_at(server, thinks=True).answer("a", 6000) == "OK"
    assert [each["max_tokens"] for each in server.requests] == [31_000, 12_500]


def test_a_flagged_prompt_costs_only_itself(serve):
    flagged = error(403, "big requires moderation", metadata={"flagged_input": "credit balance"})
    model = model_at(serve(*[flagged] * 4, says("OK")), llm_jobs=1)
    assert model.answers(["a"] * 5, 10) == ["OK"]
    assert "API_KEY" not in str(model.fault)
