"""`--existing` scores the owner's tests, and adds what they miss through their own set-up."""

import json

import pytest

from covsearch.breeding.messages import Variant
from covsearch.campaign.options import RunOptions
from covsearch.generation import owners_files
from covsearch.subject.locate import Target
from covsearch.upkeep.tabling import tabled

TILL = """
    class Till:
        def __init__(self, prices):
            self.prices, self.total = prices, 0

        def ring(self, item, count=1):
            self.total += self.prices.of(item) * count
            return self.total


    def postage(grams):
        return 700 if grams > 500 else 300
"""
CONFTEST = """
    import pytest

    from till import Till

    class Prices:
        def of(self, item):
            return {"oolong": 45, "matcha": 80}[item]

    @pytest.fixture
    def till():
        return Till(Prices())
"""
WEAK = """
    from till import postage

    PARCEL = 800

    def test_ringing(till):
        assert till.ring("oolong") > 0

    def test_postage():
        assert postage(PARCEL) > 0 and postage(20) > 0
"""
BY_UNITTEST = """
    import unittest

    from till import Till

    class Prices:
        def of(self, item):
            return 45

    class TillTests(unittest.TestCase):
        def setUp(self):
            self.till = Till(Prices())

        def test_ringing(self):
            self.assertTrue(self.till.ring("oolong"))
"""
ALIASED = """
    import pytest

    from till import postage

    table = pytest.mark.parametrize

    @table("grams", [20, 800])
    def test_postage(grams):
        assert postage(grams) > 0

    @pytest.mark.xfail(strict=True)
    def test_nothing_costs_nothing():
        assert postage(0) == 0
"""
AUDIT = ("till", "--existing", "tests", "--mocks", "never")


@pytest.fixture
def shop(project):
    project.write("till.py", TILL)
    project.write("pytest.ini", "[pytest]\npythonpath = .\n")
    project.write("tests/unit/conftest.py", CONFTEST)
    project.write("tests/unit/test_weak.py", WEAK)
    return project


def notices(project, old, new):
    project.write("till.py", TILL.replace(old, new))
    status = project.pytest("tests/generated").returncode
    project.write("till.py", TILL)
    return status == 1


def test_a_weak_suite_is_scored_and_strengthened_through_its_fixture(shop):
    before = {name: shop.read(name) for name in shop.files() if name.endswith(".py")}
    outcome = shop.generate(*AUDIT, "--markdown", "audit.md", "--html", "page")
    first, now = outcome.module["mutation_before"], outcome.module["mutation"]
    assert first["score"] < 50 < 90 < now["score"]
    (slip,) = (each for each in first["survivors"] if each["now"].startswith("self.total = self"))
    assert (slip["function"], bool(slip["shown_by"])) == ("Till.ring", True)
    for text in (outcome.stdout, shop.read("audit.md"), shop.read("page/index.html")):
        assert "Till.ring" in text and "a new test catches it" in text
    assert "oolong" in outcome.suite and "matcha" not in outcome.suite
    assert shop.pytest("tests").returncode == 0
    assert notices(shop, "+=", "=") and notices(shop, "700", "701") and notices(shop, ">", ">=")
    assert {name: shop.read(name) for name in before} == before

    again = shop.generate(*AUDIT, "--seed", "2", "--fail-under-mutation", "90").module
    assert not again["changed"]
    assert again["mutation_before"]["score"] >= now["score"]


def test_the_gate_counts_only_the_tests_that_were_there(shop):
    outcome = shop.run(*AUDIT, "--fail-under-mutation", "80")
    assert (outcome.status, outcome.module["mutation"]["score"] > 80) == (1, True)
    assert "below 80%" in outcome.stderr


def test_a_unittest_class_lends_its_set_up_and_not_its_tests(project):
    project.write("till.py", TILL)
    project.write("tests/__init__.py", "")
    project.write("tests/tests.py", BY_UNITTEST)
    outcome = project.generate(*AUDIT)
    assert "self.assertEqual(self.till.ring(" in outcome.suite
    assert "test_ringing " not in project.pytest("tests/generated", "-vv").stdout
    assert notices(project, "+=", "=")


