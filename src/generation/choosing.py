"""Which modules a run takes on: `--exclude`, `--diff` and `--shard`."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path

from ..campaign.options import RunOptions
from ..sandbox.privacy.project import privacy_of
from ..subject.locate import Target
from ..subject.repository import GitError, git

Changes = dict[str, frozenset[int]]  # by real path

# The same hunks, whatever the user's settings and attributes say.
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--text", "--relative"),
    *("--find-renames", "--inter-hunk-context=0"),
)
MAX_VERSIONS = 50  # of one test file; each takes a start of git
_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def chosen(targets: Iterable[Target], options: RunOptions, changes: Changes | None) -> list[Target]:
    return [
        target
        for target in targets
        if not _is_excluded(target, options)
        and not (target.file and privacy_of(options.project).hides(target.file))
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

    with _knowing_untracked(project) as variables:
        return _changes(project, base, partial(git, project, **variables))


@contextmanager
def _knowing_untracked(project: Path) -> Iterator[dict[str, str]]:
    """git's variables for a copy of the index, in which a file moved by plain `mv` is a rename."""
    found = git(project, "rev-parse", "--git-path", "index", "--git-path", "objects")
    index, objects = (project / os.fsdecode(line) for line in found.splitlines())
    with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
        variables = {
            "GIT_INDEX_FILE": os.path.join(folder, "index"),
            "GIT_OBJECT_DIRECTORY": folder,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False),
        }
        if index.exists():
            shutil.copy2(index, variables["GIT_INDEX_FILE"])
        others = git(project, "ls-files", "--others", "--exclude-standard", "-z", "--", "*.py")
        if others:
            Path(folder, "others").write_bytes(others)
            adding = ("add", "-N", f"--pathspec-from-file={folder}/others", "--pathspec-file-nul")
            git(project, *adding, GIT_LITERAL_PATHSPECS="1", **variables)
        yield variables


def _changes(project: Path, base: str, git: Callable[..., bytes]) -> Changes:
    def listed(*arguments: str) -> Iterator[str]:
        return map(os.fsdecode, git(*arguments, "-z", "--", "*.py").split(b"\0")[:-1])

    changes: Changes = {}
    for status in (fields := listed(*_DIFF, "--name-status", "--diff-filter=d", base)):
        names = list(islice(fields, 2 if status.startswith("R") else 1))  # the old, then the new
        exactly = [f":(literal){name}" for name in names]
        hunks = _HUNK.findall(git(*_DIFF, "-U0", base, "--", *exactly))
        spans = [range(int(start), int(start) + int(count or 1)) for start, count in hunks]
        if hunks or status == "A":
            lines = frozenset(n for span in spans for n in span)
            changes[os.path.realpath(project / names[-1])] = lines
    return changes


def versions_of(file: Path) -> Iterator[str]:
    """As it was committed, the latest first. There are none outside a repository."""
    with suppress(GitError):
        listing = git(file.parent, "rev-list", f"-{MAX_VERSIONS}", "HEAD", "--", file.name)
        for commit in listing.decode().split():
            content = git(file.parent, "cat-file", "blob", f"{commit}:./{file.name}")
            yield content.decode(errors="replace").replace("\r\n", "\n")
