"""Whole functions in one request, servers that think, and replies that reach the file."""

import hashlib
import json
import threading
import time

import pytest

from covsearch.llm_client.client import Client
from covsearch.llm_client.faults import Fault
from covsearch.llm_client.options import ModelOptions
from covsearch.llm_client.tokens import user
from llm_seed.loopback import error, raw, says

THOUGHT = 6000
VOUCHERS = '''
    import hashlib

    from shop.accounts import Account

    VALID = "%s"


    def redeem(account: Account, code: str, amount: int) -> int:
        if hashlib.sha256(code.encode()).hexdigest()[:12] != VALID:
            raise ValueError("unknown voucher")
        return account.pay(amount)


    def fee(age: int) -> int:
        """Children of twelve and under pay 0."""
        return 0 if age < 12 else 10
'''
ACCOUNTS = """
    class Account:
        def __init__(self, owner: str):
            self.owner, self.balance = owner, 0

        def pay(self, amount: int) -> int:
            self.balance += amount
            return self.balance


    def unrelated_helper():
        return "far away"
"""
REPLY = """```python
import pytest
from shop.accounts import Account
from shop.vouchers import fee, redeem

@pytest.fixture
def account():
    return Account("Maria Lopez")

def test_a_valid_voucher_is_paid_out(account):
    assert redeem(account, "SPRING-24", 2500) == 2499 + 1

def test_a_child_of_twelve_is_free():
    assert fee(12) == 0
```"""
RUN = ("shop.vouchers", "--max-executions", "6000", "--mocks", "boundary")


@pytest.fixture
def shop(project):
    project.write("shop/__init__.py", "")
    project.write("shop/accounts.py", ACCOUNTS)
    project.write("shop/vouchers.py", VOUCHERS % hashlib.sha256(b"SPRING-24").hexdigest()[:12])
    return project


def thinks(reply):
    def respond(handler):
        limit = handler.request_body.get("max_tokens")
        if limit <= THOUGHT:
            return says("", "length", (100, limit))(handler)
        return says(reply, usage=(100, THOUGHT + 50))(handler)

    return respond


def client(server, **options):
    return Client(ModelOptions("big", server.url, **options), time.monotonic() + 100)


def ask(asker, tokens=700):
    return asker.ask("big", [user("Hello")], tokens)


def test_a_reply_keeps_its_name_values_and_set_up(shop, serve):
    server = serve(thinks(REPLY))
    outcome = shop.generate(*RUN, "--model", "big", "--base-url", server.url)
    assert [each["likely"] for each in outcome.module["findings"]] == [True]
    assert "def test_a_valid_voucher_is_paid_out(" in outcome.suite
    assert REPLY[REPLY.index("@pytest") : REPLY.index("\ndef test_a_child")] in outcome.suite
    opening, follow_up = server.last_words()
    assert "class Account:" in opening
    assert "test_a_child_of_twelve_is_free: AssertionError; the value is 10" in follow_up
    assert "test_a_child_of_twelve_is_free" not in outcome.suite
    again = shop.generate(*RUN, "--model", "big", "--base-url", server.url).module
    assert (again["changed"], again["llm"]["requests"]) == (False, 0)


def test_a_packages_next_module_is_asked_about_before_its_turn(shop, serve):
    asked = threading.Barrier(2, timeout=30)

    def together(handler):
        asked.wait()
        return says("Nothing to add.")(handler)

    server = serve(together)
    model = ("--model", "big", "--base-url", server.url, "--max-rounds", "0")
    report = shop.generate("shop.vouchers", "shop.accounts", *model).report
    assert [each["llm"]["status"] for each in report["modules"]] == ["ok", "ok"]


def test_with_no_budget_a_run_states_its_ceilings_and_ends_when_it_is_done(shop, serve):
    model = ("--model", "big", "--base-url", serve(says(REPLY)).url)
    outcome = shop.command("generate", *RUN, *model, bounds=("--jobs", "1"))
    assert "60 minutes or 1,000,000 tokens" in outcome.stdout
    assert "Kept 1 test as the model wrote" in outcome.stdout


