"""Reads the files in which a project shows how it is used: docs, code, tests and sample data."""

from __future__ import annotations

import os
import re
import textwrap
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .load import import_root
from .loaded import Subject
from .provenance import is_installed

# Reading comes out of the search's time, so it is bounded to a fraction of a second.
MAX_ENTRIES = 4000  # of folders that are looked at
MAX_FILES = 500  # that are opened
MAX_FILE_BYTES = 200_000

PAGE, CODE, TEST, SAMPLE = "page", "code", "test", "sample"

_SKIPPED = frozenset("__pycache__ node_modules site-packages venv env build dist".split())
_PAGES = (".md", ".rst", ".markdown", ".doctest")
_DATA = tuple(".csv .tsv .json .jsonl .toml .ini .cfg .yaml .yml .xml .html .sql .log .txt".split())
# Data from anywhere else may be somebody's real records, which a test must not copy.
_MEANT_AS_SAMPLE = re.compile(r"sample|example|fixture|(?:^|/)test")
_SECRET = re.compile(r"secret|credential|passw|token|private|(?<![a-z])(?:keys?|env|auth)(?![a-z])")
_FENCED = re.compile(r"^([ \t]*)(```+|~~~+)[ \t]*([\w+-]*).*\n((?:.*\n)*?)[ \t]*\2", re.MULTILINE)
_FENCE_LINE = re.compile(r"^[ \t]*(?:```|~~~).*", re.MULTILINE)
_INDENTED = re.compile(
    r"^([ \t]*)(?:\.\. [\w-]*(?:code|test)[\w-]*:: *(\w*)|[^\s.].*::|::)[ \t]*\n"
    r"(?:[ \t]+:.*\n)*((?:[ \t]*\n|\1[ \t]+.*\n)+)",
    re.MULTILINE,
)


class Document(NamedTuple):
    kind: str
    path: str
    text: str


class Block(NamedTuple):
    language: str  # "" if the page does not say
    text: str


def documents(subject: Subject) -> list[Document]:
    """The shallowest first, and those that are named after the target before all."""
    stem = subject.name.rpartition(".")[2].strip("_")
    found = [(kind, path) for path, inside in _files(subject) if (kind := _kind(inside))]
    found.sort(key=lambda each: stem not in os.path.basename(each[1]))
    private = subject.shelter.private
    found = [each for each in found if not private.hides(os.path.realpath(each[1]))]
    read = (Document(kind, path, _text(private.readable(path))) for kind, path in found[:MAX_FILES])
    # Our own earlier output would make a rerun differ from the first run.
    return [each for each in read if each.text and "covsearch" not in each.text[:200]]


def blocks_in(page: str) -> list[Block]:
    """The code and data that a page of Markdown or reStructuredText, or a docstring, shows."""
    page += "\n"
    shown = [(m.start(), m[3], m[4]) for m in _FENCED.finditer(page)]
    shown += [(m.start(), m[2] or "", m[3]) for m in _INDENTED.finditer(page)]
    blocks = [
        Block(name.lower(), textwrap.dedent(text).strip("\n")) for _, name, text in sorted(shown)
    ]
    blocks = [block for block in blocks if block.text and ">>>" not in block.text]
    return blocks + [Block("pycon", _FENCE_LINE.sub("", page))] * (">>> " in page)


def _files(subject: Subject) -> Iterator[tuple[str, str]]:
    """Each file's path, whole and from the project's folder."""
    root = top = import_root(subject)
    if is_installed(root):
        yield from _description(root, subject.name.partition(".")[0])
        if subject.package_root == root:
            return  # a lone module among other projects
        top = subject.package_root
    elif os.path.basename(root) in ("src", "lib"):
        root = top = os.path.dirname(root)
    folders, room = deque([top]), MAX_ENTRIES
    while folders and room > 0:
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
            if any(entry.name == "pyvenv.cfg" for entry in entries):
                continue
            for entry in entries[:room]:
                if entry.name[0] == "." or entry.name in _SKIPPED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path, entry.path[len(root) + 1 :]
            room -= len(entries)


def _description(folder: str, package: str) -> Iterator[tuple[str, str]]:
    """An installed project keeps its README in its metadata."""
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            if re.fullmatch(rf"(?:py\w*)?{package}-.*\.dist-info", name, re.IGNORECASE):
                yield f"{folder}/{name}/METADATA", "README"


def _kind(path: str) -> str | None:
    path = path.lower()
    name = os.path.basename(path)
    if name.endswith(".py"):
        return TEST if name.startswith(("test", "conftest")) or name.endswith("_test.py") else CODE
    if name.endswith(_PAGES) or name.startswith("readme"):
        return None if name.startswith(("change", "history", "news")) else PAGE
    is_sample = name.endswith(_DATA) and _MEANT_AS_SAMPLE.search(path)
    return SAMPLE if is_sample and not _SECRET.search(path) and "requirements" not in name else None


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES)
    except OSError:
        return ""
    text = data.decode("utf-8-sig", "replace")
    return "" if "\0" in text else text.replace("\r\n", "\n")
