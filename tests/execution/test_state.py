"""A late import happens once, so its changes are kept. Those of the test around it are not."""

import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader

import pytest

from covsearch.execution.state import Snapshot

FILES = {
    "__init__": "",
    "target": "",
    "shared": "TABLE = {'retired': 0}\nHOOKS = []\nanswer = None",
    "plugin": (
        "from . import shared\nCACHE = {}\nshared.TABLE['plugin'] = 1\n"
        "del shared.TABLE['retired']\nshared.HOOKS.append('plugin')"
    ),
}


@pytest.fixture
def watched(tmp_path, monkeypatch):
    (tmp_path / "depot").mkdir()
    for name, text in FILES.items():
        (tmp_path / "depot" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(SourceFileLoader, "exec_module", SourceFileLoader.exec_module)
    modules = [import_module("depot.target"), import_module("depot.shared")]
    yield Snapshot(modules, lambda name: name.startswith("depot")), modules[1]
    for name in [name for name in sys.modules if name.partition(".")[0] == "depot"]:
        del sys.modules[name]


def test_only_the_changes_of_the_import_itself_are_kept(watched):
    snapshot, shared = watched
    shared.TABLE["before"] = 2
    import_module("depot.plugin")
    shared.TABLE["after"] = shared.answer = 3
    snapshot.restore(thorough=True)
    assert (shared.TABLE, shared.HOOKS, shared.answer) == ({"plugin": 1}, ["plugin"], None)


def test_the_late_modules_own_cache_is_emptied(watched):
    snapshot, _ = watched
    plugin = import_module("depot.plugin")
    plugin.CACHE["git"] = "what a patch answered"
    changes = snapshot.restore(thorough=True)
    assert plugin.CACHE == {}
    assert "CACHE" in [change.name for change in changes]
