import json
import subprocess
import zlib

import pytest

OLD = """
    class Basket:
        def __init__(self):
            self._count = 0
            self.items = []

        def add(self, item: str) -> int:
            self.items.append(item)
            self._count += 1
            return self._count

    def shipping(cents: int) -> int:
        if cents >= 5000:
            return 0
        return 490

    def check(n: int) -> None:
        if n < 0:
            raise ValueError("negative")

    def steps(n: int) -> int:
        while n > 0:
            n -= 2
        return n
"""


def compare(project, new, old="old.py"):
    project.write("old.py", OLD)
    project.write("shop.py", new)
    return project.command("compare", old, "shop.py", "--max-executions", "4000")


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (">= 5000", "> 5000", "shipping(5000)\n  old: returns 0\n  new: returns 490"),
        ("ValueError", "KeyError", "old: raises ValueError('negative')\n  new: raises KeyError"),
        ("append(item)", "append(item.upper())", "new: leaves basket.items as ['"),
        ("n > 0", "n != 0", "new: does not end"),
        ("def check", "def verify", "check is gone"),
    ],
)
def test_a_change_is_shown_with_a_shrunk_input(project, before, after, shown):
    outcome = compare(project, OLD.replace(before, after))
    assert outcome.status == 1, outcome.stderr
    assert shown in outcome.stdout
    assert project.files() == ["old.py", "shop.py"]


def test_a_difference_is_reported_though_shrinking_it_kills_the_worker(project):
    source = """
        import ctypes

        def size(n: int) -> int:
            if 0 <= n <= 3:
                ctypes.string_at(0)
            return 1
    """
    project.write("old.py", source)
    project.write("shop.py", source.replace("return 1", "return 2"))
    outcome = project.command("compare", "old.py", "shop.py", "--max-executions", "10")
    assert outcome.status == 1, outcome.stdout
    assert "size differs" in outcome.stdout and "could not be shrunk" in outcome.stdout


def test_a_refactoring_shows_nothing(project):
    new = OLD.replace("_count", "_size").replace("cents >= 5000", "not cents < 5_000")
    outcome = compare(project, new)
    assert outcome.status == 0, outcome.stdout
    assert "Changed lines, each with evidence: 4" in outcome.stdout


def test_a_revision_is_compared_with_the_working_tree(project):
    project.write("shop.py", OLD)
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    for command in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run(["git", *who, *command], cwd=project.root, check=True, capture_output=True)
    assert "old: returns 490" in compare(project, OLD.replace("490", "590"), "HEAD").stdout
    assert compare(project, OLD, "absent").status == 2


SEAT = """
    class Seat:
        def __init__(self, row: int):
            self.row = row

        def __nonzero__(self):
            return True

        def label(self) -> str:
            return _padded(self.row)

    def _padded(row):
        return f"{row:03}"
"""
AS_DATACLASS = """
    from dataclasses import dataclass

    @dataclass(eq=False, repr=False)
    class Seat:
        row: int

        def label(self) -> str:
            return _padded(self.row, 3)

    def _padded(row, width):
        return str(row).zfill(width)
"""


def test_a_dataclass_and_a_changed_helper_are_no_difference(project):
    project.write("old.py", SEAT)
    project.write("shop.py", AS_DATACLASS)
    outcome = project.command("compare", "old.py", "shop.py", "--max-executions", "2000")
    assert outcome.status == 0, outcome.stdout


def test_an_old_version_loads_though_what_it_imported_is_gone(project):
    project.write("helpers.py", "RATE = 2")
    old = "from helpers import RATE, as_text\ndef fee(n: int):\n    return n * RATE\n"
    project.write("old.py", old + "def show(n: int):\n    return as_text(n)")
    new = old.replace(", as_text", "").replace("n * RATE", "n + RATE")
    project.write("shop.py", new + "def show(n: int):\n    return str(n)")
    outcome = project.command("compare", "old.py", "shop.py", "--max-executions", "500")
    assert "fee differs" in outcome.stdout, outcome.stderr
    assert "show differs" not in outcome.stdout


