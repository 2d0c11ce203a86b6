"""What a real worker makes of an import, with no search after it."""

import os
import subprocess
import sys
import sysconfig
from contextlib import closing

import pytest

from covsearch.campaign.pool import Pool
from covsearch.common.errors import EngineError
from covsearch.common.events import Observer
from covsearch.instrument.rewrite import instrument
from covsearch.subject.import_errors import was_instrumenting
from covsearch.subject.locate import LoadError, parse_target

CODE = "def f():\n    return 1\n"
PKGUTIL = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"
# What setuptools installs for a project that it cannot put on the path with one line.
HOOK = """
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

MAPPING = {!r}

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "acme":
            return ModuleSpec(name, None, is_package=True)
        if name in MAPPING:
            return spec_from_file_location(name, MAPPING[name] + "/__init__.py")

sys.meta_path.append(Finder)
"""


def write(project, files):
    for name, source in files.items():
        project.write(name, source)


def load(project, text, python=sys.executable, limit=60, **changes):
    """The target as it was imported, or a package's modules."""
    (target,) = parse_target(text, str(project.root))
    with closing(Pool(python, str(project.root), target._replace(**changes), Observer())) as pool:
        pool.start()
        loaded = pool.load(limit, lambda: None)
    return loaded if isinstance(loaded, list) else pool.target


def needed(project, target):
    return [os.path.relpath(folder, project.root) for folder in target.needed]


def refusal(project, text="app", **options):
    with pytest.raises(LoadError) as caught:
        load(project, text, **options)
    return str(caught.value)


@pytest.fixture
def environment(tmp_path):
    """An empty environment's interpreter, and its site-packages."""
    folder = tmp_path / "env [é] *"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = sysconfig.get_path("purelib", vars={"base": str(folder)})
    return str(folder / "bin/python"), folder / packages


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"a.py": "from b import X\nY = 1", "b.py": "X = 1\nfrom a import Y"}, "b"),
        ({"a.py": "import b\nY = b.X", "b.py": "X = 1\nimport a\nZ = a.Y"}, "b"),
        ({"a.py": "from b import *\nY = X", "b.py": "X = 1\nfrom a import *\nZ = Y"}, "b"),
        (
            {
                "a.py": "from b import B\nA = 1",
                "b.py": "from c import C\nB = 1",
                "c.py": "C = 1\nfrom a import A",
            },
            "c",
        ),
        ({"a.py": "X = 1\nfrom b import Y", "b.py": "from a import X\nY = 1"}, "a"),
    ],
)
def test_a_cycle_is_entered_where_it_works(project, files, entry):
    write(project, files)
    assert load(project, "a").preamble.endswith(f'import_module("{entry}")')


def test_a_cycle_that_its_package_always_enters_first_needs_nothing(project):
    files = {"p/a.py": "X = 1\nfrom .b import Y", "p/b.py": "from .a import X\nY = 1"}
    write(project, {**files, "p/__init__.py": "from . import a"})
    assert load(project, "p.b").preamble == ""


def test_a_cycle_that_never_works_is_named_and_the_advice_works(project):
    write(project, {"app.py": "from b import X\nY = 1", "b.py": "from app import Y\nX = 1"})
    assert "(b.py:1).\napp and b import each other" in refusal(project)
    project.write("b.py", "def f():\n    from app import Y\nX = 1")
    assert load(project, "app").preamble == ""


def test_members_that_nothing_puts_on_the_path_are_needed_even_if_imported_late(project):
    files = {"a/src/a.py": "import b\ndef f():\n    import c", "b/src/b.py": CODE}
    write(project, {**files, "c/c.py": CODE, "c/setup.py": "", "d/src/d.py": CODE})
    assert needed(project, load(project, "a/src/a.py")) == ["a/src", "b/src", "c"]


