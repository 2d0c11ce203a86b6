"""These run the real Pynguin. Its searches end on full coverage, never on the clock."""

import csv
import os
import signal
import subprocess
import sys

import pytest

from covsearch.integrations.pynguin import release
from llm_seed.loopback import Server, says
from llm_seed.vault import SOURCE
from support import COVSEARCH, PATIENCE

GUARDED = SOURCE[: SOURCE.index("\n\ndef unrelated")]
# No search of Pynguin's sets a variable, so only a seed from covsearch's can cover this.
SWITCHED = """
    import os

    def mode(level: int) -> str:
        if os.environ.get("VAULT_MODE") == "open":
            return "open"
        return "closed"
"""
FLAGS = (
    *("--project-path", ".", "--module-name", "vault", "--output-path", "out", "--seed", "1"),
    *("--maximum-search-time", "120", "--no-rich", "--local-search", "False"),
    *("--assertion-generation", "NONE", "--format-with-black", "False"),
)
# With other mocks, a patched digest would also pass the guard.
REAL = ("--mocks", "never")


def start(project, *arguments, command=(*COVSEARCH, "pynguin"), **variables):
    ours = {name: value for name, value in os.environ.items() if "OPENAI" not in name}
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        cwd=project.root,
        env={**ours, "VIRTUAL_ENV": sys.prefix, "TMPDIR": str(project.temporary), **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run(project, *arguments, status=0, **options):
    outcome = project.finish(start(project, *arguments, **options))
    assert outcome.status == status, outcome.stdout + outcome.stderr
    return outcome


def confined(project, script):
    """Run a script that uses Pynguin directly, which has no sandbox of its own."""
    path = project.write("script.py", script)
    boot = (
        "import runpy, sys; from covsearch.sandbox.confinement import confine; "
        "confine(sys.argv[1], project='.'); runpy.run_path(sys.argv[2])"
    )
    command = (sys.executable, "-c", boot)
    return run(project, project.root.parent, path, command=command, PYNGUIN_DANGER_AWARE="1")


def written(project, name="test_vault.py"):
    return (project.root / "out" / name).read_text()


def statistics(project):
    with (project.root / "pynguin-report/statistics.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_reply_passes_the_hash_inside_pynguin_and_the_key_stays_outside(project):
    spy = "\nprint('key seen:', any('secret-key' in value for value in os.environ.values()))\n"
    project.write("vault.py", GUARDED + spy)
    with Server(says('unlock("swordfish")')) as server:
        model = ("--model", "small", "--base-url", server.url)
        outcome = run(project, *REAL, *model, "--", *FLAGS, "-v", COVSEARCH_API_KEY="secret-key")
    assert set(server.keys) == {"Bearer secret-key"}
    assert "key seen: False" in outcome.stdout
    assert "key seen: True" not in outcome.stdout
    assert "Worker process started" in outcome.stderr
    assert "generated using Pynguin" in written(project)
    assert "swordfish" in written(project)
    assert [row["Coverage"] for row in statistics(project)] == ["1.0"]
    assert not list(project.temporary.iterdir())


def test_mosa_gets_seeds_from_the_search_and_files_are_kept(project):
    project.write("vault.py", SWITCHED)
    mine = [
        project.write(name, "# mine\n")
        for name in ("out/test_vault.py", "pynguin-report/pynguin-config.txt")
    ]
    project.write("pynguin-report/statistics.csv", '"TargetModule","Coverage"\n"old","0.5"\n')
    flags = ("--algorithm", "MOSA", "--use-master-worker", "False", "--log-file", "run.log")
    run(project, "--", *FLAGS, *flags)
    assert [file.read_text() for file in mine] == ["# mine\n"] * 2
    assert [row["Coverage"] for row in statistics(project)] == ["0.5", "1.0"]
    assert "covsearch injected" in (project.root / "run.log").read_text()
    assert "VAULT_MODE" in written(project, "test_vault_generated.py")
    script = "import pytest; assert pytest.main(['-pno:cacheprovider', '-q', 'out']) == 0"
    confined(project, f"import sys; sys.path.insert(0, '.'); {script}")


@pytest.mark.parametrize("forking", ["False", "True"])
def test_pynguin_is_confined_and_a_refused_test_is_not_written(project, forking):
    precious = project.write("precious.txt", "keep")
    project.write(
        "vault.py",
        f"""
        import os

        def wipe() -> None:
            try:
                os.remove({str(precious)!r})
            except OSError:
                pass

        def double(number: int) -> int:
            return 2 * number
        """,
    )
    mode = ("--subprocess", forking, "--subprocess-if-recommended", "False")
    bounds = ("--maximum-iterations", "3", "--chromosome-length", "4")
    run(project, *REAL, "--", *FLAGS, *mode, *bounds)
    assert precious.read_text() == "keep"
    assert "double(" in written(project)
    assert "wipe(" not in written(project)


def test_ctrl_c_has_pynguin_write_what_it_has(project):
    project.write("vault.py", GUARDED)
    process = start(project, *REAL, "--", *FLAGS, "-v", "--maximum-search-time", 2 * PATIENCE)
    next(line for line in process.stderr if "Iteration" in line)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).status == 130
    assert "unlock(" in written(project)


def test_budget_replaces_the_time_limit_and_pynguin_is_lent(project, tmp_path):
    project.write("vault.py", GUARDED)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    run(project, *REAL, "--python", tmp_path / "bare", "--budget", "2", "--", *FLAGS)
    settings = (project.root / "pynguin-report/pynguin-config.toml").read_text()
    assert "maximum_search_time = 1\n" in settings
    assert str(project.temporary) not in settings


def test_stock_pynguin_reads_an_exported_file(project):
    project.write("vault.py", SWITCHED)
    advice = run(project, "--export-seeds", "vault").stdout.splitlines()[-1].split()
    flags = [*FLAGS, *advice, "--use-master-worker", "False", "--population", "30"]
    confined(project, f"import pynguin.cli; assert pynguin.cli.main(['pynguin', *{flags}]) == 0")
    assert statistics(project)[0]["Coverage"] == "1.0"

    seeds = project.root / "pynguin-seeds/test_vault.py"
    seeds.write_text(seeds.read_text() + "# edited\n")
    assert "has been edited" in run(project, "--export-seeds", "vault", status=2).stderr


def test_pynguins_written_tests_are_seeds_for_generate(project):
    project.write("vault.py", GUARDED)
    project.write(
        "given/test_vault.py", "import vault\ndef test_0():\n    vault.unlock('swordfish')"
    )
    given = ("--initial-population-seeding", "True", "--initial-population-data", "given")
    run(project, *REAL, "--", *FLAGS, *given, "--maximum-iterations", "1")
    written = project.root / "out/test_vault_generated.py"  # the usual name is taken
    tests = written.rename(project.root.parent / "pynguin.py")
    (project.root / "given/test_vault.py").unlink()
    assert project.generate("vault", *REAL, "--seeds", tests).module["coverage"] > 90
    assert "cannot read" in project.run("vault", "--seeds", "absent.py").stderr


def test_attach_to_an_algorithm_built_in_python(project):
    project.write("vault.py", SWITCHED)
    script = project.write(
        "script.py",
        """
        import covsearch
        import pytest
        from covsearch.integrations.pynguin import attach
        from covsearch.sandbox.confinement import confine
        from pynguin import configuration, generator
        from pynguin.ga.generationalgorithmfactory import TestSuiteGenerationAlgorithmFactory

        output = configuration.TestCaseOutputConfiguration(output_path="out")
        config = configuration.Configuration(".", "vault", output)
        config.stopping.maximum_search_time = 120
        generator.set_configuration(config)
        factory = TestSuiteGenerationAlgorithmFactory(*generator._setup_and_check())
        algorithm = factory.get_search_algorithm()
        with attach(algorithm):
            confine("..", project=".")  # attach leaves that to its caller
            assert algorithm.generate_tests().get_coverage() == 1.0
        with pytest.raises(covsearch.Error, match="DynaMOSA and MOSA"), attach(object()):
            pass
        """,
    )
    run(project, script, command=(sys.executable,))
    assert not list(project.temporary.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "after --"),
        (("--output", "out", "--", *FLAGS), "--output-path"),
        (("--export-seeds", "absent"), "absent"),
        (("--", "--module-name", "vault"), "arguments are required"),
        (("--", *FLAGS, "--algorithm", "MIO"), "DYNAMOSA or MOSA"),
    ],
)
def test_bad_input(project, arguments, words):
    outcome = run(project, *arguments, status=2)
    assert words in outcome.stderr
    assert "Traceback" not in outcome.stderr


def test_an_unsupported_release_is_named(project):
    project.write("old/pynguin-0.47.0.dist-info/METADATA", "Name: pynguin\nVersion: 0.47.0\n")
    [line] = run(project, "--", *FLAGS, status=2, PYTHONPATH="old").stderr.splitlines()
    assert "Pynguin 0.47.0 is not supported" in line


def test_without_pynguin_one_line_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    [line] = release.problem().splitlines()
    assert "pip install 'covsearch[pynguin]'" in line
