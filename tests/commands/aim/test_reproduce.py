import subprocess
import sys

import pytest

from llm_seed.loopback import Server, says

CART = """
    from .prices import unit_price

    def total(order):
        if order["kind"] != "bulk":
            return 0
        return unit_price(order["cents"], order["count"])
"""
PRICES = """
    def unit_price(cents, count):
        if count > 40:
            return cents // (count - 48)
        return cents
"""
REPORT = r"""
    ERROR:root:Traceback (most recent call last):
      File "C:\Users\x\run.py", line 3, in <module>
        main()
      File "C:\Python\Lib\site-packages\shop\cart.py", line 26, in total
        return unit_price(order["cents"], order["count"])
      File "C:\Python\Lib\site-packages\shop\prices.py", line 9, in unit_price
        return cents // (count - 48)
    ZeroDivisionError: integer division or modulo by zero
"""
PROSE = "`unit_price(100, 50)` gives 50, but it should be 2."


@pytest.fixture(autouse=True)
def _shop(project):
    project.write("shop/__init__.py", "")
    project.write("shop/cart.py", CART)
    project.write("shop/prices.py", PRICES)


def reproduce(project, report, *arguments):
    project.write("report.txt", report)
    return project.command("reproduce", "report.txt", "--max-executions", "30000", *arguments)


def fails_until_fixed(project, fix=("(count - 48)", "count")):
    def run():
        command = [sys.executable, "-B", "-m", "pytest", "tests/generated"]
        return subprocess.run(command, cwd=project.root, capture_output=True).returncode

    before = run()
    project.write("shop/prices.py", PRICES.replace(*fix))
    return (before, run()) == (1, 0)


def test_another_machines_traceback_is_reproduced_through_both_modules(project):
    outcome = reproduce(project, REPORT)
    assert outcome.status == 0, outcome.stdout
    assert "through the project's 2 frames, with the same message" in outcome.stdout
    assert "total(" in outcome.stdout
    assert fails_until_fixed(project)
    project.write("shop/prices.py", PRICES)
    assert fails_until_fixed(project, ("return cents // (count - 48)", "raise ValueError(count)"))


def test_a_crash_that_cannot_happen_says_how_close_it_came(project):
    report = REPORT.replace("ZeroDivisionError", "UnicodeError")
    outcome = reproduce(project, report, "--max-executions", "3000", "--mocks", "never")
    assert outcome.status == 1
    assert "it ran 1 of the traceback's 1 lines here" in outcome.stdout
    assert not (project.root / "tests").exists()


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (PROSE, "no traceback, and no model"),
        (REPORT.replace("shop", "other"), "No frame of the traceback"),
    ],
)
def test_a_report_that_gives_nothing_to_go_on(project, report, message):
    outcome = reproduce(project, report)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_prose_is_sampled_run_clustered_and_ranked(project):
    good = says("```python\ndef test_divides():\n    assert unit_price(100, 50) == 2\n```")
    replies = [
        says("def test_passes():\n    assert unit_price(1, 1) == 1"),
        says("def test_broken():\n    assert nowhere() == 2"),
        says(f"def test_harmful():\n    os.remove('{project.root}/report.txt')"),
        says("from pricing import unit_price\ndef test_other():\n    unit_price(None, 77)"),
        good,
    ]
    with Server(*replies) as server:
        asking = ("--model", "m", "--base-url", server.url, "--candidates", "6")
        outcome = reproduce(project, PROSE, *asking)
    assert "6 tests: 3 fail, 1 pass, and 2 cannot run" in outcome.stdout
    assert "1. AssertionError, at `assert unit_price(100, 50) == 2` (2 alike)" in outcome.stdout
    assert "2. TypeError" in outcome.stdout
    assert (project.root / "report.txt").exists()
    assert fails_until_fixed(project)
