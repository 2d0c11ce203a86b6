"""A host serves one module after another, and none of them sees what the last one did."""

import sys
from contextlib import closing

import pytest

from covsearch.campaign.pool import Pool
from covsearch.common.events import Observer
from covsearch.sandbox.hosts import CAN_HOST, Hosts
from covsearch.subject.locate import LoadError, Target
from covsearch.verify.opening import common_part, with_entry

pytestmark = pytest.mark.skipif(not CAN_HOST, reason="hosts need Linux")


@pytest.fixture
def load(project):
    """Gives the names that a module's import has bound, and the scratch folder that it had."""

    def load(module):
        root = str(project.root)
        with closing(
            Pool(sys.executable, root, Target(module, (root,)), Observer(), hosts)
        ) as pool:
            pool.start()
            return pool.load(60, lambda: None).names, pool.processes[0].scratch

    with closing(Hosts(1)) as hosts:
        yield load


def test_a_guest_starts_from_the_same_memory_and_files_as_the_first(project, load):
    source = """
        import builtins, os, tempfile
        note = os.path.join(tempfile.gettempdir(), "note")
        if os.path.exists(note) or os.path.exists("made") or hasattr(builtins, "was_here"):
            tainted = True
        open(note, "w").close()
        os.mkdir("made")
        builtins.was_here = ran = True
    """
    project.write("first.py", source)
    project.write("second.py", source)
    (_, scratch), (names, again) = load("first"), load("second")
    assert again == scratch
    assert "ran" in names
    assert "tainted" not in names


def test_a_host_whose_own_files_were_changed_is_not_used_again(project, load):
    project.write("first.py", "import os\nos.utime(os.environ['TMPDIR'] + '/../variables.json')")
    project.write("second.py", "ran = True")
    (_, scratch), (names, other) = load("first"), load("second")
    assert other != scratch
    assert "ran" in names


def test_an_import_that_crashes_is_told_as_such_and_spoils_nothing(project, load):
    project.write("fatal.py", "import ctypes\nctypes.string_at(0)")
    project.write("fine.py", "ran = True")
    with pytest.raises(LoadError, match="killed by SIGSEGV while importing fatal"):
        load("fatal")
    assert "ran" in load("fine")[0]


def test_the_libraries_of_a_package_are_imported_once_for_its_modules(project, load, monkeypatch):
    folder = project.temporary / "site-packages"
    folder.mkdir()
    for name in ("common", "rare"):
        (folder / f"{name}.py").write_text("import mmap\nIMPORTS = mmap.mmap(-1, 1)")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    project.write("shop/__init__.py", "import common")
    source = """
        import common, rare
        for library in (common, rare):  # memory that forks share
            library.IMPORTS[0] += 1
            globals()[f"{library.__name__}_{library.IMPORTS[0]}"] = True
    """
    for name in "abc":
        project.write(f"shop/{name}.py", source)
    *_, (names, _) = [load(f"shop.{name}") for name in "abc"]
    assert {"common_2", "rare_1"} <= set(names)


@pytest.mark.parametrize(
    ("module", "setup", "entry", "common"),
    [
        ("lone", "", None, ""),
        ("shop.cart", "", None, "__import__('shop')"),
        ("shop.cart", "x = 1", "shop.till", "x = 1\n__import__('shop')"),
        ("shop.cart", "x = 1", "shopping", "x = 1"),
    ],
)
def test_a_host_runs_only_what_the_import_would_begin_with(module, setup, entry, common):
    bare = Target(module, ())
    target = bare._replace(preamble=setup)
    target, rest = (with_entry(each, entry) if entry else each for each in (target, bare))
    assert common_part(target) == (common, rest)
