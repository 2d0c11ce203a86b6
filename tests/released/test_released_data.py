"""What each release stored still opens whole.

Only the stored files know the module's password, so full coverage shows that they were read.
"""

import hashlib
import json
import re
import shutil

import pytest

from llm_seed.loopback import Server, says

# With mocks, a patched hashlib would also pass the guard.
RUN = ("vouchers", "--mocks", "never", "--no-mutation", "--report", "../report.json")
BOUNDS = ("--budget", "120", "--jobs", "1", "--seed", "1", "--max-executions")
NESTED_FIELDS = {
    "llm": "requests accepted",
    "coverage_by_rung": "1 2 3 4 5",
    "verification": "runs dropped_tests dropped_checks",
    "credit": "search seed seed-descendant",
    "mutation": "mutants checked killed score survivors",
}
FIRST_ONLY = pytest.mark.parametrize("release", ["37e844f"], indirect=True)
RECORDED_AT = "http://127.0.0.1:18099/v1"  # only ever hashed


def generate(project, *arguments, executions=600):
    outcome = project.command("generate", *RUN, *arguments, bounds=(*BOUNDS, executions))
    assert outcome.status == 0, outcome.stderr
    return outcome


@FIRST_ONLY
def test_the_search_alone_lacks_the_password(project):
    assert generate(project, executions=6000).module["missing_lines"] == [7, 8, 9, 10, 11]


def test_the_archive_opens(project, release):
    shutil.copytree(release / "state/archive", project.root / ".covsearch/archive")
    outcome = generate(project)
    assert outcome.module["coverage"] == 100
    assert not [warning for warning in outcome.report["warnings"] if "archive" in warning]


def test_the_recording_replays(project, release):
    outcome = generate(project, "--replay", release / "recording.jsonl", executions=6000)
    assert outcome.module["coverage"] == 100


def cache_key(source, url):
    """As the release made it: the module, its text and 21 goals, the server, and the options."""
    styles = ("call", "inputs", "tests", "plan")
    identity = ("vouchers", source, 21, url, "m", None, styles, 2500)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]


@FIRST_ONLY
def test_the_reply_cache_opens(project, release):
    source = (release / "vouchers.py").read_text()
    (stored,) = (release / "state/replies").iterdir()
    key, _, question = stored.name.partition("-")
    assert key == cache_key(source, RECORDED_AT)
    with Server(says("I do not know.")) as server:
        # The key holds the server's port, and this server's is whichever was free.
        name = f".covsearch/replies/{cache_key(source, server.url)}-{question}"
        project.write(name, stored.read_text())
        outcome = generate(project, "--model", "m", "--base-url", server.url, executions=300_000)
    assert outcome.module["coverage"] == 100


OWNERS_TEST = """

def test_mine():
    import subprocess  # by the owner

    assert subprocess.run(["true"]).returncode == 0
"""
OWNERS_LINE = '    monkeypatch.setenv("MINE", "1")  # by the owner\n'


def test_a_file_that_its_owner_edited_moves_to_the_shared_guard_whole(project, release):
    text = (release / "test_vouchers.py.txt").read_text()
    if had_guard := "addaudithook" in text:
        text = re.sub(r"(    (monkeypatch.chdir|gc.freeze)\(.*\n)", rf"\1{OWNERS_LINE}", text)
    text += (
        OWNERS_TEST.replace("run([", "list2cmdline([").replace(".returncode == 0", "")
        if had_guard
        else OWNERS_TEST
    )
    file = project.write("tests/generated/test_vouchers.py", text)
    outcome = generate(project)
    assert outcome.module["coverage"] == 100
    assert list(file.parent.glob("test_*.py")) == [file]
    assert "addaudithook" not in outcome.suite
    assert "covsearch_guard" in outcome.suite
    assert outcome.suite.count("# by the owner") == text.count("# by the owner")
    assert set(re.findall(r"def test_\w+|id=.*", text)) <= set(
        re.findall(r"def test_\w+|id=.*", outcome.suite)
    )
    done = project.pytest()
    assert done.returncode == 0, done.stdout
    assert not generate(project).module["changed"]


@pytest.mark.parametrize("release", ["f709102"], indirect=True)
def test_the_report_keeps_its_fields(project, release):
    project.write("shares.py", "def share(total: int, n: int) -> int:\n    return total // n\n")
    project.write("broken.py", "raise RuntimeError\n")
    report = project.run("shares", "broken").report
    fields = json.loads((release / "report-fields.json").read_text())
    (module,) = report["modules"]
    assert report["version"] == 1
    assert set(fields["report"]) <= set(report)
    assert set(fields["module"]) <= set(module)
    for name, inner in NESTED_FIELDS.items():
        assert set(inner.split()) <= set(module[name])
    assert set(NESTED_FIELDS["llm"].split()) <= set(report["llm"])
    assert "layers" in report["sandbox"]
    assert {"module", "reason"} <= set(report["failures"][0])
    assert {"seconds", "executions", "coverage", "gained", "origin"} <= set(module["timeline"][0])
    finding = module["findings"][0]
    assert {"kind", "exception", "message", "line", "traceback", "source"} <= set(finding)
