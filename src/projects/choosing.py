"""Which modules a run takes on: `--exclude`, `--diff` and `--shard`."""

from __future__ import annotations

import os
import re
import subprocess
import zlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from ..options import RunOptions, UsageError
from ..subject.locate import Target

Changes = dict[str, frozenset[int] | None]  # by real path; None for a file that is new

_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def chosen(targets: Iterable[Target], options: RunOptions, changes: Changes | None) -> list[Target]:
    return [
        target
        for target in targets
        if not _is_excluded(target, options)
        and (changes is None or not target.file or os.path.realpath(target.file) in changes)
        and (not target.file or in_shard(target.module, options.shard))
    ]


def in_shard(module: str, shard: tuple[int, int]) -> bool:
    """By the name alone, so that a module stays in its shard when others come and go."""
    index, count = shard
    return zlib.crc32(module.encode()) % count == index - 1


def _is_excluded(target: Target, options: RunOptions) -> bool:
    """A pattern may match the module, its path, or any package or folder that holds it."""
    names = []
    path = os.path.relpath(target.file, options.project) if target.file else ""
    for text, separator in ((target.module, "."), (path, "/")):
        parts = text.split(separator)
        names += [separator.join(parts[:end]) for end in range(1, len(parts) + 1)] + parts
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in options.exclude]
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def changed_lines(project: Path, revision: str) -> Changes:
    """What the working tree has changed since it left the revision."""
    base = git(project, "merge-base", "--end-of-options", revision, "HEAD").decode().strip()
    diff = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative")

    def paths(*arguments: str) -> list[str]:
        listed = git(project, *arguments, "-z", "--", "*.py").split(b"\0")
        return [os.fsdecode(name) for name in listed if name]

    changes: Changes = {}
    for name in paths(*diff, "--name-only", "--diff-filter=d", base):
        hunks = _HUNK.findall(git(project, *diff, "-U0", base, "--", f":(literal){name}"))
        spans = [range(int(start), int(start) + int(count or 1)) for start, count in hunks]
        changes[os.path.realpath(project / name)] = frozenset(n for span in spans for n in span)
    for name in paths("ls-files", "--others", "--exclude-standard"):
        changes[os.path.realpath(project / name)] = None
    return changes


def git(project: Path, *arguments: str) -> bytes:
    # A repository's own settings could otherwise make git start a program.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=project, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise UsageError(f"Cannot run git: {error.strerror}.\nInstall it.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(
            f"git {arguments[0]} failed: {said.removeprefix('fatal: ') or 'no common history'}.\n"
            "Name a revision of this repository. In CI, fetch its history first."
        )
    return done.stdout
