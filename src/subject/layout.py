"""How a project is laid out: the folders that its code is imported from. Nothing is imported."""

from __future__ import annotations

import configparser
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from .references import is_name, is_standard

SOURCE_FOLDER = "src"
MAX_FOLDERS = 5000  # keeps the survey of a huge repository to a fraction of a second
# Not code that anyone wants tests for, and some of it acts as soon as it is imported.
SKIPPED_MODULES = frozenset({"__main__", "conftest", "tests"})
SCRIPTS = frozenset({"setup", "noxfile", "manage"})  # likewise, unless they are in a package
TEST_FOLDERS = frozenset({"test", "tests"})
_OTHER_FOLDERS = frozenset({"node_modules", "migrations", "alembic"})
_BY_PRODUCTS = frozenset({"build", "dist", "docs", "venv"})  # unless they are part of a package
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# In the order in which pytest tries them, each with the section that it reads there.
_PYTEST_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_RELATIVE = re.compile(r"^from[ \t]+\.", re.MULTILINE)  # which no script can do
_IMPORT = re.compile(
    r"^([ \t]*)(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[\w., \t*]+)", re.MULTILINE
)


class Layout:
    def __init__(self, project: str) -> None:
        self.project = project

    @cached_property
    def declared(self) -> tuple[str, ...]:
        """The folders of pytest's `pythonpath` setting."""
        return tuple(pytest_setting(self.project, "pythonpath", are_paths=True))

    @cached_property
    def roots(self) -> tuple[str, ...]:
        source = os.path.join(self.project, SOURCE_FOLDER)
        usual = (self.project, source) if os.path.isdir(source) else (self.project,)
        return tuple(dict.fromkeys((*self.declared, *usual)))

    @cached_property
    def members(self) -> tuple[str, ...]:
        """Where the other projects in the repository keep their code."""
        found = []
        for folder, names in self._survey.items():
            if folder == self.project or self._holds_tests(folder):
                continue
            if SOURCE_FOLDER in names and not is_package(os.path.join(folder, SOURCE_FOLDER)):
                found.append(os.path.join(folder, SOURCE_FOLDER))
            elif not names.isdisjoint(_PROJECT_FILES):
                found.append(folder)
        return tuple(folder for folder in found if folder not in self.roots)

    def import_root(self, path: str, is_from_project: bool = False) -> str:
        """The folder above the file's top-level package, which may be a namespace package.

        `is_from_project` says that the user has named it as one, from the project's root.
        """
        root = folder = os.path.dirname(path)
        while is_package(root) and is_name(os.path.basename(root)):
            root = os.path.dirname(root)
        if root == folder and _imports_a_sibling(path) and not _RELATIVE.search(_text(path)):
            return root  # a folder of scripts
        if named := self._root_by_imports(path, root):
            return named
        for base in sorted({*self.roots, *self.members}, key=len, reverse=True):
            if base == root:
                return root
            between = os.path.relpath(root, base).split(os.sep)
            is_source = os.path.basename(base) == SOURCE_FOLDER
            if not all(map(is_name, between)) or (is_source and is_package(base)):
                continue
            if is_standard(between[0]):  # which wins over a plain folder
                return root
            is_told = is_from_project if base == self.project else is_source or base in self.roots
            is_inside = root == folder or is_package(os.path.join(base, between[0]))
            return base if is_told or is_inside else root
        return root

    def _root_by_imports(self, path: str, root: str) -> str | None:
        """A file may show by its imports that a plain folder above it is a package."""
        names = [name.split(".") for name in imported_names(path) if "." in name]
        while root.startswith(self.project + os.sep) and is_name(os.path.basename(root)):
            root, top = os.path.split(root)
            if any(name[0] == top and _is_module(os.path.join(root, *name)) for name in names):
                return root
        return None

    def rivals(self, root: str, path: str) -> list[str]:
        """The other folders in which the name of this file means another module to test."""
        inside = os.path.relpath(path, root)
        top = inside.split(os.sep)[0].removesuffix(".py")
        if is_shared_package(os.path.join(root, top)):
            return []
        twins = [home for home in self._survey if os.path.isfile(os.path.join(home, inside))]
        found = {home for home in (*self._homes.get(top, ()), *twins) if home != root}
        if root in self.roots:  # the project's own order says which is meant
            return [home for home in self.roots[: self.roots.index(root)] if home in found]
        return sorted(home for home in found if not self._holds_tests(home))

    def would_shadow(self, root: str) -> bool:
        """Whether putting an unusual folder on `sys.path` would hide other modules."""
        return root not in self.roots and any(
            is_standard(name) or {*self._homes.get(name, ())} - {root} for name in _top_names(root)
        )

    def home_of(self, name: str) -> str | None:
        """The shallowest folder, outside the tests, that has a top-level module of this name."""
        return next((h for h in self._homes.get(name, ()) if not self._holds_tests(h)), None)

    def _holds_tests(self, folder: str) -> bool:
        return not TEST_FOLDERS.isdisjoint(os.path.relpath(folder, self.project).split(os.sep))

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        homes = defaultdict(list)
        for folder in self._survey:
            for name in _top_names(folder):
                if not (self._holds_tests(folder) and is_package(os.path.join(folder, name))):
                    homes[name].append(folder)
        return homes

    @cached_property
    def _survey(self) -> dict[str, set[str]]:
        """The entries of each folder that is outside every package, shallowest first."""
        folders, found = [self.project], {}
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
                found[folder] = {entry.name for entry in entries}
                if len(folders) < MAX_FOLDERS:
                    inner = (entry.path for entry in entries if may_hold_code(entry))
                    folders += [path for path in inner if not is_package(path)]
        return found


