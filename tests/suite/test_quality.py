"""What makes a written file worth merging: it notices faults, reads well, and stays put."""

import os
import subprocess
import sys

from snippet import expect

from llm_seed.loopback import Server, says

FARES = """
    def fare(age: int, stops: int) -> int:
        if age < 16:
            return 0
        if stops > 10:
            return 300 + 15 * stops
        return 250
"""
FAULTY = '''
    def mean(numbers: list[int]) -> float:
        return sum(numbers) / len(numbers)

    def halvings(n: int) -> int:
        count = 0
        while n != 1:
            n //= 2
            count += 1
        return count

    def double(n: int) -> int:
        """
        >>> double(2)
        5
        """
        return 2 * n

    def last(items: list[int]) -> int:
        """Raises IndexError if there are none."""
        return items[-1]

    def encoded(text: str, encoding: str) -> bytes:
        return text.encode(encoding)

    class GreeterMixin:
        def greet(self) -> str:
            return "hello " + self.name
'''
CLIENT = """
    class Client:
        def __init__(self, host: str, port: int, username: str, *, prefix: str, timeout: float):
            self.base = f"{username}@{host}:{port}{prefix}?wait={timeout}"

        def home(self):
            return self.base + "/"

        def status(self):
            return self.base + "/status"

        def login(self):
            return self.base + "/login"
"""
WAITER = """
    import asyncio

    def ticket():
        future = asyncio.Future()
        future.set_result(7)
        return future.result()

    async def later(n):
        return n + 1
"""
CLOCK = """
    import datetime

    def stamp(prefix: str) -> str:
        return prefix + datetime.datetime.now().strftime("%A %H")
"""


def tool(project, *arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


def test_a_fault_at_a_boundary_fails_a_test(project):
    source = project.write("fares.py", FARES)
    sound, module = source.read_text(), project.generate("fares").module
    assert (module["mutation"]["score"], module["mutation"]["survivors"]) == (100, [])
    for old, new in [("< 16", "<= 16"), ("> 10", ">= 10"), ("16", "15"), ("15 * stops", "stops")]:
        source.write_text(sound.replace(old, new))
        assert project.pytest(module["file"]).returncode == 1, new


def test_a_mutant_that_nothing_can_kill_is_listed(project):
    project.write("sizes.py", "def size(items: list):\n    return 'some' if len(items) > 0 else ''")
    survivors = project.generate("sizes").module["mutation"]["survivors"]
    assert [(each["line"], each["original"], each["replacement"]) for each in survivors] == [
        (2, "len(items) > 0", "len(items) != 0")
    ]
    assert project.generate("sizes", "--update", "--no-mutation").module["mutation"] is None


def test_findings_are_real_faults_and_fail_outside_the_suite(project):
    project.write("faulty.py", FAULTY)
    outcome = project.generate("faulty", "--max-executions", "4000")
    found = {finding["kind"]: finding for finding in outcome.module["findings"]}
    assert [(each["kind"], each["line"]) for each in outcome.module["findings"]] == [
        ("hang", 6),
        ("doctest", 11),
        ("crash", 2),  # last, since its input was invented
    ]
    assert "mean([])" in found["crash"]["source"]
    assert "sum(numbers) / len(numbers)" in found["crash"]["traceback"]
    assert "shows 5, not 4" in outcome.stdout
    assert "2 failed, 1 skipped" in tool(project, "pytest", outcome.module["findings_file"]).stdout


def test_repeated_set_up_becomes_a_fixture_and_ruff_is_content(project):
    project.write("client.py", CLIENT)
    outcome = project.generate("client")
    assert "def test_login(client):" in outcome.suite
    assert 'prefix="' in outcome.suite
    for check in (["check"], ["format", "--check"]):
        assert tool(project, "ruff", *check, "--no-cache", outcome.module["file"]).returncode == 0


def test_a_warning_is_asserted_even_where_warnings_are_errors(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    source = "import warnings\ndef old():\n    warnings.warn('use new', DeprecationWarning)"
    project.write("legacy.py", source)
    check = 'assert str(recwarn.pop(DeprecationWarning).message) == "use new"'
    assert check in project.generate("legacy").suite


def test_each_test_gets_a_current_event_loop(project):
    project.write("waiter.py", WAITER)
    module = project.generate("waiter").module
    assert (module["coverage"], module["verification"]["dropped_tests"]) == (100, 0)


def test_a_result_that_depends_on_the_clock_is_asserted_at_a_set_time(project):
    project.write("clock.py", CLOCK)
    outcome = project.generate("clock")
    assert outcome.module["coverage"] == 100
    assert 'set_clock("2024-06-12 10:30:00")' in outcome.suite
    assert 'Wednesday 10"' in outcome.suite


def test_this_machines_search_path_is_not_asserted(project):
    project.write("tools.py", "import os\ndef first():\n    return os.get_exec_path()[0]")
    suite = project.generate("tools", "--mocks", "never").suite
    assert "first()" in suite
    assert os.get_exec_path()[0] not in suite


def test_ruff_is_content_with_an_installed_package_and_deliberate_oddities(project):
    source = """
        class Record:
            def __setattr__(self, name, value):
                raise Exception
    """
    project.write("libs/records.py", source)
    outcome = project.generate("records", PYTHONPATH=str(project.root / "libs"))
    assert "pytest.raises(Exception)" in outcome.suite
    checked = tool(project, "ruff", "check", "--isolated", "--no-cache", outcome.module["file"])
    assert checked.returncode == 0, checked.stdout


def test_ruff_is_content_when_every_test_patches_a_collaborator(project):
    project.write("base.py", "def fetch():\n    return None.absent")
    project.write("user.py", "from base import fetch\ndef load():\n    return [fetch()]")
    outcome = project.generate("user")
    assert "\n\n# The tests below" in outcome.suite
    for check in (["check"], ["format", "--check"]):
        checked = tool(project, "ruff", *check, "--isolated", "--no-cache", outcome.module["file"])
        assert checked.returncode == 0, checked.stdout


def test_a_model_may_rename_and_comment_but_not_change_code(project):
    project.write("one.py", "def answer():\n    return 42")
    reply = "test_answer | test_the_answer_is_42 | It is constant.\nimport planted"
    with Server(says(reply)) as server:
        outcome = project.generate("one", "--explain", "--model", "m", "--base-url", server.url)
    assert "def test_the_answer_is_42():\n    # It is constant.\n" in outcome.suite
    assert "import planted" not in outcome.suite
    assert outcome.report["llm"]["requests"] == len(server.requests)


def test_no_test_imports_covsearch(project):
    source = """
        def text(value):
            if type(value) is str:
                return value
            if type(value) is bytes:
                return value.decode()
            if not isinstance(value, str):
                raise TypeError("not text")
            return value + "?"
    """
    project.write("texts.py", source)
    outcome = project.generate("texts")
    assert "_covsearch" not in outcome.suite
    assert tool(project, "pytest", outcome.module["file"]).returncode == 0


def test_an_ellipsis_in_a_doctest_is_no_wrong_result():
    source = """
        def link(page: str) -> str:
            '''
            >>> link("home")
            'https://.../home'
            '''
            return f"https://example.com/{page}"
    """
    assert not expect(source, covered=True, within=200).findings


def test_no_check_holds_the_path_of_the_project():
    source = """
        import sys
        def places() -> dict:
            return {"plugins": sys.path[0] + "/plugins", "count": 1}
    """
    files = {"shop/__init__.py": ""}
    expect(source, module="shop.paths", files=files, within=50, has=["count"], lacks=["/project"])
