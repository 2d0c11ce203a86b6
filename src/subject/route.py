"""In a worker: how the tests will reach the target, with only what pytest puts on `sys.path`."""

from __future__ import annotations

import filecmp
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType

from .layout import imported_names, is_package, is_shared_package
from .locate import Target, find_module, module_name
from .provenance import ENGINE_PACKAGE, is_installed
from .references import is_name

MAX_FILES_READ = 400  # for their import lines; the nearest to the target come first


def as_installed(target: Target, project: str) -> Target:
    """Under a better name, if the interpreter knows of one. Call it before `make_importable`."""
    if not target.file:
        return target
    root, folder = target.roots[0], os.path.dirname(target.file)
    with _path([*target.declared, *sys.path]):
        if is_package(folder) and root != project and not _leads_to(target.module, target.file):
            above = root  # it may be part of a namespace package, which no file marks
            while is_name(os.path.basename(above)):
                above = os.path.dirname(above)
                if _leads_to(name := module_name(target.file, above), target.file):
                    return target._replace(module=name, roots=target.roots[1:])
    with _path([*target.roots, *sys.path]):
        if not (is_package(folder) or folder == root or _leads_to(target.module, target.file)):
            # An installed package has the name of its folder, and wins over a plain folder.
            roots = (folder, *target.roots)
            return target._replace(module=module_name(target.file, folder), roots=roots)
    return target


def needed_folders(target: Target, own_path: Sequence[str]) -> list[str]:
    """Those of the target's folders from which it takes something that pytest would not find."""
    roots = list(dict.fromkeys((*target.roots, *target.members)))
    loaded = _loaded(target)
    origins = dict(loaded)
    tops = {os.path.splitext(entry)[0] for root in roots for entry in _entries(root)}
    for name, file in list(loaded.items())[:MAX_FILES_READ]:
        for other in imported_names(file, _package(name, file)):  # also inside functions
            if other not in origins and other.partition(".")[0] in tops:
                origins[other] = _origin(other)
    samples: dict[tuple[str, str], tuple[str, str]] = {}
    for name, file in origins.items():
        # Any member's copy of a shared package will do.
        is_shared = file.endswith("/__init__.py") and is_shared_package(os.path.dirname(file))
        if (root := _root_of(name, file)) in roots and not is_shared:
            # One for each top-level package, and in a namespace for each that is just below it.
            samples.setdefault((root, ".".join(name.split(".")[:2])), (name, file))
    with _path([*target.declared, *own_path]):
        needed = {root for (root, _), sample in samples.items() if not _is_found(*sample)}
    return [root for root in roots if root in needed]


def has_cycle(target: Target) -> bool:
    """Whether a module imported one that was still being imported, in an order that can vary."""
    loaded = _loaded(target)
    finished = {name: n for n, name in enumerate(list(sys.modules)) if name in loaded}
    for name, file in list(loaded.items())[:MAX_FILES_READ]:
        # What a package's `__init__` imports always comes in the same order.
        if finished[name] >= finished.get(name.partition(".")[0], 0):
            for other in imported_names(file, _package(name, file), at_top=True):
                if finished.get(other, 0) > finished[name] and not name.startswith(f"{other}."):
                    return True
    return False


def common_libraries(target: Target) -> list[str]:
    """The installed modules that were loaded by the time that the target's package was."""
    package, ours = target.module.rpartition(".")[0], _loaded(target)
    names = list(sys.modules)  # a module is put last when its import ends
    if target.preamble or package not in names:  # a preamble may set what a library reads
        return []
    earlier = {name: sys.modules[name] for name in names[: names.index(package)]}
    return [
        name
        for name, module in earlier.items()
        if type(module) is ModuleType and is_installed(vars(module).get("__file__") or "")
        if name.partition(".")[0] not in ours and not name.startswith(ENGINE_PACKAGE)
    ]


def _loaded(target: Target) -> dict[str, str]:
    """The file of each module that the target's package or folders gave, the latest first."""
    top, roots = target.module.partition(".")[0], {*target.roots, *target.members}
    found = {}
    for name, module in reversed(list(sys.modules.items())):
        file = vars(module).get("__file__") if issubclass(type(module), ModuleType) else None
        if isinstance(file, str) and file.endswith(".py"):
            if name.partition(".")[0] == top or _root_of(name, file) in roots:
                found[name] = file
    return found


def _root_of(name: str, file: str) -> str:
    stem = file.removesuffix(".py").removesuffix("/__init__")
    ending = "/" + name.replace(".", "/")
    return stem.removesuffix(ending) if stem.endswith(ending) else ""


def _package(name: str, file: str) -> str:
    return name if os.path.basename(file) == "__init__.py" else name.rpartition(".")[0]


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _origin(name: str) -> str:
    with suppress(Exception):  # an import hook may raise anything
        if spec := find_module(name):
            return spec.origin or ""
    return ""


def _leads_to(name: str, file: str) -> bool:
    return os.path.realpath(_origin(name)) == os.path.realpath(file)


def _is_found(name: str, file: str) -> bool:
    """An installed copy will do, if it is the same."""
    origin = _origin(name)
    with suppress(OSError):
        return os.path.samefile(origin, file) or (
            is_installed(origin) and filecmp.cmp(origin, file, shallow=False)
        )
    return False


@contextmanager
def _path(folders: list[str]) -> Iterator[None]:
    """Meanwhile nothing may be imported."""
    usual = sys.path[:]
    sys.path[:] = folders
    try:
        yield
    finally:
        sys.path[:] = usual
