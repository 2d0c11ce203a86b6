"""What is private in one project: whole files, and the credentials in those that are not."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from importlib.util import decode_source
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ...subject.databases import create_database, schema_of
from ...subject.private_files import upwards
from ..secrets import env_files, is_env_name, within
from . import formats
from .files import (
    MAX_ENTRIES,
    PRIVATE_MODULE,
    Files,
    files_of,
    is_ignored,
    is_tracked,
    private_parts,
)
from .values import CREDENTIAL_HINT, SECRET_NAME, credentials_in, is_distinctive, stand_in

# These bound the time that a run spends before it starts.
MAX_BYTES = 2 << 20  # read of one file
MAX_SETTINGS_BYTES = 100_000  # a longer file is data
MAX_SOURCES = 3000
MAX_SETTINGS_FILES = 200

_TEST = re.compile(
    r"/(tests?|testing|fixtures|testdata)/|/(test_[^/]*|[^/]*_test|tests|conftest)\.py$"
)
_TEMPLATE = re.compile(r"example|sample|template|default|schema|[._-]dist\b")
_TOOLS_OWN = re.compile(
    r"\.?(pyproject|setup|tox|pytest|mypy|ruff|uv|hatch|poetry|pdm|pylock|Cargo|pyvenv)\.\w+"
    r"|\.(coveragerc|flake8|editorconfig|git\w*|isort\.cfg|pre-commit.*)|Pipfile|Makefile|.*\.lock"
)
_SETTINGS_NAME = re.compile(r"conf|setting|secret|credential|passw|token|local|prod|key|auth", re.I)
_NEVER_SETTINGS = re.compile(r"\.(md|rst|html?|css|js|ts|c|h|pyi|pyx|po|sh|sql|j2|png|jpg|svg|so)$")
_SUITE_SIGN = "# Written by covsearch"

_projects: dict[str, Privacy] = {}


class StandIn(NamedTuple):
    content: bytes
    made: list[str]  # the values that were made up for it


def survey_project(
    project: Path, named: Iterable[str] = (), texts: Iterable[str] = (), python: str = ""
) -> Privacy:
    """Each command calls this as it starts. `named` are paths, and `texts` seeds or replies."""
    root = os.path.realpath(project)
    _projects[root] = Privacy(root, named, texts, python)
    return _projects[root]


def privacy_of(project: Path | str) -> Privacy:
    return _projects.get(os.path.realpath(project)) or survey_project(Path(project))


def without_private_values(text: str) -> str:
    """The last check on a text that is to leave: a prompt or a report."""
    for privacy in list(_projects.values()):
        text = privacy.redacted(text)
    return text


def is_quotable(path: Path | str) -> bool:
    """Whether a prompt may quote the file. A link could lead to anything."""
    is_hidden = any(privacy.hides(str(path)) for privacy in list(_projects.values()))
    return not (is_hidden or os.path.islink(path))


def public_source(path: Path | str) -> str:
    """A module's text as confined code gets it, with nothing private in it."""
    real = os.path.realpath(path)
    projects = (privacy for root, privacy in list(_projects.items()) if within(real, root))
    found = next(filter(None, (privacy.stand_in(real, 0) for privacy in projects)), None)
    return decode_source(found.content if found else Path(path).read_bytes())


