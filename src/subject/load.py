"""Import the target with probes in it, or say why that cannot be done."""

from __future__ import annotations

import ast
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType

from ..instrument.rewrite import instrument
from .loaded import Subject
from .locate import LoadError, Target, find_module, find_spec, folder_targets, source_files
from .project import Project
from .shadow import DELETED
from .shelter import sheltered

MAX_CAUSE_CHARACTERS = 200  # an error is one line
MAX_SOURCE_BYTES = 4 << 20  # about 100,000 lines, whose probes alone would take minutes


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: str | None) -> None:
        super().__init__(name, path)
        if os.path.getsize(path) > MAX_SOURCE_BYTES:
            raise LoadError(
                f"{name} has more than {MAX_SOURCE_BYTES >> 20} MB of source.\n"
                "Leave it out with --exclude, or split it."
            )
        self.source = decode_source(self.get_data(path)) if source is None else source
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


class _Finder:
    """Gives the instrumented module to whoever imports it first, often its own package."""

    def __init__(self, name: str, source: str | None) -> None:
        self.name, self._source = name, source
        self.loader: _Loader | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        spec = find_spec(name, path, skip=self)
        if spec is not None and spec.origin and spec.origin.endswith(".py"):
            self.loader = spec.loader = self.loader or _Loader(name, spec.origin, self._source)
        return spec


def members(target: Target, project: str) -> list[Target] | None:
    """The modules of the package that the target names, or None if it names one module."""
    spec = None if target.file or target.only else find_module(target.module)
    if spec is None or spec.submodule_search_locations is None:
        return None
    folders = list(spec.submodule_search_locations)
    if spec.origin is None and folders[0] in target.roots:  # `src` is a folder, not a package
        return folder_targets(folders[0], project)
    found = [
        Target(".".join((target.module, *parts)), target.roots, None, file)
        for folder in folders
        for file, parts in source_files(folder)
    ]
    if not found:
        raise LoadError(f"{target.module} holds no Python modules.\nName a module or a file.")
    return found


def load(target: Target) -> Subject:
    """Import the target. `make_importable` must have been called."""
    name = target.module
    spec = find_module(name)
    if (
        target.file
        and spec
        and os.path.realpath(spec.origin or "") != os.path.realpath(target.file)
    ):
        raise LoadError(
            f"`import {name}` leads to {spec.origin or 'a folder'}, not to {_shown(target.file)}.\n"
            "Rename the file, or run covsearch from the folder that it is imported from."
        )
    finder = _Finder(name, target.source)
    sys.meta_path.insert(0, finder)
    try:
        with sheltered() as shelter:
            exec(target.preamble, {})
            module = import_module(name)
    except LoadError:
        raise
    except BaseException as error:
        raise LoadError(_explain(name, error)) from error
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)
    loader = finder.loader
    if loader is None:
        raise LoadError(f"{name} has no Python source of its own.\nName a module in a .py file.")
    depth = name.count(".") + (os.path.basename(loader.path) == "__init__.py")
    package_root = os.path.dirname(loader.path)
    for _ in range(depth - 1):
        package_root = os.path.dirname(package_root)
    covered = int.from_bytes(loader.recorder.hits, "little")
    subject = Subject(
        *(name, module, loader.path, loader.source, loader.tree, package_root),
        *(loader.goals, loader.recorder, covered, shelter),
    )
    _refuse_deletion(subject)
    return subject


def _refuse_deletion(subject: Subject) -> None:
    """Every run of the tests would do it for real, before their guard is up."""
    is_ours = Project(subject).has_file
    for kind, path, file, line in subject.shelter.events:
        if kind == DELETED and is_ours(file):
            what = _shown(path.replace(f"{subject.shelter.scratch}/home", "~"))
            raise LoadError(
                f"Importing {subject.name} deletes {what} ({_shown(file)}:{line}), "
                "and so would every run of its tests.\n"
                'Move that code into a function, or under `if __name__ == "__main__":`.'
            )


def import_root(subject: Subject) -> str:
    """The entry of sys.path through which the subject was found."""
    is_lone = "." not in subject.name and os.path.basename(subject.path) != "__init__.py"
    return subject.package_root if is_lone else os.path.dirname(subject.package_root)


def _explain(name: str, error: BaseException) -> str:
    place = _place(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        if not place and f"{name}.".startswith(f"{error.name}."):
            return (
                f"There is no module named {error.name} for {sys.executable}.\n"
                "Run covsearch from the project's root, give the file's path, or set --python."
            )
        return (
            f"{name} needs {error.name}{place}, which {sys.executable} cannot import.\n"
            "Install it there, or point --python at the project's interpreter."
        )
    if isinstance(error, SyntaxError | UnicodeDecodeError):
        if isinstance(error, SyntaxError) and error.filename:
            place = f" ({_shown(error.filename)}:{error.lineno})"
        version = sys.version.split()[0]
        return (
            f"{name} has a syntax error{place}: {getattr(error, 'msg', error)}.\n"
            f"Fix it, or set --python if the code needs another Python than {version}."
        )
    if isinstance(error, SystemExit):
        return (
            f"{name} exits while it is imported{place}.\n"
            'Move that code under `if __name__ == "__main__":`.'
        )
    cause = traceback.format_exception_only(type(error), error)[0].strip().partition("\n")[0]
    if "covsearch refused" in cause:
        refused = cause.partition("covsearch refused")[2].strip()[:MAX_CAUSE_CHARACTERS]
        return (
            f"Importing {name} does something that the sandbox refuses{place}: {refused}.\n"
            'Move that code into a function, or under `if __name__ == "__main__":`.'
        )
    return (
        f"Importing {name} raised {cause[:MAX_CAUSE_CHARACTERS]}{place}.\n"
        f"`import {name}` must work with no input or network. --env and --setup can prepare it."
    )


def _place(error: BaseException) -> str:
    """The innermost line of the traceback that is neither ours nor the standard library's."""
    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    library = os.path.dirname(traceback.__file__) + os.sep
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        is_standard = file.startswith(library) and "site-packages" not in file
        if not (is_standard or file.startswith(("<", ours))):
            return f" ({_shown(file)}:{line})"
    return ""


def _shown(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)
