"""How the supervisor starts a worker: its environment and its command line."""

from __future__ import annotations

import os
import sys

from .secrets import CREDENTIALS, REAL_HOME_VARIABLE

# Only what an interpreter and its libraries need in order to start. Any other may hold a key.
_KEPT = frozenset(
    {
        *("PATH", "LANG", "LANGUAGE", "TZ", "TZDIR", "LOCALE_ARCHIVE"),
        *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION"),
        *("PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONUTF8"),
    }
)
_KEPT_PREFIXES = ("LC_", "OPENBLAS_")
# Made absolute, since a worker runs in another folder.
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
# Workers already fill the cores, and a library's thread pool would not survive a fork.
_THREAD_COUNTS = (
    *("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
)
MALLOC_ARENAS = 2  # each reserves 64 MB of the capped address space

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


def scrubbed_environment(scratch: str, hash_seed: int) -> dict[str, str]:
    """Return a worker's environment, and create the home and temporary folders that it names."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT or name.startswith(_KEPT_PREFIXES)
    }
    environment.setdefault("PATH", os.defpath)
    for name in _SEARCH_PATHS:
        if os.environ.get(name):
            entries = os.environ[name].split(os.pathsep)
            environment[name] = os.pathsep.join(map(os.path.abspath, entries))
    for name, folder in (("HOME", "home"), ("TMPDIR", "tmp")):
        environment[name] = os.path.join(os.path.abspath(scratch), folder)
        os.makedirs(environment[name], exist_ok=True)
    home = os.path.expanduser("~")
    if sys.platform == "linux":  # what `pip install --user` installed stays importable
        environment.setdefault("PYTHONUSERBASE", os.path.join(home, ".local"))
    return {
        **environment,
        **dict.fromkeys(_THREAD_COUNTS, "1"),
        "MALLOC_ARENA_MAX": str(MALLOC_ARENAS),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": str(hash_seed % 2**32),
        REAL_HOME_VARIABLE: home,
    }


def confined_command(argv: list[str], scratch: str) -> list[str]:
    """Wrap a worker's command where it cannot confine itself, which is on macOS (untested)."""
    if sys.platform == "darwin" and os.path.exists(_SANDBOX_EXEC):
        return [_SANDBOX_EXEC, "-p", _macos_profile(scratch), *argv]
    return argv


def _macos_profile(scratch: str) -> str:
    def under(path: str) -> str:
        escaped = os.path.realpath(path).replace("\\", "\\\\").replace('"', '\\"')
        return f'(subpath "{escaped}")'

    credentials = " ".join(under(os.path.expanduser(f"~/{name}")) for name in CREDENTIALS)
    return "\n".join(
        [
            "(version 1)",
            "(allow default)",
            "(deny network*)",
            "(deny signal)",
            "(allow signal (target same-sandbox))",
            "(deny file-write*)",
            f'(allow file-write* {under(scratch)} (literal "/dev/null"))',
            f"(deny file-read-data {credentials})",
        ]
    )
