"""Makes this process import another version of the project, though the files stay as they are."""

from __future__ import annotations

import builtins
import linecache
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import source_from_cache, spec_from_file_location
from types import ModuleType
from typing import Any, NoReturn

Overlay = dict[str, str | None]  # by real path: a file's text, or None if that version lacks it


class NotThere(BaseException):
    """The code used a name that its version of the project does not have."""


def lay_over(overlay: Overlay) -> None:
    real, names = SourceFileLoader.get_data, {os.path.basename(path) for path in overlay}

    def text_of(path: str) -> str | None:
        return overlay.get(os.path.realpath(path)) if os.path.basename(path) in names else None

    def get_data(loader: SourceFileLoader, path: str) -> bytes:
        with suppress(ValueError):  # it is not bytecode
            if text_of(source_from_cache(path)) is not None:
                raise FileNotFoundError(path)
        text = text_of(path)
        return real(loader, path) if text is None else f"\ufeff{_uncoded(text)}".encode()

    SourceFileLoader.get_data = get_data  # type: ignore[assignment,method-assign]
    sys.meta_path.insert(0, _Finder(overlay))
    for path, text in overlay.items():
        linecache.cache[path] = (0, None, (text or "").splitlines(True), path)
    if len(overlay) == 1:
        _excuse_lost_names(*overlay)


class _Finder:
    """For the modules that only one version has. The usual finders see to all others."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = {
            p: text for p, text in overlay.items() if text is None or not os.path.exists(p)
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for folder in (sys.path if path is None else path) if self._overlay else ():
            stem = os.path.join(os.path.realpath(folder), name.rpartition(".")[2])
            files = f"{stem}/__init__.py", f"{stem}.py"
            if any(file in self._overlay for file in files):
                for file in files:
                    if self._overlay.get(file, os.path.isfile(file) or None) is not None:
                        return spec_from_file_location(name, file)
                if not os.path.isdir(stem):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return None


def _uncoded(text: str) -> str:
    """Without the effect of a comment that names another encoding than ours."""
    *first, rest = f"{text}\n\n".split("\n", 2)
    lines = [line.replace("coding", "") if line.lstrip()[:1] == "#" else line for line in first]
    return "\n".join([*lines, rest])[:-2]


def _excuse_lost_names(path: str) -> None:
    """One old file in a new tree may import what has gone, and may lack what others import."""
    real, ending = builtins.__import__, os.path.basename(path)

    def lost(*given: object, **options: object) -> NoReturn:
        raise NotThere

    def excusing(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> ModuleType:
        module = real(name, globals, locals, fromlist, level)
        if fromlist and globals and not getattr(module.__spec__, "_initializing", False):
            files = [str(each.get("__file__")) for each in (globals, vars(module))]
            is_own = any(f.endswith(ending) and os.path.realpath(f) == path for f in files)
            if is_own and module.__name__.partition(".")[0] not in sys.stdlib_module_names:
                for each in (n for n in fromlist if n != "*" and not hasattr(module, n)):
                    setattr(module, each, lost)
        return module

    builtins.__import__ = excusing
