import os

import pytest

from covsearch.execution.interception import MAX_ASKED_PATHS, Interception, _on_path


@pytest.fixture
def asked(monkeypatch):
    monkeypatch.setattr(Interception, "active", True)
    monkeypatch.setattr(Interception, "asked_paths", [])
    return Interception.asked_paths


@pytest.mark.parametrize("spelling", [str, os.fsencode, lambda path: path])
def test_a_path_is_noted_however_it_is_spelled(asked, tmp_path, spelling):
    assert _on_path(os.access, spelling(tmp_path), os.R_OK)
    assert asked == [str(tmp_path)]


def test_nothing_is_noted_between_tests(asked, tmp_path):
    Interception.active = False
    _on_path(os.stat, tmp_path)
    assert asked == []


def test_a_long_walk_is_noted_only_in_part(asked, tmp_path):
    for _ in range(MAX_ASKED_PATHS + 1):
        _on_path(os.stat, tmp_path)
    assert len(asked) == MAX_ASKED_PATHS
