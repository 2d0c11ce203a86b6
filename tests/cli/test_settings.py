import subprocess

import pytest

from covsearch.cli.main import main
from support import COVSEARCH, GRADES


@pytest.fixture
def run(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def run(settings, *arguments, **variables):
        project.write("pyproject.toml", f"[tool.covsearch]\n{settings}")
        for name, value in variables.items():
            monkeypatch.setenv(f"COVSEARCH_{name}", value)
        return main(arguments), "".join(capsys.readouterr())

    return run


def test_flags_win_over_variables_and_those_over_the_file(project, run):
    project.write("grades.py", GRADES)
    settings = 'targets = ["grades"]\noutput = "a"\nno_mutation = true\nreport = "r.json"\nseed = 1'
    status, said = run(settings, "--output", "c", OUTPUT="b", SEED="2")
    assert (status, "Mutation" in said) == (0, False)
    assert (project.root / "c/test_grades.py").exists()
    assert '"seed": 2' in (project.root / "r.json").read_text()


@pytest.mark.parametrize(
    ("settings", "variables", "message"),
    [
        ("budjet = 5", {}, "no setting budjet.\nThe nearest is budget."),
        ("", {"BUDJET": "5"}, "The nearest is COVSEARCH_BUDGET."),
        ("budget = -1", {}, "pyproject.toml: budget cannot be -1"),
        ('mocks = "some"', {}, "choose from never, boundary, any"),
        ('base-url = "http://127.0.0.1:1/v1"', {}, "may not set base-url"),
        ('model = "any"', {}, "may not set model"),
        ('model_command = "cat"', {}, "may not set model-command"),
        ("", {"MODEL": "any", "MODEL_COMMAND": "cat"}, "--model-command and --model"),
        ('report = "../mine.json"', {}, "leads outside the project"),
        ("budget = = 5", {}, "Cannot read [tool.covsearch]"),
    ],
)
def test_a_bad_setting_is_named(run, settings, variables, message):
    status, said = run(settings, "grades", **variables)
    assert status == 2
    assert message in said


@pytest.mark.parametrize(
    ("variable", "flag", "message"),
    [
        ("MODEL", "--model-command", "--model-command is"),
        ("MODEL_COMMAND", "--model", "--model is"),
    ],
)
def test_a_flag_that_names_a_model_wins_over_the_other_kinds_variable(run, variable, flag, message):
    assert f"{message} empty" in run("", "grades", flag, "", **{variable: "cat"})[1]


def test_help_fits_a_screen_and_the_rest_is_a_flag_away(run):
    _, short = run("", "--help")
    assert len(short.splitlines()) <= 30
    assert ("--budget" in short, "--max-rounds" in short) == (True, False)
    assert "--max-rounds" in run("", "--help-all")[1]


def test_bash_completes_options_and_commands():
    script = f"""
        eval "$({COVSEARCH[0]} completion bash)"
        try() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_covsearch; echo "$COMPREPLY"; }}
        try covsearch --budg; try covsearch repro; try covsearch reach --vi
    """
    said = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout
    assert said.split() == ["--budget", "reproduce", "--via"]