def may_hold_code(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder in which the project's own modules or tests could be."""
    marks = (os.path.join(entry.path, name) for name in ("pyvenv.cfg", "conda-meta"))
    return (
        entry.is_dir(follow_symlinks=False)
        and not entry.name.startswith((".", "__pycache__", "__pypackages__"))
        and not entry.name.endswith(("-packages", ".egg", ".egg-info"))
        and entry.name not in _OTHER_FOLDERS
        and (entry.name not in _BY_PRODUCTS or _is_in_package(entry.path))
        and not any(map(os.path.exists, marks))
    )


def is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def _is_in_package(folder: str) -> bool:
    return is_package(folder) or is_package(os.path.dirname(folder))


def is_shared_package(folder: str) -> bool:
    """Whether its `__init__.py` joins it to namesakes elsewhere on the path, in pkgutil's style."""
    text = _text(os.path.join(folder, "__init__.py"))
    return "extend_path(" in text or "declare_namespace(" in text


def imported_names(path: str, package: str = "", at_top: bool = False) -> Iterator[str]:
    """The dotted names that a file's import lines may mean. Parsing it would take far longer."""
    for indent, origin, names in _IMPORT.findall(_text(path)):
        if at_top and indent:
            continue
        if level := len(origin) - len(origin.lstrip(".")):
            origin = f"{package.rsplit('.', level - 1)[0]}.{origin[level:]}".rstrip(".")
        yield from [origin] * bool(origin)
        for name in re.findall(r"(?:^|[(,])\s*([\w.]+)", re.sub("#.*", "", names)):
            yield f"{origin}.{name}" if origin else name


def pytest_setting(project: str, name: str, are_paths: bool = False) -> list[str]:
    """The words of a setting, from the file that a plain `pytest` in the project would read."""
    folder = project
    while (settings := _pytest_settings(folder)) is None:
        if folder == (folder := os.path.dirname(folder)):
            return []
    value = settings.get(name, settings.get(name.lower(), []))  # an INI file's keys lose their case
    try:
        words = shlex.split(value) if isinstance(value, str) else list(map(str, value))
    except (ValueError, TypeError):  # pytest will say what is wrong with it
        return []
    return [os.path.abspath(os.path.join(folder, word)) for word in words] if are_paths else words


def _pytest_settings(folder: str) -> dict[str, Any] | None:
    for name, section in _PYTEST_FILES.items():
        if not os.path.isfile(path := os.path.join(folder, name)):
            continue
        with suppress(AttributeError, KeyError, TypeError, ValueError, configparser.Error):
            if name.endswith(".toml"):
                import tomli  # only the supervisor comes here

                table = tomli.loads(_text(path))
                for key in section.split("."):
                    table = table[key]
                return dict(table.get("ini_options", table))
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(_text(path))
            return dict(parser[section])
        if "pytest" in name:  # it counts even when it is empty
            return {}
    return None


def _top_names(folder: str) -> Iterator[str]:
    with suppress(OSError):
        for entry in sorted(os.listdir(folder)):
            name, path = entry.removesuffix(".py"), os.path.join(folder, entry)
            if name.isidentifier() and name not in {
                *SKIPPED_MODULES,
                *SCRIPTS,
                *TEST_FOLDERS,
                "__init__",
            }:
                if name != entry or (is_package(path) and not is_shared_package(path)):
                    yield name


def _imports_a_sibling(path: str) -> bool:
    folder = os.path.dirname(path)
    for name in imported_names(path):
        place = os.path.join(folder, *name.split("."))
        if name.partition(".")[0] and not is_standard(name) and f"{place}.py" != path:
            if _is_module(place):
                return True
    return False


def _is_module(place: str) -> bool:
    return os.path.isfile(f"{place}.py") or is_package(place)


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
