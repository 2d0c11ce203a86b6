"""Sorts a project's files into those that git tracks, those that it ignores, and the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...subject.repository import GitError, git
from ..secrets import within

MAX_ENTRIES = 20_000  # of one walk, which keeps it to a fraction of a second
_NOBODYS = re.compile(r"__pycache__|\.git|\.covsearch|.*\.(egg|egg-info|dist-info)|.*-packages")
_NEVER_NEEDED = re.compile(r"node_modules|htmlcov|\..*_cache|\.hypothesis|\.idea|\.vscode")
_BUILT = re.compile(r"(.*\.(so(\.\d+)*|pyd|dylib|dll|mo|pyi|pth)|py\.typed|VERSION(\.txt)?)$")
_BUILT_MODULE = re.compile(r"(_*version_*|__about__|.*_pb2(_grpc)?|\w*(parse|lex)tab)\.py$")
_BUILD_NOTE = re.compile(rb"generated|do(n't| not) (edit|change|modify)", re.IGNORECASE)
PRIVATE_MODULE = re.compile(
    r"(\w*(secrets?|credentials|passwords)|local_?(settings|config)|(settings|config)_local)\.py$"
)


class Files(NamedTuple):
    tracked: list[str]
    others: list[str]  # all that are not ignored, where there is no repository
    ignored: list[str]  # files and whole folders


def files_of(project: str) -> Files:
    with suppress(GitError):
        if (files := _by_git(project)).ignored != [project]:  # by a repository far above it
            return files
    return _by_walking(project)


def is_tracked(path: str) -> bool:
    return _git_agrees(path, "ls-files", "--error-unmatch")


def is_ignored(path: str) -> bool:
    return _git_agrees(path, "check-ignore", "-q")


def private_parts(path: str, named: Collection[str], room: list[int]) -> Iterator[str]:
    """The largest parts of something ignored that no import needs, and that nobody has named."""
    name = os.path.basename(path)
    if path in named or _NOBODYS.fullmatch(name) or _is_environment(path):
        return
    if os.path.islink(path):  # what it leads to is another's, such as a shared environment
        yield from [path] * (os.path.isfile(path) and not _BUILT.match(name))
    elif not os.path.isdir(path):
        yield from [path] * (not _is_built(path))
    elif not any(within(each, path) for each in named) and (
        room[0] < 0 or _NEVER_NEEDED.fullmatch(name)
    ):
        yield path
    else:
        inside = [entry.path for entry in _entries(path) if entry.name != "__pycache__"]
        room[0] -= len(inside)
        parts = [part for each in inside for part in private_parts(each, named, room)]
        yield from [path] if parts == inside else parts


def _is_built(path: str) -> bool:
    name = os.path.basename(path)
    if _BUILT.match(name) or _BUILT_MODULE.match(name):
        return True
    if name.endswith(".py") and not re.search("settings|config|secret|credential", name):
        with suppress(OSError), open(path, "rb") as file:
            start = file.read(1000)
            return not start.strip() or bool(_BUILD_NOTE.search(start))
    return False


def _is_environment(folder: str) -> bool:
    """Or a library's code that was put there by pip or git."""
    names = (entry.name for entry in _entries(folder))
    return any(n in ("pyvenv.cfg", "conda-meta", ".git") or n.endswith(".dist-info") for n in names)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _git_agrees(path: str, *question: str) -> bool:
    try:
        git(os.path.dirname(path), *question, "--", f"./{os.path.basename(path)}")
    except GitError:
        return False
    return True


def _by_git(folder: str) -> Files:
    def listed(*options: str) -> list[str]:
        names = git(folder, "ls-files", "-z", *options).split(b"\0")[:-1]
        return [os.path.normpath(os.path.join(folder, os.fsdecode(name))) for name in names]

    others = ("--others", "--exclude-standard")
    files = Files(listed(), listed(*others), listed(*others, "--ignored", "--directory"))
    for path in (*files.tracked, *files.others):
        if "." not in os.path.basename(path) and os.path.exists(f"{path}/.git") and path != folder:
            for whole, part in zip(files, files_of(path), strict=True):  # a repository inside
                whole += part
    return files


def _by_walking(project: str) -> Files:
    """A download or a container has the `.gitignore` files, but no repository or no git."""
    from pathspec import GitIgnoreSpec

    files = Files([], [], [])
    folders: list[tuple[str, dict[str, GitIgnoreSpec]]] = [(project, {})]
    for folder, rules in folders:
        with suppress(OSError, ValueError), open(f"{folder}/.gitignore", encoding="utf-8-sig") as f:
            rules = {**rules, folder: GitIgnoreSpec.from_lines(f.read().splitlines())}
        for entry in _entries(folder) if len(files.others) < MAX_ENTRIES else ():
            is_folder = entry.is_dir(follow_symlinks=False)
            path = entry.path + "/" * is_folder
            verdicts = [spec.check_file(path[len(at) + 1 :]).include for at, spec in rules.items()]
            if next((each for each in reversed(verdicts) if each is not None), False):
                files.ignored.append(entry.path)
            elif not is_folder:
                files.others.append(entry.path)
            elif not (_NOBODYS.fullmatch(entry.name) or _NEVER_NEEDED.fullmatch(entry.name)):
                folders += [(entry.path, rules)] * (not _is_environment(entry.path))
    return files
