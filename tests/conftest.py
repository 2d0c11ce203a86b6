import inspect
import subprocess
from pathlib import Path
from types import CodeType

import pytest

import covsearch
from support import Project

TESTS = str(Path(__file__).parent)
STARTERS = (Project, subprocess, covsearch)  # the last for the functions of its API


@pytest.fixture
def project(tmp_path: Path) -> Project:
    return Project(tmp_path)


def pytest_configure(config):
    config.addinivalue_line("markers", "processes: it starts processes, so `make quick` skips it")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = (found[-1].func for found in item._fixtureinfo.name2fixturedefs.values())
        if _starts_processes([item.function, *fixtures]):
            item.add_marker(pytest.mark.processes)


def _starts_processes(functions):
    """Whether they, or any of the tests' own helpers that they name, name one of STARTERS."""
    pending, seen = list(functions), set()
    while pending:
        thing = pending.pop()
        if any(thing is starter for starter in STARTERS):
            return True
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if inspect.isclass(thing):
            pending += filter(inspect.isfunction, vars(thing).values())
        elif inspect.isfunction(function := inspect.unwrap(thing)):
            if function.__code__.co_filename.startswith(TESTS):
                pending += map(function.__globals__.get, _names(function.__code__))
    return False


def _names(code):
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]
