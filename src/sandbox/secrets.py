"""Which file a path really names, and whether that file is a secret."""

from __future__ import annotations

import builtins
import glob
import os
from collections import deque
from contextlib import suppress
from os import readlink, stat
from stat import S_ISDIR

from ..subject.private_files import private_files, upwards

# This code runs while the subject's patches are in force, so it keeps its own names.
globals()["__builtins__"] = dict(vars(builtins))

# Workers get a new HOME, so the supervisor passes the real one under this name.
REAL_HOME_VARIABLE = "COVSEARCH_REAL_HOME"

MAX_SYMLINKS = 40  # where Linux itself gives up
MAX_ENTRIES_SEARCHED = 3000  # keeps the search for .env files to a few milliseconds

CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".boto", ".s3cfg", ".oci", ".kube", ".docker", ".vault-token"),
    *(".config/gcloud", ".config/gh", ".config/rclone", ".config/git/credentials"),
    *(".netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".my.cnf"),
    *(".cargo/credentials.toml", ".terraform.d", ".config/pypoetry/auth.toml"),
    *(".huggingface", ".cache/huggingface/token", ".kaggle", ".config/openai"),
)
_TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist")
_UNSEARCHED = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


def resolve(path: str, *, follow: bool = True, process: str = "self") -> str:
    """Return an absolute `path` without symlinks or dots, as `process` would see it.

    Stands in for os.path.realpath, which looks up names that the subject may have patched.
    With `follow` false, a symlink in the last place is named rather than followed.
    """
    pending = path.split("/")[::-1]
    real = ""
    links = 0
    while pending:
        part = pending.pop()
        if part in ("", "."):
            continue
        if part == "..":
            real = real.rpartition("/")[0]
            continue
        if real == "/proc" and part in ("self", "thread-self") and process != "self":
            part = process
        parent, real = real, f"{real}/{part}"
        if links == MAX_SYMLINKS or not (pending or follow):
            continue
        try:
            target = readlink(real)
        except (OSError, ValueError):
            continue
        links += 1
        real = "" if target.startswith("/") else parent
        pending += target.split("/")[::-1]
    return real or "/"


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. Both are resolved already."""
    return path == folder or path.startswith(folder + "/") or folder == "/"


def is_sink(real: str) -> bool:
    """Whether writing there changes nothing: the null device, or /dev/stdout as a pipe."""
    return real == "/dev/null" or (real.startswith("/proc/") and "/fd/pipe:[" in real)


class Secrets:
    """The files that a worker may not read."""

    def __init__(self, scratch: str, project: str) -> None:
        self._scratch = scratch
        named = [f"{home}/{name}" for home in _homes(scratch) for name in CREDENTIALS]
        found = [path for path in [*named, *env_files(project)] if os.path.exists(path)]
        for path in private_files(scratch).hidden:
            folder, name = os.path.split(path)  # its bytecode has the same values
            cached = f"{glob.escape(folder)}/__pycache__/{glob.escape(name[:-2])}*"
            found += [path, *(glob.glob(cached) if name.endswith(".py") else ())]
        # Those that exist now: the kernel can be told only about these.
        self.paths = {path for path in map(resolve, found) if not within(path, scratch)}

    def holds(self, real: str, pid: int) -> bool:
        """Whether the resolved path is a secret to process `pid`."""
        if within(real, self._scratch):
            return False
        if not self.paths.isdisjoint(upwards(real)):
            return True
        name = real.rpartition("/")[2]
        if real.startswith("/proc/"):
            return name in ("environ", "mem") and not real.startswith(f"/proc/{pid}/")
        return is_env_name(name) and _is_file(real)


def is_env_name(name: str) -> bool:
    if name.startswith(".env."):
        return not name.endswith(_TEMPLATE_ENDINGS)
    return name.endswith(".env") or name == ".envrc"


def _is_file(path: str) -> bool:
    # A folder called .env is a virtual environment, which must stay readable.
    try:
        return not S_ISDIR(stat(path).st_mode)
    except (OSError, ValueError):
        return False


def _homes(scratch: str) -> set[str]:
    import pwd

    homes = {os.environ.get(REAL_HOME_VARIABLE, ""), os.environ.get("HOME", "")}
    with suppress(KeyError):  # containers often run under an id with no account
        homes.add(pwd.getpwuid(os.getuid()).pw_dir)
    return {home for home in homes if home.startswith("/") and not within(home, scratch)}


def env_files(project: str) -> list[str]:
    """Find the .env files in the project, shallowest first, and in the folders above it."""
    found = []
    above = project
    while above != "/":
        above = os.path.dirname(above)
        found += [os.path.join(above, name) for name in (".env", ".env.local", ".envrc")]
    folders = deque([project])
    searched = 0
    while folders and searched < MAX_ENTRIES_SEARCHED:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                searched += 1
                name = entry.name
                if is_env_name(name):
                    found.append(entry.path)
                elif name[0] != "." and name not in _UNSEARCHED and _is_folder(entry):
                    folders.append(entry.path)
    return [path for path in found if _is_file(path)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)
