"""Verification, given drafts that the search would never be careless enough to make."""

import re
import sys
import time
from contextlib import closing

import pytest

from covsearch.subject.locate import Target
from covsearch.testcase import nodes
from covsearch.testcase.draft import Draft
from covsearch.testcase.isolation import Isolation
from covsearch.verify.verification import Verification
from covsearch.verify.verifiers import VARIANTS, Verifiers
from support import PATIENCE

SUBJECT = """
    import ctypes, datetime, os, sys, time, warnings
    calls = []
    def one(*ignored): return 1
    def other(): return 1
    def year(): return datetime.datetime.now().year
    def zone(): return time.strftime("%z")
    def seed(): return os.environ["PYTHONHASHSEED"]
    def setting(): return os.environ.get("SETTING")
    def started_by(): return sys.modules["__main__"].__package__
    def program(): return sys.argv[0]
    def places(): return len(sys.path)
    def first(lister):
        for name in "ab": open(name, "w").close()
        return os.path.basename(next(iter(getattr(os, lister)())))
    def count(): calls.append(0); return len(calls)
    def crash(): ctypes.string_at(0)
    def hang(): time.sleep(1000)
    def fail(): raise ValueError("hash seed " + seed())
    def warn(): warnings.warn("old", DeprecationWarning); return 1
    def litter():
        try: open(os.path.join(os.path.dirname(__file__), "litter"), "w")
        except OSError: return 1
"""


def draft(function, *expected, arguments=(), **fields):
    call = nodes.call(nodes.ref("subject", function), *map(nodes.const, arguments))
    checks = [
        nodes.Node(nodes.OPERATOR, operator, (nodes.var("result"), nodes.const(value)))
        for operator, value in expected
    ]
    case = nodes.case([nodes.let("result" if checks else None, call)])
    return Draft(f"test_{function}", case, tuple(checks), **fields)


@pytest.fixture
def verify(project):
    path = project.write("subject.py", SUBJECT)
    root = str(project.root)

    def verify(*drafts):
        before = project.files()
        file = project.root / "tests/generated/test_subject.py"
        target = Target("subject", (root,))
        verify.warnings = []
        with closing(Verifiers(sys.executable, root, target, str(path), file, PATIENCE)) as crew:
            crew.grow(len(VARIANTS))
            verification = verify.verification = Verification(
                "subject", crew, 0, Isolation(), print, verify.warnings.append
            )
            verified = verification.verify(list(drafts), time.monotonic() + PATIENCE, lambda: None)
        assert project.files() == before
        return verified

    return verify


def names(verified):
    return re.findall(r"^def test_(\w+)", verified.text, re.MULTILINE)


def test_what_varies_is_not_asserted(verify):
    stable = ("!=", 0)
    verified = verify(
        draft("year", ("==", time.localtime().tm_year), stable),
        draft("zone", ("==", time.strftime("%z")), stable),
        draft("seed", ("==", "1"), stable, ("!=", "3")),
        draft("count", ("==", 1), stable),
        draft("count", ("==", 2)),
        draft("fail", raises=nodes.ref("builtins", "ValueError"), message="hash seed 1"),
    )
    assert names(verified) == ["year", "zone", "seed", "count", "fail"]
    tests = verified.text.split("def test_")[1:]
    assert [text.count("assert ") for text in tests] == [1, 1, 1, 1, 0]
    assert "match=" not in verified.text
    assert (verified.runs, verified.dropped_tests) == (4, 1)


def test_only_the_failing_row_of_a_table_is_dropped(verify):
    rows = [draft("one", ("==", "1" if row == 2 else 1), arguments=[row]) for row in range(5)]
    assert verify(*rows).text == verify(*rows[:2], *rows[3:]).text


def test_a_test_that_dies_hangs_or_is_refused_takes_no_other_with_it(verify):
    functions = ("crash", "one", "hang", "litter", "absent", "other")
    verified = verify(*(draft(function, ("==", 1)) for function in functions))
    assert names(verified) == ["one", "other"]


def test_with_nothing_left_there_is_no_text_and_no_coverage(verify):
    verified = verify(draft("one", ("==", "two")))
    assert (verified.text, verified.tests, verified.dropped_tests) == ("", 0, 1)
    assert verified.figures["percent"] == 0


