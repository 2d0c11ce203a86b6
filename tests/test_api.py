import subprocess
import sys
import threading

import pytest

import covsearch
from llm_seed.loopback import Server, says
from llm_seed.vault import SOURCE
from support import GRADES

GUARDED = SOURCE[: SOURCE.index("\n\ndef unrelated")]


def generate(project, target, **options):
    bounds = {"budget": 120, "jobs": 1, "max_executions": 300_000, "mocks": "boundary"}
    return covsearch.generate(
        target, project=project.root, python=sys.executable, **{**bounds, **options}
    )


def test_result_and_events(project, capfd):
    project.write("grades.py", GRADES)
    events = []
    result = generate(project, ["grades", "absent"], on_event=events.append)
    [suite], [failure] = result.suites, result.failures
    assert (suite.module, suite.coverage, suite.missing_lines) == ("grades", 100, ())
    assert suite.file == project.root / "tests/generated/test_grades.py"
    assert "def test_" in suite.file.read_text()
    assert result.report["coverage"] == result.coverage == 100
    assert failure.module == "absent"
    assert {"progress", "notice", "finished", "failed"} <= {event.kind for event in events}
    assert capfd.readouterr() == ("", "")


def test_seeds_as_text(project):
    project.write("vault.py", GUARDED)
    assert generate(project, "vault", seeds=['unlock("swordfish")']).coverage == 100


def test_a_source_of_seeds_is_told_where_the_search_is_stuck(project):
    project.write("vault.py", GUARDED)
    asked = []

    def source(plateau):
        asked.append(plateau)
        yield 'unlock("swordfish")'

    assert generate(project, "vault", seeds=source).coverage == 100
    assert (asked[0].module, asked[0].functions) == ("vault", ("unlock",))
    assert 14 in asked[0].lines
    assert asked[0].source == GUARDED


def test_a_source_that_fails_leaves_the_model_to_work(project, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    project.write("vault.py", GUARDED)
    events = []
    with Server(says('unlock("swordfish")')) as server:
        model = {"model": "small", "base_url": server.url}
        result = generate(project, "vault", seeds=lambda _: [7], on_event=events.append, **model)
    assert result.coverage == 100
    assert any("a seed must be a string" in event.message for event in events)


def test_a_source_that_never_answers_holds_nothing_up(project):
    project.write("vault.py", GUARDED)
    release = threading.Event()
    result = generate(project, "vault", seeds=lambda _: [str(release.wait())], max_executions=5000)
    release.set()
    assert 15 in result.suites[0].missing_lines


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("absent", {}, "absent"),
        ([], {}, "target is empty"),
        ("grades", {"budget": 0}, "budget"),
        ("grades", {"jobs": 0}, "jobs"),
        ("grades", {"mocks": "some"}, "mocks"),
        ("grades", {"seeds": [1]}, "seeds"),
        ("grades", {"base_url": "http://127.0.0.1:1/v1"}, "model"),
    ],
)
def test_bad_input(project, target, options, words):
    with pytest.raises(covsearch.Error, match=words):
        generate(project, target, **options)


def test_exports_are_lazy_and_complete():
    loaded = "import sys, covsearch; print([m for m in sys.modules if 'covsearch.' in m])"
    assert subprocess.check_output([sys.executable, "-c", loaded], text=True).strip() == "[]"
    assert all(getattr(covsearch, name) for name in covsearch.__all__)
    assert not hasattr(covsearch, "absent")