class Privacy:
    """A file is hidden if git ignores it, or if it holds settings and git does not track it.

    Confined code can never read a hidden file, and gets a stand-in whose values are all made up.
    Of any other file, only the credentials are replaced. What the user names is not private.
    """

    def __init__(self, root: str, named: Iterable[str], texts: Iterable[str], python: str) -> None:
        self._root, self._given, self._python = root, list(texts), python
        self._named = {os.path.realpath(os.path.join(root, path)) for path in named}
        self._made: dict[tuple[str, int], StandIn] = {}

    @cached_property
    def _files(self) -> Files:
        return files_of(self._root)

    @property
    def stranded(self) -> list[str]:
        """Real files that the tests of release f709102 moved to `NAME.kept`, and left there."""
        deeper = (
            f"{glob.escape(each)}/{depth}*.kept" for each in self.hidden for depth in ("", "*/")
        )
        found = [*self._files.others, *self._files.ignored, *chain(*map(glob.glob, deeper))]
        return sorted({path for path in found if path.endswith(".kept")})

    @cached_property
    def _sorted(self) -> tuple[set[str], list[str]]:
        root, named = self._root, self._named
        files, room = self._files, [MAX_ENTRIES]
        # Code that the user names needs what lies beside it.
        code = [path for path in named if path.endswith(".py")]
        homes = {part for part in files.ignored if any(within(path, part) for path in code)}
        hidden = {p for path in files.ignored for p in private_parts(path, named | homes, room)}
        others = [*files.others, *(file for home in homes for file in files_of(home).others)]
        unnamed = (p for p in others if p not in named and not _TEST.search(p[len(root) :]))
        hidden.update(filter(holds_settings, unnamed))
        hidden.update(env_files(root))
        public = [path for path in (*files.tracked, *others) if path not in hidden]
        return {os.path.realpath(path) for path in hidden}, public

    @property
    def hidden(self) -> set[str]:
        """Files, and whole folders."""
        return self._sorted[0]

    @property
    def _public(self) -> list[str]:
        return self._sorted[1]

    def hides(self, path: str) -> bool:
        return not self.hidden.isdisjoint(upwards(os.path.realpath(path)))

    @cached_property
    def credentials(self) -> dict[str, dict[str, str]]:
        """For each public file that has any: each of them, with the name of its setting."""
        found = {}
        chosen = [p for p in self._public if p.endswith(".py") or _is_settings_by_name(p)]
        for path in chosen[:MAX_SOURCES]:
            if not (_TEST.search(path[len(self._root) :]) or path.endswith("_pb2.py")):
                if own := self._credentials_of(path):
                    found[os.path.realpath(path)] = own
        return found

    def stand_in(self, path: str, variant: int) -> StandIn | None:
        if (path, variant) not in self._made:
            if self.hides(path) or self._is_private_outside(path):
                self._made[path, variant] = self._made_up(path, variant)
            elif own := self.credentials.get(path):
                self._made[path, variant] = _without(own, path, variant)
        return self._made.get((path, variant))

    def _made_up(self, path: str, variant: int) -> StandIn:
        if _is_database(path):
            with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
                create_database(f"{folder}/empty", schema_of(path))
                return StandIn(Path(folder, "empty").read_bytes(), [])
        maker = _MakingUp(variant, self._is_public_word, self._is_public_name)
        text = formats.rewritten(path, _text(path), maker)
        return StandIn(text.encode("utf-8", "surrogateescape"), maker.made)

    @cached_property
    def replacements(self) -> dict[str, str]:
        """For the credentials that confined code can read, since their files are public."""
        found = (item for own in self.credentials.values() for item in own.items())
        return {value: _fake(name, value, 0) for value, name in found if is_distinctive(value)}

    def redacted(self, text: str) -> str:
        for value, (made, _) in self._private_values.items():
            if value in text:
                text = text.replace(value, made)
        return text

    def sources_of(self, text: str) -> list[str]:
        """The files whose private values the text holds."""
        found = {path for value, (_, path) in self._private_values.items() if value in text}
        return sorted(os.path.relpath(path, self._root) for path in found)

    @cached_property
    def _private_values(self) -> dict[str, tuple[str, str]]:
        """Each with its stand-in and its file, the longest first."""
        found = {
            value: (self.replacements[value], path)
            for path, own in self.credentials.items()
            for value in own.keys() & self.replacements
        }
        inside = (
            f for folder in sorted(self.hidden) for f in glob.glob(f"{glob.escape(folder)}/*")
        )
        small = (p for p in (*sorted(self.hidden), *inside) if 0 < _size(p) <= MAX_SETTINGS_BYTES)
        for _, path in zip(range(MAX_SETTINGS_FILES), small, strict=False):
            for name, whole in _settings_in(path):
                is_telling = formats.format_of(path, _text(path)[:1000]) != formats.LINES
                for value in (*[whole] * is_telling, *credentials_in(name, whole)):
                    if is_distinctive(value) and not self._is_public_word("", value):
                        found.setdefault(value, (_fake(name, value, 0), path))
        return dict(sorted(found.items(), key=lambda item: -len(item[0])))

    def _credentials_of(self, path: str) -> dict[str, str]:
        if not CREDENTIAL_HINT.search(_bytes(path).lower()):
            return {}
        found = {c: name for name, value in _settings_in(path) for c in credentials_in(name, value)}
        own = {value: name for value, name in found.items() if value not in self._authored}
        # The name of a package or a module is no secret, and replacing it would break its imports.
        return {v: name for v, name in own.items() if v not in self._path_names}

    @cached_property
    def _path_names(self) -> frozenset[str]:
        sources = (path[len(self._root) :] for path in self._public if path.endswith(".py"))
        return frozenset(name for path in sources for name in path[: -len(".py")].split("/"))

    def _is_private_outside(self, path: str) -> bool:
        """Of a file that an import opens, and that the survey could not know of."""
        if within(path, self._root) or path in self._named or is_tracked(path):
            return False
        if path.endswith(".py"):
            return holds_settings(path) or is_ignored(path)
        return not within(path, "/etc") or holds_settings(path)

    def _is_public_word(self, name: str, value: str) -> bool:
        """A value that public code spells out is a choice, and no other may be accepted."""
        if value in self._authored and is_distinctive(value):
            return True
        if SECRET_NAME.search(name) or value in self.replacements:
            return False
        is_module = re.fullmatch(r"\w+(\.\w+)*", value) and value.partition(".")[0] in self._modules
        return bool(is_module) or value in self._quoted

    def _is_public_name(self, key: str) -> bool:
        return bool(re.fullmatch(r"[A-Z][A-Z_]*\d?", key)) or key.lower() in self._names

    @cached_property
    def _texts(self) -> dict[str, str]:
        chosen = [
            path
            for path in self._public
            if path.endswith(".py") or _TEMPLATE.search(os.path.basename(path))
        ]
        texts = {path: _text(path) for path in chosen[:MAX_SOURCES]}
        return {path: text for path, text in texts.items() if _SUITE_SIGN not in text[:500]}

    @cached_property
    def _authored(self) -> str:
        """The project's own tests, and the seeds and replies that the user has given."""
        start = len(self._root)
        tests = (
            path for path in self._public if path.endswith(".py") and _TEST.search(path[start:])
        )
        texts = [text for text in map(_text, tests) if _SUITE_SIGN not in text[:500]]
        return "\n".join([*texts, *self._given])

    @cached_property
    def _quoted(self) -> frozenset[str]:
        words: set[str] = set()
        for path, text in self._texts.items():
            if path.endswith(".py"):
                words.update(re.findall(r"""(?<=["'])[^"'\n]{1,80}(?=["'])""", text))
            else:
                words.update(value for _, value in _settings_in(path))
        return frozenset(words)

    @cached_property
    def _names(self) -> frozenset[str]:
        names = (name for text in self._texts.values() for name in re.findall(r"\w+", text.lower()))
        return frozenset([*names, *map(str.lower, self._quoted)])

    @cached_property
    def _modules(self) -> frozenset[str]:
        """Settings name the classes and applications to load."""
        environment = glob.escape(os.path.dirname(os.path.dirname(self._python)))
        installed = glob.glob(f"{environment}/lib/python*/site-packages/*/__init__.py")
        packages = [*installed, *(p for p in self._public if p.endswith("/__init__.py"))]
        return frozenset(["logging", *(path.split("/")[-2] for path in packages)])