@pytest.mark.parametrize("style", ["pep 420", "pkgutil", "hook"])
def test_a_namespace_spread_over_editable_members(project, environment, style):
    python, packages = environment
    files = {"a/acme/bills/__init__.py": "", "a/acme/bills/due.py": "from acme import core"}
    write(project, {**files, "b/acme/core/__init__.py": CODE})
    if style == "pkgutil":
        write(project, dict.fromkeys(["a/acme/__init__.py", "b/acme/__init__.py"], PKGUTIL))
    lines = [f"{project.root}/b", f"{project.root}/a"]
    if style == "hook":
        places = {"acme.core": f"{lines[0]}/acme/core", "acme.bills": f"{lines[1]}/acme/bills"}
        (packages / "acme_finder.py").write_text(HOOK.format(places))
        lines = ["import acme_finder"]
    (packages / "acme.pth").write_text("\n".join(lines))
    modules = load(project, "acme", python)
    assert sorted(each.module for each in modules) == ["acme.bills.due", "acme.core"]
    for text in ("a/acme/bills/due.py", "acme.bills.due"):
        target = load(project, text, python)
        assert (target.module, target.needed) == ("acme.bills.due", ())


def test_a_folder_named_like_an_installed_package_holds_scripts(project):
    project.write("coverage/tally.py", CODE)
    target = load(project, "coverage/tally.py")
    assert (target.module, needed(project, target)) == ("tally", ["coverage"])


def test_a_refusal_inside_a_library_names_the_users_line_and_the_advice_works(project, environment):
    python, packages = environment
    library = "import os\ndef ask():\n    try:\n        os.system('true')\n"
    (packages / "client.py").write_text(f"{library}    except OSError:\n        raise LookupError")
    project.write("app.py", "import client\nclient.ask()")
    said = refusal(project, python=python)
    assert "sandbox refuses (app.py:2): os.system" in said
    assert 'under `if __name__ == "__main__":`' in said
    project.write("app.py", "import client\nif __name__ == '__main__':\n    client.ask()")
    assert load(project, "app", python).module == "app"


def test_a_module_elsewhere_in_the_project_is_pointed_out_and_the_advice_works(project):
    write(project, {"app.py": "import common", "lib/common.py": CODE})
    assert "There is one in lib. Add that folder to pytest's `pythonpath`" in refusal(project)
    project.write("tox.ini", "[pytest]\npythonpath = lib")
    assert needed(project, load(project, "app")) == ["."]


def test_a_missing_variable_is_named_and_the_advice_works(project):
    project.write("app.py", "import os\nMODE = os.environ['MODE']")
    assert "(app.py:2).\nIt needs that variable. Add --env MODE=VALUE." in refusal(project)
    assert load(project, "app", preamble="import os\nos.environ['MODE'] = 'VALUE'").module == "app"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import ctypes\nctypes.string_at(0)", "SIGSEGV while importing app (app.py:2)"),
        ("x = 1\nif x < 'a':\n    pass", "(app.py:2)"),
        ("x = 1\nb'\\xff'.decode()", "raised UnicodeDecodeError"),
    ],
)
def test_the_users_own_failure_names_its_line(project, source, words):
    project.write("app.py", source)
    assert words in refusal(project)


@pytest.mark.parametrize(
    "fault",
    [
        "sys.modules['_covsearch.subject.load'].instrument = None",
        "sys.modules['_covsearch.subject.load'].instrument = lambda *_: compile('(', 'x', 'exec')",
        "sys.modules['_covsearch.subject.load'].instrument = lambda *_: os.abort()",
    ],
)
def test_a_failure_of_the_probes_is_not_blamed_on_the_module(project, fault):
    project.write("app.py", CODE)
    with pytest.raises(EngineError, match="app can be imported as it is, but not with covsearch's"):
        load(project, "app", preamble=f"import os, sys\n{fault}")


def test_slow_probes_are_not_taken_for_a_hang_of_the_module():
    def log(*files):
        frames = "".join(f'File "{file}", line 1 in\n' for file in files)
        return f"(most recent call first):\n{frames}"

    rewriting = log(instrument.__code__.co_filename, "/project/shop/__init__.py")
    assert was_instrumenting(rewriting)
    assert not was_instrumenting(rewriting + log("/project/shop/app.py"))
