"""What a written file does before its imports, so that a plain `pytest` can import the module."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..subject.layout import is_package, pytest_setting
from ..subject.locate import Target
from ..testcase.literals import quoted

_IMPORTER = "from importlib import import_module"
_ENTRY = "# There is an import cycle, so the order matters. This comes first.\n"
_PATCHER = "from unittest.mock import patch"
_SCRIPT = "# It parses its arguments as it is imported.\n"
_FIRST = (
    "import os",
    _IMPORTER,
    _PATCHER,
)  # of the preamble's imports, those that join ours at the top
_KEPT_APART = '''\
_NAMES = {module.name for module in pkgutil.iter_modules([_FOLDER])}
_NAMES.add(TOP)
_NAMES.discard(__name__.partition(".")[0])
_MODULES = {}


def _take_modules():
    names = [name for name in list(sys.modules) if name.partition(".")[0] in _NAMES]
    return {name: sys.modules.pop(name) for name in names}


def _use_own_modules():
    """Other folders have modules with the same names, so use these only meanwhile."""
    others = _take_modules()
    for name, module in others.items():
        if str(getattr(module, "__file__", "")).startswith(_FOLDER + os.sep):
            _MODULES.setdefault(name, module)
    sys.modules.update(_MODULES)
    sys.path.insert(0, _FOLDER)
    yield
    sys.path[:] = [folder for folder in sys.path if folder is not _FOLDER]
    _MODULES.update(_take_modules())
    sys.modules.update(others)


@pytest.fixture(autouse=True)
def _own_modules():
    yield from _use_own_modules()


def pytest_generate_tests():
    next(_IMPORTING, None)  # pytest calls this once the file has been imported


_IMPORTING = _use_own_modules()
next(_IMPORTING)'''


def with_entry(target: Target, module: str) -> Target:
    """Import `module` first. No tool will move a call, or remove it as an unused import."""
    if _ENTRY in target.preamble:
        return target
    call = f"import_module({quoted(module)})"
    parts = (target.preamble, _IMPORTER, _ENTRY + call)
    return target._replace(preamble="\n\n".join(filter(None, parts)))


def with_arguments(target: Target, words: Sequence[str]) -> Target:
    """For a script that parses its arguments as it is imported, and so would parse pytest's."""
    listed = ", ".join(map(quoted, (target.module, *words)))
    call = f'with patch("sys.argv", [{listed}]):\n    import_module({quoted(target.module)})'
    parts = (target.preamble, _IMPORTER, _PATCHER, _SCRIPT + call)
    return (
        target
        if _SCRIPT in target.preamble
        else target._replace(preamble="\n\n".join(filter(None, parts)))
    )


def common_part(target: Target) -> tuple[str, Target]:
    """The statements with which the import of any module of its package begins, and the rest."""
    if _SCRIPT in target.preamble:
        return "", target
    top, is_inside, _ = target.module.partition(".")
    setup, has_entry, entry = target.preamble.rpartition(f"{_IMPORTER}\n\n{_ENTRY}")
    if not has_entry:
        setup, entry = target.preamble, ""
    if is_inside and (not entry or re.match(rf"import_module\(.{top}\b", entry)):
        setup = f"{setup.strip()}\n__import__({top!r})"
    return setup.strip(), target._replace(preamble=has_entry + entry)


def opening_for(target: Target, folder: Path, project: str) -> str:
    """The target's preamble for a file in `folder`, after whatever `sys.path` lacks there."""
    own, added = target.roots[0], _added_by_pytest(folder, project)
    is_apart = target.has_namesakes and own in target.needed
    lines = []
    for root in reversed(target.needed):
        if not (os.path.realpath(root) in added or (is_apart and root == own)):
            how = "append(" if root in target.members else "insert(0, "
            lines.append(f"sys.path.{how}{_from_file(root, folder)})")
    if is_apart:
        lines.append(f"_FOLDER = {_from_file(own, folder)}")
        lines.append(_KEPT_APART.replace("TOP", quoted(target.module.partition(".")[0])))
    imports = ["import sys", "from pathlib import Path"] if lines else []
    imports += ["import os", "import pkgutil", "import pytest"] if is_apart else []
    blocks = target.preamble.split("\n\n")
    imports += [block for block in blocks if block in _FIRST and block not in imports]
    body = [block for block in blocks if block not in _FIRST]
    return "\n\n".join(filter(None, ["\n".join(imports), "\n".join(lines), *body]))


def _from_file(root: str, folder: Path) -> str:
    path = os.path.relpath(os.path.realpath(root), os.path.realpath(folder))
    return f"str((Path(__file__).parent / {quoted(path)}).resolve())"


def _added_by_pytest(folder: Path, project: str) -> set[str]:
    """In its default mode, the folder above the package of a test file and of each conftest.py."""
    if "importlib" in " ".join(pytest_setting(project, "addopts")):
        return set()
    above = [each for each in folder.parents if each.is_relative_to(project)]
    added = set()
    for place in (folder, *(each for each in above if (each / "conftest.py").is_file())):
        while is_package(str(place)) and place.name.isidentifier():
            place = place.parent
        added.add(os.path.realpath(place))
    return added