def holds_settings(path: str) -> bool:
    """Or is a database. For a file that git says nothing about."""
    name = os.path.basename(path)
    if name.endswith(".py"):
        return bool(PRIVATE_MODULE.match(name)) and not re.search(r"^\s*def ", _text(path), re.M)
    if is_env_name(name) or name.endswith(".kept"):
        return True
    if _TEMPLATE.search(name) or _TOOLS_OWN.fullmatch(name) or _NEVER_SETTINGS.search(name):
        return False
    if not 0 < _size(path) <= MAX_SETTINGS_BYTES or _is_database(path):
        return _is_database(path)
    if "\0" in (text := _text(path)):
        return False
    kind = formats.format_of(path, text)
    if kind in (formats.ENV, formats.INI, formats.TOML):
        return True
    if kind in formats.SETTINGS_FORMATS and _SETTINGS_NAME.search(name):
        return True
    is_suspect = CREDENTIAL_HINT.search(os.fsencode(f"{name.partition('.')[0]}={text}".lower()))
    return bool(is_suspect) and (
        "PRIVATE KEY-----" in text or any(any(credentials_in(*s)) for s in _settings_in(path))
    )


def _is_settings_by_name(path: str) -> bool:
    name = os.path.basename(path)
    is_settings = re.search(r"\.(ini|cfg|conf|toml|json|ya?ml|properties)$|env|secret|token", name)
    return bool(is_settings) and _size(path) <= MAX_SETTINGS_BYTES


