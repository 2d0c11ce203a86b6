import threading
from contextlib import closing
from time import monotonic

import pytest

from covsearch.llm_client import faults
from covsearch.llm_client.asking import Model
from covsearch.llm_client.options import ModelOptions
from llm_seed.loopback import error, says

REFUSED = error(400, "no")


def model_at(server, jobs=1):
    return closing(Model(ModelOptions("small", server.url, llm_jobs=jobs), monotonic() + 100))


def test_an_answer_comes_without_its_thinking(serve):
    with model_at(serve(says("<think>hm</think> 42"))) as model:
        assert model.answer("What?", 10) == "42"
    assert model.fault is None


@pytest.mark.parametrize(
    ("script", "answers", "requests", "kind"),
    [
        ([error(401, "who?")], [], 1, faults.BAD_KEY),
        ([REFUSED], [], 3, faults.REJECTED),
        ([REFUSED, REFUSED, says("a"), REFUSED, says("b")], ["a", "b"], 5, faults.REJECTED),
        ([*[says("")] * 4, says("a")], ["a"], 5, faults.EMPTY),
        ([*[error(413, "big")] * 4, says("a")], ["a"], 5, faults.OVERFLOW),
    ],
)
def test_only_a_failing_server_is_given_up(serve, script, answers, requests, kind):
    server = serve(*script)
    with model_at(server) as model:
        assert model.answers(["What?"] * 5, 10) == answers
    assert (len(server.requests), model.fault.kind) == (requests, kind)


def test_work_runs_as_many_at_a_time_as_allowed(serve):
    pair = threading.Barrier(2, timeout=30)

    def work():
        pair.wait()
        return threading.current_thread()

    release = threading.Event()
    with model_at(serve(says("a")), jobs=2) as model:
        started = [model.start(lambda: release.wait() and work()) for _ in range(6)]
        release.set()
        assert len({each.result() for each in started}) == 2


def test_an_error_of_ours_becomes_a_fault(serve):
    with model_at(serve(says("a"))) as model:
        assert model.start(lambda: 1 / 0).exception().kind == faults.INTERNAL


def test_closing_sends_nothing_more_and_is_no_fault(serve):
    server = serve(says("a"))
    with model_at(server) as model:
        model.close()
        assert model.answers(["What?"], 10) == []
    assert (server.requests, model.fault) == ([], None)