def test_update_drops_the_tests_whose_borrowed_fixture_is_gone(shop):
    shop.generate(*AUDIT)
    shop.write("tests/unit/conftest.py", CONFTEST.replace("def till(", "def register("))
    shop.write(
        "tests/unit/test_weak.py",
        WEAK.replace("(till)", "(register)").replace("till.r", "register.r"),
    )
    assert shop.run(*AUDIT).status == 1
    shop.generate(*AUDIT, "--update")
    assert shop.pytest("tests").returncode == 0


def test_a_test_that_cannot_run_confined_is_named_and_its_function_not_judged(shop):
    printing = (
        "\n    def print_receipt():\n        import subprocess\n        subprocess.run(['true'])\n"
    )
    shop.write("till.py", f"{TILL}{printing}        return 'printed'\n")
    test = (
        "from till import print_receipt\ndef test_it():\n    assert print_receipt() == 'printed'\n"
    )
    shop.write("tests/unit/test_printing.py", test)
    outcome = shop.generate(*AUDIT)
    assert list(outcome.module["unconfined_tests"]) == ["tests/unit/test_printing.py::test_it"]
    assert "test_printing.py::test_it" in outcome.stderr
    assert "Not covered" not in outcome.stdout
    assert not outcome.module["missed"]


def test_a_rerun_on_our_own_file_is_scored_and_a_projects_tests_are_pointed_out(shop):
    first = shop.generate("till:postage")
    assert "--existing tests" in first.stdout
    again = shop.generate("till:postage").module
    assert again["mutation_before"]["score"] == again["mutation"]["score"] > 80


@pytest.mark.parametrize(
    "target, status", [("till:postage", 0), ("nowhere", 2), ("no/where.py", 2)]
)
def test_the_report_can_be_all_that_is_printed(shop, target, status):
    outcome = shop.run(target, "--report", "-")
    report = json.loads(outcome.stdout)
    assert report["status"] == outcome.status == status
    assert bool(report["error"] or report["failures"]) == bool(status)


def test_files_are_sorted_by_what_earlier_runs_saw_of_them(tmp_path):
    texts = {"test_named.py": "import till", "test_far.py": "", "test_idle.py": "import till"}
    texts |= {"tests.py": "class A(TestCase): ...", "testing.py": "", "helper.py": ""}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    options, targets = RunOptions((), tmp_path), [Target("shop.till", ())]
    files = list(owners_files.test_files(options, ["."]))
    seen = {str(tmp_path / "test_far.py"): True, str(tmp_path / "test_idle.py"): False}
    owners_files.Acquaintance(options, targets).note(seen)
    groups = owners_files.Acquaintance(options, targets).sorted(files)
    names = [[path.name for path in group] for group in groups]
    assert names == [["test_far.py", "test_named.py"], ["tests.py"], ["test_idle.py"]]


def test_variants_that_differ_only_in_literals_become_a_table():
    def variant(name, body, mutant):
        return Variant(f"def {name}(till):\n    {body}", "ring", "", "", "", (), [mutant], 0, 1)

    table, other = tabled(
        [
            variant("test_ring_with_count_0", "assert till.ring('tea', count=0) == 0", 1),
            variant("test_ring_twice", "assert till.ring('tea') < till.ring('tea')", 2),
            variant("test_ring_with_count_2", "assert till.ring('tea', count=-2) == -90", 3),
        ]
    )
    assert table.source.split("\n") == [
        "@pytest.mark.parametrize('count, expected', [(0, 0), (-2, -90), ])",
        "def test_ring_by_count(till, count, expected):",
        "    assert till.ring('tea', count=count) == expected",
    ]
    assert (table.kills, other.kills) == ([1, 3], [2])


def test_a_failing_test_covers_nothing(shop):
    shop.write("tests/unit/test_weak.py", WEAK.replace('ring("oolong") > 0', 'ring("oolong") < 0'))
    outcome = shop.generate(*AUDIT, "--no-mutation")
    assert outcome.module["coverage_before"] < 80
    assert "test_weak.py::test_ringing" in outcome.stderr


def test_a_table_under_another_name_is_bred_from_and_an_expected_failure_is_no_problem(project):
    project.write("till.py", TILL)
    project.write("pytest.ini", "[pytest]\npythonpath = .\n")
    project.write("tests/test_till.py", ALIASED)
    outcome = project.generate(*AUDIT)
    assert "run again" not in outcome.stderr
    assert outcome.module["bred"] and "@table" not in outcome.suite
    assert notices(project, ">", ">=")