def _is_database(path: str) -> bool:
    return _bytes(path, 16) == b"SQLite format 3\0"


def _without(credentials: dict[str, str], path: str, variant: int) -> StandIn:
    """Every line stays where it is. In code, a name that equals a password stays too."""
    made = {value: _fake(name, value, variant) for value, name in credentials.items()}
    values = "|".join(map(re.escape, sorted(made, key=len, reverse=True)))
    start = r"""(?<=["'/])|(?<=\w:)|(?<=Bearer )|(?<=Basic )|(?<=Token )|(?<=\\n)|^"""
    start = start if path.endswith(".py") else r"(?<![\w-])|(?<=\\n)"
    pattern = re.compile(rf"(?:{start})({values})(?![\w-])", re.MULTILINE)
    text = pattern.sub(lambda found: made[found[1]], _text(path))
    return StandIn(text.encode("utf-8", "surrogateescape"), list(made.values()))


def _fake(name: str, value: str, variant: int) -> str:
    return stand_in(name or "secret", value, variant)


class _MakingUp:
    """Values that the project's public files spell out stay. All others are made up."""

    def __init__(
        self, variant: int, is_word: Callable[[str, str], bool], is_name: Callable[[str], bool]
    ) -> None:
        self.rows: int | None = 2 + variant  # so that verification drops a test of their number
        self.made: list[str] = []
        self._variant, self._is_word, self._is_name = variant, is_word, is_name

    def value(self, name: str, value: str) -> str:
        made = stand_in(name if self._is_name(name) else "value", value, self._variant)
        if made.startswith(("fake-", "other-")) and self._is_word(name, value):
            return value
        self.made.append(made)
        return made

    def key(self, key: str, index: int) -> str:
        return key if self._is_name(key) else f"{('fake', 'other')[self._variant]}_{index}"


class _Noting:
    rows: int | None = None

    def __init__(self) -> None:
        self.found: list[tuple[str, str]] = []

    def value(self, name: str, value: str) -> str:
        self.found.append((name, value))
        return value

    def key(self, key: str, index: int) -> str:
        return key


def _settings_in(path: str) -> list[tuple[str, str]]:
    formats.rewritten(path, _text(path), noting := _Noting())
    return noting.found


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _bytes(path: str, most: int = MAX_BYTES) -> bytes:
    with suppress(OSError):
        if os.path.isfile(path):  # opening a pipe would wait
            with open(path, "rb") as file:
                return file.read(most)
    return b""


def _text(path: str) -> str:
    return _bytes(path).decode("utf-8-sig", "surrogateescape")
