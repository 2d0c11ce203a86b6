"""Whether the Pynguin that this interpreter would import is one that the plug-in fits."""

from __future__ import annotations

import sys
from importlib.metadata import PackageNotFoundError, version

# Earlier releases have no hook for injection, and the plug-in also uses private names.
SUPPORTED = "0.48"
_INSTALL = "-m pip install 'covsearch[pynguin]'"


def _installed() -> str | None:
    try:
        return version("pynguin")
    except PackageNotFoundError:
        return None


def is_absent() -> bool:
    return _installed() is None


def problem() -> str | None:
    found = _installed()
    if found is None:
        return f"Pynguin is not installed. Run: {sys.executable} {_INSTALL}"
    if not f"{found}.".startswith(f"{SUPPORTED}."):
        return (
            f"Pynguin {found} is not supported: the plug-in needs {SUPPORTED}.x. "
            f"Run: {sys.executable} {_INSTALL}"
        )
    return None
