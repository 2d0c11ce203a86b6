"""Building on what is there: the project's tests, its data, and the file of an earlier run."""

import hashlib
import json
from pathlib import Path

import pytest

from covsearch.common.errors import UsageError
from covsearch.generation.samples import read_samples
from covsearch.testcase.write.printer import expression_source
from support import GRADES

DIGEST = hashlib.sha256(b"swordfish").hexdigest()
VAULT = f"""
    import hashlib

    class Vault:
        def __init__(self, password):
            self.open = hashlib.sha256(password.encode()).hexdigest() == "{DIGEST}"

        def take(self, amount):
            if not self.open:
                return "locked"
            if amount > 500:
                return "too much"
            return "paid"
"""
# Only running this shows the password.
VAULT_TESTS = """
    import codecs
    import pytest
    from vault import Vault

    @pytest.fixture
    def vault():
        return Vault(codecs.decode(open("tests/secret.txt").read(), "rot13"))

    def test_pays(vault):
        assert vault.take(5) == "paid"

    def test_locked():
        assert Vault("guess").take(5) == "locked"
"""
REAL = ("--mocks", "never")


@pytest.fixture
def vault(project):
    project.write("vault.py", VAULT)
    project.write("tests/secret.txt", "fjbeqsvfu")
    project.write("tests/test_money.py", VAULT_TESTS)


def test_only_what_the_existing_tests_miss_is_written(project, vault):
    outcome = project.generate("vault", *REAL, "--existing", "tests")
    assert outcome.module["coverage"] == 100
    assert 70 < outcome.module["coverage_before"] < 100
    assert '"too much"' in outcome.suite
    assert '"locked"' not in outcome.suite
    again = project.generate("vault", *REAL, "--existing", "tests").module
    assert (again["changed"], again["coverage"]) == (False, 100)


def test_nothing_is_written_beside_a_complete_suite(project):
    project.write("one.py", "def answer():\n    return 42")
    project.write("tests/test_it.py", "import one\ndef test_it():\n    assert one.answer() == 42")
    outcome = project.generate("one", "--existing", "tests")
    assert (outcome.module["file"], outcome.module["coverage"]) == (None, 100)
    assert not (project.root / "tests/generated").exists()


def test_existing_tests_run_confined(project):
    project.write("grades.py", GRADES)
    precious = project.write("precious.txt", "keep")
    project.write("tests/test_it.py", "import os\ndef test_it():\n    os.remove('precious.txt')")
    project.write("tests/test_program.py", "import os\ndef test_it():\n    os.system('true')")
    outcome = project.generate("grades", "--existing", "tests")
    assert precious.read_text() == "keep"
    assert "tests/test_program.py::test_it (os.system true)" in outcome.stderr


def test_a_suite_that_cannot_start_is_named(project):
    project.write("grades.py", GRADES)
    project.write("tests/conftest.py", "import absent_plugin")
    project.write("tests/test_it.py", "def test_it():\n    assert True")
    outcome = project.run("grades", "--existing", "tests")
    assert outcome.status == 2
    assert "absent_plugin" in outcome.stderr


def test_a_rerun_leaves_the_file_until_behaviour_changes_and_update_is_given(project):
    source = project.write("grades.py", GRADES)
    file = Path(project.generate("grades").module["file"])
    before = file.read_bytes(), file.stat().st_mtime_ns
    assert "Unchanged" in project.generate("grades", "--seed", "2").stdout

    source.write_text(source.read_text().replace('"A"', '"top"'))
    outcome = project.run("grades")
    assert outcome.status == 1
    assert "Behaviour change" in outcome.stderr
    assert "before 'A' now 'top'" in " ".join(outcome.stderr.split())
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before
    assert '"top"' in project.generate("grades", "--update").suite


def test_new_code_gets_tests_beside_the_old(project):
    source = project.write("grades.py", GRADES)
    project.generate("grades")
    source.write_text(source.read_text() + "\ndef label():\n    return 'exam'\n")
    outcome = project.generate("grades:label")
    assert outcome.module["coverage"] == 100


def test_samples_reach_what_search_cannot_and_are_cut_down(project):
    source = f"""
        import hashlib

        def audit(lines):
            for line in lines:
                if hashlib.sha256(line.split()[-1].encode()).hexdigest() == "{DIGEST}":
                    return "leak"
            return "clean"
    """
    project.write("audit.py", source)
    lines = [f"10:{n:02} user{'x' * (n % 7)} ok" for n in range(60)] + ["11:00 typed swordfish"]
    project.write("logs/app.log", "\n".join(lines))
    outcome = project.generate("audit", *REAL, "--samples", "logs", "--max-executions", "8000")
    assert outcome.module["coverage"] == 100
    assert outcome.suite.count("user") < 5
    assert "will appear in the written tests" in outcome.stderr


def spelled(path):
    return {expression_source(node) for group in read_samples([path]) for node in group.children}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_table_gives_records_however_it_was_saved(tmp_path, encoding, delimiter):
    path = tmp_path / "cities.csv"
    path.write_bytes("city,size\r\nMalmö,3\r\n".replace(",", delimiter).encode(encoding))
    assert '{"city": "Malmö", "size": "3"}' in spelled(path)


@pytest.mark.parametrize("above", ["sep=;\n", "Cities, by size\n\n", "Cities;\n;\n"])
def test_what_stands_above_a_tables_header_is_passed_over(tmp_path, above):
    path = tmp_path / "cities.csv"
    path.write_text(f"{above}city;size\nLund;3\nVisby;1\n")
    assert '{"city": "Lund", "size": "3"}' in spelled(path)


def test_json_is_cut_to_one_row(tmp_path):
    path = tmp_path / "orders.json"
    path.write_text(json.dumps({"shop": "x", "orders": [{"id": 1}, {"id": 2, "late": True}]}))
    assert '{"shop": "x", "orders": [{"id": 2, "late": True}]}' in spelled(path)


def test_secrets_and_binary_files_are_not_samples(tmp_path):
    (tmp_path / "prod.env").write_text("KEY=1")
    (tmp_path / "image.png").write_bytes(b"\x89PNG\0\0")
    with pytest.raises(UsageError, match="holds no text"):
        read_samples([tmp_path])
