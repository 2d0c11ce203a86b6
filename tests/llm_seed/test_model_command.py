"""--model-command: a program in place of a server."""

import hashlib
import json
import os
import select
import shlex
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import pytest

import covsearch
from covsearch.cli.main import main
from covsearch.common.errors import ModelSetupError
from covsearch.llm_client import faults
from covsearch.llm_client.asking import Model
from covsearch.llm_client.faults import Fault
from covsearch.llm_client.options import model_options
from covsearch.llm_client.tokens import assistant, user

GATE = f"""
    import hashlib


    def opens(word: str) -> bool:
        if hashlib.md5(word.encode()).hexdigest() == "{hashlib.md5(b"open sesame").hexdigest()}":
            return True
        return False
"""
REPLY = """
    ```python
    from gate import opens

    def test_the_right_words_open_it():
        assert opens("open sesame")
    ```
"""


def options_for(command, project=Path(), **given):
    return model_options(Namespace(model_command=command, **given), project)


def model_for(script, seconds=100, **given):
    options = options_for(shlex.join(["sh", "-c", script]), **given)
    return closing(Model(options, time.monotonic() + seconds))


@pytest.fixture
def lifeline():
    """A named pipe. It reads as ended once every process that opened it has gone."""
    os.mkfifo("lifeline")
    reader = os.open("lifeline", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: select.select([reader], [], [], 30)[0] and os.read(reader, 100)
    os.close(reader)


HANGS = "trap '' TERM; exec 3>lifeline; sleep 100 & echo up >&3; wait"


def test_a_command_is_a_strong_and_slow_model_unless_told_otherwise(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:11434/v1")
    options = options_for("cat")
    assert options.enabled
    assert (options.llm_timeout, options.whole_tokens, options.context_tokens) == (600, 16e3, 16e3)
    told = options_for("cat", llm_timeout=5, context_tokens=1000)
    assert (told.llm_timeout, told.whole_tokens, told.context_tokens) == (5, 0, 1000)


def test_its_name_tells_commands_apart_and_shows_no_argument():
    one, other = (options_for(f"cat {secret}").model for secret in ("hunter2", "hunter3"))
    assert one != other
    assert one.startswith("cat#") and "hunter" not in one


@pytest.mark.parametrize(
    ("command", "given", "words"),
    [
        (" ", {}, "is empty"),
        ("cat 'a", {}, "no closing quotation"),
        ("cat | cat", {}, "no shell"),
        ("A=1 cat", {}, "no shell"),
        ("no-such-assistant -p", {}, "no-such-assistant, which is not on PATH"),
        ("./ask.sh", {}, "not an executable file"),
        ("cat", {"model": "big"}, "and --model both"),
        ("cat", {"base_url": "http://127.0.0.1:1/v1"}, "and --base-url both"),
        ("cat", {"replay": Path("a.jsonl")}, "and --replay both"),
        ("cat", {"prompts": Path("a.jsonl")}, "and --prompts both"),
        ("cat", {"plan_model": "big"}, "and --plan-model both"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_once(command, given, words):
    with pytest.raises(ModelSetupError, match=words):
        options_for(command, **given)


def test_it_runs_in_the_project_with_the_users_environment_and_no_shell(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / "ask").write_text('#!/bin/sh\necho "$(pwd) $GREETING $1"')
    (folder / "ask").chmod(0o755)
    monkeypatch.setenv("GREETING", "hello")
    model = Model(options_for("./ask '$HOME *'", folder), time.monotonic() + 100)
    assert model.answer("a", 10) == f"{folder} hello $HOME *"
    (folder / "ask").unlink()
    with pytest.raises(Fault, match=r"could not be started \(./ask: No such file") as caught:
        model.answer("a", 10)
    assert caught.value.is_hopeless(1)


def test_it_gets_the_whole_conversation_and_its_tokens_are_estimated():
    with model_for("cat") as model:
        assert model.answer("é" * 30, 10) == "é" * 30
        assert vars(model.usage) == {"requests": 1, "prompt_tokens": 11, "completion_tokens": 11}
        heard = model.answer([user("one"), assistant("two"), user("three")], 10)
    assert heard.endswith("=== user ===\none\n\n=== assistant ===\ntwo\n\n=== user ===\nthree")


@pytest.mark.parametrize(
    "script",
    [
        "echo OK",
        "cat >&2; echo OK",
        "sleep 100 & echo OK",
        r"printf '\033[1mOK\033[0m'",
        "echo '<think>hm</think>OK'",
    ],
)
def test_the_reply_is_heard_whatever_else_it_does(script):
    with model_for(script, seconds=30) as model:
        assert model.answer("a long prompt " * 30_000, 10) == "OK"


@pytest.mark.parametrize(
    ("script", "kind", "words", "runs"),
    [
        ("seq 9999 >&2; echo Log in >&2; exit 3", "command-failed", r"3: \.\.\..*9 Log in\)$", 3),
        ("echo Log in; exit 1", "command-failed", "exit status 1: Log in", 3),
        ("echo half; kill -9 $$", "command-failed", "signal 9", 3),
        ("echo bad $ITS_TOKEN >&2; exit 1", "command-failed", r"bad \[key\]", 3),
        ("yes", "command-failed", "printed more than", 3),
        ("echo; echo wrote a file >&2", "no-output", r"no reply.*\(wrote a file\)", 1),
        ("echo Prompt is too long; exit 1", "context-overflow", "--context-tokens", 1),
    ],
)
def test_a_failure_names_its_cause(monkeypatch, script, kind, words, runs):
    monkeypatch.setenv("ITS_TOKEN", "0123456789")
    with model_for(script) as model, pytest.raises(Fault, match=words) as caught:
        model.ask("", [user("a")], 10)
    assert (caught.value.kind, model.usage.requests) == (kind, runs)


def test_the_cap_on_tokens_holds():
    with model_for("cat", max_llm_tokens=20) as model, pytest.raises(Fault, match="--max-llm"):
        model.answer("a", 10)


@pytest.mark.parametrize(
    ("limit", "kind"), [({"llm_timeout": 1}, faults.TIMEOUT), ({"seconds": 1}, faults.OUT_OF_TIME)]
)
def test_a_late_command_is_ended_with_its_children(lifeline, limit, kind):
    with model_for(HANGS, **limit) as model:
        with pytest.raises(Fault) as caught:
            model.answer("a", 10)
        assert (caught.value.kind, lifeline(), lifeline()) == (kind, b"up\n", b"")


def test_closing_ends_a_command_and_is_no_fault(lifeline):
    with model_for(HANGS) as model:
        asked = model.start(lambda: model.answer("a", 10))
        assert lifeline() == b"up\n"
    assert (lifeline(), asked.exception(30).kind, model.fault) == (b"", faults.OUT_OF_TIME, None)


def test_an_interrupted_covsearch_leaves_no_command_behind(lifeline):
    script = f"""
import pathlib, sys, threading
from covsearch.llm_client.processes import Processes
arguments = ["sh", "-c", {HANGS!r}], pathlib.Path.cwd(), b"", 100
threading.Thread(target=Processes().run, args=arguments, daemon=True).start()
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE):
        assert lifeline() == b"up\n"
    assert lifeline() == b""


@pytest.fixture
def gate(project):
    project.write("gate.py", GATE)
    project.write("reply.md", REPLY)
    project.write("assistant.sh", "cat >> asked.txt\ncat reply.md\n")
    return project


def test_a_run_records_a_commands_reply_and_the_next_has_it_from_the_cache(gate):
    run = ("gate", "--mocks", "never", "--max-executions", "300000", "--no-mutation")
    run += ("--model-command", "sh assistant.sh")
    first = gate.generate(*run, "--record", "replies.jsonl")
    assert "open sesame" in first.suite
    assert "hashlib.md5" in gate.read("asked.txt")
    llm = first.module["llm"]
    assert (llm["status"], llm["endpoint"], llm["tokens"] > 0) == ("ok", "command", True)
    assert json.loads(gate.read("replies.jsonl").splitlines()[0])["source"] == llm["model"]

    Path(first.module["file"]).unlink()
    again = gate.generate(*run).module["llm"]
    assert (again["requests"], again["cached"]) == (0, 1)


def test_the_api_runs_it_in_the_project(gate):
    result = covsearch.generate(
        "gate",
        project=gate.root,
        python=sys.executable,
        jobs=1,
        mocks="never",
        budget=120,
        model_command="sh assistant.sh",
    )
    assert "open sesame" in Path(result.suites[0].file).read_text()


def test_doctor_says_why_it_failed(capsys):
    command = "sh -c 'echo Please log in >&2; exit 1'"
    assert main(["doctor", "--python", sys.executable, "--model-command", command]) == 1
    assert "exit status 1: Please log in" in " ".join(capsys.readouterr().out.split())
