""" "Passed" means under the project's own pytest, and gates count what its coverage.py does."""

import pytest

from support import GRADES

QUICK = ("--no-mutation", "--max-executions", 400)
SHOP = """
    import datetime, warnings
    SETTINGS = {"tax": 20}
    def gross(net: int) -> int: return net + net * SETTINGS["tax"] // 100
    def year() -> int: return datetime.datetime.now().year
    def old(n: int) -> int:
        warnings.warn("old", DeprecationWarning)
        return n
"""
PLUGIN = """
    import pytest, app
    @pytest.fixture(autouse=True)
    def flat(monkeypatch): monkeypatch.setitem(app.SETTINGS, "tax", 50)
    def pytest_runtest_logreport(report):
        with open("results.txt", "a") as file: file.write(report.when)
"""
FREEZING = {
    "freezegun": "with __import__('freezegun').freeze_time('2001-02-03'): yield",
    "time_machine": "with __import__('time_machine').travel(10**9): yield",
}


@pytest.mark.parametrize("freezing", FREEZING)
def test_addopts_and_plug_ins_apply_but_for_what_picks_or_spreads_a_suite(project, freezing):
    project.write("app.py", SHOP)
    project.write("kit.py", PLUGIN)
    fixture = (
        f"import pytest\n@pytest.fixture(autouse=True)\ndef frozen():\n    {FREEZING[freezing]}"
    )
    project.write("conftest.py", fixture)
    project.write("other/test_other.py", "def test_other(): pass")
    options = "-p kit -W error --strict-markers -x -n 2 -m slow --junitxml=out.xml other"
    project.write("pytest.ini", f"[pytest]\npythonpath = .\nmarkers = slow\naddopts = {options}\n")
    before = project.files()
    outcome = project.generate("app", *QUICK, "--output", "out")
    assert "passed in" in outcome.stdout
    assert all(f"{name}(" in outcome.suite for name in ("gross", "year"))
    assert [name for name in project.files() if not name.startswith(("out/", ".cov"))] == sorted(
        [*before, "out"]
    )
    done = project.pytest("-m", "", "-n", "0", "out")
    assert done.returncode == 0, done.stdout


def test_tests_that_the_projects_pytest_could_not_run_are_not_said_to_pass(project):
    project.write("app.py", GRADES)
    project.write("conftest.py", "import subprocess\nsubprocess.run(['true'])\n")
    outcome = project.run("app", *QUICK)
    assert outcome.status == 1
    assert "passed" not in outcome.stdout
    assert "--accept-unverified" in outcome.stderr
    assert "subprocess.Popen" in outcome.module["verification"]["unverified"]
    project.write("pyproject.toml", "[tool.covsearch]\naccept-unverified = true\n")
    assert "may fail under them" in project.generate("app", *QUICK).stderr


def test_the_gate_obeys_the_settings_of_coverage_py(project):
    settings = "[run]\nomit = shop/legacy/*\n[report]\nexclude_also = if DEBUG:\n"
    project.write(".coveragerc", settings)
    project.write("shop/__init__.py", "")
    project.write("shop/legacy/broken.py", "import missing\n")
    project.write("shop/docs/pages.py", "DEBUG = 0\nif DEBUG:\n    print()\ndef one(): return 1\n")
    project.write("shop/setup.py", "def two(): return 2\n")
    outcome = project.generate("shop", *QUICK, "--fail-under", 100)
    assert [each["module"] for each in outcome.report["modules"]] == [
        "shop.docs.pages",
        "shop.setup",
    ]


def test_a_pool_that_keeps_its_threads_is_no_timeout(project):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def double(n: int) -> int: return pool().submit(lambda: 2 * n).result()
        def pool(kept=[]):
            kept[:] = kept or [ThreadPoolExecutor(1)]
            return kept[0]
    """
    project.write("app.py", source)
    assert "double(" in project.generate("app:double", *QUICK).suite
