"""Files of release f709102 lose their own guard, and keep whatever their owner added."""

import ast
from pathlib import Path

import pytest

from covsearch.upkeep.moving import moved
from covsearch.upkeep.suite_file import SuiteFile

# With every part that the release could write.
WIDEST = Path(__file__).with_name("widest_f709102.py.txt").read_text()


def names(text):
    return [each.name for each in ast.parse(text).body if hasattr(each, "name")]


def test_an_unedited_file_keeps_only_its_tests():
    text = moved(SuiteFile(WIDEST), "app")
    assert names(text) == ["test_a"]
    assert "kept" not in text
    assert text.index("covsearch_guard") < text.index('import_module("app")')


@pytest.mark.parametrize(
    ("after", "added", "left"),
    [
        ("    monkeypatch.chdir(tmp_path)\n", "    os.umask(2)\n", ["isolated"]),
        ("    gc.freeze()\n", "    # ours is slow\n    os.umask(2)\n", ["guard"]),
        ("    gc.unfreeze()\n", "    print('done')\n", ["guard"]),
        ("    gc.unfreeze()\n", "    print(refused)\n", None),
        ("    def watch(event, args):\n", "        print(event)\n", None),
    ],
)
def test_added_lines_stay_with_what_they_need(after, added, left):
    text = moved(SuiteFile(WIDEST.replace(after, after + added)), "app")
    assert added in text
    if left:
        assert names(text) == ["test_a", *left]
        assert ("yield" in text) == ("done" in added)
    else:
        assert {"guard", "is_harmful"} <= set(names(text))
