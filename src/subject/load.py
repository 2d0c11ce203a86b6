"""Import the target with probes in it, or say why that cannot be done."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType

from ..instrument.rewrite import instrument
from .conftests import CONFTEST
from .import_errors import explained, shown
from .loaded import Subject
from .locate import LoadError, Target, find_module, find_spec, source_files
from .shelter import Shelter, sheltered

MAX_SOURCE_BYTES = 4 << 20  # about 100,000 lines, whose probes alone would take minutes


class ImportsUnprobed(Exception):
    """So an import that failed with probes failed because of them."""


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: str | None) -> None:
        super().__init__(name, path)
        if len(data := self.get_data(path)) > MAX_SOURCE_BYTES:
            raise LoadError(
                f"{name} has more than {MAX_SOURCE_BYTES >> 20} MB of source.\n"
                "Leave it out with --exclude, or split it."
            )
        self.source = decode_source(data) if source is None else source
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse(self.source, path)
                self.code, self.goals, self.recorder = instrument(self.source, path)
        except (RecursionError, MemoryError):
            raise LoadError(
                f"{name} nests its expressions or `elif`s too deeply to be instrumented.\n"
                "Leave it out with --exclude, or break the longest chain up."
            ) from None

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class Probing:
    """Gives the instrumented module to whoever imports it first, often its own package."""

    def __init__(self, target: Target) -> None:
        self.name, self._source = target.module, target.source
        self.was_asked = False
        self.loader: _Loader | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        spec = find_spec(name, path, skip=self)
        if spec is not None and spec.origin and spec.origin.endswith(".py"):
            self.was_asked = True
            self.loader = spec.loader = self.loader or _Loader(name, spec.origin, self._source)
        return spec

    def install(self) -> None:
        # numba cannot compile a probe. The written tests are verified on compiled code.
        if "numba" in sys.modules:
            vars(sys.modules["numba"])["config"].DISABLE_JIT = 1
        os.environ["NUMBA_DISABLE_JIT"] = "1"
        sys.meta_path.insert(0, self)

    def subject(self, module: ModuleType, shelter: Shelter) -> Subject:
        """Call once the module has been imported."""
        name, loader = self.name, self.loader
        if loader is None:
            raise LoadError(
                f"{name} has no Python source of its own.\nName a module in a .py file."
            )
        depth = name.count(".") + (os.path.basename(loader.path) == "__init__.py")
        package_root = os.path.dirname(loader.path)
        for _ in range(depth - 1):
            package_root = os.path.dirname(package_root)
        covered = int.from_bytes(loader.recorder.hits, "little")
        return Subject(
            *(name, module, loader.path, loader.source, loader.tree, package_root),
            *(loader.goals, loader.recorder, covered, shelter),
        )


def members(target: Target) -> list[Target] | None:
    """The modules of the package that the target names, or None if it names one module."""
    spec = None if target.file or target.only else find_module(target.module)
    if spec is None or spec.submodule_search_locations is None:
        return None
    folders = dict.fromkeys(spec.submodule_search_locations, target.module)
    found: dict[str, str] = {}
    for place, package in (folders | _hooked(target.module)).items():
        for file, parts in source_files(place) if os.path.isdir(place) else [(f"{place}.py", ())]:
            if os.path.isfile(file) and all(part.isidentifier() for part in parts):
                found.setdefault(".".join((package, *parts)), file)
    if not found:
        raise LoadError(f"{target.module} holds no Python modules.\nName a module or a file.")
    return [target._replace(module=module, file=file) for module, file in found.items()]


def _hooked(package: str) -> dict[str, str]:
    """Parts of a package that only the import hook of an editable install knows, by their place."""
    found = {}
    for finder in sys.meta_path:
        home = sys.modules.get(getattr(finder, "__module__", ""))
        # The tables of setuptools, and of the `editables` library that other back ends use.
        for table in (getattr(home, "MAPPING", None), getattr(finder, "_redirections", None)):
            for name, path in table.items() if isinstance(table, dict) else ():
                if str(name).startswith(f"{package}."):
                    found[str(path).removesuffix(".py").removesuffix("/__init__")] = name
    return found


def load(target: Target, with_probes: bool = True) -> Subject:
    """Import the target. `make_importable` must have been called.

    Without probes it only shows whether the import works: if so, it raises `ImportsUnprobed`.
    """
    name = target.module
    spec = find_module(name)
    if (
        target.file
        and spec
        and os.path.realpath(spec.origin or "") != os.path.realpath(target.file)
    ):
        raise LoadError(
            f"`import {name}` leads to {spec.origin or 'a folder'}, not to {shown(target.file)}.\n"
            "Rename the file, or run covsearch from the folder that it is imported from."
        )
    finder = Probing(target)
    if with_probes:
        finder.install()
    try:
        with sheltered() as shelter:
            exec(target.preamble, {})
            conftests = tuple(_imported_conftests(target, finder))
            module = import_module(name)
    except LoadError:
        raise
    except BaseException as error:
        raise explained(target, error, finder.was_asked) from error
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)
    if not with_probes:
        raise ImportsUnprobed
    return finder.subject(module, shelter)._replace(conftests=conftests, set_up=(*target.set_up,))


def _imported_conftests(target: Target, finder: Probing) -> Iterator[ModuleType]:
    """One that fails gives no fixtures. If it fails under pytest too, verification says so."""
    for path in target.conftests:
        try:
            from ..testcase.write.covsearch_borrowing import module_at  # it needs pytest

            yield module_at(path, CONFTEST)
        except BaseException:
            if finder.was_asked and target.module not in sys.modules:
                raise  # the target's own import failed, and a second might fail in another way


def import_root(subject: Subject) -> str:
    """The entry of sys.path through which the subject was found."""
    is_lone = "." not in subject.name and os.path.basename(subject.path) != "__init__.py"
    return subject.package_root if is_lone else os.path.dirname(subject.package_root)
