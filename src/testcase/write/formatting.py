"""Has ruff lay out a file and put its imports in order. Workers cannot import this."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ruff import find_ruff_bin

# Whichever rules the project checks: sort the imports, drop unused ones, drop the second pair of
# parentheses that `ast.unparse` puts round a generator, and spell a seed's `format` as an f-string.
_FIX = (
    *("check", "--fix-only", "--select=I,F401,UP034,UP032", "--fixable=ALL"),
    *("--ignore-noqa", "--config=lint.per-file-ignores={}"),
)
# For a newer target, ruff writes syntax that covsearch's own interpreter may be unable to read.
_FORMAT = ("format", "--target-version=py310")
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
        self._warn = warn
        self.format = lru_cache(_REMEMBERED)(self._format)

    def _format(self, text: str) -> str:
        try:
            return self._with(self._settings, text)
        except FormattingError as error:
            defaults = (*self._settings[:1], "--isolated")
            text = self._with(defaults, text)  # which raises too if the text is at fault
            self._settings = defaults
            self._warn(f"ruff cannot use the project's settings, so its defaults apply: {error}")
            return text

    def _with(self, settings: tuple[str, ...], text: str) -> str:
        fixed = _ruff(text, *_FIX, *settings, folder=self._project)
        return _ruff(fixed, *_FORMAT, *settings, folder=self._project)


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
