"""How the supervisor starts a worker: its environment and its command line."""

from __future__ import annotations

import os
import subprocess
import sys
from functools import cache

from .secrets import CREDENTIALS, REAL_HOME_VARIABLE

# Only what an interpreter and its libraries need in order to start. Any other may hold a key.
_KEPT = frozenset(
    {
        *("PATH", "LANG", "LANGUAGE", "TZ", "TZDIR", "LOCALE_ARCHIVE"),
        *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION"),
        *("PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONUTF8"),
        *("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"),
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
# Tells a worker that the profile is ours. It could not tell that from another program's sandbox.
SANDBOX_EXEC_VARIABLE = "COVSEARCH_SANDBOX_EXEC"


def scrubbed_environment(
    scratch: str, hash_seed: int, python: str = sys.executable
) -> dict[str, str]:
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
    # What `pip install --user` installed stays importable, though HOME moves.
    if sys.platform == "darwin":
        environment.setdefault("PYTHONUSERBASE", _user_base(python))
        environment["no_proxy"] = "*"  # or urllib asks the system, which crashes after a fork
    else:
        environment.setdefault("PYTHONUSERBASE", os.path.join(home, ".local"))
    if _has_sandbox_exec():
        environment[SANDBOX_EXEC_VARIABLE] = "1"
    return {
        **environment,
        **dict.fromkeys(_THREAD_COUNTS, "1"),
        "MALLOC_ARENA_MAX": str(MALLOC_ARENAS),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": str(hash_seed % 2**32),
        REAL_HOME_VARIABLE: home,
    }


def confined_command(argv: list[str], scratch: str) -> list[str]:
    """Wrap a worker's command where it cannot confine itself, which is on macOS."""
    return [_SANDBOX_EXEC, "-p", _macos_profile(scratch), *argv] if _has_sandbox_exec() else argv


@cache
def _has_sandbox_exec() -> bool:
    """It fails inside another sandbox, such as an editor's or a package builder's."""
    if sys.platform != "darwin" or not os.path.exists(_SANDBOX_EXEC):
        return False
    trial = [_SANDBOX_EXEC, "-p", "(version 1)(allow default)(deny network*)", "/usr/bin/true"]
    return subprocess.run(trial, capture_output=True, input=b"").returncode == 0


@cache
def _user_base(python: str) -> str:
    """On macOS it depends on the interpreter's version, and on whether it is a framework."""
    asking = [python, "-I", "-S", "-c", "import site; print(site.getuserbase())"]
    return os.fsdecode(subprocess.run(asking, capture_output=True, input=b"").stdout.strip())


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