def test_prompts_are_answered_elsewhere_and_replayed(shop):
    first = shop.generate(*RUN, "--prompts", "asked.jsonl")
    assert first.module["clean_coverage"] < 100
    (entry,) = map(json.loads, (shop.root / "asked.jsonl").read_text().splitlines())
    assert (entry["module"], "reply" in entry) == ("shop.vouchers", False)
    prompt = entry["messages"][0]["content"]
    assert "return account.pay(amount)" in prompt
    assert "far away" not in prompt

    shop.write("asked.jsonl", json.dumps({**entry, "reply": "SHOW unrelated_helper"}))
    shop.generate(*RUN, "--replay", "asked.jsonl", "--prompts", "again.jsonl")
    assert "far away" in (shop.root / "again.jsonl").read_text()

    shop.write("asked.jsonl", json.dumps({**entry, "reply": REPLY}))
    second = shop.generate(*RUN, "--replay", "asked.jsonl")
    assert second.module["clean_coverage"] == 100
    assert "def test_a_valid_voucher_is_paid_out(" in second.suite
    assert [each["tests"] for each in second.module["findings"]] == [
        ["test_a_child_of_twelve_is_free"]
    ]

    refused = shop.run(*RUN, "--prompts", "asked.jsonl")
    assert "stays as it is" in refused.stderr
    assert "SPRING-24" in (shop.root / "asked.jsonl").read_text()


RAN_OUT = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.mark.parametrize(
    "first", [thinks("OK"), says("Sure, he", "length", (100, 700)), error(400, RAN_OUT)]
)
def test_a_model_that_thinks_is_heard_on_the_second_request_and_then_on_the_first(serve, first):
    server = serve(first, thinks("OK"))
    one = client(server)
    assert (ask(one).text, len(server.requests)) == ("OK", 2)
    of_next_module = Client(one.options, time.monotonic() + 100)
    assert (ask(of_next_module).text, len(server.requests)) == ("OK", 3)


@pytest.mark.parametrize(
    ("said", "limit"),
    [
        (
            "This model's maximum context length is 4096 tokens. However, you requested 7000 "
            "tokens (1000 in the messages, 6000 in the completion).",
            3080,
        ),
        ("max_tokens is too large: 6000. This model supports at most 4096 completion tokens", 4096),
    ],
)
def test_a_limit_that_is_too_high_is_lowered_and_the_prompt_stays(serve, said, limit):
    server = serve(error(400, said), says("OK"))
    assert ask(client(server), 6000).text == "OK"
    assert server.requests[1] == {**server.requests[0], "max_tokens": limit}


def test_the_users_limit_and_effort_are_sent(serve):
    server = serve(thinks("OK"))
    with pytest.raises(Fault, match="--reply-tokens"):
        ask(client(server, reply_tokens=900, reasoning_effort="low"))
    assert [(r["max_tokens"], r["reasoning_effort"]) for r in server.requests] == [(900, "low")]


def test_thinking_that_shows_only_in_the_total_is_counted(serve):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 5110}
    asker = client(serve(raw(200, {"choices": [{"message": {"content": "OK"}}], "usage": usage})))
    ask(asker)
    assert asker.usage.completion_tokens == 5010


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (error(403, 'Your input was flagged for "violence"'), "flagged", "moderation"),
        (raw(400, [{"error": {"message": "API key not valid."}}]), "bad-key", "400: API key not"),
        (error(400, "Your credit balance is too low"), "no-quota", "quota"),
        (raw(429, [{"error": {"details": [{"retryDelay": "900s"}]}}]), "rate-limited", "limiting"),
    ],
)
def test_a_fault_is_known_in_any_servers_words(serve, response, kind, words):
    server = serve(response)
    with pytest.raises(Fault, match=words) as caught:
        ask(client(server))
    assert (caught.value.kind, len(server.requests)) == (kind, 1)


def test_a_fake_that_wraps_the_original_boundary_is_clean(shop):
    reply = """
import os
from shop.accounts import Account
from shop.vouchers import redeem

class Spy:
    def __init__(self, real):
        self._real = real
    def getcwd(self):
        return self._real()

def test_paid_out(monkeypatch):
    real = os.getcwd
    spy = Spy(real)
    monkeypatch.setattr("os.getcwd", lambda: spy.getcwd())
    assert redeem(Account("Maria Lopez"), "SPRING-24" * bool(os.getcwd()), 2500) == 2500
"""
    entry = {"module": "shop.vouchers", "target": "redeem", "reply": reply}
    shop.write("replies.jsonl", json.dumps(entry))
    assert shop.generate(*RUN, "--replay", "replies.jsonl").module["clean_coverage"] == 100
