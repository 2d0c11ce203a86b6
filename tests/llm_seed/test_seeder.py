import argparse
import json

import pytest

from covsearch.common.errors import ModelSetupError
from covsearch.llm_client.options import add_model_arguments, model_options
from covsearch.llm_seed import live, replay, seeder
from covsearch.llm_seed.choosing import StyleChooser
from covsearch.search.link import SeedOutcome
from covsearch.testcase.write.printer import case_source
from llm_seed.loopback import says
from llm_seed.vault import CODE, GUARD, drive, reached, seeder_for

WRONG = says('```python\ndef test_it():\n    assert unlock("trout") == "guest"\n```')
RIGHT = says('unlock("swordfish")')


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


def test_nothing_is_asked_before_a_plateau(serve):
    server = serve(RIGHT)
    idle = seeder_for(server)
    assert idle.collect() == ([], [])
    assert idle.has_turns
    idle.plateau([], set())
    assert not idle.has_turns
    assert (server.requests, idle.summary()["status"]) == ([], "not-needed")


def test_a_reached_branch_needs_one_request(serve):
    asking = seeder_for(serve(RIGHT), input_price=2.0, output_price=10.0)
    drive(asking, reached)
    summary = asking.summary()
    assert (summary["requests"], summary["accepted"], summary["tokens"]) == (1, 1, 110)
    assert (summary["cost"], summary["unreached"]) == (0.0003, [])


def test_a_miss_goes_back_until_the_rounds_are_spent(serve):
    server = serve(WRONG)
    asking = seeder_for(server, prompt_styles=("tests",), max_rounds=1)
    drive(asking)
    assert [len(each["messages"]) for each in server.requests] == [1, 3] * live.CONVERSATIONS
    assert 'return "denied"' in server.last_words()[1]
    assert [each["line"] for each in asking.summary()["unreached"]] == [14]


def test_what_mutation_mends_does_not_go_back(serve, tmp_path):
    server = serve(WRONG)
    asking = seeder_for(server, record=tmp_path / "record.jsonl")

    def mended(seed):
        asking.note_covered({GUARD.goal})
        return SeedOutcome(seed.ticket, True, (), "", 0, (13,))

    drive(asking, mended)
    assert [each["mended"] for each in lines_of(tmp_path / "record.jsonl")] == [True]


def test_a_model_that_stops_helping_is_dropped(serve, monkeypatch):
    monkeypatch.setattr(live, "STOP_AFTER", 4)
    server = serve(WRONG)
    asking = seeder_for(server, llm_jobs=1, prompt_styles=("tests",))
    drive(asking, aims=(GUARD, CODE))
    assert asking.summary()["status"] == "backed-off"
    assert len(server.requests) <= 5


def test_a_seed_that_never_reports_is_written_off(serve, monkeypatch):
    monkeypatch.setattr(seeder, "LOST_SECONDS", 0)
    asking = seeder_for(serve(WRONG), max_rounds=0, prompt_styles=("tests",))
    drive(asking, lambda seed: reached(seed)._replace(ticket=-1, gained=()))
    assert asking.summary()["outcomes"] == {"untried": live.CONVERSATIONS}


@pytest.mark.parametrize(("plan", "requests"), [("1. a\n2. b\n3. c", 3), ("Call it.", 4)])
def test_the_plan_model_explains_and_plans(serve, plan, requests):
    server = serve(says("It hashes."), *[says(plan)] * (requests - 2), RIGHT)
    drive(seeder_for(server, prompt_styles=("plan",), plan_model="big"), reached)
    assert [each["model"] for each in server.requests] == ["big"] * (requests - 1) + ["small"]


def test_the_style_that_yields_is_preferred():
    chooser = StyleChooser(("call", "inputs", "tests", "plan"), seed=1)
    chosen = []
    for _ in range(60):
        chosen.append(chooser.choose(True, []))
        chooser.learn(chosen[-1], chosen[-1] == "inputs")
    assert chosen.count("inputs") > 45
    assert "plan" not in chosen
    assert chooser.choose(False, ["tests", "tests"]) == "plan"


def test_a_rerun_is_free(serve, tmp_path):
    server = serve(WRONG, RIGHT)
    first = drive(seeder_for(server, tmp_path))
    asked = len(server.requests)
    again = seeder_for(server, tmp_path)
    assert drive(again) == first
    assert (len(server.requests), again.summary()["tokens"]) == (asked, 0)
    for path in tmp_path.rglob("*.json"):
        path.write_text("[1]")
    assert drive(seeder_for(server, tmp_path), reached)


def test_a_recording_holds_outcomes_and_can_be_replayed(serve, tmp_path):
    def judge(seed):
        text = case_source(seed.case)
        if "swordfish" in text:
            return reached(seed)
        crash = ("AttributeError: no encode", 8) if "None" in text else ("", 0)
        return SeedOutcome(seed.ticket, True, (), *crash, (13,))

    path = tmp_path / "new" / "record.jsonl"
    server = serve(says("```\n```"), says("unlock(None)"), WRONG, RIGHT)
    seeds = drive(seeder_for(server, record=path, prompt_styles=("tests",)), judge)
    assert [(e["outcome"], e["reward"], e["error_line"], e["round"]) for e in lines_of(path)] == [
        ("did-not-parse", -1.0, 0, 0),
        ("crashed", -0.6, 8, 1),
        ("ran", -0.3, 0, 2),
        ("reached", 1.0, 0, 0),
    ]
    assert [seed.case for seed in drive(seeder_for(replay=path))] == [seed.case for seed in seeds]


def test_replay_hands_over_aimed_replies_first_then_all(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "BATCH", 1)
    body = {"continues": "def test_unlock():", "reply": "```python\n    unlock('a')\n    unlock('"}
    entries = [
        {"module": "other", "target": "unlock", "reply": "unlock('other')"},
        {"module": "vault", "target": "digest", "reply": "digest('b')"},
        {"module": "vault", "target": "unlock", "source": "codamosa", **body},
    ]
    path = write_lines(tmp_path / "replies.jsonl", entries)
    path.write_text(path.read_text() + '{"module": "vau')
    replaying = seeder_for(replay=path)
    assert replaying.synchronous
    replaying.plateau([GUARD], set())
    [seed], _ = replaying.collect()
    assert "unlock(" in case_source(seed.case)
    replaying.tried(reached(seed))
    [rest] = drive(replaying)
    assert "digest(" in case_source(rest.case)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--replay missing.jsonl", "Cannot read"),
        ("--replay .", "Cannot read"),
        ("--replay prose.txt", "holds no replies"),
        ("--replay future.jsonl", "version 99"),
        ("--model m --replay prose.txt", "takes the place"),
        ("--record out.jsonl", "needs --model"),
        ("--model m --base-url 127.0.0.1:9", "must be a URL"),
        ("--model m --record prose.txt/out.jsonl", "Cannot write"),
        ("--model m --record .", "Cannot write"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    (tmp_path / "prose.txt").write_text("Hello\n")
    write_lines(tmp_path / "future.jsonl", [{"version": 99, "module": "m", "reply": ""}])
    parser = argparse.ArgumentParser()
    add_model_arguments(parser)
    with pytest.raises(ModelSetupError, match=message):
        model_options(parser.parse_args(arguments.split()))


def test_a_key_in_the_environment_is_not_consent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    assert not model_options(argparse.Namespace()).enabled
