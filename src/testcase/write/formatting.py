"""Has ruff lay out a file and put its imports in order. Workers cannot import this."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

from ruff import find_ruff_bin

from .conventions import conventions_of

_ANYWHERE = ("--ignore-noqa", "--config=lint.per-file-ignores={}")
# Whichever rules the project checks: sort the imports, drop unused ones, drop the second pair of
# parentheses that `ast.unparse` puts round a generator, and spell a seed's `format` as an f-string.
_FIX = (
    *("check", "--fix-only", "--select=I,F401,UP034,UP032", "--fixable=ALL"),
    *_ANYWHERE,
)
# Of the project's own rules, those whose fixes change no statement's meaning or place.
_OWN_FIX = ("check", "--fix-only", "--fixable=PT001,PT006,PT007,PT023,C408,C416,PIE808,UP012,D4")
_CHECK = ("check", "--no-fix", "--no-fix-only", "--exit-zero", "--output-format=json")
_SORT = ("check", "--fix-only", "--select=I001", "--fixable=ALL", *_ANYWHERE)
# Tests pass values that no annotation could tell from a mistake, so their bodies go unchecked.
_UNTYPED = (
    "# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs",
    "# mypy: allow-untyped-decorators, disable-error-code=var-annotated",
)
_DOCSTRING = re.compile(r"""\A["']{3}.*["']{3}\n\n""")
# For a newer target, ruff writes syntax that covsearch's own interpreter may be unable to read.
_TARGET = "--target-version=py310"
_OLD_TARGET = "--target-version=py38"  # for a project whose Pythons lack `with (a, b):`
# Settings that exclude the output folder would otherwise leave the text as it is.
_COMMON = ("--quiet", "--no-cache", "--no-force-exclude")
_REMEMBERED = 4  # the same few texts are rendered again between runs of pytest


class FormattingError(Exception):
    """ruff refused the text or the settings."""


class Formatter:
    def __init__(self, project: Path, file: Path, warn: Callable[[str], None]) -> None:
        """`file` need not exist. It says which of the project's settings apply."""
        self._project = project
        self._settings: tuple[str, ...] = (f"--stdin-filename={file.absolute()}",)
        self._warn, self._target = warn, _TARGET
        self._conventions = conventions_of(project, file)
        self.format = lru_cache(_REMEMBERED)(self._format)

    def layout(self, text: str) -> str:
        """Only how its lines are broken, spaced and quoted."""
        width = self._conventions.black_width
        return self._ruff(
            text, "format", self._target, *([f"--line-length={width}"] if width else [])
        )

    def conforming(self, text: str) -> str:
        """Its author's layout stays, unless the project has a formatter that would change it."""
        has_own = self._conventions.has_ruff or self._conventions.black_width
        return self.format(text) if has_own else self._with_directives(text, [])

    @cached_property
    def line_end(self) -> bytes:
        """For a new file. The text that the other methods return always has line feeds."""
        command = [find_ruff_bin(), "format", *self._settings, *_COMMON, "-"]
        if not self._conventions.has_ruff:
            return b"\n"
        done = subprocess.run(command, input=b"pass\n", cwd=self._project, capture_output=True)
        return b"\r\n" if done.stdout.endswith(b"\r\n") else b"\n"

    def sort_imports(self, text: str) -> str:
        return self._ruff(text, *_SORT)

    def _format(self, printed: str) -> str:
        text = self._ruff(printed, *_FIX)
        has_rules = self._conventions.has_ruff and "--isolated" not in self._settings
        text = self.layout(self._ruff(text, *_OWN_FIX) if has_rules else text)
        found_wrong = json.loads(self._ruff(text, *_CHECK)) if has_rules else []
        is_too_new = any(each["code"] == "invalid-syntax" for each in found_wrong)
        if is_too_new and self._target == _TARGET:
            self._target = _OLD_TARGET
            return self._format(printed)
        return self._with_directives(text, found_wrong)

    def _with_directives(self, text: str, found_wrong: list[dict[str, str]]) -> str:
        rules = {each["code"] for each in found_wrong if each["code"]}
        directives = [*_UNTYPED] if self._conventions.has_mypy else []
        if rules := rules - {"invalid-syntax"}:
            directives.append(f"# ruff: noqa: {', '.join(sorted({*rules, 'RUF100'}))}")
        if names := sorted(
            {each["name"] for each in found_wrong if not each["code"]}
        ):  # in preview
            directives.append(f"# ruff: file-ignore[{', '.join(names)}, noqa-comments]")
        start = found.end() if (found := _DOCSTRING.match(text)) else 0
        lines = "".join(f"{line}\n" for line in directives if line not in text)
        return f"{text[:start]}{lines}\n{text[start:]}" if lines else text

    def _ruff(self, text: str, *arguments: str) -> str:
        try:
            return _ruff(text, *arguments, *self._settings, folder=self._project)
        except FormattingError as error:
            defaults = (*self._settings[:1], "--isolated")
            # This raises too if the text is at fault.
            text = _ruff(text, *arguments, *defaults, folder=self._project)
            self._settings = defaults
            self._warn(f"ruff cannot use the project's settings, so its defaults apply: {error}")
            return text


def in_default_layout(text: str) -> str:
    return _ruff(text, "format", "--isolated")


def without_unused_imports(text: str) -> str:
    """The rest keeps its layout and order."""
    return _ruff(text, "check", "--fix-only", "--select=F401", "--isolated")


def _ruff(text: str, *arguments: str, folder: Path | None = None) -> str:
    """With no settings, ruff takes the packages in `folder` for the project's own."""
    command = [find_ruff_bin(), *arguments, *_COMMON, "-"]
    done = subprocess.run(
        command,
        input=text,
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        start_new_session=True,  # after Ctrl-C, what has been found is still written
    )
    if done.returncode:
        raise FormattingError(" ".join(done.stderr.removeprefix("ruff failed").split()))
    return done.stdout