def test_a_difference_shows_through_an_object_that_holds_the_function(project):
    rule = "def _shout(text):\n    return text.%s()\n\ndef rules():\n    return [_shout]"
    project.write("old.py", rule % "upper")
    project.write("marks/rules.py", rule % "title")
    door = "from .rules import rules\nRULES = rules()\n\ndef render(text: str):\n"
    project.write("marks/__init__.py", door + "    return [rule(text) for rule in RULES]")
    outcome = project.command("compare", "old.py", "marks/rules.py", "--max-executions", "500")
    assert outcome.status == 1, outcome.stdout + outcome.stderr


def test_being_slower_on_a_huge_number_is_no_difference(project):
    project.write("old.py", "def steps(n: int):\n    return max(n, 0) if n != 5000000 else n")
    loop = "def steps(n: int):\n    if n == 5000000 or n > 0:\n        done = 0\n"
    loop += "        while done < n:\n            done += 1\n        return done\n    return 0"
    project.write("shop.py", loop)
    outcome = project.command("compare", "old.py", "shop.py", "--max-executions", "300")
    assert "No difference" in outcome.stdout


def committed(project, **files):
    for name, text in files.items():
        project.write(f"{name.replace('__', '/')}.py", text)
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    for command in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run(["git", *who, *command], cwd=project.root, check=True, capture_output=True)


def branch(project, *options):
    outcome = project.command(
        "compare", "HEAD", "--report", "-", "--max-executions", "800", *options
    )
    return outcome.status, json.loads(outcome.stdout)


def test_a_changed_line_that_no_case_reaches_is_no_all_clear(project):
    gate = "import zlib\ndef pay(token: str, n: int):\n    if zlib.crc32(token.encode()) != 77:\n"
    committed(project, pay=gate + "        return None\n    return n - 30")
    project.write("pay.py", gate + "        return None\n    return n + 30")
    status, report = branch(project, "--mocks", "never")
    (gap,) = report["gaps"]
    assert (status, gap["lines"], gap["reason"]) == (3, [5], "unreached")
    project.write("pyproject.toml", f"[tool.covsearch]\naccept = ['{gap['id']}']")
    assert branch(project)[0] == 0


def test_a_moved_function_is_compared_with_what_it_was_and_gets_a_test(project):
    fee = "def fee(n: int):\n    return 0 if n >= 50 else 5\n"
    committed(project, shop=fee + "TIMEOUT = 30\n")
    project.write("shop.py", "from fees import fee\nTIMEOUT = 30\n")
    project.write("fees.py", fee)
    assert branch(project)[0] == 0
    project.write("fees.py", fee.replace(">=", ">"))
    project.write("shop.py", "from fees import fee\nTIMEOUT = 3\n")
    status, report = branch(project, "--output", "proof", "--markdown", "comment.md")
    assert status == 1
    assert sorted(each["input"] for each in report["differences"]) == ["TIMEOUT", "fee(50)"]
    assert "# new: returns 5" in (project.root / "comment.md").read_text()
    assert "assert shop.TIMEOUT == 30" in project.pytest("proof").stdout


def test_what_a_command_is_given_is_compared(project):
    sync = "import subprocess\ndef sync(folder: str):\n    subprocess.run(['rsync', '-a', folder])"
    committed(project, backup=sync)
    project.write("backup.py", sync.replace("'-a'", "'-a', '--delete'"))
    (difference,) = branch(project)[1]["differences"]
    assert "--delete" in difference["new"] and "--delete" not in difference["old"]


def test_the_owners_fixture_leads_to_a_difference_and_its_test(project):
    gate = """
        import zlib
        class Gate:
            def __init__(self, book):
                if zlib.crc32(book.badge().encode()) != CODE:
                    raise PermissionError
            def toll(self, axles):
                return 300 * axles
    """
    fixture = (
        "import pytest\nfrom gates import Gate\nclass Book:\n    def badge(self): return 'quay'"
    )
    fixture += "\n@pytest.fixture\ndef gate(): return Gate(Book())"
    test = "def test_car(gate):\n    assert gate.toll(2) == 600"
    gate = gate.replace("CODE", str(zlib.crc32(b"quay")))
    committed(project, gates=gate, tests__conftest=fixture, tests__test_gates=test)
    project.write("gates.py", gate.replace("* axles", "* max(axles, 1)"))
    status, report = branch(project, "--existing", "tests", "--output", "tests/proof")
    assert status == 1 and "tests/test_gates.py::test_car" in report["differences"][0]["input"]
    assert "1 failed, 1 passed" in project.pytest("tests").stdout
