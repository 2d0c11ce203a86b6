import copy
import os
import pickle
import sys
from types import ModuleType

import pytest

from covsearch.subject.replacing import replace


@pytest.fixture
def home(monkeypatch):
    module = ModuleType("replaced_home")
    module.size = len
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module


def test_a_replacement_does_not_become_a_method(home):
    replace(home, "size", lambda real, value: real(value) + 1)
    holder = type("Holder", (), {"size": home.size})
    assert holder().size("ab") == 3


def test_a_replacement_is_copied_and_pickled_as_a_function_is(home):
    replace(home, "size", lambda real, value: 0)
    assert copy.deepcopy(home.size) is home.size
    assert pickle.loads(pickle.dumps(home.size)) is home.size


def test_undoing_reaches_code_that_bound_the_replacement_by_name(home):
    undo = replace(home, "size", lambda real, value: 0)
    bound = home.size
    undo()
    assert home.size is len
    assert bound("ab") == 2


def test_a_replacement_keeps_the_capabilities_that_shutil_asks_for(home):
    home.stat = os.stat
    replace(home, "stat", lambda real, path: real(path))
    assert home.stat in os.supports_dir_fd
