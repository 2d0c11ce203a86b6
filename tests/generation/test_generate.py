"""Whole runs of the command."""

import signal
import time

from support import GRADES, PATIENCE

LEDGER = """
    class Ledger:
        def __init__(self) -> None:
            self.entries: list[int] = []

        def add(self, amount: int, note: str = "") -> int:
            if note.startswith("void"):
                return 0
            if amount > 1000 and len(self.entries) > 1:
                raise ValueError("too much at once")
            self.entries.append(amount)
            return sum(self.entries)
"""
UNREACHABLE = """
    def never(number: int) -> int:
        if number * 0:
            return 1
        return 0
"""


def test_a_run_writes_one_file_and_a_report(project):
    project.write("grades.py", GRADES)
    outcome = project.generate("grades", "--max-executions", "20000", COVSEARCH_WITHOUT="")
    assert project.files() == [
        *(".covsearch", "grades.py", "tests", "tests/generated"),
        *("tests/generated/covsearch_guard.py", "tests/generated/test_grades.py"),
    ]
    assert not list(project.temporary.iterdir())
    assert "grades: 100% clean, 100% in all by coverage.py" in outcome.stdout
    assert "--model" in outcome.stdout
    report, module = outcome.report, outcome.module
    assert (report["version"], report["coverage"], report["llm"]["requests"]) == (1, 100, 0)
    assert 0 < report["executions"] <= 20000
    assert "audit" in report["sandbox"]["layers"]
    assert (module["lines"], module["branches"], module["stop_reason"]) == (6, 4, "covered")
    assert module["coverage_by_rung"] == dict.fromkeys("12345", 100)
    assert module["timeline"][-1]["origin"] == "search"
    assert module["verification"]["runs"] == 4


def test_unclean_tests_come_last_and_do_not_count_as_clean(project):
    project.write("grades.py", GRADES + "\n    def _unused(score):\n        return score + 1\n")
    first = project.generate("grades", "--max-executions", "6000")
    clean, unclean = first.suite.split("# The tests below use internals")
    assert "_unused(" in unclean and "_unused(" not in clean
    assert first.module["coverage"] == 100
    assert first.module["clean_coverage"] == round(100 * 11 / 12, 3)
    assert "grades: 91.7% clean, 100% in all" in first.stdout
    again = project.generate("grades")
    assert not again.module["changed"]
    assert again.module["clean_coverage"] == first.module["clean_coverage"]


def test_the_same_seed_gives_the_same_file(project):
    project.write("ledger.py", LEDGER + UNREACHABLE)
    first = project.generate("ledger", "--output", "first", PYTHONHASHSEED="1")
    second = project.generate("ledger", "--output", "second", PYTHONHASHSEED="2")
    assert first.suite == second.suite
    assert first.report["executions"] == second.report["executions"]


def test_two_jobs_share_the_executions(project):
    project.write("grades.py", GRADES + UNREACHABLE)
    outcome = project.generate("grades", "--jobs", "2", "--no-early-stop")
    assert outcome.module["stop_reason"] == "max-executions"
    assert outcome.report["executions"] == 1500
    assert outcome.module["missing_lines"] == [10]


def test_a_spent_budget_still_gives_a_verified_suite(project):
    project.write("grades.py", GRADES + UNREACHABLE)
    outcome = project.generate(
        "grades", "--budget", "0.1", "--max-executions", 10**9, "--no-early-stop"
    )
    assert outcome.module["stop_reason"] == "budget"
    assert outcome.module["verification"]["runs"] >= 2


def start_endless_search(project):
    project.write("grades.py", GRADES + UNREACHABLE)
    process = project.start("grades", "--max-executions", 10**9, "--no-early-stop")
    assert any("tests/s" in line for line in iter(process.stdout.readline, ""))
    return process


def test_ctrl_c_writes_what_has_been_found(project):
    process = start_endless_search(project)
    process.send_signal(signal.SIGINT)
    outcome = project.finish(process)
    assert outcome.status == 130
    assert outcome.module["stop_reason"] == "interrupted"
    assert "grade(" in outcome.suite


def test_termination_leaves_nothing_behind(project):
    project.write("grades.py", GRADES + UNREACHABLE)
    process = project.start("grades", "--max-executions", 10**9, "--no-early-stop")
    assert "Sandbox" in process.stdout.readline()
    deadline = time.monotonic() + PATIENCE
    while len(list(project.temporary.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(0.5)
    process.terminate()
    assert project.finish(process).status == 128 + signal.SIGTERM
    assert project.files() == [".covsearch", "grades.py"]
    assert not list(project.temporary.iterdir())


def test_a_package_gets_a_file_for_each_module(project):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/a_b.py", GRADES)
    project.write("src/shop/a/b.py", "LIMIT = 3\n")
    project.write("src/shop/broken.py", "import absent_library\n")
    outcome = project.generate("shop")
    modules = outcome.report["modules"]
    assert [module["module"] for module in modules] == ["shop.a.b", "shop.a_b"]
    assert len({module["file"] for module in modules}) == 2
    assert outcome.report["coverage"] == 100
    assert [failure["module"] for failure in outcome.report["failures"]] == ["shop.broken"]
    assert "Run: python -m pytest tests/generated" in outcome.stdout


def test_a_module_that_its_package_imports_is_instrumented(project):
    project.write("shop/__init__.py", "from .grades import grade\n")
    path = project.write("shop/grades.py", GRADES)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert project.generate("shop/grades.py").report["coverage"] == 100


def test_a_module_named_like_one_that_workers_use(project):
    project.write("shlex.py", GRADES)
    assert project.generate("shlex").report["coverage"] == 100


def test_a_module_that_makes_a_lock_when_imported(project):
    project.write(
        "locked.py", "\n    import multiprocessing\n    multiprocessing.Lock()\n" + GRADES
    )
    outcome = project.run("locked")
    assert outcome.status == 0 or "/dev/shm" in outcome.stderr  # where there are no namespaces


def test_a_qualified_target_keeps_to_its_function(project):
    project.write("grades.py", GRADES + UNREACHABLE)
    suite = project.generate("grades:grade").suite
    assert "grade(" in suite
    assert "never(" not in suite


def test_a_crash_is_kept_outside_the_suite(project):
    project.write("stats.py", "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n")
    outcome = project.generate("stats", "--no-early-stop")
    (finding,) = outcome.module["findings"]
    assert (finding["exception"], finding["line"]) == ("ZeroDivisionError", 2)
    assert "too little evidence to show" in outcome.stdout
    assert "ZeroDivisionError" not in outcome.suite
    assert (project.root / ".covsearch/.gitignore").read_text() == "*\n"
    assert "mean(" in (project.root / ".covsearch/findings/test_stats_findings.py").read_text()
