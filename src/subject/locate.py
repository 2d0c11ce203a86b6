"""From what the user typed to a module name, and from a name to its file. Nothing is imported."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple

# Not code that anyone wants tests for, and some of it acts as soon as it is imported.
_SKIPPED_MODULES = frozenset({"__main__", "conftest", "setup", "noxfile", "manage", "tests"})
_SKIPPED_FOLDERS = frozenset(
    {"test", "tests", "build", "dist", "docs", "node_modules", "migrations", "alembic", "venv"}
)
_SOURCE_FOLDER = "src"


class LoadError(Exception):
    """The target cannot be loaded. The message names the cause, then the remedy."""


class Target(NamedTuple):
    module: str
    roots: tuple[str, ...]  # the folders to put first on sys.path
    only: str | None = None  # a qualified name inside the module
    file: str | None = None  # the file that the name must lead to, when that is known
    objectives: Sequence[Any] = ()  # as `sandbox.objectives` specifies them
    preamble: str = ""  # statements that come before the import
    source: str | None = None  # text that stands in for the file's
    rival: str | None = None  # the text of another version, to compare it with


def decode_target(data: Any) -> Target:
    """From its form in JSON."""
    module, roots, *rest = data
    return Target(str(module), tuple(map(str, roots)), *rest)


def parse_target(text: str, project: str) -> list[Target]:
    """The targets that one argument names. A dotted package is expanded later, by a worker."""
    name, only = text, None
    if ":" in text and not os.path.exists(os.path.join(project, text)):
        name, _, only = text.rpartition(":")
        if not _is_dotted(only):
            raise LoadError(f"{text} has no name after the colon.\nWrite module:function.")
    path = os.path.abspath(os.path.join(project, name))
    if os.path.isfile(path) and (name.endswith(".py") or not _is_dotted(name)):
        return [_file_target(path, project)._replace(only=only)]
    if _is_dotted(name) and not name.endswith(".py"):
        return [Target(name, _usual_roots(project), only)]
    if not os.path.isdir(path):
        raise LoadError(
            f"There is no file or folder {name}.\n"
            "Give a path, or a dotted module name such as shop.pricing."
        )
    if only:
        return [_file_target(os.path.join(path, "__init__.py"), project)._replace(only=only)]
    return folder_targets(path, project)


def folder_targets(folder: str, project: str) -> list[Target]:
    targets = [_file_target(file, project) for file, _ in source_files(folder)]
    if not targets:
        raise LoadError(f"{folder} holds no Python modules.\nName a module, a file or a package.")
    return targets


def source_files(
    folder: str, prefix: tuple[str, ...] = ()
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each module under a folder, with the parts of its name below that folder."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        stem, extension = os.path.splitext(entry.name)
        if entry.is_dir(follow_symlinks=False):
            marks = (os.path.join(entry.path, name) for name in ("pyvenv.cfg", "conda-meta"))
            is_environment = any(map(os.path.exists, marks))
            if entry.name.isidentifier() and not (entry.name in _SKIPPED_FOLDERS or is_environment):
                yield from source_files(entry.path, (*prefix, entry.name))
        elif extension == ".py" and stem.isidentifier() and entry.is_file():
            is_test = stem.startswith("test_") or stem.endswith("_test")
            if not (is_test or stem in _SKIPPED_MODULES) and _has_substance(entry):
                yield entry.path, prefix if stem == "__init__" else (*prefix, stem)


def _has_substance(entry: os.DirEntry[str]) -> bool:
    """Not if it is empty, or an `__init__.py` that defines nothing to call."""
    if entry.name != "__init__.py":
        return entry.stat().st_size > 0
    with suppress(OSError), open(entry.path, "rb") as file:
        return re.search(rb"\b(def|lambda)\b", file.read()) is not None
    return True


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def _usual_roots(project: str) -> tuple[str, ...]:
    source = os.path.join(project, _SOURCE_FOLDER)
    return (project, source) if os.path.isdir(source) else (project,)


def _file_target(path: str, project: str) -> Target:
    stem, extension = os.path.splitext(path)
    if extension != ".py" or not os.path.basename(stem).isidentifier():
        raise LoadError(
            f"{os.path.basename(path)} cannot be imported, so no test could use it.\n"
            "Give it a name that is a Python identifier followed by .py."
        )
    root = _import_root(path, project)
    parts = os.path.relpath(stem, root).split(os.sep)
    if parts[-1] == "__init__" and len(parts) > 1:
        parts.pop()
    roots = dict.fromkeys((root, *_usual_roots(project)))
    return Target(".".join(parts), tuple(roots), None, path)


def _import_root(path: str, project: str) -> str:
    """The folder above the file's top-level package, which may be a namespace package."""
    root = folder = os.path.dirname(path)
    while _is_package(root) and os.path.basename(root).isidentifier():
        root = os.path.dirname(root)
    source = os.path.join(project, _SOURCE_FOLDER)
    between = os.path.relpath(root, project).split(os.sep)
    if not all(part.isidentifier() for part in between):
        return root
    if between[0] == _SOURCE_FOLDER and not _is_package(source):
        return source
    if _SOURCE_FOLDER in between[1:]:  # one of several projects in a repository
        return os.path.join(project, *between[: between.index(_SOURCE_FOLDER, 1) + 1])
    if root == folder and _imports_a_sibling(path):
        return root  # a folder of scripts
    if _is_package(os.path.join(project, between[0])) or root == folder:
        return project
    return project if _mentions(path, ".".join(between) + ".") else root


def _import_lines(path: str) -> list[list[str]]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = [line.replace(",", " ").split() for line in file]
    except OSError:
        return []
    return [words for words in lines if len(words) > 1 and words[0] in ("import", "from")]


def _imports_a_sibling(path: str) -> bool:
    names = {words[1].partition(".")[0] for words in _import_lines(path)}
    places = (os.path.join(os.path.dirname(path), name) for name in names - {""})
    return any(os.path.isfile(place + ".py") or _is_package(place) for place in places)


def _mentions(path: str, prefix: str) -> bool:
    return any(words[1].startswith(prefix) for words in _import_lines(path))


def find_module(name: str) -> ModuleSpec | None:
    """Where `import name` would lead, without running its parent packages."""
    parts = name.split(".")
    spec = find_spec(parts[0], None)
    for count in range(2, len(parts) + 1):
        if spec is None or spec.submodule_search_locations is None:
            return None
        # A namespace package's path looks its parent up in sys.modules.
        parent = ModuleType(spec.name)
        parent.__path__ = list(spec.submodule_search_locations)
        lent = sys.modules.setdefault(spec.name, parent) is parent
        try:
            child = ".".join(parts[:count])
            spec = PathFinder.find_spec(child, parent.__path__) or find_spec(child, parent.__path__)
            if spec and spec.submodule_search_locations is not None:
                spec.submodule_search_locations = list(spec.submodule_search_locations)
        finally:
            if lent:
                del sys.modules[parent.__name__]
    return spec


def find_spec(name: str, path: Sequence[str] | None, skip: object = None) -> ModuleSpec | None:
    for finder in list(sys.meta_path):
        if finder is not skip and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return spec
    return None


def make_importable(target: Target) -> None:
    """Put the target's folders on the path, and forget any module that has its name."""
    sys.path[:0] = target.roots
    top = target.module.partition(".")[0]
    if top in sys.modules and top not in sys.builtin_module_names:
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
