"""The two versions that are compared: the files as they are, and an overlay that gives the old."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from ...campaign.options import RunOptions, find_python
from ...common.errors import UsageError
from ...common.output import shown
from ...generation.choosing import chosen
from ...sandbox.privacy.project import privacy_of
from ...subject import syntax
from ...subject.layout import Layout
from ...subject.locate import Rival, Target, module_name, parse_target, source_files
from ...subject.overlay import Overlay
from ...subject.repository import git
from .changes import Change, change_between
from .statements import Version

MOST_CALLERS = 10  # modules; the search of each takes seconds to start


class Pairing(NamedTuple):
    """One module to compare."""

    target: Target  # with its rival
    change: Change
    old_source: str
    is_caller: bool = False  # it has not changed itself


def overlay_of(project: Path, revision: str) -> tuple[Overlay, list[str]]:
    """As the project was when it left that revision. Also the other files that have changed."""
    base = git(project, "merge-base", "--end-of-options", revision, "HEAD").decode().strip()
    changed = git(project, "diff", "--name-status", "--no-renames", "--relative", "-z", base)
    fields = list(map(os.fsdecode, changed.split(b"\0")[:-1]))
    untracked = git(project, "ls-files", "--others", "--exclude-standard", "-z", "--", "*.py")
    statuses = dict.fromkeys(map(os.fsdecode, untracked.split(b"\0")[:-1]), "A")
    overlay: Overlay = {}
    others = []
    for name, status in (statuses | dict(zip(fields[1::2], fields[::2], strict=True))).items():
        path = os.path.realpath(project / name)
        if not name.endswith(".py"):
            others += [path] * (status == "M")
        elif not privacy_of(project).hides(path):
            overlay[path] = None if status == "A" else source_at(project, f"{base}:./{name}")
    return overlay, others


def source_at(folder: Path, name: str) -> str:
    try:
        return decode_source(git(folder, "cat-file", "--end-of-options", "blob", name))
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{name} is not Python source.") from None


class Versions:
    """Tests are never overlaid: both versions meet the same ones."""

    def __init__(self, options: RunOptions, overlay: Overlay, only: Target | None = None) -> None:
        self._options, self._only = options, only
        self._python, self._privacy = (
            find_python(options.python, options.project),
            privacy_of(options.project),
        )
        own = os.path.realpath(only.file or "") if only else ""
        self.overlay = {
            path: text and self._privacy.redacted(text)
            for path, text in overlay.items()
            if path == own or not _is_test(os.path.relpath(path, options.project))
        }
        self._old = {p: self._parsed(t, p, "old") for p, t in self.overlay.items() if t is not None}

    def gone(self) -> Iterator[str]:
        """The public modules that only the old version has."""
        for path, version in self._old.items() if not self._only else ():
            name = self._name_of(path)
            # A name such as a migration's `0011_auto` is one that no `import` can spell.
            is_public = all(part[:1].isalpha() for part in name.split(".")) and version.defined
            if is_public and name not in {target.module for target in self._modules.values()}:
                if not os.path.exists(path) and os.path.basename(path) != "setup.py":
                    yield name

    def pairings(self) -> list[Pairing]:
        """The modules that have changed, and then those that use what has."""
        targets = (
            {os.path.realpath(self._only.file or ""): self._only} if self._only else self._modules
        )
        found = [self._pairing(path, t) for path, t in targets.items() if path in self.overlay]
        changed = [each for each in found if each and not each.change.is_empty]
        callers = (
            self._caller(p, t, changed) for p, t in self._modules.items() if p not in self.overlay
        )
        if self._only and len(self.overlay) > 1:  # what it uses may have changed, though it has not
            others = (self._pairing(p, t) for p, t in self._modules.items() if p in self.overlay)
            ((path, only),) = targets.items()
            return changed or list(
                filter(None, [self._caller(path, only, list(filter(None, others)))])
            )
        return changed + ([] if self._only else list(filter(None, callers))[:MOST_CALLERS])

    def reversed(self, pairing: Pairing) -> Pairing | None:
        """For a search of the old version, which knows the cases that only it tells apart."""
        target, path = pairing.target, os.path.realpath(pairing.target.file or "")
        assert target.rival is not None
        if target.rival.origins or path not in self._old or target.source is not None:
            return None
        change = change_between(self._new(path, target), self._old[path])
        causes = [each._replace(needs_evidence=False) for each in change.causes if each.scope]
        rival = Rival({}, causes, is_newer=True)
        return (
            pairing._replace(target=target._replace(overlay=self.overlay, rival=rival))
            if causes
            else None
        )

    def _pairing(self, path: str, target: Target) -> Pairing | None:
        """A function that has come from another module is compared with what it was there."""
        new, old, origins = self._new(path, target), self._old.get(path), dict[str, str]()
        for other, version in self._old.items():
            left = self._new(other).defined if other != path and os.path.exists(other) else set()
            known = old.defined if old else set()
            if other != path and (moved := (version.defined & new.defined) - left - known):
                tops = {name.partition(".")[0] for name in moved}
                origins |= {f"{target.module}:{top}": self._name_of(other) for top in tops}
                if path not in self._old:
                    origins.setdefault(target.module, self._name_of(other))
                old = (old or Version(syntax.parse("", None))).with_parts(version, tops)
        if old is None:
            return None
        change = change_between(old, new)
        names = [
            name
            for name in change.names
            if f"{target.module}:{name.partition('.')[0]}" not in origins
        ]
        rival = Rival(self.overlay, change.causes, (), names, origins)
        return Pairing(
            target._replace(rival=rival), change._replace(names=names), self.overlay.get(path) or ""
        )

    def _caller(self, path: str, target: Target, changed: list[Pairing]) -> Pairing | None:
        text, words = _text(path), set[str]()
        for each in changed:
            if re.search(
                rf"(?m)^\s*(from|import) .*\b{each.target.module.rpartition('.')[2]}\b", text
            ):
                words |= {word for name in each.change.ids for word in name.split(".") if word}
        if not (words and (tree := syntax.parsed(text, self._python))):
            return None
        change = change_between(version := Version(tree), version, words - {"__init__"})
        rival = Rival(self.overlay, change.causes)
        return (
            Pairing(target._replace(rival=rival), change, text, is_caller=True)
            if change.causes
            else None
        )

    @cached_property
    def _modules(self) -> dict[str, Target]:
        project = str(self._options.project)
        targets = parse_target(project, project) if any(source_files(project)) else []
        known = {os.path.realpath(t.file or ""): t for t in targets}
        # One that only names what others define is no subject of tests, but it has callers.
        inits = (
            p
            for p in self._old
            if p.endswith("/__init__.py") and os.path.exists(p) and p not in known
        )
        known |= {path: parse_target(path, project)[0] for path in inits}
        wanted = chosen(known.values(), self._options, None)
        return {path: target for path, target in known.items() if target in wanted}

    def _name_of(self, path: str) -> str:
        return module_name(path, Layout(str(self._options.project)).import_root(path, False))

    def _new(self, path: str, target: Target | None = None) -> Version:
        text = target.source if target and target.source is not None else _text(path)
        return self._parsed(self._privacy.redacted(text), path, "new")

    def _parsed(self, text: str, path: str, which: str) -> Version:
        try:
            return Version(syntax.parse(text, self._python))
        except (SyntaxError, ValueError) as error:
            raise UsageError(
                f"The {which} version of {shown(Path(path))} has a syntax error: {error}."
            ) from None


def _is_test(path: str) -> bool:
    return bool(re.search(r"(^|/)(tests?/|conftest\.py$|tests\.py$|test_[^/]*$)", path))


def _text(path: str) -> str:
    try:
        return decode_source(Path(path).read_bytes())
    except (SyntaxError, UnicodeError) as error:
        raise UsageError(f"Cannot read {shown(Path(path))}: {error}.") from None