def test_coverage_by_rung_is_cumulative(verify, project):
    project.write("subject.py", "def one():\n    return 1\ndef other():\n    return 1\n")
    verified = verify(draft("one", ("==", 1), rung=2), draft("other", ("==", 1), rung=5))
    assert verified.figures["by_rung"] == {"1": 50, "2": 75, "3": 75, "4": 75, "5": 100}


def test_no_test_depends_on_how_pytest_was_started(verify):
    ways = [draft("started_by", ("==", way)) for way in (None, "pytest")]
    ways += [draft("program", ("==", name)) for name in ("boot.py", "pytest", "__main__.py")]
    ways.append(draft("places", ("==", 0)))  # which would be corrected, if all runs agreed
    assert names(verify(draft("one", ("==", 1)), *ways)) == ["one"]


def test_no_test_depends_on_the_order_of_a_folder(verify):
    listers = ("listdir", "scandir")
    firsts = [draft("first", ("==", name), arguments=[how]) for name in "ab" for how in listers]
    either = draft("first", ("!=", "c"), arguments=["scandir"])._replace(name="test_either")
    assert names(verify(either, *firsts)) == ["either"]


def test_conftest_and_warning_filters_apply(verify, project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    project.write("tests/test_theirs.py", "raise SystemExit\n")
    project.write(
        "tests/conftest.py",
        """
        import pytest
        @pytest.fixture(autouse=True)
        def setting(monkeypatch): monkeypatch.setenv("SETTING", "on")
        """,
    )
    verified = verify(draft("setting", ("==", "on")), draft("warn", ("==", 1)))
    assert names(verified) == ["setting"]
    assert not verify.warnings


@pytest.mark.parametrize(
    "conftest",
    [
        "import absent_library",
        "import os, pytest\n@pytest.fixture(autouse=True)\ndef serve(): os.system('true')",
    ],
)
def test_a_conftest_that_cannot_work_is_left_out_and_the_cause_kept(verify, project, conftest):
    project.write("conftest.py", conftest)
    assert names(verify(draft("one", ("==", 1)))) == ["one"]
    assert re.search("absent_library|os.system", verify.verification.bare_because)


def test_a_fixture_that_forbids_new_folders_starts_after_tmp_path(project):
    project.write("post.py", "def stamp(count: int) -> int:\n    return 135 * count")
    fixture = "@pytest.fixture(autouse=True)\ndef no_folders(monkeypatch):\n"
    project.write("conftest.py", f"import pytest\n{fixture}    monkeypatch.delattr('os.mkdir')")
    assert "def no_folders(tmp_path, no_folders)" in project.generate("post").suite
    assert project.pytest("tests/generated").returncode == 0


def test_a_fixture_that_the_sandbox_refuses_costs_a_folder_none_of_its_tests(project):
    for name in ("post", "parcel"):
        project.write(f"mail/{name}.py", "def stamp(count: int) -> int:\n    return 135 * count")
    project.write("mail/__init__.py", "")
    fixture = "@pytest.fixture(autouse=True)\ndef log():\n    open(__file__ + '.log', 'w').close()"
    project.write("conftest.py", f"import pytest\n{fixture}")
    project.generate("mail")
    assert project.pytest("tests/generated").returncode == 0


def test_a_setting_that_the_projects_fixture_changes_is_expected_as_it_makes_it(project):
    project.write("post.py", "RATE = 135\n\ndef stamp(count: int) -> int:\n    return RATE * count")
    fixture = "@pytest.fixture(autouse=True)\ndef rate(monkeypatch):\n"
    project.write(
        "conftest.py", f"import pytest\n{fixture}    monkeypatch.setattr('post.RATE', 100)"
    )
    outcome = project.generate("post")
    assert "isinstance" not in outcome.suite.partition("def isolated")[0]
    assert "00" in outcome.suite.partition("def isolated")[0].partition("def test")[2]
    assert outcome.module["mutation"]["killed"] < outcome.module["mutation"]["checked"]
    assert project.pytest("tests/generated").returncode == 0
