"""Lets the tests that covsearch wrote in this folder use the set-up of the project's own tests."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest


def module_at(beside: str, relative: str) -> ModuleType:
    """One of the project's test files or a conftest.py, imported once, as pytest would."""
    path = (Path(beside).parent / relative).resolve()
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and Path(file).name == path.name and Path(file).resolve() == path:
            return module
    root = path.parent
    while (root / "__init__.py").exists():
        root = root.parent
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if str(root) not in sys.path:
        sys.path.append(str(root))
    found = None if name in (*sys.modules, "conftest") else importlib.util.find_spec(name)
    if found and found.origin and Path(found.origin).resolve() == path:
        return importlib.import_module(name)  # so that pytest rewrites its assertions
    name = f"_borrowed_{len(sys.modules)}_{path.stem}"  # many folders have a conftest.py
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def set_up_of(tests: type) -> Any:
    """A base class with the fixtures and helpers of that one, and none of its tests."""
    members: dict[str, object] = {name: None for name in dir(tests) if name.startswith("test")}
    if is_djangos(tests):
        members["_django"] = _django
    return type(tests)(f"SetUpOf{tests.__name__}", (tests,), members)


def is_djangos(tests: type) -> bool:
    return any(base.__module__.startswith("django.test") for base in tests.__mro__)


@pytest.fixture(autouse=True, scope="session")
def _django(self: object, request: pytest.FixtureRequest) -> Iterator[None]:
    set_up_django(request.config)
    yield


def set_up_django(config: pytest.Config) -> None:
    """What `manage.py test` does, unless pytest-django is there to do it."""
    if not config.pluginmanager.hasplugin("django") and not hasattr(config, "django_runner"):
        conf, utils = map(importlib.import_module, ("django.conf", "django.test.utils"))
        runner = vars(config)["django_runner"] = utils.get_runner(conf.settings)(
            verbosity=0, interactive=False
        )
        runner.setup_test_environment()
        databases = runner.setup_databases()
        config.add_cleanup(lambda: runner.teardown_databases(databases))
