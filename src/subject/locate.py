"""From what the user typed to a module name, and from a name to its file. Nothing is imported."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pkgutil import extend_path
from types import ModuleType
from typing import Any, NamedTuple

from ..testcase.nodes import Node
from .layout import (
    SCRIPTS,
    SKIPPED_MODULES,
    TEST_FOLDERS,
    Layout,
    is_package,
    is_shared_package,
    may_hold_code,
)
from .overlay import Overlay, lay_over
from .references import is_standard

_SCRIPT_NAME = re.compile(r"[\w-]+")  # `import_module` takes names that `import` does not


class LoadError(Exception):
    """The target cannot be loaded. The message names the cause, then the remedy."""


class Cause(NamedTuple):
    """What has changed in one function."""

    scope: str  # empty for a change that might show anywhere in the module
    lines: list[int]
    needs_evidence: bool = True  # of each line, before the versions may be called alike


class Rival(NamedTuple):
    """Another version of the project, to compare a module with."""

    overlay: Overlay
    causes: Sequence[Cause] = ()
    accepted: Sequence[Cause] = ()  # a case that runs any of these may differ
    names: Sequence[str] = ()  # public ones, whose values and signatures are compared
    origins: dict[str, str] = {}  # noqa: RUF012  # for `module:name` or a module, its module there
    is_newer: bool = False


class Target(NamedTuple):
    module: str
    roots: tuple[str, ...]  # the folders to put first on sys.path
    only: str | None = None  # a qualified name inside the module
    file: str | None = None  # the file that the name must lead to, when that is known
    objectives: Sequence[Any] = ()  # as `execution.objectives` specifies them
    preamble: str = ""  # statements that come before the import
    source: str | None = None  # text that stands in for the file's
    rival: Rival | None = None
    overlay: Overlay = {}  # noqa: RUF012  # if it is itself of another version than the files
    declared: Sequence[str] = ()  # the folders that the project's pytest puts on sys.path
    members: Sequence[str] = ()  # the rest of a monorepo, which goes last on sys.path
    has_namesakes: bool = False  # whether names in its folder mean other modules elsewhere
    alias: str = ""  # a name that is its own, where another module has the same one
    conftests: Sequence[str] = ()  # imported before it, as pytest will
    set_up: Sequence[Node] = ()  # fixtures that a model wrote for the project's other modules
    needed: Sequence[str] = ()  # the folders that its tests must add to sys.path, once it is loaded

    @property
    def label(self) -> str:
        """What its test file and its archive are named after."""
        return self.alias or self.module

    @property
    def other(self) -> Target:
        """The same module in the version that it is compared with."""
        assert self.rival is not None
        module = self.rival.origins.get(self.module, self.module)
        return self._replace(
            module=module, file=None, source=None, rival=None, overlay=self.rival.overlay
        )


def parse_target(text: str, project: str) -> list[Target]:
    """The targets that one argument names. A dotted package is expanded later, by a worker."""
    name, only = text, None
    if ":" in text and not os.path.exists(os.path.join(project, text)):
        name, _, only = text.rpartition(":")
        if not _is_dotted(only):
            raise LoadError(f"{text} has no name after the colon.\nWrite module:function.")
    path, layout = os.path.abspath(os.path.join(project, name)), Layout(project)
    if os.path.isfile(path) and (name.endswith(".py") or not _is_dotted(name)):
        return [_file_target(path, layout)._replace(only=only)]
    is_name = _is_dotted(name) and not name.endswith(".py")
    if is_name and (only or not _is_plain_folder(name, layout)):
        return [Target(name, layout.roots, only, declared=layout.declared, members=layout.members)]
    if not os.path.isdir(path):
        raise LoadError(
            f"There is no file or folder {name}.\n"
            "Give a path, or a dotted module name such as shop.pricing."
        )
    if only:
        return [_file_target(os.path.join(path, "__init__.py"), layout)._replace(only=only)]
    targets = [_file_target(file, layout, is_name) for file, _ in source_files(path)]
    if not targets:
        raise LoadError(f"{path} holds no Python modules.\nName a module, a file or a package.")
    return targets


def _is_plain_folder(name: str, layout: Layout) -> bool:
    """Whether a name such as `scripts` means just that folder, which is no package."""
    folder = os.path.join(layout.project, name)
    others = (os.path.join(root, name) for root in (*layout.roots, *layout.members))
    return (
        not (is_package(folder) or os.path.isfile(f"{folder}.py"))
        and any(source_files(folder))
        and not any(place != folder and is_package(place) for place in others)
    )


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
        if may_hold_code(entry):
            is_data = is_package(folder) and not entry.name.isidentifier()
            if not (is_data or entry.name in TEST_FOLDERS):
                yield from source_files(entry.path, (*prefix, entry.name))
        elif extension == ".py" and _SCRIPT_NAME.fullmatch(stem) and entry.is_file():
            is_script = stem in SCRIPTS and not is_package(folder)
            if not (is_script or stem in SKIPPED_MODULES) and _has_substance(entry):
                yield entry.path, prefix if stem == "__init__" else (*prefix, stem)


def _has_substance(entry: os.DirEntry[str]) -> bool:
    """Not if it is empty, holds tests, or is an `__init__.py` that defines nothing to call."""
    is_named_as_test = entry.name.startswith("test_") or entry.name.endswith("_test.py")
    if not (is_named_as_test or entry.name == "__init__.py"):
        return entry.stat().st_size > 0
    with suppress(OSError), open(entry.path, "rb") as file:
        text = file.read()
        is_test = is_named_as_test and re.search(rb"def test|class Test|TestCase|pytest", text)
        return not is_test and re.search(rb"\b(def|lambda)\b", text) is not None
    return True


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _file_target(path: str, layout: Layout, is_from_project: bool = False) -> Target:
    stem, extension = os.path.splitext(path)
    if extension != ".py" or not _SCRIPT_NAME.fullmatch(os.path.basename(stem)):
        raise LoadError(
            f"{os.path.basename(path)} cannot be imported, so no test could use it.\n"
            "Give it a name of letters, digits, `_` and `-`, followed by .py."
        )
    root = layout.import_root(path, is_from_project)
    module = module_name(path, root)
    target = Target(module, tuple(dict.fromkeys((root, *layout.roots))), file=path)
    members = tuple(member for member in layout.members if member != root)
    target = target._replace(declared=layout.declared, members=members)
    if root == layout.project or not layout.rivals(root, path):
        return target._replace(has_namesakes=is_standard(module) or layout.would_shadow(root))
    place = re.sub(r"[^\w/]+", "_", os.path.relpath(root, layout.project)).replace("/", ".")
    return target._replace(has_namesakes=True, alias=f"{place}.{module}")


def module_name(path: str, root: str) -> str:
    parts = os.path.relpath(path.removesuffix(".py"), root).split(os.sep)
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)


def find_module(name: str) -> ModuleSpec | None:
    """Where `import name` would lead, without running its parent packages."""
    parts = name.split(".")
    spec = _with_all_portions(find_spec(parts[0], None))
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
            spec = _with_all_portions(_as_source(spec))
        finally:
            if lent:
                del sys.modules[parent.__name__]
    return spec


def _with_all_portions(spec: ModuleSpec | None) -> ModuleSpec | None:
    if spec and spec.submodule_search_locations is not None:
        folders = list(spec.submodule_search_locations)
        is_shared = spec.origin and is_shared_package(os.path.dirname(spec.origin))
        spec.submodule_search_locations = extend_path(folders, spec.name) if is_shared else folders
    return spec


def find_spec(name: str, path: Sequence[str] | None, skip: object = None) -> ModuleSpec | None:
    for finder in list(sys.meta_path):
        if finder is not skip and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return _as_source(spec)
    return None


def _as_source(spec: ModuleSpec | None) -> ModuleSpec | None:
    """A module that Cython or mypyc has compiled in place still has its source beside it."""
    if spec and spec.origin and isinstance(spec.loader, ExtensionFileLoader):
        folder, name = os.path.split(spec.origin)
        if os.path.isfile(source := os.path.join(folder, f"{name.partition('.')[0]}.py")):
            return spec_from_file_location(spec.name, source)
    return spec


def make_importable(target: Target) -> None:
    """Put the target's folders on the path, and forget any module that has its name."""
    sys.path[:] = [*target.roots, *sys.path, *target.members]
    if target.overlay:
        lay_over(target.overlay)
    top = target.module.partition(".")[0]
    if top in sys.modules and top not in sys.builtin_module_names:
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
