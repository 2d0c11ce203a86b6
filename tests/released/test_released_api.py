"""The names, arguments and fields of docs/api.md as release 37e844f had it."""

import dataclasses
import inspect
import sys
from pathlib import Path

import pytest

import covsearch
from covsearch.integrations.pynguin import attach

PASSWORD = "The quick brown fox jumps over the lazy dog"
RECORDS = {
    "Result": "suites failures coverage seconds report",
    "Suite": "module file tests coverage missing_lines stop_reason findings",
    "Finding": "exception message line test",
    "Failure": "module reason",
    "Event": "kind message module coverage",
    "Plateau": "module source functions lines",
}
GENERATE = {
    "budget": None,  # which is 60, unless a model is named
    "project": ".",
    "output": Path("tests/generated"),
    "python": None,
    "mocks": "any",
    "seed": 0,
    "jobs": None,
    "max_executions": None,
    "model": None,
    "base_url": None,
    "seeds": (),
    "existing": (),
    "update": False,
    "on_event": None,
}
ATTACH = {"model": None, "base_url": None, "mocks": "any", "python": None}


def test_every_name_is_still_exported():
    names = {*RECORDS, "generate", "SeedSource", "strategy_from_examples", "Error"}
    assert names <= set(covsearch.__all__)
    assert all(getattr(covsearch, name) for name in names)
    assert Path(covsearch.__file__).with_name("py.typed").is_file()


@pytest.mark.parametrize(("name", "fields"), RECORDS.items())
def test_records_keep_their_fields_and_stay_frozen(name, fields):
    record = getattr(covsearch, name)
    assert set(fields.split()) <= {field.name for field in dataclasses.fields(record)}
    assert record.__dataclass_params__.frozen


@pytest.mark.parametrize(
    ("function", "first", "defaults"),
    [
        (covsearch.generate, "target", GENERATE),
        (covsearch.strategy_from_examples, "examples", {}),
        (attach, "algorithm", ATTACH),
    ],
)
def test_functions_keep_their_arguments_and_defaults(function, first, defaults):
    signature = inspect.signature(function)
    signature.bind(None, **defaults)
    bound = signature.bind(**{first: None})
    bound.apply_defaults()
    assert {name: bound.arguments[name] for name in defaults} == defaults


def test_a_bad_argument_still_raises_error():
    with pytest.raises(covsearch.Error, match="budget"):
        covsearch.generate("vouchers", budget=0)


def test_a_program_written_for_the_release_still_runs(project):
    project.write("broken.py", "raise RuntimeError('no licence')\n")
    events = []
    result = covsearch.generate(
        ["vouchers", Path("broken.py")],
        budget=120,
        project=project.root,
        output="out",
        python=sys.executable,
        mocks="never",
        seed=1,
        jobs=1,
        max_executions=600,
        seeds=[f"redeem({PASSWORD!r}, {amount})" for amount in (5, 7041, -1)],
        on_event=events.append,
    )
    (suite,), (failure,) = result.suites, result.failures
    assert (suite.module, suite.file) == ("vouchers", project.root / "out/test_vouchers.py")
    assert (suite.coverage, suite.missing_lines, suite.findings) == (100, (), ())
    assert suite.tests > 0
    assert suite.stop_reason in ("covered", "max-executions")
    assert failure.module == "broken"
    assert "no licence" in failure.reason
    assert (result.coverage, result.report["version"]) == (100, 1)
    assert result.seconds > 0
    told = {(event.kind, event.module) for event in events}
    assert {("progress", "vouchers"), ("finished", "vouchers"), ("failed", "broken")} <= told
